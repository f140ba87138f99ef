//! Every question at once, over all jobs.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::allocator::{Allocator, Timed};
use super::census::{Census, Figures};
use super::flows::flows;
use super::paging::Page;
use super::placement::{VetoedOffers, is_scheduling};
use super::rank::{Leaders, Top};
use super::reasons::{Reasons, VetoReason};
use super::scan::{self, Row};
use super::standing::Standing;
use super::work::{FIRST_RESOURCES, Work};
use super::{
    Context, Flows, JobName, JobTotals, Offers, Pending, Period, Query, Result, Sort, Status,
    statement,
};
use crate::event::Phase;
use crate::metrics::{Family, Label, OTHER, Scope, SeriesView};
use crate::time::Time;

const LISTED: usize = 8;
const LISTED_ALLOCATORS: usize = 4;
const LISTED_SCHEDULERS: usize = 100;
const REASONS_OF_A_JOB: usize = 6;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    pub period: Period,
    /// The resource that `work` is measured in.
    pub resource: String,
    /// The resources in which work was lost; at most 16.
    pub resources: Vec<String>,
    /// The first 100 schedulers by name, whichever was asked for.
    pub schedulers: BTreeSet<String>,
    pub totals: ClusterTotals,
    pub flows: Flows,
    /// The 8 jobs that lost the most.
    pub most_lost: Vec<JobTotals>,
    /// The 8 jobs that destroyed the most.
    pub most_caused: Vec<JobTotals>,
    /// The rest is about placement, whatever the period. It comes from the series, the oldest of
    /// which began at this time.
    pub placement_since: Option<Timestamp>,
    /// Whether the series limit has put some jobs' events under `(other)`. If so, more jobs may be
    /// not placed than are counted or listed.
    pub placement_incomplete: bool,
    /// The 8 jobs that have waited the longest.
    pub waiting: Vec<Waiting>,
    /// Of the jobs that are not placed, the 8 that were refused last.
    pub not_placed: Vec<NotPlaced>,
    /// The 8 commonest reasons for a veto in the scheduling phase.
    pub reasons: Vec<CommonReason>,
    pub offers: Offers,
    /// The 4 that were busy the longest.
    pub allocators: Vec<Allocator>,
}

/// Preemptions and work are those of the period. Placement is that of the jobs that have series.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ClusterTotals {
    pub jobs: u64,
    /// Jobs whose status is `not_placed`.
    pub jobs_not_placed: u64,
    /// Jobs of which tasks wait now, and those tasks.
    pub jobs_waiting: u64,
    pub tasks_waiting: u64,
    pub preempted_tasks: u64,
    /// Preempted tasks that came with no resources or no time, and so add no work.
    pub uncosted_tasks: u64,
    pub lost: Work,
    /// The work of the tasks that finished or were preempted.
    pub ended: Work,
    /// If not, `ended` holds only the victims' work, and lost work's share of it means nothing.
    pub has_finished_tasks: bool,
    pub vetoed_offers: VetoedOffers,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Waiting {
    #[serde(flatten)]
    pub name: JobName,
    pub pending: Pending,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct NotPlaced {
    #[serde(flatten)]
    pub name: JobName,
    /// Its last veto or failed attempt.
    pub last_refused: Timestamp,
    /// Its first 6 in the scheduling phase.
    pub reasons: Vec<VetoReason>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CommonReason {
    pub kind: String,
    pub reason: String,
    pub count: u64,
}

pub fn overview(context: &Context<'_>, query: &Query) -> Result<Overview> {
    let mut survey = Survey::new(context, query);
    scan::each_row(context.state, &[Scope::Job, Scope::Scheduler], |row| survey.add(row, query));
    survey.census.add_levels();
    let sums = context.history.tenant_sums(context.window(query)?)?;
    let waiting_on = survey.census.present().filter(|(_, standing)| standing.wait.is_some());
    for scheduler in BTreeSet::from_iter(waiting_on.map(|(names, _)| names[0].to_owned())) {
        survey.note_scheduler(&scheduler);
    }
    for scheduler in BTreeSet::from_iter(sums.iter().map(|([scheduler, _], _)| *scheduler)) {
        survey.note_scheduler(&context.history.name(scheduler)?);
    }

    let statement = statement::of_sums(context, query, &sums)?;
    let mut totals = ClusterTotals {
        preempted_tasks: statement.total.lost_tasks,
        uncosted_tasks: statement.total.uncosted_tasks,
        has_finished_tasks: statement.has_finished_tasks,
        ..survey.totals
    };
    statement.total.lost.iter().for_each(|(resource, work)| totals.lost.add(resource, *work));
    statement.total.ended.iter().for_each(|(resource, work)| totals.ended.add(resource, *work));
    let resources = totals.lost.resources();
    let resource = query.resource.as_ref().or(resources.first());
    let resource = resource.map_or(FIRST_RESOURCES[0], String::as_str);

    let mut rankings =
        [Sort::Lost, Sort::Caused].map(|sort| (sort, Page::<Figures>::first(LISTED)));
    survey.census.take(resource, |jobs| {
        for (who, figures) in jobs {
            totals.jobs += 1;
            for (sort, page) in &mut rankings {
                if figures.score(*sort) != (0.0, 0.0) {
                    page.offer(figures.score(*sort), || who.names(context), figures)?;
                }
            }
        }
        Ok(())
    })?;
    let named = |(names, figures): ([String; 3], Figures)| figures.named(context, names);
    let [most_lost, most_caused] =
        rankings.map(|(_, page)| page.finish().0.into_iter().map(named).collect());

    let (waiting, not_placed) = queue(context, &survey.census, &mut totals);
    let common = |(count, [kind, reason]): (f64, [String; 2])| CommonReason {
        kind,
        reason,
        count: count as u64,
    };
    Ok(Overview {
        waiting,
        flows: flows(context, query, &statement, resource)?,
        period: statement.period,
        resource: resource.to_owned(),
        resources,
        schedulers: survey.schedulers,
        totals,
        most_lost,
        most_caused,
        placement_since: survey.since.map(Time::timestamp),
        placement_incomplete: survey.is_incomplete,
        not_placed,
        reasons: survey.reasons.ranked().map(common).collect(),
        offers: survey.offers,
        allocators: survey.allocators.ranked().map(|(_, _, allocator)| allocator).collect(),
    })
}

/// Counts the jobs that wait or are not placed, and lists the first of each.
fn queue(
    context: &Context<'_>,
    census: &Census<'_>,
    totals: &mut ClusterTotals,
) -> (Vec<Waiting>, Vec<NotPlaced>) {
    let (mut longest, mut last_refused) = (Top::new(LISTED), Top::new(LISTED));
    for (names, standing) in census.present() {
        if let Some((tasks, since)) = standing.wait {
            totals.jobs_waiting += 1;
            totals.tasks_waiting = totals.tasks_waiting.saturating_add(tasks);
            longest.offer((Reverse(since), tasks), names, || ());
        }
        if standing.status == Status::NotPlaced {
            totals.jobs_not_placed += 1;
            if let Some(refused) = standing.last_refused {
                last_refused.offer((refused, standing.vetoes), names, || standing.wait);
            }
        }
    }
    let waiting = longest.ranked().filter_map(|(_, names, ())| {
        let pending = Pending::of(context, names.each_ref().map(String::as_str))?;
        Some(Waiting { name: names.into(), pending })
    });
    let not_placed = last_refused.ranked().map(|((last_refused, _), names, wait)| {
        let reasons = scan::job(context.state, names.each_ref().map(String::as_str), |row| {
            let (placement, since) = (Standing::of(row, |_| ()).1, wait.map(|(_, since)| since));
            Reasons::of(row, &placement, since, REASONS_OF_A_JOB, context.now).listed
        });
        let mut reasons = reasons.unwrap_or_default();
        reasons.retain(|reason| reason.phase == Phase::Scheduling.name());
        NotPlaced { name: names.into(), last_refused, reasons }
    });
    (waiting.collect(), not_placed.collect())
}

/// What one scan of the series gathers.
struct Survey<'c> {
    since: Option<Time>,
    is_incomplete: bool,
    schedulers: BTreeSet<String>,
    totals: ClusterTotals,
    census: Census<'c>,
    reasons: Leaders<2, f64>,
    offers: Offers,
    allocators: Top<1, (Timed, Timed), Allocator>,
}

impl<'c> Survey<'c> {
    fn new(context: &'c Context<'c>, query: &'c Query) -> Survey<'c> {
        Survey {
            since: None,
            is_incomplete: false,
            schedulers: BTreeSet::new(),
            totals: ClusterTotals::default(),
            census: Census::new(context, query),
            reasons: Leaders::new(LISTED),
            offers: Offers::new(context.state.read().table.bounds(Family::OffersPerAttempt)),
            allocators: Top::new(LISTED_ALLOCATORS),
        }
    }

    fn add(&mut self, row: Row<'_>, query: &Query) {
        let [scheduler] = row.names();
        self.note_scheduler(scheduler);
        match row.scope() {
            _ if !query.matches_scheduler(scheduler) => self.is_incomplete |= scheduler == OTHER,
            Scope::Job => self.add_job(row),
            _ => self.add_scheduler(row, scheduler),
        }
    }

    fn note_scheduler(&mut self, scheduler: &str) {
        if !self.schedulers.contains(scheduler) {
            self.schedulers.insert(scheduler.to_owned());
            if self.schedulers.len() > LISTED_SCHEDULERS {
                self.schedulers.pop_last();
            }
        }
    }

    fn note_start(&mut self, time: Time) {
        self.since = Some(self.since.map_or(time, |since| since.min(time)));
    }

    fn add_job(&mut self, row: Row<'_>) {
        let names = row.names();
        let (standing, _) = Standing::of(row, |series| match series.family() {
            Family::VetoedOffers if is_scheduling(series) => self.totals.vetoed_offers.add(series),
            _ if is_reason(series) => {
                let names = [Label::Kind, Label::Reason].map(|label| series.label(label));
                self.reasons.add(names, series.value());
            }
            _ => {}
        });
        self.census.add(names, standing);
        self.note_start(standing.since);
        self.is_incomplete |= names[2] == OTHER;
    }

    fn add_scheduler(&mut self, row: Row<'_>, scheduler: &str) {
        row.each_series(|series| {
            self.note_start(series.created());
            if series.family() == Family::OffersPerAttempt && is_scheduling(series) {
                self.offers.add(series);
            }
        });
        if let Some(allocator) = Allocator::of(row) {
            self.allocators.offer((allocator.cycles, allocator.sorts), [scheduler], || allocator);
        }
    }
}

fn is_reason(series: SeriesView<'_>) -> bool {
    series.family() == Family::VetoReasons && is_scheduling(series)
}
