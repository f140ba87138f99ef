//! A run's truth.json, which comes from the scheduler's own log, against the exporter's counts.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::{ASSIGNED, UNASSIGNED, VICTIMS};
use crate::support::{Daemon, Scrape, assert_close};

type Sums = BTreeMap<String, f64>;

pub struct Truth(Value);

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().unwrap().iter()
}

fn sums(items: impl Iterator<Item = (String, f64)>) -> Sums {
    items.fold(Sums::new(), |mut sums, (key, amount)| {
        *sums.entry(key).or_default() += amount;
        sums
    })
}

fn job(pod: &Value) -> String {
    format!("{}/{}", text(&pod["namespace"]), text(&pod["workload"]["name"]))
}

fn tenant(pod: &str) -> String {
    pod.split_once('/').unwrap().0.to_owned()
}

fn resource(name: &str) -> &str {
    match name {
        "memory" => "memory_bytes",
        "nvidia.com/gpu" => "gpu",
        _ => name,
    }
}

impl Truth {
    pub fn read(folder: &Path) -> Truth {
        Truth(serde_json::from_slice(&std::fs::read(folder.join("truth.json")).unwrap()).unwrap())
    }

    /// Without the pods that were going away already.
    pub fn victims(&self) -> impl Iterator<Item = &Value> {
        let others = self.0["not_preemptions"].as_array().unwrap();
        let victims = self.0["victims"].as_array().unwrap().iter();
        victims.filter(|victim| others.iter().all(|other| other["uid"] != victim["uid"]))
    }

    /// The scheduler logs a preemption a moment before it stamps the Event: `seconds` allows for it.
    #[track_caller]
    pub fn assert_equals(&self, scrape: &Scrape, seconds: f64) {
        let count = |key: &dyn Fn(&Value) -> String| sums(self.victims().map(|it| (key(it), 1.0)));
        assert_eq!(
            scrape.sum_by(VICTIMS, &["tenant", "job_name", "tier"]),
            count(&|victim| format!("{}/{}", job(victim), text(&victim["priority_class"])))
        );
        for metric in ["sched_preemptor_tasks_total", "sched_preemptor_decisions_total"] {
            let mut counted = scrape.sum_by(metric, &["tenant", "job_name"]);
            counted.remove("(unknown)/(unknown)");
            counted.remove("/(unknown)");
            assert_eq!(counted, count(&|victim| job(&victim["preemptor"])));
        }
        self.assert_lost_work(scrape, seconds, |_| true);
        assert_eq!(scrape.sum("sched_preempted_uncosted_tasks_total"), 0.0);

        let bindings = self.0["bindings"].as_array().unwrap().iter();
        let bindings = sums(bindings.map(|binding| (tenant(text(&binding["pod"])), 1.0)));
        assert_eq!(scrape.sum_by(ASSIGNED, &["tenant"]), bindings);
        assert_eq!(scrape.sum_by("sched_placement_wait_seconds_count", &["tenant"]), bindings);

        let failures = || entries(&self.0["unschedulable_attempts"]);
        let attempts = |notes| entries(notes).map(|(_, times)| times.as_f64().unwrap()).sum();
        let most = sums(failures().map(|(pod, notes)| (tenant(pod), attempts(notes))));
        let least = sums(failures().map(|(pod, _)| (tenant(pod), 1.0)));
        let verdicts = scrape.sum_by(UNASSIGNED, &["tenant"]);
        assert!(verdicts.keys().eq(most.keys()), "{verdicts:?}");
        for (tenant, verdicts) in verdicts {
            assert!((least[&tenant]..=most[&tenant]).contains(&verdicts), "{tenant}: {verdicts}");
        }
        assert!(!scrape.has(r#"sched_vetoes_total{kind="other"}"#));
        assert!(!scrape.has(r#"sched_vetoed_offers_total{group="mixed"}"#));
    }

    /// For the jobs, as `TENANT/JOB`, that are `wanted`.
    #[track_caller]
    pub fn assert_lost_work(&self, scrape: &Scrape, seconds: f64, wanted: fn(&str) -> bool) {
        let by = ["tenant", "job_name", "resource"];
        let mut counted = scrape.sum_by("sched_preempted_resource_seconds_total", &by);
        counted.retain(|key, _| wanted(key));
        for (workload, lost) in entries(&self.0["lost_resource_seconds"]) {
            let name = format!("{}/{}", tenant(workload), workload.rsplit_once('/').unwrap().1);
            let victims = || self.victims().filter(|victim| job(victim) == name);
            for (kind, lost) in entries(lost).filter(|_| wanted(&name) && victims().count() > 0) {
                let held: f64 = victims().filter_map(|it| it["requests"][kind].as_f64()).sum();
                let found = counted.remove(&format!("{name}/{}", resource(kind)));
                assert_close(found.unwrap_or(0.0), lost.as_f64().unwrap(), held * seconds);
            }
        }
        assert_eq!(counted, Sums::new(), "the truth has no such loss");
    }
}

/// The scenarios plant such values in arguments and environments.
#[track_caller]
pub fn assert_no_canary(daemon: &Daemon) {
    let job = "/api/v1/job?scheduler=&tenant=shop&job=web";
    let paths = ["/metrics", "/", "/api/v1/jobs", job, "/api/v1/preemptions"];
    let replies = paths.map(|path| daemon.get(path).text).concat();
    let files = std::fs::read_dir(daemon.setup.storage()).unwrap();
    let stored: Vec<u8> =
        files.flat_map(|file| std::fs::read(file.unwrap().path())).flatten().collect();
    let stored = String::from_utf8_lossy(&stored).into_owned();
    assert!(stored.contains("memory_bytes"), "this search cannot read the store");
    for (place, text) in [("a reply", replies), ("the store", stored), ("the log", daemon.log())] {
        assert!(!text.contains("CANARY"), "a planted value is in {place}");
    }
}
