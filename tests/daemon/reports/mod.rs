//! The reports, the API's description and the web page.

mod browser;
mod downloads;
mod example;
mod jobs;
mod losses;
mod model;
mod openapi;
mod overview;
mod page;
mod parameters;
mod pending;
mod periods;
mod preemptions;
mod statement;

use serde_json::{Value, json};

use crate::support::{Daemon, Setup};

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

/// The lines of a CSV, each as an object with the header's names.
#[track_caller]
fn table(daemon: &Daemon, route: &str) -> Value {
    let text = daemon.get(&format!("/api/v1/{route}&format=csv")).expect(200).text;
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().unwrap().clone();
    reader.records().map(|line| Value::from_iter(header.iter().zip(&line.unwrap()))).collect()
}

/// The entries of a list, from all its pages.
#[track_caller]
fn all_pages(daemon: &Daemon, route: &str, list: &str) -> Vec<Value> {
    let (mut entries, mut page) = (Vec::new(), report(daemon, route));
    loop {
        entries.append(page[list].as_array_mut().unwrap());
        let Some(next) = page["next"].as_str() else { break };
        page = report(daemon, &format!("{route}&cursor={next}"));
    }
    assert_eq!(page["matched"], entries.len(), "{route}");
    entries
}

/// For events with fixed dates, which must not age out.
fn keeping_for_ever() -> Setup {
    Setup::new().flag("--history.retention", 0)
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
