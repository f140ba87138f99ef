//! Events are ordered by their own times, and a wrong clock or an outage makes nothing expire.

use serde_json::{Value, json};

use crate::support::events::{VALIDATIONS, lines, validation, with};
use crate::support::{Daemon, Setup, wait_until};

fn placed(job: &str) -> Value {
    json!({"type": "offer_evaluation", "job": job, "outcome": "assigned"})
}

fn vetoed(job: &str) -> Value {
    json!({"type": "veto", "job": job, "vetoes": [{"kind": "maintenance"}]})
}

fn status(daemon: &Daemon, job: &str) -> Value {
    daemon.get(&format!("/api/v1/job?job={job}")).expect(200).json()["status"].take()
}

#[test]
fn a_jobs_status_follows_its_events_times_and_then_their_order() {
    let at = |event, second: u32| with(event, "time", 1_700_000_000 + second);
    let mut daemon = Daemon::start();
    daemon.count(placed("late-veto"));
    daemon.count(at(vetoed("late-veto"), 0));
    daemon.count(lines([placed("one-batch"), vetoed("one-batch")]));
    daemon.count(lines([at(vetoed("tie"), 5), at(placed("tie"), 5), at(vetoed("tie"), 4)]));
    daemon.count(lines([with(vetoed("future"), "time", "2200-01-01T00:00:00Z"), placed("future")]));
    for has_checkpoint in [false, true] {
        if has_checkpoint {
            daemon.force_checkpoint();
        }
        daemon = daemon.crash_and_restart();
        daemon.count(at(placed("one-batch"), 9));
        let statuses = ["late-veto", "one-batch", "tie", "future"].map(|job| status(&daemon, job));
        assert_eq!(statuses, ["placed", "not_placed", "placed", "placed"]);
    }
}

/// The daemon's system clock is off by what [`set_clock`] last said.
fn with_fake_clock() -> Setup {
    let library =
        format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(std::path::Path::new(&library).exists(), "{library} is missing");
    let setup = Setup::new();
    let offset = setup.write("clock", "+0");
    let setup = setup.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", offset.display());
    setup.env("FAKETIME_NO_CACHE", 1).env("FAKETIME_DONT_FAKE_MONOTONIC", 1)
}

fn set_clock(setup: &Setup, offset: &str) {
    std::fs::rename(setup.write("next-clock", offset), setup.folder().join("clock")).unwrap();
}

/// Returns once maintenance has run twice, which each time seals the frames before it.
fn wait_for_maintenance(daemon: &Daemon) {
    for _ in 0..2 {
        let header = || daemon.setup.newest_file().1[..32].to_vec();
        let before = header();
        daemon.count(validation("other"));
        wait_until("a seal", || header() != before);
    }
}

const OLD: &str = r#"sched_slot_validations_total{job_name="old"}"#;

#[test]
#[ignore = "needs libfaketime"]
fn a_clock_that_is_days_ahead_for_a_moment_expires_nothing() {
    let daemon = with_fake_clock().start();
    daemon.count(with(validation("old"), "id", "first"));
    set_clock(&daemon.setup, "+2d");
    wait_for_maintenance(&daemon);
    set_clock(&daemon.setup, "+0");
    let daemon = daemon.crash_and_restart();
    assert!(daemon.knows_id("first"));
    assert_eq!(daemon.scrape().one(OLD), 1.0);
}

#[test]
#[ignore = "needs libfaketime"]
fn a_clock_that_is_years_ahead_deletes_nothing_and_leaves_nothing_stuck() {
    let daemon = with_fake_clock().start();
    daemon.count(json!({"type": "preemption", "victims": [{"job": "kept"}]}));
    let setup = daemon.stop();
    set_clock(&setup, "+2y");
    let daemon = setup.start();
    daemon.count(vetoed("j"));
    wait_for_maintenance(&daemon);
    let setup = daemon.stop();
    set_clock(&setup, "+0");

    let daemon = setup.start();
    daemon.count(placed("j"));
    assert_eq!(status(&daemon, "j"), "placed");
    let listed = daemon.get("/api/v1/preemptions").expect(200).json();
    assert_eq!(listed["preemptions"][0]["victims"][0]["job"], "kept");
    daemon.stop().flag("--limits.job-ttl", "1s").start().wait_for_sum("sched_exporter_series", 0.0);
}

#[test]
#[ignore = "needs libfaketime"]
fn a_start_with_the_clock_years_behind_files_events_under_their_own_times() {
    let setup = with_fake_clock().start().stop();
    set_clock(&setup, "-2y");
    let (daemon, time) = (setup.start(), jiff::Timestamp::now().as_second());
    daemon.count(json!({"type": "preemption", "time": time, "victims": [{"job": "v"}]}));
    set_clock(&setup, "+0");
    let statement = daemon.get("/api/v1/statement?window=1h").expect(200).json();
    assert_eq!(statement["total"]["lost_tasks"], 1);
}

#[test]
#[ignore = "needs libfaketime"]
fn counts_that_no_scraper_saw_outlast_an_outage_of_days() {
    // Only so that the test can outwait it. The job TTL is the default.
    let daemon = with_fake_clock().flag("--web.new-series-hold", "100ms").start();
    daemon.count(validation("old"));
    wait_until("the release", || daemon.scrape_as_prometheus().one(VALIDATIONS) == 1.0);
    daemon.count(with(validation("old"), "id", "unseen"));
    let setup = daemon.stop();
    set_clock(&setup, "+3d");
    let daemon = setup.start();
    wait_for_maintenance(&daemon);
    assert_eq!(daemon.scrape_as_prometheus().one(OLD), 2.0);
    assert!(daemon.knows_id("unseen"));
}
