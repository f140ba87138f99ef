//! The two streams come in any order, and one may lag, fall silent or fail.

use std::time::Instant;

use super::cluster::{Cluster, EVENTS, Mood, PODS};
use super::objects::Pod;
use super::{
    ASSIGNED, LOST_CPU, SOURCE, UNASSIGNED, VICTIMS, assert_by_job, empty_cluster, health, settled,
};
use crate::sources::conformance::{SECRET, Watched, expect_failure};
use crate::sources::rig::Server;
use crate::support::{Daemon, assert_contains, wait_until};

const BY_URGENT: &str = r#"sched_preemptor_tasks_total{job_name="urgent"}"#;
const NO_CPU: &str = "0/3 nodes are available: 3 Insufficient cpu.";

/// Waits until the exporter has asked so much more that a wait by the clock would be long over.
fn wait_for_requests(server: &Server<Cluster>, more: usize) {
    let is_required = |path: &str| path.ends_with("pods") || path.ends_with("events");
    let asked = || server.mock.requests().iter().filter(|it| is_required(&it.path)).count();
    let before = asked();
    wait_until("more requests", || asked() >= before + more);
}

#[track_caller]
fn expect_one_victim_of_urgent(cluster: &Cluster, daemon: &Daemon) {
    let scrape = settled(cluster, daemon);
    assert_by_job(&scrape, LOST_CPU, &[("victim-1", 60.0)]);
    assert_eq!((scrape.sum(VICTIMS), scrape.sum(BY_URGENT)), (1.0, 1.0));
}

#[test]
fn the_earliest_event_names_the_preemptor_even_if_it_comes_second_and_the_pod_is_gone() {
    let (server, daemon) = empty_cluster();
    let (cluster, mut victim) = (&server.scheduler, Pod::running("victim-1"));
    let (urgent, other) = (Pod::pending("urgent"), Pod::pending("other"));
    cluster.put_event(victim.preempted_by(&other, 60.002));
    cluster.put_event(victim.preempted_by(&urgent, 60.0));
    cluster.put_pod(&other);
    cluster.put_pod(&urgent);
    cluster.remove_pod(&urgent);
    cluster.put_pod(victim.mark(60));
    cluster.remove_pod(victim.delete(60));
    expect_one_victim_of_urgent(cluster, &daemon);
}

#[test]
fn with_no_event_the_preemptor_is_unknown_and_a_later_one_adds_nothing() {
    let (server, daemon) = empty_cluster();
    let (cluster, mut victim) = (&server.scheduler, Pod::running("victim"));
    cluster.put_pod(victim.mark(60));
    cluster.remove_pod(victim.delete(60));
    let scrape = settled(cluster, &daemon);
    assert_by_job(&scrape, LOST_CPU, &[("victim", 60.0)]);
    let flow = r#"sched_preemption_flow_tasks_total{preemptor_tenant="(unknown)"}"#;
    assert_eq!(scrape.one(flow), 1.0);

    // By now the pod is forgotten, so this is the one repeat that only its id can stop.
    cluster.put_event(victim.preempted_by(&Pod::pending("urgent"), 60.5));
    daemon.wait_for_sum(r#"sched_exporter_events_total{result="duplicate"}"#, 1.0);
    assert_eq!(daemon.scrape().sum(r#"sched_preempted_tasks_total{tenant="lab"}"#), 1.0);
}

#[test]
fn a_victim_waits_for_as_long_as_the_events_lag_and_across_a_crash() {
    let (server, daemon) = empty_cluster();
    server.scheduler.set_mood(EVENTS, Mood::Lagging);
    server.scheduler.preempt(1);
    daemon.wait_for_sum(ASSIGNED, 1.0);
    let daemon = daemon.crash_and_restart();
    wait_for_requests(&server, 10);
    assert!(!daemon.scrape().has(VICTIMS));
    server.scheduler.set_mood(EVENTS, Mood::Well);
    expect_one_victim_of_urgent(&server.scheduler, &daemon);
}

#[test]
fn while_only_the_events_fail_pods_are_read_and_victims_wait() {
    let (server, daemon) = empty_cluster();
    server.scheduler.set_mood(EVENTS, Mood::Forbidding);
    let failure = expect_failure(&daemon, SOURCE);
    assert_contains(&failure, "cannot read events from 127.0.0.1:");
    assert_contains(&failure, "403 Forbidden: the account needs list and watch");
    assert!(!failure.contains(SECRET));

    server.scheduler.preempt(1);
    daemon.wait_for_sum(ASSIGNED, 1.0);
    wait_for_requests(&server, 4);
    assert!(!daemon.scrape().has(VICTIMS));
    assert_eq!(health(&daemon, "source_up"), 0.0);
    server.scheduler.set_mood(EVENTS, Mood::Well);
    expect_one_victim_of_urgent(&server.scheduler, &daemon);
}

#[test]
fn a_connection_that_falls_silent_is_replaced_and_events_wait_for_their_pods() {
    let (server, daemon) = empty_cluster();
    server.scheduler.set_mood(PODS, Mood::CutOff(Instant::now()));
    server.scheduler.preempt(1);
    let queued = Pod::pending("queued");
    server.scheduler.put_pod(&queued);
    server.scheduler.put_event(queued.failed(0, NO_CPU, 1));
    expect_one_victim_of_urgent(&server.scheduler, &daemon);
    assert_eq!(daemon.scrape().sum_by(UNASSIGNED, &["job_name"])["queued"], 1.0);
}

#[test]
fn a_series_counts_by_its_growth_even_after_its_pod_is_gone() {
    let (server, daemon) = empty_cluster();
    let (cluster, mut pod) = (&server.scheduler, Pod::pending("queued"));
    cluster.put_pod(&pod);
    for count in [1, 2, 2] {
        cluster.put_event(pod.failed(0, NO_CPU, count));
    }
    cluster.remove_pod(pod.delete(5));
    assert_by_job(&settled(cluster, &daemon), UNASSIGNED, &[("queued", 2.0)]);

    let daemon = daemon.crash_and_restart();
    cluster.put_event(pod.failed(0, NO_CPU, 7));
    cluster.change(EVENTS, true, pod.failed(0, NO_CPU, 7));
    let scrape = settled(cluster, &daemon);
    assert_by_job(&scrape, UNASSIGNED, &[("queued", 7.0)]);
    assert_by_job(&scrape, r#"sched_veto_reasons_total{reason="cpu"}"#, &[("queued", 21.0)]);

    // With its last Event the pod is forgotten.
    cluster.put_event(pod.failed(1, NO_CPU, 1));
    assert_by_job(&settled(cluster, &daemon), UNASSIGNED, &[("queued", 7.0), ("(unknown)", 1.0)]);
}

#[test]
fn changes_that_do_not_matter_are_not_stored() {
    let (server, daemon) = empty_cluster();
    let (cluster, mut pod) = (&server.scheduler, Pod::running("flapping"));
    cluster.put_pod(&pod);
    daemon.wait_for_sum(ASSIGNED, 1.0);
    for second in 0..100 {
        cluster.put_pod(pod.condition("Ready", "True", "", second));
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    settled(cluster, &daemon);
    let files = std::fs::read_dir(daemon.setup.storage()).unwrap();
    let stored: Vec<u8> =
        files.flat_map(|file| std::fs::read(file.unwrap().path())).flatten().collect();
    // Only its record holds the name just before the namespace.
    assert_eq!(String::from_utf8_lossy(&stored).matches("flapping\u{3}lab").count(), 1);
}
