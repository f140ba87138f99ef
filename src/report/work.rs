//! Work, in resource-seconds. Amounts of different resources are never added together.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use foldhash::HashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::{Context, Query, Result};
use crate::history::{NameId, Pack};

/// These are listed before all others, in this order.
pub(super) const FIRST_RESOURCES: [&str; 5] =
    ["cpu", "cpu_mhz", "gpu", "memory_bytes", "disk_bytes"];
pub(super) const LISTED_RESOURCES: usize = 16;

/// Resource-seconds by resource: at most 16, the usual ones first.
#[derive(Clone, Debug, Default, JsonSchema)]
pub struct Work(#[schemars(with = "BTreeMap<String, f64>")] Vec<(String, f64)>);

impl Serialize for Work {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// The order that resources are listed in, and so the choice of a default: the usual ones, and
/// then the rest by name.
pub fn order(resource: &str) -> (usize, &str) {
    let position = FIRST_RESOURCES.iter().position(|usual| *usual == resource);
    (position.unwrap_or(FIRST_RESOURCES.len()), resource)
}

/// Resource-hours, or GiB-hours for a resource in bytes.
pub fn in_hours(resource: &str, resource_seconds: f64) -> f64 {
    let unit = if resource.ends_with("_bytes") { f64::from(1 << 30) } else { 1.0 };
    resource_seconds / (unit * 3600.0)
}

impl Work {
    /// A resource that is pushed off the list never comes back, so each listed sum is whole.
    pub(super) fn add(&mut self, resource: &str, amount: f64) {
        if let Some((_, sum)) = self.0.iter_mut().find(|(known, _)| known == resource) {
            *sum += amount;
        } else if amount > 0.0 {
            let place = order(resource);
            let position = self.0.partition_point(|(known, _)| order(known) < place);
            if position < LISTED_RESOURCES {
                self.0.insert(position, (resource.to_owned(), amount));
                self.0.truncate(LISTED_RESOURCES);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(resource, amount)| (resource.as_str(), *amount))
    }

    pub fn of(&self, resource: &str) -> f64 {
        self.iter().find(|(known, _)| *known == resource).map_or(0.0, |(_, amount)| amount)
    }

    pub(super) fn resources(&self) -> Vec<String> {
        self.0.iter().map(|(resource, _)| resource.clone()).collect()
    }
}

/// How much of one resource each victim of a pack held.
pub(super) struct Amounts {
    resource: NameId,
    by_index: Vec<f64>,
}

impl Amounts {
    pub fn of(context: &Context<'_>, resource: &str) -> Result<Amounts> {
        Ok(Amounts { resource: context.number_of(resource)?, by_index: Vec::new() })
    }

    pub fn read(&mut self, pack: &Pack<'_>) -> &[f64] {
        self.by_index.clear();
        self.by_index.resize(pack.victims(), 0.0);
        for held in pack.resources().iter().filter(|held| held.resource == self.resource) {
            held.iter().for_each(|(index, amount)| self.by_index[index] = amount);
        }
        &self.by_index
    }
}

/// Finds the resources in which some victims lost work.
#[derive(Default)]
pub(super) struct LostResources(HashSet<NameId>);

impl LostResources {
    /// `indexes` are in order.
    pub fn note(&mut self, pack: &Pack<'_>, indexes: &[usize]) {
        let lost_work = |(index, amount): (usize, f64)| {
            amount > 0.0 && indexes.binary_search(&index).is_ok() && pack.lost_factor(index) > 0.0
        };
        for held in pack.resources() {
            if !indexes.is_empty() && !self.0.contains(&held.resource) && held.iter().any(lost_work)
            {
                self.0.insert(held.resource);
            }
        }
    }

    /// The first 16.
    pub fn names(&self, context: &Context<'_>) -> Result<Vec<String>> {
        let mut first = Work::default();
        for resource in &self.0 {
            first.add(&context.history.name(*resource)?, 1.0);
        }
        Ok(first.resources())
    }
}

/// Makes a report in the resource that was asked for, or else in the first of those that it finds
/// work was lost in. That is nearly always the first usual one that the history knows, so that is
/// tried first and one scan is enough.
pub(super) fn in_chosen_resource<Report>(
    context: &Context<'_>,
    query: &Query,
    make: impl Fn(&str) -> Result<Report>,
    first_found: impl Fn(&Report) -> Option<&String>,
) -> Result<Report> {
    if let Some(resource) = &query.resource {
        return make(resource);
    }
    let mut likely = FIRST_RESOURCES[0];
    for resource in FIRST_RESOURCES.into_iter().rev() {
        if context.history.find(resource)?.is_some() {
            likely = resource;
        }
    }
    let report = make(likely)?;
    match first_found(&report) {
        Some(found) if found != likely => make(found),
        _ => Ok(report),
    }
}

/// What preemption destroyed.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
pub struct Loss {
    /// Resource-seconds, of the report's `resource`.
    pub work: f64,
    /// Tasks preempted, whatever resources they had.
    pub tasks: u64,
    /// Whether the cost of any of them is known, in any resource.
    #[serde(skip)]
    pub has_cost: bool,
}

impl Loss {
    /// Of one victim. `amounts` come from [`Amounts::read`].
    #[inline]
    pub(super) fn of(pack: &Pack<'_>, index: usize, amounts: &[f64]) -> Loss {
        let (work, tasks) = (amounts[index] * pack.lost_factor(index), pack.tasks(index));
        Loss { work, tasks, has_cost: work > 0.0 || pack.uncosted_tasks(index) < tasks }
    }

    pub(super) fn score(self) -> (f64, f64) {
        (self.work, self.tasks as f64)
    }

    /// What is left of it, without the crumbs that come of adding floats in another order.
    pub fn less(self, part: Loss) -> Loss {
        let work = Some(self.work - part.work).filter(|left| *left > self.work * 1e-9);
        Loss { work: work.unwrap_or(0.0), tasks: self.tasks.saturating_sub(part.tasks), ..self }
    }

    pub fn is_nothing(&self) -> bool {
        self.work == 0.0 && self.tasks == 0
    }

    /// `None` if tasks were lost, and the cost of none is known.
    pub fn known_work(&self) -> Option<f64> {
        (self.has_cost || self.tasks == 0).then_some(self.work)
    }
}

impl AddAssign for Loss {
    #[inline]
    fn add_assign(&mut self, more: Loss) {
        self.work += more.work;
        self.has_cost |= more.has_cost;
        self.tasks = self.tasks.saturating_add(more.tasks);
    }
}

/// The table keeps whole numbers as floats, which can pass the largest integer.
pub(super) fn add_saturating(sum: &mut u64, more: f64) {
    *sum = sum.saturating_add(more as u64);
}
