//! Preemptions one by one, newest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::ops::ControlFlow;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::csv::{Csv, hours_column};
use super::filter::{Filter, Party, Side, listed_tenant};
use super::paging::{cursor, read_cursor};
use super::work::{LISTED_RESOURCES, in_hours, order};
use super::{Context, JobName, Loss, Period, Query, Result};
use crate::history::{self, Dimension, Kind, Pack, Window};
use crate::time::Time;

const LIST: &str = "preemptions";
/// A page ends early once it has this many victims, though never within a decision.
const VICTIMS_A_PAGE: usize = 10_000;
/// The decisions that a CSV finds at a time.
const CSV_BATCH: usize = 1 << 16;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Preemptions {
    pub period: Period,
    /// How many preemptions the period has.
    pub kept: u64,
    /// How many of those match, listed or not.
    pub matched: u64,
    /// Newest first. Of those with equal times, the last to arrive comes first.
    pub preemptions: Vec<Preemption>,
    /// While there are more: the `cursor` for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// One decision. `job` and `tier` are the preemptor's.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Preemption {
    /// The history's own name for it, which the parameter `id` takes.
    pub id: String,
    /// The event's own `time`, or else `received`.
    pub time: Timestamp,
    pub received: Timestamp,
    #[serde(flatten)]
    pub preemptor: JobName,
    pub tier: String,
    pub cause: String,
    /// How many times this same decision was made.
    pub count: u64,
    /// Whether it is no decision, but a total from before there was a history.
    pub opening_balance: bool,
    /// The victims of one such decision.
    pub victims: Vec<Victim>,
    /// Those that a filter on victims left out.
    pub victims_not_listed: u64,
}

/// One preempted task. A name that the event did not give is empty.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Victim {
    pub tenant: String,
    pub job: String,
    pub tier: String,
    pub task: String,
    pub node: String,
    /// What it held. Empty if that is not known.
    pub resources: BTreeMap<String, f64>,
    pub runtime_seconds: Option<f64>,
    pub lost_seconds: Option<f64>,
    /// Resource-seconds over all `count` decisions. Empty if they are not known.
    pub lost: BTreeMap<String, f64>,
}

impl Victim {
    /// In one resource, over the `count` decisions of its preemption.
    pub fn loss(&self, resource: &str, count: u64) -> Loss {
        let is_timed = self.lost_seconds.or(self.runtime_seconds).is_some();
        let has_cost = !self.lost.is_empty() || is_timed && !self.resources.is_empty();
        Loss { work: self.lost.get(resource).copied().unwrap_or(0.0), tasks: count, has_cost }
    }
}

/// The query's `tenant` and `job` may be the preemptor or a victim.
pub fn preemptions(context: &Context<'_>, query: &Query) -> Result<Preemptions> {
    let finder = Finder::new(context, query)?;
    let (after, (kept, matched)) = (read_cursor(LIST, query)?, finder.count()?);
    let (mut preemptions, mut victims, mut last, mut next) = (Vec::new(), 0, None, None);
    let batch = (query.limit() + 1).min(usize::try_from(matched).unwrap_or(usize::MAX));
    if matched > 0 {
        finder.each(after, batch, |place| {
            if preemptions.len() == query.limit() || victims >= VICTIMS_A_PAGE {
                next = last.map(|last| cursor(LIST, &last));
                return Ok(ControlFlow::Break(()));
            }
            let preemption = finder.read(place)?;
            (victims, last) = (victims + preemption.victims.len(), Some(place));
            preemptions.push(preemption);
            let is_all = preemptions.len() as u64 == matched;
            Ok(if is_all { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
    }
    Ok(Preemptions { period: Period::of(context, query)?, kept, matched, preemptions, next })
}

/// A line for each victim. The first 16 resources have columns, and any more share the last.
pub fn preemptions_csv(context: &Context<'_>, query: &Query, out: &mut dyn Write) -> Result<()> {
    use Dimension::*;
    let (finder, history, zone) =
        (Finder::new(context, query)?, context.history, context.zone(query));
    let mut resources = BTreeSet::from(["cpu".to_owned(), "gpu".to_owned()]);
    for (_, sums) in history.tenant_sums(finder.window)? {
        for (resource, _) in sums.work {
            resources.insert(history.name(resource)?.to_string());
        }
    }
    let mut resources = Vec::from_iter(resources);
    resources.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
    let has_more = resources.len() > LISTED_RESOURCES;
    resources.truncate(LISTED_RESOURCES);

    let header = "time,id,scheduler,preemptor_tenant,preemptor_job,preemptor_tier,cause,\
                  tenant,job,tier,node,task,tasks,uncosted_tasks,runtime_seconds,lost_seconds";
    let mut header = Vec::from_iter(header.split(',').map(String::from));
    header.extend(resources.iter().map(|resource| hours_column("lost", resource)));
    header.extend(resources.iter().map(|resource| format!("held_{resource}")));
    header.extend(has_more.then(|| "lost_other_hours".into()));
    let mut csv = Csv::new(out, header)?;
    finder.each(None, CSV_BATCH, |place| {
        let time = place.time.timestamp();
        finder.each_victim(place, |victim| {
            csv.value(format_args!("{:.3}", time.display_with_offset(zone.to_offset(time))))?;
            csv.value(victim.decision)?;
            let names = [Scheduler, PreemptorTenant, PreemptorJob, PreemptorTier, Cause];
            for dimension in names.into_iter().chain([Tenant, Job, Tier, Node]) {
                csv.text(&history.name(victim.name(dimension))?)?;
            }
            csv.text(&victim.task(&history.name(victim.name(Job))?))?;
            let figures = &victim.figures;
            csv.value(figures.tasks)?;
            csv.value(if figures.is_uncosted { figures.tasks } else { 0 })?;
            csv.optional(figures.runtime)?;
            csv.optional(figures.lost)?;
            for resource in &resources {
                let work = victim.lost_work().find(|(name, _)| name == resource);
                let hours = in_hours(resource, work.map_or(0.0, |(_, work)| work));
                csv.optional((!figures.is_uncosted).then_some(hours))?;
            }
            for resource in &resources {
                csv.optional(victim.resources().find(|(name, _)| name == resource).map(|it| it.1))?;
            }
            if has_more {
                let rest =
                    victim.lost_work().filter(|(name, _)| !resources.iter().any(|it| it == name));
                let hours = rest.map(|(name, work)| (name, in_hours(name, work)));
                csv.value(serde_json::Value::from_iter(hours))?;
            }
            Ok(csv.end_line()?)
        })?;
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(csv.finish()?)
}

/// Where a decision's victims are. Later decisions are greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Place {
    time: Time,
    first_row: u64,
    rows: u64,
}

/// Finds the decisions that match in the packs, and then reads their rows.
struct Finder<'c> {
    context: &'c Context<'c>,
    window: Window,
    id: Option<history::DecisionId>,
    filter: Filter,
    party: Party,
}

impl<'c> Finder<'c> {
    fn new(context: &'c Context<'c>, query: &Query) -> Result<Finder<'c>> {
        let moment = query.id.map_or(Window::ALL, |id| Window::spanning(id.time, id.time));
        Ok(Finder {
            context,
            window: context.window(query)?.within(moment),
            id: query.id,
            filter: Filter::new(context, query)?,
            party: Party::new(context, query)?,
        })
    }

    /// Visits the decisions of a pack that match, from its last back.
    fn matches_in(
        &self,
        pack: &Pack<'_>,
        indexes: &mut Vec<usize>,
        mut visit: impl FnMut(Place),
    ) -> Result<()> {
        self.filter.thin_out(pack, indexes);
        if !self.party.is_anyone() {
            indexes.retain(|it| Side::BOTH.iter().any(|side| self.party.is(side.names(pack, *it))));
        }
        let mut first = pack.victims();
        for &index in indexes.iter().rev() {
            if index >= first {
                continue;
            }
            let end = (index + 1..first).find(|next| pack.is_first(*next)).unwrap_or(first);
            first = (0..=index).rfind(|earlier| pack.is_first(*earlier)).unwrap_or(0);
            let (time, first_row) = (pack.time(first), pack.number(first));
            let history = self.context.history;
            if self.id.is_none() || self.id == Some(history.victim(first_row)?.decision) {
                visit(Place { time, first_row, rows: (end - first) as u64 });
            }
        }
        Ok(())
    }

    /// The decisions of the window, and those of them that match.
    fn count(&self) -> Result<(u64, u64)> {
        let (mut all, mut matched) = (0, 0);
        self.context.history.scan(self.window, |pack, indexes| {
            all += indexes.iter().filter(|index| pack.is_first(**index)).count() as u64;
            self.matches_in(pack, indexes, |_| matched += 1)
        })?;
        Ok((all, matched))
    }

    /// Visits the decisions that are older than `after`, newest first. Packs are not in order of
    /// time, so it finds the newest `batch` of them, and then the next.
    fn each(
        &self,
        mut after: Option<Place>,
        batch: usize,
        mut visit: impl FnMut(Place) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        loop {
            let (mut newest, mut oldest) = (Vec::new(), None::<Place>);
            let trim = |newest: &mut Vec<Place>| {
                newest.sort_unstable_by_key(|place| Reverse(*place));
                newest.truncate(batch);
            };
            let rest = after.map_or(Window::ALL, |after| Window::spanning(Time(0), after.time));
            self.context.history.scan_back(
                self.window.within(rest),
                |pack, indexes| -> Result<_> {
                    self.matches_in(pack, indexes, |place| {
                        if after.is_none_or(|after| place < after) && Some(place) > oldest {
                            newest.push(place);
                        }
                    })?;
                    if newest.len() >= if oldest.is_none() { batch } else { 2 * batch } {
                        trim(&mut newest);
                        oldest = newest.last().copied();
                    }
                    Ok(oldest.map_or(Time(0), |oldest| oldest.time))
                },
            )?;
            trim(&mut newest);
            for place in &newest {
                if visit(*place)?.is_break() {
                    return Ok(());
                }
            }
            if newest.len() < batch {
                return Ok(());
            }
            after = newest.last().copied();
        }
    }

    /// Visits those of a decision's victims that the filter keeps.
    fn each_victim(
        &self,
        place: Place,
        mut visit: impl FnMut(&history::Victim) -> Result<()>,
    ) -> Result<()> {
        (place.first_row..place.first_row + place.rows).try_for_each(|row| {
            let victim = self.context.history.victim(row)?;
            let is_kept = self.filter.keeps(|it| victim.name(it), victim.figures.runtime);
            if is_kept { visit(&victim) } else { Ok(()) }
        })
    }

    fn read(&self, place: Place) -> Result<Preemption> {
        let name = |victim: &history::Victim, dimension| -> Result<String> {
            Ok(self.context.history.name(victim.name(dimension))?.to_string())
        };
        let mut victims = Vec::new();
        self.each_victim(place, |victim| {
            let job = name(victim, Dimension::Job)?;
            victims.push(Victim {
                tenant: name(victim, Dimension::Tenant)?,
                tier: name(victim, Dimension::Tier)?,
                task: victim.task(&job),
                node: name(victim, Dimension::Node)?,
                resources: victim.resources().map(|(name, held)| (name.into(), held)).collect(),
                runtime_seconds: victim.figures.runtime,
                lost_seconds: victim.figures.lost,
                lost: victim.lost_work().map(|(name, work)| (name.into(), work)).collect(),
                job,
            });
            Ok(())
        })?;
        let first = self.context.history.victim(place.first_row)?;
        let (tenant, job) =
            (name(&first, Dimension::PreemptorTenant)?, name(&first, Dimension::PreemptorJob)?);
        Ok(Preemption {
            id: first.decision.to_string(),
            time: place.time.timestamp(),
            received: first.received.timestamp(),
            preemptor: [&name(&first, Dimension::Scheduler)?, listed_tenant(&tenant, &job), &job]
                .into(),
            tier: name(&first, Dimension::PreemptorTier)?,
            cause: name(&first, Dimension::Cause)?,
            count: first.figures.tasks,
            opening_balance: matches!(first.figures.kind, Kind::Balance | Kind::UnpairedBalance),
            victims_not_listed: place.rows - victims.len() as u64,
            victims,
        })
    }
}
