//! What a victim really held, and how much of its work it really lost.

use serde_json::{Value, json};

use super::batch::{cluster_with, decided};
use super::cluster::{CLAIMS, Cluster, Mood};
use super::objects::{Pod, at};
use super::{
    ENDED_CPU, LOST_CPU, UNCOSTED, assert_by_job, empty_cluster, impatient, settled, shortfall,
    start,
};
use crate::sources::truth::assert_sums;

const LOST: &str = "sched_preempted_resource_seconds_total";
const LOST_GPU: &str = r#"sched_preempted_resource_seconds_total{resource="gpu"}"#;

fn preempt(cluster: &Cluster, pod: &mut Pod, time: i32) {
    cluster.put_pod(pod.mark(time));
    cluster.remove_pod(pod.delete(time).end("Failed", time + 5));
}

/// It asks for `spec` cores, and the kubelet has granted it `granted`.
fn resize(pod: &mut Pod, spec: u32, granted: u32, time: Option<i32>) -> &mut Pod {
    let cores = |cores: u32| json!({"cpu": cores.to_string()});
    pod.0["spec"]["containers"][0]["resources"]["requests"] = cores(spec);
    let status =
        json!({"resources": {"requests": cores(granted)}, "allocatedResources": cores(granted)});
    pod.0["status"]["containerStatuses"] = json!([status]);
    pod.0["metadata"]["managedFields"] = json!([{"subresource": "resize", "time": time.map(at)}]);
    pod
}

#[test]
fn each_size_of_a_resized_pod_counts_for_as_long_as_it_was_held() {
    let (server, daemon) = empty_cluster();
    let cluster = &server.scheduler;
    let mut pods =
        ["grown", "shrunk", "refused", "refused-before-1.33", "restless"].map(Pod::running);
    pods.iter_mut().for_each(|pod| cluster.put_pod(resize(pod, 4, 4, None)));
    let [grown, shrunk, refused, old, restless] = &mut pods;
    cluster.put_pod(resize(grown, 8, 4, Some(96)));
    cluster.put_pod(resize(grown, 8, 8, Some(96)));
    cluster.put_pod(resize(shrunk, 1, 4, Some(32)));
    cluster.put_pod(resize(shrunk, 1, 1, Some(32)));
    // The new spec shows before the kubelet has answered.
    cluster.put_pod(resize(refused, 500, 4, Some(32)));
    cluster.put_pod(refused.condition("PodResizePending", "True", "Infeasible", 33));
    old.0["status"]["resize"] = json!("Infeasible");
    cluster.put_pod(resize(old, 500, 4, None));
    for second in 1..128 {
        let cores = if second % 2 == 0 { 4 } else { 2 };
        cluster.put_pod(resize(restless, cores, cores, Some(second)));
    }
    pods.iter_mut().for_each(|pod| preempt(cluster, pod, 128));
    let lost = [
        ("grown", 4.0 * 96.0 + 8.0 * 32.0),
        ("shrunk", 4.0 * 32.0 + 96.0),
        ("refused", 4.0 * 128.0),
        ("refused-before-1.33", 4.0 * 128.0),
        ("restless", 3.0 * 128.0),
    ];
    assert_sums(&settled(cluster, &daemon), LOST_CPU, &["job_name"], lost);
}

pub fn claim(name: &str, pods: &[&str], devices: Vec<Value>) -> Value {
    let pods = pods.iter().map(|uid| json!({"resource": "pods", "name": "any", "uid": uid}));
    json!({
        "metadata": {"name": name, "namespace": "lab", "uid": name},
        "status": {"allocation": {"devices": {"results": devices}}, "reservedFor": Vec::from_iter(pods)},
    })
}

pub fn devices(driver: &str, name: &str, count: usize) -> Vec<Value> {
    let device = |n| json!({"request": "gpus", "pool": "node-1", "driver": driver, "device": format!("{name}-{n}")});
    (0..count).map(device).collect()
}

#[test]
fn the_devices_of_a_claim_count_though_it_is_released_and_deleted_before_its_victim_is_counted() {
    let server = cluster_with(&[(CLAIMS, Mood::Well)]);
    let (cluster, daemon) = (&server.scheduler, start(&impatient(&server.mock.url)));
    let gpus = |count| devices("gpu.nvidia.com", "gpu", count);
    let mut monitoring = gpus(8);
    monitoring.iter_mut().for_each(|device| device["adminAccess"] = json!(true));
    let claims = [
        claim("own", &["whole"], gpus(8)),
        claim("shared", &["left", "right"], gpus(1)),
        claim("shared", &["right"], gpus(1)),
        claim("sliced", &["mig"], devices("gpu.nvidia.com", "gpu-0-mig-1g5gb", 1)),
        claim("admin", &["monitor"], monitoring),
    ];
    let mut pods = ["whole", "left", "right", "mig", "monitor", "missing"].map(Pod::running);
    for pod in &mut pods {
        pod.0["spec"]["resourceClaims"] =
            json!([{"name": "gpus", "resourceClaimTemplateName": "gpus"}]);
        cluster.put_pod(pod);
    }
    claims.iter().for_each(|claim| cluster.change(CLAIMS, false, claim.clone()));
    cluster.change(CLAIMS, true, claim("own", &[], Vec::new()));
    settled(cluster, &daemon);
    let daemon = daemon.crash_and_restart();
    pods.iter_mut().for_each(|pod| preempt(cluster, pod, 100));

    let scrape = settled(cluster, &daemon);
    assert_by_job(&scrape, LOST_GPU, &[("whole", 800.0), ("left", 50.0), ("right", 50.0)]);
    assert_eq!(scrape.sum_by(LOST, &["job_name", "resource"])["mig/gpu.nvidia.com/mig"], 100.0);
    assert_by_job(&scrape, UNCOSTED, &[("missing", 1.0)]);
    assert_eq!(shortfall(&daemon, "resourceclaims"), 0.0);
}

#[test]
fn kais_condition_is_enough_and_a_share_of_a_gpus_memory_is_uncosted() {
    let (server, daemon) = empty_cluster();
    let cluster = &server.scheduler;
    cluster.put_pod(Pod::pending("boss-0").annotate("pod-group-name", "boss"));
    let preempted = "Pod lab/any was preempted by workload lab/boss.\nresearch is over its quota";
    let stale = "Workload doesn't meet the minimum required number of pods (2), evicting remaining pod: lab/any";
    for (name, share, message) in [
        ("fractions", ("gpu-fraction", "0.25"), preempted),
        ("memory", ("gpu-memory", "2000"), preempted),
        ("stale", ("gpu-fraction", "0.25"), stale),
    ] {
        let mut pod = Pod::running(name);
        pod.annotate("pod-group-name", name)
            .annotate(share.0, share.1)
            .annotate("gpu-fraction-num-devices", "3");
        cluster.put_pod(pod.mark(100).saying(message));
        cluster.remove_pod(pod.delete(100).end("Failed", 105));
    }
    let scrape = decided(cluster, &daemon);
    assert_by_job(&scrape, LOST_GPU, &[("fractions", 75.0)]);
    assert_by_job(&scrape, UNCOSTED, &[("memory", 1.0)]);
    assert_by_job(&scrape, "sched_preemptor_tasks_total", &[("boss", 2.0)]);
    assert_by_job(&scrape, "sched_preemptor_decisions_total", &[("boss", 1.0)]);
    assert_by_job(&scrape, ENDED_CPU, &[("fractions", 100.0), ("stale", 105.0)]);
}

#[test]
fn a_victim_loses_only_the_time_since_its_checkpoint() {
    const CHECKPOINT: &str = "sched-exporter/checkpoint-time";
    let (server, daemon) = empty_cluster();
    let cluster = &server.scheduler;
    let saved = [
        ("saved", at(900)),
        ("with-offset", " 2027-01-02T13:15:00.5+01:00\n".into()),
        ("from-an-earlier-run", at(-500)),
        ("in-the-future", at(90_000)),
        ("with-no-zone", "2027-01-02 12:15:00".into()),
    ];
    for (name, time) in &saved {
        preempt(cluster, Pod::running(name).annotate(CHECKPOINT, time), 1000);
    }
    let mut graceful = Pod::running("saved-on-sigterm");
    cluster.put_pod(graceful.annotate(CHECKPOINT, &at(500)).mark(1000).delete(1000));
    cluster.remove_pod(graceful.annotate(CHECKPOINT, &at(1010)).end("Failed", 1011));

    let scrape = settled(cluster, &daemon);
    let lost = saved.iter().map(|(name, _)| name).zip([100.0, 99.5, 1000.0, 1000.0, 1000.0]);
    assert_sums(&scrape, LOST_CPU, &["job_name"], lost);
    assert_eq!(scrape.sum(ENDED_CPU), 6000.0);
    daemon.wait_for_log("lab/with-no-zone");
    daemon.wait_for_log("lab/in-the-future");
}
