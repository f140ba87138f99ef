//! Unmodified schedulers. A source only turns its scheduler's documents into events; storage,
//! retries, limits and health are in [`Sink`] and [`watcher`], which all of them share.

mod kubernetes;
mod sink;
pub mod watcher;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use sink::{Sink, Update};

use crate::config::source::Sources;
use crate::ingest::Ingest;

/// Starts the watched and polled sources. Each ends when `stopping` is cancelled.
pub fn start(
    sources: &Sources,
    ingest: &Ingest,
    stopping: &CancellationToken,
) -> anyhow::Result<JoinSet<()>> {
    let mut running = JoinSet::new();
    for settings in sources.kubernetes() {
        let sink = Sink::new(ingest, &name("kubernetes", &settings.scheduler));
        running.spawn(watcher::supervise(kubernetes::Cluster(settings), sink, stopping.clone()));
    }
    Ok(running)
}

/// The `source` label: `nomad`, or `nomad/east` for one with a scheduler's name.
fn name(kind: &str, scheduler: &str) -> String {
    if scheduler.is_empty() { kind.to_owned() } else { format!("{kind}/{scheduler}") }
}
