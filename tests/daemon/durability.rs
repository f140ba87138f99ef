//! What was acknowledged comes back, and what was shown never falls.

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::support::events::{EXAMPLE, VALIDATIONS, lines, validation, with};
use crate::support::store::{ballast, framed, frames};
use crate::support::{Daemon, Scrape, Setup, assert_contains, client, repo, wait_until};

#[test]
fn everything_comes_back_after_a_crash_a_stop_and_a_checkpoint() {
    let mut daemon = Daemon::start();
    let restarts: [fn(Daemon) -> Daemon; 3] =
        [Daemon::crash_and_restart, |daemon| daemon.stop().start(), Daemon::crash_and_restart];
    for (round, restart) in restarts.into_iter().enumerate() {
        daemon.count(EXAMPLE);
        assert!(!daemon.knows_id(round));
        if round == 2 {
            daemon.force_checkpoint();
            daemon.count(EXAMPLE);
        }
        let (before, latest) =
            (daemon.scrape().of_schedulers(), daemon.get("/api/v1/preemptions").expect(200).json());
        daemon = restart(daemon);
        assert_eq!(daemon.scrape().of_schedulers(), before);
        assert_eq!(daemon.get("/api/v1/preemptions").json()["preemptions"], latest["preemptions"]);
        assert!((0..=round).all(|id| daemon.knows_id(id)));
    }
}

/// Posts batches until told to stop, each until it is acknowledged. Returns how many.
fn send_with_retries(url: &RwLock<String>, sender: usize, is_done: &AtomicBool) -> usize {
    let (client, ballast) = (client().build().unwrap(), ballast());
    let mut batches = 0;
    while !is_done.load(Relaxed) {
        let events = (0..100).map(|number| validation((batches * 37 + number) % 5000));
        let (key, body) = match sender {
            0 => (format!("ballast-{batches}"), lines(events) + &ballast),
            1 => (format!("keyed-{batches}"), lines(events)),
            _ => (
                String::new(),
                lines(
                    events
                        .zip(0..)
                        .map(|(event, id)| with(event, "id", format!("{sender}-{batches}-{id}"))),
                ),
            ),
        };
        wait_until("a 200", || {
            let request = client.post(format!("{}/api/v1/events", url.read().unwrap()));
            let response = request.header("Idempotency-Key", &key).body(body.clone()).send();
            response.is_ok_and(|response| response.status() == 200)
        });
        batches += 1;
    }
    batches
}

fn scrape_until_done(url: &RwLock<String>, is_done: &AtomicBool) {
    let (client, mut last) = (client().build().unwrap(), Scrape::parse(""));
    while !is_done.load(Relaxed) {
        let request = client
            .get(format!("{}/metrics", url.read().unwrap()))
            .header("X-Prometheus-Scrape-Timeout-Seconds", "10");
        if let Ok(text) = request.send().and_then(|response| response.text()) {
            let scrape = Scrape::parse(&text).of_schedulers();
            let fallen = last
                .samples
                .iter()
                .find(|(series, value)| scrape.samples.get(*series).is_none_or(|now| now < *value));
            assert_eq!(fallen, None);
            last = scrape;
        }
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn kills_at_random_moments_under_load_leave_the_totals_exact_and_nothing_falls() {
    // An address of its own, so that no other test's daemon can get a port that this one gave up.
    let setup = Setup::new()
        .flag("--web.listen-address", "127.0.9.1:0")
        .flag("--web.new-series-hold", "200ms");
    let mut daemon = setup.start();
    let (url, is_done) = (&RwLock::new(daemon.url.clone()), &AtomicBool::new(false));
    let (daemon, batches) = thread::scope(|scope| {
        let senders =
            [0, 1, 2, 3].map(|sender| scope.spawn(move || send_with_retries(url, sender, is_done)));
        scope.spawn(|| scrape_until_done(url, is_done));
        let killer = scope.spawn(move || {
            let mut random = fastrand::Rng::with_seed(9);
            for kills in 0..300 {
                thread::sleep(Duration::from_millis(random.u64(..250)));
                daemon = daemon.crash_and_restart();
                *url.write().unwrap() = daemon.url.clone();
                if kills >= 15 && !setup.storage().join("journal-0000000001").exists() {
                    return daemon;
                }
            }
            panic!("the load never led to a checkpoint");
        });
        let daemon = killer.join();
        is_done.store(true, Relaxed);
        (daemon.unwrap(), senders.map(|sender| sender.join().unwrap()))
    });
    let scrape = daemon.crash_and_restart().scrape();
    assert_eq!(scrape.sum(VALIDATIONS), 100.0 * batches.iter().sum::<usize>() as f64);
    assert_eq!(scrape.sum("sched_preempted_tasks_total"), 2000.0 * batches[0] as f64);
}

#[test]
fn the_journal_holds_what_is_alive_and_not_all_that_ever_came() {
    let (daemon, ballast) = (Daemon::start(), ballast());
    for _ in 0..40 {
        daemon.count(&ballast);
        // A report waits for the history, after which the victims are no longer alive in the journal.
        daemon.get("/api/v1/preemptions?limit=1").expect(200);
    }
    let setup = daemon.stop();
    let bytes: usize = setup.files().values().map(Vec::len).sum();
    assert!(bytes < 20 << 20, "{bytes} bytes");
    assert_eq!(setup.start().scrape().one("sched_preemptor_decisions_total"), 4000.0);
}

#[test]
fn new_buckets_limits_and_rules_lose_no_counts() {
    let runs = |seconds: &[f64]| {
        lines(
            seconds
                .iter()
                .map(|seconds| json!({"type": "allocation_run", "duration_seconds": seconds})),
        )
    };
    let daemon =
        Setup::new().config("buckets.sched_operation_duration_seconds = [1, 10, 100]").start();
    daemon.count(runs(&[0.5, 2.0, 50.0, 500.0]));
    daemon.count(lines((0..100).map(|run| validation(format!("etl-{run}")))));

    let changed = "limits.max-series = 20\nbuckets.sched_operation_duration_seconds = [5, 10, 1000, inf]\n\
                   [[rewrite]]\npattern = '-.*'\nreplacement = ''";
    let daemon = daemon.kill().config(changed).start();
    daemon.count(runs(&[3.0]));
    daemon.count(validation("etl-1"));
    let scrape = daemon.scrape().of_schedulers();
    let buckets = scrape.sum_by("sched_operation_duration_seconds_bucket", &["le"]);
    assert_eq!(json!(buckets), json!({"5": 2.0, "10": 3.0, "1000": 4.0, "+Inf": 5.0}));
    assert_eq!(scrape.one("sched_operation_duration_seconds_sum"), 555.5);
    assert_eq!((scrape.sum(VALIDATIONS), scrape.select(VALIDATIONS).count()), (101.0, 101));
    assert_eq!(daemon.crash_and_restart().scrape().of_schedulers(), scrape);
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let setup = Setup::new().flag("--limits.job-ttl", 0);
    std::fs::create_dir(setup.storage()).unwrap();
    let fixture = |name: &str| std::fs::read(repo("tests/fixtures/store-1").join(name)).unwrap();
    std::fs::write(
        setup.storage().join("journal-0000000002"),
        zstd::decode_all(&fixture("journal-0000000002.zst")[..]).unwrap(),
    )
    .unwrap();
    let expected = Scrape::parse(&String::from_utf8(fixture("scrape.prom")).unwrap());
    let daemon = setup.start();
    let remembered = daemon.scrape().sum_by("sched_exporter_remembered_ids", &["memory"]);
    assert!(
        remembered["posted_ids"] >= 2.0 && remembered["idempotency_keys"] >= 2.0,
        "{remembered:?}"
    );
    assert_eq!(daemon.scrape().of_schedulers(), expected);
    assert_eq!(
        daemon.get("/api/v1/preemptions").json()["preemptions"][0]["victims"][0]["task"],
        "worker-3"
    );
    let job = daemon.get("/api/v1/job?scheduler=east&tenant=research&job=train-llm").text;
    assert_contains(&job, r#""job":"frontend""#);
    assert_eq!(daemon.scrape_as_prometheus().sum_by(VALIDATIONS, &["job_name"])["unshown"], 0.0);
    assert_eq!(daemon.scrape_as_prometheus().sum_by(VALIDATIONS, &["job_name"])["frontend"], 2.0);
}

/// Changes names in the stored catalogue, as if another version with other metrics had written it.
fn rename_families(setup: &Setup, names: [&str; 2], new_names: [&str; 2]) {
    let (path, file) = setup.newest_file();
    let (header, mut payloads) = frames(&file);
    let stored = |name: &str| [&[name.len() as u8], name.as_bytes()].concat();
    let places = names.map(|name| memchr::memmem::find(&payloads[0], &stored(name)).unwrap());
    for at in [1, 0] {
        payloads[0].splice(places[at]..=places[at] + names[at].len(), stored(new_names[at]));
    }
    std::fs::write(path, framed(header, &payloads)).unwrap();
}

#[test]
fn families_are_known_by_name_and_an_unknown_one_is_never_dropped() {
    let [decisions, tasks] = ["sched_preemptor_decisions_total", "sched_preemptor_tasks_total"];
    let daemon = Daemon::start();
    daemon.count(EXAMPLE);
    let setup = daemon.stop();
    rename_families(&setup, [decisions, tasks], [tasks, decisions]);
    let daemon = setup.start();
    daemon.count(EXAMPLE);
    let scrape = daemon.crash_and_restart().scrape();
    assert_eq!((scrape.one(decisions), scrape.one(tasks)), (2.0 + 1.0, 1.0 + 2.0));

    let unused = "sched_preempted_uncosted_tasks_total";
    rename_families(&setup, [tasks, unused], [tasks, "sched_unused_total"]);
    assert_eq!(setup.start().scrape().one(tasks), 3.0);
    rename_families(&setup, [tasks, decisions], [tasks, "sched_future_total"]);
    assert_contains(
        &setup.refusal(),
        r#"written by a newer sched-exporter: it has the metric "sched_future_total""#,
    );
}
