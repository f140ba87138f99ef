//! Jobs, ranked.

use schemars::JsonSchema;
use serde::Serialize;

use super::period::{Earliest, Period};
use super::rank::Top;
use super::totals::{JobTotals, Sums, is_destroyed_work};
use super::work::{Work, in_chosen_resource};
use super::{Query, Sort, scan};
use crate::metrics::Scope;
use crate::state::Reader;
use crate::time::Time;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Jobs {
    /// Over all the jobs that match. Each has a `since` of its own.
    pub period: Period,
    pub sort: Sort,
    /// The resource that `work` is measured in.
    pub resource: String,
    /// The resources in which these jobs, of any status, lost or destroyed work; at most 16.
    pub resources: Vec<String>,
    /// How many jobs match, listed or not.
    pub matched: u64,
    /// Largest first.
    pub jobs: Vec<JobTotals>,
}

pub fn jobs(state: &Reader, query: &Query, now: Time) -> Jobs {
    let searcher = query.searcher();
    let is_wanted = |names: [&str; 3]| {
        query.matches_job(names)
            && searcher.as_ref().is_none_or(|it| it.is_match(names[2]) || it.is_match(names[1]))
    };
    let rank = |resource: &str| {
        let mut ranking = Ranking::new(query.sort, query.limit());
        let (mut since, mut destroyed) = (Earliest::default(), Work::default());
        scan::each_row(state, &[Scope::Job], |row| {
            let names = row.names();
            if !is_wanted(names) {
                return;
            }
            let mut sums = Sums::default();
            row.each_series(|series| {
                sums.add(series, resource);
                if is_destroyed_work(series) {
                    destroyed.add(series);
                }
            });
            if query.status.is_none_or(|status| status == sums.placement.status()) {
                since.note(sums.since.0.unwrap_or(now));
                ranking.offer(names, &sums);
            }
        });
        Jobs {
            period: since.until(now),
            sort: query.sort,
            resource: resource.to_owned(),
            resources: destroyed.resources(),
            matched: ranking.top.offered,
            jobs: ranking.list(),
        }
    };
    in_chosen_resource(query, rank, |jobs| jobs.resources.first())
}

pub(super) struct Ranking {
    sort: Sort,
    top: Top<3, (f64, f64), Sums>,
}

impl Ranking {
    pub fn new(sort: Sort, limit: usize) -> Ranking {
        Ranking { sort, top: Top::new(limit) }
    }

    pub fn offer(&mut self, names: [&str; 3], sums: &Sums) {
        self.top.offer(sums.score(self.sort), names, || *sums);
    }

    pub fn list(self) -> Vec<JobTotals> {
        self.top.ranked().map(|(_, names, sums)| sums.named(names)).collect()
    }
}
