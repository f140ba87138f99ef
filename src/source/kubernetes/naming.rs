//! The tenant, the job and the run that a pod belongs to.
//!
//! A pod names only its direct owner, so the rest is read from its labels and from names.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::key::Key;
use super::objects::meta::{Labels, Reference, Text};
use super::objects::pod::Pod;
use super::state::Links;
use crate::config::source::Kubernetes;

/// The labels in which operators name a whole workload, where the pod's owner names only one run
/// or one replica. The first that a pod has applies, so an outer workload stands before an inner.
const WORKLOAD_LABELS: &[&str] = &[
    "katib.kubeflow.org/experiment",
    "training.kubeflow.org/job-name",
    JOBSET,
    LEADER_WORKER_SET,
    "sparkoperator.k8s.io/scheduled-app-name",
    "sparkoperator.k8s.io/app-name",
    "spark-app-name",
    "ray.io/originated-from-cr-name",
    "workflows.argoproj.io/cron-workflow",
    "workflows.argoproj.io/workflow-template",
    "workflows.argoproj.io/cluster-workflow-template",
    "tekton.dev/pipeline",
    "tekton.dev/task",
    // Airflow.
    "dag_id",
];
const JOBSET: &str = "jobset.sigs.k8s.io/jobset-name";
const LEADER_WORKER_SET: &str = "leaderworkerset.sigs.k8s.io/name";

/// The labels that put a pod in a pod group: the coscheduling plugin's two, and Kueue's.
const POD_GROUP_LABELS: [&str; 3] = [
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io",
    "kueue.x-k8s.io/pod-group-name",
];

/// Owners whose pods each serve on their own, and so never stop because a sibling did.
const SERVICE_KINDS: [&str; 5] =
    ["ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Node"];

/// The years 2017 to 2064 in minutes since 1970. A date such as 20270102 is eight digits too, but
/// as minutes it is older than Kubernetes.
const SCHEDULED_MINUTES: Range<u64> = 25_000_000..50_000_000;
/// What Kubernetes makes its random suffixes of.
const RANDOM_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";

/// A job as its own objects name it. The labels of its namespace are added when it is counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobName {
    pub namespace: String,
    /// The value of the `tenant-label`, or empty.
    pub tenant: String,
    pub job: String,
    /// Whether `job` is the value of the `job-label`.
    pub has_job_label: bool,
    pub tier: String,
}

/// The values of the `tenant-label` and the `job-label` on a namespace, or empty.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NamespaceLabels {
    tenant: String,
    job: String,
}

impl NamespaceLabels {
    pub fn of(labels: &Labels<'_>, settings: &Kubernetes) -> NamespaceLabels {
        let [tenant, job] = configured(|name| labels.get(name), settings);
        NamespaceLabels { tenant, job }
    }
}

fn configured<'a>(label: impl Fn(&str) -> Option<Text<'a>>, settings: &Kubernetes) -> [String; 2] {
    [&settings.tenant_label, &settings.job_label]
        .map(|name| name.as_ref().and_then(|name| label(&name.0)).unwrap_or_default().0.into())
}

impl JobName {
    pub fn new<'a>(
        namespace: &str,
        owner: Option<&Reference<'_>>,
        label: impl Fn(&str) -> Option<Text<'a>>,
        settings: &Kubernetes,
    ) -> JobName {
        let [tenant, job] = configured(&label, settings);
        let has_job_label = !job.is_empty();
        let mut name = JobName { tenant, job, has_job_label, ..JobName::plain(namespace, "") };
        if let Some(workload) = WORKLOAD_LABELS.iter().find_map(|name| label(name)) {
            name.name_if_unnamed(&workload);
        } else if let Some(cluster) = label("ray.io/cluster") {
            name.name_if_unnamed(workload_of("RayCluster", &cluster, None));
        } else if let Some(owner) = owner {
            let hash = label("pod-template-hash");
            name.name_if_unnamed(workload_of(&owner.kind, &owner.name, hash.as_deref()));
        }
        name
    }

    pub fn plain(namespace: &str, job: &str) -> JobName {
        JobName { namespace: namespace.into(), job: job.into(), ..JobName::default() }
    }

    pub fn name_if_unnamed(&mut self, job: &str) {
        if self.job.is_empty() {
            job.clone_into(&mut self.job);
        }
    }

    /// Fills in `tenant`. A label of the pod stands before one of its namespace.
    pub fn in_namespace(mut self, labels: NamespaceLabels) -> JobName {
        if self.tenant.is_empty() {
            self.tenant =
                if labels.tenant.is_empty() { self.namespace.clone() } else { labels.tenant };
        }
        if !self.has_job_label && !labels.job.is_empty() {
            self.job = labels.job;
        }
        self
    }
}

/// The owner's name, without the suffix that its own controller gave to this one run.
pub fn workload_of<'a>(kind: &str, name: &'a str, template_hash: Option<&str>) -> &'a str {
    let Some((stem, suffix)) = name.rsplit_once('-') else { return name };
    let is_time = |digits: usize, per_minute: u64| {
        let minutes = suffix.parse::<u64>().map(|time| time / per_minute);
        suffix.len() == digits && minutes.is_ok_and(|it| SCHEDULED_MINUTES.contains(&it))
    };
    let is_random = || suffix.len() == 5 && suffix.chars().all(|it| RANDOM_ALPHABET.contains(it));
    match kind {
        "ReplicaSet" if Some(suffix) == template_hash => stem,
        "Job" if is_time(8, 1) => stem,
        "Workflow" if is_time(10, 60) || is_random() => stem,
        "RayCluster" if is_random() => stem.strip_suffix("-raycluster").unwrap_or(stem),
        _ => name,
    }
}

/// The name without the `-UID` that a controller has added, if it has one.
pub fn without_uid(name: &str) -> Option<&str> {
    let (stem, uid) = name.split_at_checked(name.len().checked_sub(37)?)?;
    let mut parts = uid.split('-');
    let is_hex = uid.chars().all(|it| it == '-' || it.is_ascii_hexdigit());
    let has_shape = [0, 8, 4, 4, 4, 12].iter().all(|n| parts.next().map(str::len) == Some(*n));
    (is_hex && has_shape).then_some(stem)
}

/// The links that do not depend on the scheduler.
pub fn links(pod: &Pod<'_>) -> Links {
    let (namespace, labels) = (&*pod.metadata.namespace, &pod.metadata.labels);
    let owner = pod.metadata.owner();
    let is_service = owner.is_some_and(|owner| SERVICE_KINDS.contains(&&*owner.kind));
    let group = pod.spec.scheduling_group.as_ref().map(|group| group.pod_group_name.clone());
    let group = group.or_else(|| POD_GROUP_LABELS.iter().find_map(|name| labels.get(name)));
    let group = group.map(|name| Key::pod_group(namespace, &name));

    let by_label = |label| Some(Key::named(label, namespace, &labels.get(label)?));
    let serving_group = || {
        let (set, index) = (
            labels.get(LEADER_WORKER_SET)?,
            labels.get("leaderworkerset.sigs.k8s.io/group-index")?,
        );
        Some(Key::named(LEADER_WORKER_SET, namespace, &format!("{}/{}", &*set, &*index)))
    };
    let job = || {
        let job = owner.filter(|owner| owner.kind.ends_with("Job"))?;
        Some(Key::named(&job.kind, namespace, job.uid.if_set().unwrap_or(&job.name)))
    };
    let run = serving_group()
        .or_else(|| by_label("leaderworkerset.sigs.k8s.io/group-key"))
        .or_else(|| by_label(JOBSET))
        .or_else(|| by_label("training.kubeflow.org/job-name"))
        .or(group.filter(|_| !is_service))
        .or_else(job);
    let owner = owner.filter(|_| !is_service).map(|owner| Key::of(&*owner.uid));
    Links { owner, run, group, is_service, ..Links::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_named_after_the_workload() {
        for (kind, name, expected) in [
            ("ReplicaSet", "my-web-7c48dc54f4", "my-web"),
            ("ReplicaSet", "by-hand", "by-hand"),
            ("Job", "nightly-etl-29981520", "nightly-etl"),
            ("Job", "long-suspended-27000000", "long-suspended"),
            ("Job", "report-2026-29981520", "report-2026"),
            ("Job", "report-2026", "report-2026"),
            ("Job", "backfill-20270102", "backfill-20270102"),
            ("StatefulSet", "kafka-29981520", "kafka-29981520"),
            ("DaemonSet", "agent", "agent"),
            ("Workflow", "nightly-1798761600", "nightly"),
            ("Workflow", "ad-hoc-x7k2p", "ad-hoc"),
            ("Workflow", "load-users", "load-users"),
            ("RayCluster", "tune-raycluster-x7k2p", "tune"),
            ("RayCluster", "tune-x7k2p", "tune"),
        ] {
            assert_eq!(workload_of(kind, name, Some("7c48dc54f4")), expected, "{name}");
        }
    }

    #[test]
    fn only_a_whole_uid_is_taken_off_a_name() {
        assert_eq!(without_uid("my-job-9cd2e5db-6eae-4fe2-b515-13cb5271f444"), Some("my-job"));
        for name in ["gang", &"é".repeat(30), "a-long-name-that-is-not-a-uid-but-as-long-as-one"] {
            assert_eq!(without_uid(name), None);
        }
    }
}
