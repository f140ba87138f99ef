//! What the reports say of jobs that wait.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{all_pages, attempt, each, report, table, veto, with};
use crate::support::{Daemon, assert_contains};

fn ago(minutes: i64) -> String {
    (Timestamp::now() - SignedDuration::from_mins(minutes)).to_string()
}

fn pending(job: &str, tasks: u32, minutes: i64) -> Value {
    json!({ "type": "pending", "job": job, "tasks": tasks, "since": ago(minutes) })
}

fn refusal(job: &str, kind: &str, reason: &str, nodes: u32) -> Value {
    json!({ "type": "veto", "job": job, "count": nodes, "vetoes": [{ "kind": kind, "reason": reason }] })
}

fn sentence(daemon: &Daemon, job: &str) -> Value {
    report(daemon, &format!("job?job={job}"))["pending"]["sentence"].take()
}

#[test]
fn the_reason_that_blocks_the_usable_nodes_leads() {
    let daemon = Daemon::start();
    daemon.count(json!([
        refusal("train", "constraint_mismatch", "node_affinity", 14),
        refusal("train", "insufficient_resources", "gpu", 2),
        with(attempt("train", "unassigned"), "count", 2),
        with(attempt("train", "assigned"), "count", 2),
        pending("train", 2, 182),
    ]));
    let job = report(&daemon, "job?job=train");
    let said = "2 of 4 tasks have waited 3 h 2 min: the 1 node that they may use lacks GPUs";
    assert_eq!((&job["pending"]["sentence"], &job["status"]), (&json!(said), &json!("not_placed")));
    assert_eq!(each(&job["reasons"], "/reason"), json!(["gpu", "node_affinity"]));
    assert_eq!(each(&job["reasons"], "/placed_since"), json!([false, false]));
    assert_eq!(report(&daemon, "overview")["not_placed"][0]["reasons"][0]["reason"], "gpu");
    assert_contains(&daemon.get("/job?job=train").text, said);

    let finished = json!({ "type": "task_finished", "job": "train", "resources": { "gpu": 1 }, "runtime_seconds": 5 });
    daemon.count(json!([
        finished,
        veto("train", "memory"),
        refusal("train", "limit_not_satisfied", "host", 1)
    ]));
    assert_eq!(
        sentence(&daemon, "train"),
        "2 tasks have waited 3 h 2 min: the nodes that they may use lack GPUs or memory, or are \
         ruled out by other tasks (host)"
    );
}

#[test]
fn only_the_present_wait_gives_reasons_and_only_its_latest_round_the_sentence() {
    let daemon = Daemon::start();
    daemon.count(json!([
        with(veto("j", "disk"), "time", ago(90)),
        with(veto("j", "cpu"), "time", ago(50)),
        with(refusal("j", "constraint_mismatch", "zone", 3), "time", ago(10)),
        pending("j", 1, 60),
    ]));
    assert_eq!(each(&report(&daemon, "job?job=j")["reasons"], "/reason"), json!(["zone", "cpu"]));
    assert_eq!(
        sentence(&daemon, "j"),
        "1 task has waited 1 h: no node meets its constraints (zone)"
    );
}

#[test]
fn jobs_that_were_never_tried_are_listed_with_the_longest_wait_first() {
    let daemon = Daemon::start();
    daemon.count(json!([
        with(pending("gated", 3, 5), "reason", "gated"),
        with(pending("queued", 1, 60 * 73), "reason", "quota"),
        pending("silent", 1, 30),
        attempt("running", "assigned"),
    ]));
    let daemon = daemon.crash_and_restart();
    let queue = Value::from(all_pages(&daemon, "jobs?pending=true&sort=waiting&limit=2", "jobs"));
    let sentences = json!([
        "1 task has waited 3 days 1 h: its quota has no room for it",
        "1 task has waited 30 min: the scheduler has given no reason",
        "3 tasks have waited 5 min: a scheduling gate holds them back",
    ]);
    assert_eq!(each(&queue, "/pending/sentence"), sentences);
    assert_eq!(each(&queue, "/status"), json!(["not_placed", "not_placed", "not_placed"]));
    assert_eq!(each(&table(&daemon, "jobs?pending=true&sort=waiting"), "/pending_why"), sentences);
    assert_eq!(each(&report(&daemon, "jobs?pending=false")["jobs"], "/pending"), json!([null]));
    assert_eq!(report(&daemon, "jobs?pending=true&window=1ms")["matched"], 3);
    assert_eq!(report(&daemon, "job?job=gated")["pending"]["reason"], "gated");
    let overview = report(&daemon, "overview");
    assert_eq!(each(&overview["waiting"], "/pending/sentence"), sentences);
    assert_eq!(
        (&overview["totals"]["jobs_waiting"], &overview["totals"]["tasks_waiting"]),
        (&json!(3), &json!(5))
    );
}

#[test]
fn a_job_is_withdrawn_if_it_was_refused_and_nothing_waits() {
    let daemon = Daemon::start();
    let status = |events: Value| {
        daemon.count(events);
        let status = report(&daemon, "job?job=j")["status"].take();
        let listed = report(&daemon, &format!("jobs?status={}", status.as_str().unwrap()));
        assert_eq!(listed["matched"], 1);
        let not_placed = report(&daemon, "overview")["totals"]["jobs_not_placed"].take();
        assert_eq!(not_placed == 1, status == "not_placed");
        status
    };
    let at = |event, minutes| with(event, "time", ago(minutes));
    assert_eq!(status(json!([at(pending("j", 1, 9), 9), at(veto("j", "gpu"), 8)])), "not_placed");
    assert_eq!(status(at(pending("j", 0, 7), 7)), "withdrawn");
    assert_eq!(status(at(veto("j", "gpu"), 6)), "not_placed");
    assert_eq!(
        status(json!([at(attempt("j", "assigned"), 5), at(pending("j", 0, 4), 4)])),
        "placed"
    );
}
