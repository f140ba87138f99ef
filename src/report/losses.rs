//! Lost work, broken down by up to three keys, and what a policy would have changed.

use std::io::Write;
use std::time::Duration;

use jiff::civil;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::csv::{Csv, hours_column};
use super::filter::{Filter, NO_NAME};
use super::groups::{Bounds, Groups, Part, join, split};
use super::paging::{Page, in_order};
use super::work::{Amounts, LostResources, in_chosen_resource};
use super::{Context, Loss, Period, Query, Result};
use crate::history::{Dimension, Kind, NameId, Pack};
use crate::metrics::OTHER;
use crate::time::Time;

const A_DAY: Duration = Duration::from_hours(24);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Losses {
    pub period: Period,
    pub by: Vec<Key>,
    /// The resource that `work` is measured in.
    pub resource: String,
    /// The resources in which these victims lost work; at most 16.
    pub resources: Vec<String>,
    /// How many rows there are, listed or not.
    pub matched: u64,
    /// Of all the rows, listed or not.
    pub total: Sum,
    /// What `total` is without `runtime_below` and `checkpoint_every`, if either was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub without_what_ifs: Option<Sum>,
    /// Most work first, then most tasks.
    pub rows: Vec<LossRow>,
    /// While there are more rows: the `cursor` for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LossRow {
    /// A field for each of `by`. `hour` is a number from 0 to 23, and the rest are text.
    #[serde(flatten)]
    pub keys: serde_json::Map<String, serde_json::Value>,
    #[serde(flatten)]
    pub sum: Sum,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Sum {
    #[serde(flatten)]
    pub loss: Loss,
    /// Those of the tasks that came with no resources or no time, and so add no work.
    pub uncosted_tasks: u64,
}

impl Sum {
    #[inline]
    fn add(&mut self, loss: Loss, uncosted_tasks: u64) {
        self.loss += loss;
        self.uncosted_tasks = self.uncosted_tasks.saturating_add(uncosted_tasks);
    }
}

/// What losses can be broken down by. `tenant`, `job` and `tier` are the victim's.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Key {
    Scheduler,
    Tenant,
    Job,
    Tier,
    Node,
    Cause,
    PreemptorTenant,
    PreemptorJob,
    PreemptorTier,
    Day,
    Hour,
}

impl Key {
    pub const MOST: usize = 3;

    pub fn name(self) -> &'static str {
        self.into()
    }

    fn dimension(self) -> Option<Dimension> {
        Some(match self {
            Key::Scheduler => Dimension::Scheduler,
            Key::Tenant => Dimension::Tenant,
            Key::Job => Dimension::Job,
            Key::Tier => Dimension::Tier,
            Key::Node => Dimension::Node,
            Key::Cause => Dimension::Cause,
            Key::PreemptorTenant => Dimension::PreemptorTenant,
            Key::PreemptorJob => Dimension::PreemptorJob,
            Key::PreemptorTier => Dimension::PreemptorTier,
            Key::Day | Key::Hour => return None,
        })
    }
}

pub fn losses(context: &Context<'_>, query: &Query) -> Result<Losses> {
    let make = |resource: &str| {
        let by = Vec::from_iter(query.by.iter().map(|key| key.name()));
        let mut page = Page::new(by.join(","), query)?;
        let found = break_down(context, query, resource, |groups| {
            groups.sums.iter().try_for_each(|(key, sum)| {
                page.offer(sum.loss.score(), || key_names(context, query, *key), *sum)
            })
        })?;
        let (matched, (rows, next)) = (page.matched, page.finish());
        Ok(Losses {
            period: Period::of(context, query)?,
            by: query.by.clone(),
            resource: resource.to_owned(),
            resources: found.resources.names(context)?,
            matched,
            total: found.total,
            without_what_ifs: found.without_what_ifs,
            rows: rows
                .into_iter()
                .map(|(names, sum)| LossRow::new(&query.by, names, sum))
                .collect(),
            next,
        })
    };
    in_chosen_resource(context, query, make, |losses| losses.resources.first())
}

impl LossRow {
    /// As text. It is empty if the rows are not by this key.
    pub fn key(&self, key: Key) -> String {
        let value = self.keys.get(key.name());
        value
            .map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))
            .unwrap_or_default()
    }

    fn new(by: &[Key], names: [String; Key::MOST], sum: Sum) -> LossRow {
        let field = |(key, name): (&Key, String)| match key {
            Key::Hour => (key.name().to_owned(), name.parse::<u8>().ok().into()),
            _ => (key.name().to_owned(), name.into()),
        };
        LossRow { keys: by.iter().zip(names).map(field).collect(), sum }
    }
}

/// If the rows do not fit in memory they come in parts, each largest first.
pub fn losses_csv(context: &Context<'_>, query: &Query, out: &mut dyn Write) -> Result<()> {
    let resource = match &query.resource {
        Some(resource) => resource.clone(),
        None => losses(context, &Query { by: Vec::new(), cursor: None, ..query.clone() })?.resource,
    };
    let work = hours_column("lost", &resource);
    let keys = query.by.iter().map(|key| key.name());
    let mut csv = Csv::new(out, keys.chain([work.as_str(), "tasks", "uncosted_tasks"]))?;
    break_down(context, query, &resource, |groups| {
        let named = |(key, sum): &(u128, Sum)| {
            Ok(((sum.loss.score(), key_names(context, query, *key)?), *sum))
        };
        let mut rows = groups.sums.iter().map(named).collect::<Result<Vec<_>>>()?;
        rows.sort_unstable_by(|a, b| in_order(&a.0, &b.0));
        for ((_, names), sum) in rows {
            for (key, name) in query.by.iter().zip(&names) {
                match key {
                    Key::Hour => csv.optional(name.parse::<u8>().ok())?,
                    _ => csv.text(name)?,
                }
            }
            csv.hours(&resource, sum.loss.work)?;
            csv.value(sum.loss.tasks)?;
            csv.value(sum.uncosted_tasks)?;
            csv.end_line()?;
        }
        Ok(())
    })?;
    Ok(csv.finish()?)
}

/// What a breakdown finds beside its rows.
struct Found {
    total: Sum,
    without_what_ifs: Option<Sum>,
    resources: LostResources,
}

fn break_down(
    context: &Context<'_>,
    query: &Query,
    resource: &str,
    finish: impl FnMut(Part<Sum>) -> Result<()>,
) -> Result<Found> {
    let filter = Filter::new(context, &Query { runtime_below: None, ..query.clone() })?;
    let of_victim = Filter::new(
        context,
        &Query {
            victim_tenant: query.tenant.clone(),
            victim_job: query.job.clone(),
            ..Query::default()
        },
    )?;
    let short_runs =
        Filter::new(context, &Query { runtime_below: query.runtime_below, ..Query::default() })?;
    let has_what_ifs = query.runtime_below.or(query.checkpoint_every).is_some();
    let interval = query.checkpoint_every.map(|interval| interval.as_secs_f64());
    let (mut amounts, mut keys) = (Amounts::of(context, resource)?, Keys::new(context, query)?);
    let layout = keys;
    let mut found = Found {
        total: Sum::default(),
        without_what_ifs: has_what_ifs.then(Sum::default),
        resources: LostResources::default(),
    };
    let add = |groups: &mut Groups<Sum>, pack: &Pack<'_>, indexes: &mut Vec<usize>| {
        filter.thin_out(pack, indexes);
        of_victim.thin_out(pack, indexes);
        if indexes.is_empty() {
            return Ok(());
        }
        let (amounts, is_first) = (amounts.read(pack), groups.is_first());
        found.resources.note(pack, indexes);
        if let Some(total) = found.without_what_ifs.as_mut().filter(|_| is_first) {
            for &index in &*indexes {
                total.add(Loss::of(pack, index, amounts), pack.uncosted_tasks(index));
            }
        }
        short_runs.thin_out(pack, indexes);
        for &index in &*indexes {
            let loss = match interval {
                Some(interval) => with_checkpoints(pack, index, amounts, interval),
                None => Loss::of(pack, index, amounts),
            };
            if let Some(sum) = groups.of(keys.of(pack, index)) {
                sum.add(loss, pack.uncosted_tasks(index));
            }
            if is_first {
                found.total.add(loss, pack.uncosted_tasks(index));
            }
        }
        Ok(())
    };
    let excludes = |bounds, key| layout.excludes(bounds, key);
    context.grouping(context.window(query)?).sum_by_any_key(excludes, add, finish)?;
    Ok(found)
}

/// A victim whose runtime is not known keeps its cost.
fn with_checkpoints(pack: &Pack<'_>, index: usize, amounts: &[f64], interval: f64) -> Loss {
    let loss = Loss::of(pack, index, amounts);
    match (pack.lost(index), pack.runtime(index).map(|runtime| runtime % interval)) {
        (Some(lost), Some(unsaved)) if unsaved < lost => {
            let work = match pack.kind(index) {
                Kind::Task => amounts[index] * (unsaved * loss.tasks as f64),
                _ => loss.work * unsaved / lost,
            };
            Loss { work, ..loss }
        }
        _ => loss,
    }
}

/// Gives each victim the key of its row. A day is held as the digits of its date.
#[derive(Clone, Copy)]
struct Keys<'q> {
    by: &'q [Key],
    zone: &'q TimeZone,
    /// The last quarter hour that was looked up, and the local time at its start.
    quarter: Option<(u64, civil::DateTime)>,
    /// If the query ties a victim's job to a preemptor's: the key that an unpaired balance must
    /// not name, and the name that it has instead.
    unpaired: Option<(Key, NameId)>,
}

impl<'q> Keys<'q> {
    fn new(context: &'q Context<'_>, query: &'q Query) -> Result<Keys<'q>> {
        let has = |key| query.by.contains(&key);
        let of_one_job = query.job.is_some() || query.victim_job.is_some();
        let hidden = match (has(Key::Job), has(Key::PreemptorJob)) {
            (by_job, true) if by_job || of_one_job => Some(Key::PreemptorJob),
            (true, false) if query.preemptor_job.is_some() => Some(Key::Job),
            _ => None,
        };
        let unpaired = hidden.zip(Some(context.number_of(OTHER)?));
        Ok(Keys { by: &query.by, zone: context.zone(query), quarter: None, unpaired })
    }

    #[inline]
    fn of(&mut self, pack: &Pack<'_>, index: usize) -> u128 {
        let mut names = [0; Key::MOST];
        for (name, &key) in names.iter_mut().zip(self.by) {
            *name = match (key.dimension(), self.unpaired) {
                (_, Some((hidden, other)))
                    if hidden == key && pack.kind(index) == Kind::UnpairedBalance =>
                {
                    other
                }
                (Some(dimension), _) => pack.name(dimension, index),
                (None, _) => match self.local(pack.time(index)) {
                    local if key == Key::Hour => local.hour() as NameId,
                    local => digits(local),
                },
            };
        }
        join(names)
    }

    /// Whether no victim within the bounds has this key.
    fn excludes(&self, bounds: Bounds, key: u128) -> bool {
        self.by.iter().zip(split::<{ Key::MOST }>(key)).any(|(key, value)| match key {
            // Clocks may have gone back over midnight just before the latest of those victims.
            Key::Day => {
                value > digits(self.zone.to_datetime(bounds.latest.plus(A_DAY).timestamp()))
            }
            Key::Hour => false,
            _ => value > bounds.highest_name && self.unpaired != Some((*key, value)),
        })
    }

    /// No zone's hour changes within a quarter hour of UTC.
    fn local(&mut self, time: Time) -> civil::DateTime {
        let quarter = time.0 / 900_000;
        match self.quarter {
            Some((known, local)) if known == quarter => local,
            _ => {
                let start = Time(quarter * 900_000).timestamp();
                self.quarter.insert((quarter, self.zone.to_datetime(start))).1
            }
        }
    }
}

fn digits(time: civil::DateTime) -> NameId {
    time.year() as NameId * 10_000 + time.month() as NameId * 100 + time.day() as NameId
}

/// As text that sorts in the keys' own order.
fn key_names(context: &Context<'_>, query: &Query, key: u128) -> Result<[String; Key::MOST]> {
    let mut names = <[String; Key::MOST]>::default();
    for ((name, key), value) in names.iter_mut().zip(&query.by).zip(split::<{ Key::MOST }>(key)) {
        *name = match key {
            Key::Day => format!("{}-{:02}-{:02}", value / 10_000, value / 100 % 100, value % 100),
            Key::Hour => format!("{value:02}"),
            _ if value == NO_NAME => OTHER.to_owned(),
            _ => context.history.name(value)?.to_string(),
        };
    }
    Ok(names)
}
