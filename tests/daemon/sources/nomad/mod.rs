//! Nomad, played as version 1.11 behaves.

mod counting;
mod live;
mod queue;
pub mod recorded;
mod resuming;

use std::io;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::conformance::{Endpoint, SECRET, Watched, conformance};
use super::mock::{Reply, Request};
use crate::support::Setup;

const START: u64 = 1_700_000_000_000_000_000;
const SECOND: u64 = 1_000_000_000;

#[derive(Default)]
pub struct Nomad(Mutex<Cluster>);

#[derive(Default)]
struct Cluster {
    index: u64,
    /// Each frame's index and events.
    buffer: Vec<(u64, Vec<Value>)>,
    /// Those made after `lab`, and at which index.
    namespaces: Vec<(String, u64)>,
    blocked: Vec<Value>,
    /// While set, the list of namespaces is not answered.
    is_slow_to_list: bool,
}

impl Nomad {
    /// Adds a frame, whose events are made from its index.
    fn commit(&self, events: impl FnOnce(u64) -> Vec<Value>) {
        let mut cluster = self.0.lock();
        cluster.index += 3;
        let frame = (cluster.index, events(cluster.index));
        cluster.buffer.push(frame);
    }

    fn add_namespace(&self, name: &str) {
        let mut cluster = self.0.lock();
        cluster.index += 1;
        let namespace = (name.to_owned(), cluster.index);
        cluster.namespaces.push(namespace);
    }

    fn namespaces(&self) -> Vec<(String, u64)> {
        [&[("lab".to_owned(), 1)], &self.0.lock().namespaces[..]].concat()
    }

    fn stream(&self, request: &Request, reply: &mut Reply) -> io::Result<()> {
        let covered = self.namespaces();
        let from: u64 = request.parameter("index").map_or(0, |index| index.parse().unwrap());
        let mut next = {
            let buffer = &self.0.lock().buffer;
            let latest = buffer.len().saturating_sub(1);
            buffer.iter().position(|(index, _)| *index >= from).unwrap_or(latest)
        };
        reply.begin(200, &[])?;
        reply.write("{}\n")?;
        loop {
            let frame = self.0.lock().buffer.get(next).cloned();
            let Some((index, mut events)) = frame else {
                reply.pause()?;
                continue;
            };
            next += 1;
            events.retain(|event| covered.iter().any(|(name, _)| event["Namespace"] == **name));
            if !events.is_empty() {
                reply.write(format!("{}\n", json!({"Index": index, "Events": events})))?;
            }
        }
    }
}

fn event(topic: &str, cause: &str, mut object: Value, changes: Value) -> Value {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    json!({"Topic": topic, "Type": cause, "Namespace": object["Namespace"], "Payload": {topic: object}})
}

/// An event about a running allocation of the job `name`, a minute old, with these changes.
fn allocation(cause: &str, name: &str, changes: Value) -> Value {
    let allocation = json!({
        "ID": format!("id-{name}"), "Namespace": "lab", "JobID": name, "CreateIndex": 1,
        "DesiredStatus": "run", "ClientStatus": "running",
        "CreateTime": START, "ModifyTime": START + 60 * SECOND,
        "AllocatedResources": {"Tasks": {"work": {"Memory": {"MemoryMB": 1024}}}},
        "TaskStates": {"work": {"Events": [{"DriverError": format!("cannot run {SECRET}")}]}},
    });
    event("Allocation", cause, allocation, changes)
}

/// A plan that places one allocation in `namespace`, in place of these.
fn plan(index: u64, namespace: &str, victims: &[(&str, &str)]) -> Vec<Value> {
    let ids: Vec<String> = victims.iter().map(|(_, name)| format!("id-{name}")).collect();
    let placed = json!({"ID": format!("for-{}", ids.join("-")), "Namespace": namespace, "CreateIndex": index, "PreemptedAllocations": ids});
    let evicted = victims.iter().map(|(namespace, name)| {
        allocation("PlanResult", name, json!({"Namespace": namespace, "DesiredStatus": "evict"}))
    });
    evicted.chain([allocation("PlanResult", "urgent", placed)]).collect()
}

impl Watched for Nomad {
    const SOURCE: &str = "nomad";

    fn table(_: &Setup, endpoint: &Endpoint) -> String {
        endpoint.table("nomad")
    }

    fn answer(&self, request: &Request, reply: &mut Reply) -> io::Result<()> {
        if request.path == "/v1/event/stream" {
            return self.stream(request, reply);
        }
        if request.path == "/v1/evaluations" {
            return reply.send(200, json!(self.0.lock().blocked).to_string());
        }
        while self.0.lock().is_slow_to_list {
            reply.pause()?;
        }
        let listed = self.namespaces().into_iter();
        let listed = listed.map(|(name, index)| json!({"Name": name, "CreateIndex": index}));
        reply.send(200, listed.collect::<Value>().to_string())
    }

    fn refuse(reply: &mut Reply) -> io::Result<()> {
        reply.begin(200, &[])
    }

    fn preempt(&self, number: u32) {
        self.commit(|index| plan(index, "lab", &[("lab", &format!("victim-{number}"))]));
    }

    fn repeat(&self, number: u32) {
        let name = format!("victim-{number}");
        // An update in place of the preemptor, and then the victim's end, before and after a stop.
        self.commit(|_| plan(1, "lab", &[("lab", &name)]));
        for desired in ["evict", "stop"] {
            let end = json!({"DesiredStatus": desired, "ClientStatus": "complete"});
            self.commit(|_| vec![allocation("AllocationUpdated", &name, end)]);
        }
    }

    fn garble(&self) {
        self.commit(|_| vec![allocation("PlanResult", "odd", json!({"CreateTime": SECRET}))]);
    }

    fn expire(&self) {
        self.0.lock().buffer.clear();
        self.commit(|_| vec![allocation("AllocationUpdated", "other", json!({}))]);
    }
}

conformance!(watched Nomad);
