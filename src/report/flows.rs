//! Who preempts whom, by tenant.

use schemars::JsonSchema;
use serde::Serialize;

use super::period::{Earliest, Period};
use super::rank::Leaders;
use super::scan::{self, Row};
use super::{Loss, Query};
use crate::metrics::Scope;
use crate::state::Reader;
use crate::time::Time;

const LISTED_TENANTS: usize = 6;

/// What each tenant destroyed of each other's.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Flows {
    /// Tenants outlive their jobs, so this can differ from the report's.
    pub period: Period,
    /// The 6 tenants that destroyed the most. A last null stands for all the rest.
    pub preemptors: Vec<Option<String>>,
    /// The 6 tenants that lost the most. A last null stands for all the rest.
    pub victims: Vec<Option<String>>,
    /// A row for each of `preemptors`, with a cell for each of `victims`.
    pub cells: Vec<Vec<Loss>>,
}

/// The first of two scans, which picks the tenants to list.
pub(super) struct Tenants {
    preemptors: Leaders<1, Loss>,
    victims: Leaders<1, Loss>,
}

impl Tenants {
    pub fn new() -> Tenants {
        Tenants { preemptors: Leaders::new(LISTED_TENANTS), victims: Leaders::new(LISTED_TENANTS) }
    }

    pub fn add(&mut self, row: Row<'_>, resource: &str) {
        let ([_, preemptor, victim], loss) = (row.names(), Loss::of(row, resource));
        self.preemptors.add([preemptor], loss);
        self.victims.add([victim], loss);
    }

    pub fn flows(self, state: &Reader, query: &Query, resource: &str, now: Time) -> Flows {
        let (preemptors, victims) = (axis(self.preemptors), axis(self.victims));
        let mut cells = vec![vec![Loss::default(); victims.len()]; preemptors.len()];
        let mut since = Earliest::default();
        if !cells.is_empty() {
            scan::each_row(state, &[Scope::Flow], |row| {
                let [scheduler, preemptor, victim] = row.names();
                if query.matches_scheduler(scheduler)
                    && let Some(down) = position(&preemptors, preemptor)
                    && let Some(across) = position(&victims, victim)
                {
                    cells[down][across] += Loss::of(row, resource);
                    row.each_series(|series| since.note(series.created()));
                }
            });
        }
        Flows { period: since.until(now), preemptors, victims, cells }
    }
}

fn axis(tenants: Leaders<1, Loss>) -> Vec<Option<String>> {
    let rest = (tenants.distinct() > LISTED_TENANTS).then_some(None);
    tenants.ranked().map(|(_, [tenant])| Some(tenant)).chain(rest).collect()
}

fn position(axis: &[Option<String>], tenant: &str) -> Option<usize> {
    axis.iter().position(|listed| listed.as_ref().is_none_or(|listed| listed == tenant))
}
