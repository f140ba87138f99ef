//! Counts a pod's outcome, with its preemptor, its siblings and the other victims of its decision.

use super::Tracker;
use super::pods::Wait;
use crate::source::kubernetes::collection::Collection;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::JobName;
use crate::source::kubernetes::state::{
    Cause, Checkpoint, Evictions, Loss, Losses, Nominations, Outcome, PodState, Preemptor,
    Presence, SLACK, USUAL_GRACE, Victim, Waited,
};

pub struct Casualty {
    pub key: Key,
    pub pod: PodState,
    pub victim: Victim,
}

/// Whether it has told of a checkpoint, and is still there to tell of another.
fn saves_work(pod: &PodState) -> bool {
    pod.checkpoint != Checkpoint::None && pod.end.is_none() && pod.presence == Presence::Listed
}

impl Tracker<'_> {
    fn outcome(&self, key: Key, pod: &PodState) -> Outcome {
        let (mut shared, mut losses) = (Vec::new(), Vec::new());
        if pod.is_stopping() && !pod.is_counted {
            let by_name = pod.links.group.map(|_| Key::pod_name(&pod.job.namespace, &pod.name));
            let links = [by_name, pod.links.owner, pod.links.group, self.workload_key(pod)];
            let evictions =
                links.into_iter().flatten().filter_map(|key| self.records.find::<Evictions>(key));
            shared.extend(evictions.flat_map(|found| found.0));
            losses = pod
                .links
                .run
                .and_then(|run| self.records.find::<Losses>(run))
                .unwrap_or_default()
                .0;
            losses.retain(|loss| loss.pod != key);
        }
        pod.outcome(&shared, &losses, self.settings.gang_window.0)
    }

    pub(super) fn count_outcome(&mut self, key: Key, pod: &mut PodState, waited: Waited) -> Wait {
        match self.outcome(key, pod) {
            Outcome::Open if pod.is_stopping() => return Wait::Signs,
            Outcome::Open => {}
            Outcome::Finished { at, wait } => {
                if waited < wait || waited < Waited::Fully && self.lacks_details(pod) {
                    return Wait::Signs;
                }
                self.push_finish(key, pod, at);
                pod.close(false);
            }
            Outcome::Victim(victim) => {
                self.note_loss(key, pod, &victim);
                if let Some(decision) = victim.decision {
                    self.decisions
                        .entry(decision)
                        .or_default()
                        .entry(key)
                        .or_insert(self.now.steady);
                    return Wait::Decision;
                }
                if self.may_still_save(pod) {
                    return Wait::Decision;
                }
                if waited < self.wait_for_details(pod, &victim) {
                    return Wait::Signs;
                }
                let is_direct = victim.cause != Cause::Gang;
                self.push_preemption(&[Casualty { key, pod: pod.clone(), victim }]);
                pod.close(is_direct && pod.end.is_none());
            }
        }
        Wait::Nothing
    }

    /// Tells the rest of its run as soon as it is known to be a victim, which is before it is counted.
    fn note_loss(&mut self, key: Key, pod: &PodState, victim: &Victim) {
        let Some(run) = pod.links.run.filter(|_| victim.cause != Cause::Gang) else { return };
        let gone =
            pod.end.and_then(|end| end.at).or(pod.deletion.map(|deletion| deletion.deadline));
        let preemptor = match &victim.preemptor {
            Preemptor::Object { keys, .. } => self.job_of_any(keys).map(Preemptor::Job),
            _ => None,
        };
        let loss = Loss {
            pod: key,
            node: victim.scene.0,
            at: victim.at,
            gone: gone.unwrap_or(victim.at.plus(USUAL_GRACE)),
            preemptor: preemptor.unwrap_or_else(|| victim.preemptor.clone()),
        };
        self.edit_shared(run, |losses: &mut Losses| losses.set(loss));
    }

    /// A large job can take all of its grace period to save its work.
    fn may_still_save(&self, pod: &PodState) -> bool {
        saves_work(pod) && pod.deletion.is_some_and(|it| self.now.wall < it.deadline.plus(SLACK))
    }

    fn lacks_details(&self, pod: &PodState) -> bool {
        !self.is_named(pod)
            || pod.holding.lacks_claims() && self.feeds.is_readable(Collection::Claims)
    }

    /// A victim is counted soon, unless something that is still to come could change its figures.
    fn wait_for_details(&self, pod: &PodState, victim: &Victim) -> Waited {
        let may_get_preemptor = match &victim.preemptor {
            Preemptor::Nobody | Preemptor::Job(_) => false,
            Preemptor::Object { keys, .. } => self.job_of_any(keys).is_none(),
            // A second nominee would make the first a guess.
            Preemptor::Unknown | Preemptor::Nominee => true,
        };
        let may_be_direct = victim.cause == Cause::Gang && pod.links.has_late_signs;
        let may_change = may_get_preemptor || saves_work(pod) || may_be_direct;
        match may_change || self.lacks_details(pod) || self.awaits_workload(pod, victim.at) {
            true => Waited::Fully,
            false => Waited::Briefly,
        }
    }

    /// Counts the victims of one preemptor as one decision, once no more have joined them for a round.
    pub(super) fn decide(&mut self, decision: Key) {
        let mut members = self.decisions.remove(&decision).unwrap_or_default();
        let mut casualties = Vec::new();
        members.retain(|key, _| {
            let pod = self.pod(*key);
            let Outcome::Victim(victim) = self.outcome(*key, &pod) else { return false };
            let belongs = victim.decision == Some(decision);
            casualties.extend(belongs.then_some(Casualty { key: *key, pod, victim }));
            belongs
        });
        casualties.sort_by_key(|it| (it.victim.cause, it.victim.at, it.key));
        let are_together = |a: &Casualty, b: &Casualty| {
            a.victim.cause == b.victim.cause && b.victim.at <= a.victim.at.plus(SLACK)
        };
        for together in casualties.chunk_by(are_together) {
            let is_ready = |Casualty { key, pod, victim }: &Casualty| {
                members[key].plus(self.round()) <= self.horizon
                    && self.waited(pod.waiting_since) >= self.wait_for_details(pod, victim)
                    && !self.may_still_save(pod)
            };
            if together.iter().all(is_ready) {
                self.push_preemption(together);
                for Casualty { key, pod, .. } in together {
                    members.remove(key);
                    self.edit_pod(*key, |closing| closing.close(pod.end.is_none()));
                }
            }
        }
        if !members.is_empty() {
            self.decisions.insert(decision, members);
        }
    }

    /// Its `job` is empty if it is not known.
    pub(super) fn preemptor(&self, victim: &Victim) -> JobName {
        match &victim.preemptor {
            Preemptor::Job(job) => job.clone(),
            Preemptor::Object { keys, namespace } => {
                self.job_of_any(keys).unwrap_or_else(|| JobName::plain(namespace, ""))
            }
            Preemptor::Nominee => {
                let (node, time) = victim.scene;
                let nominations = self.records.find::<Nominations>(node).unwrap_or_default();
                nominations.only_one_at(time).cloned().unwrap_or_default()
            }
            Preemptor::Unknown | Preemptor::Nobody => JobName::default(),
        }
    }

    pub(super) fn job_of_any(&self, keys: &[Key]) -> Option<JobName> {
        keys.iter().find_map(|key| self.job_of_pod(*key).or_else(|| self.records.find(*key)))
    }

    pub(super) fn job_of_pod(&self, key: Key) -> Option<JobName> {
        let pod =
            self.records.get::<PodState>(key).filter(|pod| pod.presence != Presence::Unseen)?;
        Some(self.job_with_tier(&pod))
    }
}
