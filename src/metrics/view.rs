//! Reading the table: rows, and the published series in them, with their true values.

use super::column::{Column, Series};
use super::{Family, Label, Scope, SeriesId, Table};
use crate::key;
use crate::time::Time;

impl Table {
    /// The rows from a position on, each with the position after it. A row keeps its position, so
    /// a long read can let go of the table and carry on later.
    pub fn rows_from(&self, position: usize) -> impl Iterator<Item = (RowView<'_>, usize)> {
        (position..self.rows.slots().len())
            .map(|number| (RowView { table: self, number: number as u32 }, number + 1))
            .filter(|(row, _)| row.series().next().is_some())
    }

    /// `values` are those of the scope's labels, in order.
    pub fn row(&self, scope: Scope, values: &[&str]) -> Option<RowView<'_>> {
        let row = RowView { table: self, number: self.find_row(scope, &key::join(values))? };
        row.series().next().map(|_| row)
    }

    /// `None` if it has left, or is not published yet. Its slot may have gone to another series.
    pub fn series(&self, id: SeriesId) -> Option<SeriesView<'_>> {
        let series = self.columns[id.column()].get(id.slot())?;
        (series.serial < self.published_below).then_some(SeriesView { table: self, id })
    }

    /// A histogram's upper bounds, without `+Inf`. A counter has none.
    pub fn bounds(&self, family: Family) -> &[f64] {
        &self.column(family).bounds
    }
}

/// The series that share the labels of a [`Scope`]: those of one job, say.
#[derive(Clone, Copy)]
pub struct RowView<'t> {
    table: &'t Table,
    number: u32,
}

impl<'t> RowView<'t> {
    pub fn scope(self) -> Scope {
        self.table.rows[self.number].data.scope
    }

    pub fn key(self) -> &'t [u8] {
        self.table.rows[self.number].key()
    }

    pub(super) fn last_folded(self) -> Time {
        Time::from_seconds(self.table.rows[self.number].data.last_folded)
    }

    /// Empty if the row has no such label.
    pub fn label(self, label: Label) -> &'t str {
        let position = self.scope().labels().iter().position(|known| *known == label);
        position.and_then(|at| key::split(self.key()).nth(at)).map_or("", key::text)
    }

    /// In no particular order.
    pub fn series(self) -> impl Iterator<Item = SeriesView<'t>> {
        self.series_ids().filter_map(|id| self.table.series(id))
    }

    /// For a row that is too large to read under one hold of the lock; see [`Table::series`].
    pub fn series_ids(self) -> impl ExactSizeIterator<Item = SeriesId> {
        self.table.rows[self.number].data.members.iter().map(|member| member.id)
    }
}

#[derive(Clone, Copy)]
pub struct SeriesView<'t> {
    table: &'t Table,
    id: SeriesId,
}

impl<'t> SeriesView<'t> {
    fn column(self) -> &'t Column {
        &self.table.columns[self.id.column()]
    }

    fn series(self) -> &'t Series {
        &self.column().series[self.id.slot()]
    }

    pub(super) fn serial(self) -> u64 {
        self.series().serial
    }

    pub fn id(self) -> SeriesId {
        self.id
    }

    pub fn row(self) -> RowView<'t> {
        RowView { table: self.table, number: self.series().row }
    }

    pub fn family(self) -> Family {
        self.id.family()
    }

    /// One of the labels after the row's. Empty if the series has no such label.
    pub fn label(self, label: Label) -> &'t str {
        let mut labels = self.table.detail(self.series().detail).labels();
        labels.find(|(known, _)| *known == label).map_or("", |(_, value)| key::text(value))
    }

    /// A counter's value, or a histogram's sum.
    pub fn value(self) -> f64 {
        self.column().cells(self.id.slot())[self.column().width() - 1]
    }

    /// A histogram's observations in each bucket, `+Inf` last. They are not cumulative.
    pub fn buckets(self) -> &'t [f64] {
        &self.column().cells(self.id.slot())[..self.column().width() - 1]
    }

    pub fn created(self) -> Time {
        Time::from_seconds(self.series().created)
    }

    /// When an event last added to it.
    pub fn updated(self) -> Time {
        Time::from_seconds(self.column().touched[self.id.slot()])
    }
}
