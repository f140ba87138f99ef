//! Makes the exporter's own events.

use std::time::Duration;

use super::victims::Casualty;
use super::workloads::QueueWait;
use super::{Notice, Tracker};
use crate::event::{self, Event, MAX_COUNT, Outcome, Resources, Text, Type, Veto};
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::JobName;
use crate::source::kubernetes::objects::resources::Amounts;
use crate::source::kubernetes::state::{Checkpoint, FailedAttempt, Level, PodState, SLACK, Start};
use crate::source::{job_label, label};
use crate::time::Time;

fn owned(name: &str) -> Text<'static> {
    label(name).into_owned().into()
}

fn owned_job(name: &str) -> Text<'static> {
    owned(&job_label(name))
}

fn resources(amounts: Amounts) -> Resources<'static> {
    amounts.into_iter().map(|(name, amount)| (name.into(), amount)).collect()
}

/// It still holds when the record is gone and a very late Event brings the pod up again.
fn id(pod: Key) -> Text<'static> {
    format!("pod {:x}", u64::from_le_bytes(pod.0)).into()
}

impl Tracker<'_> {
    /// Adds what the labels of the job's namespace say.
    pub(super) fn resolve(&self, job: JobName) -> JobName {
        let labels =
            self.settings.uses_labels().then(|| self.records.find(Key::namespace(&job.namespace)));
        job.in_namespace(labels.flatten().unwrap_or_default())
    }

    fn event(&self, r#type: Type, job: JobName, time: Option<Time>) -> Event<'static> {
        let JobName { tenant, job, .. } = self.resolve(job);
        Event {
            scheduler: owned(&self.settings.scheduler),
            tenant: owned(&tenant),
            // Only a preemptor may have no name.
            job: if r#type == Type::Preemption { owned(&job) } else { owned_job(&job) },
            time,
            ..Event::new(r#type)
        }
    }

    pub(super) fn push_placement(&mut self, key: Key, pod: &PodState, queued: QueueWait) {
        let own = pod.scheduled.zip(pod.created).map(|(bound, created)| bound.since(created));
        let wait = match queued {
            QueueWait::Known(queued) => own.map(|own| own + queued),
            QueueWait::Unknown => None,
        };
        self.events.push(Event {
            id: id(key),
            outcome: Some(Outcome::Assigned),
            wait_seconds: wait.as_ref().map(Duration::as_secs_f64),
            ..self.event(Type::OfferEvaluation, pod.job.clone(), pod.scheduled)
        });
    }

    /// The message does not say which reasons share a node, so each is a veto of its own.
    pub(super) fn push_attempt(&mut self, job: JobName, attempt: &FailedAttempt) {
        let (times, event) = (f64::from(attempt.times), self.event(Type::Veto, job, attempt.at));
        self.events.extend(attempt.rejections.iter().map(|rejection| Event {
            count: Some(times * f64::from(rejection.nodes)),
            vetoes: vec![Veto {
                kind: owned(&rejection.kind),
                reason: owned(&rejection.reason),
                dynamic: None,
            }],
            ..event.clone()
        }));
        let (r#type, outcome) = (Some(Type::OfferEvaluation), Some(Outcome::Unassigned));
        self.events.push(Event { r#type, outcome, count: Some(times), ..event });
    }

    /// It has no time, and so stands as of its arrival.
    pub(super) fn push_level(&mut self, level: &Level) {
        self.events.push(Event {
            scheduler: owned(&self.settings.scheduler),
            tenant: owned(&level.tenant),
            job: owned_job(&level.job),
            tasks: Some(f64::from(level.tasks).min(MAX_COUNT)),
            since: level.since,
            reason: owned(&level.reason),
            ..Event::new(Type::Pending)
        });
    }

    /// A pod that never started, that asked for nothing or whose end nothing tells adds nothing.
    pub(super) fn push_finish(&mut self, key: Key, pod: &PodState, end: Option<Time>) {
        let Some((start, end)) = pod.start.time().zip(end) else { return };
        let amounts = pod.holding.average(start, end);
        if !amounts.is_empty() {
            self.events.push(Event {
                id: id(key),
                resources: Some(resources(amounts)),
                runtime_seconds: Some(end.since(start).as_secs_f64()),
                ..self.event(Type::TaskFinished, pod.job.clone(), Some(end))
            });
        }
    }

    /// One decision, with its earliest victim first.
    pub(super) fn push_preemption(&mut self, casualties: &[Casualty]) {
        let Some(Casualty { key, victim, .. }) = casualties.first() else { return };
        let preemptor = self.preemptor(victim);
        let victims = casualties.iter().map(|it| self.victim(&it.pod, it.victim.at)).collect();
        self.events.push(Event {
            id: id(*key),
            tier: owned(&preemptor.tier),
            cause: victim.cause.name().into(),
            victims,
            ..self.event(Type::Preemption, preemptor, Some(victim.at))
        });
    }

    fn victim(&mut self, pod: &PodState, at: Time) -> event::Victim<'static> {
        let job = self.resolve(self.job_with_tier(pod));
        let start = pod.start.time().unwrap_or(at).min(at);
        let saved = self.checkpoint(pod, at).map(|saved| saved.clamp(start, at));
        let since =
            |time: Time| (pod.start != Start::Unknown).then(|| at.since(time).as_secs_f64());
        // With no resources it is an uncosted task, which a part of its cost would hide.
        let is_costed = pod.holding.is_known() || pod.start == Start::NotYet;
        let from = saved.filter(|saved| *saved < at).unwrap_or(start);
        event::Victim {
            tenant: owned(&job.tenant),
            job: owned_job(&job.job),
            tier: owned(&job.tier),
            task: owned(&pod.name),
            node: owned(&pod.node),
            resources: if is_costed {
                resources(pod.holding.average(from, at))
            } else {
                Vec::new()
            },
            runtime_seconds: since(start),
            lost_seconds: saved.and_then(since),
        }
    }

    /// A job may save its work while it is being stopped, but not after it has been killed.
    fn checkpoint(&mut self, pod: &PodState, at: Time) -> Option<Time> {
        let latest = pod.deletion.map_or(at, |deletion| deletion.deadline).plus(SLACK);
        match pod.checkpoint {
            Checkpoint::None => None,
            Checkpoint::At(saved) if saved <= latest => Some(saved),
            _ => {
                let pod = format!("{}/{}", pod.job.namespace, pod.name);
                self.notices.push(Notice::UnusableCheckpoint(pod));
                None
            }
        }
    }
}
