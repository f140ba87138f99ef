//! Summing victims by key, in bounded memory however many keys there are.
//!
//! When there are too many, those that are already whole are handed on. The history is read from
//! its latest day back, and names are numbered as they first come, so a job of a day is soon known
//! to be in no pack that is left. If that frees too little, the history is read several times, each
//! time for the keys whose hash lies in one range.

use std::hash::BuildHasher;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::{Context, Result};
use crate::history::{NameId, Pack, Snapshot, Window};
use crate::time::Time;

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

/// The most that some packs hold.
#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    pub highest_name: NameId,
    pub latest: Time,
}

impl Bounds {
    /// Whether no victim in those packs can have this key, which is made of names alone.
    fn excludes(self, key: u128) -> bool {
        split::<4>(key).into_iter().any(|name| name > self.highest_name)
    }
}

/// One reading of the history.
#[derive(Clone)]
struct Pass {
    hashes: RangeInclusive<u64>,
    /// The keys that were whole after so many packs have been handed on already.
    done_after: usize,
}

pub(super) struct Groups<Sum> {
    sums: HashMap<u128, Sum>,
    pass: Pass,
    is_split: bool,
}

/// Sums that are whole. Each key is in one part.
pub(super) struct Part<Sum> {
    pub sums: Vec<(u128, Sum)>,
    pub is_last: bool,
}

fn hash(key: u128) -> u64 {
    FixedState::with_seed(1).hash_one(key)
}

impl<Sum: Default> Groups<Sum> {
    /// `None` if the key is for another pass.
    #[inline]
    pub fn of(&mut self, key: u128) -> Option<&mut Sum> {
        (!self.is_split || self.pass.hashes.contains(&hash(key)))
            .then(|| self.sums.entry(key).or_default())
    }

    /// What does not depend on keys is summed during the first pass alone.
    pub fn is_first(&self) -> bool {
        *self.pass.hashes.start() == 0
    }

    /// Returns the pass that takes the other half of the keys.
    fn halve(&mut self) -> Pass {
        let (start, end) = self.pass.hashes.clone().into_inner();
        (self.pass.hashes, self.is_split) = (start..=start.midpoint(end), true);
        self.sums.retain(|key, _| self.pass.hashes.contains(&hash(*key)));
        Pass { hashes: start.midpoint(end) + 1..=end, ..self.pass }
    }
}

/// What is summed: the packs of a window, in the same order each time.
pub(super) struct Grouping<'h> {
    history: &'h Snapshot,
    window: Window,
    most: usize,
}

impl Context<'_> {
    pub(super) fn grouping(&self, window: Window) -> Grouping<'_> {
        Grouping { history: self.history, window, most: MOST_GROUPS }
    }
}

impl Grouping<'_> {
    /// `add` sums the victims of one pack, by keys that are made of names.
    pub fn sum<Sum: Default>(
        &self,
        add: impl FnMut(&mut Groups<Sum>, &Pack<'_>, &mut Vec<usize>) -> Result<()>,
        finish: impl FnMut(Part<Sum>) -> Result<()>,
    ) -> Result<()> {
        self.sum_by_any_key(Bounds::excludes, add, finish)
    }

    /// `excludes` tells whether packs within these bounds are sure not to have a key.
    pub fn sum_by_any_key<Sum: Default>(
        &self,
        excludes: impl Fn(Bounds, u128) -> bool,
        mut add: impl FnMut(&mut Groups<Sum>, &Pack<'_>, &mut Vec<usize>) -> Result<()>,
        mut finish: impl FnMut(Part<Sum>) -> Result<()>,
    ) -> Result<()> {
        let (mut passes, mut rest) =
            (vec![Pass { hashes: 0..=u64::MAX, done_after: 0 }], Vec::new());
        while let Some(pass) = passes.pop() {
            let (done_before, mut read) = (pass.done_after, 0);
            let is_new =
                |rest: &[Bounds], key| done_before == 0 || !excludes(rest[done_before], key);
            let is_split = pass.hashes != (0..=u64::MAX);
            let mut groups = Groups { sums: HashMap::default(), pass, is_split };
            self.history.scan(self.window, |pack, indexes| -> Result<()> {
                add(&mut groups, pack, indexes)?;
                read += 1;
                if groups.sums.len() <= self.most {
                    return Ok(());
                }
                if rest.is_empty() {
                    rest = self.bounds_of_the_rest()?;
                }
                let whole = groups.sums.extract_if(|key, _| excludes(rest[read], *key));
                let sums = whole.filter(|(key, _)| is_new(&rest, *key)).collect();
                groups.pass.done_after = read.max(done_before);
                while groups.sums.len() > self.most / 4 * 3 {
                    passes.push(groups.halve());
                }
                finish(Part { sums, is_last: false })
            })?;
            let sums = groups.sums.into_iter().filter(|(key, _)| is_new(&rest, *key)).collect();
            finish(Part { sums, is_last: passes.is_empty() })?;
        }
        Ok(())
    }

    /// For each number of packs that have been read, the bounds of those that are left.
    fn bounds_of_the_rest(&self) -> Result<Vec<Bounds>> {
        let mut rest = Vec::new();
        self.history.scan(self.window, |pack, _| -> Result<()> {
            rest.push(Bounds { highest_name: pack.highest_name(), latest: pack.times().to });
            Ok(())
        })?;
        rest.push(Bounds::default());
        for later in (1..rest.len()).rev() {
            let Bounds { highest_name, latest } = rest[later];
            let bounds = &mut rest[later - 1];
            bounds.highest_name = bounds.highest_name.max(highest_name);
            bounds.latest = bounds.latest.max(latest);
        }
        Ok(rest)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::event::{Batch, decode};
    use crate::history::{Cancel, Dimension, Facts, Writer};

    /// Each of 60 days has 30 victims, of 20 jobs of its own and 10 of `lasting` others. Returns how
    /// often the history was read.
    fn passes_for(lasting: u64) -> usize {
        let event = |number: u64| {
            let job = if number.is_multiple_of(3) { number / 3 % lasting } else { 10_000 + number };
            let time = 1_700_006_400 + number / 30 * 86_400;
            json!({ "type": "preemption", "time": time, "victims": [{ "job": job }] })
        };
        let (mut batch, mut facts) = (Batch::default(), Facts::new(Time(0)));
        let body = Value::from_iter((0..1800).map(event)).to_string();
        decode(body.as_bytes(), &mut batch, &mut |_| true).unwrap();
        for event in batch.events() {
            facts.push(&batch, event, event.time.unwrap());
        }
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::create(folder.path(), 0, 0, Time(0)).unwrap();
        writer.apply([(1, &*facts.into_bytes())], Time(0)).unwrap();
        let history = &Snapshot::open(folder.path(), Time(0), Cancel::default()).unwrap();

        let (mut packs, mut found) = (0, Vec::new());
        let add = |groups: &mut Groups<u64>, pack: &Pack<'_>, indexes: &mut Vec<usize>| {
            for key in indexes.iter().map(|index| join([pack.name(Dimension::Job, *index)])) {
                groups.of(key).into_iter().for_each(|sum| *sum += 1);
            }
            assert!(groups.sums.len() <= 130);
            packs += 1;
            Ok(())
        };
        let grouping = Grouping { history, window: Window::ALL, most: 100 };
        let keep = |mut part: Part<u64>| {
            found.append(&mut part.sums);
            Ok(())
        };
        grouping.sum(add, keep).unwrap();
        assert_eq!(found.len() as u64, 1200 + lasting);
        assert!(found.iter().all(|(_, sum)| [1, 600 / lasting].contains(sum)));
        assert_eq!(found.iter().map(|(_, sum)| sum).sum::<u64>(), 1800);
        packs / 60
    }

    #[test]
    fn each_key_is_whole_in_one_part_and_passing_names_take_one_pass() {
        assert_eq!(passes_for(10), 1);
        assert!((2..=16).contains(&passes_for(200)));
    }
}
