//! Which series have been idle for long enough to leave.

use std::time::Duration;

use super::{RowView, Scope, SeriesView, Table};
use crate::time::Time;

impl Table {
    /// The series of this row that are due to leave. A job leaves whole; other series, one by one.
    /// `now` is on the steady clock.
    pub fn idle_series(&self, row: RowView<'_>, now: Time, idle: &mut Vec<u32>) {
        let ttl = self.limits.job_ttl;
        // Times are kept in whole seconds, rounded down.
        let is_old = |second| {
            now.since(Time::from_seconds(second)).saturating_sub(Duration::from_secs(1)) >= ttl
        };
        let is_idle = |series: &SeriesView<'_>| {
            is_old(series.activity().touched) && !self.holds.is_awaited(series.serial(), now)
        };
        let may_leave = match row.scope() {
            Scope::Job => {
                is_old(row.status().last_folded) && row.series().all(|series| is_idle(&series))
            }
            Scope::Flow | Scope::Tenant | Scope::Scheduler => true,
        };
        if may_leave && !ttl.is_zero() {
            idle.extend(row.series().filter(is_idle).map(|series| series.id().to_bits()));
        }
    }
}
