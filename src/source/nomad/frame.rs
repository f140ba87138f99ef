//! The fields that are used of a line of Nomad's event stream, which is one Raft commit.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::resources::Allocated;
use crate::source::Sink;
use crate::time::Time;

pub struct Frame {
    pub index: u64,
    pub allocations: Vec<(Cause, Allocation)>,
    pub evaluations: Vec<(Cause, Evaluation)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Line<'a> {
    /// A heartbeat has none.
    index: Option<u64>,
    #[serde(borrow)]
    events: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    r#type: Cause,
    payload: Payload,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Cause {
    PlanResult,
    AllocationUpdated,
    EvaluationUpdated,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Payload {
    allocation: Option<Allocation>,
    evaluation: Option<Evaluation>,
}

/// Times are in nanoseconds.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Allocation {
    #[serde(rename = "ID")]
    pub id: String,
    pub namespace: String,
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub node_name: Option<String>,
    pub desired_status: String,
    pub client_status: String,
    pub create_index: u64,
    pub create_time: u64,
    pub modify_time: u64,
    pub preempted_allocations: Option<Vec<String>>,
    pub metrics: Option<Search>,
    pub allocated_resources: Option<Allocated>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Evaluation {
    #[serde(rename = "ID")]
    pub id: String,
    pub namespace: String,
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub status: String,
    pub priority: Option<i64>,
    #[serde(default)]
    pub create_time: u64,
    #[serde(default)]
    pub modify_time: u64,
    /// The job's allocations that still wait once this evaluation is over, by task group.
    pub queued_allocations: Option<BTreeMap<String, u32>>,
    /// By task group.
    #[serde(rename = "FailedTGAllocs")]
    pub failures: Option<BTreeMap<String, Search>>,
}

/// One search for a node.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Search {
    pub nodes_evaluated: Option<u32>,
    pub nodes_filtered: u32,
    pub nodes_exhausted: u32,
    /// Further allocations of the group, for which Nomad did not search again.
    pub coalesced_failures: u32,
    /// Nodes by reason.
    pub constraint_filtered: Option<BTreeMap<String, u32>>,
    pub dimension_exhausted: Option<BTreeMap<String, u32>>,
    /// The limits of the namespace's quota that stopped it.
    pub quota_exhausted: Option<Vec<IgnoredAny>>,
    pub allocation_time: Option<u64>,
}

impl Frame {
    /// `None` for a heartbeat, and for a line that is dropped. A bad event is dropped alone.
    pub fn parse(line: &str, sink: &Sink) -> Option<Frame> {
        let Line { index, events } = sink.read(Some(line.trim()).filter(|it| !it.is_empty())?)?;
        let mut frame = Frame { index: index?, allocations: Vec::new(), evaluations: Vec::new() };
        let events = events.into_iter().flatten().filter_map(|json| sink.read(json.get()));
        for Event { r#type: cause, payload } in events {
            frame.allocations.extend(payload.allocation.map(|it| (cause, it)));
            frame.evaluations.extend(payload.evaluation.map(|it| (cause, it)));
        }
        Some(frame)
    }

    /// The new allocations. Stops, evictions and updates in place are plan results too.
    pub fn placements(&self) -> impl Iterator<Item = &Allocation> {
        self.allocations.iter().filter_map(|(cause, allocation)| {
            (*cause == Cause::PlanResult && allocation.create_index == self.index)
                .then_some(allocation)
        })
    }

    /// The evaluations that ran to their end. A blocked one only has a copy of its parent's failures.
    pub fn concluded(&self) -> impl Iterator<Item = &Evaluation> {
        self.evaluations.iter().filter_map(|(cause, evaluation)| {
            let is_over = matches!(&*evaluation.status, "complete" | "failed");
            (*cause == Cause::EvaluationUpdated && is_over).then_some(evaluation)
        })
    }

    /// The latest time in it.
    pub fn time(&self) -> u64 {
        let evaluations = self.evaluations.iter().map(|(_, it)| it.modify_time);
        self.allocations.iter().map(|(_, it)| it.modify_time).chain(evaluations).max().unwrap_or(0)
    }
}

impl Search {
    pub fn hit_quota(&self) -> bool {
        self.quota_exhausted.as_ref().is_some_and(|limits| !limits.is_empty())
    }
}

impl Allocation {
    /// Tasks' own start times will not do: they are on the client's clock, and reset on a restart.
    pub fn held_seconds(&self) -> Option<f64> {
        let is_dated = self.create_time > 0 && self.modify_time > 0;
        is_dated.then(|| self.modify_time.saturating_sub(self.create_time) as f64 / 1e9)
    }
}

pub fn time(nanoseconds: u64) -> Option<Time> {
    (nanoseconds > 0).then_some(Time(nanoseconds / 1_000_000))
}
