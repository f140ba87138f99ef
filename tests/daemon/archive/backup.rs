//! `backup`, and starting on what it made.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use serde_json::json;

use super::{admin, complaint, history_file, lost_tasks, page_size, preemption, preemptions};
use crate::support::events::{lines, with};
use crate::support::{Daemon, Setup, assert_contains, wait_until};

#[track_caller]
fn back_up(setup: &Setup, name: &str) -> Setup {
    let output = admin(setup, "backup", &[name]);
    assert!(output.status.success(), "{output:?}");
    setup.clone().flag("--storage.path", name)
}

#[test]
fn a_restored_store_starts_its_series_from_zero_and_keeps_all_else() {
    let daemon = Daemon::start();
    daemon.count(preemptions(5));
    daemon.count(json!({"type": "pending", "job": "w", "tasks": 2}));
    assert!(!daemon.knows_id("before"));
    let (running, stopped) =
        (back_up(&daemon.setup, "running"), back_up(&daemon.stop(), "stopped"));
    for restored in [running, stopped] {
        let daemon = restored.start();
        let series = daemon.scrape().of_schedulers().samples.into_keys().map(|(name, _)| name);
        assert!(series.eq(["sched_pending_since_timestamp_seconds", "sched_pending_tasks"]));
        assert!(daemon.knows_id("before"));
        daemon.count(preemptions(1));
        assert_eq!(daemon.scrape_as_prometheus().one("sched_preempted_tasks_total"), 0.0);
        let daemon = daemon.crash_and_restart();
        assert_eq!(
            (lost_tasks(&daemon), daemon.scrape().one("sched_preempted_tasks_total")),
            (6, 1.0)
        );
    }
}

#[test]
fn a_backup_under_load_has_all_that_was_acknowledged_and_ids_that_match_its_history() {
    const BATCH: u64 = 100;
    let batch = |number: u64| {
        let task = "t".repeat(500);
        lines((0..BATCH).map(|event| with(preemption(&task), "id", number * BATCH + event)))
    };
    let (daemon, sent, is_done) = (Daemon::start(), AtomicU64::new(0), AtomicBool::new(false));
    let backups = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(SeqCst) && sent.load(SeqCst) < 300 {
                daemon.count(batch(sent.load(SeqCst)));
                sent.fetch_add(1, SeqCst);
            }
        });
        // The journal is rewritten at about the 75th batch.
        let backups = [5, 70].map(|after| {
            wait_until("more batches", || sent.load(SeqCst) >= after);
            (sent.load(SeqCst), back_up(&daemon.setup, &format!("after-{after}")))
        });
        is_done.store(true, SeqCst);
        backups
    });
    for (acknowledged, restored) in backups {
        let daemon = restored.start();
        let kept = lost_tasks(&daemon) / BATCH;
        assert!(kept >= acknowledged, "{kept} of {acknowledged} batches");
        assert_eq!([kept - 1, kept].map(|number| daemon.count(batch(number))), [0, BATCH]);
        assert_eq!(lost_tasks(&daemon), (kept + 1) * BATCH);
    }
}

#[test]
fn a_backup_that_cannot_be_whole_is_not_made() {
    assert_contains(&complaint(&admin(&Setup::new(), "backup", &["copy"])), "cannot read data");
    let daemon = Daemon::start();
    daemon.count(preemptions(5));
    let setup = daemon.stop();
    assert_contains(&complaint(&admin(&setup, "backup", &["data"])), "data is not empty");

    let mut history = std::fs::read(history_file(&setup)).unwrap();
    std::fs::copy(history_file(&Daemon::start().stop()), history_file(&setup)).unwrap();
    assert_contains(&complaint(&admin(&setup, "backup", &["copy"])), "do not belong together");
    let size = page_size(&history);
    history.chunks_mut(size).skip(1).for_each(|page| page[size - 6] ^= 4);
    std::fs::write(history_file(&setup), history).unwrap();
    assert_contains(&complaint(&admin(&setup, "backup", &["copy"])), "history.sqlite is damaged");
    assert_eq!(std::fs::read_dir(setup.folder().join("copy")).unwrap().count(), 0);
}
