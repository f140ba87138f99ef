//! Streams of a real Nomad 1.11, against what its REST API says that it did.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::sources::mock::Mock;
use crate::sources::rig::{about, wait_for_some};
use crate::sources::truth::{
    MIB, assert_sums, ended_around, job_report, last_preemption, live_run, read_json,
};
use crate::support::{Daemon, Scrape, Setup, assert_close, repo, shared};

/// Sends the stream on each connection, and hangs up. It returns after the second time.
fn replay(stream: &Path) -> Daemon {
    let (mut mock, stream) = (Mock::plain(), std::fs::read(stream).unwrap());
    mock.serve(move |request, reply| match &*request.path {
        "/v1/event/stream" => reply.send(200, &stream),
        _ => reply.send(200, "[]"),
    });
    let daemon =
        Setup::new().flag("--history.retention", 0).flag("--source.nomad", &mock.url).start();
    wait_for_some(&daemon, "nomad", "source_errors_total");
    let daemon = daemon.crash_and_restart();
    wait_for_some(&daemon, "nomad", "source_errors_total");
    assert_eq!(daemon.scrape().one(&about("nomad", "source_dropped_documents_total")), 0.0);
    assert_eq!(daemon.scrape().one(&about("nomad", "source_gaps_total")), 0.0);
    daemon
}

fn job(row: &Value, namespace: &str, id: &str) -> String {
    let parent = row[id].as_str().unwrap().split('/').next().unwrap();
    format!("{}/{parent}", row[namespace].as_str().unwrap())
}

pub fn assert_true(scrape: &Scrape, truth: &Value) {
    let rows = |name: &str| truth[name].as_array().unwrap().iter();
    let number = |row: &Value, field: &str| row[field].as_f64().unwrap();
    let by = |last| ["tenant", "job_name", last];
    let victim = |row: &Value| job(row, "victim_namespace", "victim_job");
    let preemptor = |row: &Value| job(row, "preemptor_namespace", "preemptor_job");

    let victims =
        rows("preemptions").map(|row| (format!("{}/{}", victim(row), row["victim_priority"]), 1.0));
    assert_sums(scrape, "sched_preempted_tasks_total", &by("tier"), victims);
    let caused = rows("preemptions").map(|row| (preemptor(row), 1.0));
    assert_sums(scrape, "sched_preemptor_tasks_total", &["tenant", "job_name"], caused);
    let decisions: BTreeMap<_, _> = rows("preemptions")
        .map(|row| (row["preemptor_alloc"].as_str(), (preemptor(row), 1.0)))
        .collect();
    assert_sums(
        scrape,
        "sched_preemptor_decisions_total",
        &["tenant", "job_name"],
        decisions.into_values(),
    );
    for (family, owner) in [
        ("sched_preempted_resource_seconds_total", victim as fn(&Value) -> String),
        ("sched_preemptor_resource_seconds_total", preemptor),
    ] {
        let lost = rows("preemptions").flat_map(|row| {
            let (cpu, memory) = (number(row, "cpu_mhz"), number(row, "memory_mb") * MIB);
            // Every group of the scenario has Nomad's default disk.
            [("cpu_mhz", cpu), ("memory_bytes", memory), ("disk_bytes", 300.0 * MIB)].map(
                |(name, amount)| {
                    (format!("{}/{name}", owner(row)), amount * number(row, "held_seconds"))
                },
            )
        });
        assert_sums(scrape, family, &by("resource"), lost);
    }

    let failures = rows("evaluations").filter(|row| row["Status"] == "complete").flat_map(|row| {
        let groups = row["FailedTGAllocs"].as_object().into_iter().flatten();
        groups.map(move |(_, search)| (row, "unassigned", search))
    });
    let searches: Vec<_> = (rows("allocations").map(|row| (row, "assigned", &row["Metrics"])))
        .chain(failures)
        .map(|(row, outcome, search)| (job(row, "Namespace", "JobID"), outcome, search))
        .collect();
    let attempts = searches.iter().map(|(job, outcome, _)| (format!("{job}/{outcome}"), 1.0));
    assert_sums(scrape, "sched_placement_attempts_total", &by("outcome"), attempts);
    let each = |field| searches.iter().map(move |(job, _, search)| (job, number(search, field)));
    assert_sums(
        scrape,
        "sched_offers_evaluated_total",
        &["tenant", "job_name"],
        each("NodesEvaluated"),
    );
    let vetoed = each("NodesFiltered").chain(each("NodesExhausted"));
    assert_sums(scrape, "sched_vetoed_offers_total", &["tenant", "job_name"], vetoed);
    assert!(!scrape.has(r#"sched_vetoes_total{kind="other"}"#));
    let seconds = each("AllocationTime").map(|(_, nanoseconds)| nanoseconds / 1e9).sum();
    assert_close(scrape.sum("sched_operation_duration_seconds_sum"), seconds, 1e-9);
}

#[test]
fn a_stream_agrees_with_what_nomad_did() {
    let daemon = replay(&repo("tests/fixtures/nomad/stream.ndjson"));
    let scrape = daemon.scrape();
    assert_true(&scrape, &read_json(&repo("tests/fixtures/nomad/truth.json")));
    assert_eq!(scrape.sum("sched_preempted_tasks_total"), 5.0);
    let reasons = scrape.sum_by("sched_veto_reasons_total", &["reason"]).into_keys();
    assert_eq!(
        Vec::from_iter(reasons),
        ["attribute", "computed_class", "cpu", "distinct_hosts", "node", "ports"]
    );
    // `spread` was stopped, and `urgent` ran to its end.
    let ended = scrape.sum_by("sched_ended_resource_seconds_total", &["job_name"]);
    let lost = scrape.sum_by("sched_preempted_resource_seconds_total", &["job_name"]);
    let finished = ended.iter().filter(|(job, work)| lost.get(*job) != Some(work));
    assert_eq!(Vec::from_iter(finished.map(|(job, _)| job)), ["spread", "urgent"]);

    assert_eq!(last_preemption(&daemon), (1_798_891_640_756, "60".into(), "n3".into()));
    let all_ended = scrape.sum(r#"sched_ended_resource_seconds_total{resource="cpu_mhz"}"#);
    assert_close(ended_around(&daemon, 1_798_891_640, "cpu_mhz"), all_ended, 10.0);
    for (tenant, job, status) in
        [("default", "api", "placed"), ("research", "same-port", "withdrawn")]
    {
        assert_eq!(job_report(&daemon, tenant, job)["status"], status, "{job}");
    }
}

#[test]
#[ignore = "needs the recording in ../shared"]
fn the_whole_recording_agrees_with_its_truth() {
    let scrape = replay(&shared("schedulers/nomad/A/stream.ndjson")).scrape();
    assert_true(&scrape, &read_json(&shared("schedulers/nomad/A/truth.json")));
    let attempts = [("assigned", 25.0), ("unassigned", 14.0)];
    assert_sums(&scrape, "sched_placement_attempts_total", &["outcome"], attempts);
}

#[test]
#[ignore = "runs a real Nomad for two minutes, as root"]
fn a_live_nomad_agrees_with_its_truth() {
    let (scrape, truth) = live_run("nomad", &["--source.nomad", "http://127.0.0.1:4646"]);
    assert!(scrape.sum("sched_preempted_tasks_total") >= 5.0);
    assert_true(&scrape, &truth);
}
