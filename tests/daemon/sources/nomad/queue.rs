//! What waits in Nomad, and the status of its jobs.

use serde_json::{Value, json};

use super::{Nomad, SECOND, START, allocation, event};
use crate::sources::conformance::Watched;
use crate::sources::mock::Mock;
use crate::sources::rig::{Rig, Server, about, wait_for_some, watching};
use crate::sources::truth::{job_report, waiting};
use crate::support::{Daemon, Setup, wait_until};

/// An evaluation made at this second, after which so many allocations are left without a node.
fn evaluation(job: &str, status: &str, second: u64, left: u32) -> Value {
    let search = json!({"NodesEvaluated": 2, "NodesExhausted": 2, "DimensionExhausted": {"cpu": 2},
        "CoalescedFailures": left.saturating_sub(1)});
    json!({
        "ID": format!("{job}-{second}"), "Namespace": "lab", "JobID": job, "Status": status,
        "CreateTime": START + second * SECOND, "ModifyTime": START + second * SECOND,
        "QueuedAllocations": {"main": left}, "FailedTGAllocs": (left > 0).then(|| json!({"main": search})),
    })
}

fn conclude(nomad: &Nomad, job: &str, second: u64, left: u32) {
    let evaluation = evaluation(job, "complete", second, left);
    nomad.commit(|_| vec![event("Evaluation", "EvaluationUpdated", evaluation, json!({}))]);
}

/// The job's blocked evaluation runs again, and places one allocation.
fn place_one(nomad: &Nomad, job: &str, second: u64) {
    nomad.commit(|index| {
        let made = json!({"ID": format!("new-{index}"), "CreateIndex": index, "CreateTime": START + second * SECOND});
        let blocked = event("Evaluation", "PlanResult", evaluation(job, "blocked", 0, 9), json!({}));
        vec![blocked, allocation("PlanResult", job, made)]
    });
}

#[track_caller]
fn expect_waiting(daemon: &Daemon, job: &str, tasks: u64, since: u64) {
    let expected = (tasks, if tasks > 0 { START / SECOND + since } else { 0 });
    wait_until(&format!("{job} to have {expected:?}"), || waiting(daemon, job) == expected);
}

#[test]
fn a_job_waits_from_its_first_failure_until_it_is_placed_or_stopped() {
    let (server, daemon) = Server::<Nomad>::start(Setup::new());
    let nomad = &server.scheduler;
    conclude(nomad, "big", 10, 2);
    conclude(nomad, "big", 20, 3);
    conclude(nomad, "dropped", 20, 1);
    expect_waiting(&daemon, "dropped", 1, 20);
    expect_waiting(&daemon, "big", 3, 10);
    assert_eq!(job_report(&daemon, "lab", "big")["status"], "not_placed");

    place_one(nomad, "big", 30);
    expect_waiting(&daemon, "big", 2, 10);
    nomad.0.lock().blocked =
        vec![evaluation("big", "blocked", 20, 3), evaluation("dropped", "blocked", 20, 1)];
    let daemon = daemon.crash_and_restart();
    wait_for_some(&daemon, "nomad", "source_up");
    expect_waiting(&daemon, "big", 2, 10);

    conclude(nomad, "dropped", 40, 0);
    place_one(nomad, "big", 50);
    place_one(nomad, "big", 50);
    expect_waiting(&daemon, "big", 0, 0);
    assert_eq!(job_report(&daemon, "lab", "big")["status"], "placed");
    assert_eq!(job_report(&daemon, "lab", "dropped")["status"], "withdrawn");
}

#[test]
fn the_children_of_a_job_wait_together() {
    let (server, daemon) = Server::<Nomad>::start(Setup::new());
    conclude(&server.scheduler, "etl/periodic-1", 10, 2);
    conclude(&server.scheduler, "etl/periodic-2", 20, 3);
    expect_waiting(&daemon, "etl", 5, 10);
    conclude(&server.scheduler, "etl/periodic-1", 30, 0);
    expect_waiting(&daemon, "etl", 3, 20);
}

#[test]
fn the_list_of_blocked_evaluations_makes_up_for_what_the_stream_no_longer_has() {
    let server = Server::<Nomad>::up(Mock::plain());
    let mut over_quota = evaluation("old", "blocked", 5, 4);
    over_quota["FailedTGAllocs"]["main"]["QuotaExhausted"] = json!(["cpu exhausted"]);
    server.scheduler.0.lock().blocked = vec![over_quota];
    let daemon = watching::<Nomad>(Setup::new(), &[server.endpoint()]).start();
    expect_waiting(&daemon, "old", 4, 5);
    assert_eq!(job_report(&daemon, "lab", "old")["pending"]["reason"], "quota");

    let setup = daemon.kill();
    server.scheduler.expire();
    server.scheduler.0.lock().blocked = vec![evaluation("new", "blocked", 9, 1)];
    let daemon = setup.start();
    expect_waiting(&daemon, "new", 1, 9);
    expect_waiting(&daemon, "old", 0, 0);
    assert_eq!(daemon.scrape().one(&about("nomad", "source_shortfall")), 0.0);

    server.scheduler.0.lock().blocked = vec![json!("not an evaluation")];
    let daemon = daemon.crash_and_restart();
    wait_for_some(&daemon, "nomad", "source_shortfall");
    expect_waiting(&daemon, "new", 1, 9);
}
