//! A bounded memory of tasks by their ids, for what must outlast the day that event ids are kept.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128;

use super::{Sink, Update};
use crate::time::Time;

/// Starts the key of each memo, whose value is `(Time, T)`. Stores hold both.
const PREFIX: &[u8] = b"task:";

/// It lives in the sink's memos alone, so it cannot drift from the store.
pub struct Roster<T> {
    capacity: usize,
    /// Counts entries written. Each tenth of the capacity, from the very first, the excess goes.
    written: AtomicUsize,
    values: PhantomData<fn(T) -> T>,
}

impl<T: Serialize + DeserializeOwned> Roster<T> {
    pub fn new(capacity: usize) -> Roster<T> {
        Roster { capacity, written: AtomicUsize::new(0), values: PhantomData }
    }

    /// Sees only what is stored.
    pub fn get(&self, sink: &Sink, id: &str) -> Option<T> {
        sink.recall::<(Time, T)>(&key(id)).map(|(_, value)| value)
    }

    /// When it is full, those with the earliest `rank` leave.
    pub fn put(&self, sink: &Sink, update: &mut Update, id: &str, rank: Time, value: &T) {
        if self.written.fetch_add(1, Relaxed).is_multiple_of(self.capacity.div_ceil(10)) {
            let mut entries: Vec<(Vec<u8>, Time)> = sink.recall_all(PREFIX).collect();
            entries.sort_unstable_by_key(|(_, rank)| *rank);
            for (rest, _) in &entries[..entries.len().saturating_sub(self.capacity)] {
                update.forget(&[PREFIX, rest].concat());
            }
        }
        update.remember(&key(id), &(rank, value));
    }
}

fn key(id: &str) -> Vec<u8> {
    [PREFIX, &xxh3_128(id.as_bytes()).to_le_bytes()[..12]].concat()
}
