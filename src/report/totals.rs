//! The sums of one job's series.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::period::{Earliest, timestamp};
use super::placement::Placement;
use super::work::add_saturating;
use super::{Loss, Sort, Status};
use crate::metrics::{Family, SeriesView};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct JobName {
    /// Empty if the events gave none.
    pub scheduler: String,
    /// Empty if the events gave none.
    pub tenant: String,
    /// `(unknown)` stands for unnamed preemptors, and `(other)` for jobs past the series limit.
    pub job: String,
}

impl<Name: Into<String>> From<[Name; 3]> for JobName {
    fn from(names: [Name; 3]) -> JobName {
        let [scheduler, tenant, job] = names.map(Into::into);
        JobName { scheduler, tenant, job }
    }
}

/// A job's totals, from `since` on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JobTotals {
    #[serde(flatten)]
    pub name: JobName,
    /// When its first event arrived. A job that was idle for `limits.job-ttl` starts afresh.
    pub since: Timestamp,
    /// When its last event arrived.
    pub updated: Timestamp,
    /// What it lost to preemption.
    pub lost: Loss,
    /// Those of its lost tasks that came with no resources or no time, and so add no work.
    pub uncosted_tasks: u64,
    /// What other tasks lost to make room for it.
    pub caused: Loss,
    /// Decisions to preempt for it.
    pub decisions: u64,
    /// Offers turned down for it in the scheduling phase.
    pub vetoes: u64,
    pub status: Status,
}

/// [`JobTotals`] in the making. It owns no text, so a job that is not listed costs no allocation.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub since: Earliest,
    updated: Time,
    pub lost: Loss,
    pub caused: Loss,
    uncosted_tasks: u64,
    decisions: u64,
    pub placement: Placement,
}

impl Sums {
    pub fn add(&mut self, series: SeriesView<'_>, resource: &str) {
        self.since.note(series.created());
        self.updated = self.updated.max(series.last_event());
        match series.family() {
            Family::PreemptedTasks | Family::PreemptedResourceSeconds => {
                self.lost.add(series, resource);
            }
            Family::PreemptorTasks | Family::PreemptorResourceSeconds => {
                self.caused.add(series, resource);
            }
            Family::PreemptedUncostedTasks => {
                add_saturating(&mut self.uncosted_tasks, series.value())
            }
            Family::PreemptorDecisions => add_saturating(&mut self.decisions, series.value()),
            _ => self.placement.add(series),
        }
    }

    /// What to rank by, and what settles a tie.
    pub fn score(&self, sort: Sort) -> (f64, f64) {
        let Sums { lost, caused, placement, .. } = self;
        match sort {
            Sort::Lost => (lost.work, lost.tasks as f64),
            Sort::Caused => (caused.work, caused.tasks as f64),
            Sort::PreemptedTasks => (lost.tasks as f64, lost.work),
            Sort::Vetoes => (placement.vetoed_offers.total() as f64, 0.0),
        }
    }

    pub fn named(&self, name: impl Into<JobName>) -> JobTotals {
        JobTotals {
            name: name.into(),
            since: timestamp(self.since.0.unwrap_or_default()),
            updated: timestamp(self.updated),
            lost: self.lost,
            uncosted_tasks: self.uncosted_tasks,
            caused: self.caused,
            decisions: self.decisions,
            vetoes: self.placement.vetoed_offers.total(),
            status: self.placement.status(),
        }
    }
}

/// Whether the series counts work that a job lost or caused to be lost.
pub(super) fn is_destroyed_work(series: SeriesView<'_>) -> bool {
    matches!(series.family(), Family::PreemptedResourceSeconds | Family::PreemptorResourceSeconds)
}
