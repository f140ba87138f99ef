//! The memory that requests in flight share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const TOTAL_BYTES: usize = 256 << 20;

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
    #[inline]
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Shortage> {
        if bytes <= self.bytes {
            Ok(())
        } else {
            self.grow(bytes + (bytes / 8).clamp(1 << 10, 1 << 20))
        }
    }

    /// A request must leave a quarter of its own size free, so large ones cannot starve small ones.
    fn grow(&mut self, bytes: usize) -> Result<(), Shortage> {
        let (more, ceiling) = (bytes - self.bytes, TOTAL_BYTES.saturating_sub(bytes / 4));
        let grown = |used: usize| Some(used + more).filter(|used| *used <= ceiling);
        match self.budget.0.fetch_update(Relaxed, Relaxed, grown) {
            Ok(_) => self.bytes = bytes,
            Err(_) if bytes > ceiling => return Err(Shortage::TooLarge),
            Err(_) => return Err(Shortage::Busy),
        }
        Ok(())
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
