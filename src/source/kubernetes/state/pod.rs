//! All that is known about one pod, from every collection, whichever told first.
//!
//! | From | On | To |
//! |---|---|---|
//! | unseen | an Event or a claim names it | unseen; what it says is kept until the pod shows |
//! | unseen | a list or the watch has it | listed |
//! | listed, with no node | it gets a node | listed, and its placement is due |
//! | listed | a victim's condition, with no deletion | marked `Before`; unmarked if that is taken back |
//! | listed | the condition and the deletion at once | marked `Together` |
//! | listed, being deleted | the condition | marked `After`, which makes no victim |
//! | listed | it succeeds or fails | ended |
//! | listed | the watch says that it is deleted | gone, and ended at its deletion if it had not |
//! | listed | a later list lacks it | gone, at a time that nothing tells |
//! | any | its [outcome](super::outcome) is counted | counted; only its names and its Events are kept |
//! | unseen or gone | its wait is over, and its Events are deleted | forgotten |

use serde::{Deserialize, Serialize};

use super::holding::Holding;
use super::{Eviction, push_bounded, whole_seconds};
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::JobName;
use crate::source::kubernetes::objects::pod::PodSnapshot;
use crate::source::kubernetes::reasons::{self, Rejections};
use crate::time::Time;

/// Of what a pod can have without end, this many of the latest are kept.
const FEW: usize = 4;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PodState {
    pub presence: Presence,
    pub name: String,
    /// Its `job` is empty while the pod is unseen.
    pub job: JobName,
    pub links: Links,
    pub node: String,
    pub has_node: bool,
    pub holding: Holding,
    pub created: Option<Time>,
    pub scheduled: Option<Time>,
    pub start: Start,
    pub checkpoint: Checkpoint,
    pub disruption: Option<(Eviction, MarkOrder)>,
    pub deletion: Option<Deletion>,
    pub end: Option<End>,
    /// Its deletion had begun before the exporter first started.
    pub was_leaving_at_baseline: bool,
    pub is_placement_due: bool,
    /// As a victim or as a finished task. Also true if there is nothing to count.
    pub is_counted: bool,
    /// Why it waits, by its own condition and by the latest Event. Either may be empty.
    pub wait_reason: String,
    pub event_reason: String,
    pub nominated_to: Option<Key>,
    pub events: Vec<TakenEvent>,
    /// From the Events about it, each with whether it was there at the baseline.
    pub evictions: Vec<(Eviction, bool)>,
    /// Those that wait for the job's name or for the whole of their message.
    pub attempts: Vec<FailedAttempt>,
    pub long_messages: Vec<(Key, Rejections)>,
    /// On the steady clock, while it waits for another collection.
    pub waiting_since: Option<Time>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Presence {
    /// Only other objects have told of it.
    #[default]
    Unseen,
    Listed,
    Gone,
}

/// The objects that a pod belongs to, through which signs about several pods reach it.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Links {
    /// Its owner's uid, unless that is a service.
    pub owner: Option<Key>,
    pub group: Option<Key>,
    pub workload: Option<Key>,
    /// Shared by the pods that stop together.
    pub run: Option<Key>,
    /// It belongs to a Deployment or the like.
    pub is_service: bool,
    /// It exists while Kueue queues it, so its own wait includes the queue's.
    pub waits_behind_gate: bool,
    /// Its scheduler may tell of its preemption only in another collection.
    pub has_late_signs: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Start {
    #[default]
    Unknown,
    NotYet,
    At(Time),
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Checkpoint {
    #[default]
    None,
    At(Time),
    Unreadable,
}

/// How a victim's condition came relative to its deletion.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum MarkOrder {
    Before,
    Together,
    After,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Deletion {
    /// When it was asked for.
    pub at: Time,
    /// When its grace period ends.
    pub deadline: Time,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub at: Option<Time>,
    pub has_succeeded: bool,
}

/// An Event about the pod, with the count that has been taken from it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TakenEvent {
    pub key: Key,
    pub count: u32,
    pub exists: bool,
}

/// A scheduler found no room, so many times for the same reasons.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub at: Option<Time>,
    pub times: u32,
    pub rejections: Rejections,
    /// If its message was cut short, the hash of the beginning.
    pub cut_message: Option<Key>,
}

impl FailedAttempt {
    pub fn new(at: Option<Time>, rejections: Rejections) -> FailedAttempt {
        FailedAttempt { at: at.map(whole_seconds), times: 1, rejections, cut_message: None }
    }

    pub fn leading_reason(&self) -> &str {
        reasons::leading(&self.rejections)
    }
}

impl Links {
    pub fn join_group(&mut self, group: Key) {
        self.group = Some(group);
        self.run = self.run.or(self.group.filter(|_| !self.is_service));
    }

    pub fn is_kueues(&self) -> bool {
        self.workload.is_some() || self.waits_behind_gate
    }
}

impl Start {
    pub fn time(self) -> Option<Time> {
        match self {
            Start::At(time) => Some(time),
            _ => None,
        }
    }
}

impl PodState {
    pub fn apply(&mut self, mut pod: PodSnapshot) {
        let (is_new, has_node) = (self.presence == Presence::Unseen, !pod.node.is_empty());
        // Up to 1.30, kube-scheduler's condition replaces the pod's whole status.
        let is_wiped = has_node
            && pod.scheduled.is_none()
            && pod.disruption.as_ref().is_some_and(|target| target.cause.is_none());
        // A pod that is created with a node has met no scheduler.
        let was_scheduled = !is_new || pod.scheduled.is_some() || is_wiped;
        self.is_placement_due |= has_node && !self.has_node && was_scheduled && !pod.is_placeholder;
        self.presence = Presence::Listed;
        self.has_node |= has_node;
        self.created = pod.created;
        self.scheduled = self.scheduled.or(pod.scheduled);
        // A pod that is orphaned stays with the job that it had.
        if is_new || !pod.job.job.is_empty() {
            pod.job.name_if_unnamed(&pod.name);
            self.job = std::mem::take(&mut pod.job);
        }
        if let Some(message) = pod.long_message.take().filter(|it| !self.long_messages.contains(it))
        {
            push_bounded(&mut self.long_messages, message, FEW);
        }
        if pod.is_placeholder {
            self.close(false);
        }
        if self.is_counted {
            return;
        }
        let Links { owner, run, .. } = self.links;
        self.links =
            Links { owner: pod.links.owner.or(owner), run: run.or(pod.links.run), ..pod.links };
        self.wait_reason = std::mem::take(&mut pod.wait_reason);
        if has_node {
            self.event_reason.clear();
        }
        self.apply_start(&pod, is_wiped);
        self.apply_stop(&pod);
        // The status of a pod that has ended no longer says what the kubelet had granted.
        if is_new || pod.end.is_none() {
            self.holding.resize(pod.size, self.start.time().filter(|_| !is_new));
        }
        self.holding.claims_used = pod.claims;
        (self.name, self.node, self.checkpoint) = (pod.name, pod.node, pod.checkpoint);
    }

    fn apply_start(&mut self, pod: &PodSnapshot, is_wiped: bool) {
        self.start = match (self.start, pod.started) {
            (Start::At(start), _) => Start::At(start),
            // A start that comes after the preemption is no lost work.
            (Start::NotYet, _) if pod.disruption.is_some() && self.disruption.is_some() => {
                Start::NotYet
            }
            // The kubelet gives a start to a pod that it refuses, too.
            (Start::NotYet, _) if pod.is_rejected => Start::NotYet,
            (_, Some(start)) => Start::At(start),
            // With the deletion already there, it may have started unseen.
            (_, None) if is_wiped && pod.deletion.is_some() => Start::Unknown,
            (known, None) if is_wiped => known,
            _ => Start::NotYet,
        };
    }

    fn apply_stop(&mut self, pod: &PodSnapshot) {
        self.disruption = match (self.disruption.take(), pod.disruption.clone(), pod.deletion) {
            // A mark is taken back when the deletion that should follow it fails.
            (_, None, None) => None,
            (Some(known), Some(mark), None) if known.0.at == mark.at => Some(known),
            (_, Some(mark), None) => Some((mark, MarkOrder::Before)),
            (None, Some(mark), _) if self.deletion.is_some() => Some((mark, MarkOrder::After)),
            (None, Some(mark), _) => Some((mark, MarkOrder::Together)),
            (known, ..) => known,
        };
        if let (None, Some(mut end)) = (self.end, pod.end) {
            // A pod on a lost node is failed long after it was told to stop, and had stopped.
            if let Some(Deletion { at, deadline }) = self.deletion.filter(|_| pod.is_end_inferred) {
                end.at = Some(end.at.unwrap_or(at).max(at).min(deadline));
            }
            self.end = Some(end);
        }
        self.deletion = self.deletion.or(pod.deletion);
    }

    /// The object no longer exists. `last` is its deletion as the watch last showed it.
    pub fn remove(&mut self, last: Option<Deletion>) {
        self.presence = Presence::Gone;
        // A pod that is deleted by force never reports an end.
        if let (None, Some(first)) = (self.end, self.deletion) {
            let at = last.unwrap_or(first).at.min(first.deadline);
            self.end = Some(End { at: Some(at), has_succeeded: false });
        }
    }

    /// It was deleted while nothing was watching, and may have started before that.
    pub fn vanish(&mut self) {
        self.remove(None);
        if self.start == Start::NotYet && self.disruption.is_none() && self.deletion.is_none() {
            self.start = Start::Unknown;
        }
    }

    /// Notes an Event's count, and returns how much of it is new.
    ///
    /// An Event is known by its name, since one that expires while it still repeats is made anew
    /// with its count carried on. Version 1 knew it by its uid.
    pub fn take_event(&mut self, name: Key, uid: Key, count: u32) -> u32 {
        let position = self.events.iter().position(|known| known.key == name || known.key == uid);
        let taken = position.map_or(0, |position| self.events.remove(position).count);
        let event = TakenEvent { key: name, count: count.max(taken), exists: true };
        self.events.insert(position.unwrap_or(self.events.len()), event);
        count.saturating_sub(taken)
    }

    pub fn expire_events(&mut self, has_expired: impl Fn(Key) -> bool) {
        self.events.iter_mut().for_each(|event| event.exists &= !has_expired(event.key));
        let mut excess = self.events.iter().filter(|it| !it.exists).count().saturating_sub(FEW);
        self.events.retain(|event| {
            let goes = !event.exists && excess > 0;
            excess -= usize::from(goes);
            !goes
        });
    }

    /// Keeps only what later signs about it can need. A victim keeps its run, since its siblings
    /// are judged by when it ends.
    pub fn close(&mut self, is_victim: bool) {
        let open = std::mem::take(self);
        *self = PodState {
            presence: open.presence,
            job: open.job,
            links: Links { run: open.links.run.filter(|_| is_victim), ..open.links },
            has_node: open.has_node,
            created: open.created,
            scheduled: open.scheduled,
            is_placement_due: open.is_placement_due,
            is_counted: true,
            events: open.events,
            attempts: open.attempts,
            long_messages: open.long_messages,
            waiting_since: open.waiting_since,
            ..PodState::default()
        };
    }

    /// Whether it still wants a node.
    pub fn is_pending(&self) -> bool {
        let is_over = self.is_counted || self.deletion.is_some() || self.end.is_some();
        self.presence == Presence::Listed && !self.has_node && !is_over
    }

    /// A change in any of this starts its wait for the other collections anew.
    pub fn stage(&self) -> impl PartialEq + use<> {
        let mark = self.disruption.as_ref().map(|(mark, _)| mark.at);
        let due = (self.attempts.is_empty(), self.is_placement_due);
        (
            self.presence,
            mark,
            self.deletion,
            self.end,
            self.evictions.len(),
            self.holding.claims_seen(),
            due,
        )
    }

    pub fn is_spent(&self) -> bool {
        let has_events = self.events.iter().any(|event| event.exists);
        self.presence != Presence::Listed && !has_events && self.waiting_since.is_none()
    }
}
