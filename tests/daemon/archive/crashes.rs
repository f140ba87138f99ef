//! kill -9 in the middle of the history's longer jobs.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{history_file, lost_tasks, preemption};
use crate::support::events::{lines, with};
use crate::support::{Daemon, Process, Scrape, Setup, repo, wait_until};

/// Starts the daemon, and kills it after this long wherever it has got to.
fn run_for(setup: &Setup, time: Duration) {
    let _daemon = Process(setup.command().stderr(Stdio::null()).spawn().unwrap());
    std::thread::sleep(time);
}

fn released_store() -> Setup {
    let setup = Setup::new().flag("--history.retention", 0);
    let journal = std::fs::read(repo("tests/fixtures/store-1/journal-0000000002.zst")).unwrap();
    std::fs::create_dir(setup.storage()).unwrap();
    setup.write("data/journal-0000000002", zstd::decode_all(&journal[..]).unwrap());
    setup
}

fn statement(daemon: &Daemon) -> Value {
    daemon.get("/api/v1/statement").expect(200).json()["rows"].take()
}

#[test]
fn the_released_stores_totals_enter_the_history_once_wherever_its_upgrade_is_killed() {
    let (setup, started) = (released_store(), Instant::now());
    let daemon = setup.start();
    let (rows, upgrade_time) = (statement(&daemon), started.elapsed());
    let released = std::fs::read_to_string(repo("tests/fixtures/store-1/scrape.prom")).unwrap();
    let released = Scrape::parse(&released);
    for row in rows.as_array().unwrap() {
        let of_tenant = |name: &str, more: &str| {
            released.sum(&format!("{name}{{tenant={}{more}}}", row["tenant"]))
        };
        assert_eq!(row["lost_tasks"].as_f64(), Some(of_tenant("sched_preempted_tasks_total", "")));
        let lost = of_tenant("sched_preempted_resource_seconds_total", r#",resource="cpu""#);
        assert_eq!(row["lost"]["cpu"].as_f64().unwrap_or(0.0), lost);
    }
    let total = |side: &str| {
        rows.as_array().unwrap().iter().map(|row| row[side].as_f64().unwrap()).sum::<f64>()
    };
    let tasks = released.sum("sched_preempted_tasks_total");
    assert_eq!((total("lost_tasks"), total("caused_tasks")), (tasks, tasks));

    for tenths in 1..10 {
        let setup = released_store();
        run_for(&setup, upgrade_time * tenths / 10);
        run_for(&setup, upgrade_time * tenths / 10);
        let daemon = setup.start();
        assert_eq!(statement(&daemon), rows, "killed {tenths} tenths of the way");
        assert_eq!(daemon.scrape().of_schedulers(), released);
    }
}

#[test]
fn kills_while_old_rows_are_dropped_leave_just_what_the_retention_keeps() {
    const A_DAY: u64 = 400;
    let now = jiff::Timestamp::now().as_second() as u64;
    // Half a day off the retention's edge, so that none crosses it during the test.
    let aged =
        |number: u64| with(preemption(number), "time", now - 43_200 - 86_400 * (number / A_DAY));
    let daemon = Daemon::start();
    daemon.count(lines((0..60 * A_DAY).map(aged)));
    assert_eq!(lost_tasks(&daemon), 60 * A_DAY);
    let setup = daemon.stop().flag("--history.retention", "10d");
    let rows = || {
        let history = rusqlite::Connection::open(history_file(&setup)).unwrap();
        history.query_row("SELECT count(*) FROM victims", [], |row| row.get::<_, i64>(0)).unwrap()
            as u64
    };

    let mut rows_at_kills = vec![rows()];
    // Days are dropped whole, so one more than the retention may stay.
    while rows() > 11 * A_DAY {
        let (daemon, before) = (setup.start(), rows());
        wait_until("some rows to go", || rows() < before || before <= 11 * A_DAY);
        daemon.kill();
        rows_at_kills.push(rows());
    }
    assert!(rows_at_kills.len() > 2, "no kill came on the way: {rows_at_kills:?}");
    assert_eq!(lost_tasks(&setup.start()), 10 * A_DAY);
    assert_eq!(lost_tasks(&setup.clone().flag("--history.retention", 0).start()), rows());
}
