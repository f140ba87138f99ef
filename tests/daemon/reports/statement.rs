//! `/api/v1/statement`.

use rustix::process::Signal;
use sched_exporter::report::Statement;
use serde_json::{Value, json};

use super::{each, keeping_for_ever, preemption, report, table, with};
use crate::support::{Daemon, Setup, assert_contains};

const PRICES: &str = "[prices]\ncurrency = 'EUR'\ngpu = 2.5\nmemory_bytes = 0.25\n";

/// The lab loses 4 GPU-hours, 16 GiB-hours and 2 CPU-hours to the web, in December in Berlin.
fn december(setup: Setup) -> Daemon {
    let daemon = setup.flag("--history.timezone", "Europe/Berlin").start();
    let held = json!({ "gpu": 2, "cpu": 1, "memory_bytes": 8u64 << 30 });
    daemon.count(json!([
        with(preemption("web/front", "lab/train", held, 7200), "time", "2025-11-30T23:30:00Z"),
        with(preemption("/", "lab/train", json!({}), 60), "time", "2025-12-31T22:59:59.999Z"),
        with(
            preemption("web/front", "lab/train", json!({ "gpu": 1 }), 60),
            "time",
            "2025-12-31T23:00:00Z"
        ),
    ]));
    daemon
}

#[test]
fn a_month_is_billed_by_tenant_in_the_configured_zone() {
    let daemon = december(keeping_for_ever().config(PRICES));
    let statement = report(&daemon, "statement?window=2025-12");
    assert_eq!(each(&statement["rows"], "/tenant"), json!(["(unknown)", "lab", "web"]));
    assert_eq!(each(&statement["rows"], "/lost_cost"), json!([0.0, 14.0, 0.0]));
    assert_eq!(each(&statement["rows"], "/caused_cost"), json!([0.0, 0.0, 14.0]));
    assert_eq!((&statement["currency"], &statement["unpriced"]), (&json!("EUR"), &json!(["cpu"])));
    assert_eq!(statement["has_finished_tasks"], false);
    assert_eq!(
        report(&daemon, "statement?window=2025-12&tz=UTC")["total"]["lost"],
        json!({ "gpu": 60.0 })
    );
    assert_eq!(report(&daemon, "statement?scheduler=west")["rows"], json!([]));

    let csv = daemon.get("/api/v1/statement?window=2025-12&tenant=lab&format=csv").expect(200);
    assert_eq!(
        csv.text,
        "tenant,lost_tasks,caused_tasks,uncosted_tasks,lost_cpu_hours,caused_cpu_hours,ended_cpu_hours,\
         lost_gpu_hours,caused_gpu_hours,ended_gpu_hours,lost_memory_gib_hours,caused_memory_gib_hours,\
         ended_memory_gib_hours,lost_cost,caused_cost,currency\nlab,2,0,1,2,0,2,4,0,4,16,0,16,14,0,EUR\n"
    );
    assert_eq!(
        csv.headers["content-disposition"],
        r#"attachment; filename="statement_2025-12-01_2025-12-31_partial.csv""#
    );
}

#[test]
fn prices_are_checked_and_reloaded() {
    let refusal = Setup::new().config("[prices]\ngpu = '2,10'").refusal();
    assert_contains(&refusal, "the price of `gpu` must be a number");
    let setup = keeping_for_ever().config("");
    let daemon = december(setup.clone());
    assert_eq!(report(&daemon, "statement")["total"].get("lost_cost"), None);
    assert_eq!(table(&daemon, "statement?")[0].get("lost_cost"), None);
    let _ = setup.config(PRICES);
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    assert_eq!(report(&daemon, "statement?window=2025-12")["total"]["lost_cost"], 14.0);
}

#[test]
fn statements_of_shards_add_up_unless_their_prices_differ() {
    let read = |daemon: &Daemon| -> Statement {
        serde_json::from_value(report(daemon, "statement?window=2025-12")).unwrap()
    };
    let daemon = december(keeping_for_ever().config(PRICES));
    let mut both = read(&daemon);
    both.add(read(&daemon)).unwrap();
    let rows: Value = json!(both)["rows"].take();
    assert_eq!(each(&rows, "/lost_cost"), json!([0.0, 28.0, 0.0]));
    assert_eq!(each(&rows, "/caused_tasks"), json!([2, 0, 2]));
    assert_contains(&both.add(read(&december(keeping_for_ever()))).unwrap_err(), "currency");
}
