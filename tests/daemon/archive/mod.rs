//! The journal and the history together: their faults, the upgrade, backups and `forget`.

mod backup;
mod crashes;
mod faults;
mod forget;

use std::path::{Path, PathBuf};
use std::process::Output;

use serde_json::{Value, json};

use crate::support::events::lines;
use crate::support::{Daemon, Setup, program};

const HISTORY_UP: &str = "sched_exporter_history_up";

fn preemption(task: impl ToString) -> Value {
    let victim = json!({"job": "v", "task": task.to_string(), "resources": {"gpu": 2}, "runtime_seconds": 5});
    json!({"type": "preemption", "scheduler": "s", "job": "p", "victims": [victim]})
}

/// With no ids, so that only the outbox keeps them from being filed twice.
fn preemptions(count: usize) -> String {
    lines((0..count).map(preemption))
}

/// All that the history has, by the statement. The list must agree.
#[track_caller]
fn lost_tasks(daemon: &Daemon) -> u64 {
    let total = daemon.get("/api/v1/statement").expect(200).json()["total"]["lost_tasks"].take();
    assert_eq!(daemon.get("/api/v1/preemptions?limit=1").expect(200).json()["matched"], total);
    total.as_u64().unwrap()
}

fn history_file(setup: &Setup) -> PathBuf {
    setup.storage().join("history.sqlite")
}

/// From the header of a SQLite file.
fn page_size(file: &[u8]) -> usize {
    u16::from_be_bytes([file[16], file[17]]).into()
}

/// Runs a command on the setup's storage folder.
fn admin(setup: &Setup, command: &str, arguments: &[&str]) -> Output {
    let mut program = program();
    program.current_dir(setup.folder()).args([command, "--storage.path", "data"]);
    program.args(arguments).output().unwrap()
}

#[track_caller]
fn complaint(output: &Output) -> String {
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr.clone()).unwrap()
}

fn copy_files(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for file in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}
