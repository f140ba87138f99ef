//! A bounded map of tasks by their ids, for what must outlast the day that event ids are kept.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{Sink, StateError, Stored, Update};
use crate::time::Time;

const KEY_PREFIX: &[u8] = b"task:";

/// It has no memory but the source's stored state, so the two cannot drift apart.
pub struct BoundedTaskMap<T> {
    capacity: usize,
    /// The number of puts since the start. Trimming reads every entry, so it is done on the first
    /// put and then once for each tenth of the capacity.
    puts: AtomicUsize,
    values: PhantomData<fn(T) -> T>,
}

#[derive(Serialize, Deserialize)]
struct Ranked<T>(Time, T);

impl<T: Stored> Stored for Ranked<T> {
    const VERSION: u8 = T::VERSION;

    fn upgrade(version: u8, bytes: &[u8]) -> Option<Self> {
        let (rank, value) = postcard::take_from_bytes(bytes).ok()?;
        Some(Ranked(rank, T::upgrade(version, value)?))
    }
}

impl<T: Stored> BoundedTaskMap<T> {
    pub fn new(capacity: usize) -> BoundedTaskMap<T> {
        BoundedTaskMap { capacity, puts: AtomicUsize::new(0), values: PhantomData }
    }

    /// Sees only what is stored.
    pub fn get(&self, sink: &Sink, id: &str) -> Result<Option<T>, StateError> {
        Ok(sink.get(&key(id))?.map(|Ranked(_, value)| value))
    }

    /// When the map is full, the entries with the earliest `rank` leave.
    pub fn put(
        &self,
        sink: &Sink,
        update: &mut Update,
        id: &str,
        rank: Time,
        value: T,
    ) -> Result<(), StateError> {
        if self.puts.fetch_add(1, Relaxed).is_multiple_of(self.capacity.div_ceil(10)) {
            self.trim(sink, update)?;
        }
        update.put(&key(id), &Ranked(rank, value));
        Ok(())
    }

    fn trim(&self, sink: &Sink, update: &mut Update) -> Result<(), StateError> {
        let mut entries = sink
            .scan::<Ranked<T>>(KEY_PREFIX)
            .map(|entry| entry.map(|(hash, Ranked(rank, _))| (rank, hash)))
            .collect::<Result<Vec<_>, _>>()?;
        entries.sort_unstable();
        for (_, hash) in &entries[..entries.len().saturating_sub(self.capacity)] {
            update.remove(&[KEY_PREFIX, hash].concat());
        }
        Ok(())
    }
}

fn key(id: &str) -> Vec<u8> {
    [KEY_PREFIX, &xxh3_128(id.as_bytes()).to_le_bytes()[..12]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_stays_near_its_capacity_and_keeps_the_highest_ranks() {
        let (sink, _folder) = Sink::for_test();
        let mut map = BoundedTaskMap::new(50);
        for number in 0..200_u64 {
            // Restarts that come faster than trimming must not let it grow.
            if number > 100 && number % 3 == 0 {
                map = BoundedTaskMap::new(50);
            }
            let rank = Time(if number == 7 { u64::MAX } else { number });
            let mut update = sink.update();
            map.put(&sink, &mut update, &number.to_string(), rank, number).unwrap();
            sink.store(update).await.unwrap();
            assert!(sink.scan::<Ranked<u64>>(KEY_PREFIX).count() <= 55);
        }
        let found = ["7", "8", "151", "199"].map(|id| map.get(&sink, id).unwrap());
        assert_eq!(found, [Some(7), None, Some(151), Some(199)]);
    }
}
