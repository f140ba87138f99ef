//! A large cluster. For the figures: `cargo test --release hundred_thousand -- --ignored --nocapture`.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::json;

use super::cluster::Cluster;
use super::{ENDED_CPU, SOURCE, health, impatient};
use crate::sources::mock::{Mock, Reply, Request};
use crate::sources::rig::about;
use crate::support::{Daemon, repo};

const PODS: usize = 100_000;
const MOST_BYTES: u64 = 100_000_000;

/// A whole recorded pod, with its `managedFields`, in 2,000 Deployments in 100 namespaces.
fn pod(template: &[&str], number: usize, text: &mut String) {
    for (position, part) in template.iter().enumerate() {
        match *part {
            _ if position % 2 == 0 => *text += part,
            "pod" => *text += &format!("{number:012}"),
            "job" => *text += &(number % 2_000).to_string(),
            _ => *text += &(number % 100).to_string(),
        }
    }
}

fn page(template: &str, request: &Request, version: u64, reply: &mut Reply) -> io::Result<()> {
    let number = |name| request.parameter(name).map(|text| text.parse::<usize>().unwrap());
    let from = number("continue").unwrap_or(0);
    let to = PODS.min(from + number("limit").expect("a list must ask for pages"));
    let token = if to < PODS { to.to_string() } else { String::new() };
    let metadata = json!({"resourceVersion": version.to_string(), "continue": token});
    let mut text = format!(r#"{{"metadata":{metadata},"items":["#);
    let template: Vec<&str> = template.split('@').collect();
    for number in from..to {
        pod(&template, number, &mut text);
        text.push(if number + 1 < to { ',' } else { ']' });
    }
    reply.send(200, text + "}")
}

/// An unoptimised build can take longer than the usual patience allows.
fn measure(what: &str, daemon: &Daemon, is_done: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_mins(5), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
    let stat =
        std::fs::read_to_string(format!("/proc/{}/stat", daemon.pid().as_raw_pid())).unwrap();
    let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    let ticks: f64 = times.map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    let (cpu, peak) =
        (ticks / rustix::param::clock_ticks_per_second() as f64, daemon.peak_memory());
    println!("{what}: {cpu:.2} s of CPU, {:.1} MB at the peak", peak as f64 / 1e6);
    assert!(peak < MOST_BYTES);
}

#[test]
#[ignore = "slow: reads 100,000 pods twice"]
fn a_hundred_thousand_pods_fit_in_100_mb() {
    let running = std::fs::read_to_string(repo("tests/fixtures/kubernetes/pod.json")).unwrap();
    let done = running.replace(r#""phase":"Running""#, r#""phase":"Succeeded""#).replace(
        r#""running":{"startedAt":"2027-01-02T12:13:20Z"}"#,
        r#""terminated":{"finishedAt":"2027-01-02T12:13:30Z"}"#,
    );
    println!("a pod is about {} bytes", running.len());
    let (cluster, version) = (Arc::new(Cluster::default()), Arc::new(AtomicU64::new(0)));
    let mut mock = Mock::plain();
    mock.serve({
        let (cluster, version) = (cluster.clone(), version.clone());
        move |request, reply| match version.load(SeqCst) {
            _ if request.path != "/api/v1/pods" || request.parameter("watch").is_some() => {
                cluster.serve(request, reply)
            }
            version => page(if version == 0 { &running } else { &done }, request, version, reply),
        }
    });
    let daemon = impatient(&mock.url).start();
    measure("the first list", &daemon, || health(&daemon, "source_up") == 1.0);

    let setup = daemon.kill();
    cluster.compact();
    version.store(cluster.version(), SeqCst);
    let daemon = setup.start();
    let gaps = about(SOURCE, "source_gaps_total");
    let has_listed = || daemon.get("/metrics").text.contains(&format!("{gaps} 1"));
    measure("a restart, and a list in which all have finished", &daemon, has_listed);
    daemon.wait_for_sum(ENDED_CPU, PODS as f64 * 2.0 * 10.0);
    assert_eq!(daemon.scrape().select(ENDED_CPU).count(), 2_000);
    assert!(daemon.peak_memory() < MOST_BYTES);
}
