//! The series of one family, side by side, in the order that a scrape writes them.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use super::Family;
use super::prefetch::prefetch;

/// A family and a slot in its column, in 31 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SeriesId(u32);

const FAMILY_BITS: u32 = 6;
const _: () = assert!(Family::ALL.len() < 1 << FAMILY_BITS);

impl SeriesId {
    pub(super) const PLACEHOLDER: SeriesId = SeriesId(0);

    pub(super) fn new(family: Family, slot: usize) -> SeriesId {
        SeriesId((slot as u32) << FAMILY_BITS | family as u32)
    }

    pub fn to_bits(self) -> u32 {
        self.0
    }

    /// A stored id's slot, and its family's position in the catalogue that was stored with it.
    #[inline]
    pub fn split_bits(bits: u32) -> (usize, usize) {
        let stored = SeriesId(bits & (u32::MAX >> 1));
        (stored.slot(), stored.column())
    }

    #[inline]
    pub(super) fn column(self) -> usize {
        (self.0 & ((1 << FAMILY_BITS) - 1)) as usize
    }

    #[inline]
    pub(super) fn slot(self) -> usize {
        (self.0 >> FAMILY_BITS) as usize
    }

    pub fn family(self) -> Family {
        Family::ALL[self.column()]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Series {
    /// Its place in the order of births, which decides who may see it and whether it is held.
    pub serial: u64,
    pub row: u32,
    pub suffix: u32,
    /// Unix seconds.
    pub created: u32,
    /// Whether it takes the room that is set aside for overflow.
    pub overflow: bool,
}

impl Series {
    /// Its serial is one that nobody may see.
    const VACANT: Series =
        Series { serial: u64::MAX, row: 0, suffix: 0, created: 0, overflow: false };

    pub fn is_vacant(&self) -> bool {
        self.serial == Series::VACANT.serial
    }
}

/// When a series was last added to, in seconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    /// On the steady clock, for expiry.
    pub touched: u32,
    /// When the latest of its events happened, for reports.
    pub last_event: u32,
}

impl Activity {
    #[inline(always)]
    fn pack(self) -> f64 {
        f64::from_bits(u64::from(self.touched) << 32 | u64::from(self.last_event))
    }

    #[inline(always)]
    fn unpack(packed: f64) -> Activity {
        Activity { touched: (packed.to_bits() >> 32) as u32, last_event: packed.to_bits() as u32 }
    }
}

#[derive(Default)]
pub(super) struct Column {
    /// A histogram's bounds; none for a counter.
    pub bounds: Vec<f64>,
    /// The cells of each series.
    width: usize,
    pub series: Vec<Series>,
    /// By slot, as OpenMetrics writes them; empty or absent where there is none. They are not stored.
    pub exemplars: Vec<Box<[u8]>>,
    /// For each slot, the bits of its [`Activity`] and then its cells, so that an addition misses
    /// the cache just once. A counter has one cell. A histogram has one for each bucket (not
    /// cumulative), then its sum.
    values: Vec<f64>,
    vacant: Vec<u32>,
}

fn width_for(bounds: &[f64]) -> usize {
    if bounds.is_empty() { 1 } else { bounds.len() + 2 }
}

impl Column {
    pub fn new(bounds: &[f64]) -> Column {
        Column { bounds: bounds.to_vec(), width: width_for(bounds), ..Column::default() }
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The lines that one series takes in a scrape.
    pub fn lines(&self) -> usize {
        if self.bounds.is_empty() { 1 } else { self.bounds.len() + 3 }
    }

    #[inline]
    pub fn bucket_of(&self, value: f64) -> usize {
        self.bounds.iter().filter(|bound| **bound < value).count()
    }

    #[inline]
    fn start_of(&self, slot: usize) -> usize {
        slot * (1 + self.width())
    }

    #[inline]
    pub fn cells(&self, slot: usize) -> &[f64] {
        &self.values[self.start_of(slot) + 1..][..self.width()]
    }

    #[inline]
    pub fn cells_mut(&mut self, slot: usize) -> &mut [f64] {
        let (start, width) = (self.start_of(slot), self.width());
        &mut self.values[start + 1..][..width]
    }

    #[inline]
    pub fn activity(&self, slot: usize) -> Activity {
        Activity::unpack(self.values[self.start_of(slot)])
    }

    #[inline]
    pub fn set_activity(&mut self, slot: usize, activity: Activity) {
        let start = self.start_of(slot);
        self.values[start] = activity.pack();
    }

    pub fn targets(&mut self) -> Targets<'_> {
        let values = Cell::from_mut(&mut self.values[..]).as_slice_of_cells();
        Targets { values, width: self.width }
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<&Series> {
        self.series.get(slot).filter(|series| !series.is_vacant())
    }

    pub fn next_slot(&mut self) -> usize {
        self.vacant.pop().map_or(self.series.len(), |slot| slot as usize)
    }

    pub fn put(&mut self, slot: usize, series: Series) {
        if slot >= self.series.len() {
            self.series.resize(slot + 1, Series::VACANT);
            self.values.resize(self.start_of(slot + 1), 0.0);
        }
        self.series[slot] = series;
        self.set_activity(slot, Activity::default());
    }

    pub fn take(&mut self, slot: usize) -> Series {
        self.cells_mut(slot).fill(0.0);
        self.exemplars.get_mut(slot).map(std::mem::take);
        self.vacant.push(slot as u32);
        std::mem::replace(&mut self.series[slot], Series::VACANT)
    }

    /// A replay puts series where the store says, which leaves gaps. A store of format 1 may also
    /// have times from a clock that was ahead, and those series would never expire.
    pub fn finish_replay(&mut self, steady_second: u32) {
        self.vacant.clear();
        for slot in (0..self.series.len()).rev() {
            let activity = self.activity(slot);
            self.set_activity(
                slot,
                Activity { touched: activity.touched.min(steady_second), ..activity },
            );
            if self.series[slot].is_vacant() {
                self.take(slot);
            }
        }
    }

    /// Moves each bucket's count to the first new bucket that surely holds its observations.
    /// The count, the sum and the line of every bound that stays are unchanged.
    pub fn set_bounds(&mut self, bounds: &[f64]) {
        let (old_width, old_values) = (self.width(), std::mem::take(&mut self.values));
        let old_bounds = std::mem::replace(&mut self.bounds, bounds.to_vec());
        self.width = width_for(bounds);
        let uppers = old_bounds.iter().chain([&f64::INFINITY]);
        let sum = self.width() - 1;
        let targets: Vec<usize> = uppers.map(|upper| self.bucket_of(*upper)).chain([sum]).collect();
        self.values = vec![0.0; self.start_of(self.series.len())];
        for (slot, old) in old_values.chunks(1 + old_width).enumerate() {
            let start = self.start_of(slot);
            self.values[start] = old[0];
            for (value, target) in old[1..].iter().zip(&targets) {
                self.cells_mut(slot)[*target] += value;
            }
        }
    }
}

/// A column's cells, lent so that many additions can be under way at once.
#[derive(Clone, Copy)]
pub(super) struct Targets<'a> {
    values: &'a [Cell<f64>],
    pub width: usize,
}

/// One cell of a series.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    activity: &'a Cell<f64>,
    value: &'a Cell<f64>,
}

impl<'a> Targets<'a> {
    /// Prefetches it too. `None` for a slot past the end. A vacant slot is not looked for, which
    /// would cost a cache miss: it is overwritten when it is filled, or cleared when the replay ends.
    #[inline(always)]
    pub fn get(&self, slot: usize, cell: usize) -> Option<Target<'a>> {
        let start = slot * (1 + self.width);
        prefetch(self.values, start);
        Some(Target {
            value: self.values.get(start + 1 + cell)?,
            activity: self.values.get(start)?,
        })
    }
}

impl Target<'_> {
    /// `second` is when its events happened, and `commit` has the time of the commit on both clocks.
    #[inline(always)]
    pub fn add(self, delta: f64, second: u32, commit: Activity) {
        let last_event = Activity::unpack(self.activity.get()).last_event;
        let last_event = last_event.min(commit.last_event).max(second);
        self.activity.set(Activity { last_event, ..commit }.pack());
        self.value.set(self.value.get() + delta);
    }
}
