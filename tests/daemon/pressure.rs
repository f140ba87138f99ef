//! Large, slow and stalled clients hold up no one else.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::support::events::{VALIDATIONS, gzip, lines, validation};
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
            "POST /api/v1/events HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n"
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
    let mut stalled = connect(&daemon, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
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
        let mut stream = connect(&daemon, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
        stream.read_exact(&mut [0; 100]).unwrap();
        stream
    });
    assert_eq!(daemon.scrape().sum(VALIDATIONS), 40_000.0);
}

fn leave_reports_unread(clients: usize) {
    const REPORT: &str = "/api/v1/preemptions?limit=1000";
    let (daemon, name) = (Daemon::start(), "n".repeat(500));
    let victim = json!({"tenant": name, "job": name, "task": name, "tier": name});
    daemon.count(lines(vec![json!({"type": "preemption", "victims": [victim]}); 1000]));
    let size = daemon.get(REPORT).expect(200).text.len();
    assert!(size > 2_000_000, "{size}");
    let before = daemon.peak_memory();

    let request = format!("GET {REPORT} HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let stalled: Vec<_> = (0..clients).map(|_| connect(&daemon, &request)).collect();
    for stream in &stalled {
        stream.peek(&mut [0]).ok();
    }
    assert_eq!(daemon.count(validation("j")), 1);
    assert_eq!(daemon.scrape().sum(VALIDATIONS), 1.0);
    wait_until("a reader to be served", || daemon.get(REPORT).status == 200);
    let growth = daemon.peak_memory() - before;
    assert!(growth < 100_000_000, "it grew by {growth} bytes for replies of {size}");
}

#[test]
fn clients_that_do_not_read_their_reports_neither_fill_memory_nor_shut_out_a_reader() {
    leave_reports_unread(80);
}

#[test]
#[ignore = "makes over a gigabyte of reports"]
fn six_hundred_clients_that_do_not_read_their_reports_take_no_more_memory() {
    leave_reports_unread(600);
}

#[test]
fn large_gzip_bodies_leave_room_for_a_small_post() {
    let (daemon, is_done) = (Daemon::start(), AtomicBool::new(false));
    let large = gzip(format!("{}{}", validation("large"), " ".repeat(1_000_000)));
    let large = [large, gzip(" ".repeat(1_000_000)).repeat(59)].concat();
    let post_large = || post_whole(&daemon, "Content-Encoding: gzip\r\n", &large);
    thread::scope(|scope| {
        let small = scope.spawn(|| {
            let posts = std::iter::repeat_with(|| daemon.post(validation("small")).status);
            posts.take_while(|_| !is_done.load(Relaxed)).collect::<Vec<_>>()
        });
        let senders = [(); 3].map(|()| scope.spawn(|| [(); 2].map(|()| post_large())));
        let replies = senders.map(|sender| sender.join());
        is_done.store(true, Relaxed);
        let statuses = small.join().unwrap();
        assert!(!statuses.is_empty() && statuses.iter().all(|status| *status == 200));
        let mut replies = replies.into_iter().flat_map(Result::unwrap);
        assert!(replies.any(|reply| reply.starts_with("HTTP/1.1 200")), "no large one got through");
    });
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
    let is_cut = |stream: &mut TcpStream| {
        stream.set_nonblocking(true).unwrap();
        matches!(stream.read(&mut [0]), Ok(0))
    };
    assert!(stalled.iter_mut().any(is_cut), "the post had to wait for their timeout");
}

#[test]
#[ignore = "posts gigabytes"]
fn sixteen_senders_of_large_bodies_stay_within_the_stated_memory_on_a_full_store() {
    /// Filling the memories of idempotency keys and of sources' ids would take two million posts
    /// each, so their size is allowed for instead.
    const UNFILLED_BYTES: u64 = 2 * 50_000_000;
    let event = |id: usize| {
        let names = format!(r#""tenant":"{:0>240}","job":"{:0>240}""#, id % 20, id % 100_000);
        let victim = format!(r#"{{{names},"resources":{{"gpu":1}},"runtime_seconds":9}}"#);
        format!(r#"{{"type":"preemption","id":"{id:0>240}",{names},"victims":[{victim}]}}"#)
    };
    let daemon = Daemon::start();
    for batch in 0..20 {
        let ids = batch * 100_000..(batch + 1) * 100_000;
        daemon.count(lines(ids.map(|id| {
            format!(r#"{{"type":"slot_validation","id":{id},"job":"j","outcome":"failed"}}"#)
        })));
        daemon.count(lines((batch * 5000..(batch + 1) * 5000).map(event)));
    }
    assert!(daemon.scrape().sum("sched_exporter_overflow_events_total") > 0.0);
    println!("peak memory when full: {} MB", daemon.peak_memory() / 1_000_000);

    let events = 60_000_000 / event(0).len();
    // The peak comes within the first few posts, and each one more costs seconds.
    let counted = AtomicUsize::new(0);
    let send = |sender: usize| {
        let body = lines((sender * events..(sender + 1) * events).map(|n| event(100_000 + n)));
        for _ in 0..600 {
            if counted.load(Relaxed) >= 5 {
                return;
            }
            let reply = post_whole(&daemon, "", body.as_bytes());
            if reply.starts_with("HTTP/1.1 200") {
                counted.fetch_add(1, Relaxed);
                return assert_contains(&reply, &format!(r#""accepted":{events},"#));
            }
            assert_contains(&reply, "HTTP/1.1 503");
            thread::sleep(Duration::from_secs(1));
        }
        panic!("too few of the posts got through");
    };
    thread::scope(|scope| (0..16).for_each(|sender| _ = scope.spawn(move || send(sender))));
    println!("peak memory: {} MB", daemon.peak_memory() / 1_000_000);
    assert!(daemon.peak_memory() + UNFILLED_BYTES < 512_000_000);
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
