//! `sched-exporter report`.

use serde_json::{Value, json};

use super::Sent;
use crate::support::events::{lines, with};
use crate::support::{Daemon, Response, Setup, assert_contains, program};

const DECEMBER: i64 = 1_764_547_200;

/// `search` takes so many GPUs from a task of `ml` that had run for two hours.
fn preemption(second: i64, node: &str, gpus: u64) -> Value {
    let resources = json!({"gpu": gpus});
    let victim = json!({"tenant": "ml", "job": "train", "node": node, "resources": resources, "runtime_seconds": 7200});
    json!({"type": "preemption", "time": DECEMBER + second, "tenant": "search", "job": "web", "victims": [victim]})
}

fn setup() -> Setup {
    Setup::new().flag("--history.retention", 0)
}

/// The import runs from November to January, so it covers all of December.
fn with_history(setup: Setup, events: impl IntoIterator<Item = Value>) -> Daemon {
    let daemon = setup.start();
    let ends = [preemption(-86_400, "early", 1), preemption(32 * 86_400, "late", 1)];
    let body = lines(events.into_iter().chain(ends));
    Response::of(daemon.post_request("/api/v1/import").body(body)).expect(200);
    daemon
}

fn report(daemon: &Daemon, words: &str) -> Sent {
    Sent::by(program().env("SCHED_EXPORTER_URL", &daemon.url).arg("report").args(words.split(' ')))
}

#[track_caller]
fn printed(daemon: &Daemon, words: &str) -> String {
    let sent = report(daemon, words);
    assert_eq!(sent.code, Some(0), "{sent:#?}");
    sent.summary
}

#[test]
fn each_report_is_a_table_with_its_period_and_its_units() {
    let events = [preemption(0, "n1", 800), preemption(3600, "n2", 200)];
    let daemon = with_history(setup().config("[prices]\ncurrency = 'EUR'\ngpu = 2.10"), events);
    report(&daemon, "statement --window 2025-12").expect(
        0,
        "\
Statement from 2025-12-01 00:00 to 2026-01-01 00:00, UTC

         Lost  Caused       Lost     Caused      Lost    Caused
Tenant  tasks   tasks  GPU-hours  GPU-hours       EUR       EUR
ml          2       0   2,000.00       0.00  4,200.00      0.00
search      0       2       0.00   2,000.00      0.00  4,200.00
Total       2       2   2,000.00   2,000.00  4,200.00  4,200.00",
    );
    report(&daemon, "losses --window 2025-12 --by node,hour --checkpoint-every 90m --limit 1")
        .expect(
            0,
            "\
Losses from 2025-12-01 00:00 to 2026-01-01 00:00, UTC

Node  Hour  GPU-hours  Share  Tasks
n1    0        400.00  80.0%      1

In all: 500.00 GPU-hours and 2 tasks.
That is 25.0% of the 2,000.00 GPU-hours that were lost without the what-ifs.
These are 1 of 2. Use --limit all for the rest.",
        );
    report(&daemon, "preemptions --window 2025-12-01 --tz Europe/Berlin --victim-tenant ml")
        .expect(
            0,
            "\
Preemptions from 2025-12-01 00:00 to 2025-12-02 00:00, Europe/Berlin

Time                 Preemptor   Victim    Node  Cause     Ran  Lost GPU-hours
2025-12-01 02:00:00  search/web  ml/train  n2    priority  2 h          400.00
2025-12-01 01:00:00  search/web  ml/train  n1    priority  2 h        1,600.00",
        );
    report(&daemon, "jobs --from 2025-12-01 --to 2025-12-02 --sort caused").expect(
        0,
        "\
Jobs from 2025-12-01 00:00 to 2025-12-02 00:00, UTC

                    Lost   Lost     Caused  Caused
Tenant  Job    GPU-hours  tasks  GPU-hours   tasks  Vetoes  Status
search  web         0.00      0   2,000.00       2       -  unknown
ml      train   2,000.00      2       0.00       0       -  unknown",
    );
}

#[test]
fn pending_lists_the_longest_wait_first() {
    let daemon = Daemon::start();
    report(&daemon, "pending").expect(0, "No job is known to be waiting.");
    let waits = |job: &str, tasks: u32, hours: i64| {
        let since = jiff::Timestamp::now().as_second() - 3600 * hours;
        json!({"type": "pending", "job": job, "tasks": tasks, "since": since, "reason": "quota"})
    };
    daemon.count(lines([waits("short", 1200, 2), waits("long", 3, 5), waits("done", 0, 9)]));
    let table = printed(&daemon, "pending");
    let rows =
        Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    let starts = ["Job Tasks Waiting Reason Why", "long 3 5 h quota ", "short 1,200 2 h quota "];
    assert!(
        rows.len() == 3 && rows.iter().zip(starts).all(|(row, start)| row.starts_with(start)),
        "{table}"
    );
}

#[test]
fn csv_and_json_are_the_routes_own() {
    let daemon = with_history(setup(), [preemption(0, "n1", 8), preemption(1, "n2", 2)]);
    for (name, flags, query) in [
        ("statement", "", ""),
        ("losses", " --by node", "&by=node"),
        ("preemptions", " --node n2", "&node=n2"),
        ("jobs", " --search TRA", "&search=TRA"),
    ] {
        let route =
            |format| daemon.get(&format!("/api/v1/{name}?window=2025-12&format={format}{query}"));
        let command =
            |format| printed(&daemon, &format!("{name} --window 2025-12 --format {format}{flags}"));
        assert_eq!(command("csv"), route("csv").expect(200).text);
        assert_eq!(command("json").parse::<Value>().unwrap(), route("json").json());
    }
}

#[test]
fn a_long_list_is_fetched_page_by_page() {
    let daemon = with_history(setup(), (0..2300).map(|n| preemption(n, &format!("n{n}"), 1)));
    let json = |words: &str| -> Value {
        printed(&daemon, &format!("{words} --window 2025-12 --format json")).parse().unwrap()
    };
    let nodes = |page: &Value| -> Vec<String> {
        let decisions = page["preemptions"].as_array().unwrap().iter();
        decisions.map(|it| it["victims"][0]["node"].as_str().unwrap().into()).collect()
    };
    let newest_first = Vec::from_iter((0..2300).rev().map(|n| format!("n{n}")));
    let first = json("preemptions --limit 1200");
    let rest =
        json(&format!("preemptions --limit all --cursor {}", first["next"].as_str().unwrap()));
    assert_eq!((&nodes(&first)[..], &nodes(&rest)[..]), newest_first.split_at(1200));
    assert_eq!(rest.get("next"), None);
    assert_eq!(json("losses --by node --limit all")["rows"].as_array().unwrap().len(), 2300);
}

#[test]
fn several_urls_add_up_statements_or_print_nothing() {
    let other_tenant = with(preemption(5, "n", 4), "tenant", "ads");
    let events = [preemption(0, "n", 1), preemption(1, "n", 2), other_tenant];
    let (first, second) =
        (with_history(setup(), events[..1].to_vec()), with_history(setup(), events[1..].to_vec()));
    let whole = with_history(setup(), events);
    let both = format!("--url {} --url {}", first.url, second.url);
    for format in ["table", "csv", "json"] {
        let words = format!("statement --window 2025-12 --format {format}");
        assert_eq!(printed(&whole, &format!("{words} {both}")), printed(&whole, &words));
    }
    report(&whole, &format!("jobs {both}")).expect(2, "");
    let twice = report(&whole, &format!("statement {both} --url {}/", first.url)).expect(2, "");
    assert_contains(&twice.complaints, "given twice");

    let guarded = setup().env("SCHED_EXPORTER_READ_TOKEN", "sesame").start();
    let words = format!("statement {both} --url {}", guarded.url);
    assert_contains(&report(&whole, &words).expect(1, "").complaints, "SCHED_EXPORTER_READ_TOKEN");
    let token = guarded.setup.write("token", "sesame");
    printed(&whole, &format!("{words} --token-file {}", token.display()));
}

#[test]
fn what_is_not_known_is_said_and_names_stay_text() {
    let uncosted =
        with(preemption(0, "n", 1), "victims", json!([{"tenant": "a\u{1b}[2J\nb", "job": "j"}]));
    let daemon = with_history(setup(), [uncosted]);
    let table = printed(&daemon, "statement --from 2025-01-01");
    for part in [r"a\u{1b}[2J\nb", "The work of 1 task is not known", "The history begins at"] {
        assert_contains(&table, part);
    }
    let row = table.lines().find(|line| line.contains("2J")).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace())[1..], ["1", "0", "1", "-", "0.00"]);
    for (name, format) in [("statement", "csv"), ("preemptions", "csv"), ("jobs", "json")] {
        let sent = report(&daemon, &format!("{name} --from 2025-01-01 --format {format}"));
        assert_contains(&sent.complaints, "history");
    }
    assert_contains(&printed(&daemon, "losses --tenant nobody"), "Nothing matches.");
    assert_contains(
        &report(&daemon, "losses --by colour").expect(2, "").complaints,
        "by is \"colour\"",
    );
}
