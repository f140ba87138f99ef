//! The source's logic: from its state, a message of a feed and the time, to events and a new state.
//!
//! It does no I/O and reads no clock. Whoever drives it calls [`Tracker::step`] until there is no
//! more to do, before the next message, and stores each [`Output`] as one.

mod events;
mod expiry;
mod feeds;
mod lists;
mod named;
mod pending;
mod pods;
#[cfg(test)]
mod tests;
mod victims;
mod workloads;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use self::feeds::{Feeds, Position};
use self::pending::Queue;
use super::collection::Collection;
use super::feed::{Outage, WatchMessage};
use super::key::Key;
use super::naming::NamespaceLabels;
use super::objects::{Content, Object};
use super::state::{Changes, Expiring, Level, PodState, Records, Waited, WorkloadState};
use crate::config::source::Kubernetes;
use crate::event::Event;
use crate::source::StateError;
use crate::time::{Now, Time};

/// More records and events than this are stored before any more are made.
const OUTPUT_LIMIT: usize = 2048;
const BRIEF_WAIT: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_mins(10);

pub struct Output {
    pub events: Vec<Event<'static>>,
    pub changes: Changes,
}

/// What the operator should hear of.
#[derive(Debug, PartialEq)]
pub enum Notice {
    Gap(String),
    /// A victim, as `NAMESPACE/NAME`, whose checkpoint annotation is no time that it could have.
    UnusableCheckpoint(String),
}

/// Work that can touch every pod is cut into these, so that the output can be stored in between.
enum Task {
    /// Takes up the waits and the levels in a slice of the stored state.
    Resume(u8),
    /// Handles the objects in a slice that a list lacks.
    FindVanished(Collection, u8),
    /// With no version, the collection is no longer there.
    EndList(Collection, Option<String>),
    SendLevel(Key),
    Review(Key),
    Advance(Time),
    Decide(Key),
    Sweep(u8),
}

pub struct Tracker<'a> {
    settings: &'a Kubernetes,
    records: Records<'a>,
    feeds: Feeds,
    now: Now,
    tasks: VecDeque<Task>,
    events: Vec<Event<'static>>,
    notices: Vec<Notice>,
    /// A position is worth a sync of its own only when a watch has caught up.
    has_position_to_store: bool,

    // All below is made again from the records after a restart.
    /// The steady times up to which brief and full waits have passed.
    brief_horizon: Time,
    horizon: Time,
    next_sweep: Time,
    /// The pods that wait for another collection, with since when.
    waiting: BTreeSet<(Time, Key)>,
    /// Those of them whose brief wait is not over, oldest first.
    waiting_briefly: BTreeSet<(Time, Key)>,
    /// The victims that wait for the others of their decision, each with when it was found.
    decisions: BTreeMap<Key, BTreeMap<Key, Time>>,
    queue: Queue,
    /// The labels of a namespace have changed since the queue was made.
    is_queue_stale: bool,
}

impl<'a> Tracker<'a> {
    pub fn new(settings: &'a Kubernetes, records: Records<'a>, now: Now) -> Tracker<'a> {
        let mut feeds = Feeds::default();
        for collection in Collection::ALL {
            feeds[collection].position = records.get_named(collection.name().as_bytes());
        }
        feeds[Collection::Namespaces].is_needed = settings.uses_labels();
        feeds[Collection::Namespaces].outage =
            (!settings.uses_labels()).then_some(Outage::NotServed);
        Tracker {
            settings,
            records,
            feeds,
            now,
            tasks: (0..=u8::MAX).map(Task::Resume).collect(),
            events: Vec::new(),
            notices: Vec::new(),
            has_position_to_store: false,
            brief_horizon: Time(0),
            horizon: Time(0),
            next_sweep: Time(0),
            waiting: BTreeSet::new(),
            waiting_briefly: BTreeSet::new(),
            decisions: BTreeMap::new(),
            queue: Queue::default(),
            is_queue_stale: false,
        }
    }

    /// Where to watch from. Namespaces are always listed, since the settings may name other labels.
    pub fn version(&self, collection: Collection) -> Option<String> {
        let position = self.feeds[collection].position.as_ref();
        Some(position.filter(|_| collection != Collection::Namespaces)?.version.clone())
    }

    pub fn is_watching(&self) -> bool {
        self.feeds.are_watching()
    }

    /// Whether every collection has caught up or cannot be read.
    pub fn is_current(&self) -> bool {
        self.feeds.complete_until(self.now.steady).is_some()
    }

    pub fn shortfall(&self, collection: Collection) -> Option<String> {
        self.feeds.shortfall(collection)
    }

    pub fn apply(&mut self, collection: Collection, message: WatchMessage, now: Now) {
        self.now = now;
        let progress = &mut self.feeds[collection];
        match message {
            WatchMessage::Listing => {
                (progress.listed, progress.caught_up) = (Some(Default::default()), None);
                progress.outage = None;
            }
            WatchMessage::Listed(version) => self.end_list(collection, Some(version)),
            WatchMessage::Watching => (progress.is_watching, progress.outage) = (true, None),
            WatchMessage::Present(object) => self.apply_object(collection, object),
            WatchMessage::Deleted(object) => self.delete_object(collection, object),
            WatchMessage::Reached(version) => {
                progress.position.iter_mut().for_each(|it| it.version.clone_from(&version));
            }
            WatchMessage::CaughtUp(as_of) => {
                progress.position.iter_mut().for_each(|it| it.as_of = as_of.wall);
                (progress.caught_up, self.has_position_to_store) = (Some(as_of.steady), true);
            }
            WatchMessage::Unavailable(outage) => {
                // What is stored of it would go stale, so it is treated as an empty list.
                let is_gone = !matches!(outage, Outage::Failing(_)) && progress.position.is_some();
                (progress.outage, progress.caught_up, progress.listed) = (Some(outage), None, None);
                if is_gone {
                    self.end_list(collection, None);
                }
            }
            WatchMessage::Paused => {}
        }
    }

    fn apply_object(&mut self, collection: Collection, object: Object) {
        let progress = &mut self.feeds[collection];
        if let Some(listed) = &mut progress.listed {
            match (collection, &object.content) {
                (Collection::Pods, _) => listed.extend([object.uid]),
                (Collection::Claims, _) | (_, Content::Irrelevant(_)) => {}
                (Collection::Events, _) => listed.extend([object.name, object.uid]),
                _ => listed.extend([object.name]),
            }
        }
        let is_baseline = progress.position.is_none();
        match object.content {
            Content::Pod(pod) => self.apply_pod(object.uid, *pod, is_baseline),
            Content::Event(event, count) => {
                self.apply_event(*event, [object.name, object.uid], count, is_baseline);
            }
            Content::Workload(workload) => {
                self.apply_workload([object.name, object.uid], *workload, is_baseline);
            }
            Content::Claim(claim) => {
                for pod in &claim.pods {
                    self.edit_pod(*pod, |pod| {
                        if !pod.is_counted {
                            pod.holding.claim(object.uid, &claim.share);
                        }
                    });
                }
            }
            Content::Namespace(labels) => {
                self.is_queue_stale |=
                    self.records.find::<NamespaceLabels>(object.name).unwrap_or_default() != labels;
                self.records.keep(object.name, labels, None);
            }
            Content::Irrelevant(_) | Content::Unread => {}
        }
    }

    fn delete_object(&mut self, collection: Collection, object: Object) {
        match (collection, object.content) {
            (Collection::Pods, Content::Pod(pod)) => self.delete_pod(object.uid, Some(*pod)),
            (Collection::Pods, _) => self.delete_pod(object.uid, None),
            (Collection::Events, Content::Event(event, _)) => {
                self.delete_event(&event, [object.name, object.uid]);
            }
            // A combined Event may have had a note that was recognised before its last one.
            (Collection::Events, Content::Irrelevant(Some(pod))) => {
                let keys = [object.name, object.uid];
                self.edit_pod(pod, |pod| pod.expire_events(|key| keys.contains(&key)));
            }
            (Collection::Workloads, _) => self.delete_workload(object.name),
            (Collection::Namespaces, _) => self.let_expire::<NamespaceLabels>(object.name),
            _ => {}
        }
    }

    /// Sends the levels that have changed, and ends the waits that are over.
    pub fn tick(&mut self, now: Now) {
        self.now = now;
        if std::mem::take(&mut self.is_queue_stale) {
            // What waits must be filed under its new names.
            self.tasks.extend((0..=u8::MAX).map(Task::Resume));
        } else if self.feeds.know_what_waits() {
            self.tasks.extend(self.queue.take_changed().into_iter().map(Task::SendLevel));
        }
        let Some(complete) = self.feeds.complete_until(now.steady) else { return };
        let are_events_read = self.feeds.is_readable(Collection::Events);
        self.brief_horizon = if are_events_read { now.steady } else { complete };
        while let Some((since, key)) = self.waiting_briefly.first().copied()
            && since.plus(BRIEF_WAIT) <= self.brief_horizon
        {
            self.waiting_briefly.pop_first();
            self.tasks.push_back(Task::Review(key));
        }
        if complete >= self.horizon.plus(self.round() / 2) {
            // The first pass finds all victims, so that the second can tell who stopped with one.
            let reviews = || self.waiting.iter().map(|(_, key)| Task::Review(*key));
            self.tasks.extend(reviews().chain([Task::Advance(complete)]).chain(reviews()));
            self.tasks.extend(self.decisions.keys().copied().map(Task::Decide));
        }
        if complete >= self.next_sweep {
            self.next_sweep = complete.plus(SWEEP_INTERVAL);
            self.tasks.extend((0..=u8::MAX).map(Task::Sweep));
        }
    }

    /// Does a little of the work that the last message or tick has left. False if there is none.
    pub fn step(&mut self) -> bool {
        let Some(task) = self.tasks.pop_front() else { return false };
        match task {
            Task::Resume(slice) => self.resume(slice),
            Task::FindVanished(collection, slice) => self.find_vanished(collection, slice),
            Task::EndList(collection, version) => self.move_to(collection, version),
            Task::SendLevel(job) => self.send_level(job),
            Task::Review(pod) => self.edit_pod(pod, |_| {}),
            Task::Advance(horizon) => self.horizon = horizon,
            Task::Decide(decision) => self.decide(decision),
            Task::Sweep(slice) => self.sweep(slice),
        }
        true
    }

    fn resume(&mut self, slice: u8) {
        for (key, pod) in self.records.slice::<PodState>(slice) {
            self.note_needs(&pod);
            self.move_wait(key, None, pod.waiting_since);
            self.queue_pod(key, &pod);
        }
        for (key, workload) in self.records.slice::<Expiring<WorkloadState>>(slice) {
            self.queue_workload(key, &workload.value);
        }
        self.records.slice::<Level>(slice).into_keys().for_each(|job| self.queue.send_again(job));
    }

    /// About how often the horizon moves, since a watch is opened anew this often by default.
    fn round(&self) -> Duration {
        (self.settings.event_wait.0 / 3).clamp(Duration::from_millis(100), Duration::from_secs(10))
    }

    /// A pod that is not waiting has nothing more to expect.
    fn waited(&self, since: Option<Time>) -> Waited {
        match since {
            Some(since) if since.plus(self.settings.event_wait.0) > self.horizon => {
                if since.plus(BRIEF_WAIT) > self.brief_horizon {
                    Waited::NotAtAll
                } else {
                    Waited::Briefly
                }
            }
            _ => Waited::Fully,
        }
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// Whether the output should be stored now, and not only at the next tick.
    pub fn is_output_due(&self) -> bool {
        self.has_position_to_store || self.records.unstored() + self.events.len() >= OUTPUT_LIMIT
    }

    /// A position that moved only over changes that do not matter is not output of its own.
    pub fn has_output(&self) -> bool {
        self.records.unstored() + self.events.len() > 0
    }

    pub fn take_output(&mut self) -> Result<Output, StateError> {
        self.note_positions();
        Ok(Output {
            changes: self.records.take_changes()?,
            events: std::mem::take(&mut self.events),
        })
    }

    fn note_positions(&mut self) {
        self.has_position_to_store = false;
        for collection in Collection::ALL {
            let (name, position) = (collection.name().as_bytes(), &self.feeds[collection].position);
            if self.records.get_named::<Position>(name) != *position {
                self.records.put_named(name, position.clone());
            }
        }
    }
}
