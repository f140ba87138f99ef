//! OpenTelemetry's log records at `/v1/logs`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::events::{EXAMPLE, VALIDATIONS, gzip, validation, with};
use crate::support::{Daemon, Response, Setup, assert_contains, repo};

const SKIPPED: &str = "sched_exporter_skipped_log_records_total";
const NOON: &str = "1772366400000000000";

/// A value as OTLP's JSON has it.
fn any(value: &Value) -> Value {
    match value {
        Value::Null => json!({}),
        Value::Bool(_) => json!({ "boolValue": value }),
        Value::String(_) => json!({ "stringValue": value }),
        Value::Number(number) if number.is_f64() => json!({ "doubleValue": value }),
        Value::Number(number) => json!({ "intValue": number.to_string() }),
        Value::Array(list) => {
            json!({"arrayValue": {"values": Vec::from_iter(list.iter().map(any))}})
        }
        Value::Object(_) => json!({"kvlistValue": {"values": attributes(value)}}),
    }
}

fn attributes(object: &Value) -> Value {
    let entries = object.as_object().unwrap().iter();
    entries.map(|(key, value)| json!({"key": key, "value": any(value)})).collect()
}

fn named(event: &Value) -> Value {
    let name = format!("sched.{}", event["type"].as_str().unwrap());
    let fields = attributes(&with(event.clone(), "type", Value::Null));
    json!({"timeUnixNano": NOON, "eventName": name, "attributes": fields})
}

fn as_map(event: &Value) -> Value {
    json!({"observedTimeUnixNano": NOON, "body": any(event)})
}

fn as_text(text: impl ToString) -> Value {
    json!({"timeUnixNano": NOON, "severityNumber": 9, "body": {"stringValue": text.to_string()}})
}

fn request(host: &str, records: &[Value]) -> Value {
    let resource = json!({"attributes": attributes(&json!({"host.name": host}))});
    json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]})
}

fn post(daemon: &Daemon, content_type: &str, body: impl Into<Vec<u8>>) -> Response {
    Response::of(
        daemon.post_request("/v1/logs").header("Content-Type", content_type).body(body.into()),
    )
}

#[track_caller]
fn export(daemon: &Daemon, host: &str, records: &[Value]) -> Value {
    let body = request(host, records).to_string();
    post(daemon, "application/json; charset=utf-8", body).expect(200).json()
}

/// A length-delimited field of protobuf.
fn field(tag: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = vec![tag << 3 | 2];
    prost::encode_length_delimiter(content.as_ref().len(), &mut bytes).unwrap();
    [&bytes, content.as_ref()].concat()
}

fn protobuf_request(records: &[Vec<u8>]) -> Vec<u8> {
    field(1, field(2, records.iter().flat_map(|record| field(2, record)).collect::<Vec<_>>()))
}

#[test]
fn every_form_of_a_record_counts_as_a_post_of_its_event_does() {
    let events: Vec<Value> = EXAMPLE.lines().map(|line| line.parse().unwrap()).collect();
    let posted = Daemon::start();
    let time = |event: &Value| event.get("time").cloned().unwrap_or(NOON.into());
    posted.count(Value::from_iter(events.iter().map(|it| with(it.clone(), "time", time(it)))));
    let forms: [fn(&Value) -> Value; 3] = [named, as_map, |event| as_text(format!("{event:#}"))];
    for form in forms {
        let daemon = Daemon::start();
        assert_eq!(export(&daemon, "a", &Vec::from_iter(events.iter().map(form))), json!({}));
        assert_eq!(daemon.scrape().of_schedulers(), posted.scrape().of_schedulers());
    }
}

#[test]
fn the_timestamp_dates_an_event_that_has_no_time_of_its_own() {
    let daemon = Daemon::start();
    let now = jiff::Timestamp::now().as_second();
    let [first, second] = [now - 60, now - 120].map(|it| jiff::Timestamp::from_second(it).unwrap());
    let event = json!({"type": "preemption", "victims": [{"job": "v"}]});
    let at_first = |event| with(named(&event), "timeUnixNano", first.as_nanosecond().to_string());
    export(
        &daemon,
        "a",
        &[at_first(with(event.clone(), "time", second.to_string())), at_first(event)],
    );
    let report = daemon.get("/api/v1/preemptions").expect(200).json();
    let times = [0, 1].map(|at| report["preemptions"][at]["time"].as_str().unwrap().to_owned());
    assert_eq!(times, [first.to_string(), second.to_string()]);
}

#[test]
fn a_record_that_is_sent_again_counts_once_even_after_a_crash() {
    let daemon = Daemon::start();
    let (twin, other) = (named(&validation("twin")), named(&validation("other")));
    export(&daemon, "a", &[twin.clone(), twin.clone()]);
    let daemon = daemon.crash_and_restart();
    export(&daemon, "a", &[other, twin.clone(), twin.clone()]);
    assert_eq!(daemon.scrape().sum(VALIDATIONS), 3.0);

    export(&daemon, "another host", std::slice::from_ref(&twin));
    export(&daemon, "a", &[with(twin, "timeUnixNano", "1772366400000000001")]);
    assert_eq!(daemon.scrape().sum(VALIDATIONS), 5.0);
}

#[test]
fn other_records_are_passed_over_and_invalid_ones_are_a_partial_success() {
    let daemon = Daemon::start();
    let records = [
        as_text("starting up"),
        as_text(json!({"type": "access", "path": "/"})),
        json!({"eventName": "browser.click"}),
        named(&with(validation("j"), "tennant", "a")),
        named(&with(validation("j"), "outcome", "fine")),
        json!({"eventName": "sched.preemtion"}),
        json!({"timeUnixNano": "soon"}),
        as_text(r#"{"type":"task_finished","job":"j","resources":{"\ud800":1}}"#),
    ];
    let partial = &export(&daemon, "a", &records)["partialSuccess"];
    assert_eq!(partial["rejectedLogRecords"], "4");
    for part in
        ["record 4: slot_validation: outcome", "record 5: type", "record 6", "fields: tennant"]
    {
        assert_contains(partial["errorMessage"].as_str().unwrap(), part);
    }
    let scrape = daemon.scrape();
    assert_eq!((scrape.sum(VALIDATIONS), scrape.sum(SKIPPED)), (1.0, 3.0));
    assert_eq!(scrape.sum(r#"sched_exporter_events_total{source="otlp",result="rejected"}"#), 4.0);
}

#[test]
fn protobuf_is_answered_in_protobuf() {
    const PROTOBUF: &str = "application/x-protobuf";
    let daemon = Daemon::start();
    let body = |text: &[u8]| field(5, field(1, text));
    let good = body(validation("j").to_string().as_bytes());
    let request = protobuf_request(&[good.clone(), body(b"caf\xe9")]);
    let gzipped = daemon.post_request("/v1/logs").header("Content-Type", PROTOBUF);
    let reply =
        Response::of(gzipped.header("Content-Encoding", "gzip").body(gzip(&request))).expect(200);
    assert_eq!((&*reply.text, reply.headers["content-type"].to_str().unwrap()), ("", PROTOBUF));
    post(&daemon, PROTOBUF, "").expect(200);

    let huge = field(6, "").repeat(2 << 20);
    let reply = post(&daemon, PROTOBUF, protobuf_request(&[huge, good])).expect(200);
    let partial = [&[1 << 3, 1][..], &field(2, "record 0: it is over 2 MiB")].concat();
    assert_eq!(reply.text.as_bytes(), field(1, partial));

    let reply = post(&daemon, PROTOBUF, &request[..request.len() - 1]).expect(400);
    assert_eq!(
        reply.text.as_bytes(),
        field(2, "the body is no OTLP request of logs: it is cut short")
    );
    assert_eq!(daemon.scrape().sum(VALIDATIONS), 2.0);
}

#[test]
fn refusals_are_statuses_of_the_protocol() {
    let message = |reply: Response| reply.json()["message"].as_str().unwrap().to_owned();
    let daemon = Daemon::start();
    assert_contains(&message(post(&daemon, "text/plain", "{}").expect(415)), "Content-Type");
    let event = validation("j").to_string();
    for body in ["", "{", r#"{"resourceLogs":7}"#, &event] {
        assert_contains(&message(post(&daemon, "application/json", body).expect(400)), "no OTLP");
    }
    let guarded = Setup::new().env("SCHED_EXPORTER_INGEST_TOKEN", "secret").start();
    assert_contains(&message(post(&guarded, "application/json", "{}").expect(401)), "token");
}

#[test]
#[ignore = "needs OpenTelemetry's Python SDK in $TOOLS"]
fn the_example_for_the_python_sdk_is_counted() {
    let tools = std::env::var_os("TOOLS").expect("TOOLS must be set; see .ci/run");
    let daemon = Setup::new().env("SCHED_EXPORTER_INGEST_TOKEN", "secret").start();
    for compression in ["none", "gzip"] {
        let output = Command::new(Path::new(&tools).join("opentelemetry/bin/python"))
            .arg(repo("docs/otel.py"))
            .env_clear()
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &daemon.url)
            .env("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20secret")
            .env("OTEL_EXPORTER_OTLP_COMPRESSION", compression)
            .output()
            .unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
    let lost = r#"sched_preempted_resource_seconds_total{tenant="research",resource="gpu"}"#;
    assert_eq!(daemon.scrape().sum(lost), 2.0 * 4800.0);
}
