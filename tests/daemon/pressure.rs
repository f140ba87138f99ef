//! Large, slow and stalled clients hold up no one else.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::support::events::{VALIDATIONS, gzip, lines, validation};
use crate::support::socket::{HELD_BYTES, connect, post_whole, start_post};
use crate::support::{Daemon, Setup, assert_contains, wait_until};

const MIB: usize = 1 << 20;

#[test]
fn a_client_that_is_refused_early_still_gets_its_reply() {
    assert_contains(&post_whole(&Daemon::start(), "", &vec![b' '; 65 * MIB]), "HTTP/1.1 413");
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
    assert!(growth < 150_000_000, "it grew by {growth} bytes for replies of {size}");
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
