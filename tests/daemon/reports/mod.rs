//! The reports, the API's description and the web page.

mod browser;
mod example;
mod jobs;
mod openapi;
mod overview;
mod page;
mod parameters;
mod preemptions;

use serde_json::{Value, json};

use crate::support::Daemon;

/// Names that would break a page or a link if they were ever taken for anything but text.
fn awkward_names() -> Vec<String> {
    let names = [
        "<script>document.title='run'</script>",
        "\"><img src=x onerror='document.title=1'>",
        "a&job=b#c?d/../e+f %41",
        "&amp; {{ it }}",
        "two\r\nlines\0",
        "עבודה \u{202E}txt.exe",
        " 作业 ",
    ];
    names.map(String::from).into_iter().chain(["W".repeat(512)]).collect()
}

fn path(route: &str, parameters: &[(&str, &str)]) -> String {
    format!("{route}?{}", serde_urlencoded::to_string(parameters).unwrap())
}

#[track_caller]
fn report(daemon: &Daemon, route: &str) -> Value {
    daemon.get(&format!("/api/v1/{route}")).expect(200).json()
}

/// One field of each entry of a list.
#[track_caller]
fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry.pointer(pointer).unwrap().clone()).collect()
}

/// `preemptor` and `victim` are `tenant/job`.
fn preemption(preemptor: &str, victim: &str, resources: Value, seconds: u32) -> Value {
    let [(tenant, job), (its_tenant, its_job)] =
        [preemptor, victim].map(|name| name.split_once('/').unwrap());
    let victim = json!({
        "tenant": its_tenant, "job": its_job, "resources": resources, "runtime_seconds": seconds,
    });
    json!({ "type": "preemption", "tenant": tenant, "job": job, "victims": [victim] })
}

fn veto(job: &str, reason: &str) -> Value {
    json!({ "type": "veto", "job": job, "vetoes": [{ "kind": "insufficient_resources", "reason": reason }] })
}

fn attempt(job: &str, outcome: &str) -> Value {
    json!({ "type": "offer_evaluation", "job": job, "outcome": outcome })
}

fn with(mut event: Value, field: &str, value: impl Into<Value>) -> Value {
    event[field] = value.into();
    event
}

/// With config/example-events.jsonl counted.
fn daemon_with_examples() -> Daemon {
    let daemon = Daemon::start();
    daemon.count(include_str!("../../../config/example-events.jsonl"));
    daemon
}
