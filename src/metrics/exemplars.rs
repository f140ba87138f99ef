//! Exemplars: each preemption counter points to the last preemption that added to it.

use super::Table;
use crate::time::Now;

/// More than a real cluster's preemptions need. In a flood, exemplars are a sample.
const EXEMPLARS_A_SECOND: u32 = 1000;

#[derive(Default)]
pub(super) struct ExemplarBudget {
    second: u32,
    used: u32,
}

impl ExemplarBudget {
    #[inline]
    pub fn has_some(&self, now: Now) -> bool {
        self.used < EXEMPLARS_A_SECOND || self.second != now.steady.seconds()
    }

    /// Returns whether there was one to take.
    pub fn take(&mut self, now: Now) -> bool {
        if self.second != now.steady.seconds() {
            *self = ExemplarBudget { second: now.steady.seconds(), used: 0 };
        }
        self.used += 1;
        self.used <= EXEMPLARS_A_SECOND
    }
}

impl Table {
    pub(super) fn publish_exemplars(&mut self) {
        for (id, exemplar) in self.staged.exemplars.drain(..) {
            let exemplars = &mut self.columns[id.column()].exemplars;
            exemplars.resize_with(exemplars.len().max(id.slot() + 1), Box::default);
            exemplars[id.slot()] = exemplar;
        }
    }
}
