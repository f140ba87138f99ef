//! The tracker alone, on a clock that the tests set.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::feeds::EVENT_LIFE;
use super::*;
use crate::event::Type;
use crate::source::kubernetes::collection::Collection::{Events, Pods, Workloads};
use crate::source::kubernetes::naming::JobName;
use crate::source::kubernetes::state::{
    Departures, EventCount, Evictions, Losses, Nominations, Table, WorkloadOfOwner,
};

const START: Time = Time(1_798_891_200_000);
const WATCH: Duration = Duration::from_secs(10);
const DAY: Duration = Duration::from_hours(24);

/// Plays the feeds to a tracker whose records stay in memory.
struct Rig<'a> {
    tracker: Tracker<'a>,
    now: Now,
    /// These bring no more news until the test says so.
    stalled: Vec<Collection>,
}

impl<'a> Rig<'a> {
    fn new(settings: &'a Kubernetes) -> Rig<'a> {
        let now = Now::at(START);
        let mut rig = Rig {
            tracker: Tracker::new(settings, Records::default(), now),
            now,
            stalled: Vec::new(),
        };
        for collection in [Pods, Events, Workloads] {
            rig.send(collection, WatchMessage::Listing);
            rig.send(collection, WatchMessage::Listed("1".into()));
        }
        rig.send(Collection::Claims, WatchMessage::Unavailable(Outage::NotServed));
        rig
    }

    fn send(&mut self, collection: Collection, message: WatchMessage) {
        while self.tracker.step() {}
        self.tracker.apply(collection, message, self.now);
        while self.tracker.step() {}
    }

    fn change(&mut self, collection: Collection, is_deleted: bool, object: &Value) {
        let object = Object::read(collection, &object.to_string(), self.tracker.settings).unwrap();
        self.send(
            collection,
            if is_deleted { WatchMessage::Deleted(object) } else { WatchMessage::Present(object) },
        );
    }

    /// Lets the time go by, in at most 100 watches.
    fn wait(&mut self, time: Duration) {
        let (end, watch) = (self.now.plus(time), WATCH.max(time / 100));
        while self.now.steady < end.steady {
            self.now = self.now.plus(watch.min(end.steady.since(self.now.steady)));
            for collection in [Pods, Events, Workloads] {
                if !self.stalled.contains(&collection) {
                    self.send(collection, WatchMessage::CaughtUp(self.now));
                }
            }
            self.tracker.tick(self.now);
            while self.tracker.step() {}
        }
    }

    fn restart(&mut self) {
        self.tracker.note_positions();
        let restarted = Tracker::new(
            self.tracker.settings,
            std::mem::take(&mut self.tracker.records),
            self.now,
        );
        self.tracker.events = std::mem::replace(&mut self.tracker, restarted).events;
        self.send(Collection::Claims, WatchMessage::Unavailable(Outage::NotServed));
    }

    /// The preemptor's job for each victim so far.
    fn preemptors(&self) -> Vec<&str> {
        let events = self.tracker.events.iter();
        events.flat_map(|event| event.victims.iter().map(|_| &*event.job)).collect()
    }

    fn count<T: Table>(&self) -> usize {
        (0..=u8::MAX).map(|slice| self.tracker.records.slice::<T>(slice).len()).sum()
    }
}

fn at(seconds: u64) -> String {
    START.plus(Duration::from_secs(seconds)).timestamp().to_string()
}

fn pending(name: &str) -> Value {
    let metadata =
        json!({"name": name, "namespace": "lab", "uid": name, "creationTimestamp": at(0)});
    json!({"metadata": metadata, "spec": {"containers": [{"resources": {"requests": {"cpu": "1"}}}]}})
}

fn victim(name: &str, seconds: u64) -> Value {
    let mut pod = pending(name);
    let mark = json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "lastTransitionTime": at(seconds)});
    let bound = json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": at(1)});
    pod["spec"]["nodeName"] = json!("node-1");
    pod["metadata"]["deletionTimestamp"] = json!(at(seconds));
    pod["status"] = json!({"startTime": at(1), "conditions": [bound, mark]});
    pod
}

fn preempted(victim: &str, related: Value, seconds: u64) -> Value {
    json!({
        "metadata": {"name": "event", "uid": "event"}, "eventTime": at(seconds), "reason": "Preempted",
        "regarding": {"kind": "Pod", "namespace": "lab", "name": victim, "uid": victim}, "related": related,
    })
}

#[test]
fn events_carry_the_schedulers_time_and_not_ours() {
    let settings = Kubernetes::default();
    let mut rig = Rig::new(&settings);
    rig.wait(DAY);
    rig.change(Pods, true, &victim("victim", 60));
    rig.wait(4 * WATCH);
    let times = rig
        .tracker
        .events
        .iter()
        .map(|event| (event.r#type.unwrap(), event.time.unwrap().since(START).as_secs()));
    assert_eq!(Vec::from_iter(times), [(Type::OfferEvaluation, 1), (Type::Preemption, 60)]);
}

#[test]
fn a_victim_waits_through_a_day_of_lagging_events() {
    let settings = Kubernetes::default();
    let mut rig = Rig::new(&settings);
    rig.wait(WATCH);
    rig.stalled.push(Events);
    rig.change(Pods, false, &pending("urgent"));
    rig.change(Pods, true, &victim("victim", 60));
    rig.wait(DAY);
    assert!(rig.preemptors().is_empty());
    rig.change(Events, false, &preempted("victim", json!({"kind": "Pod", "uid": "urgent"}), 60));
    rig.wait(2 * BRIEF_WAIT);
    assert_eq!(rig.preemptors(), ["urgent"]);
}

#[test]
fn while_the_events_fail_a_victim_waits_for_the_hour_that_its_event_would_last() {
    let settings = Kubernetes::default();
    let mut rig = Rig::new(&settings);
    rig.stalled.push(Events);
    rig.change(Pods, true, &victim("victim", 60));
    for (time, expected) in [(EVENT_LIFE, 0), (4 * WATCH, 1), (DAY, 1)] {
        rig.restart();
        rig.send(Events, WatchMessage::Unavailable(Outage::Failing("403".into())));
        rig.wait(time);
        assert_eq!(rig.preemptors(), vec![""; expected]);
    }
    assert_eq!(rig.count::<PodState>(), 0);
}

#[test]
fn a_victim_that_saves_its_work_is_counted_only_after_its_grace_period() {
    let settings = Kubernetes::default();
    let mut rig = Rig::new(&settings);
    let saved_at = |name, seconds| {
        let mut pod = victim(name, 1000);
        pod["metadata"]["deletionTimestamp"] = json!(at(1300));
        pod["metadata"]["deletionGracePeriodSeconds"] = json!(300);
        pod["metadata"]["annotations"] = json!({"sched-exporter/checkpoint-time": at(seconds)});
        pod
    };
    rig.wait(Duration::from_secs(1000));
    rig.change(Pods, false, &saved_at("late", 400));
    rig.change(Pods, false, &saved_at("stuck", 400));
    rig.wait(20 * WATCH);
    rig.change(Pods, true, &saved_at("late", 1200));
    rig.wait(20 * WATCH);
    let victims = rig.tracker.events.iter().flat_map(|event| &event.victims);
    assert_eq!(Vec::from_iter(victims.map(|it| it.lost_seconds)), [Some(0.0), Some(600.0)]);
}

#[test]
fn a_pod_that_was_still_gated_when_its_group_was_preempted_is_no_victim() {
    let settings = Kubernetes::default();
    let mut rig = Rig::new(&settings);
    let mut evicted = preempted("group", Value::Null, 60);
    evicted["regarding"]["kind"] = json!("Workload");
    evicted["note"] =
        json!("Preempted to accommodate a workload (UID: boss) due to prioritization");
    rig.wait(100 * WATCH);
    rig.change(Events, false, &evicted);
    for (name, scheduled, deleted) in [("running", 1, 61), ("gated", 500, 900)] {
        let mut pod = victim(name, deleted);
        pod["metadata"]["labels"] =
            json!({"kueue.x-k8s.io/managed": "true", "kueue.x-k8s.io/pod-group-name": "group"});
        let bound =
            json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": at(scheduled)});
        pod["status"] = json!({"startTime": at(scheduled), "conditions": [bound]});
        rig.change(Pods, true, &pod);
    }
    rig.wait(20 * WATCH);
    let victims = rig.tracker.events.iter().flat_map(|event| &event.victims);
    assert_eq!(Vec::from_iter(victims.map(|it| &*it.task)), ["running"]);
}

#[test]
fn a_pod_group_that_has_waited_for_a_day_is_still_named_when_it_preempts() {
    let settings = Kubernetes::default();
    let mut rig = Rig::new(&settings);
    let mut boss = pending("boss");
    boss["spec"]["schedulingGroup"] = json!({"podGroupName": "workers"});
    rig.change(Pods, false, &boss);
    rig.wait(DAY);
    rig.change(Pods, true, &victim("victim", 86_400));
    let group = json!({"kind": "PodGroup", "namespace": "lab", "name": "workers"});
    rig.change(Events, false, &preempted("victim", group, 86_400));
    rig.wait(WATCH);
    assert_eq!(rig.preemptors(), ["boss"]);
}

/// The lines of each feed of a recording.
fn recording(name: &str) -> [(Collection, VecDeque<Value>); 3] {
    [Pods, Events, Workloads].map(|collection| {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/kubernetes");
        let file =
            std::fs::File::open(format!("{folder}/{name}/watch-{}.jsonl.gz", collection.name()));
        let lines = file
            .into_iter()
            .flat_map(|file| BufReader::new(flate2::read::GzDecoder::new(file)).lines());
        (collection, lines.map(|line| line.unwrap().parse().unwrap()).collect())
    })
}

/// Plays bursts of the feeds in an order that the seed picks, with restarts and hours in between.
/// Only a feed that has played all of its lines ever catches up.
fn play(rig: &mut Rig<'_>, mut feeds: [(Collection, VecDeque<Value>); 3], seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    while feeds.iter().any(|(_, lines)| !lines.is_empty()) {
        let (collection, lines) = &mut feeds[random.usize(..3)];
        for line in lines.drain(..random.usize(..200).min(lines.len())) {
            rig.change(*collection, line["type"] == "DELETED", &line["object"]);
        }
        rig.stalled = feeds.iter().filter(|feed| !feed.1.is_empty()).map(|feed| feed.0).collect();
        if random.u8(..4) == 0 {
            rig.restart();
        }
        rig.wait(WATCH * random.u32(..8));
    }
    rig.wait(10 * WATCH);
}

const RECORDINGS: [&str; 5] = ["kueue-A", "volcano-A", "volcano-made-up", "kai-A", "yunikorn-A"];

#[test]
fn no_order_of_the_feeds_changes_a_victim_a_finished_task_or_a_wait() {
    let settings = Kubernetes::default();
    for name in RECORDINGS {
        let feeds = recording(name);
        let counted = |seed| {
            let mut rig = Rig::new(&settings);
            play(&mut rig, feeds.clone(), seed);
            let events = rig.tracker.events.iter().filter(|event| !event.id.is_empty());
            events.map(|event| format!("{event:?}")).collect::<BTreeSet<_>>()
        };
        let first = counted(0);
        assert!(first.iter().any(|event| event.contains("Preemption")));
        for seed in 1..6 {
            let differences = Vec::from_iter(first.symmetric_difference(&counted(seed)).cloned());
            assert!(differences.is_empty(), "{name} with seed {seed}: {differences:#?}");
        }
    }
}

#[test]
fn two_days_after_the_cluster_is_emptied_nothing_is_remembered() {
    let settings = Kubernetes::default();
    let mut rig = Rig::new(&settings);
    RECORDINGS.into_iter().for_each(|name| play(&mut rig, recording(name), 0));
    let records = |rig: &Rig<'_>| {
        [
            rig.count::<PodState>(),
            rig.count::<Expiring<WorkloadState>>(),
            rig.count::<Expiring<WorkloadOfOwner>>(),
            rig.count::<Expiring<JobName>>(),
            rig.count::<Expiring<Evictions>>(),
            rig.count::<Expiring<Losses>>(),
            rig.count::<Expiring<Nominations>>(),
            rig.count::<Expiring<EventCount>>(),
            rig.count::<Expiring<Departures>>(),
            rig.count::<Level>(),
        ]
    };
    assert!(!records(&rig).contains(&0), "{:?}", records(&rig));
    for collection in [Pods, Events, Workloads] {
        rig.send(collection, WatchMessage::Listing);
        rig.send(collection, WatchMessage::Listed("2".into()));
    }
    rig.wait(2 * DAY + EVENT_LIFE);
    assert_eq!(records(&rig), [0; 10]);
    assert!(rig.tracker.waiting.is_empty() && rig.tracker.decisions.is_empty());
}
