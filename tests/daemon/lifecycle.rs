//! Starting, stopping, logging, and finding the way.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::events::{EXAMPLE, VALIDATIONS, lines, validation};
use crate::support::{Daemon, Response, Setup, assert_contains, program, wait_until};

#[test]
fn sigterm_finishes_the_request_in_flight_and_drops_idle_connections() {
    let mut daemon = Daemon::start();
    let body = validation("j").to_string();
    let [_idle, mut sender] = [(); 2].map(|()| TcpStream::connect(daemon.address()).unwrap());
    let head = format!(
        "POST /api/v1/events HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    sender.write_all(head.as_bytes()).unwrap();
    sender.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    daemon.signal(Signal::TERM);
    daemon.wait_for_log("stopping");
    sender.write_all(body.as_bytes()).unwrap();
    assert_contains(&std::io::read_to_string(sender).unwrap(), r#""accepted":1"#);
    assert!(daemon.wait().success());
    assert!(!daemon.log().contains("gave up"));
    assert_eq!(daemon.setup.start().scrape().one(VALIDATIONS), 1.0);
}

#[test]
fn a_port_in_use_is_one_clear_line() {
    let first = Daemon::start();
    let refusal = Setup::new().flag("--web.listen-address", first.address()).refusal();
    assert_contains(
        &refusal,
        &format!("cannot listen on {}: Address already in use", first.address()),
    );
}

#[test]
fn help_gives_the_defaults_and_version_the_version() {
    let output = |flag| String::from_utf8(program().arg(flag).output().unwrap().stdout).unwrap();
    assert_eq!(output("--version"), format!("sched-exporter {}\n", env!("CARGO_PKG_VERSION")));
    let help = output("--help").split_whitespace().collect::<Vec<_>>().join(" ");
    for default in ["127.0.0.1:10477", "data", "info", "text", "2m", "200000", "24h"] {
        assert_contains(&help, &format!("[default: {default}]"));
    }
    for word in [
        "--config.file",
        "check-config",
        "SCHED_EXPORTER_INGEST_TOKEN",
        "SCHED_EXPORTER_READ_TOKEN",
    ] {
        assert_contains(&help, word);
    }
}

#[test]
fn a_wrong_path_or_method_points_to_the_right_one() {
    let daemon = Daemon::start();
    assert_contains(
        &Response::of(daemon.post_request("/events")).expect(404).error(),
        "POST /api/v1/events",
    );
    let wrong = daemon.get("/api/v1/events").expect(405);
    assert_eq!(wrong.headers["allow"], "POST");
    assert_contains(&wrong.error(), "/api/v1/events does not take GET");
    assert_contains(
        &Response::of(daemon.post_request("/metrics")).expect(405).error(),
        "GET /metrics",
    );
    daemon.get("/-/healthy").expect(200);
    daemon.get("/-/ready").expect(200);
}

#[test]
fn preemptions_are_logged_at_a_bounded_rate_and_the_rest_are_counted() {
    let daemon = Setup::new().flag("--log.format", "json").start();
    daemon.count(EXAMPLE.repeat(500));
    daemon.wait_for_log("not logged");
    let log: Vec<Value> =
        daemon.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let preemptions: Vec<_> = log.iter().filter(|line| line["message"] == "preemption").collect();
    assert_eq!(preemptions.len(), 10);
    assert_eq!(preemptions[0]["preemptor"], "search/frontend");
    assert_eq!(preemptions[0]["victims"], "research/train-llm, analytics/nightly-etl");
    assert_eq!(log.last().unwrap()["count"], 490);
}

#[test]
fn a_name_cannot_forge_a_log_line() {
    let daemon = Daemon::start();
    let name = "x\nERROR forged \u{1b}[31m";
    daemon.count(lines([
        json!({"type": "preemption", "scheduler": name, "job": name, "victims": [{"job": name}]}),
    ]));
    wait_until("the log line", || daemon.log().contains("preemption"));
    assert!(
        daemon.log().lines().count() == 2 && !daemon.log().contains('\u{1b}'),
        "{}",
        daemon.log()
    );
}
