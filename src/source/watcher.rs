//! What the watched and polled sources share: trying again, and saying how they are.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use anyhow::anyhow;
use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::FutureExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Sink;
use crate::health::SourceHealth;

const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// The jitter adds up to as much again.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(125))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();

pub trait Watcher: Send + Sync + 'static {
    /// Reads the scheduler until something goes wrong, or until a routine reconnection (`Ok`).
    ///
    /// Each call starts from the stored state alone, so a failure of any kind, the store's
    /// included, resumes just as a restart does. An error's words must quote no document.
    fn watch(
        &self,
        sink: &Sink,
        health: &SourceHealth,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;
}

/// Marks the source as down at once. The future runs it until `stopping` is cancelled.
pub fn supervise<W: Watcher>(
    watcher: W,
    sink: Sink,
    stopping: CancellationToken,
) -> impl Future<Output = ()> {
    sink.health().update(|status| status.is_up = Some(false));
    async move { _ = stopping.run_until_cancelled(keep_watching(&watcher, &sink)).await }
}

async fn keep_watching(watcher: &impl Watcher, sink: &Sink) {
    let (health, mut pauses) = (sink.health(), BACKOFF.build());
    loop {
        let started = Instant::now();
        let result = AssertUnwindSafe(watcher.watch(sink, health)).catch_unwind().await;
        if started.elapsed() > LONGEST_PAUSE {
            pauses = BACKOFF.build();
        }
        let pause = pauses.next().unwrap_or(LONGEST_PAUSE);
        if let Err(error) = result.unwrap_or_else(|_| Err(anyhow!("it panicked, which is a bug"))) {
            let error = format!("{error:#}");
            health.note_error(&error);
            health
                .update(|status| (status.is_up, status.errors) = (Some(false), status.errors + 1));
            let retry_in = Duration::from_millis(pause.as_millis() as u64);
            tracing::warn!(source = sink.name(), error, ?retry_in, "the source failed");
        }
        tokio::time::sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    struct PanicsOnce(AtomicBool, CancellationToken);

    impl Watcher for PanicsOnce {
        async fn watch(&self, _: &Sink, health: &SourceHealth) -> anyhow::Result<()> {
            assert!(self.0.swap(true, Relaxed), "the first try panics");
            health.reading();
            self.1.cancel();
            Ok(())
        }
    }

    #[tokio::test]
    async fn a_source_that_panics_is_reported_and_tried_again() {
        let ((sink, _folder), done) = (Sink::for_test(), CancellationToken::new());
        let watcher = PanicsOnce(AtomicBool::new(false), done.clone());
        done.run_until_cancelled(keep_watching(&watcher, &sink)).await;
        let status = sink.health().status();
        assert_eq!((status.is_up, status.errors), (Some(true), 1));
        assert_eq!(status.last_error.unwrap().message, "it panicked, which is a bug");
    }
}
