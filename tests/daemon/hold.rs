//! The first increment of a series is visible to `increase()`.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::support::events::{EXAMPLE, VALIDATIONS, validation};
use crate::support::prometheus::{Prometheus, Version};
use crate::support::{Daemon, Setup, wait_for, wait_until};

const HELD: &str = "sched_exporter_held_series";

fn holding(hold: &str) -> Setup {
    Setup::new().flag("--web.new-series-hold", hold)
}

fn wait_for_release(daemon: &Daemon) {
    wait_until("the release", || daemon.scrape_as_prometheus().one(HELD) == 0.0);
}

#[test]
fn scrapers_read_zero_and_everyone_else_the_true_values() {
    let daemon = Daemon::start();
    daemon.count(EXAMPLE);
    for _ in 0..2 {
        let (held, plain) = (daemon.scrape_as_prometheus(), daemon.scrape().of_schedulers());
        let is_gauge = |name: &str| name.starts_with("sched_pending_");
        let gauges = plain.samples.keys().filter(|(name, _)| is_gauge(name)).count();
        assert_eq!(held.one(HELD), (plain.samples.len() - gauges) as f64);
        assert_eq!(plain.one("sched_preemptor_tasks_total"), 2.0);
        let held = held.of_schedulers().samples;
        assert!(held.keys().eq(plain.samples.keys()));
        assert!(held.iter().all(|((name, _), value)| (*value == 0.0) != is_gauge(name)));
    }
}

#[test]
fn the_hold_starts_with_the_first_scraper_and_only_for_the_series_that_it_sees() {
    let daemon = holding("1s").start();
    daemon.count(validation("first"));
    daemon.scrape();
    sleep(Duration::from_millis(1500));
    assert_eq!(daemon.scrape_as_prometheus().one(VALIDATIONS), 0.0);
    daemon.count(validation("first"));
    daemon.count(validation("second"));
    sleep(Duration::from_millis(1500));
    assert_eq!(
        json!(daemon.scrape_as_prometheus().sum_by(VALIDATIONS, &["job_name"])),
        json!({"first": 2.0, "second": 0.0})
    );
}

#[test]
fn the_moment_of_the_first_scrape_survives_a_crash() {
    let daemon = holding("1s").start();
    daemon.count(validation("shown"));
    daemon.scrape_as_prometheus();
    daemon.count(validation("unshown"));
    let setup = daemon.kill();
    sleep(Duration::from_millis(1200));
    let scrape = setup.start().scrape_as_prometheus();
    assert_eq!(
        json!(scrape.sum_by(VALIDATIONS, &["job_name"])),
        json!({"shown": 1.0, "unshown": 0.0})
    );
}

#[test]
fn holds_survive_a_checkpoint() {
    let daemon = holding("100ms").start();
    daemon.count(validation("released"));
    wait_for_release(&daemon);
    let daemon = daemon.kill().flag("--web.new-series-hold", "1h").start();
    daemon.count(validation("held"));
    daemon.scrape_as_prometheus();
    daemon.force_checkpoint();
    let daemon = daemon.crash_and_restart();
    assert_eq!(
        json!(daemon.scrape_as_prometheus().sum_by(VALIDATIONS, &["job_name"])),
        json!({"released": 1.0, "held": 0.0})
    );
}

#[test]
fn a_value_that_scrapers_have_read_is_never_held_again() {
    for first_hold in ["0", "100ms"] {
        let daemon = holding(first_hold).start();
        daemon.count(validation("j"));
        wait_for_release(&daemon);
        assert_eq!(daemon.scrape_as_prometheus().one(VALIDATIONS), 1.0);
        let daemon = daemon.kill().flag("--web.new-series-hold", "1h").start();
        assert_eq!(daemon.scrape_as_prometheus().one(VALIDATIONS), 1.0);
    }
}

#[test]
fn turning_the_hold_off_releases_for_good() {
    let daemon = holding("1h").start();
    daemon.count(validation("j"));
    assert_eq!(daemon.scrape_as_prometheus().one(VALIDATIONS), 0.0);
    let daemon = daemon.kill().flag("--web.new-series-hold", 0).start();
    assert_eq!(daemon.scrape_as_prometheus().one(VALIDATIONS), 1.0);
    let daemon = daemon.kill().flag("--web.new-series-hold", "1h").start();
    assert_eq!(daemon.scrape_as_prometheus().one(VALIDATIONS), 1.0);
}

#[test]
#[ignore = "needs Debian's Prometheus, and the newer ones and vmagent in PEERS"]
fn scrapers_with_different_intervals_all_see_a_jobs_only_preemption() {
    let daemon = holding("6s").start();
    let every = |interval| Prometheus::scraping(interval, daemon.address());
    let servers = [
        Prometheus::start(Version::Oldest, &every("1s")),
        Prometheus::start(Version::Two, &every("3s")),
        Prometheus::start(Version::Three, &every("2s")),
        Prometheus::fed_by_vmagent(&every("2s")),
    ];
    servers.iter().for_each(|server| wait_until("a scrape", || server.value("up") == Some(1.0)));
    daemon.count(json!({"type": "preemption", "job": "web", "victims": [{"job": "once", "runtime_seconds": 9}]}));

    for (server, name) in servers.iter().flat_map(|server| {
        ["sched_preempted_tasks_total", "sched_preempted_runtime_seconds_count"]
            .map(|name| (server, name))
    }) {
        wait_for("the true value", || server.value(name).filter(|value| *value > 0.0));
        let stored = server.query(&format!("{name}[5m]"));
        let mut values: Vec<_> =
            stored[0]["values"].as_array().unwrap().iter().map(|sample| &sample[1]).collect();
        values.dedup();
        assert_eq!(values, ["0", "1"]);
        assert!(server.value(&format!("sum(increase({name}[5m]))")).unwrap() >= 1.0);
    }
}
