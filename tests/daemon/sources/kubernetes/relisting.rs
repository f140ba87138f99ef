//! The first list is a baseline. A later one counts what can still be known, and nothing twice.

use serde_json::json;

use super::cluster::{Cluster, EVENTS};
use super::objects::Pod;
use super::{
    ASSIGNED, ENDED_CPU, LOST_CPU, UNASSIGNED, VICTIMS, assert_by_job, empty_cluster, health,
    impatient, settled, start,
};
use crate::sources::conformance::{SECRET, Watched};
use crate::sources::mock::{Mock, Request};
use crate::sources::rig::Server;
use crate::support::wait_until;

#[test]
fn what_is_listed_at_first_is_not_counted_but_what_becomes_of_it_is() {
    let server = Server::<Cluster>::up(Mock::plain());
    let (cluster, urgent) = (&server.scheduler, Pod::pending("urgent"));
    let (mut running, mut queued) = (Pod::running("running"), Pod::pending("queued"));
    cluster.preempt(1);
    cluster.put_event(Pod::running("long-gone").preempted_by(&urgent, 5.0));
    cluster.put_pod(Pod::running("done").end("Succeeded", 10));
    cluster.put_pod(&running);
    cluster.put_pod(&queued);
    cluster.put_event(queued.failed(0, "", 5));
    let daemon = start(&impatient(&server.mock.url));
    assert_eq!(settled(cluster, &daemon).sum_by("sched_placement_attempts_total", &[]).len(), 0);

    cluster.repeat(1);
    cluster.put_event(queued.failed(0, "", 7));
    cluster.put_pod(queued.bind(20));
    cluster.put_event(running.preempted_by(&urgent, 30.0));
    cluster.put_pod(running.mark(30));
    cluster.put_pod(running.delete(30));
    let scrape = settled(cluster, &daemon);
    assert_by_job(&scrape, VICTIMS, &[("running", 1.0)]);
    assert_by_job(&scrape, ENDED_CPU, &[("running", 30.0)]);
    assert_by_job(&scrape, ASSIGNED, &[("queued", 1.0)]);
    assert_by_job(&scrape, UNASSIGNED, &[("queued", 2.0)]);
    assert_eq!(health(&daemon, "source_gaps_total"), 0.0);
}

#[test]
fn a_second_list_counts_what_happened_unseen() {
    let (server, daemon) = empty_cluster();
    let (cluster, urgent) = (&server.scheduler, Pod::pending("urgent"));
    let mut pods =
        ["marked", "vanished", "evicted", "done", "deleted", "garbled"].map(Pod::running);
    let mut queued = Pod::pending("queued");
    let unstarted = Pod::pending("unstarted");
    pods.iter().chain([&queued, &unstarted]).for_each(|pod| cluster.put_pod(pod));
    cluster.preempt(1);
    cluster.put_event(queued.failed(0, "", 2));
    cluster.put_pod(Pod::running("done-before").end("Succeeded", 5));
    settled(cluster, &daemon);
    let setup = daemon.kill();

    let [marked, vanished, evicted, done, deleted, garbled] = &mut pods;
    cluster.put_pod(marked.mark(10).delete(10));
    cluster.put_event(marked.preempted_by(&urgent, 10.5));
    cluster.remove_pod(vanished);
    cluster.put_event(vanished.preempted_by(&urgent, 20.0));
    // The mark of an eviction is overwritten, but keeps its time.
    cluster.put_pod(evicted.mark(25).delete(25).end("Failed", 35));
    cluster.put_event(evicted.preempted_by(&urgent, 30.0));
    cluster.put_pod(done.end("Succeeded", 40));
    cluster.remove_pod(deleted);
    cluster.remove_pod(&unstarted);
    cluster.put_event(unstarted.preempted_by(&urgent, 45.0));
    cluster.put_event(Pod::running("never-seen").preempted_by(&urgent, 50.0));
    let mut wiped = Pod::pending("wiped");
    wiped.0["spec"]["nodeName"] = json!("node-1");
    cluster.put_pod(wiped.mark(50).delete(50));
    cluster.put_event(queued.failed(0, "", 5));
    cluster.put_pod(queued.bind(55));
    let mut unreadable = garbled.clone();
    unreadable.0["status"] = json!(SECRET);
    cluster.put_pod(&unreadable);
    cluster.compact();

    let daemon = start(&setup);
    settled(cluster, &daemon);
    cluster.put_pod(garbled.end("Succeeded", 70));
    let scrape = settled(cluster, &daemon);
    let lost = [("victim-1", 60.0), ("marked", 10.5), ("vanished", 20.0)];
    assert_by_job(&scrape, LOST_CPU, &lost);
    let finished = [("done-before", 5.0), ("evicted", 35.0), ("done", 40.0), ("garbled", 70.0)];
    assert_by_job(&scrape, ENDED_CPU, &[&lost[..], &finished].concat());
    let uncosted = [("(unknown)", 1.0), ("wiped", 1.0), ("unstarted", 1.0)];
    assert_by_job(&scrape, "sched_preempted_uncosted_tasks_total", &uncosted);
    assert_eq!(scrape.one(r#"sched_preemptor_tasks_total{job_name="urgent"}"#), 5.0);
    assert_by_job(&scrape, UNASSIGNED, &[("queued", 5.0)]);
    assert_eq!(scrape.select(ASSIGNED).map(|(_, placed)| placed).collect::<Vec<_>>(), [1.0; 10]);
    assert_eq!(health(&daemon, "source_gaps_total"), 1.0);
    assert_eq!(health(&daemon, "source_dropped_documents_total"), 1.0);
}

#[test]
fn a_quiet_cluster_shows_no_gap_though_the_position_in_its_events_expires() {
    let (server, daemon) = empty_cluster();
    server.scheduler.preempt(1);
    let before = settled(&server.scheduler, &daemon);
    server.scheduler.forget_history(EVENTS);
    let is_list = |request: &&Request| {
        request.path.ends_with("events") && request.parameter("resourceVersion").is_none()
    };
    let lists = || server.mock.requests().iter().filter(is_list).count();
    wait_until("a second list", || lists() > 1);

    let after = settled(&server.scheduler, &daemon);
    assert_eq!(after.sum(VICTIMS), before.sum(VICTIMS));
    assert_eq!(health(&daemon, "source_gaps_total") + health(&daemon, "source_errors_total"), 0.0);
}

#[test]
fn a_cluster_that_was_made_anew_is_listed_and_not_waited_for() {
    let old = Server::<Cluster>::up(Mock::plain());
    old.scheduler.skip(1_000_000);
    let setup = start(&impatient(&old.mock.url)).stop();

    let new = Server::<Cluster>::up(Mock::plain());
    new.scheduler.put_pod(&Pod::running("fresh"));
    Cluster::table(&setup, &new.endpoint());
    let daemon = start(&setup);
    assert_by_job(&settled(&new.scheduler, &daemon), ASSIGNED, &[("fresh", 1.0)]);
    assert_eq!(health(&daemon, "source_gaps_total"), 1.0);
}
