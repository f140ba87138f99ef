//! What real control planes sent, played again.

use std::path::Path;

use serde_json::{Value, json};

use super::cluster::{Cluster, EVENTS, PODS};
use super::objects::Pod;
use super::truth::{Truth, assert_no_canary};
use super::{
    ENDED_CPU, UNASSIGNED, VICTIMS, assert_by_job, empty_cluster, health, impatient, settled, start,
};
use crate::sources::mock::Mock;
use crate::sources::rig::Server;
use crate::support::{Scrape, repo, shared};

pub const LOG_DELAY: f64 = 0.005;

pub type Change = (usize, Value);

/// All of the pods' changes, and then all of the Events'.
pub fn changes(folder: &Path) -> Vec<Change> {
    let read = |(collection, file)| {
        let text = std::fs::read_to_string(folder.join(file)).unwrap();
        let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let changes = lines.filter(|line| line["type"] != "BOOKMARK");
        changes.map(|line| (collection, line)).collect::<Vec<_>>()
    };
    [(PODS, "watch-pods.jsonl"), (EVENTS, "watch-events.jsonl")]
        .into_iter()
        .flat_map(read)
        .collect()
}

pub fn play(cluster: &Cluster, changes: &[Change]) {
    for (collection, line) in changes {
        cluster.change(*collection, line["type"] == "DELETED", line["object"].clone());
    }
}

/// Plays the recording while the exporter is away, so that it gets both streams at once.
fn replay(folder: &Path) -> Scrape {
    let (server, daemon) = empty_cluster();
    let setup = daemon.kill();
    play(&server.scheduler, &changes(folder));
    let daemon = setup.start();
    let scrape = settled(&server.scheduler, &daemon);
    Truth::read(folder).assert_equals(&scrape, LOG_DELAY);
    assert_no_canary(&daemon);
    for metric in ["source_dropped_documents_total", "source_gaps_total", "source_errors_total"] {
        assert_eq!(health(&daemon, metric), 0.0, "{metric}");
    }
    scrape
}

fn vetoes_in_sandbox(scrape: &Scrape, job: &str) -> Vec<String> {
    let selector = format!(r#"sched_veto_reasons_total{{tenant="sandbox",job_name="{job}"}}"#);
    let sums = scrape.sum_by(&selector, &["kind", "reason"]);
    sums.iter().map(|(reason, nodes)| format!("{nodes} {reason}")).collect()
}

#[test]
fn a_trimmed_run_of_1_34_equals_its_truth() {
    let scrape = replay(&repo("tests/fixtures/kubernetes/A"));
    assert_eq!(
        vetoes_in_sandbox(&scrape, "a-anti"),
        [
            "3 constraint_mismatch/node_affinity",
            "3 dedicated_constraint_mismatch/taint",
            "1 limit_not_satisfied/pod_anti_affinity",
            "1 maintenance/cordoned"
        ]
    );
    let groups = scrape.sum_by(r#"sched_vetoed_offers_total{job_name="a-anti"}"#, &["group"]);
    assert_eq!((groups["static"], groups["dynamic"]), (7.0, 1.0));
    assert_eq!(vetoes_in_sandbox(&scrape, "a-pvc-missing"), ["8 constraint_mismatch/volume_claim"]);
    assert!(!scrape.has(r#"sched_placement_attempts_total{job_name="a-gated"}"#));
}

#[test]
fn a_trimmed_run_of_1_29_equals_its_truth_though_victims_lose_their_start() {
    let scrape = replay(&repo("tests/fixtures/kubernetes/A-v1.29.4"));
    assert!(scrape.has(r#"sched_veto_reasons_total{job_name="a-taint",reason="taint"}"#));
    assert!(!format!("{scrape:?}").contains("infra"), "a taint's value is a label");
}

#[test]
fn pods_that_were_going_away_are_finished_tasks_and_no_victims() {
    let scrape = replay(&repo("tests/fixtures/kubernetes/terminating"));
    assert_by_job(&scrape, ENDED_CPU, &[("by-delete", 9.0), ("by-eviction", 9.0)]);
}

#[test]
fn no_interleaving_of_the_streams_and_no_crash_changes_the_counts() {
    let folder = repo("tests/fixtures/kubernetes/A");
    let mut random = fastrand::Rng::with_seed(5);
    let (mut pods, mut events): (Vec<_>, Vec<_>) =
        changes(&folder).into_iter().rev().partition(|(collection, _)| *collection == PODS);
    let server = Server::<Cluster>::up(Mock::plain());
    let setup = impatient(&server.mock.url);
    // For now with a wait that no delay on a busy machine uses up.
    let config = std::fs::read_to_string(setup.folder().join("config.toml")).unwrap();
    setup.write("config.toml", config.replace("\"500ms\"", "\"1h\""));
    let mut daemon = start(&setup);
    while !pods.is_empty() || !events.is_empty() {
        let stream = if random.bool() { &mut pods } else { &mut events };
        let burst: Vec<_> = std::iter::from_fn(|| stream.pop()).take(random.usize(1..30)).collect();
        play(&server.scheduler, &burst);
        // Not a wait for anything: the crash should come before, during or after a commit.
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..400)));
        daemon = daemon.crash_and_restart();
    }
    daemon.wait_for_sum(VICTIMS, Truth::read(&folder).victims().count() as f64);
    daemon.kill().write("config.toml", config);
    let mut scrape = settled(&server.scheduler, &setup.start()).of_schedulers();
    let mut expected = replay(&folder).of_schedulers();
    for sum in scrape.samples.values_mut().chain(expected.samples.values_mut()) {
        *sum = f64::from(*sum as f32);
    }
    assert_eq!(scrape, expected);
}

#[test]
fn a_server_that_starts_from_the_top_for_each_watch_changes_no_count() {
    let (folder, mut mock) = (repo("tests/fixtures/kubernetes/A"), Mock::plain());
    let (truth, mut streams) = (Truth::read(&folder), [String::new(), String::new()]);
    for (version, (collection, mut line)) in (2..).zip(changes(&folder)) {
        line["object"]["metadata"]["resourceVersion"] = json!(format!("{version}"));
        streams[collection] += &format!("{line}\n");
    }
    // Last comes a victim with no Event, which has to be waited for.
    let mut last = Pod::running("last").in_namespace("last");
    for (version, r#type) in [(9001, "ADDED"), (9002, "DELETED")] {
        last.0["metadata"]["resourceVersion"] = json!(version.to_string());
        streams[PODS] += &format!("{}\n", json!({"type": r#type, "object": last.0}));
        last.mark(60).delete(60);
    }
    mock.serve(move |request, reply| match request.parameter("watch") {
        _ if !request.path.ends_with("pods") && !request.path.ends_with("events") => {
            reply.send(404, "")
        }
        Some(_) => reply.send(200, &streams[usize::from(request.path.ends_with("events"))]),
        None => reply.send(200, r#"{"metadata":{"resourceVersion":"1"},"items":[]}"#),
    });
    let daemon = start(&impatient(&mock.url)).crash_and_restart();
    daemon.wait_for_sum(VICTIMS, truth.victims().count() as f64 + 1.0);
    let mut scrape = daemon.scrape();
    scrape.samples.retain(|(_, labels), _| !labels.values().any(|value| value == "last"));
    truth.assert_equals(&scrape, LOG_DELAY);
    assert_eq!(scrape.sum(r#"sched_exporter_events_total{result="duplicate"}"#), 0.0);
}

#[test]
#[ignore = "needs the recordings in ../shared"]
fn the_whole_recordings_equal_their_truth() {
    std::thread::scope(|scope| {
        for (run, verdicts) in [("A", 119.0), ("A-v1.29.4", 95.0), ("terminating", 2.0)] {
            let folder = shared("schedulers/kubernetes").join(run);
            scope.spawn(move || assert_eq!(replay(&folder).sum(UNASSIGNED), verdicts, "{run}"));
        }
    });
}
