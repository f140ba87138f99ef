//! Pods, as every cluster writes them. Each file in `schedulers` adds what only its scheduler writes.

use std::time::Duration;

use serde::Deserialize;

use super::meta::{Conditions, Metadata, Stamp, Text};
use super::resources::{Requests, Requirements, Size};
use crate::config::source::Kubernetes;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::{self, JobName};
use crate::source::kubernetes::reasons::Rejections;
use crate::source::kubernetes::schedulers;
use crate::source::kubernetes::state::{Checkpoint, Deletion, End, Eviction, Links};
use crate::time::Time;

pub const CHECKPOINT_ANNOTATION: &str = "sched-exporter/checkpoint-time";

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub struct Pod<'a> {
    pub metadata: Metadata<'a>,
    pub spec: Spec<'a>,
    #[serde(default)]
    pub status: Status<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Spec<'a> {
    pub scheduler_name: Text<'a>,
    pub scheduling_group: Option<SchedulingGroup<'a>>,
    pub(super) containers: Vec<Container<'a>>,
    pub(super) init_containers: Vec<Container<'a>>,
    pub(super) resources: Requirements<'a>,
    pub(super) overhead: Requests<'a>,
    node_name: Text<'a>,
    priority_class_name: Text<'a>,
    resource_claims: Vec<ClaimReference<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct SchedulingGroup<'a> {
    pub pod_group_name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Container<'a> {
    pub name: Text<'a>,
    pub resources: Requirements<'a>,
    pub restart_policy: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ClaimReference<'a> {
    name: Text<'a>,
    resource_claim_name: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Status<'a> {
    pub reason: Text<'a>,
    pub conditions: Conditions<'a>,
    pub nominated_node_name: Text<'a>,
    pub(super) resize: Text<'a>,
    pub(super) resources: Requirements<'a>,
    pub(super) allocated_resources: Requests<'a>,
    pub(super) container_statuses: Vec<ContainerStatus<'a>>,
    pub(super) init_container_statuses: Vec<ContainerStatus<'a>>,
    phase: Text<'a>,
    message: Text<'a>,
    start_time: Stamp,
    resource_claim_statuses: Vec<ClaimReference<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct ContainerStatus<'a> {
    pub name: Text<'a>,
    pub resources: Requirements<'a>,
    pub allocated_resources: Requests<'a>,
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    terminated: Option<Terminated>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Terminated {
    #[serde(default)]
    finished_at: Stamp,
}

/// One state of a pod.
pub struct PodSnapshot {
    pub name: String,
    /// Its `job` is empty if nothing but the pod's own name is there to name it.
    pub job: JobName,
    pub links: Links,
    pub node: String,
    pub size: Size,
    /// How many ResourceClaims it uses.
    pub claims: u32,
    pub created: Option<Time>,
    /// When a scheduler bound it.
    pub scheduled: Option<Time>,
    pub started: Option<Time>,
    /// The condition with which a scheduler or the kubelet has picked it as a victim.
    pub disruption: Option<Eviction>,
    pub deletion: Option<Deletion>,
    pub end: Option<End>,
    /// Its containers have no end of their own, so the end is its last change of condition.
    pub is_end_inferred: bool,
    /// The kubelet has refused to run it.
    pub is_rejected: bool,
    pub checkpoint: Checkpoint,
    /// Why it waits, in one word. Empty if the pod does not say.
    pub wait_reason: String,
    /// The reasons in a message that is too long for an Event, with the hash of its beginning.
    pub long_message: Option<(Key, Rejections)>,
    /// The node that is being cleared for it, and when it began to wait for one.
    pub nomination: Option<(Key, Time)>,
    /// It only holds room for other pods, and does no work.
    pub is_placeholder: bool,
}

impl Pod<'_> {
    pub fn snapshot(&self, settings: &Kubernetes) -> PodSnapshot {
        let Pod { metadata, spec, status } = self;
        let owner = metadata.owner();
        // A node owns the static pods that its kubelet runs with no scheduler.
        let is_static = owner.is_some_and(|owner| owner.is("Node"));
        let label = |name: &str| metadata.labels.get(name);
        let job = JobName::new(&metadata.namespace, owner.filter(|_| !is_static), label, settings);
        let scheduled = status.conditions.if_true("PodScheduled").filter(|_| !is_static);
        let (end, is_end_inferred) = status.end().unzip();
        let mut snapshot = PodSnapshot {
            name: metadata.name.to_string(),
            job: JobName { tier: spec.priority_class_name.to_string(), ..job },
            links: naming::links(self),
            node: spec.node_name.to_string(),
            size: self.size(),
            claims: self.claims(),
            created: metadata.creation_timestamp.0,
            scheduled: scheduled.and_then(|condition| condition.since()),
            started: status.start_time.0,
            disruption: None,
            deletion: self.deletion(),
            end,
            is_end_inferred: is_end_inferred == Some(true),
            is_rejected: status.message.starts_with("Pod was rejected"),
            checkpoint: self.checkpoint(),
            wait_reason: String::new(),
            long_message: None,
            nomination: None,
            is_placeholder: false,
        };
        schedulers::read_pod(self, &mut snapshot);
        snapshot
    }

    /// The scheduler's message, while the pod waits for a node.
    pub fn unschedulable_message(&self) -> Option<&str> {
        self.status.conditions.if_false("PodScheduled")?.message.if_set()
    }

    /// The timestamp is when the grace period ends, and not when the deletion was asked for.
    fn deletion(&self) -> Option<Deletion> {
        let deadline = self.metadata.deletion_timestamp.0?;
        let grace = Duration::from_secs(self.metadata.deletion_grace_period_seconds.unwrap_or(0));
        Some(Deletion { at: deadline.minus(grace), deadline })
    }

    fn checkpoint(&self) -> Checkpoint {
        let Some(text) = self.metadata.annotations.get(CHECKPOINT_ANNOTATION) else {
            return Checkpoint::None;
        };
        let time = text.trim().parse::<jiff::Timestamp>().ok().and_then(|it| Stamp::from(it).0);
        time.map_or(Checkpoint::Unreadable, Checkpoint::At)
    }

    /// Two entries can name one claim, and a status with no name says that none was needed.
    fn claims(&self) -> u32 {
        let statuses = &self.status.resource_claim_statuses;
        let needed = self.spec.resource_claims.iter().filter(|claim| {
            !statuses.iter().any(|it| it.name == claim.name && it.resource_claim_name.is_none())
        });
        let names = needed.map(|it| it.resource_claim_name.as_deref().ok_or(&*it.name));
        names.collect::<std::collections::BTreeSet<_>>().len() as u32
    }
}

impl Status<'_> {
    /// With whether its time is inferred. A container that was evicted or whose node was lost may
    /// have no end of its own, while another in the pod ended long before.
    fn end(&self) -> Option<(End, bool)> {
        let has_succeeded = match &*self.phase {
            "Succeeded" => true,
            "Failed" => false,
            _ => return None,
        };
        let finish = |status: &ContainerStatus| status.state.terminated.as_ref()?.finished_at.0;
        let (main, init) = (&self.container_statuses, &self.init_container_statuses);
        let is_inferred = main.is_empty() || main.iter().any(|status| finish(status).is_none());
        let changes = self.conditions.all().filter(|_| is_inferred).filter_map(|it| it.since());
        let at = main.iter().chain(init).filter_map(finish).chain(changes).max();
        Some((End { at, has_succeeded }, is_inferred))
    }
}
