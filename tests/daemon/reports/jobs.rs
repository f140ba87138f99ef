//! `/api/v1/jobs` and `/api/v1/job`.

use serde_json::{Value, json};

use super::{
    attempt, awkward_names, daemon_with_examples, each, path, preemption, report, veto, with,
};
use crate::support::{Daemon, Setup, assert_close, assert_contains, shared, wait_until};

fn names(daemon: &Daemon, query: &str) -> Value {
    each(&report(daemon, &format!("jobs?{query}"))["jobs"], "/job")
}

/// Series keep their times in whole seconds.
fn wait_for_the_next_second() {
    let second = || jiff::Timestamp::now().as_second();
    let started = second();
    wait_until("the next second", || second() > started);
}

#[test]
fn each_sort_has_its_own_leader() {
    let daemon = Daemon::start();
    daemon.count(json!([
        with(preemption("t/p", "t/many", json!({ "memory_bytes": 1u64 << 30 }), 60), "count", 100),
        preemption("t/q", "t/large", json!({ "memory_bytes": 64u64 << 30 }), 259_200),
        with(veto("picky", "gpu"), "count", 5),
        with(with(veto("planner", "gpu"), "count", 9), "phase", "preemption"),
    ]));
    assert_eq!(names(&daemon, "sort=lost&limit=2"), json!(["large", "many"]));
    assert_eq!(names(&daemon, "sort=preempted_tasks&limit=2"), json!(["many", "large"]));
    assert_eq!(names(&daemon, "sort=caused&limit=2"), json!(["q", "p"]));
    assert_eq!(names(&daemon, "sort=vetoes&limit=1"), json!(["picky"]));

    let jobs = report(&daemon, "jobs?limit=1");
    assert_eq!(jobs["matched"], 6);
    assert_eq!(
        jobs["jobs"][0]["lost"],
        json!({ "tasks": 1, "work": 16_588_800.0 * 1024f64.powi(3) })
    );
}

#[test]
fn work_is_in_one_resource_and_the_reply_says_which() {
    let daemon = Daemon::start();
    assert_eq!(report(&daemon, "jobs")["period"]["from"], Value::Null);
    daemon.count(preemption("t/p", "t/trainer", json!({ "gpu": 8, "a_licence": 1000 }), 10));
    assert_eq!(report(&daemon, "jobs")["resource"], "gpu");
    daemon.count(preemption("t/p", "t/cruncher", json!({ "cpu": 2, "gpu": 1 }), 10));

    let jobs = report(&daemon, "jobs");
    assert_eq!(jobs["resource"], "cpu");
    assert_eq!(jobs["resources"], json!(["cpu", "gpu", "a_licence"]));
    assert_eq!(each(&jobs["jobs"], "/lost/work"), json!([20.0, 0.0, 0.0]));
    assert_eq!(
        each(&report(&daemon, "jobs?resource=gpu")["jobs"], "/lost/work"),
        json!([80.0, 10.0, 0.0])
    );
    assert_eq!(report(&daemon, "job?tenant=t&job=trainer")["resource"], "gpu");
}

#[test]
fn filters_are_exact_and_search_is_plain_text() {
    let daemon = daemon_with_examples();
    daemon.count(json!([veto("Élan.v2", "cpu"), veto("élanxv2", "cpu")]));
    assert_eq!(names(&daemon, "tenant=search"), json!(["frontend"]));
    assert_eq!(names(&daemon, "tenant=searc"), json!([]));
    assert_eq!(names(&daemon, "scheduler=east&job=train-llm"), json!(["train-llm"]));
    assert_eq!(names(&daemon, "tenant="), json!(["Élan.v2", "élanxv2"]));
    assert_eq!(names(&daemon, "scheduler=east&status=not_placed"), json!(["train-llm"]));
    assert_eq!(names(&daemon, "search=SEARCH"), json!(["train-llm", "frontend"]));
    assert_eq!(names(&daemon, "search=%C3%A9LAN."), json!(["Élan.v2"]));
}

#[test]
fn a_job_lists_both_sides_across_a_crash() {
    let daemon = Daemon::start();
    daemon.count(json!([
        preemption("web/front", "batch/mid", json!({ "cpu": 1 }), 10),
        preemption("/", "batch/mid", json!({ "cpu": 1 }), 70),
        preemption("batch/mid", "ci/low", json!({ "cpu": 2 }), 3),
        preemption("batch/mid", "ci/low", json!({}), 3),
        with(preemption("web/front", "batch/mid", json!({ "cpu": 1 }), 999), "scheduler", "west"),
    ]));
    let daemon = daemon.crash_and_restart();

    let job = report(&daemon, "job?scheduler=&tenant=batch&job=mid");
    assert_eq!(job["lost"], json!({ "tasks": 2, "work": 80.0 }));
    assert_eq!(each(&job["preempted_by"]["jobs"], "/job"), json!(["(unknown)", "front"]));
    assert_eq!(each(&job["preempted_by"]["jobs"], "/work"), json!([70.0, 10.0]));
    assert_eq!(job["preempted_by"]["not_listed"], json!({ "tasks": 0, "work": 0.0 }));
    assert_eq!(each(&job["preempted"]["jobs"], "/tasks"), json!([2]));
    assert_eq!(job["by_resource"]["caused"], json!({ "cpu": 6.0 }));

    let first = report(&daemon, "job?tenant=batch&job=mid&limit=1");
    assert_eq!(first["preempted_by"]["not_listed"], json!({ "tasks": 1, "work": 10.0 }));
    assert_eq!(report(&daemon, "job?tenant=ci&job=low")["uncosted_tasks"], 1);
    assert_eq!(
        each(&report(&daemon, "job?job=(unknown)")["preempted"]["jobs"], "/job"),
        json!(["mid"])
    );
    assert_contains(
        &daemon.get("/api/v1/job?job=mid").expect(404).error(),
        r#"no job "mid" with tenant """#,
    );
}

#[test]
fn overflow_loses_no_preemption_and_gives_no_false_answer() {
    let daemon = Setup::new().flag("--limits.max-series", 1000).start();
    daemon.count(json!([veto("early", "cpu"), attempt("early", "unassigned")]));
    let event = |number| preemption(&format!("t/p{number}"), "t/victim", json!({ "cpu": 2 }), 3);
    daemon.count((0..900).map(event).collect::<Value>());
    daemon.count((0..900).map(|number| veto(&format!("j{number}"), "cpu")).collect::<Value>());
    daemon.count(json!([
        attempt("early", "assigned"),
        with(veto("late", "gpu"), "count", 400),
        preemption("t/p0", "/late", json!({ "cpu": 1 }), 5),
    ]));

    let job = report(&daemon, "job?tenant=t&job=victim&limit=1000");
    assert_eq!(job["lost"], json!({ "tasks": 900, "work": 5400.0 }));
    assert_eq!(job["preempted_by"]["jobs"].as_array().unwrap().len(), 900);
    assert_eq!(report(&daemon, "job?tenant=t&job=p899")["caused"]["work"], 6.0);
    assert_eq!(report(&daemon, "job?job=early")["status"], "placed");
    let late = report(&daemon, "job?job=late");
    assert_eq!((&late["vetoes"], &late["status"]), (&Value::Null, &json!("unknown")));
    assert_eq!(
        (&late["placement"]["incomplete"], &late["lost"]["work"]),
        (&json!(true), &json!(5.0))
    );
    assert_contains(&daemon.get("/job?job=late").expect(200).text, "are not all known");
    assert_eq!(report(&daemon, "job?job=(other)")["status"], "unknown");
    assert_eq!(report(&daemon, "overview")["placement_incomplete"], true);
}

#[test]
fn a_job_keeps_its_losses_when_its_series_expire() {
    let daemon = Setup::new().flag("--limits.job-ttl", "1s").start();
    daemon.count(json!([preemption("t/p", "/v", json!({ "gpu": 2 }), 5), veto("v", "gpu")]));
    daemon.wait_for_sum("sched_preempted_tasks_total", 0.0);
    let job = report(&daemon, "job?job=v");
    assert_eq!((&job["lost"]["work"], &job["vetoes"]), (&json!(10.0), &Value::Null));
    assert_eq!(job["by_resource"]["ended"], Value::Null);
    assert_eq!(names(&daemon, ""), json!(["v", "p"]));
    assert_eq!(names(&daemon, "window=yesterday"), json!([]));
    assert_eq!(report(&daemon, "job?job=v&window=yesterday")["lost"]["tasks"], 0);
}

#[test]
fn reasons_come_newest_first_and_say_whether_the_job_was_placed_since() {
    let daemon = Daemon::start();
    let job = || report(&daemon, "job?job=j");
    daemon.count(json!({ "type": "slot_search", "job": "j", "outcome": "failed", "count": 3 }));
    assert_eq!(job()["status"], "unknown");
    daemon.count(json!([with(veto("j", "cpu"), "count", 50), attempt("j", "assigned")]));
    assert_eq!(job()["status"], "placed");

    wait_for_the_next_second();
    daemon.count(json!([veto("j", "gpu"), with(attempt("j", "assigned"), "phase", "preemption")]));
    let waiting = job();
    assert_eq!(waiting["status"], "not_placed");
    assert_eq!(each(&waiting["reasons"], "/reason"), json!(["gpu", "cpu"]));
    assert_eq!(each(&waiting["reasons"], "/placed_since"), json!([false, true]));
    assert!(
        waiting["reasons"][1]["age_seconds"].as_u64()
            > waiting["reasons"][0]["age_seconds"].as_u64()
    );
    assert_eq!(waiting["placement"]["attempts"]["success"]["count"], 1);
    assert_eq!(waiting["placement"]["slot_searches"]["failed"]["count"], 3);
    assert_eq!(report(&daemon, "job?job=j&limit=1")["reasons_not_listed"], 1);

    daemon.count(json!([attempt("j", "assigned"), attempt("j", "unassigned")]));
    assert_eq!(job()["status"], "not_placed");
}

#[test]
fn a_job_with_many_slices_of_series_is_read_whole_and_once() {
    let daemon = Daemon::start();
    let reason = |number: u32| with(veto("j", &number.to_string()), "count", number);
    daemon.count(json!([veto("before", "1"), preemption("/p", "/j", json!({ "cpu": 1 }), 7)]));
    daemon.count((1..=5000).map(reason).chain([veto("after", "1")]).collect::<Value>());

    let job = report(&daemon, "job?job=j&limit=3");
    assert_eq!(each(&job["reasons"], "/count"), json!([5000, 4999, 4998]));
    assert_eq!((&job["reasons_not_listed"], &job["lost"]["work"]), (&json!(4997), &json!(7.0)));
    let vetoes = each(&report(&daemon, "jobs?sort=vetoes")["jobs"], "/vetoes");
    assert_eq!(vetoes, json!([5000 * 5001 / 2, 1, 1, 0]));
    assert_eq!(report(&daemon, "overview")["reasons"][0]["count"], 5000);
}

#[test]
fn any_name_finds_its_job() {
    let daemon = Daemon::start();
    for name in &awkward_names() {
        daemon.count(with(with(veto(name, name), "tenant", &**name), "scheduler", &**name));
        let job =
            report(&daemon, &path("job", &[("scheduler", name), ("tenant", name), ("job", name)]));
        assert_eq!(job["reasons"][0]["reason"], **name);
        let found = report(&daemon, &path("jobs", &[("search", name)]));
        assert_eq!(each(&found["jobs"], "/job"), json!([name]));
    }
}

#[test]
#[ignore = "needs the Borg trace in ../shared"]
fn the_borg_trace_has_its_known_leaders() {
    let daemon = Daemon::start();
    let trace = std::fs::read(shared("borg/events.ndjson.gz")).unwrap();
    daemon.post_with(&[("Content-Encoding", "gzip")], trace).expect(200);

    let by_tasks = &report(&daemon, "jobs?sort=preempted_tasks")["jobs"][0];
    assert_eq!(
        (&by_tasks["job"], &by_tasks["lost"]["tasks"]),
        (&json!("6221861800"), &json!(2004))
    );
    let overview = report(&daemon, "overview");
    assert_eq!(overview["most_lost"][0]["job"], "6218406404");
    assert_close(overview["most_lost"][0]["lost"]["work"].as_f64().unwrap(), 9_173.959, 0.0005);
    assert_close(overview["totals"]["lost"]["memory"].as_f64().unwrap(), 14_147.568, 0.0005);
    assert_eq!(overview["totals"]["uncosted_tasks"], 3_661);
}
