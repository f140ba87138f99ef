//! All that is known about one pod, from both collections, whichever told first.
//!
//! These types are the stored format. Another shape needs another key prefix in the ledger.

use serde::{Deserialize, Serialize};

use super::documents::{Sighting, Uid};
use super::reasons::Rejections;
use super::resources::Amounts;
use crate::time::Time;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub presence: Presence,
    pub tenant: String,
    pub name: String,
    /// Empty while the pod is unseen.
    pub job: String,
    pub tier: String,
    pub resources: Amounts,
    pub has_node: bool,
    pub scheduled: Option<Time>,
    pub start: Start,
    pub mark: Mark,
    /// When its deletion was first asked for.
    pub leaving: Option<Time>,
    pub ended: Option<Time>,
    /// As a victim or as a finished task; or it was one of them at the baseline.
    pub is_counted: bool,
    /// The Events about it that still exist, each with the count that has been taken from it.
    pub events: Vec<(Uid, u32)>,
    pub reports: Vec<Report>,
    /// Verdicts that wait for the name of the job.
    pub verdicts: Vec<Verdict>,
    /// By our clock, while it waits for the other collection.
    pub waiting_since: Option<Time>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Presence {
    /// Only Events have told of it.
    #[default]
    Unseen,
    Listed,
    Gone,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Start {
    #[default]
    Unknown,
    NotYet,
    At(Time),
}

/// The scheduler's `DisruptionTarget` condition, by how it came relative to the deletion.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Mark {
    #[default]
    None,
    Before(Time),
    /// A list showed both at once.
    Together(Time),
    After,
}

/// A `Preempted` Event.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub at: Time,
    pub preemptor: Option<Uid>,
    pub preemptor_tenant: String,
    /// Empty if the preemptor was unseen when the Event came.
    pub preemptor_job: String,
    /// It can name a preemptor, but makes no victim by itself.
    pub is_baseline: bool,
}

/// The pod was found unschedulable, so many times for the same reasons.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub times: u32,
    pub rejections: Rejections,
}

impl Record {
    /// Returns whether this shows, for the first time, that a scheduler placed the pod.
    pub fn see(&mut self, pod: Sighting) -> bool {
        let is_new = self.presence == Presence::Unseen;
        // Up to 1.30, the mark replaces the pod's whole status.
        let is_wiped = pod.marked.is_some() && pod.scheduled.is_none();
        // A pod that is created with a node has met no scheduler.
        let was_scheduled = !is_new || pod.scheduled.is_some() || is_wiped;
        let is_placed = pod.has_node && !self.has_node && was_scheduled;
        self.presence = Presence::Listed;
        self.has_node |= pod.has_node;
        if is_new {
            (self.tenant, self.name, self.job, self.tier) =
                (pod.tenant, pod.name, pod.job, pod.tier);
        }
        if self.is_counted {
            return is_placed;
        }
        self.resources = pod.resources;
        self.scheduled = self.scheduled.or(pod.scheduled);
        self.start = match (self.start, pod.started) {
            // A start that comes after the preemption is no lost work.
            (Start::NotYet, _) if pod.marked.is_some() && self.mark != Mark::None => Start::NotYet,
            (Start::At(start), _) | (_, Some(start)) => Start::At(start),
            // With the deletion already there, it may have started unseen.
            (_, None) if is_wiped && pod.leaving.is_some() => Start::Unknown,
            (known, None) if is_wiped => known,
            _ => Start::NotYet,
        };
        self.mark = match (self.mark, pod.marked, pod.leaving) {
            // A mark is taken back when the deletion that should follow it fails.
            (_, marked, None) => marked.map_or(Mark::None, Mark::Before),
            (Mark::None, Some(_), _) if self.leaving.is_some() => Mark::After,
            (Mark::None, Some(at), _) => Mark::Together(at),
            (known, ..) => known,
        };
        self.leaving = self.leaving.or(pod.leaving);
        self.ended = self.ended.or(pod.ended);
        is_placed
    }

    /// It was deleted while nothing was watching, and may have started before that.
    pub fn vanish(&mut self) {
        self.presence = Presence::Gone;
        if self.start == Start::NotYet && self.mark == Mark::None {
            self.start = Start::Unknown;
        }
    }

    /// Notes an Event's count, and returns how much of it is new.
    pub fn hear(&mut self, event: Uid, count: u32) -> u32 {
        let Some((_, taken)) = self.events.iter_mut().find(|(known, _)| *known == event) else {
            self.events.push((event, count));
            return count;
        };
        count.saturating_sub(std::mem::replace(taken, count.max(*taken)))
    }

    /// Keeps only what later Events about it can need.
    pub fn close(&mut self) {
        *self = Record {
            presence: self.presence,
            tenant: std::mem::take(&mut self.tenant),
            job: std::mem::take(&mut self.job),
            has_node: self.has_node,
            is_counted: true,
            events: std::mem::take(&mut self.events),
            verdicts: std::mem::take(&mut self.verdicts),
            waiting_since: self.waiting_since,
            ..Record::default()
        };
    }

    /// A change in any of this starts the wait anew.
    pub fn stage(&self) -> impl PartialEq + use<> {
        let verdicts = self.verdicts.is_empty();
        (self.presence, self.mark, self.leaving, self.ended, self.reports.len(), verdicts)
    }

    pub fn is_spent(&self) -> bool {
        self.presence != Presence::Listed && self.events.is_empty() && self.waiting_since.is_none()
    }
}
