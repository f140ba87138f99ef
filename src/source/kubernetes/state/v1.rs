//! A pod's record as version 0.1 of the exporter stored it.

use serde::Deserialize;

use super::holding::Holding;
use super::pod::{MarkOrder, TakenEvent};
use super::{
    Cause, Deletion, End, Eviction, FailedAttempt, PodState, Preemptor, Presence, Start,
    USUAL_GRACE,
};
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::JobName;
use crate::source::kubernetes::objects::resources::Amounts;
use crate::source::kubernetes::reasons::Rejections;
use crate::source::stored::{Stored, decode};
use crate::time::Time;

impl Stored for PodState {
    const VERSION: u8 = 2;

    fn upgrade(_: u8, bytes: &[u8]) -> Option<PodState> {
        decode::<Record>(bytes).map(PodState::from)
    }
}

#[derive(Deserialize)]
struct Record {
    presence: Presence,
    namespace: String,
    name: String,
    job: String,
    tier: String,
    requests: Amounts,
    has_node: bool,
    scheduled: Option<Time>,
    start: Start,
    mark: Mark,
    deleted: Option<Time>,
    ended: Option<Time>,
    is_counted: bool,
    events: Vec<(Key, u32)>,
    preempted_events: Vec<PreemptedEvent>,
    attempts: Vec<(u32, Rejections)>,
    waiting_since: Option<Time>,
}

#[derive(Deserialize)]
enum Mark {
    None,
    Before(Time),
    Together(Time),
    After,
}

#[derive(Deserialize)]
struct PreemptedEvent {
    at: Time,
    preemptor: Option<Key>,
    namespace: String,
    job: String,
    is_baseline: bool,
}

impl PreemptedEvent {
    fn upgrade(self) -> (Eviction, bool) {
        let preemptor = match self.preemptor {
            _ if !self.job.is_empty() => Preemptor::Job(JobName::plain(&self.namespace, &self.job)),
            Some(uid) => Preemptor::Object { keys: vec![uid], namespace: self.namespace },
            None => Preemptor::Unknown,
        };
        (Eviction::new(self.at, Cause::Priority, preemptor), self.is_baseline)
    }
}

/// What it lacks, such as the node and the run, comes with the pod's next change.
impl From<Record> for PodState {
    fn from(old: Record) -> PodState {
        let mark = match old.mark {
            Mark::None => None,
            Mark::Before(at) => Some((at, MarkOrder::Before)),
            Mark::Together(at) => Some((at, MarkOrder::Together)),
            Mark::After => Some((old.deleted.unwrap_or_default(), MarkOrder::After)),
        };
        let event = |(key, count)| TakenEvent { key, count, exists: true };
        let attempt =
            |(times, rejections)| FailedAttempt { times, ..FailedAttempt::new(None, rejections) };
        PodState {
            presence: old.presence,
            name: old.name,
            job: JobName { tier: old.tier, ..JobName::plain(&old.namespace, &old.job) },
            has_node: old.has_node,
            holding: Holding::of(old.requests),
            scheduled: old.scheduled,
            start: old.start,
            disruption: mark.map(|(at, order)| (Eviction::unexplained(at), order)),
            deletion: old.deleted.map(|at| Deletion { at, deadline: at.plus(USUAL_GRACE) }),
            end: old.ended.map(|at| End { at: Some(at), has_succeeded: false }),
            is_counted: old.is_counted,
            events: old.events.into_iter().map(event).collect(),
            evictions: old.preempted_events.into_iter().map(PreemptedEvent::upgrade).collect(),
            attempts: old.attempts.into_iter().map(attempt).collect(),
            waiting_since: old.waiting_since,
            ..PodState::default()
        }
    }
}
