//! The batch that fills while the one before it is posted.
//!
//! The events' own bytes decide where a batch ends, as in rsync. So the same events fall into the
//! same batches in every run, even if lines were added or mended earlier in the file. Time cuts a
//! batch short only while a pipe has nothing more to give.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;
use xxhash_rust::xxh3::xxh3_64;

use super::split::Item;

/// Under the 1 MiB that proxies commonly allow. A larger event makes a batch of its own.
const MAX_BYTES: usize = 1_000_000;
/// A shorter item weighs this much all the same, so a batch holds at most 10,000.
const LEAST_ITEM_BYTES: usize = 100;
/// A batch that is this heavy ends after about as much again.
const MIN_BYTES: usize = MAX_BYTES / 4;
/// How long a batch that is not full waits for a pipe.
const LINGER: Duration = Duration::from_millis(200);

/// An event is a range of its batch's text.
pub(super) type Entry = Item<Range<usize>>;

#[derive(Default)]
pub(super) struct Batch {
    pub text: Vec<u8>,
    pub entries: Vec<Entry>,
    /// In the last batch, any warnings about the input, or why not all of it was read.
    pub end: Option<anyhow::Result<Vec<String>>>,
    weight: usize,
    is_full: bool,
}

pub(super) struct Outbox {
    batch: Mutex<Batch>,
    was_taken: Condvar,
    is_due: Notify,
    is_waiting_for_pipe: Arc<AtomicBool>,
}

impl Outbox {
    pub fn new(is_waiting_for_pipe: Arc<AtomicBool>) -> Outbox {
        let (batch, was_taken, is_due) = Default::default();
        Outbox { batch, was_taken, is_due, is_waiting_for_pipe }
    }

    /// Waits for room. Breaks if the outbox is closed.
    pub fn put(&self, Item { content, start, next }: Item<&[u8]>) -> ControlFlow<()> {
        let json = content.as_deref().unwrap_or_default();
        let weight = json.len().max(LEAST_ITEM_BYTES);
        let is_boundary = xxh3_64(json) % (MIN_BYTES as u64) < weight as u64;
        let mut batch = self.batch.lock();
        while batch.is_full || batch.weight > 0 && batch.weight + weight > MAX_BYTES {
            batch.is_full = true;
            self.is_due.notify_one();
            self.was_taken.wait(&mut batch);
        }
        if batch.end.is_some() {
            return ControlFlow::Break(());
        }
        let range = batch.text.len()..batch.text.len() + json.len();
        batch.text.extend_from_slice(json);
        batch.entries.push(Item { content: content.map(|_| range), start, next });
        batch.weight += weight;
        batch.is_full = is_boundary && batch.weight >= MIN_BYTES;
        ControlFlow::Continue(())
    }

    /// The first reason given is the one that is kept.
    pub fn close(&self, end: anyhow::Result<Vec<String>>) {
        self.batch.lock().end.get_or_insert(end);
        self.is_due.notify_one();
    }

    /// The batch may be empty.
    pub async fn take(&self) -> Batch {
        loop {
            let has_lingered = tokio::time::timeout(LINGER, self.is_due.notified()).await.is_err();
            let mut batch = self.batch.lock();
            let is_starved = has_lingered && self.is_waiting_for_pipe.load(Relaxed);
            if batch.is_full || batch.end.is_some() || is_starved {
                self.was_taken.notify_one();
                return std::mem::take(&mut *batch);
            }
        }
    }
}
