//! Whatever happens on the way, an event counts once or is reported.

use std::collections::HashSet;

use super::proxy::{Cue, Proxy};
use super::{COUNTED, Sent, event, events, send, sender};
use crate::support::{Daemon, Setup, assert_contains};

fn send_through(proxy: &Proxy, daemon: &Daemon, content: String, flags: &[&str]) -> Sent {
    Sent::by(sender(daemon, content).args(["--url", &proxy.url]).args(flags))
}

#[test]
fn a_batch_counts_once_however_its_tries_fail() {
    let daemon = Daemon::start();
    let proxy = Proxy::start(&daemon, |number, _| match number {
        0 => Cue::Answer("503 Busy\r\nRetry-After: 0"),
        1 => Cue::LoseReply,
        2 => Cue::Answer("502 Bad Gateway"),
        _ => Cue::Forward,
    });
    let sent = send_through(&proxy, &daemon, events(1), &[]);
    let sent = sent.expect(0, "0 events counted, 1 counted before");
    assert_contains(&sent.complaints, "503 Service Unavailable; trying again for up to 1m");
    assert_eq!(proxy.keys(), vec![proxy.keys()[0].clone(); 4]);
    assert_eq!(daemon.scrape().sum(COUNTED), 1.0);
}

#[test]
fn equal_batches_and_equal_runs_are_no_retries() {
    let daemon = Daemon::start();
    for _ in 0..2 {
        send(&daemon, events(25_000)).expect(0, "25,000 events counted");
    }
    assert_eq!(daemon.scrape().sum(COUNTED), 50_000.0);
}

fn with_ids(ids: std::ops::Range<usize>) -> String {
    let line =
        |id| format!(r#"{{"id":{id},"type":"slot_validation","job":"j","outcome":"success"}}"#);
    ids.map(|id| line(id) + "\n").collect()
}

#[test]
#[ignore = "posts four million events"]
fn a_file_with_more_ids_than_are_remembered_by_default_counts_once() {
    let (daemon, file) = (Daemon::start(), with_ids(0..2_020_000));
    send(&daemon, &file).expect(0, "2,020,000 events counted");
    let daemon = daemon.crash_and_restart();
    send(&daemon, &file).expect(0, "0 events counted, 2,020,000 counted before");
    assert_eq!(daemon.scrape().sum(COUNTED), 2_020_000.0);
}

#[test]
fn a_file_with_more_ids_than_are_remembered_counts_once_when_it_has_grown() {
    let daemon = Setup::new().flag("--limits.max-ids", 25_000).start();
    send(&daemon, with_ids(0..60_000)).expect(0, "60,000 events counted");
    send(&daemon, with_ids(0..60_000)).expect(0, "0 events counted, 60,000 counted before");
    send(&daemon, with_ids(0..61_000)).expect(0, "1,000 events counted, 60,000 counted before");
    assert_eq!(daemon.scrape().sum(COUNTED), 61_000.0);
}

#[test]
fn in_a_second_run_only_the_events_with_ids_are_repeats() {
    let (daemon, file) = (Daemon::start(), with_ids(0..2) + &events(3));
    send(&daemon, &file).expect(0, "5 events counted");
    send(&daemon, &file).expect(0, "3 events counted, 2 counted before");
    assert_eq!(daemon.scrape().sum(COUNTED), 8.0);
}

#[test]
fn a_retry_of_a_batch_with_some_ids_is_no_second_run() {
    let daemon = Daemon::start();
    let proxy =
        Proxy::start(&daemon, |number, _| if number == 0 { Cue::LoseReply } else { Cue::Forward });
    send_through(&proxy, &daemon, with_ids(0..2) + &events(3), &[])
        .expect(0, "0 events counted, 5 counted before");
    assert_eq!(daemon.scrape().sum(COUNTED), 5.0);
}

#[test]
fn it_does_not_try_before_it_is_told_to() {
    for head in [
        "503 Busy\r\nRetry-After: 3600",
        "429 Slow Down\r\nRetry-After: Fri, 01 Jan 2100 00:00:00 GMT",
    ] {
        let daemon = Daemon::start();
        let proxy = Proxy::start(&daemon, move |_, _| Cue::Answer(head));
        let sent = send_through(&proxy, &daemon, events(3), &[]);
        assert_eq!(sent.code, Some(1));
        assert_contains(&sent.complaints, "gave up, as --retry-for is 1m");
        assert_eq!(proxy.keys().len(), 1);
    }
}

#[test]
fn giving_up_says_what_is_in_doubt() {
    let daemon = Daemon::start();
    let proxy = Proxy::start(&daemon, |_, _| Cue::Stall);
    let flags = ["--timeout", "200ms", "--retry-for", "500ms"];
    send_through(&proxy, &daemon, events(1), &flags).expect(
        1,
        "0 events counted\n\
         Perhaps counted, as no answer came: from line 1 to line 1\n\
         Not counted: anything from line 2 on",
    );
}

#[test]
fn an_exporter_that_is_down_has_counted_nothing() {
    // Bound, so that no other test takes the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let daemon = Daemon::start();
    let sent = Sent::by(sender(&daemon, events(3)).args(["--url", &url, "--retry-for", "300ms"]));
    let sent = sent.expect(1, "0 events counted\nNot counted: anything from line 1 on");
    assert_contains(&sent.complaints, "Connection refused");
}

#[test]
fn batches_shrink_to_fit_a_proxy() {
    let daemon = Daemon::start();
    let proxy = Proxy::start(&daemon, |_, bytes| match bytes {
        ..400 => Cue::Forward,
        _ => Cue::Answer("413 Too Large"),
    });
    let content = format!("{0}{1}\n{0}", events(10), event("x".repeat(400)));
    let sent = send_through(&proxy, &daemon, content, &[]);
    let sent = sent.expect(1, "20 events counted, 1 refused\nRefused lines: 11");
    assert_contains(&sent.complaints, "events:11: the event is too large");
    assert_eq!(proxy.keys().into_iter().collect::<HashSet<_>>().len(), proxy.keys().len());
    assert_eq!(daemon.scrape().sum(COUNTED), 20.0);
}

#[test]
fn a_server_that_is_no_exporter_is_not_believed() {
    for head in ["200 OK", "302 Found\r\nLocation: /login"] {
        let daemon = Daemon::start();
        let proxy = Proxy::start(&daemon, move |_, _| Cue::Answer(head));
        let sent = send_through(&proxy, &daemon, events(1), &[]);
        let sent = sent.expect(1, "0 events counted\nNot counted: anything from line 1 on");
        assert_contains(&sent.complaints, "check --url");
    }
}
