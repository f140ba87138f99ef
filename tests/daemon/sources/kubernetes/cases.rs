//! Inputs in the shapes that bug reports show, each of which was once counted wrongly.

use serde_json::{Value, json};

use super::cluster::{EVENTS, PODS};
use super::objects::{Pod, at};
use super::recordings::play;
use super::{
    ASSIGNED, ENDED_CPU, LOST_CPU, UNASSIGNED, UNCOSTED, VICTIMS, assert_by_job, empty_cluster,
    settled, shortfall,
};
use crate::sources::truth::assert_sums;
use crate::support::{Daemon, Scrape, repo};

const REASONS: &str = "sched_veto_reasons_total";
const NO_CPU: &str = "0/3 nodes are available: 3 Insufficient cpu.";

fn replay(case: &str) -> (Scrape, Daemon) {
    let text =
        std::fs::read_to_string(repo(&format!("tests/fixtures/kubernetes/cases/{case}.jsonl")))
            .unwrap();
    let lines = text.lines().map(|line| line.parse::<Value>().unwrap());
    let changes =
        lines.map(|line| (if line["object"]["kind"] == "Pod" { PODS } else { EVENTS }, line));
    let (server, daemon) = empty_cluster();
    play(&server.scheduler, &Vec::from_iter(changes));
    (settled(&server.scheduler, &daemon), daemon)
}

#[test]
fn a_pod_that_the_kubelet_rejects_did_no_work() {
    assert!(!replay("rejected-pod").0.has("sched_ended_resource_seconds_total"));
}

#[test]
fn an_evicted_pod_ran_until_its_eviction_though_one_container_ended_early() {
    assert_by_job(&replay("evicted-step-runtime").0, ENDED_CPU, &[("build", 14_400.0)]);
}

#[test]
fn no_run_is_stretched_to_the_day_on_which_its_pod_is_cleaned_up() {
    let (server, daemon) = empty_cluster();
    let cluster = &server.scheduler;
    let [mut lost, mut forced, mut rebooted, mut init] =
        ["lost", "forced", "rebooted", "init"].map(Pod::running);
    [&lost, &forced, &rebooted, &init].into_iter().for_each(|pod| cluster.put_pod(pod));
    // Their node is gone, so they stay terminating until somebody steps in.
    cluster.put_pod(lost.delete(100));
    lost.0["status"]["phase"] = json!("Failed");
    cluster.remove_pod(lost.condition("DisruptionTarget", "True", "DeletionByPodGC", 86_400));
    cluster.put_pod(forced.delete(200));
    cluster.remove_pod(forced.delete(86_400));
    // The kubelet comes back and refuses a pod that it had run. Nothing tells when that stopped.
    rebooted.0["status"] = json!({"phase": "Failed", "reason": "NodeAffinity", "startTime": at(0)});
    cluster.put_pod(&rebooted);
    cluster.remove_pod(rebooted.delete(86_400));
    init.0["status"]["phase"] = json!("Failed");
    init.0["status"]["containerStatuses"] = json!([{"state": {"waiting": {}}}]);
    init.0["status"]["initContainerStatuses"] =
        json!([{"state": {"terminated": {"finishedAt": at(7)}}}]);
    cluster.remove_pod(init.delete(86_400));
    assert_by_job(
        &settled(cluster, &daemon),
        ENDED_CPU,
        &[("lost", 130.0), ("forced", 230.0), ("init", 7.0)],
    );
}

#[test]
fn a_resize_that_is_infeasible_was_never_held() {
    assert_by_job(&replay("resize-infeasible").0, LOST_CPU, &[("web", 1000.0)]);
}

#[test]
fn a_victim_whose_claims_cannot_be_read_is_uncosted() {
    let (scrape, daemon) = replay("dra-gpu");
    assert_by_job(&scrape, UNCOSTED, &[("train", 1.0)]);
    assert_eq!(shortfall(&daemon, "resourceclaims"), 1.0);
    assert_eq!(shortfall(&daemon, "workloads"), 0.0, "nothing here needs them");
}

#[test]
fn a_pod_that_the_kubelet_preempts_is_a_victim() {
    let (scrape, _) = replay("kubelet-preemption");
    assert_by_job(&scrape, LOST_CPU, &[("low", 1000.0)]);
    assert_sums(&scrape, "sched_preemption_cause_tasks_total", &["cause"], [("kubelet", 1.0)]);
}

#[test]
fn a_pod_group_that_preempts_is_named_by_the_job_of_its_pods() {
    let (scrape, _) = replay("podgroup-preemptor");
    assert_sums(
        &scrape,
        "sched_preemptor_tasks_total",
        &["tenant", "job_name"],
        [("prod/boss", 1.0)],
    );
    assert_by_job(&scrape, VICTIMS, &[("low", 1.0)]);
}

#[test]
fn a_workload_has_one_name_for_all_its_runs_and_replicas() {
    let expected = [("etl", 1.0), ("nightly", 1.0), ("llm", 2.0), ("serve", 1.0)];
    assert_by_job(&replay("owners").0, ASSIGNED, &expected);
}

#[test]
fn a_note_that_is_cut_short_is_read_from_the_pod() {
    assert_sums(
        &replay("truncated-note").0,
        REASONS,
        &["reason"],
        [("gpu", 96.0), ("taint", 120.0)],
    );
}

#[test]
fn an_autoscalers_events_are_no_attempts() {
    assert_by_job(&replay("karpenter-attempts").0, UNASSIGNED, &[("store", 235.0)]);
}

#[test]
fn the_taints_of_sick_nodes_are_maintenance() {
    assert_sums(&replay("sick-node-taints").0, REASONS, &["kind"], [("maintenance", 4.0)]);
}

#[test]
fn a_count_that_is_written_after_the_placement_leaves_the_job_placed() {
    let (server, daemon) = empty_cluster();
    let (cluster, mut pod) = (&server.scheduler, Pod::pending("slow"));
    cluster.put_pod(&pod);
    cluster.put_event(pod.failed(0, NO_CPU, 2));
    settled(cluster, &daemon);
    assert_eq!(super::job(&daemon, "slow")["status"], "not_placed");
    cluster.put_pod(pod.bind(20).start(20));
    settled(cluster, &daemon);
    let mut late = pod.failed(0, NO_CPU, 9);
    late["series"]["lastObservedTime"] = json!(at(20.4));
    cluster.put_event(late);
    assert_by_job(&settled(cluster, &daemon), UNASSIGNED, &[("slow", 9.0)]);
    assert_eq!(super::job(&daemon, "slow")["status"], "placed");
}

#[test]
fn an_event_that_expires_and_is_made_anew_counts_only_its_growth() {
    let (server, daemon) = empty_cluster();
    let (cluster, pod) = (&server.scheduler, Pod::pending("stuck"));
    cluster.put_pod(&pod);
    cluster.put_event(pod.failed(0, NO_CPU, 40));
    cluster.change(EVENTS, true, pod.failed(0, NO_CPU, 40));
    let mut anew = pod.failed(0, NO_CPU, 45);
    anew["metadata"]["uid"] = json!("another");
    cluster.put_event(anew);
    assert_by_job(&settled(cluster, &daemon), UNASSIGNED, &[("stuck", 45.0)]);
}
