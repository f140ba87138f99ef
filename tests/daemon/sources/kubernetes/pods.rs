//! What a pod's life counts as, in the cases that the recordings lack.

use serde_json::json;

use super::cluster::{EVENTS, PODS};
use super::objects::Pod;
use super::{
    ASSIGNED, ENDED_CPU, LOST_CPU, UNASSIGNED, VICTIMS, assert_by_job, empty_cluster, health,
    settled,
};
use crate::sources::conformance::SECRET;

#[test]
fn a_finished_pod_counts_once_up_to_its_end() {
    let (server, daemon) = empty_cluster();
    let cluster = &server.scheduler;
    let [mut done, mut deleted, mut evicted, mut forced, mut lost] =
        ["done", "deleted", "evicted", "forced", "lost"].map(Pod::running);
    [&done, &deleted, &evicted, &forced, &lost].into_iter().for_each(|pod| cluster.put_pod(pod));

    cluster.put_pod(done.end("Succeeded", 10));
    cluster.put_pod(&done);
    cluster.remove_pod(done.delete(500));
    cluster.put_pod(deleted.delete(15));
    cluster.remove_pod(deleted.end("Failed", 20));
    cluster.put_pod(evicted.condition("DisruptionTarget", "True", "EvictionByEvictionAPI", 25));
    cluster.remove_pod(evicted.delete(25).end("Failed", 30));
    cluster.remove_pod(forced.delete(40));
    lost.0["status"]["phase"] = json!("Failed");
    cluster.put_pod(lost.condition("DisruptionTarget", "True", "DeletionByPodGC", 50));
    cluster.remove_pod(Pod::pending("never-bound").delete(5));

    let scrape = settled(cluster, &daemon);
    let ended =
        [("done", 10.0), ("deleted", 20.0), ("evicted", 30.0), ("forced", 40.0), ("lost", 50.0)];
    assert_by_job(&scrape, ENDED_CPU, &ended);
    assert_by_job(&scrape, VICTIMS, &[]);
}

#[test]
fn a_placement_is_a_binding_by_a_scheduler_and_its_wait_is_from_creation() {
    let (server, daemon) = empty_cluster();
    let cluster = &server.scheduler;
    let mut queued = Pod::pending("queued");
    cluster.put_pod(queued.condition("PodScheduled", "False", "SchedulingGated", -5));
    cluster.put_pod(queued.bind(7));
    cluster.put_pod(queued.start(9));

    let mut pinned = Pod::pending("pinned");
    pinned.0["spec"]["nodeName"] = json!("node-1");
    cluster.put_pod(&pinned);
    cluster.put_pod(pinned.bind(1).start(1));
    let mut mirror = Pod::running("etcd-node-1");
    mirror.0["metadata"]["ownerReferences"] = json!([{"kind": "Node", "name": "node-1"}]);
    cluster.put_pod(&mirror);

    let scrape = settled(cluster, &daemon);
    assert_by_job(&scrape, ASSIGNED, &[("queued", 1.0)]);
    assert_by_job(&scrape, UNASSIGNED, &[]);
    assert_eq!(scrape.one("sched_placement_wait_seconds_sum"), 12.0);
}

#[test]
fn a_pod_that_survives_its_preemption_is_no_victim() {
    let (server, daemon) = empty_cluster();
    let (cluster, first, second) =
        (&server.scheduler, Pod::pending("first"), Pod::pending("second"));
    cluster.put_pod(&first);
    cluster.put_pod(&second);
    // The deletion failed, and the mark was taken back.
    let mut spared = Pod::running("spared");
    cluster.put_pod(spared.mark(10));
    // Turned back at the Permit stage, and placed later.
    let [mut gang, mut unlucky] = ["gang", "unlucky"].map(Pod::pending);
    for pod in [&gang, &unlucky] {
        cluster.put_pod(pod);
        cluster.put_event(pod.preempted_by(&first, 0.0));
    }
    assert_by_job(&settled(cluster, &daemon), VICTIMS, &[]);

    cluster.put_pod(spared.condition("DisruptionTarget", "False", "PreemptionByScheduler", 130));
    cluster.remove_pod(spared.delete(200).end("Failed", 200));
    cluster.remove_pod(gang.bind(10).start(10).end("Succeeded", 30));
    cluster.put_event(unlucky.preempted_by(&second, 50.0));
    cluster.put_pod(unlucky.bind(10).start(10).mark(50));
    cluster.put_pod(unlucky.delete(50));
    let scrape = settled(cluster, &daemon);
    assert_by_job(&scrape, ENDED_CPU, &[("spared", 200.0), ("gang", 20.0), ("unlucky", 40.0)]);
    assert_by_job(&scrape, LOST_CPU, &[("unlucky", 40.0)]);
    assert_eq!(scrape.one(r#"sched_preemptor_tasks_total{job_name="second"}"#), 1.0);
}

#[test]
fn victims_of_1_25_and_1_26_count() {
    let (server, daemon) = empty_cluster();
    let (cluster, urgent) = (&server.scheduler, Pod::pending("urgent"));
    cluster.put_pod(&urgent);
    let [mut unmarked, mut leaving, mut marked] = ["1.25", "leaving", "1.26"].map(Pod::running);
    for pod in [&unmarked, &leaving, &marked] {
        cluster.put_pod(pod);
        cluster.put_event(pod.preempted_by(&urgent, 20.5));
    }
    cluster.put_pod(unmarked.delete(20));
    cluster.put_pod(unmarked.end("Failed", 25));
    cluster.put_pod(leaving.delete(10));
    cluster.put_pod(leaving.end("Failed", 25));
    cluster.put_pod(marked.condition("DisruptionTarget", "True", "PreemptionByKubeScheduler", 20));
    cluster.put_pod(marked.delete(20));

    let scrape = settled(cluster, &daemon);
    assert_by_job(&scrape, LOST_CPU, &[("1.25", 20.5), ("1.26", 20.5)]);
    assert_by_job(&scrape, ENDED_CPU, &[("1.25", 20.5), ("1.26", 20.5), ("leaving", 25.0)]);
}

#[test]
fn a_victim_that_starts_after_its_preemption_lost_nothing() {
    let (server, daemon) = empty_cluster();
    let (cluster, mut pod) = (&server.scheduler, Pod::pending("late"));
    cluster.put_pod(pod.bind(0).mark(1));
    cluster.put_pod(pod.start(0).delete(1));
    let scrape = settled(cluster, &daemon);
    assert_by_job(&scrape, VICTIMS, &[("late", 1.0)]);
    assert_eq!(scrape.sum(LOST_CPU) + scrape.sum("sched_preempted_uncosted_tasks_total"), 0.0);
}

#[test]
fn an_owners_name_of_any_length_loses_no_victim() {
    let (server, daemon) = empty_cluster();
    let (cluster, mut pod) = (&server.scheduler, Pod::running("owned"));
    // The API server limits the names of objects, but not those in references to them.
    pod.0["metadata"]["ownerReferences"] = json!([{"kind": "Run", "name": "€".repeat(300)}]);
    cluster.put_event(pod.preempted_by(&Pod::pending("far").in_namespace(&"n".repeat(600)), 60.0));
    cluster.put_pod(pod.mark(60));
    assert_by_job(&settled(cluster, &daemon), LOST_CPU, &[(&"€".repeat(170), 60.0)]);
}

#[test]
fn no_line_of_a_watch_stops_the_ones_after_it() {
    let (server, daemon) = empty_cluster();
    let cluster = &server.scheduler;
    let mut bad_quantity = Pod::running("bad");
    bad_quantity.0["spec"]["overhead"] = json!({"cpu": SECRET});
    cluster.put_pod(&bad_quantity);
    let mut bad_time = Pod::pending("any").failed(0, "", 1);
    bad_time["eventTime"] = json!(SECRET);
    cluster.put_event(bad_time);
    let lines = [
        format!(r#"{{"type":"ADDED","object":{{"{SECRET}"#),
        format!(r#"{{"type":"{SECRET}","object":{{}}}}"#),
        r#"{"type":"ADDED","object":{"metadata":{"name":"no-uid"},"spec":{}}}"#.into(),
        "[".repeat(100_000),
        "x".repeat(17 << 20),
    ];
    lines.iter().for_each(|line| cluster.put_line(PODS, line));
    cluster.put_line(EVENTS, "");
    cluster.put_pod(&Pod::running("good"));

    assert_by_job(&settled(cluster, &daemon), ASSIGNED, &[("good", 1.0)]);
    assert_eq!(health(&daemon, "source_dropped_documents_total"), 7.0);
    assert_eq!(health(&daemon, "source_errors_total"), 0.0);
    assert!(!daemon.log().contains(SECRET));
}
