//! What waits now: each job's pods that want a node, and those that Kueue has not let it create.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::Tracker;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::JobName;
use crate::source::kubernetes::reasons::{GATED, QUEUED};
use crate::source::kubernetes::state::{Level, PodState, WorkloadOfOwner, WorkloadState};
use crate::time::Time;

/// A pod or a Workload. One whose pods exist behind a gate has no tasks, and only gives the reason.
#[derive(PartialEq)]
struct Waiter {
    tasks: u32,
    since: Option<Time>,
    reason: String,
}

/// An index of the records of all that waits, so that a job's level needs no search.
#[derive(Default)]
pub struct Queue {
    /// By the key of their job, and then by their own.
    waiters: BTreeMap<(Key, Key), Waiter>,
    job_of: HashMap<Key, Key>,
    /// The tenant and the name of each job that has waiters.
    names: HashMap<Key, (String, String)>,
    /// The jobs whose level may differ from the one that was last sent.
    changed: BTreeSet<Key>,
    /// Those whose level is sent even if it is the same, as it may have expired meanwhile.
    unconfirmed: BTreeSet<Key>,
}

fn key_of(job: &JobName) -> Key {
    Key::named("job", &job.tenant, &job.job)
}

impl Queue {
    fn set(&mut self, key: Key, job: JobName, waiter: Waiter) {
        let job_key = key_of(&job);
        if self.waiters.get(&(job_key, key)) != Some(&waiter) {
            self.remove(key);
            self.waiters.insert((job_key, key), waiter);
            self.job_of.insert(key, job_key);
            self.names.insert(job_key, (job.tenant, job.job));
            self.changed.insert(job_key);
        }
    }

    fn remove(&mut self, key: Key) {
        if let Some(job) = self.job_of.remove(&key) {
            self.waiters.remove(&(job, key));
            self.changed.insert(job);
        }
    }

    fn of_job(&self, job: Key) -> impl Iterator<Item = &Waiter> {
        self.waiters.range((job, Key([0; 8]))..=(job, Key([u8::MAX; 8]))).map(|(_, waiter)| waiter)
    }

    /// The pods and Workloads in a slice of the records that wait.
    pub fn keys_in(&self, slice: u8) -> Vec<Key> {
        self.job_of.keys().filter(|key| key.0[0] == slice).copied().collect()
    }

    pub fn send_again(&mut self, job: Key) {
        self.changed.insert(job);
        self.unconfirmed.insert(job);
    }

    pub fn take_changed(&mut self) -> BTreeSet<Key> {
        std::mem::take(&mut self.changed)
    }
}

impl Tracker<'_> {
    pub(super) fn queue_pod(&mut self, key: Key, pod: &PodState) {
        if !pod.is_pending() {
            return self.queue.remove(key);
        }
        let reason = if pod.wait_reason.is_empty() { &pod.event_reason } else { &pod.wait_reason };
        let waiter = Waiter { tasks: 1, since: pod.created, reason: reason.clone() };
        self.queue.set(key, self.resolve(pod.job.clone()), waiter);
        // Its own Workload may have come first, when the job's name was not known yet.
        if pod.links.waits_behind_gate
            && let Some(WorkloadOfOwner(name)) = self.records.find(key)
            && let Some(workload) = self.records.find::<WorkloadState>(name)
        {
            self.queue_workload_of(pod.job.clone(), name, &workload);
        }
    }

    pub(super) fn queue_workload(&mut self, key: Key, workload: &WorkloadState) {
        let pod = workload
            .owner
            .filter(|_| workload.waiting.is_some())
            .and_then(|it| self.job_of_pod(it));
        self.queue_workload_of(pod.unwrap_or_else(|| workload.job.clone()), key, workload);
    }

    fn queue_workload_of(&mut self, job: JobName, key: Key, workload: &WorkloadState) {
        let Some((tasks, reason)) = workload.waiting.clone() else { return self.queue.remove(key) };
        self.queue.set(key, self.resolve(job), Waiter { tasks, since: workload.queued, reason });
    }

    /// A job that was refused must be told to wait no more, even if its whole wait was read in one
    /// go and no level was ever sent. Otherwise it would pass for one that still tries.
    pub(super) fn owe_level(&mut self, job: JobName) {
        let job = self.resolve(job);
        let key = key_of(&job);
        if self.records.get::<Level>(key).is_none() {
            self.records.put(key, Level { tenant: job.tenant, job: job.job, ..Level::default() });
            self.queue.changed.insert(key);
        }
    }

    /// Sends a job's level, if it is not the one that was sent last.
    pub(super) fn send_level(&mut self, job: Key) {
        let (sent, level) = (self.records.get::<Level>(job), self.level(job));
        if !self.queue.unconfirmed.remove(&job) && level == sent {
            return;
        }
        match (level, sent) {
            (Some(level), _) => {
                self.push_level(&level);
                self.records.put(job, level);
            }
            (None, Some(Level { tenant, job: name, .. })) => {
                self.push_level(&Level { tenant, job: name, ..Level::default() });
                self.records.remove::<Level>(job);
            }
            (None, None) => {}
        }
    }

    /// Its reason is that of the task that has waited longest, among those that a scheduler has refused.
    fn level(&mut self, job: Key) -> Option<Level> {
        if self.queue.of_job(job).next().is_none() {
            self.queue.names.remove(&job);
        }
        let vagueness =
            |reason: &str| [QUEUED, GATED, ""].iter().position(|vague| *vague == reason);
        let told = self.queue.of_job(job).min_by_key(|it| (vagueness(&it.reason), it.since))?;
        let waiters = || self.queue.of_job(job).filter(|waiter| waiter.tasks > 0);
        let (tenant, name) = self.queue.names.get(&job)?.clone();
        Some(Level {
            tenant,
            job: name,
            tasks: waiters().map(|waiter| waiter.tasks).reduce(u32::saturating_add)?,
            since: waiters().filter_map(|waiter| waiter.since).min(),
            reason: told.reason.clone(),
        })
    }
}
