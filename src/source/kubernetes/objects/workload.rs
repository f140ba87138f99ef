//! Kueue's Workloads, in v1beta1 and v1beta2. There is one for each job that Kueue queues.

use serde::Deserialize;

use super::meta::{Conditions, Labels, Metadata, Reference, Text};
use crate::config::source::Kubernetes;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::JobName;
use crate::source::kubernetes::reasons::QUEUED;
use crate::source::kubernetes::schedulers::kueue;
use crate::source::kubernetes::state::{Eviction, FailedAttempt};
use crate::time::Time;

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub struct Workload<'a> {
    pub metadata: Metadata<'a>,
    spec: Spec<'a>,
    #[serde(default)]
    status: Status<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Spec<'a> {
    active: Option<bool>,
    pod_sets: Vec<PodSet<'a>>,
    queue_name: Text<'a>,
    priority_class_name: Text<'a>,
    priority_class_ref: Option<Reference<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct PodSet<'a> {
    count: Option<u32>,
    template: Template<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Template<'a> {
    metadata: TemplateMetadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct TemplateMetadata<'a> {
    labels: Labels<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Status<'a> {
    conditions: Conditions<'a>,
    admission: Option<Admission<'a>>,
    /// Pods that have finished, and need no quota any more.
    reclaimable_pods: Vec<PodSet<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Admission<'a> {
    cluster_queue: Text<'a>,
}

pub struct WorkloadSnapshot {
    pub job: JobName,
    pub owner: Option<Key>,
    /// If a pod owns it, that pod knows the job's name better.
    pub is_owned_by_pod: bool,
    /// Its pods exist while it waits, behind a scheduling gate. A suspended Job has none.
    pub has_gated_pods: bool,
    pub pods: u32,
    /// When its present or latest wait began, unless Kueue has overwritten that.
    pub queued: Option<Time>,
    pub admitted: Option<Time>,
    pub is_waiting: bool,
    pub wait_reason: String,
    pub preemption: Option<Eviction>,
    /// The latest refusal, with the hash of its message.
    pub refusal: Option<(Key, FailedAttempt)>,
}

fn count(pod_sets: &[PodSet<'_>]) -> u32 {
    pod_sets.iter().fold(0, |sum, set| sum.saturating_add(set.count.unwrap_or(1)))
}

impl Workload<'_> {
    pub fn snapshot(&self, settings: &Kubernetes) -> WorkloadSnapshot {
        let Workload { metadata, spec, status } = self;
        let (owner, conditions) = (metadata.owner(), &status.conditions);
        let (admitted, evicted) = (conditions.if_true("Admitted"), conditions.if_true("Evicted"));
        let is_over = conditions.if_true("Finished").is_some()
            || metadata.deletion_timestamp.0.is_some()
            || spec.active == Some(false);
        let refusal = conditions.if_false("QuotaReserved").and_then(|refusal| {
            let attempt = FailedAttempt::new(refusal.since(), kueue::rejections(&refusal.message)?);
            Some((Key::of(&*refusal.message), attempt))
        });
        WorkloadSnapshot {
            job: self.job(settings),
            owner: owner.map(|owner| Key::of(&*owner.uid)),
            is_owned_by_pod: owner.is_some_and(|owner| owner.is("Pod")),
            has_gated_pods: owner.is_some_and(|owner| kueue::GATED_KINDS.contains(&&*owner.kind)),
            pods: count(&spec.pod_sets).saturating_sub(count(&status.reclaimable_pods)),
            queued: match evicted {
                Some(evicted) => evicted.since(),
                None if conditions.if_false("Evicted").is_some() => None,
                None => metadata.creation_timestamp.0,
            },
            admitted: admitted.filter(|_| evicted.is_none()).and_then(|it| it.since()),
            is_waiting: admitted.is_none() && !is_over,
            wait_reason: match &refusal {
                Some((_, attempt)) => attempt.leading_reason().into(),
                None if conditions.if_true("QuotaReserved").is_some() => "admission_check".into(),
                None => QUEUED.into(),
            },
            preemption: evicted.and_then(kueue::preemption_of_workload),
            refusal,
        }
    }

    /// The name that its pods will get, as far as their template tells.
    fn job(&self, settings: &Kubernetes) -> JobName {
        let Workload { metadata, spec, status } = self;
        let label = |name: &str| match name {
            kueue::CLUSTER_QUEUE_LABEL => Some(status.admission.as_ref()?.cluster_queue.clone()),
            _ if kueue::LOCAL_QUEUE_LABELS.contains(&name) => Some(spec.queue_name.clone()),
            _ => {
                let of_pods =
                    spec.pod_sets.iter().find_map(|it| it.template.metadata.labels.get(name));
                of_pods.or_else(|| metadata.labels.get(name))
            }
        };
        let is_group = metadata.annotations.has(kueue::GROUP_ANNOTATION);
        let owner = metadata.owner().filter(|owner| !(is_group && owner.is("Pod")));
        let mut job = JobName::new(&metadata.namespace, owner, label, settings);
        job.name_if_unnamed(&metadata.name);
        let class = spec.priority_class_ref.as_ref().map(|class| &class.name);
        job.tier = class.unwrap_or(&spec.priority_class_name).to_string();
        job
    }
}
