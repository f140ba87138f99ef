//! The ways of Nomad's stream.

use serde_json::json;

use super::{Cluster, Nomad, SECOND, START, allocation, plan};
use crate::sources::conformance::{Endpoint, Watched, expect_failure, expect_victims};
use crate::sources::mock::Mock;
use crate::sources::rig::{Rig, Server, about, wait_for_some, watching};
use crate::sources::truth::assert_sums;
use crate::support::{Setup, assert_contains, wait_until};

fn frame(index: u64, victim: u32) -> String {
    let events = plan(index, "lab", &[("lab", &format!("victim-{victim}"))]);
    format!("{}\n", json!({"Index": index, "Events": events}))
}

#[test]
fn all_that_nomad_has_kept_counts_at_first_and_the_position_alone_prevents_repeats() {
    let server = Server::<Nomad>::up(Mock::plain());
    (1..=3).for_each(|number| server.scheduler.preempt(number));
    let setup = watching::<Nomad>(Setup::new().flag("--limits.max-ids", 1), &[server.endpoint()]);
    let daemon = setup.start();
    expect_victims(&daemon, &[1, 2, 3]);
    let daemon = daemon.crash_and_restart();
    server.scheduler.preempt(4);
    expect_victims(&daemon, &[1, 2, 3, 4]);
    assert_eq!(daemon.scrape().sum("sched_placement_attempts_total"), 4.0);
    assert_eq!(daemon.scrape().sum(r#"sched_exporter_events_total{result="duplicate"}"#), 0.0);

    let streams = server.mock.requests().into_iter().filter(|it| it.path == "/v1/event/stream");
    let queries: Vec<_> =
        streams.map(|it| serde_urlencoded::to_string(it.query).unwrap()).collect();
    let first = "topic=Allocation&topic=Evaluation&namespace=*";
    assert_eq!(queries, [first, &format!("{first}&index=9")]);
}

#[test]
fn a_namespace_made_later_is_caught_up_with_even_after_a_crash() {
    for crashes in [false, true] {
        let (server, mut daemon) = Server::<Nomad>::start(Setup::new().flag("--limits.max-ids", 1));
        let nomad = &server.scheduler;
        nomad.preempt(1);
        nomad.0.lock().is_slow_to_list = true;
        nomad.add_namespace("new");
        nomad.commit(|index| plan(index, "new", &[("lab", "by-new")]));
        nomad.commit(|index| plan(index, "lab", &[("new", "in-new"), ("lab", "beside-it")]));
        nomad.preempt(2);
        daemon.wait_for_sum("sched_preempted_tasks_total", 3.0);

        if crashes {
            let setup = daemon.kill();
            nomad.0.lock().is_slow_to_list = false;
            daemon = setup.start();
        }
        nomad.0.lock().is_slow_to_list = false;
        daemon.wait_for_sum("sched_preempted_tasks_total", 5.0);
        nomad.commit(|index| plan(index, "new", &[("new", "afterwards")]));
        daemon.wait_for_sum("sched_preempted_tasks_total", 6.0);
        let (scrape, each) = (daemon.scrape(), [("lab", 3.0), ("new", 2.0)]);
        assert_sums(&scrape, "sched_placement_attempts_total", &["tenant"], each);
        assert_eq!(scrape.one(&about("nomad", "source_gaps_total")), 0.0);
        assert_eq!(scrape.one(&about("nomad", "source_errors_total")), 0.0);
    }
}

#[test]
fn a_rebuilt_cluster_is_read_from_its_start_and_a_lagging_server_is_not() {
    let (server, daemon) = Server::<Nomad>::start(Setup::new());
    let nomad = &server.scheduler;
    (1..=3).for_each(|number| nomad.preempt(number));
    expect_victims(&daemon, &[1, 2, 3]);

    let setup = daemon.kill();
    let behind = nomad.0.lock().buffer.split_off(1);
    let daemon = setup.start();
    wait_for_some(&daemon, "nomad", "source_up");
    nomad.0.lock().buffer.extend(behind);
    nomad.preempt(4);
    expect_victims(&daemon, &[1, 2, 3, 4]);
    assert_eq!(daemon.scrape().one(&about("nomad", "source_gaps_total")), 0.0);

    let setup = daemon.kill();
    *nomad.0.lock() = Cluster::default();
    nomad.add_namespace("one");
    nomad.add_namespace("two");
    nomad.preempt(5);
    let later = json!({"ModifyTime": START + 900 * SECOND});
    nomad.commit(|_| vec![allocation("AllocationUpdated", "new", later)]);
    let daemon = setup.start();
    expect_victims(&daemon, &[1, 2, 3, 4, 5]);
    wait_for_some(&daemon, "nomad", "source_gaps_total");
    daemon.wait_for_log("rebuilt or restored");
}

#[test]
fn a_new_token_is_used_before_the_old_stream_ends() {
    let (server, setup) = (Server::<Nomad>::up(Mock::plain()), Setup::new());
    let token_file = Some(setup.write("token", "token-1"));
    let daemon = watching::<Nomad>(setup, &[Endpoint { token_file, ..server.endpoint() }]).start();
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
    daemon.setup.write("token", "token-2");
    wait_until("a stream with the new token", || {
        server
            .mock
            .requests()
            .iter()
            .any(|it| it.path == "/v1/event/stream" && it.carries("token-2"))
    });
    server.scheduler.preempt(2);
    expect_victims(&daemon, &[1, 2]);
    assert_eq!(daemon.scrape().one(&about("nomad", "source_errors_total")), 0.0);
}

#[test]
fn a_refusal_that_stays_open_is_not_taken_for_a_quiet_cluster() {
    let mut mock = Mock::plain();
    mock.serve(|request, reply| {
        reply.begin(if request.path == "/v1/namespaces" { 403 } else { 200 }, &[])?;
        loop {
            reply.pause()?;
        }
    });
    let daemon = Setup::new().flag("--source.nomad", &mock.url).start();
    assert_contains(&expect_failure(&daemon, "nomad"), "read-job");
    assert!(!daemon.log().contains("being read"));
}

#[test]
fn a_line_that_is_broken_or_too_long_is_dropped_and_one_that_is_cut_off_comes_again() {
    let mut mock = Mock::plain();
    mock.serve(|request, reply| {
        if request.path == "/v1/namespaces" {
            return reply.send(404, "");
        }
        reply.begin(200, &[])?;
        if request.parameter("index").is_none() {
            reply.write(format!("{{}}\r\n\n{}{{\"Index\":\n", frame(1, 1)))?;
            (0..129).try_for_each(|_| reply.write(vec![b' '; 1 << 20]))?;
            // One commit can make two frames.
            reply.write(frame(2, 9) + &frame(3, 2) + &frame(3, 3))?;
            return reply.write(&frame(4, 4)[..100]);
        }
        reply.write(frame(3, 2) + &frame(3, 3) + &frame(4, 4))?;
        loop {
            reply.pause()?;
        }
    });
    let daemon = Setup::new().flag("--source.nomad", &mock.url).start();
    expect_victims(&daemon, &[1, 2, 3, 4]);
    assert_eq!(daemon.scrape().one(&about("nomad", "source_dropped_documents_total")), 2.0);
    daemon.wait_for_log("cannot list namespaces");
}
