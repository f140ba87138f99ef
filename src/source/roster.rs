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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::config::Config;
    use crate::ingest::{Ingest, Keeper};
    use crate::telemetry::Telemetry;

    #[tokio::test]
    async fn it_stays_near_its_capacity_and_keeps_the_highest_ranks() {
        let (folder, config) = (tempfile::tempdir().unwrap(), Config::default());
        let telemetry = Arc::new(Telemetry::new().unwrap());
        let keeper =
            Keeper::open(folder.path(), config.table_limits(), 10, &config.buckets, telemetry);
        let (ingest, committer) = Ingest::start(keeper.unwrap());
        tokio::spawn(committer);
        let (sink, mut roster) = (Sink::new(&ingest, "test"), Roster::new(50));
        for number in 0..200_u64 {
            // Restarts that come faster than sweeps must not let it grow.
            if number > 100 && number % 3 == 0 {
                roster = Roster::new(50);
            }
            let rank = Time(if number == 7 { u64::MAX } else { number });
            let mut update = sink.update();
            roster.put(&sink, &mut update, &number.to_string(), rank, &number);
            sink.store(update).await.unwrap();
            assert!(sink.recall_all::<Time>(PREFIX).count() <= 55);
        }
        let found = ["7", "8", "151", "199"].map(|id| roster.get(&sink, id));
        assert_eq!(found, [Some(7), None, Some(151), Some(199)]);
    }
}
