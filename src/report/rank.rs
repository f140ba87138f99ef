//! Keeping the largest few of very many, without copying the rest.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::ops::AddAssign;

use foldhash::HashMap;
use foldhash::quality::RandomState;

/// The items with the highest scores. Equal scores go by name.
pub(super) struct Top<const N: usize, Score, Item = ()> {
    limit: usize,
    entries: Vec<(Score, [String; N], Item)>,
    /// After the first trim, the first `limit` entries are in order. A new entry must then beat the
    /// last of those.
    was_trimmed: bool,
    pub offered: u64,
}

fn descending<Score: PartialOrd>(first: &Score, second: &Score) -> Ordering {
    second.partial_cmp(first).unwrap_or(Ordering::Equal)
}

impl<const N: usize, Score: PartialOrd, Item> Top<N, Score, Item> {
    pub fn new(limit: usize) -> Self {
        Top { limit: limit.max(1), entries: Vec::new(), was_trimmed: false, offered: 0 }
    }

    /// Whether the score stands no chance, whatever its names.
    pub fn is_beyond(&self, score: &Score) -> bool {
        self.was_trimmed && *score < self.entries[self.limit - 1].0
    }

    /// `item` is called only if the score stands a chance.
    pub fn offer(&mut self, score: Score, names: [&str; N], item: impl FnOnce() -> Item) {
        self.offered += 1;
        if self.was_trimmed {
            let (least, its_names, _) = &self.entries[self.limit - 1];
            let by_name = || names.cmp(&its_names.each_ref().map(String::as_str));
            if descending(&score, least).then_with(by_name).is_ge() {
                return;
            }
        }
        self.entries.push((score, names.map(str::to_owned), item()));
        if self.entries.len() >= 2 * self.limit {
            self.trim();
            self.was_trimmed = true;
        }
    }

    fn trim(&mut self) {
        self.entries.sort_by(|a, b| descending(&a.0, &b.0).then_with(|| a.1.cmp(&b.1)));
        self.entries.truncate(self.limit);
    }

    pub fn ranked(mut self) -> impl Iterator<Item = (Score, [String; N], Item)> {
        self.trim();
        self.entries.into_iter()
    }
}

/// The names with the highest sums, where a name's amounts come in many parts.
///
/// Every name has a sum, by its hash, but only the leaders' text is kept. Sums never fall, so a
/// name can take the lead only while it is being added to, when its text is at hand.
pub(super) struct Leaders<const N: usize, Sum> {
    limit: usize,
    hasher: RandomState,
    sums: HashMap<u64, Sum>,
    names: HashMap<u64, [String; N]>,
    to_beat: Option<Sum>,
}

impl<const N: usize, Sum: Copy + Default + PartialOrd + AddAssign> Leaders<N, Sum> {
    pub fn new(limit: usize) -> Self {
        let (hasher, sums, names) = Default::default();
        Leaders { limit, hasher, sums, names, to_beat: None }
    }

    pub fn add(&mut self, names: [&str; N], amount: Sum) {
        let hash = self.hasher.hash_one(names);
        let sum = self.sums.entry(hash).or_default();
        *sum += amount;
        if self.to_beat.is_none_or(|least| *sum > least) {
            self.names.entry(hash).or_insert_with(|| names.map(str::to_owned));
            if self.names.len() >= 4 * self.limit {
                let leaders = self.take_leaders();
                self.to_beat = leaders.last().map(|(hash, _)| self.sums[hash]);
                self.names.extend(leaders);
            }
        }
    }

    fn take_leaders(&mut self) -> Vec<(u64, [String; N])> {
        let mut leaders: Vec<_> = self.names.drain().collect();
        leaders.sort_by(|a, b| {
            descending(&self.sums[&a.0], &self.sums[&b.0]).then_with(|| a.1.cmp(&b.1))
        });
        leaders.truncate(self.limit);
        leaders
    }

    pub fn ranked(mut self) -> impl Iterator<Item = (Sum, [String; N])> {
        self.take_leaders().into_iter().map(move |(hash, names)| (self.sums[&hash], names))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn both_agree_with_sorting_everything() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let limit = random.usize(1..8);
            let (mut leaders, mut sums) = (Leaders::<1, u32>::new(limit), BTreeMap::new());
            for _ in 0..random.usize(..400) {
                let (name, amount) = (random.u8(..80).to_string(), random.u32(..6));
                leaders.add([&name], amount);
                *sums.entry(name).or_insert(0) += amount;
            }
            let mut all: Vec<_> =
                sums.iter().map(|(name, sum)| (*sum, [name.clone()], ())).collect();
            random.shuffle(&mut all);
            let mut top = Top::new(limit);
            all.iter().for_each(|(sum, [name], ())| top.offer(*sum, [name], || ()));
            all.sort_by_key(|(sum, name, ())| (std::cmp::Reverse(*sum), name.clone()));
            all.truncate(limit);

            assert_eq!(top.ranked().collect::<Vec<_>>(), all);
            let leaders: Vec<_> = leaders.ranked().collect();
            assert!(leaders.iter().map(|(sum, _)| sum).eq(all.iter().map(|(sum, ..)| sum)));
            assert!(leaders.iter().all(|(sum, [name])| sums[name] == *sum));
        }
    }
}
