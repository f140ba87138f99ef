//! Turning the totals of a store of format 1 into balances.
//!
//! That store kept four sets of totals, each of which forgot at its own pace: what jobs lost, what
//! they caused, and the same by pair of jobs and by pair of tenants. The history keeps one set, so
//! the balances are chosen to be at least each of the four. A pair's total becomes a balance as it
//! is. What is then left between two tenants is shared out among those of their jobs that still
//! lack something, and the rest goes to the job `(other)`.

use std::collections::BTreeMap;

use crate::history::{Kind, UNKNOWN};
use crate::time::Time;

const OTHER: &str = "(other)";
/// A remainder below this share of its total comes of adding floats in another order.
const ROUNDING: f64 = 1e-9;

/// A tenant and a job.
pub(super) type Job = [String; 2];
/// The victim's job and the preemptor's.
pub(super) type Pair = [Job; 2];

pub(super) fn owned(names: [&str; 2]) -> [String; 2] {
    names.map(str::to_owned)
}

#[derive(Clone, Copy, Default)]
pub(super) struct Total {
    pub whole: f64,
    /// What is already in the history.
    taken: f64,
    pub since: Option<Time>,
}

impl Total {
    pub fn add(&mut self, value: f64, created: Time) {
        self.whole += value;
        self.since = Some(self.since.map_or(created, |since| since.min(created)));
    }

    /// A job that expired and came back has totals that began after some of its preemptions.
    pub fn take_listed(&mut self, amount: f64, received: Time) {
        if self.since <= Some(received) {
            self.taken += amount;
        }
    }

    pub fn take_up_to(&mut self, most: f64) -> f64 {
        let amount = self.left().min(most);
        self.taken += amount;
        amount
    }

    fn left(&self) -> f64 {
        Some(self.whole - self.taken).filter(|left| *left > self.whole * ROUNDING).unwrap_or(0.0)
    }
}

/// One scheduler's totals of tasks, or of work in one resource.
#[derive(Default)]
pub(super) struct Book {
    pub lost: BTreeMap<Job, Total>,
    pub caused: BTreeMap<Job, Total>,
    pub pairs: BTreeMap<Pair, Total>,
    /// By the victim's tenant and the preemptor's.
    pub flows: BTreeMap<[String; 2], Total>,
}

impl Book {
    /// The totals that a preemption between the two counts in.
    pub fn totals_of(
        &mut self,
        pair @ [victim, preemptor]: &Pair,
    ) -> impl Iterator<Item = &mut Total> {
        let totals = [
            self.lost.get_mut(victim),
            self.caused.get_mut(preemptor),
            self.pairs.get_mut(pair),
            self.flows.get_mut(&[victim[0].clone(), preemptor[0].clone()]),
        ];
        totals.into_iter().flatten()
    }

    /// Returns a time that it cannot have happened before.
    fn take(&mut self, pair: &Pair, amount: f64) -> Option<Time> {
        let take = |total: &mut Total| {
            let since = total.since.filter(|_| total.left() > 0.0);
            total.taken += amount;
            since
        };
        self.totals_of(pair).filter_map(take).max()
    }

    /// Gives `enter` balances that leave nothing of any total.
    pub fn settle(&mut self, mut enter: impl FnMut(Kind, &Pair, f64, Option<Time>)) {
        let mut transfer = |book: &mut Book, kind, pair: Pair, amount| {
            let since = book.take(&pair, amount);
            enter(kind, &pair, amount, since);
        };
        for (pair, amount) in unsettled(&self.pairs) {
            transfer(self, Kind::Balance, pair, amount);
        }
        let (mut victims, mut preemptors) = (by_tenant(&self.lost), by_tenant(&self.caused));
        for (tenants, _) in unsettled(&self.flows) {
            while let left @ f64::MIN_POSITIVE.. = self.flows[&tenants].left() {
                let (victim, lacks) = next_job(&mut victims, &self.lost, &tenants[0]);
                let (preemptor, owes) = next_job(&mut preemptors, &self.caused, &tenants[1]);
                transfer(
                    self,
                    Kind::UnpairedBalance,
                    [victim, preemptor],
                    left.min(lacks).min(owes),
                );
            }
        }
        // Jobs have more than their tenants only where the series limit folded the tenants' series.
        let mut preemptors = unsettled(&self.caused);
        for (victim, _) in unsettled(&self.lost) {
            while let left @ f64::MIN_POSITIVE.. = self.lost[&victim].left() {
                preemptors.pop_if(|(job, _)| self.caused[job].left() == 0.0);
                let (preemptor, owes) = match preemptors.last() {
                    Some((job, _)) => (job.clone(), self.caused[job].left()),
                    None => (owned([OTHER; 2]), f64::INFINITY),
                };
                transfer(self, Kind::UnpairedBalance, [victim.clone(), preemptor], left.min(owes));
            }
        }
        for (preemptor, amount) in unsettled(&self.caused) {
            transfer(self, Kind::UnpairedBalance, [owned([OTHER; 2]), preemptor], amount);
        }
    }
}

fn unsettled<Key: Clone>(totals: &BTreeMap<Key, Total>) -> Vec<(Key, f64)> {
    let left = totals.iter().map(|(key, total)| (key, total.left()));
    left.filter(|(_, left)| *left > 0.0).map(|(key, left)| (key.clone(), left)).collect()
}

fn by_tenant(totals: &BTreeMap<Job, Total>) -> BTreeMap<String, Vec<Job>> {
    let mut jobs = BTreeMap::<String, Vec<Job>>::new();
    for (job, _) in unsettled(totals) {
        jobs.entry(job[0].clone()).or_default().push(job);
    }
    jobs
}

/// A job of the tenant and what is left of its total, or else `(other)`, which takes any amount.
fn next_job(
    jobs: &mut BTreeMap<String, Vec<Job>>,
    totals: &BTreeMap<Job, Total>,
    tenant: &str,
) -> (Job, f64) {
    if let Some(jobs) = jobs.get_mut(tenant) {
        while jobs.pop_if(|job| totals[job].left() == 0.0).is_some() {}
        if let Some(job) = jobs.last() {
            return (job.clone(), totals[job].left());
        }
    }
    (owned([tenant, if tenant == UNKNOWN { UNKNOWN } else { OTHER }]), f64::INFINITY)
}
