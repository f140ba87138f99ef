//! What it reads, and how it names what is refused.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::Value;

use super::{COUNTED, Sent, event, events, send, sender};
use crate::support::{Daemon, assert_contains, program, repo, shared};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_form_of_a_file_counts_as_a_post_of_it_does() {
    let lines = std::fs::read_to_string(repo("config/example-events.jsonl")).unwrap();
    let values: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    let posted = Daemon::start();
    let summary = format!("{} events counted", posted.count(&lines));
    let (first, rest) = lines.split_once('\n').unwrap();
    for form in [
        format!("\u{feff}{}", lines.replace('\n', "\r\n\r\n")).into_bytes(),
        lines.replace('\n', "").into_bytes(),
        serde_json::to_vec(&values).unwrap(),
        serde_json::to_vec_pretty(&values).unwrap(),
        values.iter().map(|value| format!("{value:#}\n")).collect::<String>().into_bytes(),
        [gzip(first), gzip(rest)].concat(),
        zstd::encode_all(lines.as_bytes(), 1).unwrap(),
    ] {
        let daemon = Daemon::start();
        assert_eq!(send(&daemon, form).expect(0, &summary).complaints, "");
        assert_eq!(daemon.scrape().of_schedulers(), posted.scrape().of_schedulers());
    }
}

#[test]
fn bad_lines_are_named_and_their_neighbours_counted() {
    let good = event("web");
    let lines: [&[u8]; 10] = [
        good.as_bytes(),
        br#"{"type":"veto","job":"#,
        good.as_bytes(),
        br#"{"type":"slot_validation","job":"web"}"#,
        b"{\"job\":\"caf\xe9\"}",
        b"",
        br#"{"type":"slot_validation","job":"web","outcome":"failed","tennant\u001b":"a"}"#,
        // Good JSON to all but a decoder, so the exporter refuses the whole request.
        br#"{"\ud800":1}"#,
        b"Traceback (most recent call last):",
        good.as_bytes(),
    ];
    let daemon = Daemon::start();
    let sent = send(&daemon, lines.join(&b'\n')).expect(
        1,
        "4 events counted, 5 refused\nRefused lines: 2, 4-5, 8-9\nIgnored fields: tennant\\u{1b}",
    );
    let starts = [
        "events:2: broken JSON: the event is cut short",
        "events:4: slot_validation: outcome is missing",
        "events:5: this is not UTF-8 text",
        "events:8: broken JSON: ",
        "events:9: broken JSON: expected value at column 1, near `Traceback (m`",
    ];
    assert_eq!(sent.complaints.lines().count(), starts.len(), "{sent:#?}");
    for (complaint, start) in sent.complaints.lines().zip(starts) {
        assert!(complaint.starts_with(start), "{sent:#?}");
    }
    assert_eq!(daemon.scrape().sum(COUNTED), 4.0);
}

#[test]
fn every_refused_line_is_named_however_many_a_reply_lists() {
    let daemon = Daemon::start();
    let sent = send(&daemon, (events(99) + "{}\n").repeat(250));
    let named: Vec<usize> = (sent.complaints.lines())
        .map(|line| line.split(':').nth(1).unwrap().parse().unwrap())
        .collect();
    assert_eq!(named, (1..=250).map(|n| 100 * n).collect::<Vec<_>>());
    assert_contains(&sent.summary, "24,750 events counted, 250 refused\nRefused lines: 100, 200, ");
    assert_contains(&sent.summary, ", 10000, and 150 more");
    assert_eq!(daemon.scrape().sum(COUNTED), 24_750.0);
}

#[test]
fn an_event_that_shares_its_line_is_named_by_column() {
    let daemon = Daemon::start();
    let sent = send(&daemon, format!("[[{0}],{0},7]", event("web")));
    let sent = sent.expect(1, "1 event counted, 2 refused\nRefused lines: 1");
    assert_contains(&sent.complaints, "events:1:2: the event is ");
    assert_contains(&sent.complaints, "events:1:122: the event is ");
}

#[test]
fn a_file_that_was_cut_short_says_how_far_it_was_counted() {
    let daemon = Daemon::start();
    let sent = send(&daemon, [&gzip(&events(3))[..], &gzip(&events(3))[..12]].concat());
    let sent = sent.expect(1, "3 events counted\nNot counted: anything from line 4 on");
    assert_contains(&sent.complaints, "cannot read events: ");
}

#[test]
fn a_file_that_is_not_utf8_gets_one_line_with_the_cause() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    };
    let (daemon, plain) = (Daemon::start(), events(50));
    let marked = format!("\u{feff}{plain}");
    for (content, cause) in [
        (utf16(&marked, u16::to_le_bytes), "UTF-16"),
        (utf16(&marked, u16::to_be_bytes), "UTF-16"),
        (utf16(&plain, u16::to_le_bytes), "UTF-16"),
        (zstd::encode_all(&utf16(&plain, u16::to_be_bytes)[..], 1).unwrap(), "UTF-16"),
        (marked.chars().flat_map(|it| u32::from(it).to_le_bytes()).collect(), "UTF-32"),
        (b"PK\x03\x04\n\n\x01\n".to_vec(), "a zip archive"),
    ] {
        let complaints = send(&daemon, content).expect(1, "").complaints;
        assert_eq!(complaints.lines().count(), 1, "{complaints}");
        assert_contains(&complaints, &format!("cannot read events: it is {cause}"));
    }
}

#[test]
fn a_missing_file_is_an_error_and_an_empty_one_is_not() {
    send(&Daemon::start(), "\n").expect(0, "0 events counted");
    let sent = Sent::by(program().args(["send", "no-such-file"])).expect(1, "");
    assert_contains(&sent.complaints, "cannot read no-such-file");
}

#[test]
fn the_daemons_settings_stay_out_of_it() {
    let help = Sent::by(program().args(["send", "--help"])).summary;
    assert_contains(&help, "--url");
    assert!(!help.contains("--web.") && !help.contains("--config."), "{help}");

    let daemon = Daemon::start();
    let mut command = sender(&daemon, events(1));
    command.env("SCHED_EXPORTER_LOG_LEVEL", "loud").env("SCHED_EXPORTER_CONFIG_FILE", "absent");
    Sent::by(&mut command).expect(0, "1 event counted");

    let mut misplaced = program();
    misplaced.env("SCHED_EXPORTER_URL", &daemon.url).args(["--log.level=debug", "send", "-"]);
    assert_contains(&Sent::by(&mut misplaced).expect(1, "").complaints, "are the daemon's");
}

#[test]
#[ignore = "needs the Borg trace in ../shared"]
fn the_borg_trace_counts_once() {
    let (daemon, trace) =
        (Daemon::start(), std::fs::read(shared("borg/events.ndjson.gz")).unwrap());
    send(&daemon, &trace).expect(0, "107,964 events counted");
    send(&daemon, &trace).expect(0, "0 events counted, 107,964 counted before");
    assert_eq!(daemon.scrape().sum("sched_preempted_tasks_total"), 4_338.0);
}
