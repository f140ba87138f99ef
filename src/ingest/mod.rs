//! The one way in. Posts and sources hand their batches to [`Ingest`], which answers once they
//! are stored. Whatever arrives during one commit goes into the next, so a sync serves many.

mod budget;
mod keeper;
mod preemption_log;
mod queue;
mod upkeep;

use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot};
use xxhash_rust::xxh3::xxh3_64;

pub use budget::{Budget, Reservation, Shortage};
pub use keeper::Keeper;

use crate::event::batch::Fingerprint;
use crate::event::{Batch, Rejection, Rewriter};
use crate::key;
use crate::metrics::Showing;
use crate::state::{Lane, Shared};
use crate::telemetry::{SourceMetrics, Telemetry};
use crate::time::Clock;

/// A batch and what goes with it. All of it is stored, or none.
pub struct Submission {
    pub batch: Batch,
    pub source: Arc<SourceMetrics>,
    /// Where the ids of the batch's events are remembered.
    pub lane: Lane,
    pub idempotency_key: Option<Fingerprint>,
    /// Values for [`State::memos`](crate::state::State::memos); `None` forgets the key.
    pub memos: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    /// Given back when the batch is freed, even if its sender has hung up by then.
    pub reservation: Option<Reservation>,
}

impl Submission {
    pub fn new(batch: Batch, source: Arc<SourceMetrics>, lane: Lane) -> Submission {
        Submission {
            batch,
            source,
            lane,
            idempotency_key: None,
            memos: Vec::new(),
            reservation: None,
        }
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
    /// Of the accepted events, those that went to `(other)` in whole or in part.
    overflowed: u64,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum NotCounted {
    #[error("this Idempotency-Key was used for another body; give each body a key of its own")]
    KeyReused,
    #[error("the store cannot write ({0}); nothing was counted, so send it again")]
    StoreFailed(Arc<str>),
    #[error("the exporter is stopping; nothing was counted, so send it again")]
    Stopping,
    #[error("{0}")]
    UnreadableState(String),
}

#[expect(clippy::large_enum_variant, reason = "nearly every request is the large one")]
enum Request {
    Count(Submission, oneshot::Sender<Result<Receipt, NotCounted>>),
    Show(Showing, oneshot::Sender<()>),
    Stop,
}

#[derive(Clone)]
pub struct Ingest {
    queue: mpsc::UnboundedSender<Request>,
    rewriter: Arc<RwLock<Rewriter>>,
    pub clock: Clock,
    pub state: Shared,
    pub telemetry: Arc<Telemetry>,
}

impl Ingest {
    /// The future does the committing. It ends after [`Ingest::stop`], or if the keeper panics.
    pub fn start(
        keeper: Keeper,
    ) -> (Ingest, impl Future<Output = Result<(), tokio::task::JoinError>>) {
        // The memory budget bounds this queue: each post in it holds a reservation.
        let (queue, requests) = mpsc::unbounded_channel();
        let (state, telemetry) = (keeper.state.clone(), keeper.telemetry.clone());
        let clock = Clock::resume(None);
        (
            Ingest { queue, clock, rewriter: Arc::default(), state, telemetry },
            queue::run(keeper, requests),
        )
    }

    pub fn set_rewriter(&self, rewriter: Rewriter) {
        *self.rewriter.write() = rewriter;
    }

    /// An empty batch, with the rewrite rules now in force.
    pub fn batch(&self) -> Batch {
        Batch::new(self.rewriter.read().clone())
    }

    /// The health metrics of a source, with the time of its last event before this run.
    pub fn source_metrics(&self, name: &str) -> Arc<SourceMetrics> {
        let metrics = self.telemetry.source(name);
        let state = self.state.read();
        if let Some(seconds) =
            state.memos.get(&*last_event_key(name)).and_then(|memo| memo.last_chunk())
        {
            metrics.last_event.set(u32::from_le_bytes(*seconds).into());
        }
        Arc::new(metrics)
    }

    /// Counts the batch once. If the caller stops waiting, it is counted all the same.
    pub async fn submit(&self, mut submission: Submission) -> Result<Receipt, NotCounted> {
        let (rejected, errors) =
            (submission.batch.rejected, std::mem::take(&mut submission.batch.errors));
        if submission.batch.events().is_empty() && submission.memos.is_empty() {
            submission.source.rejected.inc_by(rejected);
            return Ok(Receipt { rejected, errors, ..Receipt::default() });
        }
        let (reply, receipt) = oneshot::channel();
        self.queue.send(Request::Count(submission, reply)).map_err(|_| NotCounted::Stopping)?;
        Ok(Receipt { rejected, errors, ..receipt.await.map_err(|_| NotCounted::Stopping)?? })
    }

    /// Starts the hold of series that a scraper is about to see for the first time. If the store
    /// fails they stay held, and the next scrape tries again.
    pub async fn show(&self, showing: Showing) {
        let (reply, done) = oneshot::channel();
        if self.queue.send(Request::Show(showing, reply)).is_ok() {
            let _ = done.await;
        }
    }

    /// What is queued already is still committed.
    pub fn stop(&self) {
        let _ = self.queue.send(Request::Stop);
    }
}

/// Sources' own memos start with their name, which is never empty.
fn last_event_key(source: &str) -> Vec<u8> {
    key::join(["", "last event", source])
}
