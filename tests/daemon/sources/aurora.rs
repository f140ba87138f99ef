//! Aurora. No scheduler sent these posts: they follow its documented format.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use super::conformance::{Posted, SECRET, conformance, expect_victims};
use super::rig::deliver;
use super::truth::{MIB, assert_sums, ended_around, job_report, last_preemption, waiting};
use crate::support::{Daemon, Setup, repo, shared};

struct Aurora;

impl Posted for Aurora {
    const SOURCE: &str = "aurora";

    fn preemption(number: u32) -> Vec<String> {
        let (id, name) = (format!("task-{number}"), format!("victim-{number}"));
        let history = [("PENDING", 0), ("ASSIGNED", 2), ("PREEMPTING", 62), ("KILLED", 70)];
        (1..=4).map(|changes| post(&id, &name, &history[..changes], "x").to_string()).collect()
    }

    fn unreadable() -> String {
        let mut post = post("task", "job", &[("PENDING", 0)], "");
        post["task"]["taskEvents"] = SECRET.into();
        post.to_string()
    }
}

conformance!(posted Aurora);

const PREEMPTED: &[(&str, u64)] = &[("PENDING", 0), ("ASSIGNED", 2), ("PREEMPTING", 62)];
const PREEMPTORS: &str = "sched_preemptor_tasks_total";

/// `history` holds statuses and their seconds.
fn post(id: &str, name: &str, history: &[(&str, u64)], preemptor: &str) -> Value {
    let changes = history.iter().map(|(status, second)| {
        let message = match *status {
            "PREEMPTING" => format!("Preempting in favor of {preemptor}"),
            _ => format!("ran {SECRET}"),
        };
        json!({"status": status, "timestamp": (1_700_000_000 + second) * 1000, "message": message})
    });
    json!({"oldState": {}, "task": {
        "status": history[history.len() - 1].0,
        "taskEvents": changes.collect::<Value>(),
        "assignedTask": {"taskId": id, "task": {
            "job": {"role": "lab", "environment": "devel", "name": name},
            "production": false,
            "resources": [{"setField": "RAM_MB", "value": 1024}],
            "executorConfig": {"data": format!("{{\"cmdline\": \"{SECRET}\"}}")},
        }},
    }})
}

fn send(daemon: &Daemon, post: Value) {
    assert!(deliver(daemon, "aurora", post.to_string()).json()["error"].is_null());
}

fn fixture() -> Vec<String> {
    let posts = std::fs::read_to_string(repo("tests/fixtures/aurora/made-up-preemption.jsonl"));
    posts.unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn a_preemption_counts_the_same_in_any_order_once_the_preemptor_is_known() {
    let (daemon, mut posts, mut random) = (Daemon::start(), fixture(), fastrand::Rng::with_seed(1));
    let preemptor = posts.remove(4);
    for round in 0..20 {
        deliver(&daemon, &format!("aurora/{round}"), preemptor.as_str());
        for post in &posts {
            deliver(&daemon, &format!("aurora/{round}"), post.as_str());
        }
        random.shuffle(&mut posts);
    }
    let scrape = daemon.scrape();
    let work = [("cpu", 2.0), ("memory_bytes", 4096.0 * MIB), ("disk_bytes", 1024.0 * MIB)];
    for (family, job) in [
        ("sched_preempted_resource_seconds_total", "batch/devel/etl.v2"),
        ("sched_ended_resource_seconds_total", "batch/devel/etl.v2"),
        ("sched_preemptor_resource_seconds_total", "web/prod/front.end"),
    ] {
        let expected = (0..20).flat_map(|round| {
            work.map(|(name, amount)| (format!("{round}/{job}/{name}"), amount * 600.0))
        });
        assert_sums(&scrape, family, &["scheduler", "tenant", "job_name", "resource"], expected);
    }
    assert_sums(&scrape, "sched_preempted_tasks_total", &["tier"], [("preemptible", 20.0)]);
    assert_eq!(scrape.sum("sched_placement_attempts_total"), 20.0);
    assert_eq!(scrape.sum("sched_placement_wait_seconds_sum"), 40.0);
}

#[test]
fn a_preemptor_is_known_by_its_whole_id_after_a_crash_and_after_its_own_end() {
    let daemon = Daemon::start();
    send(&daemon, post("lab-devel-a-b-0-1", "a.b", &[("PENDING", 0)], ""));
    let ended = [("PENDING", 0), ("ASSIGNED", 1), ("FAILED", 2)];
    send(&daemon, post("lab-devel-a-b-0-2", "a-b", &ended, ""));
    let daemon = daemon.crash_and_restart();
    for number in 1..=3 {
        let preemptor = format!("lab-devel-a-b-0-{number}");
        send(&daemon, post(&format!("victim-{number}"), "etl", PREEMPTED, &preemptor));
    }
    let jobs = ["devel/a.b", "devel/a-b", "(unknown)"].map(|job| (job, 1.0));
    assert_sums(&daemon.scrape(), PREEMPTORS, &["job_name"], jobs);
}

#[test]
fn posts_that_come_all_at_once_count_once() {
    let daemon = Daemon::start();
    let numbers: Vec<u32> = (0..25).collect();
    std::thread::scope(|threads| {
        for sender in 0..8 {
            let (daemon, numbers) = (&daemon, &numbers);
            threads.spawn(move || {
                for number in numbers {
                    let preemptor = format!("urgent-{number}");
                    send(daemon, post(&preemptor, "urgent", &[("PENDING", 0)], ""));
                    let history = [PREEMPTED, &[("KILLING", 63), ("LOST", 99)]].concat();
                    let victim = format!("victim-{number}");
                    send(daemon, post(&victim, &victim, &history[..3 + sender % 3], &preemptor));
                }
            });
        }
    });
    expect_victims(&daemon, &numbers);
    assert_sums(&daemon.scrape(), PREEMPTORS, &["job_name"], [("devel/urgent", 25.0)]);
    assert_eq!(daemon.scrape().sum("sched_placement_attempts_total"), 25.0);
}

#[test]
fn a_post_counts_even_if_aurora_does_not_wait_for_the_reply() {
    let (daemon, body) = (Daemon::start(), post("task", "etl", PREEMPTED, "x").to_string());
    let head = format!("POST /api/v1/aurora HTTP/1.1\r\nContent-Length: {}\r\n\r\n", body.len());
    TcpStream::connect(daemon.address()).unwrap().write_all((head + &body).as_bytes()).unwrap();
    daemon.wait_for_sum("sched_preempted_tasks_total", 1.0);
}

#[test]
fn a_body_reads_the_same_in_latin_1_and_in_utf_8() {
    let daemon = Daemon::start();
    let text = |id| post(id, "café", PREEMPTED, "x").to_string();
    deliver(&daemon, "aurora", text("utf-8"));
    deliver(&daemon, "aurora", Vec::from_iter(text("latin-1").chars().map(|c| c as u8)));
    let victims = [("devel/café", 2.0)];
    assert_sums(&daemon.scrape(), "sched_preempted_tasks_total", &["job_name"], victims);
}

#[test]
fn old_versions_amounts_are_not_added_twice_and_their_tier_is_prod_or_not() {
    let daemon = Daemon::start();
    let mut old = post("old", "old", PREEMPTED, "x");
    let config = &mut old["task"]["assignedTask"]["task"];
    (config["production"], config["ramMb"], config["numCpus"]) =
        (true.into(), 1024.into(), 0.5.into());
    let more =
        [("NUM_GPUS", json!(2)), ("NAMED_PORT", json!("http")), ("NAMED_PORT", json!("tcp"))];
    let more = more.map(|(name, value)| json!({"setField": name, "value": value}));
    config["resources"].as_array_mut().unwrap().extend(more);
    send(&daemon, old);
    send(&daemon, post("new", "new", PREEMPTED, "x"));

    let scrape = daemon.scrape();
    let tiers = [("prod", 1.0), ("non_prod", 1.0)];
    assert_sums(&scrape, "sched_preempted_tasks_total", &["tier"], tiers);
    let lost = [("cpu", 30.0), ("memory_bytes", 60.0 * 1024.0 * MIB), ("gpu", 120.0)];
    let selector = r#"sched_preempted_resource_seconds_total{job_name="devel/old"}"#;
    assert_sums(&scrape, selector, &["resource"], lost);
}

#[test]
fn tasks_end_in_four_ways_and_a_placement_of_days_ago_is_not_counted_again() {
    let daemon = Daemon::start();
    for end in ["FINISHED", "FAILED", "KILLED", "LOST", "KILLING", "DRAINING"] {
        let history = [("THROTTLED", 0), ("PENDING", 30), ("ASSIGNED", 33), (end, 43)];
        send(&daemon, post(end, "short", &history, ""));
    }
    let days = [("PENDING", 0), ("ASSIGNED", 0), ("FINISHED", 200_000)];
    send(&daemon, post("long", "long", &days, ""));
    send(&daemon, post("never", "never", &[("PENDING", 0), ("LOST", 5)], ""));

    let (scrape, by) = (daemon.scrape(), ["job_name"]);
    let ended = [("devel/short", 40.0 * 1024.0 * MIB), ("devel/long", 2e5 * 1024.0 * MIB)];
    assert_sums(&scrape, "sched_ended_resource_seconds_total", &by, ended);
    assert_sums(&scrape, "sched_placement_attempts_total", &by, [("devel/short", 6.0)]);
    assert_eq!(scrape.sum("sched_placement_wait_seconds_sum"), 18.0);
}

#[test]
#[ignore = "needs the sample from Aurora's docs in ../shared"]
fn the_post_in_auroras_docs_is_read() {
    let daemon = Daemon::start();
    let sample = std::fs::read(shared("schedulers/aurora/pending-2016-docs.json")).unwrap();
    deliver(&daemon, "aurora", sample);
    let id = "vagrant-test-http_example-8-a6cf7ec5-d793-49c7-b10f-0e14ab80bfff";
    send(&daemon, post("task", "etl", PREEMPTED, id));
    let preemptor = [("vagrant/test/http_example", 1.0)];
    assert_sums(&daemon.scrape(), PREEMPTORS, &["tenant", "job_name"], preemptor);
}

#[test]
fn a_victim_whose_history_has_no_start_is_uncosted() {
    let daemon = Daemon::start();
    send(&daemon, post("task", "etl", &[("RUNNING", 0), ("PREEMPTING", 60)], "x"));
    assert_eq!(daemon.scrape().one("sched_preempted_uncosted_tasks_total"), 1.0);
}

#[test]
fn events_have_auroras_times_and_a_preemption_its_tier_and_node() {
    let daemon = Setup::new().flag("--history.retention", 0).start();
    for post in fixture() {
        deliver(&daemon, "aurora", post);
    }
    assert_eq!(last_preemption(&daemon), (1_700_000_602_000, "preferred".into(), "host-1".into()));
    send(
        &daemon,
        post("task", "short", &[("PENDING", 0), ("ASSIGNED", 9000), ("FAILED", 9001)], ""),
    );
    assert_eq!(ended_around(&daemon, 1_700_009_001, "memory_bytes"), 1024.0 * MIB);
}

/// A task of the job `web` in this instance's place.
fn instance(number: u32, id: &str, history: &[(&str, u64)]) -> Value {
    let mut post = post(id, "web", history, "");
    post["task"]["assignedTask"]["instanceId"] = number.into();
    post
}

#[test]
fn tasks_wait_until_they_are_assigned_whatever_the_order_of_their_posts() {
    let daemon = Daemon::start();
    send(&daemon, instance(0, "a", &[("THROTTLED", 5)]));
    send(&daemon, instance(1, "b", &[("PENDING", 7)]));
    send(&daemon, instance(1, "b", &[("PENDING", 7)]));
    assert_eq!(waiting(&daemon, "devel/web"), (2, 1_700_000_005));
    assert_eq!(job_report(&daemon, "lab", "devel/web")["pending"]["reason"], "throttled");

    let daemon = daemon.crash_and_restart();
    send(&daemon, instance(0, "a", &[("THROTTLED", 5), ("PENDING", 8), ("ASSIGNED", 9)]));
    send(&daemon, instance(0, "a", &[("THROTTLED", 5), ("PENDING", 8)]));
    assert_eq!(waiting(&daemon, "devel/web"), (1, 1_700_000_007));
    send(&daemon, instance(1, "b", &[("PENDING", 7), ("ASSIGNED", 10)]));
    assert_eq!(waiting(&daemon, "devel/web"), (0, 0));
    assert_eq!(job_report(&daemon, "lab", "devel/web")["status"], "placed");
}

#[test]
fn a_task_that_was_killed_unseen_waits_until_its_place_is_taken_or_for_a_day() {
    let daemon = Daemon::start();
    send(&daemon, instance(0, "killed", &[("PENDING", 0)]));
    send(&daemon, instance(1, "also-killed", &[("PENDING", 60)]));
    send(&daemon, instance(0, "replacement", &[("PENDING", 100), ("ASSIGNED", 101)]));
    assert_eq!(waiting(&daemon, "devel/web"), (1, 1_700_000_060));
    send(&daemon, post("later", "other", &[("PENDING", 90_000)], ""));
    assert_eq!(waiting(&daemon, "devel/web"), (0, 0));
}
