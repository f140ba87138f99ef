//! Folds pods and their Events into the pods' records, and counts whatever that makes clear.

use std::time::Duration;

use super::Tracker;
use crate::source::kubernetes::collection::Collection;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::{JobName, NamespaceLabels};
use crate::source::kubernetes::objects::event::{PodReference, SchedulerEvent};
use crate::source::kubernetes::objects::pod::PodSnapshot;
use crate::source::kubernetes::state::{
    Evictions, FailedAttempt, Losses, Nominations, Outcome, PodState, Preemptor, Presence, Waited,
};
use crate::time::Time;

/// What keeps a pod waiting.
#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    Nothing,
    /// What another collection may still bring, until `event-wait` is over.
    Signs,
    /// The other victims of its decision.
    Decision,
}

impl Tracker<'_> {
    pub(super) fn pod(&self, key: Key) -> PodState {
        self.records.get(key).unwrap_or_default()
    }

    pub(super) fn apply_pod(&mut self, key: Key, mut snapshot: PodSnapshot, is_baseline: bool) {
        let before = self.pod(key);
        let (mut pod, is_baseline) =
            (before.clone(), is_baseline && before.presence == Presence::Unseen);
        // A placeholder waits and preempts for the job of the pod that owns it.
        if let Some(owner) = snapshot.links.owner.filter(|_| snapshot.is_placeholder)
            && let Some(job) = self.job_of_pod(owner)
        {
            snapshot.job = job;
        }
        let ended = snapshot.end.and_then(|end| end.at);
        if let Some(gone) = ended.or(snapshot.deletion.map(|deletion| deletion.deadline)) {
            self.end_loss(key, &mut pod, gone, ended.is_some());
        }
        let nomination = snapshot.nomination;
        pod.apply(snapshot);
        if is_baseline {
            (pod.is_placement_due, pod.was_leaving_at_baseline) = (false, pod.deletion.is_some());
            if !matches!(pod.outcome(&[], &[], Duration::ZERO), Outcome::Open) {
                pod.close(false);
            }
        }
        // Only a pod that was seen to wait, or that may have waited unseen, can be a preemptor.
        let was_placed = before.has_node || is_baseline && pod.has_node;
        if !was_placed {
            self.name_groups_of(&pod);
        }
        self.note_needs(&pod);
        self.note_nominations(&before, &mut pod, nomination);
        self.put_pod(key, &before, pod);
    }

    pub(super) fn delete_pod(&mut self, key: Key, last: Option<PodSnapshot>) {
        let deletion = last.as_ref().and_then(|pod| pod.deletion);
        if let Some(last) = last {
            self.apply_pod(key, last, false);
        }
        let before = self.pod(key);
        if before.presence == Presence::Listed {
            let mut pod = before.clone();
            if let Some(deletion) = deletion {
                self.end_loss(key, &mut pod, deletion.at, true);
            }
            pod.remove(deletion);
            self.put_pod(key, &before, pod);
        }
    }

    pub(super) fn vanish_pods(&mut self, slice: u8, is_missing: impl Fn(&Key) -> bool) {
        for (key, pod) in self.records.slice::<PodState>(slice) {
            if pod.presence == Presence::Listed && is_missing(&key) {
                self.edit_pod(key, PodState::vanish);
            }
        }
    }

    /// A victim that is counted already still tells its siblings when it has gone.
    fn end_loss(&mut self, key: Key, pod: &mut PodState, gone: Time, is_final: bool) {
        if let Some(run) = pod.links.run.filter(|_| pod.is_counted) {
            self.edit_shared(run, |losses: &mut Losses| losses.end(key, gone));
            pod.links.run.take_if(|_| is_final);
        }
    }

    /// Schedulers name a preemptor by its pod group or its Job, whose pods know the job's name.
    pub(super) fn name_groups_of(&mut self, pod: &PodState) {
        for key in
            [pod.links.group, pod.links.owner].into_iter().flatten().filter(|_| !pod.is_counted)
        {
            self.records.keep(key, pod.job.clone(), self.life());
        }
    }

    pub(super) fn note_needs(&mut self, pod: &PodState) {
        self.feeds[Collection::Workloads].is_needed |= pod.links.is_kueues();
        self.feeds[Collection::Claims].is_needed |= pod.holding.claims_used > 0;
    }

    fn note_nominations(
        &mut self,
        before: &PodState,
        pod: &mut PodState,
        nomination: Option<(Key, Time)>,
    ) {
        if let (None, Some((mark, _))) = (&before.disruption, &pod.disruption)
            && mark.preemptor == Preemptor::Nominee
        {
            self.edit_shared(Key::of(&pod.node), |node: &mut Nominations| {
                node.last_eviction = node.last_eviction.max(Some(mark.at));
            });
        }
        pod.nominated_to = nomination.map(|(node, _)| node);
        if let Some((node, since)) = nomination.filter(|_| pod.nominated_to != before.nominated_to)
        {
            self.edit_shared(node, |node: &mut Nominations| node.add(since, pod.job.clone()));
        }
    }

    pub(super) fn apply_event(
        &mut self,
        event: SchedulerEvent,
        [name, uid]: [Key; 2],
        count: u32,
        is_baseline: bool,
    ) {
        let take = |pod: &mut PodState, about: PodReference| {
            if pod.presence == Presence::Unseen {
                (pod.job.namespace, pod.name) = (about.namespace, about.name);
            }
            pod.take_event(name, uid, count)
        };
        match event {
            SchedulerEvent::PodRefused(about, attempt) => self.edit_pod(about.uid, |pod| {
                let times = take(pod, about);
                if times > 0 && !pod.has_node && !attempt.rejections.is_empty() {
                    pod.event_reason = attempt.leading_reason().into();
                }
                if times > 0 && !is_baseline {
                    pod.attempts.push(FailedAttempt { times, ..attempt });
                }
            }),
            SchedulerEvent::PodEvicted(about, mut eviction) => {
                // The preemptor may be gone and forgotten by the time that its victim ends.
                if let Preemptor::Object { keys, .. } = &eviction.preemptor
                    && let Some(job) = self.job_of_any(keys)
                {
                    eviction.preemptor = Preemptor::Job(job);
                }
                self.edit_pod(about.uid, |pod| {
                    if take(pod, about) > 0 && !pod.is_counted {
                        pod.evictions.push((eviction, is_baseline));
                    }
                });
            }
            SchedulerEvent::GroupEvicted(group, eviction) => {
                self.edit_shared(group, |known: &mut Evictions| known.add(eviction));
            }
            SchedulerEvent::NameEvicted(victim) => self.apply_named_victim(victim, is_baseline),
            SchedulerEvent::GroupRefused { group, name: job, attempt } => {
                let times = self.take_group_event(name, count);
                if let Some(job) = self.records.find::<JobName>(group).or(job)
                    && times > 0
                    && !is_baseline
                {
                    self.push_attempt(job, &FailedAttempt { times, ..attempt });
                }
            }
            SchedulerEvent::JobQueued(owner, job) => {
                self.feeds[Collection::Workloads].is_needed = true;
                let job = self.records.find(owner).unwrap_or(job);
                self.records.keep(owner, job, self.life());
            }
        }
    }

    pub(super) fn delete_event(&mut self, event: &SchedulerEvent, keys: [Key; 2]) {
        if let SchedulerEvent::PodRefused(about, _) | SchedulerEvent::PodEvicted(about, _) = event {
            self.edit_pod(about.uid, |pod| pod.expire_events(|key| keys.contains(&key)));
        }
    }

    pub(super) fn vanish_events(&mut self, slice: u8, is_missing: impl Fn(&Key) -> bool) {
        for (key, pod) in self.records.slice::<PodState>(slice) {
            if pod.events.iter().any(|event| event.exists && is_missing(&event.key)) {
                self.edit_pod(key, |pod| pod.expire_events(|event| is_missing(&event)));
            }
        }
    }

    pub(super) fn edit_pod(&mut self, key: Key, change: impl FnOnce(&mut PodState)) {
        let before = self.pod(key);
        let mut pod = before.clone();
        change(&mut pod);
        self.put_pod(key, &before, pod);
    }

    /// The one way to change a pod's record. It counts whatever the change or the wait has made clear.
    pub(super) fn put_pod(&mut self, key: Key, before: &PodState, mut pod: PodState) {
        if pod.stage() != before.stage() {
            pod.waiting_since = Some(self.now.steady);
        }
        self.match_names(before, &mut pod);
        let waited = self.waited(pod.waiting_since);
        let scheduling = self.count_scheduling(key, &mut pod, waited);
        let outcome = self.count_outcome(key, &mut pod, waited);
        // A pod that is gone is remembered for a while, for the Events that are still to come.
        let is_waiting =
            scheduling == Wait::Signs || outcome == Wait::Signs || pod.presence != Presence::Listed;
        if outcome == Wait::Decision {
            pod.waiting_since.get_or_insert(self.now.steady);
        } else if !is_waiting || waited == Waited::Fully {
            pod.waiting_since = None;
        }
        self.move_wait(key, before.waiting_since, pod.waiting_since);
        if before.is_pending() || pod.is_pending() {
            self.queue_pod(key, &pod);
        }
        match pod.is_spent() {
            _ if pod == *before => {}
            true => self.records.remove::<PodState>(key),
            false => self.records.put(key, pod),
        }
    }

    pub(super) fn move_wait(&mut self, key: Key, from: Option<Time>, to: Option<Time>) {
        for waiting in
            [&mut self.waiting, &mut self.waiting_briefly].into_iter().filter(|_| from != to)
        {
            if let Some(from) = from {
                waiting.remove(&(from, key));
            }
            waiting.extend(to.map(|to| (to, key)));
        }
    }

    /// Whether its tenant and its job are known.
    pub(super) fn is_named(&self, pod: &PodState) -> bool {
        let has_namespace = || {
            let labels = self.records.find::<NamespaceLabels>(Key::namespace(&pod.job.namespace));
            labels.is_some() && self.feeds[Collection::Namespaces].caught_up.is_some()
        };
        pod.presence != Presence::Unseen
            && (!self.feeds.is_readable(Collection::Namespaces) || has_namespace())
    }

    /// Counts the pod's failed attempts, and then its placement.
    fn count_scheduling(&mut self, key: Key, pod: &mut PodState, waited: Waited) -> Wait {
        if pod.attempts.is_empty() && !pod.is_placement_due {
            return Wait::Nothing;
        }
        let is_final = waited == Waited::Fully;
        if !is_final && !self.is_named(pod) {
            return Wait::Signs;
        }
        for mut attempt in std::mem::take(&mut pod.attempts) {
            if let Some(cut) = attempt.cut_message {
                match pod.long_messages.iter().rfind(|(beginning, _)| *beginning == cut) {
                    Some((_, whole)) => attempt.rejections.clone_from(whole),
                    None if is_final => {}
                    None => {
                        pod.attempts.push(attempt);
                        continue;
                    }
                }
            }
            // An Event can be written minutes late, but no attempt fails after the pod is placed.
            if let Some(last) = pod.scheduled.map(|it| it.minus(Duration::from_millis(1))) {
                attempt.at = Some(attempt.at.unwrap_or(last).min(last));
            }
            self.push_attempt(pod.job.clone(), &attempt);
            self.owe_level(pod.job.clone());
        }
        if pod.is_placement_due
            && let Some(queued) = self.take_queue_wait(pod, is_final)
        {
            pod.is_placement_due = false;
            self.push_placement(key, pod, queued);
        }
        if pod.attempts.is_empty() && !pod.is_placement_due { Wait::Nothing } else { Wait::Signs }
    }
}
