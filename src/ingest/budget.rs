//! The memory that posts in flight may take.
//!
//! Posts share a pool. One post at a time may outgrow the pool and move to the large slot, where
//! it competes with no one. So one large post always gets through, and it takes nothing from the
//! small ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const POOL_BYTES: usize = 48 << 20;
/// Enough for the largest body and its decoded events, if those are of any ordinary kind.
const LARGE_SLOT_BYTES: usize = 224 << 20;

#[derive(Clone, Default)]
pub struct Budget(Arc<Usage>);

#[derive(Default)]
struct Usage {
    pool: AtomicUsize,
    /// It is 0 while the slot is free.
    large_slot: AtomicUsize,
}

#[derive(Clone, Copy, Debug)]
pub enum Shortage {
    /// Others hold too much for now.
    Busy,
    /// It would not fit if it were alone.
    TooLarge,
}

/// Grows as a request's bytes arrive, so a slow sender holds only what it has sent.
pub struct Reservation {
    usage: Arc<Usage>,
    bytes: usize,
    has_large_slot: bool,
}

impl Budget {
    pub fn reservation(&self) -> Reservation {
        Reservation { usage: self.0.clone(), bytes: 0, has_large_slot: false }
    }

    pub fn used(&self) -> usize {
        self.0.pool.load(Relaxed) + self.0.large_slot.load(Relaxed)
    }
}

impl Reservation {
    #[inline]
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Shortage> {
        if bytes <= self.bytes {
            return Ok(());
        }
        // It takes a little extra, so that most calls need not touch the shared counters.
        self.grow(bytes + (bytes / 8).clamp(1 << 10, 1 << 20))
    }

    fn grow(&mut self, wanted: usize) -> Result<(), Shortage> {
        if wanted > LARGE_SLOT_BYTES {
            return Err(Shortage::TooLarge);
        }
        if self.has_large_slot {
            self.usage.large_slot.store(wanted, Relaxed);
        } else if !self.grow_in_pool(wanted) {
            let taken = self.usage.large_slot.compare_exchange(0, wanted, Relaxed, Relaxed);
            taken.map_err(|_| Shortage::Busy)?;
            self.has_large_slot = true;
        }
        self.bytes = wanted;
        Ok(())
    }

    /// A post must leave half of its own size free, so there is always room for a smaller one.
    /// If it cannot, it gives back all that it has in the same step. So when several run short
    /// together, they do not all fail.
    fn grow_in_pool(&mut self, wanted: usize) -> bool {
        let held = self.bytes;
        let granted =
            |used| if used - held + wanted + wanted / 2 <= POOL_BYTES { wanted } else { 0 };
        let used = self.usage.pool.update(Relaxed, Relaxed, |used| used - held + granted(used));
        self.bytes = granted(used);
        self.bytes > 0
    }

    /// The large slot stays taken until the reservation is dropped, because storing a large post
    /// takes memory too.
    pub fn shrink_to(&mut self, bytes: usize) {
        let kept = self.bytes.min(bytes);
        if self.has_large_slot {
            self.usage.large_slot.store(kept.max(1), Relaxed);
        } else {
            self.usage.pool.fetch_sub(self.bytes - kept, Relaxed);
        }
        self.bytes = kept;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.has_large_slot {
            self.usage.large_slot.store(0, Relaxed);
        } else {
            self.shrink_to(0);
        }
    }
}
