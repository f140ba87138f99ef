//! Slurm. The fixtures are posts of Slurm 22.05, without and with an accounting database.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::conformance::{Posted, SECRET, conformance};
use super::rig::deliver;
use super::truth::{
    MIB, assert_sums, ended_around, job_report, last_preemption, live_run, read_json,
};
use crate::support::{Daemon, Scrape, Setup, repo, shared};

struct Slurm;

impl Posted for Slurm {
    const SOURCE: &str = "slurm";

    fn preemption(number: u32) -> Vec<String> {
        vec![run(json!({"jobid": number, "job_name": format!("victim-{number}")}))]
    }

    fn unreadable() -> String {
        run(json!({"elapsed": SECRET}))
    }
}

conformance!(posted Slurm);

/// A preempted run, with these fields replaced.
fn run(changes: Value) -> String {
    let mut run = json!({
        "jobid": 1, "job_name": "fold", "username": "bob", "account": "lab", "partition": "low",
        "state": "PREEMPTED", "elapsed": 60, "tres_alloc": "cpu=2,mem=1G,node=1,billing=2",
        "@submit": "2027-01-02T12:00:00", "@start": "2027-01-02T12:00:05", "@queue_wait": 5,
        "@end": "2027-01-02T12:01:05", "script": format!("#!/bin/sh\nexport KEY={SECRET}\n"),
    });
    run.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    run.to_string()
}

fn scrape_after(documents: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Scrape {
    let daemon = Daemon::start();
    for document in documents {
        deliver(&daemon, "slurm", document);
    }
    let scrape = daemon.scrape();
    assert_eq!(scrape.sum("sched_exporter_source_dropped_documents_total"), 0.0);
    assert_eq!(scrape.sum(r#"sched_exporter_events_total{result="rejected"}"#), 0.0);
    scrape
}

fn replay(bodies: &Path) -> Scrape {
    scrape_after(std::fs::read_to_string(bodies).unwrap().lines())
}

fn pairs(text: &str, separator: char) -> BTreeMap<&str, &str> {
    text.split(separator).filter_map(|pair| pair.split_once('=')).collect()
}

/// The truth comes from slurmctld's log, squeue and scontrol, not from the posts.
pub fn assert_true(scrape: &Scrape, truth: &Value) {
    let rows = |name: &str| truth[name].as_array().unwrap().iter();
    let text = |row: &Value, field: &str| row[field].as_str().unwrap().to_owned();
    let job = |row: &Value| format!("{}/{}", text(row, "account"), text(row, "name"));
    let by = ["tenant", "job_name"];
    let victims = rows("preemptions").map(|victim| (job(victim), 1.0));
    assert_sums(scrape, "sched_preempted_tasks_total", &by, victims);
    let unknown = [("(unknown)", rows("preemptions").len() as f64)];
    assert_sums(scrape, "sched_preemptor_decisions_total", &["job_name"], unknown);

    let lost = rows("preemptions").flat_map(|victim| {
        let (tres, seconds) = (text(victim, "tres"), victim["run_seconds"].as_f64().unwrap());
        let tres = pairs(&tres, ',');
        let memory = match tres["mem"].split_at(tres["mem"].len() - 1) {
            (number, "G") => (number, 1024.0 * MIB),
            (number, _) => (number, MIB),
        };
        let gpus = tres.get("gres/gpu").unwrap_or(&"0");
        [("cpu", (tres["cpu"], 1.0)), ("memory_bytes", memory), ("gpu", (gpus, 1.0))].map(
            |(name, (number, unit))| {
                (format!("{}/{name}", job(victim)), number.parse::<f64>().unwrap() * unit * seconds)
            },
        )
    });
    let by_resource = ["tenant", "job_name", "resource"];
    assert_sums(scrape, "sched_preempted_resource_seconds_total", &by_resource, lost);

    let mut runs: BTreeMap<_, _> = rows("runs_seen_by_squeue")
        .map(|run| ([text(run, "jobid"), text(run, "start")], job(run)))
        .collect();
    // squeue is asked twice a second, and can miss a last run that is cancelled at once.
    let last_runs = rows("scontrol_final").map(|line| pairs(line.as_str().unwrap(), ' '));
    for last in last_runs.filter(|last| last.contains_key("BatchHost")) {
        let run = [last["JobId"], last["StartTime"]].map(str::to_owned);
        runs.insert(run, format!("{}/{}", last["Account"], last["JobName"]));
    }
    assert_sums(scrape, "sched_placement_attempts_total", &by, runs.values().map(|job| (job, 1.0)));
}

#[test]
fn posts_agree_with_what_slurm_did() {
    let scrape = replay(&repo("tests/fixtures/slurm/plain.ndjson"));
    assert_true(&scrape, &read_json(&repo("tests/fixtures/slurm/plain.truth.json")));
    let tiers = [("/low", 2.0), ("/scavenge", 3.0)];
    assert_sums(&scrape, "sched_preempted_tasks_total", &["scheduler", "tier"], tiers);
    // `fold` was preempted after 8 s and requeued by hand after 3. `reply-500` was posted twice.
    // `polite` left within its grace time, which this version posts as completed.
    assert_sums(
        &scrape,
        r#"sched_ended_resource_seconds_total{resource="cpu"}"#,
        &["job_name"],
        [("fold", 44.0), ("pinned", 14.0), ("polite", 10.0), ("reply-500", 2.0), ("sweep", 116.0)],
    );
    let waits = [("biology", 2.0), ("ops", 1.0), ("physics", 1.0)];
    assert_sums(&scrape, "sched_placement_wait_seconds_sum", &["tenant"], waits);
}

#[test]
fn with_accounting_there_are_gpus_a_cluster_and_a_qos() {
    let scrape = replay(&repo("tests/fixtures/slurm/accounting.ndjson"));
    assert_true(&scrape, &read_json(&repo("tests/fixtures/slurm/accounting.truth.json")));
    assert_eq!(scrape.one(r#"sched_preempted_resource_seconds_total{resource="gpu"}"#), 36.0);
    let tiers = [("lab/normal", 2.0)];
    assert_sums(&scrape, "sched_preempted_tasks_total", &["scheduler", "tier"], tiers);
    // It had two CPUs for 5 s, and then one for 3 s.
    let resized = r#"sched_ended_resource_seconds_total{job_name="shrink",resource="cpu"}"#;
    assert_eq!(scrape.one(resized), 13.0);
}

#[test]
#[ignore = "needs the recording in ../shared"]
fn the_whole_recording_agrees_with_its_truth() {
    let scrape = replay(&shared("schedulers/slurm/A/bodies.ndjson"));
    assert_true(&scrape, &read_json(&shared("schedulers/slurm/A/truth.json")));
    assert_eq!(scrape.sum(r#"sched_preempted_resource_seconds_total{resource="cpu"}"#), 182.0);
}

#[test]
#[ignore = "runs a real Slurm for two minutes, as root"]
fn a_live_slurm_agrees_with_its_truth() {
    let (scrape, truth) = live_run("slurm", &[]);
    assert!(scrape.sum("sched_preempted_tasks_total") >= 5.0);
    assert_true(&scrape, &truth);
}

#[test]
fn amounts_are_read_in_every_form() {
    let lists = [
        ("typed", "cpu=1,gres/gpu:a100=2,gres/gpu:v100=1,gres/gpumem=40G,gres/gpuutil=90"),
        ("both", "cpu=1,gres/gpu:a100=2,gres/gpu=3"),
        ("tera", "mem=1.50T,license/x=2"),
        ("bare", "mem=100"),
        ("shared", "gres/shard=4,gres/shard:a100=4,gres/mps:t4=50,billing=2,node=1"),
        ("odd", "cpu=2,mem=lots"),
    ];
    let scrape = scrape_after((1..).zip(lists).map(|(jobid, (name, list))| {
        run(json!({"jobid": jobid, "job_name": name, "tres_alloc": list, "elapsed": 1}))
    }));
    assert_sums(
        &scrape,
        "sched_preempted_resource_seconds_total",
        &["job_name", "resource"],
        [
            ("typed/cpu", 1.0),
            ("typed/gpu", 3.0),
            ("both/cpu", 1.0),
            ("both/gpu", 3.0),
            ("tera/memory_bytes", 1.5 * MIB * MIB),
            ("bare/memory_bytes", 100.0 * MIB),
            ("shared/shard", 4.0),
            ("shared/mps", 50.0),
        ],
    );
    assert_sums(&scrape, "sched_preempted_uncosted_tasks_total", &["job_name"], [("odd", 1.0)]);
}

#[test]
fn a_victim_that_was_resized_loses_what_it_held_at_each_size() {
    let resizing = |end: &str, tres: &str| {
        run(
            json!({"state": "RESIZING", "@start": end, "@end": end, "elapsed": 3600, "tres_alloc": tres}),
        )
    };
    let (first, second) = (
        resizing("2027-01-02T12:00:15", "cpu=8,gres/gpu=6"),
        resizing("2027-01-02T12:00:35", "cpu=4"),
    );
    let mut daemon = Daemon::start();
    deliver(&daemon, "slurm/another", resizing("2027-01-02T12:00:55", "gres/gpu=12288"));
    for post in [
        &second,
        &first,
        &first,
        &run(json!({"@start": "2027-01-02T12:00:35", "tres_alloc": "cpu=2"})),
    ] {
        deliver(&daemon, "slurm", post.as_str());
        daemon = daemon.crash_and_restart();
    }
    let lost = [("cpu", 8.0 * 10.0 + 4.0 * 20.0 + 2.0 * 30.0), ("gpu", 60.0)];
    assert_sums(&daemon.scrape(), "sched_preempted_resource_seconds_total", &["resource"], lost);
    assert_eq!(daemon.scrape().one("sched_placement_attempts_total"), 1.0);
}

#[test]
fn one_job_id_can_be_preempted_twice_and_in_two_clusters() {
    let scrape = scrape_after([
        run(json!({"cluster": "east"})),
        run(json!({"cluster": "east", "@start": "2027-01-02T13:00:00"})),
        run(json!({"cluster": "west"})),
        run(json!({"cluster": "east"})),
    ]);
    let victims = [("east", 2.0), ("west", 1.0)];
    assert_sums(&scrape, "sched_preempted_tasks_total", &["scheduler"], victims);
}

#[test]
fn the_path_beats_the_cluster() {
    let daemon = Daemon::start();
    deliver(&daemon, "slurm/east", run(json!({"cluster": "lab"})));
    assert_eq!(daemon.scrape().one(r#"sched_preempted_tasks_total{scheduler="east"}"#), 1.0);
}

#[test]
fn odd_names_dates_and_bytes_lose_no_victim() {
    let mut latin_1_script = run(json!({"jobid": 4, "job_name": "é", "script": "?"})).into_bytes();
    *latin_1_script.iter_mut().find(|byte| **byte == b'?').unwrap() = 0xE9;
    let scrape = scrape_after([
        run(json!({"jobid": 1, "job_name": "€".repeat(300), "account": ""})).into_bytes(),
        run(json!({"jobid": 2, "job_name": null, "@end": "Unknown", "@queue_wait": -6})).into(),
        format!("\u{feff}{}\r\n", run(json!({"jobid": 3, "tres_alloc": null, "elapsed": 0})))
            .into(),
        latin_1_script,
    ]);
    let jobs = [&format!("bob/{}", "€".repeat(170)), "lab/(unknown)", "lab/fold", "lab/é"];
    let victims = jobs.map(|job| (job, 1.0));
    assert_sums(&scrape, "sched_preempted_tasks_total", &["tenant", "job_name"], victims);
    assert_eq!(scrape.sum("sched_placement_attempts_total"), 3.0);
}

#[test]
fn a_route_that_nobody_uses_does_not_look_like_a_silent_source() {
    let daemon = Daemon::start();
    deliver(&daemon, "slurm", run(json!({})));
    let scrape = daemon.crash_and_restart().scrape();
    assert!(scrape.one(r#"sched_exporter_last_event_timestamp_seconds{source="slurm"}"#) > 0.0);
    assert!(!scrape.has(r#"sched_exporter_last_event_timestamp_seconds{source="aurora"}"#));
    assert!(!scrape.has("sched_exporter_source_up"));
}

#[test]
fn the_reply_names_an_event_that_is_invalid() {
    let daemon = Daemon::start();
    let post = daemon.post_request("/api/v1/slurm").body(run(json!({"elapsed": -5})));
    let reply = crate::support::Response::of(post).expect(200).json();
    assert_eq!(reply["rejected"], 1);
    crate::support::assert_contains(
        reply["errors"][0]["message"].as_str().unwrap(),
        "runtime_seconds is -5",
    );
}

#[test]
fn a_run_is_dated_at_its_end_and_its_job_was_placed() {
    let daemon = Setup::new().flag("--history.retention", 0).start();
    deliver(&daemon, "slurm", run(json!({"nodes": "n[1-2]"})));
    assert_eq!(last_preemption(&daemon), (1_798_891_265_000, String::new(), "n[1-2]".into()));
    deliver(&daemon, "slurm", run(json!({"state": "TIMEOUT", "@end": "2027-01-02T13:00:00"})));
    assert_eq!(ended_around(&daemon, 1_798_894_800, "cpu"), 120.0);
    assert_eq!(job_report(&daemon, "lab", "fold")["status"], "placed");
}
