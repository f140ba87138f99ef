//! kube-scheduler, and the kubelet, which preempts to make room for critical pods.
//!
//! A victim gets the condition `DisruptionTarget`. Only a `Preempted` Event names its preemptor.

use super::volcano;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::objects::event::{Event, SchedulerEvent};
use crate::source::kubernetes::objects::pod::{Pod, PodSnapshot};
use crate::source::kubernetes::reasons::{self, Rejection, Rejections};
use crate::source::kubernetes::state::{Cause, Eviction, FailedAttempt, Preemptor};
use crate::time::Time;

/// An Event's note is cut at 1,024 bytes. This much of it identifies the whole message.
const IDENTIFYING_BYTES: usize = 1000;
const CUT_MARK: &str = " ...";

pub fn read_pod(pod: &Pod<'_>, snapshot: &mut PodSnapshot) {
    let conditions = &pod.status.conditions;
    let target = conditions.if_true("DisruptionTarget");
    if &*pod.status.reason == "Preempting" {
        let at = target.and_then(|target| target.since()).or(snapshot.end.and_then(|end| end.at));
        snapshot.disruption = at.map(by_kubelet);
    } else if let Some(target) = target
        && matches!(&*target.reason, "PreemptionByScheduler" | "PreemptionByKubeScheduler")
    {
        snapshot.disruption = target.since().map(Eviction::unexplained);
    }

    if conditions.if_false("PodScheduled").is_some_and(|it| &*it.reason == "SchedulingGated") {
        snapshot.wait_reason = reasons::GATED.into();
    } else if let Some(message) = pod.unschedulable_message()
        && let Some(rejections) = rejections(message)
    {
        snapshot.wait_reason = reasons::leading(&rejections).into();
        snapshot.long_message = beginning(message).map(|beginning| (beginning, rejections));
    }
}

pub fn read_event(event: &Event<'_>) -> Option<SchedulerEvent> {
    let eviction = match &*event.reason {
        "FailedScheduling" => {
            return Some(SchedulerEvent::PodRefused(event.pod()?, attempt(event)?));
        }
        "Preempted" => Eviction::new(event.first_time()?, Cause::Priority, preemptor(event)),
        "Preempting" => by_kubelet(event.first_time()?),
        _ => return None,
    };
    Some(SchedulerEvent::PodEvicted(event.pod()?, eviction))
}

fn by_kubelet(at: Time) -> Eviction {
    Eviction::new(at, Cause::Kubelet, Preemptor::Nobody)
}

fn preemptor(event: &Event<'_>) -> Preemptor {
    let Some(related) = &event.related else { return Preemptor::Unknown };
    let key = match &*related.kind {
        "PodGroup" => Key::pod_group(&related.namespace, &related.name),
        _ => Key::of(&*related.uid),
    };
    Preemptor::Object { keys: vec![key], namespace: related.namespace.to_string() }
}

fn rejections(message: &str) -> Option<Rejections> {
    reasons::histogram(message)
        .or_else(|| Some(vec![Rejection::new(reasons::of_plugin(message)?, 1)]))
}

fn beginning(message: &str) -> Option<Key> {
    message.as_bytes().get(..IDENTIFYING_BYTES).map(Key::of)
}

fn attempt(event: &Event<'_>) -> Option<FailedAttempt> {
    let note = event.message();
    // Of a list that is cut short, the last entry is not whole.
    let cut = note.strip_suffix(CUT_MARK).filter(|kept| !kept.contains(". "));
    let whole = cut.and_then(|kept| kept.rsplit_once(", ")).map_or(note, |(whole, _)| whole);
    match rejections(whole) {
        Some(found) => {
            Some(FailedAttempt { cut_message: cut.and_then(beginning), ..event.attempt(found) })
        }
        None if note.starts_with("skip schedule deleting pod") || volcano::is_no_refusal(note) => {
            None
        }
        // Autoscalers use this reason too.
        None if event.controller().is_empty() || event.controller().contains("scheduler") => {
            Some(event.attempt(Rejections::new()))
        }
        None => None,
    }
}
