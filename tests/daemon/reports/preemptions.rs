//! `/api/v1/preemptions`.

use serde_json::{Value, json};

use super::{all_pages, each, keeping_for_ever, preemption, report, with};
use crate::support::Daemon;

#[test]
fn the_latest_come_first_and_either_party_finds_them() {
    let daemon = keeping_for_ever().start();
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
    assert_eq!(unnamed["victims"].as_array().unwrap().len(), 23);
    assert_eq!(unnamed["time"], unnamed["received"]);
    assert_eq!(repeated["victims"][0]["lost"], json!({ "gpu": 40.0 }));
    assert_eq!(timed["time"], "2026-03-01T12:00:00.25Z");
    assert_eq!(latest["period"]["from"], timed["time"]);
}

#[test]
fn pages_hold_every_decision_once_while_more_arrive() {
    let daemon = Daemon::start();
    let event = |number| preemption(&format!("t/p{number}"), "t/v", json!({}), 1);
    daemon.count((0..2500).map(event).collect::<Value>());
    let first = report(&daemon, "preemptions?limit=2");
    assert_eq!((&first["kept"], &first["matched"]), (&json!(2500), &json!(2500)));
    assert_eq!(each(&first["preemptions"], "/job"), json!(["p2499", "p2498"]));

    daemon.count(event(2500));
    let next = format!("preemptions?limit=1&cursor={}", first["next"].as_str().unwrap());
    assert_eq!(each(&report(&daemon, &next)["preemptions"], "/job"), json!(["p2497"]));
    let all = Value::from(all_pages(&daemon, "preemptions?limit=900", "preemptions"));
    assert_eq!(each(&all, "/job"), Value::from_iter((0..=2500).rev().map(|n| format!("p{n}"))));
    let found = report(&daemon, &format!("preemptions?id={}", all[7]["id"].as_str().unwrap()));
    assert_eq!(found["preemptions"], json!([all[7]]));
}

#[test]
fn a_filter_on_victims_lists_just_those_behind_its_figure() {
    let daemon = Daemon::start();
    let victim = |tenant, node| {
        json!({ "tenant": tenant, "job": "train", "task": "train-0", "tier": "spot", "node": node,
            "resources": { "gpu": 2, "licence": 0.5 }, "runtime_seconds": 60, "lost_seconds": 10 })
    };
    daemon.count(json!({ "type": "preemption", "tenant": "web", "job": "front", "tier": "prod",
        "cause": "Reclaim", "victims": [victim("a", "n1"), victim("b", "n2")] }));
    let nodes = |query: &str| {
        let list = report(&daemon, &format!("preemptions?{query}"))["preemptions"].take();
        list.get(0).map_or(json!([]), |decision| each(&decision["victims"], "/node"))
    };
    assert_eq!(nodes("tenant=b"), json!(["n1", "n2"]));
    assert_eq!(nodes("victim_tenant=b"), json!(["n2"]));
    assert_eq!(nodes("victim_tenant=web"), json!([]));
    assert_eq!(nodes("cause=RECLAIM&preemptor_tier=prod&tier=spot&node=n1"), json!(["n1"]));

    let decision = &report(&daemon, "preemptions?node=n1")["preemptions"][0];
    assert_eq!((&decision["tier"], &decision["cause"]), (&json!("prod"), &json!("reclaim")));
    assert_eq!(decision["victims_not_listed"], 1);
    let mut expected = victim("a", "n1");
    (expected["runtime_seconds"], expected["lost_seconds"]) = (60.0.into(), 10.0.into());
    expected["resources"]["gpu"] = 2.0.into();
    assert_eq!(
        decision["victims"][0],
        with(expected, "lost", json!({ "gpu": 20.0, "licence": 5.0 }))
    );
}
