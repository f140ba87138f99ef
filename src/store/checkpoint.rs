//! Writing all that is alive into a new file, a slice at a time.
//!
//! Each thing is written as it stands at that point of the journal. So what changes before its
//! turn is in what is written, and what changes after it follows as usual.

use std::ops::Bound;

use super::{Entry, Record};
use crate::state::{Lane, Seen, State};

#[derive(Clone, Default)]
pub(super) struct Checkpoint {
    next: Step,
    /// For each lane, the number from which on its ids are in the file.
    ids_from: [u64; Lane::ALL.len()],
    pub bytes: u64,
}

#[derive(Clone, Default)]
enum Step {
    #[default]
    Start,
    Rows {
        from: usize,
    },
    Memos {
        from: Bound<Box<[u8]>>,
    },
    Ids {
        lane: usize,
    },
    Done,
}

impl Checkpoint {
    pub fn is_whole(&self) -> bool {
        matches!(self.next, Step::Done)
    }

    pub fn write_slice(&mut self, record: &mut Record, state: &State, seen: &Seen, size: usize) {
        let start = record.bytes();
        while !self.is_whole() && record.bytes() - start < size {
            self.step(record, state, seen);
        }
        self.bytes += (record.bytes() - start) as u64;
        if self.is_whole() {
            record.push(&Entry::Whole(self.bytes));
        }
    }

    fn step(&mut self, record: &mut Record, state: &State, seen: &Seen) {
        self.next = match &self.next {
            Step::Start => {
                self.start(record, state, seen);
                Step::Rows { from: 0 }
            }
            Step::Rows { from } => match state.table.rows_from(*from).next() {
                Some((row, from)) => {
                    record.push_series(&state.table, row.series().map(|series| series.id()));
                    Step::Rows { from }
                }
                None => Step::Memos { from: Bound::Unbounded },
            },
            Step::Memos { from } => {
                match state.memos.range::<Box<[u8]>, _>((from.as_ref(), Bound::Unbounded)).next() {
                    Some((key, value)) => {
                        record.push(&Entry::SourceValue { key, value: Some(value) });
                        Step::Memos { from: Bound::Excluded(key.clone()) }
                    }
                    None => Step::Ids { lane: 0 },
                }
            }
            &Step::Ids { lane } if lane < seen.len() => {
                let end = self.ids_from[lane];
                record.push_with(|buffer| {
                    let run = seen[lane].run_before(end, buffer)?;
                    self.ids_from[lane] = run.first;
                    Some(Entry::Ids(Lane::ALL[lane], run))
                });
                Step::Ids { lane: if self.ids_from[lane] < end { lane } else { lane + 1 } }
            }
            Step::Ids { .. } | Step::Done => Step::Done,
        }
    }

    /// What is small, and must stand before any later entry of its kind.
    fn start(&mut self, record: &mut Record, state: &State, seen: &Seen) {
        for lane in Lane::ALL {
            let anchor = seen[lane as usize].anchor();
            self.ids_from[lane as usize] = anchor.first;
            record.push(&Entry::Ids(lane, anchor));
        }
        record.push(&Entry::Released(state.table.released_below()));
        state.table.holds.showings().for_each(|showing| record.push(&Entry::Shown(showing)));
        for (number, encoded) in state.latest.encoded() {
            record.push(&Entry::Preemption { number, encoded });
        }
    }
}
