//! The memory that requests in flight share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const TOTAL_BYTES: usize = 256 << 20;
/// The rest is kept for bodies that have arrived, so that new ones cannot starve them.
const ARRIVING_BYTES: usize = 192 << 20;

#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicUsize>);

#[derive(Clone, Copy, Debug)]
pub enum Shortage {
    /// Others hold too much for now.
    Busy,
    /// It would not fit if it were alone.
    TooLarge,
}

/// Grows as a request's bytes arrive, so a slow sender holds only what it has sent.
pub struct Reservation {
    budget: Budget,
    bytes: usize,
}

impl Budget {
    pub fn reservation(&self) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0 }
    }

    pub fn used(&self) -> usize {
        self.0.load(Relaxed)
    }
}

impl Reservation {
    /// For a body that is still arriving. It must leave a quarter of its own size free, so that
    /// large ones, however slow, cannot starve small ones.
    pub fn grow_while_arriving(&mut self, bytes: usize) -> Result<(), Shortage> {
        self.grow(bytes, ARRIVING_BYTES.saturating_sub(bytes / 4))
    }

    #[inline]
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Shortage> {
        self.grow(bytes, TOTAL_BYTES)
    }

    /// A request that fails gives back all that it has in the same step. So of several that run
    /// short together, the last goes on.
    #[inline]
    fn grow(&mut self, bytes: usize, ceiling: usize) -> Result<(), Shortage> {
        if bytes <= self.bytes {
            return Ok(());
        }
        let (held, wanted) = (self.bytes, bytes + (bytes / 8).clamp(1 << 10, 1 << 20));
        let granted = |used: usize| if used - held + wanted <= ceiling { wanted } else { 0 };
        let used = self.budget.0.update(Relaxed, Relaxed, |used| used - held + granted(used));
        self.bytes = granted(used);
        match self.bytes {
            0 if wanted > ceiling => Err(Shortage::TooLarge),
            0 => Err(Shortage::Busy),
            _ => Ok(()),
        }
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        let less = self.bytes.saturating_sub(bytes);
        self.budget.0.fetch_sub(less, Relaxed);
        self.bytes -= less;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
