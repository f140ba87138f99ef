//! `/api/v1/preemptions`.

use serde_json::{Value, json};

use super::{each, preemption, report, with};
use crate::support::Daemon;

#[test]
fn the_latest_come_first_and_either_party_finds_them() {
    let daemon = Daemon::start();
    let victims: Value = (0..23).map(|task| json!({ "job": "wide", "task": task })).collect();
    daemon.count(json!([
        with(preemption("a/one", "b/two", json!({ "gpu": 2 }), 5), "time", "2026-03-01T13:00:00.25+01:00"),
        with(preemption("b/two", "c/three", json!({ "gpu": 2 }), 5), "count", 4),
        { "type": "preemption", "victims": victims },
    ]));
    let daemon = daemon.crash_and_restart();
    let preemptors = |query: &str| {
        each(&report(&daemon, &format!("preemptions?{query}"))["preemptions"], "/job")
    };
    assert_eq!(preemptors(""), json!(["(unknown)", "two", "one"]));
    assert_eq!(preemptors("tenant=b&job=two"), json!(["two", "one"]));
    assert_eq!(preemptors("tenant=a&job=two"), json!([]));
    assert_eq!(preemptors("scheduler=west"), json!([]));

    let latest = report(&daemon, "preemptions");
    let [unnamed, repeated, timed] = [0, 1, 2].map(|position| &latest["preemptions"][position]);
    assert_eq!(unnamed["victims_not_listed"], 3);
    assert_eq!(unnamed["time"], unnamed["received"]);
    assert_eq!(repeated["victims"][0]["lost"], json!({ "gpu": 40.0 }));
    assert_eq!(timed["time"], "2026-03-01T12:00:00.25Z");
    assert_eq!(latest["period"]["from"], timed["received"]);
}

#[test]
fn a_thousand_are_kept() {
    let daemon = Daemon::start();
    let event = |number| preemption(&format!("t/p{number}"), "t/v", json!({}), 1);
    daemon.count((0..1200).map(event).collect::<Value>());
    let latest = report(&daemon, "preemptions?limit=2");
    assert_eq!((&latest["kept"], &latest["matched"]), (&json!(1000), &json!(1000)));
    assert_eq!(each(&latest["preemptions"], "/job"), json!(["p1199", "p1198"]));
}
