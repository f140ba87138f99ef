//! A row, and the index of its series.

use super::interner::Interned;
use super::prefetch::prefetch;
use super::{Scope, SeriesId};

#[derive(Default)]
pub(super) struct Row {
    pub scope: Scope,
    pub series: SeriesIndex,
}

const _: () = assert!(size_of::<Interned<Row>>() <= 64);

/// A series, as its row knows it.
#[derive(Clone, Copy)]
struct RowSeries {
    suffix: u32,
    id: SeriesId,
}

const VACANT: RowSeries = RowSeries { suffix: u32::MAX, id: SeriesId::PLACEHOLDER };

/// A row's series by their suffixes' numbers, in a hash table with linear probing.
///
/// It is not hashbrown's, whose memory cannot be prefetched.
#[derive(Default)]
pub(super) struct SeriesIndex {
    /// A quarter of them or more are vacant.
    slots: Box<[RowSeries]>,
    length: u32,
    /// One of the series, which can be had without a cache miss. `None` if that one has left.
    first: Option<SeriesId>,
}

impl SeriesIndex {
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn count(&self) -> usize {
        self.length as usize
    }

    pub fn ids(&self) -> impl Iterator<Item = SeriesId> {
        self.slots.iter().filter(|slot| slot.suffix != VACANT.suffix).map(|slot| slot.id)
    }

    #[inline]
    pub fn any(&self) -> Option<SeriesId> {
        self.first.or_else(|| self.ids().next())
    }

    /// Suffixes are numbered from 0, and multiples of the golden ratio spread such numbers evenly.
    #[inline(always)]
    fn home(&self, suffix: u32) -> usize {
        ((u64::from(suffix.wrapping_mul(0x9E37_79B9)) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn after(&self, position: usize) -> usize {
        if position + 1 == self.slots.len() { 0 } else { position + 1 }
    }

    /// Where the suffix is, or else the vacant slot where it would go.
    #[inline(always)]
    fn position(&self, suffix: u32) -> Result<usize, usize> {
        let mut position = self.home(suffix);
        loop {
            match self.slots.get(position).map(|slot| slot.suffix) {
                Some(found) if found == suffix => return Ok(position),
                Some(found) if found != VACANT.suffix => position = self.after(position),
                _ => return Err(position),
            }
        }
    }

    /// Fetches all of it, unless it is larger than that of an ordinary job.
    #[inline(always)]
    pub fn prefetch(&self) {
        const IN_A_CACHE_LINE: usize = 64 / size_of::<RowSeries>();
        let fetch = |line| prefetch(&self.slots, line * IN_A_CACHE_LINE);
        (0..3).for_each(fetch);
        if self.slots.len() > 2 * IN_A_CACHE_LINE {
            (3..7).for_each(fetch);
        }
    }

    #[inline(always)]
    pub fn get(&self, suffix: u32) -> Option<SeriesId> {
        Some(self.slots[self.position(suffix).ok()?].id)
    }

    /// The suffix must be new.
    pub fn insert(&mut self, suffix: u32, id: SeriesId) {
        self.length += 1;
        if 4 * self.length as usize > 3 * self.slots.len() {
            let larger = vec![VACANT; 2 * self.length as usize + 2].into();
            for series in std::mem::replace(&mut self.slots, larger) {
                if series.suffix != VACANT.suffix {
                    self.put(series);
                }
            }
        }
        self.first.get_or_insert(id);
        self.put(RowSeries { suffix, id });
    }

    fn put(&mut self, series: RowSeries) {
        let (Ok(position) | Err(position)) = self.position(series.suffix);
        self.slots[position] = series;
    }

    pub fn remove(&mut self, suffix: u32) {
        let Ok(mut position) = self.position(suffix) else { return };
        let removed = std::mem::replace(&mut self.slots[position], VACANT);
        self.first.take_if(|first| *first == removed.id);
        self.length -= 1;
        // A lookup stops at a vacant slot, so those that follow it are placed again.
        loop {
            position = self.after(position);
            match std::mem::replace(&mut self.slots[position], VACANT) {
                series if series.suffix == VACANT.suffix => return,
                series => self.put(series),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::metrics::Family;

    #[test]
    fn an_index_holds_what_a_map_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for suffixes in [1, 3, 10, 100, 1000] {
            let (mut index, mut model) = (SeriesIndex::default(), BTreeMap::new());
            for step in 0..3000 {
                let (suffix, id) = (random.u32(..suffixes), SeriesId::new(Family::Vetoes, step));
                assert_eq!(index.get(suffix), model.get(&suffix).copied());
                if model.remove(&suffix).is_some() {
                    index.remove(suffix);
                } else {
                    model.insert(suffix, id);
                    index.insert(suffix, id);
                }
                assert_eq!(index.is_empty(), model.is_empty());
                assert_eq!(
                    index.any().is_some_and(|any| model.values().any(|id| *id == any)),
                    !model.is_empty()
                );
            }
            assert!(model.iter().all(|(suffix, id)| index.get(*suffix) == Some(*id)));
            assert_eq!(index.ids().count(), model.len());
        }
    }
}
