//! Counting would be mostly waiting for memory, since each series is in a place of its own. So the
//! processor is told early what will be needed.

/// Has the processor fetch an item into its cache while other work goes on.
#[inline(always)]
pub(super) fn prefetch<T>(items: &[T], position: usize) {
    branches::prefetch_read_data::<T, 0>(items.as_ptr().wrapping_add(position));
}

const DELAY: usize = 32;

/// Holds each piece of work back for a while, in which its memory arrives. The order is kept.
pub(super) struct Delay<T> {
    ring: [Option<T>; DELAY],
    next: usize,
}

impl<T: Copy> Default for Delay<T> {
    fn default() -> Self {
        Delay { ring: [None; _], next: 0 }
    }
}

impl<T> Delay<T> {
    /// Returns the piece that is now due.
    #[inline(always)]
    pub fn push(&mut self, work: T) -> Option<T> {
        let position = self.next % DELAY;
        self.next = position + 1;
        self.ring[position].replace(work)
    }

    pub fn finish(mut self) -> impl Iterator<Item = T> {
        self.ring.rotate_left(self.next);
        self.ring.into_iter().flatten()
    }
}
