//! Stretches of time, and the days and quarter hours of UTC that the history is filed by.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::time::Time;

pub(super) const DAY_MS: u64 = 86_400_000;
/// Every zone's days and hours begin on a quarter hour of UTC.
pub(super) const QUARTER_MS: u64 = 900_000;
pub(super) const QUARTERS_A_DAY: usize = (DAY_MS / QUARTER_MS) as usize;

/// Days since 1970, in UTC.
pub(super) fn day_of(time: Time) -> u32 {
    u32::try_from(time.0 / DAY_MS).unwrap_or(u32::MAX)
}

/// It holds `from`, and ends just before `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub from: Time,
    pub to: Time,
}

impl Window {
    pub const ALL: Window = Window { from: Time(0), to: Time(1 << 56) };

    /// From `first` to `last`, with both.
    pub fn spanning(first: Time, last: Time) -> Window {
        Window { from: first, to: Time(last.0.saturating_add(1)) }
    }

    pub(super) fn of_day(day: u32) -> Window {
        let from = u64::from(day) * DAY_MS;
        Window { from: Time(from), to: Time(from + DAY_MS) }
    }

    pub fn is_empty(self) -> bool {
        self.from >= self.to
    }

    pub fn contains(self, time: Time) -> bool {
        self.from <= time && time < self.to
    }

    pub fn covers(self, other: Window) -> bool {
        self.from <= other.from && other.to <= self.to
    }

    pub fn overlaps(self, other: Window) -> bool {
        !self.within(other).is_empty()
    }

    /// The part that lies in `other` too.
    pub fn within(self, other: Window) -> Window {
        Window { from: self.from.max(other.from), to: self.to.min(other.to) }
    }

    /// The least window that covers both.
    pub fn joined(self, other: Window) -> Window {
        Window { from: self.from.min(other.from), to: self.to.max(other.to) }
    }

    /// The quarter hours that begin in it, counted from 1970.
    pub(super) fn quarters(self) -> Range<u64> {
        self.from.0.div_ceil(QUARTER_MS)..self.to.0.div_ceil(QUARTER_MS)
    }
}
