//! The table of series, as a component. `metrics/saved.rs` does the work.

use super::{Changes, Component, Settings};
use crate::metrics::{BadChange, Table, TableChange};
use crate::time::Now;

impl Component for Table {
    type Change<'a> = TableChange<'a>;
    /// The position of the next row.
    type Cursor = usize;

    fn new(settings: &Settings) -> Table {
        Table::new(settings.limits)
    }

    fn apply(&mut self, change: TableChange<'_>, now: Now) -> Result<(), BadChange> {
        Table::apply(self, change, now)
    }

    fn save_next(&self, position: &mut usize, out: &mut Changes) -> bool {
        let Some((row, next)) = self.rows_from(*position).next() else { return false };
        out.push(self.save_row(row));
        *position = next;
        true
    }

    fn save_first(&self, _: &mut usize, out: &mut Changes) {
        self.save_holds().for_each(|change| out.push(change));
    }

    fn describe(&self, out: &mut Changes) {
        out.push(self.catalogue());
    }

    fn save_staged(&self, _: Now, out: &mut Changes) {
        Table::save_staged(self, |change| out.push(change));
    }

    fn clear_staged(&mut self) {
        Table::clear_staged(self);
    }

    fn finish_replay(&mut self, settings: &Settings, now: Now) -> Result<(), BadChange> {
        Table::finish_replay(self, &settings.buckets, now)
    }
}
