//! The facts that carry a store of format 1 over: its latest preemptions, and opening balances.

mod book;

use std::collections::BTreeMap;

use serde::Deserialize;

use self::book::{Book, Job, Pair, Total, owned};
use super::facts::{Body, Decision, Finished, Victim, preemptor, raw};
use super::{Facts, Kind, UNKNOWN, Window};
use crate::key;
use crate::time::Time;

/// Whose total it is, by the values of the series' labels.
#[derive(Clone, Copy)]
pub enum Account<'a> {
    /// A scheduler, a tenant and a job.
    Lost([&'a str; 3]),
    Caused([&'a str; 3]),
    /// A scheduler, the victim's tenant and job, and the preemptor's.
    Pair([&'a str; 5]),
    /// A scheduler, the preemptor's tenant and the victim's.
    Flow([&'a str; 3]),
}

#[derive(Clone, Copy)]
pub enum Measure<'a> {
    Tasks,
    /// Of [`Account::Lost`].
    Uncosted,
    /// Of [`Account::Caused`].
    Decisions,
    /// Resource-seconds of this resource.
    Work(&'a str),
    /// Of [`Account::Lost`].
    Ended(&'a str),
}

/// One of the latest preemptions, as format 1 stored it.
#[derive(Deserialize)]
struct Listed<'a> {
    received: Time,
    unix_seconds: Option<f64>,
    scheduler: &'a str,
    tenant: &'a str,
    job: &'a str,
    count: u32,
    _victims_listed_or_not: u32,
    victims: Vec<ListedVictim<'a>>,
}

#[derive(Deserialize)]
struct ListedVictim<'a> {
    tenant: &'a str,
    job: &'a str,
    tier: &'a str,
    task: &'a str,
    runtime: Option<f64>,
    lost: Option<f64>,
    work: Vec<(&'a str, f64)>,
}

#[derive(Default)]
struct Scheduler {
    tasks: Book,
    work: BTreeMap<String, Book>,
    uncosted: BTreeMap<Job, Total>,
    decisions: BTreeMap<Job, Total>,
    /// By job and resource.
    ended: BTreeMap<(Job, String), Total>,
}

#[derive(Default)]
struct Balance {
    tasks: f64,
    work: Vec<(String, f64)>,
    since: Option<Time>,
}

/// Takes a store's totals and latest preemptions, in any order.
pub struct Opening {
    now: Time,
    oldest: Time,
    since: Time,
    schedulers: BTreeMap<String, Scheduler>,
    listed: Vec<Vec<u8>>,
}

impl Opening {
    /// Nothing is dated before `oldest`, so that the retention refuses none of it.
    pub fn new(now: Time, oldest: Time) -> Opening {
        Opening { now, oldest, since: now, schedulers: BTreeMap::new(), listed: Vec::new() }
    }

    /// Adds the value of a series, which began at `created`.
    pub fn total(&mut self, account: Account<'_>, measure: Measure<'_>, value: f64, created: Time) {
        self.since = self.since.min(created);
        let (Account::Lost([scheduler, ..])
        | Account::Caused([scheduler, ..])
        | Account::Pair([scheduler, ..])
        | Account::Flow([scheduler, ..])) = account;
        let totals = self.schedulers.entry(scheduler.to_owned()).or_default();
        let job = match account {
            Account::Lost([_, tenant, job]) | Account::Pair([_, tenant, job, ..]) => [tenant, job],
            Account::Caused([_, tenant, job]) => named_preemptor(tenant, job),
            Account::Flow([_, preemptor, victim]) => [victim, preemptor],
        };
        let job = owned(job);
        let book = match measure {
            Measure::Tasks => &mut totals.tasks,
            Measure::Work(resource) => totals.work.entry(resource.to_owned()).or_default(),
            Measure::Uncosted => {
                return totals.uncosted.entry(job).or_default().add(value, created);
            }
            Measure::Decisions => {
                return totals.decisions.entry(job).or_default().add(value, created);
            }
            Measure::Ended(resource) => {
                let key = (job, resource.to_owned());
                return totals.ended.entry(key).or_default().add(value, created);
            }
        };
        let total = match account {
            Account::Lost(_) => book.lost.entry(job).or_default(),
            Account::Caused(_) => book.caused.entry(job).or_default(),
            Account::Flow(_) => book.flows.entry(job).or_default(),
            Account::Pair([.., tenant, name]) => {
                book.pairs.entry([job, owned(named_preemptor(tenant, name))]).or_default()
            }
        };
        total.add(value, created);
    }

    /// Adds one of the latest preemptions, in its stored form. They come oldest first.
    pub fn preemption(&mut self, encoded: &[u8]) {
        self.listed.push(encoded.to_vec());
    }

    pub fn into_facts(mut self) -> Facts {
        let (mut facts, listed) = (Facts::new(self.now), std::mem::take(&mut self.listed));
        for listed in listed.iter().filter_map(|encoded| postcard::from_bytes(encoded).ok()) {
            self.enter_listed(listed, &mut facts);
        }
        for (name, totals) in std::mem::take(&mut self.schedulers) {
            self.enter_balances(&name, totals, &mut facts);
        }
        if !facts.is_empty() {
            let window = Window { from: self.date(Some(self.since)), to: self.now };
            facts.encode([self.now; 2], &Body::Opening(window), None);
        }
        facts
    }

    /// The facts are filed a moment after they are made, by when the retention has moved on.
    fn date(&self, time: Option<Time>) -> Time {
        let margin = Time(self.oldest.0 + self.now.0.saturating_sub(self.oldest.0) / 16);
        let earliest = if self.oldest == Time(0) { Time(0) } else { margin };
        time.unwrap_or(self.since).max(earliest).min(self.now)
    }

    fn enter_listed(&mut self, listed: Listed<'_>, facts: &mut Facts) {
        let Listed { received, scheduler, count, .. } = listed;
        self.since = self.since.min(received);
        let own_time = listed.unix_seconds.map(|seconds| Time((seconds * 1e3).round() as u64));
        let kept = own_time.filter(|time| *time <= received && self.date(Some(*time)) == *time);
        let time = kept.unwrap_or_else(|| self.date(Some(received)));
        let preemptor = named_preemptor(listed.tenant, listed.job);
        let mut decision = Decision::new(Kind::Total, preemptor.map(raw), count.into());
        decision.cause = raw(UNKNOWN);

        let totals = self.schedulers.entry(scheduler.to_owned()).or_default();
        let (preemptor, count) = (owned(preemptor), f64::from(count));
        let take = |total: Option<&mut Total>, amount| {
            total.into_iter().for_each(|total| total.take_listed(amount, received));
        };
        let take_all = |book: &mut Book, pair: &Pair, amount| {
            book.totals_of(pair).for_each(|total| total.take_listed(amount, received));
        };
        take(totals.decisions.get_mut(&preemptor), count);
        for ListedVictim { tenant, job, tier, task, runtime, lost, work } in listed.victims {
            let (pair, is_uncosted) = ([owned([tenant, job]), preemptor.clone()], work.is_empty());
            take_all(&mut totals.tasks, &pair, count);
            take(totals.uncosted.get_mut(&pair[0]).filter(|_| is_uncosted), count);
            for &(resource, amount) in &work {
                take_all(totals.work.entry(resource.to_owned()).or_default(), &pair, amount);
            }
            let [tenant, job, tier, node, task] = [tenant, job, tier, "", task].map(raw);
            let amounts = Vec::from_iter(work.into_iter().map(|(name, work)| (raw(name), work)));
            let victim =
                Victim { tenant, job, tier, node, task, runtime, lost, is_uncosted, amounts };
            decision.victims.push(victim);
        }
        let body = Body::Work { scheduler: raw(scheduler), lost: Some(decision), finished: None };
        facts.encode([time, received], &body, None);
    }

    fn enter_balances(&self, scheduler: &str, mut totals: Scheduler, facts: &mut Facts) {
        let mut enter = |since, lost, finished| {
            let body = Body::Work { scheduler: raw(scheduler), lost, finished };
            facts.encode([self.date(since), self.now], &body, None);
        };
        let mut balances = BTreeMap::<(Pair, Kind), Balance>::new();
        let books = totals.work.iter_mut().map(|(resource, book)| (Some(resource), book));
        for (resource, book) in [(None, &mut totals.tasks)].into_iter().chain(books) {
            book.settle(|kind, pair, amount, since| {
                let balance = balances.entry((pair.clone(), kind)).or_default();
                balance.since = balance.since.into_iter().chain(since).min();
                match (resource, balance.work.last_mut()) {
                    (None, _) => balance.tasks += amount,
                    (Some(resource), Some((last, work))) if last == resource => *work += amount,
                    (Some(resource), _) => balance.work.push((resource.clone(), amount)),
                }
            });
        }
        for (([victim, preemptor], kind), balance) in &balances {
            let uncosted =
                totals.uncosted.get_mut(victim).map_or(0.0, |it| it.take_up_to(balance.tasks));
            let work = balance.work.iter().map(|(resource, work)| (raw(resource), *work));
            for (tasks, is_uncosted, amounts) in
                [(balance.tasks - uncosted, false, work.collect()), (uncosted, true, Vec::new())]
            {
                if tasks == 0.0 && amounts.is_empty() {
                    continue;
                }
                let mut decision =
                    Decision::new(*kind, preemptor.each_ref().map(raw), tasks as u64);
                decision.cause = raw(UNKNOWN);
                let decisions = totals.decisions.get_mut(preemptor);
                decision.decisions = decisions.map_or(0.0, |it| it.take_up_to(tasks)) as u64;
                let [tenant, job] = victim.each_ref().map(raw);
                decision.victims.push(Victim {
                    tenant,
                    job,
                    is_uncosted,
                    amounts,
                    ..Victim::default()
                });
                enter(balance.since, Some(decision), None);
            }
        }
        for (([tenant, _], resource), total) in &totals.ended {
            enter(
                total.since,
                None,
                Some(Finished { tenant: raw(tenant), work: vec![(raw(resource), total.whole)] }),
            );
        }
    }
}

fn named_preemptor<'a>(tenant: &'a str, job: &'a str) -> [&'a str; 2] {
    preemptor(raw(tenant), raw(job)).map(|name| key::text(name))
}
