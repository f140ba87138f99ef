//! One job: what it lost and to whom, what it took and from whom, and why it is not placed.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::period::{Period, timestamp};
use super::placement::{LatestReasons, Placement, VetoReason};
use super::rank::Top;
use super::scan::{self, Row};
use super::totals::{JobTotals, Sums, is_destroyed_work};
use super::work::{Work, in_chosen_resource};
use super::{JobName, Loss, Query};
use crate::metrics::{Family, Scope};
use crate::state::Reader;
use crate::time::Time;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Job {
    pub period: Period,
    /// The resource that `work` is measured in.
    pub resource: String,
    /// The resources in which the job lost or destroyed work; at most 16.
    pub resources: Vec<String>,
    #[serde(flatten)]
    pub totals: JobTotals,
    pub by_resource: ByResource,
    /// The jobs that its tasks made room for.
    pub preempted_by: Counterparts,
    /// The jobs whose tasks made room for it.
    pub preempted: Counterparts,
    pub placement: Placement,
    /// Why offers were turned down for it, newest first.
    pub reasons: Vec<VetoReason>,
    /// How many older reasons `limit` left out.
    pub reasons_not_listed: u64,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ByResource {
    pub lost: Work,
    pub caused: Work,
    /// The work of its tasks that finished or were preempted. Running tasks are not in it.
    pub ended: Work,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Counterparts {
    /// Most work first, then most tasks.
    pub jobs: Vec<Counterpart>,
    /// The rest of the job's total: pairs of jobs past `limit`, idle for `limits.job-ttl`, or for
    /// which there was no room.
    pub not_listed: Loss,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Counterpart {
    #[serde(flatten)]
    pub name: JobName,
    #[serde(flatten)]
    pub loss: Loss,
    /// When the latest preemption between the two arrived.
    pub last: Timestamp,
}

/// A name that the query leaves out is the empty one.
pub fn job(state: &Reader, query: &Query, now: Time) -> Option<Job> {
    let names =
        [&query.scheduler, &query.tenant, &query.job].map(|name| name.as_deref().unwrap_or(""));
    let read = |resource: &str| {
        scan::job(state, names, |row| own_figures(row, resource, query.limit(), now))
    };
    let mut job = in_chosen_resource(query, read, |job| job.as_ref()?.resources.first())?;
    if job.totals.lost.is_nothing() && job.totals.caused.is_nothing() {
        return Some(job);
    }

    // The totals were read first, so what arrives meanwhile cannot pass for an unlisted pair's.
    let mut preemptors = Pairs(Top::new(query.limit()));
    let mut victims = Pairs(Top::new(query.limit()));
    scan::each_row(state, &[Scope::Pair], |row| {
        let [scheduler, tenant, name, preemptor_tenant, preemptor] = row.names();
        let (victim, preemptor) =
            ([scheduler, tenant, name], [scheduler, preemptor_tenant, preemptor]);
        if victim == names {
            preemptors.add(preemptor, row, &job.resource);
        }
        if preemptor == names {
            victims.add(victim, row, &job.resource);
        }
    });
    job.preempted_by = preemptors.out_of(job.totals.lost);
    job.preempted = victims.out_of(job.totals.caused);
    Some(job)
}

/// All but the counterparts.
fn own_figures(row: Row<'_>, resource: &str, limit: usize, now: Time) -> Job {
    let (mut sums, mut reasons) = (Sums::default(), LatestReasons::new(limit));
    let (mut by_resource, mut destroyed) = (ByResource::default(), Work::default());
    row.each_series(|series| {
        sums.add(series, resource);
        match series.family() {
            Family::PreemptedResourceSeconds => by_resource.lost.add(series),
            Family::PreemptorResourceSeconds => by_resource.caused.add(series),
            Family::EndedResourceSeconds => by_resource.ended.add(series),
            Family::VetoReasons => reasons.add(series),
            _ => {}
        }
        if is_destroyed_work(series) {
            destroyed.add(series);
        }
    });
    Job {
        period: sums.since.until(now),
        resource: resource.to_owned(),
        resources: destroyed.resources(),
        totals: sums.named(row.names::<3>()),
        by_resource,
        preempted_by: Counterparts::default(),
        preempted: Counterparts::default(),
        placement: sums.placement,
        reasons_not_listed: reasons.distinct().saturating_sub(limit as u64),
        reasons: reasons.list(&sums.placement, now),
    }
}

struct Pairs(Top<3, Loss, Time>);

impl Pairs {
    fn add(&mut self, other: [&str; 3], row: Row<'_>, resource: &str) {
        let mut last = Time::default();
        row.each_series(|series| last = last.max(series.last_event()));
        self.0.offer(Loss::of(row, resource), other, || last);
    }

    fn out_of(self, total: Loss) -> Counterparts {
        let mut listed = Loss::default();
        let jobs = self.0.ranked().map(|(loss, names, last)| {
            listed += loss;
            Counterpart { name: names.into(), loss, last: timestamp(last) }
        });
        Counterparts { jobs: jobs.collect(), not_listed: total.less(listed) }
    }
}
