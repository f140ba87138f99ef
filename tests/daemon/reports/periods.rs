//! Windows, and what a report says of the time that it covers.

use jiff::{SignedDuration, Timestamp, ToSpan};
use serde_json::{Value, json};

use super::{each, keeping_for_ever, preemption, report, with};
use crate::support::{Daemon, assert_contains};

fn lost_at(time: impl ToString) -> Value {
    with(preemption("t/p", "t/v", json!({ "gpu": 1 }), 1), "time", time.to_string())
}

fn ends(daemon: &Daemon, query: &str) -> [Timestamp; 2] {
    let period = report(daemon, &format!("statement?{query}"))["period"].take();
    ["from", "to"].map(|end| period[end].as_str().unwrap().parse().unwrap())
}

#[test]
fn every_spelling_of_a_window_has_its_ends() {
    let daemon = keeping_for_ever().start();
    for (query, expected) in [
        ("window=2024-02", ["2024-02-01T00:00Z", "2024-03-01T00:00Z"]),
        ("window=2025-10-26&tz=Europe/Berlin", ["2025-10-25T22:00Z", "2025-10-26T23:00Z"]),
        (
            "from=2025-01-01&to=1735776000.5&tz=asia/tokyo",
            ["2024-12-31T15:00Z", "2025-01-02T00:00:00.5Z"],
        ),
        (
            "from=2025-01-01T02:00:00+02:00&to=2025-01-01 03:00:00Z",
            ["2025-01-01T00:00Z", "2025-01-01T03:00Z"],
        ),
    ] {
        assert_eq!(ends(&daemon, query), expected.map(|end| end.parse().unwrap()), "{query}");
    }
    let [from, to] = ends(&daemon, "window=36h");
    assert_eq!(to.duration_since(from).as_secs(), 36 * 3600);

    // It is early afternoon in this zone, so no day ends during the test.
    let zone = format!("Etc/GMT{:+}", Timestamp::now().in_tz("UTC").unwrap().hour() - 12);
    let today = Timestamp::now().in_tz(&zone).unwrap().start_of_day().unwrap();
    let month = today.first_of_month().unwrap();
    for (window, from, length) in [
        ("today", today.clone(), 1.day()),
        ("Yesterday", &today - 1.day(), 1.day()),
        ("month", month.clone(), 1.month()),
        ("lastmonth", &month - 1.month(), 1.month()),
    ] {
        let query = format!("window={window}&tz={}", zone.replace('+', "%2B"));
        assert_eq!(ends(&daemon, &query), [from.timestamp(), (&from + length).timestamp()]);
    }
}

#[test]
fn a_period_says_what_the_history_lacks_of_it_and_where_the_data_is() {
    let daemon = keeping_for_ever().start();
    daemon.count(lost_at("2025-06-01T12:00:00Z"));
    let whole = report(&daemon, "losses")["period"].take();
    assert_eq!(
        (&whole["from"], &whole["partial"]),
        (&json!("2025-06-01T12:00:00Z"), &json!(false))
    );

    let period = report(&daemon, "jobs?window=7d")["period"].take();
    assert_eq!(
        (&period["partial"], each(&period["missing"], "/cause")),
        (&json!(true), json!(["start"]))
    );
    assert_contains(period["missing"][0]["message"].as_str().unwrap(), "The history begins at");
    assert_eq!(period["history"]["from"], "2025-06-01T12:00:00Z");
    let since_start = format!("overview?from={}", Timestamp::now());
    assert_eq!(report(&daemon, &since_start)["period"]["partial"], false);
}

#[test]
fn what_is_past_the_retention_leaves_every_report_at_once() {
    let daemon = keeping_for_ever().start();
    let ago = |hours| Timestamp::now() - SignedDuration::from_hours(hours);
    daemon.count(json!([lost_at(ago(100)), lost_at(ago(3)), lost_at(ago(1))]));
    let daemon = daemon.stop().flag("--history.retention", "2h").start();
    assert_eq!(report(&daemon, "statement")["total"]["lost_tasks"], 1);
    assert_eq!(report(&daemon, "losses?window=7d")["total"]["tasks"], 1);
    assert_eq!(report(&daemon, "preemptions")["matched"], 1);

    let daemon = daemon.stop().flag("--history.retention", "1ms").start();
    let period = report(&daemon, "statement?window=7d")["period"].take();
    assert_eq!(each(&period["missing"], "/cause"), json!(["retention"]));
}
