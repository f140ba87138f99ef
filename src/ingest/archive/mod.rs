//! From the journal's outbox to the history. A thread of its own files the facts in large
//! transactions, so that a commit never waits for SQLite.

mod archiver;
mod pairing;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::oneshot;

pub(super) use archiver::Archiver;
pub use pairing::{HistoryError, open_history};

use super::Reservation;
use crate::event::Batch;
use crate::health::Health;
use crate::history::{self, Cancel, Filed, Snapshot};
use crate::state;
use crate::time::{Clock, Time};

/// How long a report waits for the facts that were acknowledged before it.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(20);

/// The readers' side of the history.
#[derive(Clone)]
pub struct HistoryHandle(Arc<Shared>);

struct Shared {
    folder: PathBuf,
    /// Zero means for ever.
    retention: Duration,
    state: state::Reader,
    health: Arc<Health>,
    clock: Clock,
    jobs: mpsc::Sender<Job>,
    /// The number of the last facts that the history has synced.
    filed: AtomicU64,
    /// An import has changed the history since the journal last took a number.
    has_imported: AtomicBool,
    /// The archiver has been told to hurry since it last caught up.
    is_hurried: AtomicBool,
}

/// The archiver files all that is in the outbox before each of these.
enum Job {
    CatchUp(oneshot::Sender<Result<(), String>>),
    Import(Box<Batch>, Option<Reservation>, oneshot::Sender<Result<Filed, String>>),
    Stop,
}

/// The earliest time that the retention keeps. It goes by the earlier of the two clocks, so that a
/// system clock which is a year ahead deletes nothing.
pub(super) fn oldest_kept(clock: &Clock, retention: Duration) -> Time {
    let now = clock.now();
    if retention.is_zero() { Time(0) } else { now.wall.min(now.steady).minus(retention) }
}

impl HistoryHandle {
    fn new(
        folder: &Path,
        retention: Duration,
        state: state::Reader,
        health: Arc<Health>,
        clock: Clock,
    ) -> (HistoryHandle, mpsc::Receiver<Job>) {
        let (jobs, receiver) = mpsc::channel();
        let filed = state.read().outbox.filed().into();
        let (has_imported, is_hurried) = Default::default();
        let folder = folder.to_owned();
        let shared = Shared {
            folder,
            retention,
            state,
            health,
            clock,
            jobs,
            filed,
            has_imported,
            is_hurried,
        };
        (HistoryHandle(Arc::new(shared)), receiver)
    }

    /// The earliest time that the retention keeps.
    pub fn oldest(&self) -> Time {
        oldest_kept(&self.0.clock, self.0.retention)
    }

    /// Waits until the history has every event that has been acknowledged, or says why it cannot.
    pub async fn caught_up(&self) -> Result<(), String> {
        if self.filed() >= self.0.state.read().outbox.last_number() {
            return Ok(());
        }
        match tokio::time::timeout(CATCH_UP_PATIENCE, self.ask(Job::CatchUp)).await {
            Ok(result) => {
                result.map_err(|why| format!("the history lacks the latest events: {why}"))
            }
            Err(_) => Err("the history is still filing the latest events".to_owned()),
        }
    }

    /// The history as it is now. This reads the disk, so call it off the async threads.
    pub fn snapshot(&self, cancel: Cancel) -> history::Result<Snapshot> {
        let filed = self.filed();
        let snapshot = Snapshot::open(&self.0.folder, self.oldest(), cancel).and_then(|snapshot| {
            let is_ours = Some(snapshot.store_id()) == self.0.state.read().outbox.store_id();
            match is_ours && snapshot.applied() >= filed {
                true => Ok(snapshot),
                false => Err(history::Error::Io("it was replaced by another file".to_owned())),
            }
        });
        snapshot.inspect_err(|error| self.note_error(error))
    }

    /// Damage that one report finds makes the history unhealthy until the next start.
    pub fn note_error(&self, error: &history::Error) {
        if matches!(error, history::Error::Damaged(_)) && self.0.health.history_damage.fail(error) {
            tracing::error!(%error, "the history is damaged; restore a backup");
        }
    }

    /// How long the oldest acknowledged facts have waited to be filed.
    pub fn lag(&self) -> Duration {
        let since = self.0.state.read().outbox.waiting_since(self.filed());
        since.map(|since| self.0.clock.now().steady.since(since)).unwrap_or_default()
    }

    pub(super) fn filed(&self) -> u64 {
        self.0.filed.load(SeqCst)
    }

    pub(super) fn take_has_imported(&self) -> bool {
        self.0.has_imported.swap(false, SeqCst)
    }

    /// Has the archiver start now, and not at its next tick.
    pub(super) fn hurry(&self) {
        if !self.0.is_hurried.swap(true, SeqCst) && self.0.health.history.is_ok() {
            let _ = self.0.jobs.send(Job::CatchUp(oneshot::channel().0));
        }
    }

    pub(super) async fn import(
        &self,
        batch: Box<Batch>,
        reservation: Option<Reservation>,
    ) -> Result<Filed, String> {
        self.ask(|reply| Job::Import(batch, reservation, reply)).await
    }

    /// What is in the outbox is still filed.
    pub(super) fn stop(&self) {
        let _ = self.0.jobs.send(Job::Stop);
    }

    async fn ask<T>(
        &self,
        job: impl FnOnce(oneshot::Sender<Result<T, String>>) -> Job,
    ) -> Result<T, String> {
        let (reply, result) = oneshot::channel();
        let _ = self.0.jobs.send(job(reply));
        result.await.unwrap_or_else(|_| Err("the exporter is stopping".to_owned()))
    }
}
