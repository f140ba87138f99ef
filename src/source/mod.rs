//! Unmodified schedulers. A source only turns its scheduler's documents into events; storage,
//! retries, limits and health are in [`Sink`] and [`watcher`], which all of them share.

mod aurora;
mod body;
mod client;
mod kubernetes;
mod nomad;
mod posted;
mod sink;
mod slurm;
pub mod stored;
mod task_map;
mod waiting;
pub mod watcher;
mod yarn;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use aurora::Aurora;
pub use posted::{Posted, Route};
pub use sink::{Sink, Unreadable, Update};
pub use slurm::{Slurm, sacct};
pub use stored::{StateError, Stored};
pub use task_map::BoundedTaskMap;

use crate::config::source::Sources;
use crate::event::{MAX_NAME_BYTES, Text};
use crate::ingest::{Ingest, Readers};
use crate::metrics::UNKNOWN;

/// Every scheduler's "MB".
const MIB: f64 = 1_048_576.0;

/// Starts the watched and polled sources. Each ends when `stopping` is cancelled.
pub fn start(
    sources: &Sources,
    ingest: &Ingest,
    readers: &Readers,
    stopping: &CancellationToken,
) -> anyhow::Result<JoinSet<()>> {
    let mut running = JoinSet::new();
    for settings in sources.kubernetes() {
        let sink = Sink::new(ingest, readers, &name("kubernetes", &settings.scheduler));
        running.spawn(watcher::supervise(kubernetes::Cluster(settings), sink, stopping.clone()));
    }
    for settings in sources.nomad()? {
        let sink = Sink::new(ingest, readers, &name("nomad", &settings.server.scheduler));
        running.spawn(watcher::supervise(nomad::Agent::new(settings), sink, stopping.clone()));
    }
    for settings in sources.yarn()? {
        let sink = Sink::new(ingest, readers, &name("yarn", &settings.server.scheduler));
        let manager = yarn::ResourceManager::new(settings);
        running.spawn(watcher::supervise(manager, sink, stopping.clone()));
    }
    Ok(running)
}

/// Reads the files that the sources' settings name, and connects to nothing.
pub fn check_files(sources: &Sources) -> anyhow::Result<()> {
    sources.kubernetes().iter().try_for_each(kubernetes::check_files)?;
    let nomad = sources.nomad()?.into_iter().map(|source| source.server);
    let yarn = sources.yarn()?.into_iter().map(|source| source.server);
    nomad.chain(yarn).try_for_each(|server| client::check_files(&server))
}

/// Cuts a scheduler's name for something to what an event may carry, so that it still counts.
fn label(name: &str) -> Text<'_> {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].into()
}

/// The same for a job, which must have a name.
fn job_label(name: &str) -> Text<'_> {
    label(if name.is_empty() { UNKNOWN } else { name })
}

/// The `source` label: `nomad`, or `nomad/east` for one with a scheduler's name.
fn name(kind: &str, scheduler: &str) -> String {
    if scheduler.is_empty() { kind.to_owned() } else { format!("{kind}/{scheduler}") }
}
