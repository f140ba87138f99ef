//! Connections that are idle or too many are closed, and those at work are not.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};

use crate::support::events::{lines, validation};
use crate::support::socket::{HELD_BYTES, connect, post_whole, start_post};
use crate::support::{Daemon, Setup, assert_contains, wait_until};

const MIB: usize = 1 << 20;

/// Makes one request, and leaves the connection open.
fn is_answered(stream: &mut TcpStream) -> bool {
    let _ = stream.write_all(b"GET /-/healthy HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let (mut reply, mut piece) = (Vec::new(), [0; 256]);
    while !reply.ends_with(b"healthy\n") {
        let Ok(length @ 1..) = stream.read(&mut piece) else { return false };
        reply.extend(&piece[..length]);
    }
    true
}

fn is_closed(stream: &mut TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    matches!(stream.read(&mut [0]), Ok(0))
}

#[test]
fn idle_connections_and_stalled_senders_are_closed_while_others_are_served() {
    let daemon = Setup::new().flag("--web.timeout", "2s").start();
    let silent: Vec<_> = (0..100)
        .flat_map(|_| [connect(&daemon, ""), connect(&daemon, "POST /api/v1/ev")])
        .collect();
    let stalled: Vec<_> = (0..100).map(|_| start_post(&daemon, "", 64 * MIB)).collect();
    let mut trickle = start_post(&daemon, "", 64 * MIB);
    trickle.write_all(&vec![b' '; 20 * MIB]).unwrap();
    assert_eq!(daemon.count(lines((0..20_000).map(validation))), 20_000);

    wait_until("the trickle to be cut off", || trickle.write_all(b" ").is_err());
    for stream in silent {
        assert_eq!(std::io::read_to_string(stream).unwrap(), "");
    }
    for stream in stalled {
        assert_contains(&std::io::read_to_string(stream).unwrap(), "HTTP/1.1 408");
    }
    daemon.wait_for_sum(HELD_BYTES, 0.0);
}

#[test]
fn a_connection_in_use_outlives_a_newer_one_that_is_no_longer_used() {
    let daemon = Setup::new().flag("--web.timeout", "3s").start();
    let [mut used, mut left] = [(); 2].map(|()| connect(&daemon, ""));
    assert!(is_answered(&mut left));
    wait_until("the idle one to be closed", || {
        assert!(is_answered(&mut used));
        is_closed(&mut left)
    });
    assert!(is_answered(&mut used));
}

/// Opens so many idle connections in the middle of an upload, and returns them.
fn crowd_an_upload(daemon: &Daemon, idle: usize) -> Vec<TcpStream> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let body = lines((0..100).map(validation));
    let mut upload = start_post(daemon, "", body.len());
    upload.write_all(&body.as_bytes()[..100]).unwrap();
    wait_until("the upload to begin", || daemon.scrape().sum(HELD_BYTES) > 0.0);

    let mut idle: Vec<_> = (0..idle).map(|_| connect(daemon, "")).collect();
    assert_contains(&post_whole(daemon, "", body.as_bytes()), "HTTP/1.1 200");
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0, "the oldest idle connection is closed");
    upload.write_all(&body.as_bytes()[100..]).unwrap();
    assert_contains(&std::io::read_to_string(upload).unwrap(), r#""accepted":100"#);
    idle
}

#[test]
#[ignore = "needs to open more than 4,096 files"]
fn at_the_limit_idle_connections_make_way_and_an_upload_goes_on() {
    crowd_an_upload(&Daemon::start(), 4100);
}

fn start_with_files(files: usize) -> Daemon {
    let (setup, mut command) = (Setup::new(), Command::new("sh"));
    let inner = setup.command();
    command.args(["-c", &format!(r#"ulimit -n {files} && exec "$@""#), "-"]).env_clear();
    command.arg(inner.get_program()).args(inner.get_args()).current_dir(setup.folder());
    setup.try_start_with(command).unwrap()
}

#[test]
#[ignore = "needs to open more than 1,024 files"]
fn under_a_low_limit_on_files_idle_connections_leave_some_for_the_store() {
    let daemon = start_with_files(1024);
    let _idle = crowd_an_upload(&daemon, 1100);
    let open = std::fs::read_dir(format!("/proc/{}/fd", daemon.pid())).unwrap().count();
    assert!(open < 1024 - 200, "{open} files are open");
    let report = "GET /api/v1/preemptions HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    assert_contains(&std::io::read_to_string(connect(&daemon, report)).unwrap(), "HTTP/1.1 200");
    assert!(!daemon.log().contains("cannot accept"), "{}", daemon.log());
}

#[test]
fn when_stalled_senders_take_every_place_one_makes_way() {
    let daemon = start_with_files(128);
    let mut stalled: Vec<_> = (0..100).map(|_| start_post(&daemon, "", 1000)).collect();
    assert_eq!(daemon.count(validation("j")), 1);
    assert!(stalled.iter_mut().any(is_closed), "the post had to wait for their timeout");
}

#[test]
fn a_stop_reaches_the_connections_while_another_waits_for_a_place() {
    let mut daemon = start_with_files(128);
    let mut open = Vec::from_iter((0..64).map(|_| connect(&daemon, "")));
    let _waiting = connect(&daemon, "");
    // None is ever idle for long enough to make way.
    (0..2).for_each(|_| open.retain_mut(is_answered));
    daemon.signal(Signal::TERM);
    while !open.is_empty() {
        open.retain_mut(is_answered);
    }
    assert!(daemon.wait().success());
    assert!(!daemon.log().contains("gave up"), "{}", daemon.log());
}
