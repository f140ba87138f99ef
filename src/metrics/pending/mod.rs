//! What waits now: for each job, the latest level that a `pending` event gave.
//!
//! A level belongs to the job's *origin*, a hash of its names before they were rewritten or folded.
//! So the levels of jobs that end up under one name add up, and do not overwrite each other.
//! A level of 0 is kept for a while too, so that an older event cannot bring a wait back.

mod update;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included, Unbounded};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub use update::PendingChange;

use super::{Limits, OTHER};
use crate::key;
use crate::time::Time;

pub struct Gauge {
    pub name: &'static str,
    pub help: &'static str,
    pub(super) value: fn(&JobLevel<'_>) -> f64,
}

/// They have the labels of [`Scope::Job`](super::Scope::Job).
pub const GAUGES: [Gauge; 2] = [
    Gauge {
        name: "sched_pending_tasks",
        help: "Tasks of this job that wait now. The series goes when none does.",
        value: |job| job.tasks as f64,
    },
    Gauge {
        name: "sched_pending_since_timestamp_seconds",
        help: "When the longest-waiting of this job's tasks began to wait.",
        value: |job| job.since.0 as f64 / 1e3,
    },
];

pub struct PendingLevels {
    limits: Limits,
    /// By origin.
    levels: BTreeMap<u64, Level>,
    /// The job's key and the origin of each level: first of those at 0, then of those that wait.
    by_job: [BTreeSet<(Box<[u8]>, u64)>; 2],
    /// By the key of a source's name and a scheduler's.
    senders: BTreeMap<Box<[u8]>, Sender>,
    bytes: usize,
    /// The levels that the commit under way will store, by origin, the memory that they add, and
    /// how many of them begin to wait.
    staged: HashMap<u64, Level>,
    staged_bytes: usize,
    staged_waits: usize,
    staged_senders: BTreeSet<Box<[u8]>>,
    /// When a level last found no room, on the steady clock.
    last_dropped: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Level {
    job_key: Box<[u8]>,
    source: Box<str>,
    tasks: u32,
    since: Time,
    reason: Box<str>,
    /// When it was true.
    time: Time,
    /// When it came, on the steady clock.
    arrived: Time,
}

struct Sender {
    levels: usize,
    /// On the steady clock.
    last_heard: Time,
}

/// The sum of the levels under one job's name.
#[derive(Clone, Copy, Debug)]
pub struct JobLevel<'a> {
    /// Of its scheduler, tenant and job.
    pub key: &'a [u8],
    /// With 0, `since` and `reason` mean nothing.
    pub tasks: u64,
    /// When its longest wait began, and the reason for that one.
    pub since: Time,
    pub reason: &'a str,
    /// The time of its latest `pending` event.
    pub time: Time,
}

impl<'a> JobLevel<'a> {
    pub fn names(&self) -> [&'a str; 3] {
        key::names(self.key)
    }

    fn of(level: &'a Level) -> JobLevel<'a> {
        let Level { job_key, tasks, since, reason, time, .. } = level;
        JobLevel { key: job_key, tasks: (*tasks).into(), since: *since, reason, time: *time }
    }

    fn plus(self, other: JobLevel<'a>) -> JobLevel<'a> {
        let longest = if other.since < self.since { other } else { self };
        JobLevel { tasks: self.tasks + other.tasks, time: self.time.max(other.time), ..longest }
    }
}

impl PendingLevels {
    pub fn new(limits: Limits) -> PendingLevels {
        PendingLevels {
            limits,
            levels: BTreeMap::new(),
            by_job: Default::default(),
            senders: BTreeMap::new(),
            bytes: 0,
            staged: HashMap::default(),
            staged_bytes: 0,
            staged_waits: 0,
            staged_senders: BTreeSet::new(),
            last_dropped: None,
        }
    }

    /// `None` if no `pending` event of the job is remembered. Its `tasks` are 0 if one has said
    /// that nothing waits.
    pub fn of_job(&self, names: [&str; 3]) -> Option<JobLevel<'_>> {
        let key = key::join(names);
        self.sum(true, &key).or_else(|| self.sum(false, &key))
    }

    pub fn is_waiting(&self, job_key: &[u8]) -> bool {
        !self.by_job[1].is_empty() && self.levels_of(true, job_key).next().is_some()
    }

    /// The jobs that wait, in the order of their keys. A long read can let go of the lock, and
    /// carry on after the last key that it saw.
    pub fn waiting_after<'a>(
        &'a self,
        key: Option<&[u8]>,
    ) -> impl Iterator<Item = JobLevel<'a>> + use<'a> {
        let from = key.map_or(Unbounded, |key| Excluded((Box::from(key), u64::MAX)));
        let waiting = self.by_job[1].range((from, Unbounded));
        let mut levels = waiting.map(|(_, origin)| JobLevel::of(&self.levels[origin])).peekable();
        std::iter::from_fn(move || {
            let mut job = levels.next()?;
            while let Some(more) = levels.next_if(|next| next.key == job.key) {
                job = job.plus(more);
            }
            Some(job)
        })
    }

    /// Whether a job of this tenant may wait although it has no level under its own name.
    pub fn may_have_folded(&self, scheduler: &str, tenant: &str) -> bool {
        self.last_dropped.is_some() || self.is_waiting(&key::join([scheduler, tenant, OTHER]))
    }

    /// The lines of the gauges in a scrape.
    pub fn lines(&self) -> usize {
        let keys = || self.by_job[1].iter().map(|(key, _)| key);
        let repeats = keys().zip(keys().skip(1)).filter(|(key, next)| key == next).count();
        GAUGES.len() * (self.by_job[1].len() - repeats)
    }

    fn sum(&self, is_waiting: bool, job_key: &[u8]) -> Option<JobLevel<'_>> {
        self.levels_of(is_waiting, job_key).map(JobLevel::of).reduce(JobLevel::plus)
    }

    fn levels_of<'a>(
        &'a self,
        is_waiting: bool,
        job_key: &[u8],
    ) -> impl Iterator<Item = &'a Level> + use<'a> {
        let key = Box::<[u8]>::from(job_key);
        let range = (Included((key.clone(), 0)), Included((key, u64::MAX)));
        self.by_job[usize::from(is_waiting)].range(range).map(|(_, origin)| &self.levels[origin])
    }
}
