//! Tenants and jobs as people know them.

use serde_json::{Value, json};

use super::batch::{Recording, WITH_KUEUE, cluster_with, decided};
use super::cluster::{Mood, NAMESPACES};
use super::objects::Pod;
use super::recordings::play;
use super::{ASSIGNED, VICTIMS, empty_cluster, impatient_with, settled, shortfall, start};
use crate::sources::truth::assert_sums;

const LABELS: &str = "tenant-label = \"example.com/team\"\njob-label = \"app\"";
const JOB: [&str; 2] = ["tenant", "job_name"];

fn namespace(name: &str, labels: Value) -> Value {
    json!({"metadata": {"name": name, "uid": name, "labels": labels}})
}

#[test]
fn operators_name_their_workloads_in_labels() {
    let (server, daemon) = empty_cluster();
    let pods = [
        (
            "SparkApplication",
            "etl-1798761600",
            "sparkoperator.k8s.io/scheduled-app-name",
            "etl",
            "etl",
        ),
        ("Workflow", "build-abcde", "workflows.argoproj.io/workflow-template", "build", "build"),
        (
            "Workflow",
            "nightly-1798761600",
            "workflows.argoproj.io/workflow",
            "nightly-1798761600",
            "nightly",
        ),
        ("Pod", "worker-1", "dag_id", "load_users", "load_users"),
        ("RayCluster", "tune-raycluster-x7k2p", "ray.io/cluster", "tune-raycluster-x7k2p", "tune"),
        ("TaskRun", "ci-run-x7k2p-test", "tekton.dev/pipeline", "ci", "ci"),
        ("Job", "bert-launcher", "training.kubeflow.org/job-name", "bert", "bert"),
    ];
    for (kind, owner, label, value, _) in pods {
        server.scheduler.put_pod(Pod::running(owner).owned_by(kind, owner).label(label, value));
    }
    let expected = pods.map(|(.., job)| (job, 1.0));
    assert_sums(&settled(&server.scheduler, &daemon), ASSIGNED, &["job_name"], expected);
}

#[test]
fn a_label_of_the_pod_or_else_of_its_namespace_names_the_tenant_and_the_job() {
    let server = cluster_with(&[]);
    let cluster = &server.scheduler;
    cluster.change(NAMESPACES, false, namespace("lab", json!({"example.com/team": "vision"})));
    cluster.change(NAMESPACES, false, namespace("plain", Value::Null));
    let setup = start(&impatient_with(&server.mock.url, LABELS)).kill();

    let boss = Pod::pending("boss").in_namespace("new");
    cluster.put_pod(&boss);
    cluster.put_pod(Pod::running("own").label("example.com/team", "speech").label("app", "asr"));
    cluster.put_pod(Pod::running("inherits").label("example.com/team", ""));
    let mut victim = Pod::running("usual").in_namespace("plain");
    cluster.put_pod(victim.mark(60).delete(60));
    cluster.put_event(victim.preempted_by(&boss, 60.0));
    cluster.change(
        NAMESPACES,
        false,
        namespace("new", json!({"example.com/team": "ops", "app": "tools"})),
    );

    let daemon = setup.start();
    let scrape = settled(cluster, &daemon);
    assert_sums(
        &scrape,
        ASSIGNED,
        &JOB,
        [("speech/asr", 1.0), ("vision/inherits", 1.0), ("plain/usual", 1.0)],
    );
    assert_sums(&scrape, "sched_preemptor_tasks_total", &JOB, [("ops/tools", 1.0)]);
    assert_eq!(shortfall(&daemon, "namespaces"), 0.0);
}

#[test]
fn with_no_right_to_namespaces_a_pods_own_label_still_counts() {
    let server = cluster_with(&[(NAMESPACES, Mood::Forbidding)]);
    let daemon = start(&impatient_with(&server.mock.url, LABELS));
    server.scheduler.put_pod(Pod::running("own").label("example.com/team", "speech"));
    server.scheduler.put_pod(&Pod::running("usual"));
    assert_sums(
        &settled(&server.scheduler, &daemon),
        ASSIGNED,
        &JOB,
        [("speech/own", 1.0), ("lab/usual", 1.0)],
    );
    assert_eq!(shortfall(&daemon, "namespaces"), 1.0);
}

#[test]
fn a_queue_can_be_the_tenant() {
    let server = cluster_with(WITH_KUEUE);
    let label = r#"tenant-label = "kueue.x-k8s.io/local-queue-name""#;
    let setup = start(&impatient_with(&server.mock.url, label)).kill();
    play(&server.scheduler, &Recording::read("kueue-C").changes);
    let scrape = decided(&server.scheduler, &setup.start());
    assert_sums(&scrape, VICTIMS, &JOB, [("q/second", 2.0)]);
    assert_sums(&scrape, "sched_preemptor_tasks_total", &JOB, [("q/share", 2.0)]);
}

#[test]
fn a_selector_in_place_of_a_label_is_refused() {
    let refusal = impatient_with("http://127.0.0.1:1", r#"tenant-label = "team=vision""#).refusal();
    crate::support::assert_contains(&refusal, "`team=vision` is not the key of a label");
}
