//! Which series have been idle for long enough to leave.

use std::time::Duration;

use super::{RowView, Scope, SeriesId, SeriesView, Table};
use crate::time::Time;

impl Table {
    /// The series of this row that are due to leave. A job leaves whole; other series, one by one.
    pub fn idle_series(&self, row: RowView<'_>, now: Time, idle: &mut Vec<SeriesId>) {
        let ttl = self.limits.job_ttl;
        let is_idle = |series: &SeriesView<'_>| {
            // Times are kept in whole seconds, rounded down.
            now.since(series.updated()).saturating_sub(Duration::from_secs(1)) >= ttl
                && !(row.scope() != Scope::Pair && self.holds.is_awaited(series.serial(), now))
        };
        let leaves_whole = matches!(row.scope(), Scope::Job | Scope::Pair);
        if !ttl.is_zero() && (!leaves_whole || row.series().all(|series| is_idle(&series))) {
            idle.extend(row.series().filter(is_idle).map(|series| series.id()));
        }
    }
}
