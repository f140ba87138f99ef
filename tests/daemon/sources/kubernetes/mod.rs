//! The Kubernetes source.

mod access;
mod api_server;
mod batch;
mod cases;
mod cluster;
mod cost;
mod gangs;
mod joining;
mod live;
mod names;
mod objects;
mod page;
mod pending;
mod pods;
mod recordings;
mod relisting;
mod scale;
mod truth;
pub mod upgrade;

use std::io;

use serde_json::{Value, json};

use self::cluster::Cluster;
use self::objects::Pod;
use super::conformance::{Endpoint, SECRET, Watched, conformance};
use super::mock::{Mock, Reply, Request};
use super::rig::{Server, about, wait_for_some};
use crate::support::{Daemon, Scrape, Setup, wait_until};

const SOURCE: &str = "kubernetes";
const VICTIMS: &str = "sched_preempted_tasks_total";
const UNCOSTED: &str = "sched_preempted_uncosted_tasks_total";
const ASSIGNED: &str = r#"sched_placement_attempts_total{outcome="assigned"}"#;
const UNASSIGNED: &str = r#"sched_placement_attempts_total{outcome="unassigned"}"#;
const LOST_CPU: &str = r#"sched_preempted_resource_seconds_total{resource="cpu"}"#;
const ENDED_CPU: &str = r#"sched_ended_resource_seconds_total{resource="cpu"}"#;

fn kubeconfig(cluster: Value, user: Value) -> String {
    let context = json!({"cluster": "lab", "user": "exporter"});
    let config = json!({
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": context}],
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "exporter", "user": user}],
    });
    config.to_string()
}

/// Watches that server, and waits for Events only briefly.
fn impatient(url: &str) -> Setup {
    impatient_with(url, "")
}

/// With more settings in its table.
fn impatient_with(url: &str, settings: &str) -> Setup {
    let setup = Setup::new().flag("--log.level", "debug");
    let table = Cluster::table(&setup, &Endpoint { url: url.into(), ..Endpoint::default() });
    setup.config(&format!("{table}event-wait = \"500ms\"\n{settings}\n"))
}

/// Returns once the baseline has been taken.
fn start(setup: &Setup) -> Daemon {
    let daemon = setup.start();
    wait_for_some(&daemon, SOURCE, "source_up");
    daemon
}

fn empty_cluster() -> (Server<Cluster>, Daemon) {
    let server = Server::up(Mock::plain());
    let daemon = start(&impatient(&server.mock.url));
    (server, daemon)
}

fn health(daemon: &Daemon, metric: &str) -> f64 {
    daemon.scrape().one(&about(SOURCE, metric))
}

fn shortfall(daemon: &Daemon, missing: &str) -> f64 {
    daemon.scrape().sum(&format!(r#"sched_exporter_source_shortfall{{missing="{missing}"}}"#))
}

/// The report on a job of the tenant `lab`.
fn job(daemon: &Daemon, name: &str) -> Value {
    daemon.get(&format!("/api/v1/job?scheduler=&tenant=lab&job={name}")).expect(200).json()
}

/// The counts once all that has happened is in them, whatever had to be waited for.
///
/// Waits end in the order in which they began. So it adds a victim that waits for its preemptor in
/// vain, then an Event that does so for its pod, and leaves both out of the result.
#[track_caller]
fn settled(cluster: &Cluster, daemon: &Daemon) -> Scrape {
    let name = format!("last-{}", cluster.version());
    let mut pod = Pod::running(&name).in_namespace(&name);
    pod.0["spec"]["priorityClassName"] = json!(name);
    cluster.put_pod(pod.mark(60).delete(60));
    cluster.put_event(pod.preempted_by(&Pod::pending("absent").in_namespace(&name), 60.0));
    cluster.put_event(Pod::pending(&format!("{name}-absent")).in_namespace(&name).failed(1, "", 1));
    wait_until("the last waits to end", || {
        let scrape = daemon.scrape();
        let has = |selector| scrape.sum_by(selector, &["tenant"]).contains_key(&name);
        has(VICTIMS) && has(UNASSIGNED)
    });
    let mut scrape = daemon.scrape();
    scrape
        .samples
        .retain(|(_, labels), _| !labels.values().any(|value| value.starts_with("last-")));
    // Ids would hide a source that sent an event twice.
    assert_eq!(scrape.sum(r#"sched_exporter_events_total{result="duplicate"}"#), 0.0);
    assert_eq!(scrape.sum(r#"sched_exporter_events_total{result="rejected"}"#), 0.0);
    scrape
}

#[track_caller]
fn assert_by_job(scrape: &Scrape, selector: &str, expected: &[(&str, f64)]) {
    let expected = expected.iter().map(|(job, sum)| (job.to_string(), *sum)).collect();
    assert_eq!(scrape.sum_by(selector, &["job_name"]), expected, "{selector}");
}

impl Watched for Cluster {
    const SOURCE: &str = SOURCE;

    fn table(setup: &Setup, endpoint: &Endpoint) -> String {
        let cluster = json!({"server": endpoint.url, "certificate-authority": endpoint.ca_file});
        let config = kubeconfig(cluster, json!({"tokenFile": endpoint.token_file}));
        let (scheduler, file) = (&endpoint.scheduler, format!("kubeconfig{}", endpoint.scheduler));
        setup.write(&file, config);
        format!("[[source.kubernetes]]\nscheduler = {scheduler:?}\nkubeconfig = {file:?}\n")
    }

    fn answer(&self, request: &Request, reply: &mut Reply) -> io::Result<()> {
        self.serve(request, reply)
    }

    fn preempt(&self, number: u32) {
        let (mut victim, preemptor) = cast(number);
        self.put_pod(&preemptor);
        self.put_pod(&victim);
        self.put_pod(victim.mark(60));
        self.put_pod(victim.delete(60));
        self.put_event(victim.preempted_by(&preemptor, 60.0));
    }

    fn repeat(&self, number: u32) {
        let (mut victim, preemptor) = cast(number);
        self.put_event(victim.preempted_by(&preemptor, 61.0));
        self.put_pod(victim.mark(60).delete(60).end("Failed", 62));
        self.remove_pod(&victim);
    }

    fn garble(&self) {
        let mut pod = Pod::running("garbled");
        pod.0["spec"]["containers"] = json!(SECRET);
        self.put_pod(&pod);
    }

    fn expire(&self) {
        self.compact();
    }
}

fn cast(number: u32) -> (Pod, Pod) {
    (Pod::running(&format!("victim-{number}")), Pod::pending("urgent"))
}

conformance!(watched Cluster);
