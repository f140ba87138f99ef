//! A store that cannot write refuses events, goes on serving, and recovers by itself.

use std::process::{Command, Stdio};

use rustix::process::{Signal, kill_process};

use crate::support::disk::{SmallDisk, Undo, limit_files};
use crate::support::events::{EXAMPLE, VALIDATIONS, lines, validation, with};
use crate::support::{Daemon, Process, Setup, assert_contains, wait_until};

const STORE_UP: &str = "sched_exporter_store_up";

/// `fail` makes the store's writes fail until what it returns is dropped.
fn survives<G>(daemon: Daemon, cause: &str, fail: impl FnOnce(&Daemon) -> G) {
    daemon.count(EXAMPLE);
    daemon.count(validation("old"));
    let before = daemon.scrape().of_schedulers();
    let body = lines(
        (0..2000)
            .map(|id| with(validation(format!("new-{id}")), "id", id))
            .chain([validation("old")]),
    );
    let post = |daemon: &Daemon| daemon.post_with(&[("Idempotency-Key", "k")], body.clone());

    let failure = fail(&daemon);
    for _ in 0..2 {
        let refusal = post(&daemon).expect(503);
        assert_contains(&refusal.error(), cause);
        assert!(refusal.headers.contains_key("retry-after"));
    }
    let scrape = daemon.scrape();
    assert!(scrape.one("sched_exporter_store_errors_total") >= 2.0);
    assert_eq!(scrape.one("sched_exporter_series"), before.samples.len() as f64);
    assert_eq!(scrape.of_schedulers(), before);
    assert_eq!(daemon.scrape_as_prometheus().of_schedulers().samples.len(), before.samples.len());
    daemon.get("/-/healthy").expect(200);
    wait_until("it to be unready", || {
        post(&daemon).status == 503 && daemon.get("/-/ready").status == 503
    });

    drop(failure);
    daemon.wait_for_sum(STORE_UP, 1.0);
    daemon.get("/-/ready").expect(200);
    assert_eq!(post(&daemon).expect(200).json()["accepted"], 2001);
    let after = daemon.scrape().of_schedulers();
    assert_eq!(after.sum(VALIDATIONS), before.sum(VALIDATIONS) + 2001.0);
    assert_eq!(daemon.crash_and_restart().scrape().of_schedulers(), after);
}

#[test]
fn a_write_that_stops_half_way_counts_nothing() {
    survives(Daemon::start(), "File too large", |daemon| {
        limit_files(daemon, daemon.setup.newest_file().1.len() as u64 + 1000)
    });
}

#[test]
fn a_disk_with_room_for_small_writes_and_not_for_a_batch_is_not_ready() {
    let daemon = Daemon::start();
    let limit = limit_files(&daemon, daemon.setup.newest_file().1.len() as u64 + 50_000);
    let batch = lines((0..2000).map(validation));
    daemon.post(&batch).expect(503);
    // Each try at recovering that fails is counted.
    let errors = || daemon.scrape().one("sched_exporter_store_errors_total");
    wait_until("two tries", || {
        let has_tried = errors() >= 3.0;
        assert_contains(&daemon.get("/-/ready").expect(503).text, "the store cannot write");
        has_tried
    });
    drop(limit);
    wait_until("it to be ready", || daemon.get("/-/ready").status == 200);
    assert_eq!(daemon.count(&batch), 2000);
}

#[test]
fn a_store_whose_folder_is_removed_refuses_events_and_says_why() {
    let daemon = Daemon::start();
    daemon.count(validation("j"));
    std::fs::remove_dir_all(daemon.setup.storage()).unwrap();
    assert_contains(&daemon.post(validation("j")).expect(503).error(), "was removed");
    daemon.wait_for_log("journal-0000000001 was removed or replaced while in use");
    daemon.get("/-/ready").expect(503);
    assert_eq!(daemon.scrape().one(VALIDATIONS), 1.0);
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn a_full_disk_counts_nothing_and_can_be_started_on() {
    let setup = Setup::new();
    let disk = SmallDisk::mount(&setup, "2m");
    survives(setup.start(), "No space left on device", |_| disk.fill());

    let _full = disk.fill();
    assert_eq!(setup.start().scrape().sum(VALIDATIONS), 2003.0);
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn expiry_frees_a_disk_that_filled_during_a_checkpoint() {
    for is_restarted in [false, true] {
        let setup = Setup::new().flag("--limits.job-ttl", if is_restarted { "1h" } else { "8s" });
        // The journal's first file takes just over 4 MiB, so there is no room to write it again.
        let _disk = SmallDisk::mount(&setup, "6500k");
        let mut daemon = setup.start();
        let batch = |round| lines((0..1000).map(|job| validation(format!("{round}-{job:0>200}"))));
        let refused = (0..100).find(|round| daemon.post(batch(*round)).status == 503).unwrap();
        assert_eq!(setup.files().len(), 2, "a checkpoint is under way");
        if is_restarted {
            daemon = daemon.kill().flag("--limits.job-ttl", "1s").start();
        }
        daemon.wait_for_sum(VALIDATIONS, 0.0);
        wait_until("room", || daemon.post(batch(refused)).status == 200);
        let daemon = daemon.kill().flag("--limits.job-ttl", "1h").start();
        assert_eq!(daemon.scrape().sum(VALIDATIONS), 1000.0);
    }
}

/// Also shows that a 200 waits for the sync: were it sent sooner, the failure could not stop it.
#[test]
#[ignore = "needs strace, and the right to trace a process"]
fn a_sync_that_fails_counts_nothing() {
    survives(Daemon::start(), "Input/output error", |daemon| {
        let mut strace = Command::new("strace");
        strace.args([
            "-f",
            "-o",
            "/dev/null",
            "-e",
            "inject=fdatasync:error=EIO",
            "-p",
            &daemon.pid().to_string(),
        ]);
        let mut strace = Process(strace.stderr(Stdio::piped()).spawn().unwrap());
        let mut attached = String::new();
        std::io::BufRead::read_line(
            &mut std::io::BufReader::new(strace.0.stderr.as_mut().unwrap()),
            &mut attached,
        )
        .unwrap();
        assert_contains(&attached, "attached");
        Undo(move || {
            kill_process(rustix::process::Pid::from_child(&strace.0), Signal::TERM).unwrap();
            strace.0.wait().unwrap();
        })
    });
}
