//! A large cluster. docs/sources/kubernetes.md has the command that prints its figures.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::batch::Recording;
use super::cluster::{self, Cluster, Mood};
use super::{ENDED_CPU, SOURCE, health, impatient, settled};
use crate::sources::mock::{Mock, Reply, Request};
use crate::sources::rig::about;
use crate::support::{Daemon, repo, wait_until};

const PODS: usize = 100_000;
const WORKLOADS: usize = 20_000;
const CHANGES: u64 = 5_000;
const MOST_BYTES: u64 = 120_000_000;

/// Fills in a template. The pods are in 2,000 Deployments, in 100 namespaces.
fn object(template: &[&str], number: usize, text: &mut String) {
    for (position, part) in template.iter().enumerate() {
        match *part {
            _ if position % 2 == 0 => *text += part,
            "pod" => *text += &format!("{number:012}"),
            "workload" => *text += &format!("{:012}", number % WORKLOADS),
            "job" => *text += &(number % 2_000).to_string(),
            _ => *text += &(number % 100).to_string(),
        }
    }
}

fn page(
    template: &str,
    all: usize,
    request: &Request,
    version: u64,
    reply: &mut Reply,
) -> io::Result<()> {
    let number = |name| request.parameter(name).map(|text| text.parse::<usize>().unwrap());
    let from = number("continue").unwrap_or(0);
    let to = all.min(from + number("limit").expect("a list must ask for pages"));
    let token = if to < all { to.to_string() } else { String::new() };
    let metadata = json!({"resourceVersion": version.to_string(), "continue": token});
    let mut text = format!(r#"{{"metadata":{metadata},"items":["#);
    let template: Vec<&str> = template.split('@').collect();
    for number in from..to {
        object(&template, number, &mut text);
        text.push(if number + 1 < to { ',' } else { ']' });
    }
    reply.send(200, text + "}")
}

fn cpu_seconds(daemon: &Daemon) -> f64 {
    let stat =
        std::fs::read_to_string(format!("/proc/{}/stat", daemon.pid().as_raw_pid())).unwrap();
    let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    let ticks: f64 = times.map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    ticks / rustix::param::clock_ticks_per_second() as f64
}

/// Finishes pods through the watch, 1,000 a second.
fn churn(cluster: &Cluster, daemon: &Daemon, done: &str) {
    let mut done: Value = done.parse().unwrap();
    done["metadata"]["resourceVersion"] = json!("@pod@");
    let line = json!({"type": "MODIFIED", "object": done}).to_string();
    let template: Vec<&str> = line.split('@').collect();
    // What a start leaves to do is no part of the figure.
    settled(cluster, daemon);
    let (before, started) = (cpu_seconds(daemon), Instant::now());
    for change in 0..CHANGES {
        let mut line = String::new();
        object(&template, cluster.version() as usize + 1, &mut line);
        cluster.put_line(cluster::PODS, &line);
        std::thread::sleep(Duration::from_millis(change).saturating_sub(started.elapsed()));
    }
    std::thread::sleep(Duration::from_secs(1));
    let each = (cpu_seconds(daemon) - before) * 1e6 / CHANGES as f64;
    println!("a change in the watch: {each:.0} µs of CPU");
    wait_until("the changes", || ended(daemon) == CHANGES as f64);
}

/// How many of the listed pods have been counted. Each had 2 cores for 10 s.
fn ended(daemon: &Daemon) -> f64 {
    let by_tenant = daemon.scrape().sum_by(ENDED_CPU, &["tenant"]).into_iter();
    by_tenant.filter(|(tenant, _)| !tenant.starts_with("last-")).map(|(_, it)| it / 20.0).sum()
}

/// An unoptimised build can take longer than the usual patience allows.
fn measure(what: &str, daemon: &Daemon, is_done: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_mins(5), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
    let (cpu, peak) = (cpu_seconds(daemon), daemon.peak_memory());
    println!("{what}: {cpu:.2} s of CPU, {:.1} MB at the peak", peak as f64 / 1e6);
    assert!(peak < MOST_BYTES);
}

/// A recorded Workload that has been admitted, and the pod as one of its Job's.
fn with_kueue(pod: &str) -> (String, String) {
    let changes = Recording::read("kueue-A").changes.into_iter();
    let mut workloads = changes
        .filter(|change| change.0 == cluster::WORKLOADS)
        .map(|(_, line)| line["object"].clone());
    let mut workload = workloads.find(|it| it["status"]["admission"].is_object()).unwrap();
    let owner = json!([{"kind": "Job", "name": "training-@workload@", "uid": "job-@workload@"}]);
    let name = json!("job-training-@workload@");
    workload["metadata"] = json!({"name": name, "namespace": "team-@namespace@", "uid": "@workload@", "ownerReferences": owner});
    let mut pod: Value = pod.parse().unwrap();
    pod["metadata"]["namespace"] = json!("team-@namespace@");
    pod["metadata"]["ownerReferences"] = owner;
    pod["metadata"]["annotations"] = json!({"kueue.x-k8s.io/workload": name});
    (pod.to_string(), workload.to_string())
}

#[test]
#[ignore = "slow: reads 100,000 pods twice"]
fn a_hundred_thousand_pods_with_twenty_thousand_workloads_fit_in_120_mb() {
    let (pod, workload) = with_kueue(&recorded_pod());
    run(PODS, pod, Some(workload), WORKLOADS);
}

#[test]
#[ignore = "slow: reads 100,000 pods twice"]
fn a_hundred_thousand_pods_of_deployments_fit_too() {
    run(PODS, recorded_pod(), None, 2_000);
}

#[test]
#[ignore = "slow: gives the figures for a smaller cluster"]
fn ten_thousand_pods_of_deployments_fit_too() {
    run(PODS / 10, recorded_pod(), None, 2_000);
}

/// With its `managedFields`.
fn recorded_pod() -> String {
    std::fs::read_to_string(repo("tests/fixtures/kubernetes/pod.json")).unwrap()
}

/// A list, changes in the watch, a restart and a second list.
fn run(pods: usize, running: String, workload: Option<String>, jobs: usize) {
    let done = running.replace(r#""phase":"Running""#, r#""phase":"Succeeded""#).replace(
        r#""running":{"startedAt":"2027-01-02T12:13:20Z"}"#,
        r#""terminated":{"finishedAt":"2027-01-02T12:13:30Z"}"#,
    );
    println!("a pod is about {} bytes", running.len());
    let (cluster, version) = (Arc::new(Cluster::default()), Arc::new(AtomicU64::new(0)));
    let mut mock = Mock::plain();
    if workload.is_some() {
        cluster.set_mood(cluster::WORKLOADS, Mood::Well);
    }
    mock.serve({
        let (cluster, version, done) = (cluster.clone(), version.clone(), done.clone());
        move |request, reply| {
            let version = version.load(SeqCst);
            let pod = if version == 0 { &running } else { &done };
            match (request.path.rsplit('/').next(), &workload) {
                _ if request.parameter("watch").is_some() => cluster.serve(request, reply),
                (Some("pods"), _) => page(pod, pods, request, version, reply),
                (Some("workloads"), Some(it)) => page(it, WORKLOADS, request, version, reply),
                _ => cluster.serve(request, reply),
            }
        }
    });
    let daemon = impatient(&mock.url).start();
    measure("the first list", &daemon, || health(&daemon, "source_up") == 1.0);
    churn(&cluster, &daemon, &done);

    let setup = daemon.kill();
    cluster.compact();
    version.store(cluster.version(), SeqCst);
    let daemon = setup.start();
    let gaps = about(SOURCE, "source_gaps_total");
    let has_listed = || daemon.get("/metrics").text.contains(&format!("{gaps} 1"));
    measure("a restart, and a list in which all have finished", &daemon, has_listed);
    wait_until("the finished pods", || ended(&daemon) == pods as f64);
    // One more job is that of `settled`.
    assert_eq!(daemon.scrape().select(ENDED_CPU).count(), jobs + 1);
    assert!(daemon.peak_memory() < MOST_BYTES);
}
