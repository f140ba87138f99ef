//! Kueue, which hands out quota to Workloads and leaves the placing of pods to another scheduler.
//!
//! A preempted Workload gets the condition `Evicted`, and its job's pods are deleted with no sign.
//! Events repeat the condition's message, so victims are found even if Workloads cannot be read.

use super::word_after;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::{JobName, workload_of};
use crate::source::kubernetes::objects::event::{Event, SchedulerEvent};
use crate::source::kubernetes::objects::meta::Condition;
use crate::source::kubernetes::objects::pod::{Pod, PodSnapshot};
use crate::source::kubernetes::reasons::{
    self, CONSTRAINT, DEDICATED, MAINTENANCE, RESOURCES, Rejection, Rejections,
};
use crate::source::kubernetes::state::{Cause, Eviction, Preemptor, SLACK, whole_seconds};
use crate::time::Time;

pub const CLUSTER_QUEUE_LABEL: &str = "kueue.x-k8s.io/cluster-queue-name";
pub const LOCAL_QUEUE_LABELS: [&str; 2] =
    ["kueue.x-k8s.io/local-queue-name", "kueue.x-k8s.io/queue-name"];
pub const GROUP_ANNOTATION: &str = "kueue.x-k8s.io/is-group-workload";
/// The owners that Kueue cannot suspend, so that it holds their pods behind a scheduling gate.
pub const GATED_KINDS: [&str; 3] = ["Pod", "StatefulSet", "LeaderWorkerSet"];

/// Each occurrence of one of these is a veto. A message has one for each flavor that it tried.
const REASONS: &[(&str, &str, &str)] = &[
    ("insufficient unused quota for ", RESOURCES, "quota"),
    ("borrowing limit for ", RESOURCES, "quota"),
    ("insufficient quota for ", RESOURCES, "quota_limit"),
    (" allows to fit only ", RESOURCES, "topology"),
    (" doesn't allow to fit any ", RESOURCES, "topology"),
    ("untolerated taint ", DEDICATED, "taint"),
    (" doesn't match node affinity", CONSTRAINT, "node_affinity"),
    (" unavailable in ClusterQueue", CONSTRAINT, "queue"),
    (" doesn't exist", CONSTRAINT, "queue"),
    (" doesn't match ClusterQueue selector", CONSTRAINT, "queue"),
    (" is inactive", MAINTENANCE, "queue"),
];

pub fn read_pod(pod: &Pod<'_>, snapshot: &mut PodSnapshot) {
    let (labels, links) = (&pod.metadata.labels, &mut snapshot.links);
    let group = labels.get("kueue.x-k8s.io/pod-group-name");
    let workload = pod.metadata.annotations.get("kueue.x-k8s.io/workload").or(group.clone());
    links.workload = workload.map(|name| Key::workload(&pod.metadata.namespace, &name));
    links.waits_behind_gate = labels.has("kueue.x-k8s.io/managed");
    if !links.is_kueues() {
        return;
    }
    links.has_late_signs = true;
    snapshot.job.name_if_unnamed(&group.unwrap_or_default());
    if let Some(class) = labels.get("kueue.x-k8s.io/priority-class") {
        snapshot.job.tier = class.to_string();
    }
    // Pods that Kueue deletes itself do get a condition.
    if let Some(target) = pod.status.conditions.if_true("TerminationTarget")
        && let Some(found) = target.since().and_then(|at| preemption(at, &target.message))
        && snapshot.disruption.as_ref().is_none_or(|other| found.at <= other.at)
    {
        snapshot.disruption = Some(found);
    }
}

pub fn read_event(event: &Event<'_>) -> Option<SchedulerEvent> {
    let about = &event.regarding;
    let key = match &*event.reason {
        "Stopped" => Key::of(&*about.uid),
        "Preempted" | "EvictedDueToPreempted" if about.is("Workload") => {
            Key::workload(&about.namespace, &about.name)
        }
        "CreatedWorkload" if !about.is("Pod") => {
            let job = JobName::plain(&about.namespace, workload_of(&about.kind, &about.name, None));
            return Some(SchedulerEvent::JobQueued(Key::of(&*about.uid), job));
        }
        _ => return None,
    };
    let eviction = preemption(event.last_time()?, event.message())?;
    // The pods' deletion may have begun before the Event was written.
    let deletion = whole_seconds(eviction.at).minus(SLACK)..=*eviction.deletion.end();
    let eviction = Eviction { deletion, ..eviction };
    Some(match event.pod() {
        Some(pod) => SchedulerEvent::PodEvicted(pod, eviction),
        None => SchedulerEvent::GroupEvicted(key, eviction),
    })
}

pub fn preemption_of_workload(evicted: &Condition<'_>) -> Option<Eviction> {
    preemption(evicted.since()?, &evicted.message)
}

/// `None` for the evictions that are no preemptions, such as a timeout or a stopped queue.
fn preemption(at: Time, message: &str) -> Option<Eviction> {
    let rest = message.strip_prefix("Preempted to accommodate ")?;
    let why = rest.split(';').next().unwrap_or_default();
    let cause = if why.contains(" cohort") { Cause::Reclaim } else { Cause::Priority };
    let uids = ["(UID: ", "JobUID: "].into_iter().filter_map(|marker| word_after(why, marker));
    let eviction = match uids.map(Key::of).collect::<Vec<_>>() {
        keys if keys.is_empty() => Eviction::new(at, cause, Preemptor::Nobody),
        keys => Eviction::in_decision(at, cause, keys, ""),
    };
    // The job's controller can take any time to delete the pods.
    Some(Eviction { deletion: at..=Time(u64::MAX), ..eviction })
}

/// `None` if the message is no refusal, but says why the Workload was evicted.
pub fn rejections(message: &str) -> Option<Rejections> {
    let found = reasons::ranked(REASONS.iter().map(|(words, kind, reason)| {
        Rejection::new((kind, reason), message.matches(words).count() as u32)
    }));
    if !found.is_empty() {
        return Some(found);
    }
    message.starts_with("couldn't assign flavors").then(|| reasons::single("other", "other"))
}
