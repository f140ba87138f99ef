//! KAI Scheduler.
//!
//! A victim is simply deleted. Just after, an `Evict` Event about its pod group names it in the
//! note. With `--update-pod-eviction-condition` the pod gets that note as a condition too.

use super::word_after;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::{JobName, without_uid};
use crate::source::kubernetes::objects::event::{Event, NamedVictim, SchedulerEvent};
use crate::source::kubernetes::objects::meta::Labels;
use crate::source::kubernetes::objects::pod::{Pod, PodSnapshot};
use crate::source::kubernetes::objects::resources::add;
use crate::source::kubernetes::reasons::{self, CONSTRAINT, RESOURCES, Rejection, Rejections};
use crate::source::kubernetes::state::{Cause, Eviction, Preemptor};
use crate::time::Time;

/// The pods in these hold the whole GPUs that other pods share.
const RESERVATION_NAMESPACES: [&str; 2] = ["kai-resource-reservation", "runai-reservation"];
const OVER_QUOTA: &str = "Non-preemptible workload is over quota";

const REASONS: &[(&str, &str, &str)] = &[
    ("OverLimit: ", RESOURCES, "quota"),
    (OVER_QUOTA, RESOURCES, "quota"),
    ("QueueDoesNotExist: ", CONSTRAINT, "queue"),
    ("Max GPU ", RESOURCES, "gpu"),
    ("Max CPU ", RESOURCES, "cpu"),
    ("Max memory ", RESOURCES, "memory"),
    ("enough resources: GPU", RESOURCES, "gpu"),
    ("enough resources: CPU", RESOURCES, "cpu"),
    ("enough resources: memory", RESOURCES, "memory"),
    ("enough resources: ", RESOURCES, "other"),
    ("No node in the ", RESOURCES, "other"),
];

pub fn read_pod(pod: &Pod<'_>, snapshot: &mut PodSnapshot) {
    let (namespace, annotations) = (&*pod.metadata.namespace, &pod.metadata.annotations);
    snapshot.is_placeholder |= RESERVATION_NAMESPACES.contains(&namespace);
    let group = annotations.get("pod-group-name");
    if group.is_none() && &*pod.spec.scheduler_name != "kai-scheduler" {
        return;
    }
    snapshot.links.has_late_signs = true;
    if let Some(group) = group {
        snapshot.links.join_group(Key::pod_group(namespace, &group));
        if generated_for(&group).is_none() {
            snapshot.job.name_if_unnamed(&group);
        }
    }
    if let Some(class) = pod.metadata.labels.get("priorityClassName") {
        snapshot.job.tier = class.to_string();
    }
    match shared_gpus(annotations) {
        Some(gpus) => add(&mut snapshot.size.amounts, "gpu", gpus),
        // A share of a GPU's memory says nothing of how much of the GPU that is.
        None => {
            snapshot.size.is_partial =
                annotations.has("gpu-memory") || annotations.has("gpu-fraction")
        }
    }
    if let Some(target) = pod.status.conditions.if_true("DisruptionTarget")
        && let Some(found) = target.since().and_then(|at| eviction(at, &target.message, None))
    {
        snapshot.disruption = Some(found);
    }
    if let Some(message) = pod.unschedulable_message() {
        snapshot.wait_reason = reasons::leading(&rejections(message)).into();
    }
}

pub fn read_event(event: &Event<'_>) -> Option<SchedulerEvent> {
    let (about, message) = (&event.regarding, event.message());
    let group = || Key::pod_group(&about.namespace, &about.name);
    match (&*event.reason, &*about.kind) {
        ("Evict", "PodGroup") => {
            let annotation = |name| event.metadata.annotations.get(name);
            let evictor =
                annotation("evictor-pod-group-namespace").zip(annotation("evictor-pod-group-name"));
            let evictor = evictor.as_ref().map(|(namespace, name)| (&**namespace, &**name));
            let eviction = eviction(event.last_time()?, message, evictor)?.reported_late();
            let (namespace, pod) =
                message.strip_prefix("Pod ")?.split(' ').next()?.split_once('/')?;
            let (name, job) = (pod.into(), job_of_group(namespace, &about.name));
            Some(SchedulerEvent::NameEvicted(NamedVictim { name, group: group(), job, eviction }))
        }
        ("Unschedulable", "Pod") => event.pod_refused(rejections(message)),
        // The group's other Events repeat those of its pods.
        ("Unschedulable", "PodGroup") if message.contains(OVER_QUOTA) => {
            Some(SchedulerEvent::GroupRefused {
                group: group(),
                name: Some(job_of_group(&about.namespace, &about.name)),
                attempt: event.attempt(reasons::single(RESOURCES, "quota")),
            })
        }
        _ => None,
    }
}

/// The NAME in `pg-NAME-UID`.
fn generated_for(group: &str) -> Option<&str> {
    without_uid(group.strip_prefix("pg-")?)
}

fn job_of_group(namespace: &str, group: &str) -> JobName {
    JobName::plain(namespace, generated_for(group).unwrap_or(group))
}

fn shared_gpus(annotations: &Labels<'_>) -> Option<f64> {
    let fraction: f64 = annotations.get("gpu-fraction")?.parse().ok()?;
    let devices = annotations.get("gpu-fraction-num-devices");
    let devices: u16 = devices.map_or(Some(1), |devices| devices.parse().ok())?;
    (fraction > 0.0 && fraction <= 1.0).then(|| fraction * f64::from(devices))
}

fn eviction(at: Time, note: &str, evictor: Option<(&str, &str)>) -> Option<Eviction> {
    let causes = [
        (" was preempted by higher priority workload ", Cause::Priority),
        (" was preempted by workload ", Cause::Reclaim),
        (" was preempted and rescheduled ", Cause::Consolidation),
        (" evicting remaining pod: ", Cause::NoPreemption),
    ];
    let (_, cause) = causes.into_iter().find(|(words, _)| note.contains(words))?;
    let evictor = evictor.or_else(|| word_after(note, " workload ")?.split_once('/'));
    Some(match evictor {
        Some((namespace, group)) => {
            Eviction::in_decision(at, cause, vec![Key::pod_group(namespace, group)], namespace)
        }
        None => Eviction::new(at, cause, Preemptor::Unknown),
    })
}

fn rejections(message: &str) -> Rejections {
    let Some((_, lines)) = message.split_once("no nodes with enough resources were found: ") else {
        let found = reasons::look_up(REASONS, message);
        return found.map(|words| Rejection::new(words, 1)).into_iter().collect();
    };
    let counted =
        lines.lines().filter_map(|line| reasons::with_count(line.trim_end_matches([' ', '.'])));
    reasons::ranked(counted.map(|(nodes, words)| {
        Rejection::new(
            reasons::look_up(REASONS, words).unwrap_or_else(|| reasons::reduce(words)),
            nodes,
        )
    }))
}
