//! Events, and what a scheduler can say with one.

use serde::Deserialize;

use super::meta::{Metadata, Reference, Stamp, Text};
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::JobName;
use crate::source::kubernetes::reasons::Rejections;
use crate::source::kubernetes::state::{Eviction, FailedAttempt};
use crate::time::Time;

/// Controllers that write `core/v1` Events fill the deprecated fields, and leave the others null.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
pub struct Event<'a> {
    pub metadata: Metadata<'a>,
    #[serde(default)]
    pub reason: Text<'a>,
    #[serde(default)]
    pub note: Text<'a>,
    #[serde(default)]
    pub regarding: Reference<'a>,
    pub related: Option<Reference<'a>>,
    #[serde(default)]
    reporting_controller: Text<'a>,
    #[serde(default)]
    event_time: Stamp,
    series: Option<Series>,
    deprecated_source: Option<Source<'a>>,
    #[serde(default)]
    deprecated_last_timestamp: Stamp,
    deprecated_count: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Series {
    count: u32,
    #[serde(default)]
    last_observed_time: Stamp,
}

#[derive(Deserialize)]
struct Source<'a> {
    #[serde(default, borrow)]
    component: Text<'a>,
}

pub enum SchedulerEvent {
    PodEvicted(PodReference, Eviction),
    PodRefused(PodReference, FailedAttempt),
    /// It applies to the pods that belong to the object with that key.
    GroupEvicted(Key, Eviction),
    NameEvicted(NamedVictim),
    /// A pod group was turned down as a whole. `name` stands in if none of its pods is known.
    GroupRefused {
        group: Key,
        name: Option<JobName>,
        attempt: FailedAttempt,
    },
    /// Kueue has queued the job with this uid.
    JobQueued(Key, JobName),
}

/// A victim that an Event about its pod group names, with no uid.
pub struct NamedVictim {
    pub name: String,
    pub group: Key,
    /// It stands in if no pod of the group is known.
    pub job: JobName,
    pub eviction: Eviction,
}

pub struct PodReference {
    pub uid: Key,
    pub namespace: String,
    pub name: String,
}

impl Event<'_> {
    pub fn count(&self) -> u32 {
        let count = self.series.as_ref().map(|series| series.count).or(self.deprecated_count);
        count.unwrap_or(1).max(1)
    }

    pub fn first_time(&self) -> Option<Time> {
        self.event_time.0.or(self.metadata.creation_timestamp.0)
    }

    /// When it last happened, which can be minutes before it was written.
    pub fn last_time(&self) -> Option<Time> {
        let observed = self.series.as_ref().and_then(|series| series.last_observed_time.0);
        observed.or(self.deprecated_last_timestamp.0).or(self.first_time())
    }

    pub fn controller(&self) -> &str {
        let older = self.deprecated_source.as_ref().map(|source| &*source.component);
        self.reporting_controller.if_set().or(older).unwrap_or_default()
    }

    /// The note, without the words that a client puts before it when it folds several Events.
    pub fn message(&self) -> &str {
        self.note.trim_start_matches("(combined from similar events): ")
    }

    /// The pod that it is about, if it is about one.
    pub fn pod(&self) -> Option<PodReference> {
        let Reference { uid, namespace, name, .. } = &self.regarding;
        (self.regarding.is("Pod") && !uid.is_empty()).then(|| PodReference {
            uid: Key::of(&**uid),
            namespace: namespace.to_string(),
            name: name.to_string(),
        })
    }

    pub fn attempt(&self, rejections: Rejections) -> FailedAttempt {
        FailedAttempt::new(self.last_time(), rejections)
    }

    pub fn pod_refused(&self, rejections: Rejections) -> Option<SchedulerEvent> {
        Some(SchedulerEvent::PodRefused(self.pod()?, self.attempt(rejections)))
    }
}
