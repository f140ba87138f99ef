//! Times, levels, and the limits on a whole body.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::events::{lines, validation, with};
use crate::support::{Daemon, assert_contains};

/// Posts a preemption with these `time` keys, and returns the time under which it is listed.
fn dated(daemon: &Daemon, job: usize, keys: &str) -> Timestamp {
    daemon.count(format!(r#"{{{keys},"type":"preemption","victims":[{{"job":{job}}}]}}"#));
    let listed = daemon.get(&format!("/api/v1/preemptions?job={job}")).expect(200).json();
    listed["preemptions"][0]["time"].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_time_reads_the_same_in_every_unit_and_of_two_the_last_stands() {
    let (daemon, second) = (Daemon::start(), Timestamp::now().as_second() - 3600);
    let exact = Timestamp::new(second, 411_862_193).unwrap();
    let spellings = [
        format!(r#""time":{second}.411"#),
        format!(r#""time":{second}411"#),
        format!(r#""time":{second}411.862"#),
        format!(r#""time":{second}411862"#),
        format!(r#""time":{second}411862193"#),
        format!(r#""time":"{second}411999999""#),
        format!(r#""time":"{exact}""#),
        format!(r#""time":{second},"time":"{exact}""#),
        format!(r#""time":"Dec 28 23:20:27","time":"{exact}""#),
        format!(r#""time":"{exact}","time":null"#),
    ];
    for (job, keys) in spellings.iter().enumerate() {
        assert_eq!(dated(&daemon, job, keys).as_millisecond(), exact.as_millisecond(), "{keys}");
    }
}

#[test]
fn a_time_of_0_or_in_the_future_is_the_arrival_and_one_that_is_no_time_is_refused() {
    let (daemon, start) = (Daemon::start(), Timestamp::now() - SignedDuration::from_secs(1));
    for (job, keys) in [r#""time":0"#, r#""time":"4000-01-01T00:00:00Z""#].iter().enumerate() {
        let time = dated(&daemon, job, keys);
        assert!((start..=Timestamp::now()).contains(&time), "{keys}");
    }
    for time in [json!(-1), json!(1e20), json!("1e999"), json!("2026-03-01"), json!("\"1\"")] {
        let reply = daemon.post(with(validation("j"), "time", time)).expect(400);
        assert_contains(&reply.text, "it must be RFC 3339 with a zone");
    }
}

#[test]
fn a_level_is_a_whole_number_and_has_no_count() {
    let daemon = Daemon::start();
    let level = |tasks: Value| json!({"type": "pending", "job": "j", "tasks": tasks, "count": 0});
    let reply = daemon.post(lines([json!(0), json!("3")].map(level))).expect(200).json();
    assert_eq!((&reply["accepted"], &reply["ignored_fields"]), (&json!(2), &json!(["count"])));
    for tasks in [json!(-1), json!(1.5), json!(2e9), json!(null)] {
        assert_contains(&daemon.post(level(tasks)).expect(400).text, "a whole number from 0 to");
    }
}

/// A preemption whose one victim holds resources with these numbers for names.
fn holding(names: std::ops::Range<u32>) -> String {
    let amounts = Vec::from_iter(names.map(|name| format!(r#""r{name}":1"#))).join(",");
    format!(
        r#"{{"type":"preemption","victims":[{{"job":"j","runtime_seconds":1,"resources":{{{amounts}}}}}]}}"#
    )
}

#[test]
fn a_body_with_too_many_resource_names_is_refused_at_the_first_one_too_many() {
    let daemon = Daemon::start();
    // The broken end shows that the rest of the body is not even read.
    for body in [holding(0..1001), lines((0..11).map(|part| holding(100 * part..100 * (part + 1))))]
    {
        assert_contains(
            &daemon.post(body + "{").expect(413).error(),
            "1000 different resource names",
        );
    }
    assert!(!daemon.scrape().has("sched_preempted_tasks_total"));
    assert_eq!(daemon.count(holding(0..1000).repeat(2)), 2);
    assert_eq!(daemon.scrape().sum("sched_preempted_resource_seconds_total"), 2000.0);
}

#[test]
#[ignore = "posts 100 MB, which is slow without --release"]
fn four_million_resource_names_are_refused_however_they_are_spread() {
    let daemon = Daemon::start();
    let all_different = lines((0..4000).map(|part| holding(1000 * part..1000 * (part + 1))));
    assert_contains(&daemon.post(all_different).expect(413).error(), "different resource names");
    let repeated = holding(0..1000).repeat(4000);
    assert_contains(&daemon.post(repeated).expect(413).error(), "victims, vetoes and resources");
    assert!(!daemon.scrape().has("sched_preempted_tasks_total"));
}
