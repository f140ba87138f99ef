//! One job: what it lost and to whom, what it took and from whom, and why it is not placed.

use foldhash::HashMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::census::{Figures, Sums, Who};
use super::filter::{Filter, Party, Side, listed_tenant};
use super::groups::{Groups, join};
use super::paging::Page;
use super::placement::Placement;
use super::reasons::{Reasons, VetoReason};
use super::scan;
use super::standing::Standing;
use super::work::{Amounts, Work, add_saturating, in_chosen_resource};
use super::{Context, JobName, JobTotals, Loss, Period, Query, Result};
use crate::history::{Dimension, Kind, NameId, Pack, Window};
use crate::metrics::{Family, Label};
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
    /// For as long as the job has had series, whatever the period.
    pub placement: Placement,
    /// Why offers were turned down for it; if it waits, during its present wait. First comes what
    /// blocks the nodes that it could otherwise use, and past reasons are newest first.
    pub reasons: Vec<VetoReason>,
    /// How many more reasons `limit` left out.
    pub reasons_not_listed: u64,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ByResource {
    pub lost: Work,
    pub caused: Work,
    /// The work of its tasks that finished or were preempted. The history keeps that by tenant, so
    /// this is null unless the job's series hold just what the period does.
    pub ended: Option<Work>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Counterparts {
    /// Most work first, then most tasks.
    pub jobs: Vec<Counterpart>,
    /// The rest of the job's total: jobs past `limit`, and opening balances that name no other job.
    pub not_listed: Loss,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Counterpart {
    #[serde(flatten)]
    pub name: JobName,
    #[serde(flatten)]
    pub loss: Loss,
    /// The latest preemption between the two.
    pub last: Timestamp,
}

/// `None` if neither the series nor the history, at any time, has the job. A name that the query
/// leaves out is the empty one.
pub fn job(context: &Context<'_>, query: &Query) -> Result<Option<Job>> {
    let query = &query.clone().of_one_job();
    let [scheduler, tenant, job] =
        [&query.scheduler, &query.tenant, &query.job].map(|name| name.as_deref().unwrap_or(""));
    let (names, window) = ([scheduler, listed_tenant(tenant, job), job], context.window(query)?);

    let Counted { standing, placement, reasons, ended, lost_tasks } =
        Counted::of(context, names, query.limit());
    let read = |resource: &str| Filed::of(context, query, window, resource);
    let filed = in_chosen_resource(context, query, read, |filed| filed.resources.first())?;
    let mut sums = filed.sums;
    if standing.is_none() && sums.is_empty() {
        let ever = Filed::of(context, query, Window::ALL, &filed.resource)?.sums;
        if ever.is_empty() {
            return Ok(None);
        }
        sums = ever.without_losses();
    }

    let is_of_period = |it: Standing| {
        !it.has_folded
            && window.covers(Window::spanning(it.since, it.updated))
            && lost_tasks == sums.lost.tasks
    };
    let ended = standing.is_some_and(is_of_period).then_some(ended);
    let [preempted_by, preempted] = filed.counterparts;
    Ok(Some(Job {
        period: Period::of(context, query)?,
        resource: filed.resource,
        resources: filed.resources,
        totals: Figures { sums, standing }.named(context, names.map(str::to_owned)),
        by_resource: ByResource { ended, ..filed.by_resource },
        preempted_by,
        preempted,
        placement,
        reasons: reasons.listed,
        reasons_not_listed: reasons.not_listed,
    }))
}

/// What its series and its level hold.
#[derive(Default)]
struct Counted {
    standing: Option<Standing>,
    placement: Placement,
    reasons: Reasons,
    ended: Work,
    lost_tasks: u64,
}

impl Counted {
    fn of(context: &Context<'_>, names: [&str; 3], limit: usize) -> Counted {
        let level = context.state.read().pending.of_job(names).map(|it| (it.tasks, it.since));
        let waiting_since = level.filter(|(tasks, _)| *tasks > 0).map(|(_, since)| since);
        let counted = scan::job(context.state, names, |row| {
            let (mut ended, mut lost_tasks) = (Work::default(), 0);
            let (standing, placement) = Standing::of(row, |series| match series.family() {
                Family::EndedResourceSeconds => {
                    ended.add(series.label(Label::Resource), series.value());
                }
                Family::PreemptedTasks => add_saturating(&mut lost_tasks, series.value()),
                _ => {}
            });
            let reasons = Reasons::of(row, &placement, waiting_since, limit, context.now);
            Counted { standing: Some(standing), placement, reasons, ended, lost_tasks }
        });

        let (state, [scheduler, tenant, _]) = (context.state.read(), names);
        let mut counted = counted.unwrap_or_else(|| Counted {
            placement: Placement::of_no_series(state.table.may_have_folded(scheduler, tenant)),
            ..Counted::default()
        });
        match (state.pending.of_job(names), &mut counted.standing) {
            (Some(level), Some(standing)) => standing.add_level(level),
            (Some(level), standing) => *standing = Some(Standing::of_level(level, &state)),
            (None, _) => {
                counted.placement.incomplete |= state.pending.may_have_folded(scheduler, tenant);
            }
        }
        counted
    }
}

/// What the history has.
struct Filed {
    resource: String,
    resources: Vec<String>,
    sums: Sums,
    by_resource: ByResource,
    /// For each [`Side`] that the job was on.
    counterparts: [Counterparts; 2],
}

/// What the job and one other did to each other, and when they last did.
type Between = [(Loss, Option<Time>); 2];

impl Filed {
    fn of(context: &Context<'_>, query: &Query, window: Window, resource: &str) -> Result<Filed> {
        let (filter, party) = (Filter::new(context, query)?, Party::new(context, query)?);
        let (mut amounts, mut sums) = (Amounts::of(context, resource)?, Sums::default());
        let mut work = Side::BOTH.map(|_| HashMap::<NameId, f64>::default());
        let mut own = Vec::new();
        let add = |others: &mut Groups<Between>, pack: &Pack<'_>, indexes: &mut Vec<usize>| {
            filter.thin_out(pack, indexes);
            for side in Side::BOTH {
                own.clear();
                own.extend(indexes.iter().filter(|index| party.is(side.names(pack, **index))));
                if own.is_empty() {
                    continue;
                }
                let amounts = amounts.read(pack);
                for &index in &own {
                    let loss = Loss::of(pack, index, amounts);
                    let [tenant, job] = side.other().names(pack, index);
                    let other = join([pack.name(Dimension::Scheduler, index), tenant, job]);
                    if pack.kind(index) != Kind::UnpairedBalance
                        && let Some(between) = others.of(other)
                    {
                        let (sum, last) = &mut between[side as usize];
                        *sum += loss;
                        *last = (*last).max(Some(pack.time(index)));
                    }
                    if others.is_first() {
                        sums.add(side, pack, index, loss);
                    }
                }
                if others.is_first() {
                    add_work(&mut work[side as usize], pack, &own);
                }
            }
            Ok(())
        };
        let mut pages = Side::BOTH.map(|_| Page::first(query.limit()));
        context.grouping(window).sum(add, |others| {
            for (other, between) in &others.sums {
                for (page, (loss, last)) in pages.iter_mut().zip(between) {
                    let Some(last) = last else { continue };
                    let names = || Who::Filed(*other).names(context);
                    page.offer(loss.score(), names, (*loss, *last))?;
                }
            }
            Ok(())
        })?;

        let ([mut lost, mut caused], mut destroyed) = (<[Work; 2]>::default(), Work::default());
        for (named, numbered) in [&mut lost, &mut caused].into_iter().zip(work) {
            for (resource, amount) in numbered {
                let resource = context.history.name(resource)?;
                named.add(&resource, amount);
                destroyed.add(&resource, amount);
            }
        }
        let [preemptors, victims] = pages;
        Ok(Filed {
            resource: resource.to_owned(),
            resources: destroyed.resources(),
            sums,
            by_resource: ByResource { lost, caused, ended: None },
            counterparts: [out_of(sums.lost, preemptors), out_of(sums.caused, victims)],
        })
    }
}

/// `indexes` are in order.
fn add_work(work: &mut HashMap<NameId, f64>, pack: &Pack<'_>, indexes: &[usize]) {
    for held in pack.resources() {
        for (index, amount) in held.iter().filter(|(index, _)| indexes.binary_search(index).is_ok())
        {
            *work.entry(held.resource).or_default() += amount * pack.lost_factor(index);
        }
    }
}

fn out_of(total: Loss, page: Page<(Loss, Time)>) -> Counterparts {
    let mut listed = Loss::default();
    let jobs = page.finish().0.into_iter().map(|(names, (loss, last))| {
        listed += loss;
        Counterpart { name: names.into(), loss, last: last.timestamp() }
    });
    Counterparts { jobs: jobs.collect(), not_listed: total.less(listed) }
}
