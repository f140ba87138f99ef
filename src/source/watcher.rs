//! What the watched and polled sources share: trying again, and saying how they are.

use std::time::Duration;

use prometheus::{IntCounter, IntGauge};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Sink;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub trait Watcher: Send + Sync + 'static {
    /// Reads the scheduler until something goes wrong, or until a routine reconnection (`Ok`).
    ///
    /// Each call starts from the sink's memos alone, so a failure of any kind, the store's
    /// included, resumes just as a restart does. An error's words must quote no document.
    fn watch(
        &self,
        sink: &Sink,
        health: &Health,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;
}

pub struct Health {
    source: String,
    up: IntGauge,
    errors: IntCounter,
    gaps: IntCounter,
}

impl Health {
    fn new(sink: &Sink) -> Health {
        let (telemetry, labels) = (&sink.ingest.telemetry, [sink.name()]);
        Health {
            source: sink.name().to_owned(),
            up: telemetry.source_up.with_label_values(&labels),
            errors: telemetry.source_errors.with_label_values(&labels),
            gaps: telemetry.source_gaps.with_label_values(&labels),
        }
    }

    /// Call it once the scheduler has really answered.
    pub fn reading(&self) {
        if self.up.get() == 0 {
            self.up.set(1);
            tracing::info!(source = self.source, "the source is being read");
        }
    }

    /// Says that something may have happened unseen.
    pub fn gap(&self, why: &str) {
        self.gaps.inc();
        tracing::warn!(source = self.source, why, "the source may have missed something");
    }
}

/// Registers the source's metrics at once. The future runs it until `stopping` is cancelled.
pub fn supervise<W: Watcher>(
    watcher: W,
    sink: Sink,
    stopping: CancellationToken,
) -> impl Future<Output = ()> {
    let health = Health::new(&sink);
    async move {
        let mut pause = FIRST_PAUSE;
        let run = async {
            loop {
                let started = Instant::now();
                let result = watcher.watch(&sink, &health).await;
                if started.elapsed() > LONGEST_PAUSE {
                    pause = FIRST_PAUSE;
                }
                if let Err(error) = result {
                    health.up.set(0);
                    health.errors.inc();
                    let error = format!("{error:#}");
                    tracing::warn!(source = sink.name(), error, retry_in = ?pause, "the source failed");
                }
                tokio::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        };
        stopping.run_until_cancelled(run).await;
    }
}
