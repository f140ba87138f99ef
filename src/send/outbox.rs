//! The batch that fills while the one before it is posted.

use std::ops::{ControlFlow, Range};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use super::split::Item;

/// Under the 1 MiB that proxies commonly allow. A larger event makes a batch of its own.
const MAX_BYTES: usize = 1_000_000;
const MAX_ITEMS: usize = 10_000;
/// How long a batch that is not full waits for more.
const LINGER: Duration = Duration::from_millis(200);

/// An event is a range of its batch's text.
pub(super) type Entry = Item<Range<usize>>;

#[derive(Default)]
pub(super) struct Batch {
    pub text: Vec<u8>,
    pub entries: Vec<Entry>,
    /// In the last batch, why there are no more.
    pub end: Option<anyhow::Result<()>>,
}

#[derive(Default)]
pub(super) struct Outbox {
    batch: Mutex<Batch>,
    was_taken: Condvar,
    is_due: Notify,
}

impl Outbox {
    /// Waits for room. Breaks if the outbox is closed.
    pub fn put(&self, Item { content, start, next }: Item<&[u8]>) -> ControlFlow<()> {
        let bytes = content.as_ref().map_or(0, |json| json.len());
        let mut batch = self.batch.lock();
        while !batch.entries.is_empty()
            && (batch.entries.len() == MAX_ITEMS || batch.text.len() + bytes > MAX_BYTES)
        {
            self.is_due.notify_one();
            self.was_taken.wait(&mut batch);
        }
        if batch.end.is_some() {
            return ControlFlow::Break(());
        }
        let content = content.map(|json| {
            batch.text.extend_from_slice(json);
            batch.text.len() - bytes..batch.text.len()
        });
        batch.entries.push(Item { content, start, next });
        ControlFlow::Continue(())
    }

    /// The first reason given is the one that is kept.
    pub fn close(&self, end: anyhow::Result<()>) {
        self.batch.lock().end.get_or_insert(end);
        self.is_due.notify_one();
    }

    /// The batch may be empty.
    pub async fn take(&self) -> Batch {
        let _ = tokio::time::timeout(LINGER, self.is_due.notified()).await;
        let batch = std::mem::take(&mut *self.batch.lock());
        self.was_taken.notify_one();
        batch
    }
}
