//! Who may have how many series.

use foldhash::HashMap;

/// A tenant grows only while it has at most this many times what is left. So alone it stops at
/// four fifths of the room, and each one that floods after it at four fifths of the rest.
const TENANT_TO_FREE_RATIO: usize = 4;

/// Each so many bytes of a series' names take the room of one more line, so that the limit on
/// lines also bounds memory.
const NAME_BYTES_A_LINE: usize = 256;

/// What one series takes.
#[derive(Clone, Copy)]
pub(super) struct SeriesCost {
    pub lines: usize,
    pub name_bytes: usize,
    /// A hash of the tenant's name.
    pub tenant: u64,
    /// Whether it may use the quarter that is kept for the `sched_preempt*` families.
    pub is_preemption: bool,
}

impl SeriesCost {
    fn size(self) -> usize {
        self.lines + self.name_bytes / NAME_BYTES_A_LINE
    }
}

#[derive(Default)]
pub(super) struct Quota {
    pub lines: usize,
    taken: usize,
    /// By the families that are not about preemption.
    taken_by_ordinary: usize,
    taken_by_tenant: HashMap<u64, usize>,
}

impl Quota {
    pub fn has_room(&self, cost: SeriesCost, limit: usize) -> bool {
        self.taken + cost.size() <= limit
    }

    /// Whether the cost fits and leaves the other tenants and the preemption families theirs.
    pub fn has_fair_room(&self, cost: SeriesCost, limit: usize) -> bool {
        let mut free = limit.saturating_sub(self.taken);
        if !cost.is_preemption {
            free = free.min((limit - limit / 4).saturating_sub(self.taken_by_ordinary));
        }
        free.checked_sub(cost.size()).is_some_and(|left| {
            self.taken_by_tenant
                .get(&cost.tenant)
                .is_none_or(|has| *has <= TENANT_TO_FREE_RATIO * left)
        })
    }

    pub fn take(&mut self, cost: SeriesCost) {
        self.lines += cost.lines;
        self.taken += cost.size();
        self.taken_by_ordinary += if cost.is_preemption { 0 } else { cost.size() };
        *self.taken_by_tenant.entry(cost.tenant).or_default() += cost.size();
    }

    pub fn give_back(&mut self, cost: SeriesCost) {
        self.lines -= cost.lines;
        self.taken -= cost.size();
        self.taken_by_ordinary -= if cost.is_preemption { 0 } else { cost.size() };
        subtract(&mut self.taken_by_tenant, cost.tenant, cost.size());
    }
}

/// Lowers a tally, and forgets it at zero.
pub(super) fn subtract(tallies: &mut HashMap<u64, usize>, key: u64, amount: usize) {
    if let Some(tally) = tallies.get_mut(&key) {
        *tally -= amount;
        if *tally == 0 {
            tallies.remove(&key);
        }
    }
}
