//! Large, slow and stalled clients hold up no one else.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::events::{VALIDATIONS, lines, validation};
use crate::support::{Daemon, Setup, assert_contains, wait_until};

const MIB: usize = 1 << 20;
const HELD_BYTES: &str = "sched_exporter_request_memory_bytes";

fn connect(daemon: &Daemon, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(daemon.address()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

fn start_post(daemon: &Daemon, headers: &str, length: usize) -> TcpStream {
    connect(
        daemon,
        &format!(
            "POST /api/v1/events HTTP/1.1\r\nHost: x\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n"
        ),
    )
}

/// Like many clients, it sends all of its body before it looks for a reply.
fn post_whole(daemon: &Daemon, headers: &str, body: &[u8]) -> String {
    let mut stream = start_post(daemon, headers, body.len());
    stream.write_all(body).unwrap();
    std::io::read_to_string(stream).unwrap()
}

#[test]
fn a_client_that_is_refused_early_still_gets_its_reply() {
    assert_contains(&post_whole(&Daemon::start(), "", &vec![b' '; 65 * MIB]), "HTTP/1.1 413");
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
fn senders_that_stall_with_all_the_memory_that_they_can_get_leave_room_for_small_posts() {
    let daemon = Daemon::start();
    let stalled = [(); 6].map(|()| {
        let mut stream = start_post(&daemon, "", 64 * MIB);
        stream.write_all(&vec![b' '; 59 * MIB]).unwrap();
        stream
    });
    let refusal = post_whole(&daemon, "", &vec![b' '; 64 * MIB]);
    assert_contains(&refusal, "HTTP/1.1 503");
    assert_contains(&refusal, "retry-after: 1");
    assert_eq!(daemon.count(lines((0..1000).map(validation))), 1000);
    drop(stalled);
    daemon.wait_for_sum(HELD_BYTES, 0.0);
}

#[test]
fn a_scraper_that_stops_reading_is_dropped_and_holds_up_nothing() {
    let daemon = Setup::new().flag("--web.timeout", "2s").flag("--log.level", "debug").start();
    daemon.count(lines((0..40_000).map(|job| validation(format!("{job:0>400}")))));
    let mut stalled = connect(&daemon, "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n");
    stalled.read_exact(&mut [0; 100]).unwrap();
    assert_eq!(daemon.count(validation("new")), 1);
    daemon.wait_for_log("error writing a body");
    let mut rest = Vec::new();
    let _ = stalled.read_to_end(&mut rest);
    assert!(rest.len() < 16_000_000, "the whole scrape was kept for it");
}

#[test]
fn many_scrapers_that_stop_reading_do_not_shut_out_the_next() {
    let daemon = Daemon::start();
    daemon.count(lines((0..40_000).map(|job| validation(format!("{job:0>200}")))));
    let _stalled = [(); 70].map(|()| {
        let mut stream = connect(&daemon, "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n");
        stream.read_exact(&mut [0; 100]).unwrap();
        stream
    });
    assert_eq!(daemon.scrape().sum(VALIDATIONS), 40_000.0);
}

#[test]
#[ignore = "needs to open more than 4,096 files"]
fn at_the_limit_an_idle_connection_makes_way_for_a_new_one() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let daemon = Setup::new().flag("--web.timeout", "1h").start();
    let mut idle: Vec<_> = (0..4200).map(|_| connect(&daemon, "")).collect();
    assert_eq!(daemon.count(validation("j")), 1);
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}

#[test]
#[ignore = "posts ten gigabytes, which takes minutes without --release"]
fn fifty_of_the_largest_bodies_at_once_get_answers_within_the_stated_memory() {
    let event = format!("{}\n", validation("j"));
    let events = 64 * MIB / event.len();
    let plain = event.repeat(events).into_bytes();
    let mut wide_window = zstd::Encoder::new(Vec::new(), 1).unwrap();
    wide_window.window_log(27).unwrap();
    wide_window.write_all(&plain).unwrap();
    let dense = format!(
        r#"{{"type":"preemption","victims":[{}{{"job":1}}]}}"#,
        r#"{"job":1},"#.repeat(99_999)
    )
    .repeat(67);

    let escaped = format!(r#"{{"job":"\n{}"}}"#, "x".repeat(64 * MIB - 12));

    let daemon = Daemon::start();
    // Fills the table and the memory of ids first.
    for batch in 0..10 {
        daemon.count(lines((batch * 200_000..(batch + 1) * 200_000).map(|id| {
            let names = format!(r#""tenant":{},"job":{}"#, id % 20, id % 60_000);
            format!(r#"{{"type":"preemption","id":{id},{names},"victims":[{{{names}}}]}}"#)
        })));
    }
    let mut counted = 0;
    for (headers, body, events) in [
        ("", plain, events),
        ("Content-Encoding: zstd\r\n", wide_window.finish().unwrap(), events),
        ("", dense.into_bytes(), 0),
        ("", escaped.into_bytes(), 0),
    ] {
        let replies = thread::scope(|scope| {
            [(); 50]
                .map(|()| scope.spawn(|| post_whole(&daemon, headers, &body)))
                .map(|post| post.join().unwrap())
        });
        let with =
            |status: &str| replies.iter().filter(|reply| reply[9..].starts_with(status)).count();
        assert_eq!(
            with("200") + with("503") + if events == 0 { with("413") + with("400") } else { 0 },
            50,
            "{replies:?}"
        );
        assert!(events == 0 || with("200") > 0, "none got through");
        counted += with("200") * events;
        println!("peak memory so far: {} MB", daemon.peak_memory() / 1_000_000);
    }
    assert_eq!(daemon.scrape().sum(VALIDATIONS), counted as f64);
    assert!(daemon.peak_memory() < 512_000_000);
}
