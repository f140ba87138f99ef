//! How much of an allocator's cycle is sorting.

use schemars::JsonSchema;
use serde::Serialize;

use super::rank::Leaders;
use super::scan::Row;
use super::work::add_saturating;
use crate::event::Type;
use crate::metrics::{Family, Label, SeriesView};

const LISTED_SORTERS: usize = 5;

/// One scheduler's allocator. Sorting's share is `sorts.seconds` over `cycles.seconds`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Allocator {
    pub scheduler: String,
    pub cycles: Timed,
    /// Of all its sorters.
    pub sorts: Timed,
    /// The 5 that took the longest.
    pub sorters: Vec<Sorter>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Sorter {
    pub sorter: String,
    #[serde(flatten)]
    pub sorts: Timed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, JsonSchema)]
pub struct Timed {
    /// All told.
    pub seconds: f64,
    pub count: u64,
}

impl Timed {
    fn of(series: SeriesView<'_>) -> Timed {
        Timed { seconds: series.value(), count: series.buckets().iter().sum::<f64>() as u64 }
    }
}

impl std::ops::AddAssign for Timed {
    fn add_assign(&mut self, more: Timed) {
        self.seconds += more.seconds;
        add_saturating(&mut self.count, more.count as f64);
    }
}

impl Allocator {
    /// `None` if the scheduler has reported no cycle and no sort.
    pub(super) fn of(row: Row<'_>) -> Option<Allocator> {
        let (mut cycles, mut sorts) = (Timed::default(), Timed::default());
        let mut sorters = Leaders::new(LISTED_SORTERS);
        row.each_series(|series| {
            if series.family() == Family::SortDuration {
                sorts += Timed::of(series);
                sorters.add([series.label(Label::Sorter)], Timed::of(series));
            } else if series.label(Label::Operation) == Type::AllocationRun.name() {
                cycles += Timed::of(series);
            }
        });
        if cycles.count == 0 && sorts.count == 0 {
            return None;
        }
        let [scheduler] = row.names();
        Some(Allocator {
            scheduler: scheduler.to_owned(),
            cycles,
            sorts,
            sorters: sorters.ranked().map(|(sorts, [sorter])| Sorter { sorter, sorts }).collect(),
        })
    }
}
