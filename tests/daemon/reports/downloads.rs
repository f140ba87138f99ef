//! CSV, and reports that nobody waits for.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};

use serde_json::{Value, json};

use super::{awkward_names, each, preemption, report, table, with};
use crate::support::{Daemon, Setup, assert_contains, wait_until};

#[test]
fn names_stay_text_and_no_cell_is_a_formula() {
    let daemon = Daemon::start();
    let formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "'quoted"];
    let mut expected: Vec<String> = formulas.iter().map(|name| format!("'{name}")).collect();
    expected.extend(awkward_names());
    expected.sort();
    for name in formulas.map(String::from).into_iter().chain(awkward_names()) {
        let victim = json!({ "tenant": name, "job": name, "task": name, "node": name, "tier": name,
            "resources": { name.as_str(): 1 }, "runtime_seconds": 1 });
        daemon.count(json!({ "type": "preemption", "scheduler": name, "tenant": name, "job": name,
            "tier": name, "cause": name, "victims": [victim] }));
    }
    for route in ["statement?", "losses?by=tenant,node", "preemptions?", "jobs?", "overview?"] {
        let lines = table(&daemon, route);
        let mut tenants: Vec<String> = serde_json::from_value(each(&lines, "/tenant")).unwrap();
        tenants.sort();
        assert_eq!(tenants, expected, "{route}");
        for (column, cell) in
            lines.as_array().unwrap().iter().flat_map(|it| it.as_object().unwrap())
        {
            for text in [column, cell.as_str().unwrap()] {
                assert!(!text.trim_start().starts_with(['=', '+', '-', '@']), "{route}: {text:?}");
            }
        }
    }
}

/// Each decision takes a job's 100 tasks, each from a node of its own.
fn post_victims(daemon: &Daemon, decisions: u32) {
    for batch in (0..decisions).step_by(100) {
        let decision = |number: u32| {
            let victim = |node: u32| {
                format!(
                    r#"{{"job":"j{number}","node":"n{node}","resources":{{"gpu":1}},"runtime_seconds":60}}"#
                )
            };
            let victims = Vec::from_iter((0..100).map(victim)).join(",");
            format!(r#"{{"type":"preemption","job":"p","victims":[{victims}]}}"#)
        };
        daemon.count(Vec::from_iter((batch..batch + 100).map(decision)).join("\n"));
    }
}

#[test]
fn a_download_that_is_not_read_holds_up_nothing_and_stops_when_it_is_abandoned() {
    let daemon = Setup::new().flag("--log.level", "debug").start();
    let name = "x".repeat(500);
    let victims = vec![json!({ "job": name, "tenant": name, "node": name, "tier": name }); 1000];
    let event = json!({ "type": "preemption", "job": name, "tenant": name, "victims": victims });
    (0..8).for_each(|_| assert_eq!(daemon.count(&event), 1));

    let mut stream = TcpStream::connect(daemon.address()).unwrap();
    write!(stream, "GET /api/v1/preemptions?format=csv HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .unwrap();
    stream.read_exact(&mut [0; 1000]).unwrap();
    daemon.count(with(preemption("t/p", "t/v", json!({}), 1), "count", 5));
    assert_eq!(report(&daemon, "statement")["total"]["lost_tasks"], 8005);
    assert_eq!(daemon.scrape().sum("sched_preempted_tasks_total"), 8005.0);
    assert!(!daemon.log().contains("abandoned"));
    drop(stream);
    daemon.wait_for_log("a report was abandoned, and has stopped");
}

/// `CSV_LINES` makes it longer. A release build takes about a minute for ten million.
#[test]
#[ignore = "posts hundreds of thousands of victims"]
fn long_reports_take_flat_memory() {
    let lines: u32 = std::env::var("CSV_LINES").map_or(250_000, |lines| lines.parse().unwrap());
    let daemon = Daemon::start();
    post_victims(&daemon, lines / 100);
    assert_eq!(report(&daemon, "statement")["total"]["lost_tasks"], lines);
    let daemon = daemon.stop().start();
    let count_lines = |route: &str| {
        let request = daemon.get_request(route).timeout(std::time::Duration::from_mins(10));
        BufReader::new(request.send().unwrap()).split(b'\n').map(Result::unwrap).count() as u32
    };

    let before = daemon.peak_memory();
    assert_eq!(count_lines("/api/v1/preemptions?format=csv"), 1 + lines);
    assert!(daemon.peak_memory() < before + (20 << 20), "{before} to {}", daemon.peak_memory());
    // There are more rows than are summed at once.
    assert_eq!(count_lines("/api/v1/losses?by=job,node&resource=gpu&format=csv"), 1 + lines);
    assert!(daemon.peak_memory() < before + (120 << 20), "{before} to {}", daemon.peak_memory());

    assert_eq!(report(&daemon, "losses?by=job,node")["matched"], Value::from(lines));
}

/// The history's writer is held up by an outside lock, so the report waits until it is abandoned.
#[test]
fn a_report_stops_when_its_client_hangs_up_but_a_quick_one_is_answered() {
    let daemon = Daemon::start();
    let ask_and_hang_up = || {
        let mut stream = TcpStream::connect(daemon.address()).unwrap();
        write!(stream, "GET /api/v1/statement HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        std::io::read_to_string(stream).unwrap()
    };
    wait_until("a quick reply", || ask_and_hang_up().starts_with("HTTP/1.1 200"));

    let outsider =
        rusqlite::Connection::open(daemon.setup.storage().join("history.sqlite")).unwrap();
    outsider.execute_batch("BEGIN IMMEDIATE").unwrap();
    daemon.count(preemption("t/p", "t/v", json!({}), 1));
    assert_contains(&ask_and_hang_up(), "so the report was stopped");
}
