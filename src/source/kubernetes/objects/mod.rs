//! The cluster's objects, reduced to what is counted. The parser skips all other fields unread,
//! commands and environments included.

pub mod claim;
pub mod event;
pub mod meta;
pub mod pod;
pub mod resources;
pub mod workload;

use serde::Deserialize;

use self::claim::{Claim, ClaimSnapshot};
use self::event::{Event, SchedulerEvent};
use self::meta::Metadata;
use self::pod::{Pod, PodSnapshot};
use self::workload::{Workload, WorkloadSnapshot};
use super::collection::Collection;
use super::key::Key;
use super::naming::NamespaceLabels;
use super::schedulers;
use crate::config::source::Kubernetes;
use crate::time::Time;

pub struct Object {
    pub uid: Key,
    /// From its kind, namespace and name.
    pub name: Key,
    pub version: String,
    pub created: Option<Time>,
    pub content: Content,
}

pub enum Content {
    Pod(Box<PodSnapshot>),
    /// With how often it has happened so far.
    Event(Box<SchedulerEvent>, u32),
    Workload(Box<WorkloadSnapshot>),
    Claim(ClaimSnapshot),
    Namespace(NamespaceLabels),
    /// An Event that no scheduler's file recognises, with the uid of its pod if it is about one.
    Irrelevant(Option<Key>),
    Unread,
}

#[derive(Deserialize)]
struct Namespace<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

impl Object {
    pub fn read(from: Collection, json: &str, settings: &Kubernetes) -> serde_json::Result<Object> {
        let (content, metadata) = match from {
            Collection::Pods => return Ok(Object::of_pod(serde_json::from_str(json)?, settings)),
            Collection::Events => {
                let event: Event = serde_json::from_str(json)?;
                let found = schedulers::read_event(&event);
                let found = found.map(|found| Content::Event(Box::new(found), event.count()));
                (
                    found.unwrap_or_else(|| Content::Irrelevant(event.pod().map(|pod| pod.uid))),
                    event.metadata,
                )
            }
            Collection::Workloads => {
                let workload: Workload = serde_json::from_str(json)?;
                (Content::Workload(Box::new(workload.snapshot(settings))), workload.metadata)
            }
            Collection::Claims => {
                let claim: Claim = serde_json::from_str(json)?;
                (Content::Claim(claim.snapshot()), claim.metadata)
            }
            Collection::Namespaces => {
                let Namespace { metadata } = serde_json::from_str(json)?;
                (Content::Namespace(NamespaceLabels::of(&metadata.labels, settings)), metadata)
            }
        };
        Ok(Object::new(from, metadata, content))
    }

    pub fn of_pod(pod: Pod<'_>, settings: &Kubernetes) -> Object {
        let content = Content::Pod(Box::new(pod.snapshot(settings)));
        Object::new(Collection::Pods, pod.metadata, content)
    }

    fn new(from: Collection, metadata: Metadata<'_>, content: Content) -> Object {
        Object {
            uid: Key::of(&*metadata.uid),
            name: Key::named(from.kind(), &metadata.namespace, &metadata.name),
            version: metadata.resource_version,
            created: metadata.creation_timestamp.0,
            content,
        }
    }

    /// Only its identity, which is all that a bookmark has.
    pub fn bare(from: Collection, json: &str) -> Option<Object> {
        #[derive(Deserialize)]
        struct Bare {
            metadata: Identity,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Identity {
            uid: String,
            namespace: String,
            name: String,
            resource_version: String,
        }
        let identity = serde_json::from_str::<Bare>(json).ok()?.metadata;
        Some(Object {
            uid: Key::of(identity.uid),
            name: Key::named(from.kind(), &identity.namespace, &identity.name),
            version: identity.resource_version,
            created: None,
            content: Content::Unread,
        })
    }
}
