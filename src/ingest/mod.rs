//! The one way in. Posts and sources hand their batches to [`Ingest`], which answers once they
//! are stored. Whatever arrives during one commit goes into the next, so a sync serves many.

mod archive;
mod backlog;
mod budget;
mod committer;
mod journal;
mod maintenance;
mod open;
mod preemption_log;
mod queue;
mod staging;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot};
use xxhash_rust::xxh3::xxh3_64;

pub use archive::{HistoryHandle, open_history};
pub use budget::{Budget, Reservation, Shortage};
use committer::Committer;
pub use open::{StartError, Storage};

use crate::event::batch::Fingerprint;
use crate::event::{Admission, Batch, Rejection, Rules};
use crate::health::{Health, SourceHealth};
use crate::history::Filed;
use crate::state::{self, Changes, DedupScope};
use crate::telemetry::Telemetry;
use crate::time::Clock;

/// The handles for reading, none of which can change what is stored. [`Ingest`] is for writing.
#[derive(Clone)]
pub struct Readers {
    pub state: state::Reader,
    pub history: HistoryHandle,
    pub health: Arc<Health>,
    pub telemetry: Arc<Telemetry>,
    pub clock: Clock,
}

impl Readers {
    /// A source's health, with the time of its last event before this run.
    pub fn source(&self, name: &str) -> Arc<SourceHealth> {
        let last_event = self.state.read().sources.times(name).last_event;
        self.health.source(name, last_event)
    }
}

/// A batch and what goes with it. All of it is stored, or none.
pub struct Submission {
    /// Boxed, since a submission is moved many times.
    pub batch: Box<Batch>,
    pub source: Arc<SourceHealth>,
    /// Where the ids of the batch's events are remembered.
    pub scope: DedupScope,
    pub idempotency_key: Option<Fingerprint>,
    /// To the source's own state.
    pub changes: Changes,
    /// Given back when the batch is freed, even if its sender has hung up by then.
    pub reservation: Option<Reservation>,
}

impl Submission {
    pub fn new(batch: Box<Batch>, source: Arc<SourceHealth>, scope: DedupScope) -> Submission {
        let changes = Changes::default();
        Submission { batch, source, scope, idempotency_key: None, changes, reservation: None }
    }
}

/// Eight bytes for the key and four for its body. Stores hold these, so the recipe must stay.
pub fn idempotency_fingerprint(key: &[u8], body: &[u8]) -> Fingerprint {
    let both = (u128::from(xxh3_64(body)) << 64 | u128::from(xxh3_64(key))).to_le_bytes();
    std::array::from_fn(|at| both[at])
}

#[derive(Clone, Debug, Default)]
pub struct Receipt {
    pub accepted: u64,
    pub duplicates: u64,
    pub rejected: u64,
    pub errors: Vec<Rejection>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum NotCounted {
    #[error("this Idempotency-Key was used for another body; give each body a key of its own")]
    KeyReused,
    #[error("the store cannot write ({0}); nothing was counted, so send it again")]
    StoreFailed(Arc<str>),
    #[error("the history cannot take more ({0}); nothing was counted, so send it again")]
    HistoryFailed(String),
    #[error("the exporter is stopping; nothing was counted, so send it again")]
    Stopping,
    #[error("{0}")]
    UnreadableState(String),
}

enum Request {
    Count(Submission, oneshot::Sender<Result<Receipt, NotCounted>>),
    Scrape(oneshot::Sender<()>),
    Stop,
}

#[derive(Clone)]
pub struct Ingest {
    queue: mpsc::UnboundedSender<Request>,
    rules: Arc<RwLock<Rules>>,
    history: HistoryHandle,
}

impl Ingest {
    /// The future does the committing and the filing. It ends after [`Ingest::stop`], or with a panic.
    pub fn start(
        Storage { readers, committer, archiver }: Storage,
    ) -> (Ingest, impl Future<Output = Result<(), tokio::task::JoinError>>) {
        // The memory budget bounds this queue: each post in it holds a reservation.
        let (queue, requests) = mpsc::unbounded_channel();
        let ingest = Ingest { queue, rules: Arc::default(), history: readers.history };
        (ingest, queue::run(committer, archiver, requests))
    }

    pub fn set_rules(&self, rules: Rules) {
        *self.rules.write() = rules;
    }

    /// An empty batch, with the rewrite rules now in force.
    pub fn batch(&self, admission: Admission) -> Box<Batch> {
        Box::new(Batch::new(self.rules.read().clone()).admitting(admission))
    }

    /// Counts the batch once. If the caller stops waiting, it is counted all the same.
    pub async fn submit(&self, mut submission: Submission) -> Result<Receipt, NotCounted> {
        let (rejected, errors) =
            (submission.batch.rejected, std::mem::take(&mut submission.batch.errors));
        if submission.batch.events().is_empty() && submission.changes.is_empty() {
            submission.source.update(|status| status.rejected += rejected);
            return Ok(Receipt { rejected, errors, ..Receipt::default() });
        }
        let (reply, receipt) = oneshot::channel();
        self.queue.send(Request::Count(submission, reply)).map_err(|_| NotCounted::Stopping)?;
        Ok(Receipt { rejected, errors, ..receipt.await.map_err(|_| NotCounted::Stopping)?? })
    }

    /// Files the batch in the history alone. In the result, `too_old` holds positions in the
    /// batch's events, and types of event that the history does not keep are not counted at all.
    pub async fn import(
        &self,
        batch: Box<Batch>,
        reservation: Option<Reservation>,
    ) -> Result<Filed, NotCounted> {
        self.history.import(batch, reservation).await.map_err(NotCounted::HistoryFailed)
    }

    /// Says that a scraper is about to read. The future ends once the hold has started on the
    /// series that it is the first to see. If the store fails they stay held, and the next scrape
    /// tries again.
    pub fn note_scrape(&self) -> impl Future<Output = ()> + use<> {
        let (reply, done) = oneshot::channel();
        let _ = self.queue.send(Request::Scrape(reply));
        async { _ = done.await }
    }

    /// What is queued already is still committed.
    pub fn stop(&self) {
        let _ = self.queue.send(Request::Stop);
    }
}
