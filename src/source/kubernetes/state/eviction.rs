//! A sign that pods were preempted, in the one form into which every scheduler's signs are read.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::SLACK;
use crate::event::cause;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::JobName;
use crate::time::Time;

/// How long after a deletion a busy scheduler may stamp the Event that explains it.
const LATE_REPORT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Eviction {
    pub at: Time,
    /// `None` for a bare `DisruptionTarget`, which leaves the cause to an Event.
    pub cause: Option<Cause>,
    pub preemptor: Preemptor,
    /// It explains a pod's deletion only if that began in this span.
    pub deletion: RangeInclusive<Time>,
    /// It was written after the deletion, so the deletion tells the time better.
    pub is_reported_late: bool,
    /// It also applies to a pod whose deletion nobody saw. One that is only a guess from the timing
    /// does not.
    pub is_certain: bool,
    /// Victims with the same key and about the same time are one decision.
    pub decision: Option<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    Priority,
    Reclaim,
    Consolidation,
    Kubelet,
    Gang,
    /// The pod is marked like a victim, but makes room for nobody.
    NoPreemption,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Preemptor {
    /// Another sign may still name it.
    Unknown,
    /// Nothing will name it.
    Nobody,
    /// The job that is nominated to the victim's node, if only one is.
    Nominee,
    /// The job of the first of these pods, pod groups, Workloads or Jobs that is known.
    Object {
        keys: Vec<Key>,
        namespace: String,
    },
    Job(JobName),
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Cause::Priority | Cause::NoPreemption => cause::PRIORITY,
            Cause::Reclaim => cause::RECLAIM,
            Cause::Consolidation => "consolidation",
            Cause::Kubelet => "kubelet",
            Cause::Gang => cause::GANG,
        }
    }
}

impl Eviction {
    /// One that is a decision of its own, and comes together with the deletion.
    pub fn new(at: Time, cause: Cause, preemptor: Preemptor) -> Eviction {
        Eviction { cause: Some(cause), preemptor, ..Eviction::unexplained(at) }
    }

    pub fn unexplained(at: Time) -> Eviction {
        Eviction {
            at,
            cause: None,
            preemptor: Preemptor::Unknown,
            deletion: at.minus(SLACK)..=at.plus(SLACK),
            is_reported_late: false,
            is_certain: true,
            decision: None,
        }
    }

    /// One of the evictions that make room for the object with these keys.
    pub fn in_decision(at: Time, cause: Cause, keys: Vec<Key>, namespace: &str) -> Eviction {
        let decision = keys.first().copied();
        let preemptor = Preemptor::Object { keys, namespace: namespace.into() };
        Eviction { decision, ..Eviction::new(at, cause, preemptor) }
    }

    pub fn reported_late(self) -> Eviction {
        let deletion = self.at.minus(LATE_REPORT)..=self.at.plus(SLACK);
        Eviction { deletion, is_reported_late: true, ..self }
    }
}
