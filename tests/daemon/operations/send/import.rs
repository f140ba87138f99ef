//! `sched-exporter import`, and its route.

use std::process::Command;

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::Sent;
use crate::support::events::{lines, validation, with};
use crate::support::{Daemon, Response, Setup, assert_contains, program, repo};

const DECEMBER: i64 = 1_764_547_200;

/// Loses two GPU-hours, so many seconds into December 2025.
fn preemption(second: i64) -> Value {
    let victim =
        json!({"tenant": "ml", "job": "v", "resources": {"gpu": 2}, "runtime_seconds": 3600});
    json!({"type": "preemption", "time": DECEMBER + second, "job": "p", "victims": [victim]})
}

fn keeping_all() -> Setup {
    Setup::new().flag("--history.retention", 0)
}

fn importer(daemon: &Daemon, content: impl AsRef<[u8]>) -> Command {
    daemon.setup.write("past", content);
    let mut command = program();
    command.current_dir(daemon.setup.folder()).env("SCHED_EXPORTER_URL", &daemon.url);
    command.args(["import", "past"]);
    command
}

fn import(daemon: &Daemon, content: impl AsRef<[u8]>, flags: &[&str]) -> Sent {
    Sent::by(importer(daemon, content).args(flags))
}

fn statement(daemon: &Daemon) -> Value {
    daemon.get("/api/v1/statement").expect(200).json()["rows"].take()
}

fn lost_tasks(daemon: &Daemon) -> f64 {
    let rows = statement(daemon);
    rows.as_array().unwrap().iter().map(|row| row["lost_tasks"].as_f64().unwrap()).sum()
}

fn sacct(name: &str) -> String {
    std::fs::read_to_string(repo("tests/fixtures/slurm/sacct").join(name)).unwrap()
}

#[test]
fn past_events_reach_the_history_and_not_the_metrics() {
    let daemon = keeping_all().start();
    let file = lines([preemption(0), with(preemption(1), "id", "a"), validation("j")]);
    import(&daemon, file, &[])
        .expect(0, "2 events imported, 1 of types that the history does not keep");
    let daemon = daemon.crash_and_restart();
    let reply = daemon.get("/api/v1/statement?window=2025-12&tenant=ml").expect(200).json();
    assert_eq!(reply["rows"][0]["lost"]["gpu"].as_f64(), Some(4.0 * 3600.0));
    assert_eq!(daemon.scrape().sum("sched_preempted_tasks_total"), 0.0);
}

#[test]
fn equal_lines_each_count_and_no_overlap_counts_twice() {
    let daemon = keeping_all().start();
    // Each second has three equal lines, and the file takes several requests.
    let file = |seconds: std::ops::Range<i64>| {
        Vec::from_iter(seconds.flat_map(|it| [it; 3]).map(preemption))
    };
    import(&daemon, lines(file(0..3000)), &[]).expect(0, "9,000 events imported");
    import(&daemon, lines(file(0..3000)), &[])
        .expect(0, "0 events imported, 9,000 imported before");

    let in_milliseconds =
        |event: Value| with(event.clone(), "time", format!("{}000", event["time"]));
    let resaved = file(2000..3100).into_iter().rev().map(in_milliseconds);
    let resaved =
        format!("{:#}", Value::from_iter(resaved)).replace(r#""gpu": 2"#, r#""gpu": "2""#);
    let resaved = resaved.replace(": 3600", ": 3600.0").replace(r#""type""#, r#""id": "", "type""#);
    import(&daemon, resaved, &[]).expect(0, "300 events imported, 3,000 imported before");
    assert_eq!(lost_tasks(&daemon), 9300.0);
}

#[test]
fn more_equal_lines_than_one_request_holds_all_count_once() {
    let (daemon, file) = (keeping_all().start(), lines([preemption(0)]).repeat(12_000));
    import(&daemon, &file, &[]).expect(0, "12,000 events imported");
    import(&daemon, &file, &[]).expect(0, "0 events imported, 12,000 imported before");
    assert_eq!(lost_tasks(&daemon), 12_000.0);
}

#[test]
fn events_that_were_posted_when_they_happened_are_not_imported_again() {
    let daemon = keeping_all().start();
    let posted = lines([preemption(0), preemption(0), with(preemption(1), "id", "a")]);
    daemon.count(&posted);
    let file = posted + &lines([preemption(0)]);
    import(&daemon, file, &[]).expect(0, "1 event imported, 3 imported before");
    assert_eq!(lost_tasks(&daemon), 4.0);
}

#[test]
fn every_line_that_is_bad_undated_or_too_old_is_named() {
    let daemon = Setup::new().flag("--history.retention", "30d").start();
    let days_ago = |days: i64| {
        with(preemption(0), "time", (Timestamp::now() - (24 * days).hours()).to_string())
    };
    let odd = lines([days_ago(29), with(preemption(0), "time", Value::Null), days_ago(-2)]);
    let file = odd + "{oops\n" + &lines((31..61).map(days_ago));
    let sent =
        import(&daemon, file, &[]).expect(1, "1 event imported, 33 refused\nRefused lines: 2-34");
    for (line, complaint) in (2..).zip(sent.complaints.lines()) {
        assert!(complaint.starts_with(&format!("past:{line}: ")), "{complaint}");
        let cause = match line {
            2 => "time is missing",
            3 => "it must be in the past",
            4 => "broken JSON",
            _ => "older than the history's retention",
        };
        assert_contains(complaint, cause);
    }
    assert_eq!((sent.complaints.lines().count(), lost_tasks(&daemon)), (33, 1.0));
}

#[test]
fn a_dry_run_prints_the_totals_and_the_period_and_imports_nothing() {
    let daemon = keeping_all().start();
    let finished = json!({
        "type": "task_finished", "time": DECEMBER + 86_400, "job": "j", "id": 1,
        "resources": {"gpu": 1, "memory_bytes": 1 << 30}, "runtime_seconds": 1800,
    });
    let uncosted = with(preemption(9), "victims", json!([{"job": "v"}]));
    let events = [with(preemption(0), "count", 3), uncosted, finished.clone(), finished, json!({})];
    import(&daemon, lines(events), &["--dry-run"]).expect(
        1,
        "3 events checked, 1 checked before, 1 refused\n\
         Refused lines: 5\n\
         Period: 2025-12-01T00:00:00Z to 2025-12-02T00:00:00Z\n\
         Preempted tasks: 4, 1 of them with no known cost\n\
         Lost work: 6 GPU-hours\n\
         Ended work: 6.5 GPU-hours, 0.5 memory GiB-hours\n\
         This was a dry run, so nothing was imported.",
    );
    assert_eq!(lost_tasks(&daemon), 0.0);
}

#[test]
fn sacct_gives_the_statement_that_slurms_posts_give_and_adds_nothing_to_them() {
    let (posted, imported) = (keeping_all().start(), keeping_all().start());
    for post in sacct("posts.ndjson").lines() {
        Response::of(posted.post_request("/api/v1/slurm").body(post.to_owned())).expect(200);
    }
    let flags = ["--format", "sacct", "--timezone", "America/New_York"];
    import(&imported, sacct("epoch.txt"), &flags[..2]).expect(0, "12 events imported");
    for daemon in [&posted, &imported] {
        import(daemon, sacct("all-fields.txt"), &flags)
            .expect(0, "0 events imported, 12 imported before");
    }
    assert!(lost_tasks(&posted) > 0.0);
    assert_eq!(statement(&imported), statement(&posted));
}

#[test]
fn an_ambiguous_file_gets_one_line_with_the_cause() {
    let daemon = keeping_all().start();
    let no_cluster = lines(sacct("epoch.txt").lines().map(|line| line.split_once('|').unwrap().1));
    for (file, flags, cause) in [
        (sacct("epoch.txt"), &[][..], "add --format sacct"),
        (sacct("all-fields.txt"), &["--format", "sacct"], "--timezone"),
        (no_cluster.clone(), &["--format", "sacct"], "--scheduler"),
    ] {
        let complaints = import(&daemon, file, flags).expect(1, "").complaints;
        assert!(complaints.lines().count() == 1 && complaints.contains(cause), "{complaints}");
    }
    import(&daemon, "{}", &["--timezone", "UTC"]).expect(2, "");
    import(&daemon, no_cluster, &["--format", "sacct", "--scheduler", "lab"])
        .expect(0, "12 events imported");
}

#[test]
fn the_route_takes_a_token_for_imports_and_the_same_body_twice() {
    let setup =
        keeping_all().config("[[token]]\nfile = 'token'\nroutes = ['import']\nscheduler = 'east'");
    setup.write("token", "sesame");
    let daemon = setup.start();
    let body = lines([preemption(0), preemption(0), with(preemption(1), "scheduler", "west")]);
    let post = || daemon.post_request("/api/v1/import").body(body.clone());
    Response::of(post()).expect(401);
    for expected in [[2, 0, 1], [0, 2, 1]] {
        let reply = Response::of(post().bearer_auth("sesame")).expect(200).json();
        assert_eq!(["accepted", "duplicates", "rejected"].map(|key| reply[key].clone()), expected);
    }
    import(&daemon, lines([preemption(2)]), &["--token-file", "token"])
        .expect(0, "1 event imported");
    assert_eq!(lost_tasks(&daemon), 3.0);
}

#[test]
fn an_event_is_known_again_whatever_the_rules_the_order_of_its_resources_and_its_other_fields() {
    let event = |resources: &str, more: &str| {
        let victim =
            format!(r#"{{"job":"etl-1","runtime_seconds":100,"resources":{{{resources}}}}}"#);
        format!(r#"{{"type":"preemption","time":1750000000,"victims":[{victim}]{more}}}"#)
    };
    let daemon = keeping_all().start();
    daemon.count(event(r#""gpu":1,"cpu":2"#, ""));
    let rules = "[[rewrite]]\npattern = '-1'\nreplacement = ''\n[[checkpoint]]\nevery = '30s'";
    let daemon = daemon.stop().config(rules).start();
    for more in ["", r#","host":"h1""#, r#","count":1,"cause":"Priority""#] {
        import(&daemon, event(r#""cpu":2.0,"gpu":1"#, more), &[]);
        assert_eq!(lost_tasks(&daemon), 1.0, "{more}");
    }
    import(&daemon, event(r#""cpu":1,"gpu":2"#, ""), &[]);
    assert_eq!(lost_tasks(&daemon), 2.0);
}

#[test]
fn an_import_makes_whole_only_the_time_that_it_covers() {
    let daemon = keeping_all().start();
    let at = |time| json!({"type": "preemption", "time": time, "victims": [{"job": "v"}]});
    let is_partial = |query: &str| {
        let statement = daemon.get(&format!("/api/v1/statement?{query}")).expect(200).json();
        statement["period"]["partial"] == true
    };
    import(&daemon, lines(["2025-09-30T00:00:00Z", "2025-11-02T00:00:00Z"].map(at)), &[]);
    let windows = ["to=2025-01-01", "window=2025-10", "window=2025-11", "window=2025-12"];
    assert_eq!(windows.map(is_partial), [true, false, true, true]);
    import(&daemon, lines(["2025-11-02T12:00:00Z", "2025-12-02T00:00:00Z"].map(at)), &[]);
    assert_eq!(windows.map(is_partial), [true, false, false, true]);
}
