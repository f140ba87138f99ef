//! `/api/v1/overview`.

use serde_json::{Value, json};

use super::{attempt, daemon_with_examples, each, preemption, report, veto, with};
use crate::support::Daemon;

#[test]
fn the_examples_answer_every_question() {
    let daemon = daemon_with_examples();
    daemon.count(json!([
        with(veto("trial", "disk"), "phase", "preemption"),
        with(with(attempt("trial", "assigned"), "phase", "preemption"), "offers_evaluated", 900),
    ]));
    let overview = report(&daemon, "overview?resource=gpu");
    let at = |pointer: &str| overview.pointer(pointer).unwrap().clone();

    assert_eq!(at("/flows/preemptors"), json!(["search"]));
    assert_eq!(at("/flows/victims"), json!(["research", "analytics"]));
    assert_eq!(
        at("/flows/cells"),
        json!([[{ "tasks": 1, "work": 4800.0 }, { "tasks": 1, "work": 0.0 }]])
    );
    assert_eq!((at("/totals/lost/gpu"), at("/totals/ended/gpu")), (json!(4800.0), json!(28800.0)));
    assert_eq!(each(&at("/most_lost"), "/job"), json!(["train-llm", "nightly-etl"]));
    assert_eq!(each(&at("/most_caused"), "/job"), json!(["frontend"]));
    assert_eq!(each(&at("/not_placed"), "/job"), json!(["train-llm"]));
    assert_eq!(at("/not_placed/0/reasons/0/reason"), "gpu");
    assert_eq!(at("/totals/vetoed_offers"), json!({ "static": 40, "dynamic": 0, "mixed": 3 }));
    assert_eq!(each(&at("/reasons"), "/reason"), json!(["gpu", "cpu", "host"]));
    assert_eq!(at("/offers/assigned"), json!({ "attempts": 1, "offers": 4 }));
    assert_eq!(at("/offers/unassigned"), json!({ "attempts": 1, "offers": 40 }));
    assert_eq!(at("/offers/spread/3"), json!({ "least": 3, "most": 5, "attempts": 1 }));
    assert_eq!(at("/allocators/0/cycles"), json!({ "count": 1, "seconds": 0.0012 }));
    assert_eq!(
        at("/allocators/0/sorters"),
        json!([{ "sorter": "roles", "count": 1, "seconds": 0.00018 }])
    );

    let unnamed = report(&daemon, "overview?scheduler=");
    assert_eq!(unnamed["schedulers"], json!(["", "east"]));
    assert_eq!((&unnamed["totals"]["jobs"], &unnamed["flows"]["cells"]), (&json!(1), &json!([])));
}

/// Many slices of the table, with far more of each label's values than are listed.
#[test]
fn a_large_table_gives_exact_sums_in_a_small_reply() {
    const JOBS: u32 = 3000;
    let daemon = Daemon::start();
    let events = (1..=JOBS).flat_map(|number| {
        let [preemptor, victim] =
            [format!("p{number}/job"), format!("v{}/job{number}", number % 50)];
        let resources = json!({ "cpu": 1, format!("r{}", number % 900): 1 });
        let lost = preemption(&preemptor, &victim, resources, number);
        let [own, common] = [format!("own{number}"), "common".into()]
            .map(|reason| veto(&format!("job{number}"), &reason));
        [with(lost, "scheduler", format!("s{}", number % 40)), own, common]
    });
    daemon.count(events.collect::<Value>());

    let overview = report(&daemon, "overview");
    let lost = f64::from(JOBS * (JOBS + 1) / 2);
    assert_eq!(overview["totals"]["lost"]["cpu"], lost);
    assert_eq!(overview["totals"]["jobs"], 3 * JOBS);
    assert_eq!(overview["totals"]["jobs_not_placed"], JOBS);
    assert_eq!(overview["most_lost"][0]["job"], "job3000");
    assert_eq!(overview["reasons"][0]["count"], JOBS);
    let leaders = json!(["p3000", "p2999", "p2998", "p2997", "p2996", "p2995", null]);
    assert_eq!(overview["flows"]["preemptors"], leaders);
    let cells = overview["flows"]["cells"].as_array().unwrap().iter();
    let cells = cells.flat_map(|row| row.as_array().unwrap());
    assert_eq!(cells.map(|cell| cell["work"].as_f64().unwrap()).sum::<f64>(), lost);
    for route in ["/api/v1/overview", "/api/v1/jobs", "/", "/jobs"] {
        let bytes = daemon.get(route).expect(200).text.len();
        let most = if route.starts_with("/api") { 60_000 } else { 120_000 };
        assert!(bytes < most, "{route} takes {bytes} bytes");
    }
}
