//! What waits now, since when and why.

use serde_json::{Value, json};

use super::batch::{Recording, WITH_KUEUE, cluster_with};
use super::cluster::{Mood, NAMESPACES, WORKLOADS};
use super::objects::{Pod, at};
use super::recordings::play;
use super::{assert_by_job, empty_cluster, impatient, impatient_with, job, settled, start};
use crate::sources::truth::assert_sums;
use crate::support::{Daemon, wait_until};

const PENDING: &str = "sched_pending_tasks";
const NO_GPU: &str = "0/8 nodes are available: 1 Insufficient nvidia.com/gpu, \
                      7 node(s) didn't match Pod's node affinity/selector.";

fn refused(name: &str, job: &str) -> Pod {
    let mut pod = Pod::pending(name);
    pod.owned_by("Job", job).condition("PodScheduled", "False", "Unschedulable", 0).saying(NO_GPU);
    pod
}

#[track_caller]
fn assert_waiting(report: &Value, tasks: u32, since: i32, reason: &str) {
    let pending = &report["pending"];
    assert_eq!(
        [&pending["tasks"], &pending["since"], &pending["reason"]],
        [&json!(tasks), &json!(at(since)), &json!(reason)],
        "{report}"
    );
}

fn report(daemon: &Daemon, tenant: &str, job: &str) -> Value {
    daemon.get(&format!("/api/v1/job?scheduler=&tenant={tenant}&job={job}")).expect(200).json()
}

#[test]
fn what_is_listed_at_the_first_start_waits_whether_it_is_gated_or_refused() {
    let server = cluster_with(&[]);
    let cluster = &server.scheduler;
    cluster.put_pod(Pod::pending("gated").condition("PodScheduled", "False", "SchedulingGated", 0));
    cluster.put_pod(&refused("old-0", "old"));
    cluster.put_pod(&Pod::running("running"));
    cluster.put_pod(Pod::pending("leaving").delete(0));
    let daemon = start(&impatient(&server.mock.url));

    let scrape = settled(cluster, &daemon);
    assert_by_job(&scrape, PENDING, &[("gated", 1.0), ("old", 1.0)]);
    assert_eq!(
        scrape.one(r#"sched_pending_since_timestamp_seconds{job_name="old"}"#),
        1_798_891_195.0
    );
    assert_waiting(&job(&daemon, "gated"), 1, -5, "gated");
    assert_waiting(&job(&daemon, "old"), 1, -5, "gpu");
}

#[test]
fn a_job_waits_for_the_reason_that_blocks_its_one_node_until_it_is_placed_or_withdrawn() {
    let (server, daemon) = empty_cluster();
    let cluster = &server.scheduler;
    let mut pods = ["train-0", "train-1", "train-2", "train-3"].map(|name| refused(name, "train"));
    let mut deleted = refused("deleted-0", "deleted");
    pods[..2].iter_mut().for_each(|pod| cluster.put_pod(pod.bind(0).start(0)));
    for pod in pods[2..].iter().chain([&deleted]) {
        cluster.put_pod(pod);
        cluster.put_event(pod.failed(1, NO_GPU, 1));
    }
    assert_by_job(&settled(cluster, &daemon), PENDING, &[("train", 2.0), ("deleted", 1.0)]);
    let waiting = job(&daemon, "train");
    assert_waiting(&waiting, 2, -5, "gpu");
    assert_eq!(waiting["status"], "not_placed");
    let sentence = waiting["pending"]["sentence"].as_str().unwrap();
    assert!(sentence.starts_with("2 of 4 tasks have waited "), "{sentence}");
    assert!(sentence.contains(": the 1 node that they may use lacks GPUs"), "{sentence}");

    let daemon = daemon.crash_and_restart();
    assert_by_job(&daemon.scrape(), PENDING, &[("train", 2.0), ("deleted", 1.0)]);
    cluster.remove_pod(deleted.delete(20));
    pods[2..].iter_mut().for_each(|pod| cluster.put_pod(pod.bind(30)));
    assert_by_job(&settled(cluster, &daemon), PENDING, &[]);
    for (name, status) in [("train", "placed"), ("deleted", "withdrawn")] {
        let report = job(&daemon, name);
        assert_eq!((&report["status"], &report["pending"]), (&json!(status), &Value::Null));
    }
}

#[test]
fn a_second_list_puts_the_levels_right() {
    let (server, daemon) = empty_cluster();
    let cluster = &server.scheduler;
    let [stays, vanishes, mut placed] = ["stays", "vanishes", "placed"].map(Pod::pending);
    [&stays, &vanishes, &placed].into_iter().for_each(|pod| cluster.put_pod(pod));
    daemon.wait_for_sum(PENDING, 3.0);
    let setup = daemon.kill();
    cluster.remove_pod(&vanishes);
    cluster.put_pod(placed.bind(10));
    cluster.put_pod(&Pod::pending("new"));
    cluster.compact();
    assert_by_job(&settled(cluster, &start(&setup)), PENDING, &[("stays", 1.0), ("new", 1.0)]);
}

#[test]
fn a_waiting_job_moves_with_the_label_of_its_namespace() {
    let server = cluster_with(&[]);
    let cluster = &server.scheduler;
    let daemon = start(&impatient_with(&server.mock.url, r#"tenant-label = "team""#));
    cluster.put_pod(&Pod::pending("queued"));
    for team in ["vision", "speech"] {
        let metadata = json!({"name": "lab", "uid": "lab", "labels": {"team": team}});
        cluster.change(NAMESPACES, false, json!({"metadata": metadata}));
        wait_until(team, || {
            daemon.scrape().sum_by(PENDING, &["tenant"]) == [(team.into(), 1.0)].into()
        });
    }
}

#[test]
fn kueues_workloads_wait_with_no_pods_and_its_gated_pods_count_once() {
    let server = cluster_with(WITH_KUEUE);
    let cluster = &server.scheduler;
    let setup = start(&impatient(&server.mock.url)).kill();
    play(cluster, &Recording::read("kueue-A").changes);
    let daemon = setup.start();
    let waiting = settled(cluster, &daemon).sum_by(PENDING, &["tenant", "job_name"]);
    let reasons = waiting.keys().map(|name| {
        let (tenant, job) = name.split_once('/').unwrap();
        format!("{name} {}", report(&daemon, tenant, job)["pending"]["reason"].as_str().unwrap())
    });
    let expected = [
        "sandbox/demo quota",
        "sandbox/fpga queue",
        "sandbox/lost queue",
        "sandbox/no-toleration taint",
        "sandbox/slow-start quota",
        "sandbox/wrong-pool node_affinity",
        "speech/backlog quota",
        "vision/huge quota_limit",
        "vision/sweep quota",
    ];
    assert_eq!(Vec::from_iter(reasons), expected);
    assert_eq!([waiting["sandbox/demo"], waiting["vision/sweep"]], [2.0, 3.0]);
    assert_eq!(report(&daemon, "vision", "sweep")["pending"]["since"], "2027-01-02T16:53:54Z");
    for (tenant, job, status) in [
        ("speech", "gave-up", "withdrawn"),
        ("vision", "resnet", "placed"),
        ("speech", "tts", "placed"),
    ] {
        assert_eq!(report(&daemon, tenant, job)["status"], status, "{job}");
    }

    // Once Kueue is taken out, only the pods are left.
    cluster.set_mood(WORKLOADS, Mood::Absent);
    daemon.wait_for_sum(PENDING, 2.0);
    assert_eq!(report(&daemon, "sandbox", "demo")["pending"]["reason"], "gated");
}

#[test]
fn the_pods_of_volcano_kai_and_yunikorn_wait_for_their_schedulers_reasons() {
    let runs: [(&str, &[_]); 3] = [
        ("volcano-A", &[("vision/tainted", "gpu")]),
        (
            "kai-A",
            &[
                ("vision/tainted", "gpu"),
                ("vision/huge", "gpu"),
                ("vision/over-quota", "gpu"),
                ("speech/over-limit", "quota"),
                ("speech/astray", "queue"),
            ],
        ),
        (
            "yunikorn-A",
            &[
                ("vision/tainted", "taint"),
                ("vision/huge", "quota"),
                ("speech/over-limit", "quota"),
            ],
        ),
    ];
    for (name, waiting) in runs {
        // Listed at the first start, so the reasons come from what was there before.
        let server = cluster_with(&[]);
        play(&server.scheduler, &Recording::read(name).changes);
        let daemon = start(&impatient(&server.mock.url));
        let tasks = waiting.iter().map(|(job, _)| (job, 1.0));
        assert_sums(&settled(&server.scheduler, &daemon), PENDING, &["tenant", "job_name"], tasks);
        for (name, reason) in waiting {
            let (tenant, job) = name.split_once('/').unwrap();
            assert_eq!(report(&daemon, tenant, job)["pending"]["reason"], *reason, "{name}");
        }
    }
}
