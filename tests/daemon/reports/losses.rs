//! `/api/v1/losses`. model.rs checks its sums.

use serde_json::{Value, json};

use super::{each, keeping_for_ever, preemption, report, table, with};
use crate::support::{Daemon, assert_close, shared};

#[test]
fn rows_have_their_keys_and_the_total_is_of_all() {
    let daemon = keeping_for_ever().start();
    let at = |time: &str, gpus| {
        with(preemption("t/p", "t/v", json!({ "gpu": gpus }), 3600), "time", time)
    };
    daemon.count(json!([at("2025-12-24T08:10:00Z", 1), at("2025-12-24T23:10:00Z", 2)]));
    let query = "losses?by=day,hour&tz=Europe/Berlin&limit=1";
    let losses = report(&daemon, query);
    let row =
        json!({ "day": "2025-12-25", "hour": 0, "work": 7200.0, "tasks": 1, "uncosted_tasks": 0 });
    assert_eq!(losses["rows"], json!([row]));
    assert_eq!(losses["total"], json!({ "work": 10_800.0, "tasks": 2, "uncosted_tasks": 0 }));
    assert_eq!(
        daemon.get(&format!("/api/v1/{query}&format=csv")).text,
        "day,hour,lost_gpu_hours,tasks,uncosted_tasks\n2025-12-25,0,2,1,0\n2025-12-24,9,1,1,0\n"
    );
    assert_eq!(each(&table(&daemon, "overview?"), "/lost_gpu_hours"), json!(["3"]));
}

#[test]
fn a_what_if_leaves_alone_a_victim_whose_runtime_is_not_known() {
    let daemon = Daemon::start();
    let victims = json!([
        { "job": "known", "resources": { "cpu": 1 }, "runtime_seconds": 100 },
        { "job": "unknown", "resources": { "cpu": 1 }, "lost_seconds": 100 },
    ]);
    daemon.count(json!({ "type": "preemption", "victims": victims }));
    let saved = report(&daemon, "losses?by=job&checkpoint_every=30s");
    assert_eq!(each(&saved["rows"], "/work"), json!([100.0, 10.0]));
    assert_eq!(saved["without_what_ifs"]["work"], 200.0);
    let jobs =
        |query: &str| each(&report(&daemon, &format!("losses?by=job&{query}"))["rows"], "/job");
    assert_eq!(jobs("runtime_below=101s"), json!(["known"]));
    assert_eq!(jobs("runtime_below=100s"), json!([]));
}

#[test]
#[ignore = "needs the Borg trace in ../shared"]
fn the_borg_trace_has_its_known_what_ifs() {
    let daemon = Daemon::start();
    let trace = std::fs::read(shared("borg/events.ndjson.gz")).unwrap();
    daemon.post_with(&[("Content-Encoding", "gzip")], trace).expect(200);
    let number = |value: &Value| value.as_f64().unwrap();
    let work = |query: &str| number(&report(&daemon, &format!("losses?{query}"))["total"]["work"]);
    assert_close(work(""), 20_542.025, 0.0005);
    assert_close(100.0 * work("runtime_below=10m") / work(""), 15.2, 0.05);
    assert_close(100.0 - 100.0 * work("checkpoint_every=30m") / work(""), 31.0, 0.05);
    let total = report(&daemon, "statement")["total"].take();
    assert_close(number(&total["ended"]["cpu"]), 663_536.768, 0.0005);
    assert_eq!((&total["lost_tasks"], &total["uncosted_tasks"]), (&json!(4338), &json!(3661)));
    assert_eq!(report(&daemon, "preemptions")["matched"], 2442);
}
