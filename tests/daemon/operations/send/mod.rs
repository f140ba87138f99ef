//! The commands that talk to an exporter, against the real daemon.

mod access;
mod formats;
mod import;
mod pipes;
mod proxy;
mod report;
mod retries;

use std::process::{Command, Output};

use crate::support::{Daemon, program};

const COUNTED: &str = "sched_slot_validations_total";

fn event(job: impl std::fmt::Display) -> String {
    format!(r#"{{"type":"slot_validation","job":"{job}","outcome":"success"}}"#)
}

/// As JSON Lines, with no ids.
fn events(count: usize) -> String {
    (event("web") + "\n").repeat(count)
}

#[derive(Debug)]
struct Sent {
    code: Option<i32>,
    summary: String,
    complaints: String,
}

impl Sent {
    fn by(command: &mut Command) -> Sent {
        command.output().unwrap().into()
    }

    #[track_caller]
    fn expect(self, code: i32, summary: &str) -> Sent {
        assert_eq!((self.code, self.summary.trim_end()), (Some(code), summary), "{self:#?}");
        self
    }
}

impl From<Output> for Sent {
    fn from(output: Output) -> Sent {
        let [summary, complaints] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Sent { code: output.status.code(), summary, complaints }
    }
}

/// Sends a file named `events` from the daemon's folder, to the daemon unless `--url` is added.
fn sender(daemon: &Daemon, content: impl AsRef<[u8]>) -> Command {
    daemon.setup.write("events", content);
    let mut command = program();
    command.current_dir(daemon.setup.folder()).env("SCHED_EXPORTER_URL", &daemon.url);
    command.args(["send", "events"]);
    command
}

fn send(daemon: &Daemon, content: impl AsRef<[u8]>) -> Sent {
    Sent::by(&mut sender(daemon, content))
}
