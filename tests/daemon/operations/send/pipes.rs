//! Pipes, signals and terminals.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{ChildStdin, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use super::proxy::{Cue, Proxy};
use super::{COUNTED, Sent, event, events, sender};
use crate::support::{Daemon, Process, assert_contains, program, wait_for, wait_until};

fn start(url: &str) -> (Process, ChildStdin) {
    let mut command = program();
    command.args(["send", "--url", url, "-"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = Process(command.spawn().unwrap());
    let pipe = process.0.stdin.take().unwrap();
    (process, pipe)
}

fn finish(mut process: Process) -> Sent {
    let code = wait_for("send to end", || process.0.try_wait().unwrap()).code();
    let summary = std::io::read_to_string(process.0.stdout.take().unwrap()).unwrap();
    let complaints = std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap();
    Sent { code, summary, complaints }
}

#[test]
fn a_slow_pipe_is_flushed_as_it_goes() {
    let daemon = Daemon::start();
    let (process, mut pipe) = start(&daemon.url);
    let event = event("web");
    let (start, end) = event.split_at(20);
    let writes = [format!("{event}\n{start}"), end.into(), format!("[{event}")];
    for (counted, text) in (1..).zip(writes) {
        pipe.write_all(text.as_bytes()).unwrap();
        daemon.wait_for_sum(COUNTED, counted.into());
    }
    pipe.write_all(b"]").unwrap();
    drop(pipe);
    assert_eq!(finish(process).expect(0, "3 events counted").complaints, "");
}

#[test]
fn ctrl_c_says_where_to_go_on() {
    let daemon = Daemon::start();
    let (process, mut pipe) = start(&daemon.url);
    pipe.write_all((events(2) + "{\"type\":").as_bytes()).unwrap();
    daemon.wait_for_sum(COUNTED, 2.0);
    kill_process(Pid::from_child(&process.0), Signal::INT).unwrap();
    let sent = finish(process).expect(1, "2 events counted\nNot counted: anything from line 3 on");
    assert_contains(&sent.complaints, "interrupted");
}

#[test]
fn ctrl_c_owns_up_to_a_request_with_no_answer() {
    let daemon = Daemon::start();
    let proxy = Proxy::start(&daemon, |_, _| Cue::Stall);
    let (process, mut pipe) = start(&proxy.url);
    pipe.write_all(events(1).as_bytes()).unwrap();
    wait_until("the request", || proxy.keys().len() == 1);
    for signal in [Signal::INT, Signal::TERM] {
        kill_process(Pid::from_child(&process.0), signal).unwrap();
    }
    let sent = finish(process);
    assert_eq!(sent.code, Some(1));
    assert_contains(&sent.summary, "Perhaps counted, as no answer came: from line 1 to line 1");
}

#[test]
fn memory_does_not_grow_with_a_line() {
    let daemon = Daemon::start();
    let (process, mut pipe) = start(&daemon.url);
    let megabyte = vec![b'x'; 1 << 20];
    for _ in 0..200 {
        pipe.write_all(&megabyte).unwrap();
    }
    pipe.write_all(format!("\n{}", events(1)).as_bytes()).unwrap();
    daemon.wait_for_sum(COUNTED, 1.0);
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.0.id())).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    assert!(peak.parse::<u64>().unwrap() < 64 << 10, "{peak} kB");
    drop(pipe);
    finish(process).expect(1, "1 event counted, 1 refused\nRefused lines: 1");
}

#[test]
fn a_terminal_shows_progress() {
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&terminal).unwrap();
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let stderr = ioctl_tiocgptpeer(&terminal, flags).unwrap();
    let daemon = Daemon::start();
    let sent = Sent::by(sender(&daemon, events(3)).env("TERM", "xterm").stderr(stderr));
    sent.expect(0, "3 events counted");
    let mut screen = Vec::new();
    // It ends in an error, once the other side has closed.
    let _ = File::from(terminal).read_to_end(&mut screen);
    assert_contains(&String::from_utf8_lossy(&screen), "0%  0 events counted");
}
