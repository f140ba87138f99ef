//! Reading the table: rows, and the published series in them, with their true values.

use super::column::{Activity, Column, Series};
use super::{Attempt, Family, JobStatus, Label, OTHER, Scope, SeriesId, Table};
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

    /// Whether events of this tenant's jobs are being counted under `(other)`. If so, a job that
    /// has no row may have had events all the same.
    pub fn may_have_folded(&self, scheduler: &str, tenant: &str) -> bool {
        let has_row = |names| self.find_row(Scope::Job, &key::join(names)).is_some();
        self.overflow.lines > 0
            && [scheduler, OTHER].into_iter().any(|scheduler| {
                has_row([scheduler, tenant, OTHER]) || has_row([scheduler, OTHER, OTHER])
            })
    }

    pub(super) fn may_have_folded_key(&self, job_key: &[u8]) -> bool {
        let [scheduler, tenant] = key::names(job_key);
        self.may_have_folded(scheduler, tenant)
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

    /// The latest try at placing a task of the job, by the events' own times.
    pub fn last_attempt(self) -> Option<Attempt> {
        self.status().last_attempt
    }

    /// Whether some of the job's events may be under `(other)`, so that its counts are too low.
    pub fn has_folded(self) -> bool {
        self.status().last_folded > 0
    }

    pub(super) fn status(self) -> JobStatus {
        self.table.statuses[self.number as usize]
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

    /// With those that are not published yet.
    pub fn series_count(self) -> usize {
        self.table.rows[self.number].data.series.count()
    }

    /// For a row that is too large to read under one hold of the lock; see [`Table::series`].
    pub fn series_ids(self) -> impl Iterator<Item = SeriesId> {
        self.table.rows[self.number].data.series.ids()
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
        let mut labels = self.table.suffix(self.series().suffix).labels();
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

    /// When the latest of its events happened.
    pub fn last_event(self) -> Time {
        Time::from_seconds(self.activity().last_event)
    }

    pub(super) fn activity(self) -> Activity {
        self.column().activity(self.id.slot())
    }
}
