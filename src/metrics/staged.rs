//! The changes of the commit in hand, which the store does not have yet.

use foldhash::HashMap;

use super::packed::Packer;
use super::{SeriesId, Table};
use crate::time::Time;

/// It is quicker to store each addition to a counter than to sum them first. Past this size they
/// are summed, since one event can make thousands of them.
const UNSUMMED_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Staged {
    pub additions: Packer<u32>,
    pub sums: HashMap<SeriesId, Sum>,
    pub deltas: Vec<f64>,
    pub born: Vec<SeriesId>,
    pub exemplars: Vec<(SeriesId, Box<[u8]>)>,
    pub attempts: Packer<Time>,
    /// Any series of each job that has folded.
    pub folded: Vec<u32>,
}

pub(super) struct Sum {
    /// Where its cells start in `deltas`.
    pub start: u32,
    /// When the latest of its events happened, in Unix seconds.
    pub last_event: u32,
}

impl Staged {
    /// Adds to a counter.
    #[inline(always)]
    pub fn add(&mut self, id: SeriesId, amount: f64, second: u32) {
        match self.additions.bytes.len() {
            ..UNSUMMED_BYTES => self.additions.push_addition(id, &[amount], second),
            _ => self.sum(id, 1, second)[0] += amount,
        }
    }

    /// What is to be added to each cell of a series.
    pub fn sum(&mut self, id: SeriesId, width: usize, last_event: u32) -> &mut [f64] {
        let sum = self.sums.entry(id).or_insert_with(|| {
            let start = self.deltas.len();
            self.deltas.resize(start + width, 0.0);
            Sum { start: start as u32, last_event }
        });
        sum.last_event = sum.last_event.max(last_event);
        &mut self.deltas[sum.start as usize..][..width]
    }
}

impl Table {
    /// Ends a commit. Series that it created and that were not stored go with it.
    pub fn clear_staged(&mut self) {
        while let Some(id) = self.staged.born.pop() {
            if self.series(id).is_none() {
                self.remove(id);
            }
        }
        let staged = &mut self.staged;
        staged.additions.clear();
        // A large map would be slow to clear after each small commit.
        staged.sums.clear();
        staged.sums.shrink_to(256);
        staged.deltas.clear();
        staged.exemplars.clear();
        staged.attempts.clear();
        staged.folded = Vec::new();
    }
}
