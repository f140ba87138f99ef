//! Comparing a scrape with what a real scheduler says that it did.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Daemon, Scrape, Setup, program, shared};

pub const MIB: f64 = 1_048_576.0;

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Wants these sums and no others, each keyed by the values of `by`, joined with `/`.
#[track_caller]
pub fn assert_sums<K: ToString>(
    scrape: &Scrape,
    selector: &str,
    by: &[&str],
    parts: impl IntoIterator<Item = (K, f64)>,
) {
    let mut expected = BTreeMap::<String, f64>::new();
    for (key, part) in parts {
        *expected.entry(key.to_string()).or_default() += part;
    }
    let mut actual = scrape.sum_by(selector, by);
    for sums in [&mut actual, &mut expected] {
        sums.retain(|_, sum| *sum != 0.0);
    }
    let is_close = actual.keys().eq(expected.keys())
        && actual.values().zip(expected.values()).all(|(a, e)| (a - e).abs() <= 1e-9 * e);
    assert!(is_close, "{selector}\n  actual: {actual:?}\nexpected: {expected:?}");
}

/// Runs the binary through a scenario of the real scheduler, in namespaces of their own. Returns
/// what it has stored by the end, and the scenario's truth.
pub fn live_run(scheduler: &str, flags: &[&str]) -> (Scrape, Value) {
    let setup = Setup::new();
    let run = Command::new("bash")
        .arg(shared(&format!("schedulers/{scheduler}/run.sh")))
        .args([setup.folder().as_os_str(), program().get_program()])
        .args(["--storage.path".as_ref(), setup.storage().as_os_str()])
        .args(flags)
        .output()
        .unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let log = std::fs::read_to_string(setup.folder().join("command.log")).unwrap();
    assert!(!log.contains("skipped") && !log.contains("missed"), "{log}");
    (setup.start().scrape(), read_json(&setup.folder().join("truth.json")))
}

/// The report of a job that has no `scheduler` label, or null if there is no such job.
pub fn job_report(daemon: &Daemon, tenant: &str, job: &str) -> Value {
    let query = serde_urlencoded::to_string([("scheduler", ""), ("tenant", tenant), ("job", job)]);
    daemon.get(&format!("/api/v1/job?{}", query.unwrap())).json()
}

/// How many of the job's tasks wait, and since which Unix second. Both are 0 if none does.
pub fn waiting(daemon: &Daemon, job: &str) -> (u64, u64) {
    let scrape = daemon.scrape();
    let of = |family| scrape.sum(&format!("sched_pending_{family}{{job_name={job:?}}}")) as u64;
    (of("tasks"), of("since_timestamp_seconds"))
}

/// The newest preemption: its Unix millisecond, its preemptor's tier and its first victim's node.
pub fn last_preemption(daemon: &Daemon) -> (i64, String, String) {
    let last = daemon.get("/api/v1/preemptions").expect(200).json()["preemptions"][0].take();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let time: jiff::Timestamp = text(&last["time"]).parse().unwrap();
    (time.as_millisecond(), text(&last["tier"]), text(&last["victims"][0]["node"]))
}

/// The work that ended in the quarter hour of this Unix second, in one resource.
pub fn ended_around(daemon: &Daemon, second: u64, resource: &str) -> f64 {
    let from = second / 900 * 900;
    let statement = daemon.get(&format!("/api/v1/statement?from={from}&to={}", from + 900));
    statement.expect(200).json()["total"]["ended"][resource].as_f64().unwrap_or_default()
}
