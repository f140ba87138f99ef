//! A store that cannot write refuses events, goes on serving, and recovers by itself.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::{Resource, Rlimit, Signal, kill_process, prlimit};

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

struct Undo<F: FnMut()>(F);

impl<F: FnMut()> Drop for Undo<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn a_write_that_stops_half_way_counts_nothing() {
    survives(Daemon::start(), "File too large", |daemon| {
        let (pid, current) =
            (Some(daemon.pid()), Some(daemon.setup.newest_file().1.len() as u64 + 1000));
        let usual = prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
        Undo(move || _ = prlimit(pid, Resource::Fsize, usual))
    });
}

fn run(program: &str, arguments: &[&str], path: &PathBuf) {
    assert!(Command::new(program).args(arguments).arg(path).status().unwrap().success());
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn a_full_disk_counts_nothing_and_can_be_started_on() {
    let setup = Setup::new();
    let (storage, filler) = (setup.storage(), setup.storage().join("filler"));
    std::fs::create_dir(&storage).unwrap();
    run("mount", &["-t", "tmpfs", "-o", "size=1m", "tmpfs"], &storage);
    let _unmount = Undo(|| run("umount", &["--lazy"], &storage));
    let fill = || {
        std::fs::write(&filler, vec![1; 2 << 20]).unwrap_err();
        Undo(|| std::fs::remove_file(&filler).unwrap())
    };
    survives(setup.start(), "No space left on device", |_| fill());

    let _full = fill();
    assert_eq!(setup.start().scrape().sum(VALIDATIONS), 2003.0);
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
