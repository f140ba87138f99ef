//! Idle series leave.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::support::events::{EXAMPLE, VALIDATIONS, lines, validation, with};
use crate::support::{Setup, wait_until};

const SERIES: &str = "sched_exporter_series";

fn expiring() -> Setup {
    Setup::new().flag("--limits.job-ttl", "1s")
}

#[test]
fn all_idle_series_leave_for_good_with_nobody_asking_and_come_back_as_new() {
    let daemon = expiring().start();
    daemon.count(EXAMPLE);
    daemon.count(lines((0..10_000).map(validation)));
    let series = daemon.scrape().one(SERIES);
    let size = || daemon.setup.newest_file().1.len();
    let before = size();
    wait_until("the store to note the expiry", || size() > before + 20_000);
    daemon.wait_for_sum("sched_exporter_expired_series_total", series);

    let daemon = daemon.kill().flag("--limits.job-ttl", "1h").start();
    assert_eq!(daemon.scrape().of_schedulers().samples.len(), 0);
    daemon.count(validation(7));
    assert_eq!(
        (daemon.scrape().one(VALIDATIONS), daemon.scrape_as_prometheus().one(VALIDATIONS)),
        (1.0, 0.0)
    );
    assert_eq!(
        daemon.crash_and_restart().scrape().one(r#"sched_slot_validations_total{job_name="7"}"#),
        1.0
    );
}

#[test]
fn any_event_keeps_all_of_its_job_but_other_series_leave_one_by_one() {
    let daemon = Setup::new().flag("--limits.job-ttl", "3s").start();
    let sort = |sorter| json!({"type": "sort", "sorter": sorter, "duration_seconds": 0});
    daemon.count(lines([
        with(validation("busy"), "outcome", "failed"),
        validation("idle"),
        sort("idle"),
    ]));
    wait_until("the idle ones to leave", || {
        daemon.count(lines([validation("busy"), sort("busy")]));
        !daemon.get("/metrics").text.contains("\"idle\"")
    });
    let scrape = daemon.scrape();
    assert_eq!(
        scrape.one(r#"sched_slot_validations_total{job_name="busy",outcome="failed"}"#),
        1.0
    );
    assert_eq!(
        scrape.one("sched_sort_duration_seconds_count"),
        scrape.one(r#"sched_slot_validations_total{outcome="success"}"#)
    );
}

#[test]
fn a_series_stays_until_scrapers_have_had_its_true_value() {
    let daemon = expiring().flag("--web.new-series-hold", "4s").start();
    daemon.count(validation("j"));
    let mut readings = Vec::new();
    wait_until("it to leave", || {
        readings
            .push(daemon.scrape_as_prometheus().select(VALIDATIONS).next().map(|(_, value)| value));
        readings.last() == Some(&None)
    });
    readings.dedup();
    assert_eq!(readings, [Some(0.0), Some(1.0), None]);
}

#[test]
fn idle_time_is_kept_across_a_restart_and_zero_means_never() {
    let daemon = Setup::new().flag("--limits.job-ttl", 0).start();
    daemon.count(validation("old"));
    sleep(Duration::from_millis(4100));
    assert_eq!(daemon.scrape().one(SERIES), 1.0);
    // The first round of expiry comes before any post is taken.
    let daemon = daemon.kill().flag("--limits.job-ttl", "3s").start();
    daemon.count(validation("new"));
    assert_eq!(json!(daemon.scrape().sum_by(VALIDATIONS, &["job_name"])), json!({"new": 1.0}));
}

#[test]
fn expiry_gives_the_room_back() {
    let daemon = expiring().flag("--limits.max-series", 200).start();
    daemon.count(lines((0..500).map(validation)));
    daemon.wait_for_sum(SERIES, 0.0);
    let overflowed = daemon.scrape().one("sched_exporter_overflow_events_total");
    daemon.count(lines((500..600).map(validation)));
    assert!(overflowed > 0.0);
    assert_eq!(daemon.scrape().one("sched_exporter_overflow_events_total"), overflowed);
}

#[test]
fn a_job_whose_events_go_to_overflow_is_not_idle() {
    let daemon =
        Setup::new().flag("--limits.job-ttl", "2s").flag("--limits.max-series", 200).start();
    let idle = with(validation("idle"), "tenant", "another");
    daemon.count(lines([validation("busy"), idle]));
    wait_until("the idle job to leave", || {
        daemon.count(lines((0..200).map(validation).chain([with(
            validation("busy"),
            "outcome",
            "failed",
        )])));
        !daemon.get("/metrics").text.contains("\"idle\"")
    });
    assert_eq!(
        daemon.scrape().one(r#"sched_slot_validations_total{job_name="busy",outcome="success"}"#),
        1.0
    );
}

#[test]
fn a_series_that_scrapers_missed_outlasts_a_long_stop() {
    let daemon = expiring().start();
    daemon.count(validation("shown"));
    daemon.scrape_as_prometheus();
    daemon.count(validation("missed"));
    let setup = daemon.stop();
    sleep(Duration::from_millis(2100));
    let daemon = setup.start();
    daemon.count(validation("after the first round of expiry"));
    assert_eq!(daemon.scrape().select(VALIDATIONS).count(), 3);
}
