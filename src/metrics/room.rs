//! Who may have how many series.

use foldhash::HashMap;

/// A tenant grows only while it has at most this many times what is left. So alone it stops at
/// four fifths of the room, and each one that floods after it at four fifths of the rest.
const TENANT_TO_FREE_RATIO: usize = 4;

/// What one series takes.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub lines: usize,
    /// A hash of the tenant's name.
    pub tenant: u64,
    /// Whether it may use the quarter that is kept for the `sched_preempt*` families.
    pub is_preemption: bool,
}

#[derive(Default)]
pub(super) struct Pool {
    pub lines: usize,
    ordinary_lines: usize,
    by_tenant: HashMap<u64, usize>,
}

impl Pool {
    pub fn has_room(&self, claim: Claim, limit: usize) -> bool {
        self.lines + claim.lines <= limit
    }

    /// Whether the claim fits and leaves the other tenants and the preemption families theirs.
    pub fn has_fair_room(&self, claim: Claim, limit: usize) -> bool {
        let mut free = limit.saturating_sub(self.lines);
        if !claim.is_preemption {
            free = free.min((limit - limit / 4).saturating_sub(self.ordinary_lines));
        }
        free.checked_sub(claim.lines).is_some_and(|left| {
            self.by_tenant.get(&claim.tenant).is_none_or(|has| *has <= TENANT_TO_FREE_RATIO * left)
        })
    }

    pub fn take(&mut self, claim: Claim) {
        self.lines += claim.lines;
        self.ordinary_lines += if claim.is_preemption { 0 } else { claim.lines };
        *self.by_tenant.entry(claim.tenant).or_default() += claim.lines;
    }

    pub fn give_back(&mut self, claim: Claim) {
        self.lines -= claim.lines;
        self.ordinary_lines -= if claim.is_preemption { 0 } else { claim.lines };
        subtract(&mut self.by_tenant, claim.tenant, claim.lines);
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
