//! Summing victims by key, in bounded memory however many keys there are.
//!
//! If the keys do not fit, the history is read several times, each time for those whose hash lies
//! in one range.

use std::hash::{BuildHasher, Hash};
use std::ops::RangeInclusive;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::{Context, Result};
use crate::history::{NameId, Pack, Window};

/// The most keys that are held at once, but for those of one pack.
pub(super) const MOST_GROUPS: usize = 200_000;

/// Up to four names, as one number that is quick to hash.
#[inline]
pub(super) fn join<const N: usize>(names: [NameId; N]) -> u128 {
    names.into_iter().fold(0, |key, name| key << NameId::BITS | u128::from(name))
}

pub(super) fn split<const N: usize>(key: u128) -> [NameId; N] {
    std::array::from_fn(|position| (key >> (NameId::BITS * (N - 1 - position) as u32)) as NameId)
}

/// The sums of one part of the keys.
pub(super) struct Groups<Sum> {
    pub sums: HashMap<u128, Sum>,
    hashes: RangeInclusive<u64>,
    is_split: bool,
    most: usize,
}

fn hash(key: impl Hash) -> u64 {
    FixedState::with_seed(1).hash_one(key)
}

impl<Sum: Default> Groups<Sum> {
    fn new(most: usize) -> Groups<Sum> {
        Groups { sums: HashMap::default(), hashes: 0..=u64::MAX, is_split: false, most }
    }

    /// `None` if the key belongs to another part.
    #[inline]
    pub fn of(&mut self, key: u128) -> Option<&mut Sum> {
        (!self.is_split || self.hashes.contains(&hash(key)))
            .then(|| self.sums.entry(key).or_default())
    }

    /// What does not depend on keys is summed during the first part alone.
    pub fn is_first(&self) -> bool {
        *self.hashes.start() == 0
    }

    pub fn is_last(&self) -> bool {
        *self.hashes.end() == u64::MAX
    }

    /// Leaves half of the keys to a later part, if there are too many.
    fn make_room(&mut self) {
        while self.sums.len() > self.most {
            let (start, end) = self.hashes.clone().into_inner();
            (self.hashes, self.is_split) = (start..=start.midpoint(end), true);
            self.sums.retain(|key, _| self.hashes.contains(&hash(key)));
        }
    }

    fn next_part(&mut self) {
        let (start, end) = self.hashes.clone().into_inner();
        self.hashes = end + 1..=(end + 1).saturating_add(end - start);
        self.sums.clear();
    }
}

impl Context<'_> {
    /// `add` sums the victims of one pack, and `finish` is given each part once it is whole.
    pub(super) fn group<Sum: Default>(
        &self,
        window: Window,
        mut add: impl FnMut(&mut Groups<Sum>, &Pack<'_>, &mut Vec<usize>) -> Result<()>,
        mut finish: impl FnMut(&Groups<Sum>) -> Result<()>,
    ) -> Result<()> {
        let mut groups = Groups::new(MOST_GROUPS);
        loop {
            self.history.scan(window, |pack, indexes| -> Result<()> {
                add(&mut groups, pack, indexes)?;
                groups.make_room();
                Ok(())
            })?;
            finish(&groups)?;
            if groups.is_last() {
                return Ok(());
            }
            groups.next_part();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_is_whole_in_one_part() {
        let (mut groups, mut found, mut parts) = (Groups::<u32>::new(100), Vec::new(), 0);
        loop {
            for name in (0..1000).cycle().take(3000) {
                groups.of(join([7, name])).into_iter().for_each(|sum| *sum += 1);
                groups.make_room();
            }
            found.extend(groups.sums.iter().map(|(key, sum)| (split::<2>(*key), *sum)));
            parts += 1;
            if groups.is_last() {
                break;
            }
            groups.next_part();
        }
        found.sort_unstable();
        assert!(found.into_iter().eq((0..1000).map(|name| ([7, name], 3))));
        assert!((10..=32).contains(&parts), "{parts}");
    }
}
