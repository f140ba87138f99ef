//! The records about things that several pods share: a job, a Workload, a group, a run or a node.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Eviction, Preemptor, SLACK, push_bounded};
use crate::source::Stored;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::JobName;
use crate::source::kubernetes::objects::workload::WorkloadSnapshot;
use crate::time::Time;

/// Pods look these lists up within a minute or so, so only the latest entries matter.
const MOST_ENTRIES: usize = 64;
const MOST_ADMISSIONS: usize = 8;

/// The evictions of one Workload, Job, pod group or pod name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evictions(pub Vec<Eviction>);

impl Evictions {
    pub fn add(&mut self, eviction: Eviction) {
        if !self.0.contains(&eviction) {
            push_bounded(&mut self.0, eviction, MOST_ENTRIES);
        }
    }
}

/// When the pods of one name were created, and when they were stopped if anything tells.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Departures(Vec<(Option<Time>, Option<Time>)>);

impl Departures {
    pub fn add(&mut self, created: Option<Time>, stopped: Option<Time>) {
        push_bounded(&mut self.0, (created, stopped), MOST_ENTRIES);
    }

    /// Whether the eviction can be about one of these pods.
    pub fn explain(&self, eviction: &Eviction) -> bool {
        self.0.iter().any(|(created, stopped)| {
            *created <= Some(eviction.at)
                && stopped.is_none_or(|at| eviction.deletion.contains(&at))
        })
    }
}

/// The victims of one run, oldest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Losses(pub Vec<Loss>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub pod: Key,
    pub node: Key,
    pub at: Time,
    /// When the victim ended, or else when its grace period does.
    pub gone: Time,
    pub preemptor: Preemptor,
}

impl Losses {
    pub fn set(&mut self, loss: Loss) {
        self.0.retain(|known| known.pod != loss.pod);
        self.0.push(loss);
        self.0.sort_by_key(|loss| (loss.at, loss.pod));
        self.0.drain(..self.0.len().saturating_sub(MOST_ENTRIES));
    }

    pub fn end(&mut self, pod: Key, gone: Time) {
        self.0.iter_mut().filter(|loss| loss.pod == pod).for_each(|loss| loss.gone = gone);
    }
}

/// The jobs for which one node is being cleared.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Nominations {
    pub last_eviction: Option<Time>,
    nominees: Vec<(Time, JobName)>,
}

impl Nominations {
    /// A nomination has no time. It is no earlier than the pod's wait began, and it follows the
    /// evictions that make room for it.
    pub fn add(&mut self, waiting_since: Time, job: JobName) {
        let nominee = (self.last_eviction.unwrap_or_default().max(waiting_since), job);
        if !self.nominees.contains(&nominee) {
            push_bounded(&mut self.nominees, nominee, MOST_ENTRIES);
        }
    }

    /// The job that was nominated at about that time, if only one was.
    pub fn only_one_at(&self, time: Time) -> Option<&JobName> {
        let near = time.minus(SLACK)..=time.plus(SLACK);
        let mut jobs = self.nominees.iter().filter(|(at, _)| near.contains(at)).map(|(_, job)| job);
        let first = jobs.next()?;
        jobs.all(|other| other.namespace == first.namespace && other.job == first.job)
            .then_some(first)
    }
}

/// The level of waiting tasks that was last sent for a job. It has 0 tasks while one is owed, and
/// is removed once 0 has been sent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub tenant: String,
    pub job: String,
    pub tasks: u32,
    pub since: Option<Time>,
    pub reason: String,
}

impl Stored for Level {}

/// The count that has been taken from an Event that is not about one pod's uid.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EventCount(pub u32);

/// The Workload of a Job, for pods that do not name theirs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkloadOfOwner(pub Key);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkloadState {
    pub uid: Option<Key>,
    pub owner: Option<Key>,
    pub job: JobName,
    /// When its present or latest wait began.
    pub queued: Option<Time>,
    /// While it waits: how many pods it would start that do not exist yet, and why it waits.
    pub waiting: Option<(u32, String)>,
    /// The hash of the message of its latest refusal.
    pub refusal: Option<Key>,
    pub last_preemption: Option<Time>,
    admissions: Vec<Admission>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Admission {
    pub at: Time,
    /// `None` if the beginning of the wait was not seen.
    pub waited: Option<Duration>,
    /// How many more pods can be among its first. Later ones replace others, and never queued.
    pub first_pods: u32,
}

impl WorkloadState {
    pub fn apply(&mut self, workload: &WorkloadSnapshot) {
        let is_new = |at: &Time| self.admissions.last().is_none_or(|last| last.at != *at);
        self.queued = workload.queued.or(self.queued);
        if let Some(at) = workload.admitted.filter(is_new) {
            let waited = self.queued.take().map(|queued| at.since(queued));
            let admission = Admission { at, waited, first_pods: workload.pods };
            push_bounded(&mut self.admissions, admission, MOST_ADMISSIONS);
        }
        if workload.admitted.is_some() {
            self.queued = None;
        }
        let pods = if workload.has_gated_pods { 0 } else { workload.pods };
        self.waiting = workload.is_waiting.then(|| (pods, workload.wait_reason.clone()));
        self.refusal = workload.refusal.as_ref().map(|(message, _)| *message);
        self.last_preemption =
            self.last_preemption.max(workload.preemption.as_ref().map(|it| it.at));
        self.owner = workload.owner;
    }

    /// The admission that let in a pod that was created at that time.
    pub fn admission_before(&mut self, created: Time) -> Option<&mut Admission> {
        self.admissions.iter_mut().rfind(|admission| admission.at <= created.plus(SLACK / 2))
    }
}
