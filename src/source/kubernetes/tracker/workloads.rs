//! What Kueue's Workloads add to their pods: evictions, refusals, the time in the queue and the tier.

use std::time::Duration;

use super::Tracker;
use crate::source::kubernetes::collection::Collection;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::JobName;
use crate::source::kubernetes::objects::workload::WorkloadSnapshot;
use crate::source::kubernetes::state::{
    Evictions, Expiring, PodState, SLACK, WorkloadOfOwner, WorkloadState,
};
use crate::time::Time;

/// A pod that is created this soon after an admission cannot belong to a later one.
const PROMPT: Duration = Duration::from_secs(5);

/// How long a pod's job waited in Kueue's queue before the pod existed.
pub enum QueueWait {
    Known(Duration),
    Unknown,
}

impl Tracker<'_> {
    pub(super) fn apply_workload(
        &mut self,
        [name, uid]: [Key; 2],
        workload: WorkloadSnapshot,
        is_baseline: bool,
    ) {
        self.feeds[Collection::Workloads].is_needed = true;
        let mut state = self.records.find::<WorkloadState>(name).unwrap_or_default();
        // A group of pods gets a new Workload under the old name.
        if state.uid.is_some_and(|old| old != uid) {
            self.delete_workload(name);
        }
        let last_refusal = state.refusal;
        if let Some(old) = state.owner.filter(|old| Some(*old) != workload.owner)
            && self.records.find(old) == Some(WorkloadOfOwner(name))
        {
            self.let_expire::<WorkloadOfOwner>(old);
        }
        state.uid = Some(uid);
        state.apply(&workload);

        let pod = workload.owner.filter(|_| workload.is_owned_by_pod);
        let job_of_pod = pod.and_then(|pod| self.job_of_pod(pod));
        // Until a single pod has been seen, its Deployment or other owner is not known.
        let is_named = pod.is_none() || job_of_pod.is_some() || workload.pods > 1;
        let mut job = job_of_pod.unwrap_or_else(|| workload.job.clone());
        job.tier = workload.job.tier;
        if job.tenant.is_empty() {
            // The ClusterQueue shows only while the Workload is admitted.
            job.tenant = std::mem::take(&mut state.job.tenant);
        }
        if is_named {
            self.records.keep(uid, job.clone(), None);
        }
        if let Some(owner) =
            workload.owner.filter(|_| !workload.has_gated_pods || workload.is_owned_by_pod)
        {
            self.records.keep(owner, WorkloadOfOwner(name), None);
        }
        if let Some(eviction) = workload.preemption {
            self.edit_shared(name, |known: &mut Evictions| known.add(eviction));
        }
        if let Some((_, mut attempt)) =
            workload.refusal.filter(|_| state.refusal != last_refusal && !is_baseline)
        {
            // Its pods can be placed within the same second.
            attempt.at = attempt.at.map(|at| at.minus(Duration::from_millis(1)));
            match pod {
                Some(pod) => self.edit_pod(pod, |pod| {
                    pod.job.namespace.clone_from(&job.namespace);
                    pod.attempts.push(attempt);
                }),
                None => {
                    self.push_attempt(job.clone(), &attempt);
                    self.owe_level(job.clone());
                }
            }
        }
        state.job = job;
        self.queue_workload(name, &state);
        self.records.keep(name, state, None);
    }

    /// Its pods and its victims may be counted later, so its records last for a while.
    pub(super) fn delete_workload(&mut self, name: Key) {
        let Some(mut state) = self.records.find::<WorkloadState>(name) else { return };
        state.uid.into_iter().for_each(|uid| self.let_expire::<JobName>(uid));
        let is_linked = |owner: &Key| self.records.find(*owner) == Some(WorkloadOfOwner(name));
        if let Some(owner) = state.owner.filter(is_linked) {
            self.let_expire::<WorkloadOfOwner>(owner);
        }
        state.waiting = None;
        self.queue_workload(name, &state);
        self.records.keep(name, state, self.life());
    }

    pub(super) fn workload_key(&self, pod: &PodState) -> Option<Key> {
        pod.links
            .workload
            .or_else(|| Some(self.records.find::<WorkloadOfOwner>(pod.links.owner?)?.0))
    }

    fn workload_of(&self, pod: &PodState) -> Option<WorkloadState> {
        self.records.find(self.workload_key(pod)?)
    }

    /// A Job's pods do not show the priority class by which Kueue preempts.
    pub(super) fn job_with_tier(&self, pod: &PodState) -> JobName {
        let tier =
            self.workload_of(pod).map(|workload| workload.job.tier).filter(|it| !it.is_empty());
        JobName { tier: tier.unwrap_or_else(|| pod.job.tier.clone()), ..pod.job.clone() }
    }

    /// Whether the victim's Workload may still tell of this preemption. It is the best witness: it
    /// has the earliest time, and kube-scheduler may have picked one of Kueue's victims again.
    pub(super) fn awaits_workload(&self, pod: &PodState, at: Time) -> bool {
        let has_told = || {
            let last = self.workload_of(pod).and_then(|workload| workload.last_preemption);
            last.is_some_and(|last| at <= last.plus(SLACK))
        };
        self.workload_key(pod).is_some()
            && self.feeds.is_readable(Collection::Workloads)
            && !has_told()
    }

    /// The wait to add to a pod that has been placed, or `None` while its Workload may still tell.
    pub(super) fn take_queue_wait(&mut self, pod: &PodState, is_final: bool) -> Option<QueueWait> {
        let none = Some(QueueWait::Known(Duration::ZERO));
        let is_told = self.feeds.is_readable(Collection::Workloads) && !pod.links.waits_behind_gate;
        let (Some(key), Some(created), true) = (self.workload_key(pod), pod.created, is_told)
        else {
            return none;
        };
        let Some(mut record) = self.records.get::<Expiring<WorkloadState>>(key) else {
            return none.filter(|_| is_final);
        };
        let Some(admission) = record.value.admission_before(created).filter(|it| it.first_pods > 0)
        else {
            return none.filter(|_| is_final);
        };
        if !is_final && created > admission.at.plus(PROMPT) {
            return None;
        }
        admission.first_pods -= 1;
        let wait = admission.waited.map_or(QueueWait::Unknown, QueueWait::Known);
        self.records.put(key, record);
        Some(wait)
    }
}
