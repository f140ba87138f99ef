//! Work, in resource-seconds. Amounts of different resources are never added together.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::Query;
use super::scan::Row;
use crate::metrics::{Family, Label, SeriesView, USUAL_RESOURCES};

const LISTED_RESOURCES: usize = 16;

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
fn order(resource: &str) -> (usize, &str) {
    let position = USUAL_RESOURCES.iter().position(|usual| *usual == resource);
    (position.unwrap_or(USUAL_RESOURCES.len()), resource)
}

impl Work {
    /// A resource that is pushed off the list never comes back, so each listed sum is whole.
    pub(super) fn add(&mut self, series: SeriesView<'_>) {
        let (resource, amount) = (series.label(Label::Resource), series.value());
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

    pub(super) fn first(&self) -> Option<&String> {
        self.0.first().map(|(resource, _)| resource)
    }

    pub(super) fn resources(self) -> Vec<String> {
        self.0.into_iter().map(|(resource, _)| resource).collect()
    }
}

/// Makes a report in the resource that was asked for, or else in the first of those that it finds
/// work was lost in. That is nearly always `cpu`, so it is tried first and one scan is enough.
pub(super) fn in_chosen_resource<Report>(
    query: &Query,
    make: impl Fn(&str) -> Report,
    first_found: impl Fn(&Report) -> Option<&String>,
) -> Report {
    let report = make(query.resource.as_deref().unwrap_or(USUAL_RESOURCES[0]));
    match first_found(&report) {
        Some(found) if query.resource.is_none() && found != USUAL_RESOURCES[0] => make(found),
        _ => report,
    }
}

/// What preemption destroyed.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, JsonSchema)]
pub struct Loss {
    /// Resource-seconds, of the report's `resource`.
    pub work: f64,
    /// Tasks preempted, whatever resources they had.
    pub tasks: u64,
}

impl Loss {
    /// All of a row of tenants or of a pair of jobs.
    pub(super) fn of(row: Row<'_>, resource: &str) -> Loss {
        let mut loss = Loss::default();
        row.each_series(|series| loss.add(series, resource));
        loss
    }

    pub(super) fn add(&mut self, series: SeriesView<'_>, resource: &str) {
        match series.family() {
            Family::PreemptedTasks
            | Family::PreemptorTasks
            | Family::FlowTasks
            | Family::PairTasks => add_saturating(&mut self.tasks, series.value()),
            Family::PreemptedResourceSeconds
            | Family::PreemptorResourceSeconds
            | Family::FlowResourceSeconds
            | Family::PairResourceSeconds
                if series.label(Label::Resource) == resource =>
            {
                self.work += series.value()
            }
            _ => {}
        }
    }

    /// What is left of it, without the crumbs that come of adding floats in another order.
    pub(super) fn less(self, part: Loss) -> Loss {
        let work = Some(self.work - part.work).filter(|left| *left > self.work * 1e-9);
        Loss { work: work.unwrap_or(0.0), tasks: self.tasks.saturating_sub(part.tasks) }
    }

    pub fn is_nothing(&self) -> bool {
        *self == Loss::default()
    }
}

impl AddAssign for Loss {
    fn add_assign(&mut self, more: Loss) {
        self.work += more.work;
        self.tasks = self.tasks.saturating_add(more.tasks);
    }
}

/// The table keeps whole numbers as floats, which can pass the largest integer.
pub(super) fn add_saturating(sum: &mut u64, more: f64) {
    *sum = sum.saturating_add(more as u64);
}
