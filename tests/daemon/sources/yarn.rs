//! YARN. No ResourceManager sent these replies: they follow its documented format.

use std::collections::BTreeMap;
use std::io;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::conformance::{Endpoint, SECRET, Watched, conformance, expect_failure, expect_victims};
use super::mock::{Mock, Reply, Request};
use super::rig::{Rig, Server, about, wait_for_some, watching};
use super::truth::{MIB, assert_sums, ended_around, job_report, last_preemption, waiting};
use crate::support::{Daemon, Scrape, Setup, assert_contains, repo, shared, wait_until};

const LOST: &str = "sched_preempted_resource_seconds_total";
const HOUR: u64 = 3_600_000;
const START: u64 = 1_700_000_000_000;

#[derive(Default)]
pub struct Yarn {
    applications: Mutex<BTreeMap<u32, Value>>,
    /// Sent in place of the list, whatever is asked.
    canned: Mutex<Option<String>>,
}

impl Yarn {
    /// Changes fields of an application, which starts as running and with no totals.
    pub fn set(&self, number: u32, changes: Value) {
        let mut applications = self.applications.lock();
        let application = applications.entry(number).or_insert(json!({
            "id": format!("application_1_{number}"), "name": format!("victim-{number}"),
            "queue": "lab", "state": "RUNNING", "finishedTime": 0, "diagnostics": SECRET,
            "numAMContainerPreempted": 0, "numNonAMContainerPreempted": 0,
            "preemptedVcoreSeconds": 0, "preemptedMemorySeconds": 0,
            "vcoreSeconds": 0, "memorySeconds": 0,
        }));
        application.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    }
}

impl Watched for Yarn {
    const SOURCE: &str = "yarn";

    fn table(_: &Setup, endpoint: &Endpoint) -> String {
        endpoint.table("yarn") + "interval = \"30ms\"\n"
    }

    fn answer(&self, request: &Request, reply: &mut Reply) -> io::Result<()> {
        if !request.path.ends_with("/ws/v1/cluster/apps") {
            return reply.send(404, "");
        }
        if let Some(canned) = self.canned.lock().clone() {
            return reply.send(200, canned);
        }
        let since = request.parameter("finishedTimeBegin").map_or(0, |ms| ms.parse().unwrap());
        let states = request.parameter("states");
        let mut listed: Vec<Value> = self.applications.lock().values().cloned().collect();
        listed.retain(|it| {
            it["finishedTime"].as_u64().unwrap() >= since
                && states.is_none_or(|states| states.split(',').any(|state| it["state"] == state))
        });
        reply.send(200, json!({"apps": {"app": listed}}).to_string())
    }

    fn preempt(&self, number: u32) {
        let seconds = 60 * 1024;
        self.set(number, json!({"numNonAMContainerPreempted": 1, "preemptedResourceMB": 1024, "preemptedMemorySeconds": seconds, "memorySeconds": seconds}));
    }

    fn repeat(&self, number: u32) {
        self.set(number, json!({"state": "FINISHED", "finishedTime": START}));
    }

    fn garble(&self) {
        self.set(0, json!({"memorySeconds": SECRET}));
    }

    fn expire(&self) {
        self.applications.lock().clear();
    }
}

conformance!(watched Yarn);

/// A scrape after a whole poll that began after now.
fn polled(server: &Server<Yarn>, daemon: &Daemon) -> Scrape {
    let asked = server.mock.requests().len();
    wait_until("two more polls", || server.mock.requests().len() >= asked + 4);
    daemon.scrape()
}

fn canned(server: &Server<Yarn>, daemon: &Daemon, reply: impl ToString) -> Scrape {
    *server.scheduler.canned.lock() = Some(reply.to_string());
    polled(server, daemon)
}

#[test]
fn a_reply_of_hadoop_3_with_its_repeated_keys_is_read() {
    let (server, daemon) = Server::<Yarn>::start(Setup::new().flag("--history.retention", 0));
    let reply = std::fs::read_to_string(repo("tests/fixtures/yarn/made-up-apps.json")).unwrap();
    let scrape = canned(&server, &daemon, reply);
    let (by, etl) = (["tenant", "job_name"], "default/etl, day=1");
    assert_sums(&scrape, "sched_preempted_tasks_total", &by, [(etl, 2.0)]);
    assert_sums(&scrape, "sched_preemptor_decisions_total", &by, [("/(unknown)", 2.0)]);
    assert_sums(&scrape, LOST, &["resource"], [("cpu", 121.0), ("memory_bytes", 249_856.0 * MIB)]);
    let used = [(etl, 1200.0), ("root.research/word count", 400.0)];
    assert_sums(&scrape, r#"sched_ended_resource_seconds_total{resource="cpu"}"#, &by, used);
    assert!(!scrape.has("sched_preempted_runtime_seconds_count"));

    daemon.wait_for_log(&format!("victims={etl:?} tasks=2"));
    let latest = daemon.get("/api/v1/preemptions").json()["preemptions"].take();
    assert_eq!(latest.as_array().unwrap().len(), 1, "{latest}");
    assert_eq!(latest[0]["count"], 2, "{latest}");
    assert_eq!(latest[0]["victims"][0]["job"], "etl, day=1", "{latest}");
}

#[test]
#[ignore = "needs the sample from Hadoop's docs in ../shared"]
fn the_reply_in_hadoops_docs_is_read() {
    let (server, daemon) = Server::<Yarn>::start(Setup::new());
    let reply = std::fs::read_to_string(shared("schedulers/yarn/apps-2016-docs.json")).unwrap();
    let used = r#"sched_ended_resource_seconds_total{resource="cpu"}"#;
    let expected = [("word count", 201.0), ("Sleep job", 200.0)];
    assert_sums(&canned(&server, &daemon, reply), used, &["job_name"], expected);
}

#[test]
fn what_is_listed_at_the_first_poll_is_the_baseline() {
    let server = Server::<Yarn>::up(Mock::plain());
    let yarn = &server.scheduler;
    (1..=3).for_each(|number| yarn.preempt(number));
    yarn.set(2, json!({"state": "KILLED", "finishedTime": START}));
    yarn.set(3, json!({"state": "FAILED", "finishedTime": START + HOUR}));
    let daemon = watching::<Yarn>(Setup::new(), &[server.endpoint()]).start();
    assert!(polled(&server, &daemon).of_schedulers().samples.is_empty());

    yarn.set(1, json!({"numAMContainerPreempted": 1, "preemptedVcoreSeconds": 7}));
    let scrape = polled(&server, &daemon);
    assert_eq!(scrape.one("sched_preempted_tasks_total"), 1.0);
    assert_sums(&scrape, LOST, &["job_name", "resource"], [("victim-1/cpu", 7.0)]);
}

#[test]
fn a_total_that_falls_is_the_new_baseline_and_one_that_is_withheld_is_not() {
    let (server, daemon) = Server::<Yarn>::start(Setup::new());
    for (workers, masters, seconds, victims, lost) in [
        (5, 1, 100, 6.0, 100.0),
        (0, 2, 110, 7.0, 110.0),
        (2, 2, -1, 9.0, 110.0),
        (2, 2, 115, 9.0, 115.0),
    ] {
        server.scheduler.set(1, json!({"numNonAMContainerPreempted": workers, "numAMContainerPreempted": masters, "preemptedVcoreSeconds": seconds}));
        let scrape = polled(&server, &daemon);
        assert_eq!((scrape.sum("sched_preempted_tasks_total"), scrape.sum(LOST)), (victims, lost));
    }
}

#[test]
fn seconds_that_vanish_at_a_failover_and_come_back_count_once() {
    let (server, mut daemon) = Server::<Yarn>::start(Setup::new());
    for (used, lost) in
        [(8_640_000, 500), (8_641_500, 500), (0, 0), (4_000_000, 500), (8_646_000, 500)]
    {
        let masters = u32::from(lost > 0);
        server.scheduler.set(1, json!({"vcoreSeconds": used, "preemptedVcoreSeconds": lost, "numAMContainerPreempted": masters}));
        polled(&server, &daemon);
        daemon = daemon.crash_and_restart();
    }
    let scrape = daemon.scrape();
    assert_eq!(scrape.sum("sched_ended_resource_seconds_total"), 8_646_000.0);
    assert_eq!((scrape.sum("sched_preempted_tasks_total"), scrape.sum(LOST)), (1.0, 500.0));
}

#[test]
fn a_loss_that_starts_again_from_0_at_a_failover_counts_at_once() {
    let (server, daemon) = Server::<Yarn>::start(Setup::new());
    for (workers, lost) in [(4, 1000), (0, 0), (1, 70)] {
        server
            .scheduler
            .set(1, json!({"numNonAMContainerPreempted": workers, "preemptedVcoreSeconds": lost}));
        polled(&server, &daemon);
    }
    let scrape = daemon.scrape();
    assert_eq!((scrape.sum("sched_preempted_tasks_total"), scrape.sum(LOST)), (5.0, 1070.0));
}

#[test]
fn gpus_and_other_resources_are_read_from_the_maps_in_each_of_their_forms() {
    let (server, daemon) = Server::<Yarn>::start(Setup::new());
    let maps = [
        r#""""#,
        r#"{"entry":{"key":"vcores","value":"1000"},"entry":{"key":"yarn.io/gpu","value":"2000"}}"#,
        r#"{"entry":[{"key":"yarn.io/gpu","value":4000},{"key":"yarn.io/fpga","value":"5"}]}"#,
        r#"{"memory-mb":1,"yarn.io/gpu":8000,"acme.example/tpu":3}"#,
    ];
    for map in maps {
        let totals = format!(
            r#""preemptedVcoreSeconds":1000,"preemptedResourceSecondsMap":{map},"resourceSecondsMap":{map}"#
        );
        canned(
            &server,
            &daemon,
            format!(r#"{{"apps":{{"app":[{{"id":"a","state":"RUNNING",{totals}}}]}}}}"#),
        );
    }
    let (scrape, others) =
        (daemon.scrape(), [("gpu", 8000.0), ("fpga", 5.0), ("acme.example/tpu", 3.0)]);
    assert_sums(&scrape, LOST, &["resource"], others.into_iter().chain([("cpu", 1000.0)]));
    assert_sums(&scrape, "sched_ended_resource_seconds_total", &["resource"], others);
}

#[test]
fn the_api_is_found_behind_knox_and_wherever_the_url_says_that_it_is() {
    let knox = "/gateway/default/resourcemanager";
    for (given, root) in [
        (knox.to_owned(), knox),
        (format!("{knox}/v1/cluster/apps"), knox),
        ("/rm/v1/cluster/".to_owned(), "/rm"),
        ("/resourcemanager".to_owned(), "/resourcemanager/ws"),
        ("/ws/v1/cluster/apps".to_owned(), "/ws"),
        ("/ws".to_owned(), "/ws"),
    ] {
        let mut mock = Mock::plain();
        mock.serve(|_, reply| reply.send(200, r#"{"apps":null}"#));
        let daemon = Setup::new().flag("--source.yarn", format!("{}{given}", mock.url)).start();
        wait_for_some(&daemon, "yarn", "source_up");
        assert_eq!(mock.requests()[0].path, format!("{root}/v1/cluster/apps"), "{given}");
    }
}

#[test]
fn victims_of_a_version_that_tells_no_loss_are_uncosted() {
    let (server, daemon) = Server::<Yarn>::start(Setup::new());
    server.scheduler.set(1, json!({"numNonAMContainerPreempted": 3, "preemptedVcoreSeconds": null, "preemptedMemorySeconds": null}));
    let scrape = polled(&server, &daemon);
    assert_eq!(scrape.one("sched_preempted_tasks_total"), 3.0);
    assert_eq!(scrape.one("sched_preempted_uncosted_tasks_total"), 3.0);
}

#[test]
fn applications_that_end_between_polls_count_once_and_are_then_left_behind() {
    let (server, daemon) = Server::<Yarn>::start(Setup::new());
    // The third is listed as finished only after one that finished later.
    for (number, end) in [(1, START), (2, START + HOUR), (3, START + HOUR - 600_000)] {
        server.scheduler.set(number, json!({"state": "FINISHED", "finishedTime": end, "numAMContainerPreempted": 1, "preemptedMemorySeconds": 61_440, "memorySeconds": 61_440}));
        polled(&server, &daemon);
    }
    let requests = server.mock.requests();
    assert!(requests[0].parameter("states").is_some(), "the unfinished ones are asked for first");
    let since = requests.iter().rev().find_map(|request| request.parameter("finishedTimeBegin"));
    assert!(since.unwrap().parse::<u64>().unwrap() > START);

    // Nor does one that is forgotten count again if it is listed all the same.
    let all: Vec<Value> = server.scheduler.applications.lock().values().cloned().collect();
    let scrape = canned(&server, &daemon, json!({"apps": {"app": all}}));
    expect_victims(&daemon, &[1, 2, 3]);
    assert_eq!(scrape.sum("sched_exporter_source_gaps_total"), 0.0);
}

#[test]
fn an_empty_list_has_three_forms_and_an_application_that_returns_is_not_new() {
    let (server, daemon) = Server::<Yarn>::start(Setup::new());
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
    for empty in [json!(null), json!({}), json!("")] {
        let scrape = canned(&server, &daemon, json!({"apps": empty}));
        assert_eq!(scrape.one(&about("yarn", "source_errors_total")), 0.0);
        assert_eq!(scrape.one(&about("yarn", "source_gaps_total")), 1.0);
    }
    *server.scheduler.canned.lock() = None;
    server.scheduler.preempt(2);
    expect_victims(&daemon, &[1, 2]);
}

#[test]
fn no_active_manager_is_a_failure_and_not_an_empty_baseline() {
    for (status, body) in [(200, "There is no active RM right now."), (200, "{}"), (307, "")] {
        let mut standby = Mock::plain();
        standby.serve(move |_, reply| reply.send(status, body));
        let daemon = Setup::new().flag("--source.yarn", &standby.url).start();
        assert_contains(&expect_failure(&daemon, "yarn"), "active");

        let server = Server::<Yarn>::up(Mock::plain());
        server.scheduler.preempt(1);
        let daemon = daemon.kill().flag("--source.yarn", &server.mock.url).start();
        wait_for_some(&daemon, "yarn", "source_up");
        assert!(!daemon.scrape().has("sched_preempted_tasks_total"));
    }
}

#[test]
fn a_standby_is_asked_when_the_first_manager_is_dead() {
    let (dead, server) = (Mock::plain(), Server::<Yarn>::up(Mock::plain()));
    *server.token.lock() = Some("token-1".into());
    let setup = Setup::new().env("SCHED_EXPORTER_SOURCE_YARN_INTERVAL", "30ms");
    setup.write("token", "token-1");
    let daemon = setup
        .config(&format!(
            "[[source.yarn]]\nurl = {:?}\nstandby-urls = [{:?}]\ntoken-file = 'token'\ninterval = '1h'",
            dead.url, server.mock.url
        ))
        .start();
    wait_for_some(&daemon, "yarn", "source_up");
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
}

#[test]
fn growth_is_dated_by_the_resource_managers_clock() {
    let (server, daemon) = Server::<Yarn>::start(Setup::new().flag("--history.retention", 0));
    let running = json!({"startedTime": START, "elapsedTime": 5000, "numAMContainerPreempted": 1, "vcoreSeconds": 5});
    server.scheduler.set(1, running);
    polled(&server, &daemon);
    assert_eq!(last_preemption(&daemon).0 as u64, START + 5000);
    server
        .scheduler
        .set(1, json!({"state": "FINISHED", "finishedTime": START + HOUR, "vcoreSeconds": 70}));
    polled(&server, &daemon);
    assert_eq!(ended_around(&daemon, (START + HOUR) / 1000, "cpu"), 65.0);
}

#[test]
fn accepted_applications_wait_until_they_run_or_end() {
    let server = Server::<Yarn>::up(Mock::plain());
    let yarn = &server.scheduler;
    let limit =
        format!("Application is not yet activated. Queue's AM resource limit exceeded. {SECRET}");
    yarn.set(
        1,
        json!({"name": "etl", "state": "ACCEPTED", "startedTime": START, "diagnostics": limit}),
    );
    yarn.set(2, json!({"name": "etl", "state": "ACCEPTED", "startedTime": START + HOUR}));
    let daemon = watching::<Yarn>(Setup::new(), &[server.endpoint()]).start();
    polled(&server, &daemon);
    assert_eq!(waiting(&daemon, "etl"), (2, START / 1000));
    let report = job_report(&daemon, "lab", "etl");
    assert_eq!(
        (&report["status"], &report["pending"]["reason"]),
        (&json!("not_placed"), &json!("quota"))
    );

    let setup = daemon.kill();
    yarn.set(1, json!({"state": "RUNNING", "launchTime": START + 2 * HOUR}));
    let daemon = setup.start();
    wait_for_some(&daemon, "yarn", "source_up");
    assert_eq!(waiting(&daemon, "etl"), (1, (START + HOUR) / 1000));

    // A master that failed waits from when that was seen, and not from its submission.
    let seen_from = jiff::Timestamp::now().as_second() as u64 - 1;
    yarn.set(2, json!({"state": "KILLED", "finishedTime": START + 3 * HOUR}));
    yarn.set(1, json!({"state": "ACCEPTED"}));
    polled(&server, &daemon);
    assert!(matches!(waiting(&daemon, "etl"), (1, since) if since >= seen_from));
    yarn.expire();
    polled(&server, &daemon);
    assert_eq!(waiting(&daemon, "etl"), (0, 0));
}
