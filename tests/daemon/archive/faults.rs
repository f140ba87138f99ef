//! No fault of the history loses or doubles a victim, and none passes in silence.

use std::fs;

use rusqlite::Connection;

use super::{HISTORY_UP, copy_files, history_file, lost_tasks, page_size, preemption, preemptions};
use crate::support::disk::SmallDisk;
use crate::support::events::{validation, with};
use crate::support::store::ballast;
use crate::support::{Daemon, Response, Setup, assert_contains, wait_until};

fn stopped_with(count: usize) -> Setup {
    let daemon = Daemon::start();
    daemon.count(preemptions(count));
    daemon.stop()
}

#[test]
fn while_the_history_cannot_be_written_the_journal_keeps_a_bounded_backlog() {
    let daemon = Daemon::start();
    let locker = Connection::open(history_file(&daemon.setup)).unwrap();
    locker.execute_batch("BEGIN IMMEDIATE").unwrap();
    daemon.count(preemptions(3));
    assert_contains(
        &daemon.get("/api/v1/statement").expect(503).error(),
        "another program has locked",
    );
    daemon.wait_for_log("the history cannot be written");
    let scrape = daemon.scrape();
    assert!(
        scrape.one(HISTORY_UP) == 0.0 && scrape.one("sched_exporter_history_lag_seconds") >= 1.0
    );
    daemon.get("/-/ready").expect(200);

    let ballast = ballast();
    let taken = (0..100).take_while(|_| daemon.post(&ballast).status == 200).count() as u64;
    assert!((20..50).contains(&taken), "{taken} MB were taken");
    assert_contains(&daemon.post(preemption(0)).expect(503).error(), "another program has locked");
    assert_contains(&daemon.get("/-/ready").expect(503).text, "wait for the history");
    assert_eq!(daemon.count(validation("of no concern to the history")), 1);

    let daemon = daemon.crash_and_restart();
    drop(locker);
    wait_until("a post to be taken", || daemon.post(preemption(0)).status == 200);
    daemon.get("/-/ready").expect(200);
    daemon.wait_for_sum(HISTORY_UP, 1.0);
    let total = daemon.get("/api/v1/statement").expect(200).json()["total"]["lost_tasks"].take();
    assert_eq!(total, 3 + 2000 * taken + 1);
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn a_full_disk_loses_no_victim_that_was_acknowledged() {
    let setup = Setup::new();
    let disk = SmallDisk::mount(&setup, "8m");
    let daemon = setup.start();
    daemon.count(preemptions(1));
    assert_eq!(lost_tasks(&daemon), 1);
    daemon.count(preemptions(5000));
    let full = disk.fill();
    let taken =
        (0..1000).take_while(|_| daemon.post(preemptions(100)).status == 200).count() as u64;
    daemon.get("/-/ready").expect(503);
    let expected = 5001 + 100 * taken;
    // The history may have had its turn before the disk filled.
    let daemon = daemon.crash_and_restart();
    let report = daemon.get("/api/v1/statement");
    match report.status {
        200 => assert_eq!(report.json()["total"]["lost_tasks"], expected),
        _ => assert_contains(&report.expect(503).error(), "the disk is full"),
    }
    drop(full);
    assert_eq!(lost_tasks(&daemon), expected);
    assert_eq!(daemon.scrape().one("sched_preempted_tasks_total"), expected as f64);
}

#[test]
fn a_long_outside_reader_holds_up_nothing_and_keeps_its_own_view() {
    let daemon = Daemon::start();
    daemon.count(preemptions(10));
    assert_eq!(lost_tasks(&daemon), 10);
    let reader = Connection::open(history_file(&daemon.setup)).unwrap();
    let count = || {
        reader.query_row("SELECT count(*) FROM victims", [], |row| row.get::<_, i64>(0)).unwrap()
    };
    reader.execute_batch("BEGIN").unwrap();
    assert_eq!(count(), 10);
    for round in 1..=5 {
        daemon.count(preemptions(1000));
        assert_eq!(lost_tasks(&daemon), 10 + 1000 * round);
    }
    let daemon = daemon.stop().start();
    assert_eq!((count(), lost_tasks(&daemon)), (10, 5010));
    reader.execute_batch("COMMIT").unwrap();
    assert_eq!(count(), 5010);
}

#[test]
fn a_missing_history_stops_the_start_until_an_operator_gives_it_up() {
    let setup = stopped_with(3);
    fs::write(history_file(&setup), "").unwrap();
    assert_contains(&setup.refusal(), "history.sqlite is missing");
    fs::remove_file(history_file(&setup)).unwrap();
    assert_contains(&setup.refusal(), "create a file named start-new-history");

    let mark = setup.write("data/start-new-history", "");
    let daemon = setup.start();
    daemon.count(preemptions(1));
    assert_eq!((lost_tasks(&daemon), mark.exists()), (1, false));
    assert_eq!(daemon.scrape().one("sched_preempted_tasks_total"), 4.0);
    let period = daemon.get("/api/v1/statement?window=24h").json()["period"].take();
    assert_eq!(period["partial"], true);
}

#[test]
fn a_history_that_is_moved_away_while_in_use_is_caught_up_when_it_is_back() {
    let daemon = stopped_with(3).start();
    let (file, aside) = (history_file(&daemon.setup), daemon.setup.folder().join("aside"));
    fs::rename(&file, &aside).unwrap();
    daemon.count(preemptions(2));
    assert_contains(
        &daemon.get("/api/v1/statement").expect(503).error(),
        "history.sqlite is missing",
    );
    assert_eq!(daemon.scrape().one(HISTORY_UP), 0.0);
    fs::rename(&aside, &file).unwrap();
    assert_eq!(lost_tasks(&daemon), 5);
    assert_eq!(lost_tasks(&daemon.crash_and_restart()), 5);
}

#[test]
fn damage_to_any_page_stops_the_start_or_the_report_and_never_changes_a_figure() {
    let setup = stopped_with(300);
    let (whole, saved) = (fs::read(history_file(&setup)).unwrap(), setup.folder().join("saved"));
    copy_files(&setup.storage(), &saved);
    let paths = ["statement?format=csv", "losses?by=job&format=csv", "preemptions?format=csv"];
    let read = |daemon: &Daemon, path| {
        let response = daemon.get_request(&format!("/api/v1/{path}")).send().ok()?;
        response.error_for_status().and_then(|response| response.text()).ok()
    };
    let daemon = setup.start();
    let right = paths.map(|path| read(&daemon, path).unwrap());
    drop(daemon);

    let (mut refused, mut reported) = (0, 0);
    let size = page_size(&whole);
    for page in 0..whole.len() / size {
        fs::remove_dir_all(setup.storage()).unwrap();
        copy_files(&saved, &setup.storage());
        let mut damaged = whole.clone();
        // SQLite fills a page from its end.
        damaged[size * (page + 1) - 6] ^= 0x04;
        fs::write(history_file(&setup), damaged).unwrap();
        let daemon = match setup.try_start() {
            Ok(daemon) => daemon,
            Err(log) => {
                assert_contains(&log, "history.sqlite is damaged");
                refused += 1;
                continue;
            }
        };
        for (path, right) in paths.into_iter().zip(&right) {
            match read(&daemon, path) {
                Some(report) => assert_eq!(&report, right, "page {page}"),
                None => {
                    daemon.wait_for_log("the history is damaged");
                    assert_eq!(daemon.scrape().one(HISTORY_UP), 0.0);
                    reported += 1;
                }
            }
        }
    }
    assert!(refused > 0 && reported > 0, "{refused} refused, {reported} reported");
}

#[test]
fn a_journal_and_a_history_that_do_not_belong_together_are_refused() {
    let setup = stopped_with(1);
    let now = || (fs::read(history_file(&setup)).unwrap(), setup.newest_file());
    let first = now();
    let daemon = setup.start();
    let past = with(preemption("imported"), "time", jiff::Timestamp::now().as_second() - 3600);
    Response::of(daemon.post_request("/api/v1/import").body(past.to_string())).expect(200);
    daemon.stop();
    let imported = now();
    let daemon = setup.start();
    daemon.count(preemptions(1));
    daemon.stop();
    let last = now();

    let another = fs::read(history_file(&stopped_with(1))).unwrap();
    for (history, (path, journal), problem) in [
        (&another, &last.1, "it is from another store"),
        (&first.0, &imported.1, "it is older"),
        (&imported.0, &last.1, "it is older"),
        (&last.0, &first.1, "it is newer"),
    ] {
        fs::write(history_file(&setup), history).unwrap();
        fs::write(path, journal).unwrap();
        assert_contains(&setup.refusal(), &format!("does not belong with the journal: {problem}"));
    }
    let (path, journal) = last.1;
    fs::remove_file(&path).unwrap();
    assert_contains(&setup.refusal(), "it has a history, and not the journal that belongs with it");
    fs::write(path, journal).unwrap();
    assert_eq!(lost_tasks(&setup.start()), 3);
}
