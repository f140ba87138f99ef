//! The pods that are stopped because a sibling was preempted.

use super::cluster::Cluster;
use super::objects::Pod;
use super::{
    ENDED_CPU, LOST_CPU, VICTIMS, assert_by_job, empty_cluster, impatient_with, settled, start,
};
use crate::sources::mock::Mock;
use crate::sources::rig::Server;
use crate::sources::truth::assert_sums;

/// Preempted at 100 for `urgent`, and gone at 120.
fn preempt(cluster: &Cluster, victim: &mut Pod) {
    let urgent = Pod::pending("urgent");
    cluster.put_pod(&urgent);
    cluster.put_pod(victim.mark(100));
    cluster.put_pod(victim.delete(100));
    cluster.put_event(victim.preempted_by(&urgent, 100.0));
}

/// Each pod is in a job of its own name, so that it can be told from its siblings.
fn named_by_pod(settings: &str) -> (Server<Cluster>, crate::support::Daemon) {
    let server = Server::<Cluster>::up(Mock::plain());
    let daemon =
        start(&impatient_with(&server.mock.url, &format!("job-label = \"pod\"\n{settings}")));
    (server, daemon)
}

fn of_job(name: &str) -> Pod {
    Pod::running(name).owned_by("Job", "train").label("pod", name).clone()
}

#[test]
fn a_sibling_that_fails_or_is_deleted_by_ten_seconds_after_the_victim_has_gone_is_a_victim() {
    let (server, daemon) = named_by_pod("");
    let cluster = &server.scheduler;
    let mut pods = ["victim", "earlier", "failed", "deleted", "succeeded", "too-late"].map(of_job);
    pods.iter().for_each(|pod| cluster.put_pod(pod));
    let [victim, earlier, failed, deleted, succeeded, too_late] = &mut pods;
    cluster.put_pod(earlier.end("Failed", 99));
    preempt(cluster, victim);
    cluster.put_pod(failed.end("Failed", 103));
    cluster.put_pod(succeeded.end("Succeeded", 104));
    cluster.put_pod(of_job("replacement").bind(105).start(105).end("Failed", 110));
    // By now the victim is counted, though it has not gone.
    settled(cluster, &daemon);
    let daemon = daemon.crash_and_restart();
    cluster.remove_pod(victim.end("Failed", 120));
    cluster.remove_pod(deleted.delete(130).end("Succeeded", 135));
    cluster.put_pod(too_late.end("Failed", 131));

    let scrape = settled(cluster, &daemon);
    assert_by_job(&scrape, LOST_CPU, &[("victim", 100.0), ("failed", 103.0), ("deleted", 130.0)]);
    assert_eq!(scrape.sum(ENDED_CPU), 100.0 + 99.0 + 103.0 + 130.0 + 104.0 + 131.0 + 5.0);
    assert_by_job(&scrape, "sched_preemptor_tasks_total", &[("urgent", 3.0)]);
    assert_by_job(&scrape, "sched_preemptor_decisions_total", &[("urgent", 1.0)]);
    let causes = [("priority", 1.0), ("gang", 2.0)];
    assert_sums(&scrape, "sched_preemption_cause_tasks_total", &["cause"], causes);
}

#[test]
fn a_sibling_that_outlived_an_earlier_victim_is_one_only_if_it_fails_or_is_deleted_at_once() {
    let (server, daemon) = named_by_pod("");
    let (cluster, mut second) = (&server.scheduler, of_job("second"));
    cluster.remove_pod(of_job("first").mark(20).delete(20).end("Failed", 21));
    preempt(cluster, &mut second);
    cluster.remove_pod(second.end("Failed", 120));
    cluster.remove_pod(of_job("past-backoff-limit").delete(121).end("Failed", 122));
    cluster.remove_pod(of_job("by-hand").delete(129).end("Failed", 130));
    cluster.put_pod(of_job("crashed").end("Failed", 129));
    let lost =
        [("first", 20.0), ("second", 100.0), ("past-backoff-limit", 121.0), ("crashed", 129.0)];
    assert_by_job(&settled(cluster, &daemon), LOST_CPU, &lost);
}

#[test]
fn the_window_is_a_setting() {
    let (server, daemon) = named_by_pod("gang-window = \"2m\"");
    let (cluster, mut victim) = (&server.scheduler, of_job("victim"));
    preempt(cluster, &mut victim);
    cluster.remove_pod(victim.end("Failed", 120));
    cluster.put_pod(of_job("timed-out").end("Failed", 240));
    assert_by_job(&settled(cluster, &daemon), LOST_CPU, &[("victim", 100.0), ("timed-out", 240.0)]);
}

#[test]
fn a_run_is_a_job_or_a_group_and_never_a_deployment_or_a_plain_stateful_set() {
    const SET: (&str, &str) = ("leaderworkerset.sigs.k8s.io/name", "serve");
    const INDEX: &str = "leaderworkerset.sigs.k8s.io/group-index";
    let (server, daemon) = empty_cluster();
    let cluster = &server.scheduler;
    type Member<'a> = (&'a str, &'a str, &'a [(&'a str, &'a str)]);
    let jobset = [("jobset.sigs.k8s.io/jobset-name", "llm")];
    let group = [("scheduling.x-k8s.io/pod-group", "ring")];
    let pairs: [(&str, Member, Member, f64); 8] = [
        ("jobset", ("Job", "llm-0", &jobset), ("Job", "llm-1", &jobset), 2.0),
        ("pytorch", ("PyTorchJob", "a", &[]), ("PyTorchJob", "a", &[]), 2.0),
        ("group", ("Job", "a", &group), ("Job", "b", &group), 2.0),
        (
            "lws",
            ("StatefulSet", "serve", &[SET, (INDEX, "0")]),
            ("StatefulSet", "serve-0", &[SET, (INDEX, "0")]),
            2.0,
        ),
        (
            "other-lws",
            ("StatefulSet", "serve", &[SET, (INDEX, "0")]),
            ("StatefulSet", "serve", &[SET, (INDEX, "1")]),
            1.0,
        ),
        ("cron", ("Job", "etl-29981520", &[]), ("Job", "etl-29981521", &[]), 1.0),
        ("deployment", ("ReplicaSet", "web", &group), ("ReplicaSet", "web", &group), 1.0),
        ("stateful", ("StatefulSet", "db", &[]), ("StatefulSet", "db", &[]), 1.0),
    ];
    for (tenant, victim, sibling, _) in pairs {
        let [mut victim, mut sibling] =
            [("victim", victim), ("sibling", sibling)].map(|(role, (kind, owner, labels))| {
                let mut pod = Pod::running(&format!("{tenant}-{role}")).in_namespace(tenant);
                labels.iter().for_each(|(name, value)| _ = pod.label(name, value));
                pod.owned_by(kind, owner).clone()
            });
        preempt(cluster, &mut victim);
        cluster.remove_pod(sibling.delete(101).end("Failed", 102));
    }
    let expected = pairs.map(|(tenant, _, _, victims)| (tenant, victims));
    assert_sums(&settled(cluster, &daemon), VICTIMS, &["tenant"], expected);
}
