//! The forms that a body may take, and the replies to bad ones.

use serde_json::{Value, json};

use crate::support::events::{EXAMPLE, VALIDATIONS, gzip, lines, validation, with};
use crate::support::{Daemon, assert_contains};

const MIB: usize = 1 << 20;

#[test]
fn every_form_of_a_body_counts_the_same() {
    let events: Vec<Value> =
        EXAMPLE.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let pretty = lines(events.iter().map(|event| format!("{event:#}")));
    let (first, second) = EXAMPLE.split_at(EXAMPLE.find('\n').unwrap() + 1);
    let forms: [(&[_], Vec<u8>); 11] = [
        (&[], EXAMPLE.trim_end().into()),
        (&[], json!(events).to_string().into()),
        (&[], format!("{:#}", json!(events)).into()),
        (&[], format!("{}\n{}", json!(events[..3]), json!(events[3..])).into()),
        (&[], pretty.into()),
        (&[], EXAMPLE.replace('\n', "").into()),
        (&[], format!("\u{feff}{first}\u{feff}{second}").replace('\n', "\r\n \r\n").into()),
        (&[("Content-Type", "application/x-www-form-urlencoded")], EXAMPLE.into()),
        (&[("Content-Encoding", "gzip")], gzip(EXAMPLE)),
        (&[("Content-Encoding", "GZIP")], [gzip(first), gzip(second)].concat()),
        (&[("Content-Encoding", "zstd")], zstd::encode_all(EXAMPLE.as_bytes(), 3).unwrap()),
    ];
    let clean = Daemon::start();
    clean.count(EXAMPLE);
    for (headers, body) in forms {
        let daemon = Daemon::start();
        let reply = daemon.post_with(headers, body).expect(200);
        assert_eq!(
            reply.text,
            r#"{"accepted":11,"duplicates":0,"rejected":0,"errors":[],"ignored_fields":[]}"#
        );
        assert_eq!(daemon.scrape().of_schedulers(), clean.scrape().of_schedulers());
    }
}

#[test]
fn what_a_log_shipper_adds_is_ignored_however_odd() {
    let daemon = Daemon::start();
    let deep = format!("{}{}", "[".repeat(1000), "]".repeat(1000));
    // A plain value comes twice, since each reply must name the field.
    for odd in
        [r#""cut \ud83d""#, r#"{"\ud83d":["\ude00"]}"#, "1", "1", "1e999", &"9".repeat(5000), &deep]
    {
        let event =
            format!(r#"{{"log":{odd},"type":"slot_validation","job":"j","outcome":"failed"}}"#);
        let reply = daemon.post(lines([&event, &event])).expect(200);
        assert_contains(&reply.text, r#""accepted":2,"#);
        assert_contains(&reply.text, r#""ignored_fields":["log"]"#);
    }
}

#[test]
fn an_error_names_the_field_and_what_it_may_be() {
    let search = r#""type":"slot_search","job":"j","outcome":"failed""#;
    let attempt = r#""type":"offer_evaluation","job":"j","outcome":"assigned""#;
    let victim = |fields: &str| {
        format!(r#"{{"type":"preemption","victims":[{{"job":"ok"}},{{"job":"v",{fields}}}]}}"#)
    };
    let cases = [
        ("7".into(), "the event is a number; it must be a JSON object"),
        ("[[{}]]".into(), "the event is a list; it must be a JSON object"),
        ("null".into(), "the event is null"),
        ("{}".into(), "type is missing or empty; it must be one of: preemption, slot_search,"),
        (
            r#"{"job":[],"type":"eviction"}"#.into(),
            r#"type is "eviction"; it must be one of: preemption,"#,
        ),
        (
            r#"{"type":"veto","vetoes":[{"kind":"k"}]}"#.into(),
            "veto: job is missing or empty; it must be a string or an integer",
        ),
        (
            r#"{"type":"veto","job":"j","vetoes":[]}"#.into(),
            "vetoes is missing or empty; it must be a list of one or more",
        ),
        (
            r#"{"type":"veto","job":"j","vetoes":{"kind":"k"}}"#.into(),
            "vetoes is an object; it must be a list",
        ),
        (
            r#"{"type":"veto","job":"j","vetoes":["k"]}"#.into(),
            "vetoes[0] is a string; it must be a JSON object",
        ),
        (
            r#"{"type":"veto","job":"j","vetoes":[{"reason":"r"}]}"#.into(),
            "vetoes[0].kind is missing",
        ),
        (
            r#"{"type":"veto","job":"j","vetoes":[{"kind":"k","dynamic":"yes"}]}"#.into(),
            r#"vetoes[0].dynamic is "yes"; it must be true or false"#,
        ),
        (
            r#"{"type":"slot_validation","job":"j","outcome":"assigned"}"#.into(),
            r#"outcome is "assigned"; it must be one of: success, failed"#,
        ),
        (
            r#"{"type":"offer_evaluation","job":"j","outcome":"ok"}"#.into(),
            r#"outcome is "ok"; it must be one of: assigned, unassigned"#,
        ),
        (r#"{"type":"sort","duration_seconds":1}"#.into(), "sort: sorter is missing"),
        (r#"{"type":"allocation_run"}"#.into(), "duration_seconds is missing"),
        (
            r#"{"type":"task_finished","job":"j","runtime_seconds":1}"#.into(),
            "resources is missing",
        ),
        (
            r#"{"type":"task_finished","job":"j","resources":{"cpu":1}}"#.into(),
            "runtime_seconds is missing",
        ),
        (r#"{"type":"preemption"}"#.into(), "victims is missing"),
        (r#"{"type":"preemption","victims":7}"#.into(), "victims is 7; it must be a list"),
        (format!(r#"{{{search},"job":"again"}}"#), "job is given twice"),
        (
            format!(r#"{{{search},"tenant":1.5}}"#),
            "tenant is 1.5; it must be a string or an integer",
        ),
        (
            format!(r#"{{{search},"tenant":"\ud800"}}"#),
            r#"tenant is "\ud800"; it must be a string"#,
        ),
        (
            format!(r#"{{{search},"tier":"{}"}}"#, "é".repeat(257)),
            "tier is too long; it must be a string or an integer, of 1 to 512 bytes",
        ),
        (
            format!(r#"{{{search},"count":0}}"#),
            "count is 0; it must be a whole number from 1 to 1000000000",
        ),
        (format!(r#"{{{search},"count":1.5}}"#), "count is 1.5;"),
        (format!(r#"{{{search},"count":1000000001}}"#), "count is 1000000001;"),
        (
            format!(r#"{{{search},"time":"yesterday"}}"#),
            r#"time is "yesterday"; it must be RFC 3339"#,
        ),
        (format!(r#"{{{search},"time":"2026-03-01T12:00:00"}}"#), "with a zone"),
        (
            format!(r#"{{{search},"duration_seconds":"1,5"}}"#),
            r#"duration_seconds is "1,5"; it must be a number of seconds"#,
        ),
        (format!(r#"{{{search},"duration_seconds":-1}}"#), "duration_seconds is -1;"),
        (format!(r#"{{{search},"duration_seconds":1e999}}"#), "duration_seconds is 1e999;"),
        (
            format!(r#"{{{attempt},"wait_seconds":1767225600}}"#),
            "wait_seconds is 1767225600; it must be a number of seconds from 0 to 315576000 (ten years)",
        ),
        (format!(r#"{{{attempt},"phase":"later"}}"#), "it must be one of: scheduling, preemption"),
        (
            format!(r#"{{{attempt},"offers_evaluated":-2}}"#),
            "offers_evaluated is -2; it must be a whole number, 0 or more",
        ),
        (
            format!(r#"{{{attempt},"offers_evaluated":1e9,"count":1e9}}"#),
            "at most 1e14 when multiplied by count",
        ),
        (
            victim(r#""runtime_seconds":5,"lost_seconds":6"#),
            "victims[1].lost_seconds is 6; it must be at most runtime_seconds (5)",
        ),
        (
            victim(r#""resources":[1]"#),
            "victims[1].resources is a list; it must be an object of names and amounts",
        ),
        (
            victim(r#""resources":{"cpu":"500m"}"#),
            r#"victims[1].resources.cpu is "500m"; it must be a number, 0 or more"#,
        ),
        (victim(r#""resources":{"cpu":-1}"#), "victims[1].resources.cpu is -1;"),
        (victim(r#""resources":{"cpu":1,"cpu":2}"#), "victims[1].resources.cpu is given twice"),
        (
            victim(r#""resources":{"":1}"#),
            "victims[1].resources is keyed by a name that is empty or too long",
        ),
        (
            victim(r#""resources":{"gpu":1e12},"runtime_seconds":101,"lost_seconds":1"#),
            "at most 1e14 when multiplied",
        ),
        (
            victim(r#""resources":{"memory_bytes":1e20},"lost_seconds":101"#),
            "at most 1e22 when multiplied",
        ),
        (
            format!(
                r#"{{"type":"preemption","victims":[{}{{}}]}}"#,
                r#"{"job":1},"#.repeat(200_000)
            ),
            "the event is too long; it must be within 200000 victims",
        ),
    ];
    let daemon = Daemon::start();
    for (body, message) in &cases {
        let reply = daemon.post(body).expect(400).json();
        assert_eq!((&reply["accepted"], &reply["rejected"]), (&json!(0), &json!(1)), "{reply}");
        assert_contains(reply["errors"][0]["message"].as_str().unwrap(), message);
    }
    assert_eq!(daemon.scrape().one("sched_exporter_series"), 0.0);
}

#[test]
fn values_at_their_limits_are_taken() {
    let victim = json!({"job": "v".repeat(512), "resources": {"cpu": 1e5, "disk_bytes": 1e13}, "runtime_seconds": 1});
    let events = [
        json!({"type": "preemption", "count": 1e9, "time": "2026-03-01T12:00:00.5+01:00", "victims": [victim]}),
        json!({"type": "allocation_run", "duration_seconds": 315_576_000, "time": 1_767_225_600.25}),
    ];
    assert_eq!(Daemon::start().count(lines(events)), 2);
}

#[test]
fn valid_events_count_beside_invalid_ones_and_the_lists_are_cut() {
    let daemon = Daemon::start();
    let events = (0..60).map(|number| match number % 2 {
        0 => with(validation("j"), &format!("typo{number}"), 1),
        _ => with(validation("j"), "outcome", "maybe"),
    });
    let reply = daemon.post(lines(events)).expect(200).json();
    assert_eq!((&reply["accepted"], &reply["rejected"]), (&json!(30), &json!(30)));
    let indexes: Vec<_> = reply["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|error| error["index"].as_u64().unwrap())
        .collect();
    assert_eq!(indexes, (1..40).step_by(2).collect::<Vec<_>>());
    assert_eq!(reply["ignored_fields"].as_array().unwrap().len(), 20);
    assert_eq!(daemon.scrape().one(VALIDATIONS), 30.0);
}

#[test]
fn a_field_that_means_nothing_where_it_stands_is_named_once() {
    let events = [
        json!({"type": "preemption", "tennant": "t", "victims": [{"job": "v", "runtime": 5, "kind": "k"}]}),
        json!({"type": "sort", "sorter": "s", "duration_seconds": 1, "job": [], "tennant": {"deep": [1]}, "absent": null}),
    ];
    let reply = Daemon::start().post(lines(events)).expect(200).json();
    let mut ignored: Vec<String> = serde_json::from_value(reply["ignored_fields"].clone()).unwrap();
    ignored.sort();
    assert_eq!(
        (&reply["accepted"], json!(ignored)),
        (&json!(2), json!(["job", "tennant", "victims.kind", "victims.runtime"]))
    );
}

#[test]
fn null_is_absent_an_integer_is_its_digits_and_a_number_may_be_quoted() {
    let daemon = Daemon::start();
    let event = r#"{"type":"task_finished","id":null,"count":null,"tenant":-7,"job":123456789012345678901234567890,
                    "victims":null,"resources":{"cpu":1,"gpu":null},"runtime_seconds":"2"}"#;
    assert_eq!(daemon.count(event.repeat(2)), 2);
    let series = daemon
        .scrape()
        .sum_by("sched_ended_resource_seconds_total", &["tenant", "job_name", "resource"]);
    assert_eq!(json!(series), json!({"-7/123456789012345678901234567890/cpu": 4.0}));
}

#[test]
fn a_broken_body_counts_nothing_and_says_where() {
    let (daemon, good) = (Daemon::start(), with(validation("j"), "id", 1).to_string());
    let cases: [(Vec<u8>, &str); 8] = [
        (
            format!("{good}\n{{\"type\": oops}}").into(),
            "broken JSON: expected value at line 2 column 10, near `\"}\n{\"type\": oops}`",
        ),
        (format!("{good}\n\n{{}} {{\"a\":1,}}").into(), "trailing comma at line 3 column 11"),
        (
            format!("[{good},\n {{\"type\":\"veto\"").into(),
            "EOF while parsing an object at line 2 column 15",
        ),
        (format!("{good}\n,{good}").into(), "line 2 column 1"),
        (
            [good.as_bytes(), b"\n{\"job\":\"caf\xe9\"}"].concat(),
            "not UTF-8: bad byte at line 2 column 12",
        ),
        (format!("{good}{}", "[".repeat(MIB)).into(), "broken JSON"),
        (b" \n".into(), "the body is empty"),
        (gzip(&good), "not UTF-8"),
    ];
    for (body, message) in cases {
        assert_contains(&daemon.post_with(&[], body).expect(400).error(), message);
    }
    let packed = gzip(&good);
    assert_contains(
        &daemon
            .post_with(&[("Content-Encoding", "gzip")], &packed[..packed.len() - 3])
            .expect(400)
            .error(),
        "not valid gzip",
    );
    assert_contains(
        &daemon.post_with(&[("Content-Encoding", "zstd")], packed).expect(400).error(),
        "not valid zstd",
    );
    assert_contains(
        &daemon.post_with(&[("Content-Encoding", "br")], good.clone()).expect(415).error(),
        "gzip or zstd",
    );
    assert_eq!(
        daemon.scrape().one(r#"sched_exporter_refused_requests_total{reason="bad_body"}"#),
        10.0
    );
    assert_eq!(daemon.count(good), 1);
    assert_eq!(daemon.count("[]"), 0);
}

#[test]
fn the_limit_is_64_mib_before_and_after_inflating() {
    let daemon = Daemon::start();
    let mut body = format!(
        r#"{{"padding":"{}",{}"#,
        "x".repeat(64 * MIB - 100),
        &validation("j").to_string()[1..]
    )
    .into_bytes();
    body.resize(64 * MIB, b' ');
    daemon.post_with(&[], body.clone()).expect(200);
    body.push(b' ');
    assert_contains(&daemon.post_with(&[], body.clone()).expect(413).error(), "over 64 MiB");
    let unsized_body = reqwest::blocking::Body::new(std::io::Cursor::new(body.clone()));
    assert_eq!(
        daemon.post_request("/api/v1/events").body(unsized_body).send().unwrap().status(),
        413
    );
    let bombs = [
        ("gzip", gzip(vec![b' '; MIB]).repeat(1000)),
        ("zstd", zstd::encode_all(&body[..], 1).unwrap()),
    ];
    for (encoding, bomb) in bombs {
        assert_contains(
            &daemon.post_with(&[("Content-Encoding", encoding)], bomb).expect(413).error(),
            "once inflated",
        );
    }
    assert_eq!(daemon.scrape().one(VALIDATIONS), 1.0);
}
