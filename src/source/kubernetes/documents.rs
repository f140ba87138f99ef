//! Pods and Events, with only the fields that are used. The parser skips the rest unread,
//! commands and environments included.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, de};
use xxhash_rust::xxh3::xxh3_64;

use super::reasons::{self, Rejections};
use super::resources::{Amounts, Spec};
use super::workload::{self, Labels, Owner};
use crate::time::Time;

#[derive(Clone, Copy, PartialEq)]
pub enum Collection {
    Pods,
    Events,
}

impl Collection {
    pub const ALL: [Collection; 2] = [Collection::Pods, Collection::Events];

    /// Also the key of its stored position.
    pub fn name(self) -> &'static str {
        ["pods", "events"][self as usize]
    }

    pub fn path(self) -> &'static str {
        ["/api/v1/pods", "/apis/events.k8s.io/v1/events"][self as usize]
    }
}

/// The hash of an object's uid. Stores hold these, so the recipe must stay.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Uid(pub [u8; 8]);

impl Uid {
    fn of(uid: &str) -> Uid {
        Uid(xxh3_64(uid.as_bytes()).to_le_bytes())
    }
}

pub struct Object {
    pub uid: Uid,
    pub version: String,
    pub created: Option<Time>,
    pub content: Content,
}

pub enum Content {
    Pod(Box<Sighting>),
    Event(Box<Notice>),
    /// An Event about something else.
    Irrelevant,
    Unread,
}

/// One state of a pod.
pub struct Sighting {
    pub tenant: String,
    pub name: String,
    pub job: String,
    pub tier: String,
    pub resources: Amounts,
    pub created: Option<Time>,
    pub has_node: bool,
    /// When a scheduler bound it.
    pub scheduled: Option<Time>,
    pub started: Option<Time>,
    /// When the scheduler marked it for preemption.
    pub marked: Option<Time>,
    /// When its deletion was asked for.
    pub leaving: Option<Time>,
    pub ended: Option<Time>,
}

/// What a scheduler's Event says about a pod.
pub struct Notice {
    pub pod: Uid,
    pub tenant: String,
    pub name: String,
    /// How often this has happened so far.
    pub count: u32,
    pub topic: Topic,
}

pub enum Topic {
    Preempted { at: Time, preemptor: Option<Uid>, preemptor_tenant: String },
    Unschedulable(Rejections),
}

impl Object {
    pub fn read(collection: Collection, json: &str) -> serde_json::Result<Object> {
        let (metadata, content) = match collection {
            Collection::Pods => {
                let mut pod: Pod = serde_json::from_str(json)?;
                let content = Content::Pod(Box::new(pod.sighting()));
                (pod.metadata, content)
            }
            Collection::Events => {
                let mut event: Event = serde_json::from_str(json)?;
                let notice = event.notice().map(Box::new);
                (event.metadata, notice.map_or(Content::Irrelevant, Content::Event))
            }
        };
        let (uid, version) = (Uid::of(&metadata.uid), metadata.resource_version);
        Ok(Object { uid, version, created: time(metadata.creation_timestamp), content })
    }

    /// Only its identity, which is all that a bookmark has.
    pub fn bare(json: &str) -> Option<Object> {
        #[derive(Deserialize)]
        struct Bare {
            metadata: Identity,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Identity {
            uid: String,
            resource_version: String,
        }
        let Identity { uid, resource_version } = serde_json::from_str::<Bare>(json).ok()?.metadata;
        let (uid, content) = (Uid::of(&uid), Content::Unread);
        Some(Object { uid, version: resource_version, created: None, content })
    }
}

#[derive(Clone, Copy)]
struct Stamp(Time);

impl<'de> Deserialize<'de> for Stamp {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Stamp, D::Error> {
        let milliseconds = jiff::Timestamp::deserialize(json)?.as_millisecond();
        Ok(Stamp(Time(milliseconds.try_into().unwrap_or(0))))
    }
}

/// Container runtimes write 1970 for "never".
fn time(stamp: Option<Stamp>) -> Option<Time> {
    stamp.map(|stamp| stamp.0).filter(|time| time.0 > 0)
}

fn not_empty<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    Some(String::deserialize(json)?)
        .filter(|text| !text.is_empty())
        .ok_or_else(|| de::Error::custom("empty"))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    #[serde(deserialize_with = "not_empty")]
    uid: String,
    #[serde(default)]
    resource_version: String,
    #[serde(default)]
    namespace: String,
    name: String,
    creation_timestamp: Option<Stamp>,
    deletion_timestamp: Option<Stamp>,
    deletion_grace_period_seconds: Option<u64>,
    labels: Option<Labels>,
    owner_references: Option<Vec<Owner>>,
}

#[derive(Deserialize)]
struct Pod<'a> {
    metadata: Metadata,
    #[serde(borrow)]
    spec: Spec<'a>,
    #[serde(default, borrow)]
    status: Status<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status<'a> {
    #[serde(borrow)]
    phase: Cow<'a, str>,
    start_time: Option<Stamp>,
    #[serde(borrow)]
    conditions: Vec<Condition<'a>>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition<'a> {
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    #[serde(borrow)]
    status: Cow<'a, str>,
    #[serde(borrow)]
    reason: Cow<'a, str>,
    last_transition_time: Option<Stamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    terminated: Option<Terminated>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Terminated {
    finished_at: Option<Stamp>,
}

impl Pod<'_> {
    fn sighting(&mut self) -> Sighting {
        let Pod { metadata, spec, status } = self;
        let created = time(metadata.creation_timestamp);
        let owner = workload::controller(metadata.owner_references.as_deref().unwrap_or_default());
        let is_static = owner.is_some_and(Owner::is_node);
        let job = owner.and_then(|owner| owner.workload(metadata.labels.as_ref()));
        let grace = Duration::from_secs(metadata.deletion_grace_period_seconds.unwrap_or(0));
        let since = |condition: &Condition| time(condition.last_transition_time);
        let is_preemption = |condition: &&Condition| {
            matches!(&*condition.reason, "PreemptionByScheduler" | "PreemptionByKubeScheduler")
        };
        Sighting {
            job: job.unwrap_or(&metadata.name).to_owned(),
            tenant: std::mem::take(&mut metadata.namespace),
            name: std::mem::take(&mut metadata.name),
            tier: std::mem::take(&mut spec.priority_class_name),
            resources: spec.requests(),
            created,
            has_node: !spec.node_name.is_empty(),
            scheduled: status.holds("PodScheduled").filter(|_| !is_static).and_then(since),
            started: time(status.start_time),
            marked: status.holds("DisruptionTarget").filter(is_preemption).and_then(since),
            // The timestamp is when the grace period ends.
            leaving: time(metadata.deletion_timestamp)
                .map(|end| Time(0).plus(end.since(Time(0).plus(grace)))),
            ended: status.end(),
        }
    }
}

impl Status<'_> {
    fn holds(&self, r#type: &str) -> Option<&Condition<'_>> {
        self.conditions.iter().find(|found| found.r#type == r#type && found.status == "True")
    }

    /// The containers of a pod whose node was lost or that it evicted may have no end of their own.
    fn end(&self) -> Option<Time> {
        if !matches!(&*self.phase, "Succeeded" | "Failed") {
            return None;
        }
        let finish = |status: &ContainerStatus| time(status.state.terminated.as_ref()?.finished_at);
        let last = |statuses: &[ContainerStatus]| statuses.iter().filter_map(finish).max();
        let (main, init) = (last(&self.container_statuses), last(&self.init_container_statuses));
        let changes = self.conditions.iter().filter_map(|found| time(found.last_transition_time));
        main.or_else(|| changes.max()).max(init)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    metadata: Metadata,
    #[serde(default, borrow)]
    reason: Cow<'a, str>,
    #[serde(default, borrow)]
    note: Cow<'a, str>,
    event_time: Option<Stamp>,
    series: Option<Series>,
    /// Schedulers that write `core/v1` Events count here.
    deprecated_count: Option<u32>,
    regarding: Option<Reference>,
    related: Option<Reference>,
}

#[derive(Deserialize)]
struct Series {
    count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    kind: String,
    namespace: String,
    name: String,
    uid: String,
}

impl Reference {
    fn is_pod(&self) -> bool {
        self.kind == "Pod" && !self.uid.is_empty()
    }
}

impl Event<'_> {
    fn notice(&mut self) -> Option<Notice> {
        let pod = self.regarding.take().filter(Reference::is_pod)?;
        let topic = match &*self.reason {
            "FailedScheduling" => Topic::Unschedulable(reasons::rejections(&self.note)?),
            "Preempted" => {
                let preemptor = self.related.take().filter(Reference::is_pod);
                Topic::Preempted {
                    at: time(self.event_time.or(self.metadata.creation_timestamp))?,
                    preemptor: preemptor.as_ref().map(|preemptor| Uid::of(&preemptor.uid)),
                    preemptor_tenant: preemptor.unwrap_or_default().namespace,
                }
            }
            _ => return None,
        };
        let count = self.series.as_ref().map(|series| series.count).or(self.deprecated_count);
        let count = count.unwrap_or(1).max(1);
        Some(Notice { pod: Uid::of(&pod.uid), tenant: pod.namespace, name: pod.name, count, topic })
    }
}
