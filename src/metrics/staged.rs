//! The changes of the commit in hand, which the store does not have yet.

use super::row::RowSeries;
use super::tally::Place;
use super::{JobStatus, SeriesId, Table};

/// A series has one addition here however often it was added to, and a job one status.
#[derive(Default)]
pub(super) struct Staged {
    pub additions: Numbered<StagedAddition>,
    pub deltas: Vec<f64>,
    pub born: Vec<SeriesId>,
    pub exemplars: Vec<(SeriesId, Box<[u8]>)>,
    pub statuses: Numbered<StagedStatus>,
}

pub(super) struct StagedAddition {
    pub id: SeriesId,
    /// Where its cells start in `deltas`.
    pub start: u32,
    /// When the latest of its events happened, in Unix seconds.
    pub last_event: u32,
}

pub(super) struct StagedStatus {
    row: u32,
    /// Any series of the job, by which the journal names it.
    pub id: SeriesId,
    pub status: JobStatus,
}

/// A list whose numbering goes on after it is cleared. A number that is left over from an earlier
/// commit is then out of range, so it is known to be stale without reading any item.
pub(super) struct Numbered<T> {
    pub items: Vec<T>,
    first_number: u32,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Numbered { items: Vec::new(), first_number: 0 }
    }
}

impl<T> Numbered<T> {
    /// The item with this number if it `is_right`. Otherwise a new one, whose number is noted.
    #[inline(always)]
    fn entry(
        &mut self,
        number: &mut u32,
        is_right: impl FnOnce(&T) -> bool,
        new: impl FnOnce() -> T,
    ) -> &mut T {
        let position = number.wrapping_sub(self.first_number) as usize;
        if self.items.get(position).is_some_and(is_right) {
            return &mut self.items[position];
        }
        *number = self.first_number.wrapping_add(self.items.len() as u32);
        self.items.push_mut(new())
    }

    fn clear(&mut self) {
        self.first_number = self.first_number.wrapping_add(self.items.len() as u32);
        self.items.clear();
    }
}

impl Staged {
    #[inline(always)]
    fn cells(&mut self, series: &mut RowSeries, width: usize, last_event: u32) -> &mut [f64] {
        let (id, deltas) = (series.id, &mut self.deltas);
        let new = || {
            let start = deltas.len();
            // Most are counters, for which a call to fill memory costs more than all else here.
            match width {
                1 => deltas.push(0.0),
                _ => deltas.resize(start + width, 0.0),
            }
            StagedAddition { id, start: start as u32, last_event }
        };
        let addition = self.additions.entry(&mut series.staged, |found| found.id == id, new);
        addition.last_event = addition.last_event.max(last_event);
        &mut self.deltas[addition.start as usize..][..width]
    }
}

impl Table {
    /// What is to be added to the series of this row and suffix, if there is one.
    #[inline(always)]
    pub(super) fn staged_cells(
        &mut self,
        (row, suffix): Place,
        width: usize,
        second: u32,
    ) -> Option<&mut [f64]> {
        Some(self.staged.cells(self.rows[row].data.series.get_mut(suffix)?, width, second))
    }

    /// The status that the job of this row is to have.
    #[inline(always)]
    pub(super) fn staged_status(&mut self, number: u32) -> Option<&mut JobStatus> {
        let row = &mut self.rows[number].data;
        let id = row.series.any()?;
        let new = || StagedStatus { row: number, id, status: row.status };
        let staged = self.staged.statuses.entry(&mut row.staged_status, |it| it.row == number, new);
        Some(&mut staged.status)
    }

    /// Ends a commit. Series that it created and that were not stored go with it.
    pub fn clear_staged(&mut self) {
        while let Some(id) = self.staged.born.pop() {
            if self.series(id).is_none() {
                self.remove(id);
            }
        }
        self.staged.additions.clear();
        self.staged.deltas.clear();
        self.staged.statuses.clear();
        self.staged.exemplars.clear();
    }
}
