//! YuniKorn.
//!
//! A victim is simply deleted. Up to 2 s later an Event about it gives its preemptor's uid.

use super::word_after;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::objects::event::{Event, SchedulerEvent};
use crate::source::kubernetes::objects::pod::{Pod, PodSnapshot};
use crate::source::kubernetes::reasons::{self, CONSTRAINT, RESOURCES, Rejection, Rejections};
use crate::source::kubernetes::state::{Cause, Eviction, Preemptor};

const APPLICATION: &str = "yunikorn.apache.org/app-id";

pub fn read_pod(pod: &Pod<'_>, snapshot: &mut PodSnapshot) {
    let (labels, annotations) = (&pod.metadata.labels, &pod.metadata.annotations);
    if &*pod.spec.scheduler_name != "yunikorn" {
        return;
    }
    snapshot.links.has_late_signs = true;
    let placeholder = annotations
        .get("internal.yunikorn.apache.org/placeholder")
        .or_else(|| annotations.get("yunikorn.apache.org/placeholder"))
        .or_else(|| labels.get("placeholder"));
    snapshot.is_placeholder |= placeholder.is_some_and(|value| &*value == "true");
    // Only an application with task groups is a gang. Any other may span a whole namespace.
    if annotations.has("yunikorn.apache.org/task-group-name")
        && let Some(application) = labels
            .get(APPLICATION)
            .or_else(|| annotations.get(APPLICATION))
            .or_else(|| labels.get("applicationId"))
    {
        snapshot.links.join_group(Key::pod_group(&pod.metadata.namespace, &application));
    }
}

pub fn read_event(event: &Event<'_>) -> Option<SchedulerEvent> {
    if event.controller() != "yunikorn" {
        return None;
    }
    let note = event.message();
    match &*event.reason {
        "Informational" if note.starts_with("Preempted by ") => {
            let at = event.first_time()?;
            let eviction = match word_after(note, "Preempted by ")? {
                "Quota" => Eviction::new(at, Cause::Reclaim, Preemptor::Nobody),
                uid => Eviction::in_decision(at, Cause::Reclaim, vec![Key::of(uid)], ""),
            };
            Some(SchedulerEvent::PodEvicted(event.pod()?, eviction.reported_late()))
        }
        "Informational" => event.pod_refused(rejections(note)?),
        "PodUnschedulable" => event.pod_refused(Rejections::new()),
        "ApplicationFailed" if note.contains("ApplicationRejected") => {
            event.pod_refused(reasons::single(CONSTRAINT, "queue"))
        }
        _ => None,
    }
}

fn rejections(note: &str) -> Option<Rejections> {
    if note.contains("' does not fit in queue ")
        || note.contains("' exceeds the available user quota")
    {
        return Some(reasons::single(RESOURCES, "quota"));
    }
    // Each entry is `failed plugin: 'NAME'`, a line break, the reason, and `(3x); `.
    let (_, entries) = note.strip_prefix("Unschedulable request '")?.split_once("': ")?;
    Some(reasons::ranked(entries.split("x); ").filter_map(|entry| {
        let (words, nodes) = entry.trim_end_matches("x);").rsplit_once(" (")?;
        Some(Rejection::new(reasons::reduce(words.lines().last()?), nodes.parse().ok()?))
    })))
}
