//! The level of what waits: its gauges, its order, its bounds and its life.

use serde_json::{Value, json};

use crate::support::events::{lines, validation, with};
use crate::support::{Daemon, Setup, wait_until};

const TASKS: &str = "sched_pending_tasks";
const SINCE: &str = "sched_pending_since_timestamp_seconds";

fn pending(job: impl ToString, tasks: u32) -> Value {
    json!({"type": "pending", "job": job.to_string(), "tasks": tasks})
}

fn by_job(daemon: &Daemon, gauge: &str) -> Value {
    json!(daemon.scrape_as_prometheus().sum_by(gauge, &["job_name"]))
}

#[test]
fn the_latest_level_by_time_stands_unheld_and_zero_clears_it() {
    let at = |time: u32, tasks| with(pending("j", tasks), "time", 1_700_000_000 + time);
    let daemon = Daemon::start();
    daemon.count(lines([at(20, 4), at(10, 9)]));
    daemon.count(at(30, 2));
    assert_eq!(by_job(&daemon, TASKS), json!({"j": 2.0}));
    assert_eq!(by_job(&daemon, SINCE), json!({"j": 1_700_000_020.0}), "the wait goes on");

    daemon.count(lines([at(40, 7), with(at(40, 3), "since", 1_700_000_035)]));
    daemon.force_checkpoint();
    let daemon = daemon.crash_and_restart();
    assert_eq!(by_job(&daemon, TASKS), json!({"j": 3.0}));
    assert_eq!(by_job(&daemon, SINCE), json!({"j": 1_700_000_035.0}));

    daemon.count(at(50, 0));
    let daemon = daemon.crash_and_restart();
    daemon.count(at(45, 5));
    assert_eq!((by_job(&daemon, TASKS), by_job(&daemon, SINCE)), (json!({}), json!({})));
}

#[test]
fn the_levels_of_jobs_that_a_rule_merges_add_up() {
    let daemon = Setup::new().config("[[rewrite]]\npattern = '-.*'\nreplacement = ''").start();
    let since = |job, tasks, since: u32| with(pending(job, tasks), "since", since);
    daemon.count(lines([since("etl-1", 2, 1_600_000_000), since("etl-2", 3, 1_700_000_000)]));
    assert_eq!(by_job(&daemon, TASKS), json!({"etl": 5.0}));
    assert_eq!(by_job(&daemon, SINCE), json!({"etl": 1_600_000_000.0}));
    daemon.count(pending("etl-1", 0));
    assert_eq!(by_job(&daemon, TASKS), json!({"etl": 3.0}));
    assert_eq!(by_job(&daemon, SINCE), json!({"etl": 1_700_000_000.0}));
}

#[test]
fn past_the_limit_levels_add_up_under_other_and_still_clear() {
    let daemon = Setup::new().flag("--limits.max-series", 1000).start();
    daemon.count(lines((0..1500).map(|job| pending(job, 2))));
    let scrape = daemon.scrape();
    assert_eq!(scrape.sum(TASKS), 3000.0);
    assert!(
        scrape.select(TASKS).count() <= 101
            && scrape.has(r#"sched_pending_tasks{job_name="(other)"}"#)
    );
    assert_eq!(scrape.one("sched_exporter_series"), 2.0 * scrape.select(TASKS).count() as f64);
    daemon.count(lines((0..1500).map(|job| pending(job, 0))));
    assert_eq!(by_job(&daemon, TASKS), json!({}));
    daemon.count(lines((0..500).map(|job| pending(job, 0)).chain([pending("last", 3)])));
    assert_eq!(by_job(&daemon, TASKS), json!({"last": 3.0}), "levels of 0 do not wait");
}

#[test]
fn a_job_that_waits_stays_while_its_scheduler_sends_anything_and_then_leaves() {
    let of = |scheduler: &str, event| with(event, "scheduler", scheduler);
    let daemon = Setup::new().flag("--limits.job-ttl", "2s").start();
    let waiting =
        |scheduler| [validation(scheduler), pending(scheduler, 1)].map(|it| of(scheduler, it));
    daemon.count(lines(["alive", "gone"].into_iter().flat_map(waiting)));
    wait_until("the scheduler that has gone to leave", || {
        daemon.count(of("alive", validation("busy")));
        !daemon.get("/metrics").text.contains("\"gone\"")
    });
    assert_eq!(by_job(&daemon, TASKS), json!({"alive": 1.0}));
    assert!(daemon.scrape().has(r#"sched_slot_validations_total{job_name="alive"}"#));
}
