//! Volcano.
//!
//! A victim's `Ready` condition and an Event both get the reason `Evict`. Nothing names the
//! preemptor, but it is nominated to the victim's node in the same cycle.

use std::time::Duration;

use super::word_after;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::{JobName, without_uid};
use crate::source::kubernetes::objects::event::{Event, SchedulerEvent};
use crate::source::kubernetes::objects::pod::{Pod, PodSnapshot};
use crate::source::kubernetes::reasons::{self, RESOURCES};
use crate::source::kubernetes::state::{Cause, Eviction, Preemptor, SLACK};
use crate::time::Time;

/// Its client is rate-limited, so a deletion can come well after the eviction.
const DELETION_DELAY: Duration = Duration::from_secs(30);
const UNTRIED: &str = "pod group is not ready";

pub fn read_pod(pod: &Pod<'_>, snapshot: &mut PodSnapshot) {
    let group = pod.metadata.annotations.get("scheduling.k8s.io/group-name");
    let evicted = pod.status.conditions.if_false("Ready").filter(|it| &*it.reason == "Evict");
    if group.is_none() && evicted.is_none() && !pod.spec.scheduler_name.contains("volcano") {
        return;
    }
    snapshot.links.has_late_signs = true;
    if let Some(group) = group {
        snapshot.links.join_group(Key::pod_group(&pod.metadata.namespace, &group));
    }

    // `Ready` keeps its old time if the pod was not ready before, so any other time is better.
    let marked = snapshot.disruption.as_ref().map(|target| target.at);
    let at = marked.or(snapshot.deletion.map(|deletion| deletion.at));
    if let Some(found) = at.zip(evicted).and_then(|(at, evicted)| eviction(at, &evicted.message)) {
        snapshot.disruption = Some(found);
    } else if let Some(target) = snapshot.disruption.as_mut().filter(|it| it.cause.is_none()) {
        target.preemptor = Preemptor::Nominee;
    }

    let Some(waiting) = pod.status.conditions.if_false("PodScheduled") else { return };
    snapshot.nomination = pod.status.nominated_node_name.if_set().map(Key::of).zip(waiting.since());
    if waiting.message.starts_with(UNTRIED) {
        // This pod was not tried. The message ends with the verdict on the sibling that was.
        let verdict = waiting.message.find(" 0/").map(|start| &waiting.message[start + 1..]);
        let rejections = verdict.and_then(reasons::histogram);
        snapshot.wait_reason = rejections.as_deref().map_or("gang", reasons::leading).into();
    }
}

/// Its `FailedScheduling` Events are read as kube-scheduler's.
pub fn read_event(event: &Event<'_>) -> Option<SchedulerEvent> {
    let (about, message) = (&event.regarding, event.message());
    match &*event.reason {
        "Evict" => {
            Some(SchedulerEvent::PodEvicted(event.pod()?, eviction(event.last_time()?, message)?))
        }
        "Unschedulable" if about.is("PodGroup") && is_held_by_queue(message) => {
            // A Volcano Job has no pods until its queue lets it in, but its group bears its name.
            let job = without_uid(&about.name).unwrap_or(&about.name);
            Some(SchedulerEvent::GroupRefused {
                group: Key::pod_group(&about.namespace, &about.name),
                name: (job != "podgroup").then(|| JobName::plain(&about.namespace, job)),
                attempt: event.attempt(reasons::single(RESOURCES, "quota")),
            })
        }
        _ => None,
    }
}

/// It writes `FailedScheduling` also for a pod that it has not tried, and for one that fits.
pub fn is_no_refusal(message: &str) -> bool {
    message.starts_with(UNTRIED) || message.contains(" can possibly be assigned to ")
}

fn is_held_by_queue(message: &str) -> bool {
    ["queue resource quota insufficient", "resource in cluster is overused"]
        .iter()
        .any(|beginning| message.starts_with(beginning))
}

fn eviction(at: Time, message: &str) -> Option<Eviction> {
    let cause = match word_after(message, "Pod is evicted, because of ")? {
        "shuffle" => Cause::NoPreemption,
        action if action.ends_with("reclaim") => Cause::Reclaim,
        _ => Cause::Priority,
    };
    let deletion = at.minus(SLACK)..=at.plus(DELETION_DELAY);
    Some(Eviction { deletion, ..Eviction::new(at, cause, Preemptor::Nominee) })
}
