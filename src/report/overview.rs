//! Every question at once, over all jobs.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::allocator::{Allocator, Timed};
use super::flows::Tenants;
use super::jobs::Ranking;
use super::period::{Earliest, Period};
use super::placement::{LatestReasons, VetoReason, VetoedOffers, is_scheduling};
use super::rank::{Leaders, Top};
use super::scan::{self, Row};
use super::totals::{JobTotals, Sums, is_destroyed_work};
use super::work::{Work, add_saturating, in_chosen_resource};
use super::{Flows, JobName, Offers, Query, Sort, Status};
use crate::metrics::{Family, Label, Scope, SeriesView};
use crate::state::Reader;
use crate::time::Time;

const LISTED: usize = 8;
const LISTED_ALLOCATORS: usize = 4;
const LISTED_SCHEDULERS: usize = 16;
const REASONS_OF_A_JOB: usize = 6;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    pub period: Period,
    /// The resource that `work` is measured in.
    pub resource: String,
    /// The resources in which work was lost; at most 16.
    pub resources: Vec<String>,
    /// The first 16 schedulers by name, whichever was asked for.
    pub schedulers: BTreeSet<String>,
    pub totals: ClusterTotals,
    pub flows: Flows,
    /// The 8 jobs that lost the most.
    pub most_lost: Vec<JobTotals>,
    /// The 8 jobs that destroyed the most.
    pub most_caused: Vec<JobTotals>,
    /// Of the jobs that are not placed, the 8 that were refused last.
    pub not_placed: Vec<NotPlaced>,
    /// The 8 commonest reasons for a veto in the scheduling phase.
    pub reasons: Vec<CommonReason>,
    pub offers: Offers,
    /// The 4 that were busy the longest.
    pub allocators: Vec<Allocator>,
}

/// Sums over the jobs that are known now.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ClusterTotals {
    pub jobs: u64,
    /// Jobs whose status is `not_placed`.
    pub jobs_not_placed: u64,
    pub preempted_tasks: u64,
    /// Preempted tasks that came with no resources or no time, and so add no work.
    pub uncosted_tasks: u64,
    pub lost: Work,
    /// The work of the tasks that finished or were preempted.
    pub ended: Work,
    pub vetoed_offers: VetoedOffers,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct NotPlaced {
    #[serde(flatten)]
    pub name: JobName,
    /// Its last veto or failed attempt.
    pub last_refused: Timestamp,
    /// Its 6 latest in the scheduling phase.
    pub reasons: Vec<VetoReason>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CommonReason {
    pub kind: String,
    pub reason: String,
    pub count: u64,
}

pub fn overview(state: &Reader, query: &Query, now: Time) -> Overview {
    let survey = |resource: &str| {
        let offers = Offers::new(state.read().table.bounds(Family::OffersPerAttempt));
        let mut survey = Survey::new(resource, offers, now);
        let scopes = [Scope::Job, Scope::Flow, Scope::Scheduler];
        scan::each_row(state, &scopes, |row| survey.add(row, query));
        survey
    };
    in_chosen_resource(query, survey, |survey| survey.destroyed.first()).finish(state, query)
}

/// What one scan gathers.
struct Survey {
    resource: String,
    now: Time,
    since: Earliest,
    schedulers: BTreeSet<String>,
    destroyed: Work,
    totals: ClusterTotals,
    tenants: Tenants,
    most_lost: Ranking,
    most_caused: Ranking,
    not_placed: Top<3, (Timestamp, u64), Vec<VetoReason>>,
    reasons: Leaders<2, f64>,
    offers: Offers,
    allocators: Top<1, (Timed, Timed), Allocator>,
}

impl Survey {
    fn new(resource: &str, offers: Offers, now: Time) -> Survey {
        Survey {
            resource: resource.to_owned(),
            now,
            since: Earliest::default(),
            schedulers: BTreeSet::new(),
            destroyed: Work::default(),
            totals: ClusterTotals::default(),
            tenants: Tenants::new(),
            most_lost: Ranking::new(Sort::Lost, LISTED),
            most_caused: Ranking::new(Sort::Caused, LISTED),
            not_placed: Top::new(LISTED),
            reasons: Leaders::new(LISTED),
            offers,
            allocators: Top::new(LISTED_ALLOCATORS),
        }
    }

    fn add(&mut self, row: Row<'_>, query: &Query) {
        let [scheduler] = row.names();
        self.note_scheduler(scheduler);
        if !query.matches_scheduler(scheduler) {
            return;
        }
        match row.scope() {
            Scope::Job => self.add_job(row),
            Scope::Flow => self.add_flow(row),
            Scope::Scheduler => self.add_scheduler(row, scheduler),
            Scope::Tenant | Scope::Pair => {}
        }
    }

    fn note_scheduler(&mut self, scheduler: &str) {
        let listed = &mut self.schedulers;
        let has_place = listed.len() < LISTED_SCHEDULERS
            || listed.last().is_some_and(|last| scheduler < last.as_str());
        if has_place && !listed.contains(scheduler) {
            listed.insert(scheduler.to_owned());
            if listed.len() > LISTED_SCHEDULERS {
                listed.pop_last();
            }
        }
    }

    fn add_job(&mut self, row: Row<'_>) {
        let (names, mut sums) = (row.names(), Sums::default());
        row.each_series(|series| {
            sums.add(series, &self.resource);
            self.add_to_totals(series);
        });
        self.since.note(sums.since.0.unwrap_or(self.now));
        self.totals.jobs += 1;
        if !sums.lost.is_nothing() {
            self.most_lost.offer(names, &sums);
        }
        if !sums.caused.is_nothing() {
            self.most_caused.offer(names, &sums);
        }
        let placement = &sums.placement;
        if let (Status::NotPlaced, Some(refused)) = (placement.status(), placement.last_refused()) {
            self.totals.jobs_not_placed += 1;
            self.not_placed.offer((refused, placement.vetoed_offers.total()), names, || {
                let mut reasons = LatestReasons::new(REASONS_OF_A_JOB);
                row.each_series(|series| {
                    if is_reason(series) {
                        reasons.add(series);
                    }
                });
                reasons.list(placement, self.now)
            });
        }
    }

    fn add_to_totals(&mut self, series: SeriesView<'_>) {
        if is_destroyed_work(series) {
            self.destroyed.add(series);
        }
        let totals = &mut self.totals;
        match series.family() {
            Family::PreemptedTasks => add_saturating(&mut totals.preempted_tasks, series.value()),
            Family::PreemptedUncostedTasks => {
                add_saturating(&mut totals.uncosted_tasks, series.value())
            }
            Family::PreemptedResourceSeconds => totals.lost.add(series),
            Family::EndedResourceSeconds => totals.ended.add(series),
            Family::VetoedOffers if is_scheduling(series) => totals.vetoed_offers.add(series),
            _ if is_reason(series) => {
                let names = [Label::Kind, Label::Reason].map(|label| series.label(label));
                self.reasons.add(names, series.value());
            }
            _ => {}
        }
    }

    fn add_flow(&mut self, row: Row<'_>) {
        self.tenants.add(row, &self.resource);
        row.each_series(|series| {
            if series.family() == Family::FlowResourceSeconds {
                self.destroyed.add(series);
            }
        });
    }

    fn add_scheduler(&mut self, row: Row<'_>, scheduler: &str) {
        row.each_series(|series| {
            self.since.note(series.created());
            if series.family() == Family::OffersPerAttempt && is_scheduling(series) {
                self.offers.add(series);
            }
        });
        if let Some(allocator) = Allocator::of(row) {
            self.allocators.offer((allocator.cycles, allocator.sorts), [scheduler], || allocator);
        }
    }

    fn finish(self, state: &Reader, query: &Query) -> Overview {
        let not_placed = self.not_placed.ranked().map(|((last_refused, _), names, reasons)| {
            NotPlaced { name: names.into(), last_refused, reasons }
        });
        let reasons = (self.reasons.ranked()).map(|(count, [kind, reason])| CommonReason {
            kind,
            reason,
            count: count as u64,
        });
        Overview {
            period: self.since.until(self.now),
            flows: self.tenants.flows(state, query, &self.resource, self.now),
            resource: self.resource,
            resources: self.destroyed.resources(),
            schedulers: self.schedulers,
            totals: self.totals,
            most_lost: self.most_lost.list(),
            most_caused: self.most_caused.list(),
            not_placed: not_placed.collect(),
            reasons: reasons.collect(),
            offers: self.offers,
            allocators: self.allocators.ranked().map(|(_, _, allocator)| allocator).collect(),
        }
    }
}

fn is_reason(series: SeriesView<'_>) -> bool {
    series.family() == Family::VetoReasons && is_scheduling(series)
}
