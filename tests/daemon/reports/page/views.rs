//! What each view answers.

use serde_json::{Value, json};

use super::Shown;
use crate::reports::{attempt, daemon_with_examples, keeping_for_ever, preemption, veto, with};
use crate::support::Daemon;

/// In Berlin, 16 GPU-hours are lost on 24 December and 2 in the first hour of the new year.
fn december() -> Daemon {
    let daemon = keeping_for_ever()
        .config("[prices]\ncurrency = 'EUR'\ngpu = 2.5")
        .flag("--history.timezone", "Europe/Berlin")
        .start();
    let mut events = [
        with(
            preemption("search/rank", "research/train", json!({ "gpu": 8, "cpu": 1 }), 7200),
            "time",
            "2025-12-24T17:03:07Z",
        ),
        with(
            preemption("ads/bid", "research/tune", json!({ "gpu": 24 }), 300),
            "time",
            "2025-12-31T23:30:00Z",
        ),
    ];
    for (event, [node, tier, cause]) in
        events.iter_mut().zip([["n1", "batch", "priority"], ["n2", "spot", "reclaim"]])
    {
        (event["victims"][0]["node"], event["victims"][0]["tier"], event["cause"]) =
            (node.into(), tier.into(), cause.into());
    }
    let finished = json!({
        "type": "task_finished", "tenant": "research", "job": "train", "time": "2025-12-25T00:00:00Z",
        "resources": { "gpu": 8 }, "runtime_seconds": 21_600,
    });
    daemon.count(json!([events[0], events[1], finished]));
    daemon
}

#[test]
fn the_overview_answers_each_question_in_human_units_with_gpus_first() {
    let daemon = daemon_with_examples();
    let page = Shown::at(&daemon, "/");
    for answer in [
        "Lost GPU 1.33 GPU-hours 17% of ended work Lost CPU",
        "Lost memory 43.7 GiB-hours",
        "search took 1.33 GPU-hours in 1 task from research",
        "GPU-hours Tasks train-llm research 1.33 1",
        "93% static",
        "4 on average, over 1 placement. Median: 3–5",
        "east: 15% of a cycle, which takes 1.2 ms",
        "api /api/v1/events takes posts",
    ] {
        page.says(answer);
    }
    page.part("vetoes")
        .says("gpu insufficient_resources static 40")
        .says("limit_not_satisfied dynamic");
}

#[test]
fn an_empty_period_says_where_the_data_is() {
    let daemon = december();
    for route in [
        "/",
        "/preemptions",
        "/losses",
        "/statement",
        "/policy",
        "/tenant?tenant=ads",
        "/job?job=bid",
    ] {
        let page = Shown::at(&daemon, route);
        page.says("There was no preemption in this period.")
            .says("the latest was at 2026-01-01 00:30 CET");
        page.follow("Show 2026-01-01").says("1 January 2026").says("2 GPU-hours");
    }
    Shown::at(&daemon, "/jobs")
        .says("The history has 4 such jobs")
        .follow("Show all time")
        .says("4 jobs");
}

#[test]
fn a_period_is_a_month_or_two_times_in_the_exporters_zone() {
    let daemon = december();
    let month = Shown::at(&daemon, "/").part("period-menu").follow("December 2025");
    month
        .says("2025-12-01 00:00 CET to 2026-01-01 00:00 CET")
        .says("In all, 16 GPU-hours in 1 task.");
    for ends in [
        "from=2026-01-01T00:30&to=2026-01-01T00:31",
        "from=1767223800000&to=1767223800001",
        "from=2026-01-01&to=",
    ] {
        Shown::at(&daemon, &format!("/?{ends}")).says("In all, 2 GPU-hours in 1 task.");
    }
    Shown::at(&daemon, "/?window=2025-12&tz=UTC").says("In all, 18 GPU-hours in 2 tasks.");
}

#[test]
fn the_statement_has_money_and_its_csv() {
    let daemon = december();
    let page = Shown::at(&daemon, "/statement?window=2025-12");
    let rows = [
        "research 16 25% 1 0 0 40.00 0.00",
        "search 0 – 0 16 1 0.00 40.00",
        "Total 16 25% 1 16 1 40.00 40.00",
    ];
    assert_eq!(page.part("tenants").rows(), rows);
    page.says("Cost of lost work 40.00 EUR")
        .says("no price for: CPU")
        .says("GPU 16 GPU-hours 64 GPU-hours 25% 2.50 EUR 40.00 EUR");
    assert!(daemon.get(&page.link("Download CSV")).expect(200).text.contains("\nresearch,1,0,0,"));
}

#[test]
fn a_tenant_and_a_job_say_who_took_what_and_when() {
    let daemon = december();
    let tenant = Shown::at(&daemon, "/?window=all").part("tenant-menu").follow("research");
    assert_eq!(tenant.part("preempted-by").rows(), ["search 16 1", "ads 2 1"]);
    assert_eq!(tenant.part("lost").rows(), ["train research 16 1", "tune research 2 1"]);

    let victim = tenant.part("lost").follow("train");
    assert_eq!(
        victim.part("latest").rows(),
        ["2025-12-24 18:03:07 rank search priority train research 2 h 16 1"]
    );
    victim
        .says("It lost 16 GPU-hours in 1 task")
        .part("preempted-by")
        .follow("rank")
        .says("It destroyed 16 GPU-hours in 1 task");
    let decision = victim.part("latest").follow("2025-12-24");
    decision
        .says("Preemption at 2025-12-24 18:03:07 CET")
        .says("train research · tier batch – n1 8 GPU, 1 CPU 2 h 2 h 16");
}

#[test]
fn policy_says_where_work_is_lost_and_what_would_have_saved_it() {
    let daemon = december();
    let page = Shown::at(&daemon, "/policy?window=all&checkpoint_every=45m");
    assert_eq!(page.part("nodes").rows(), ["n1 16 1", "n2 2 1"]);
    assert_eq!(page.part("tiers").rows(), ["batch 16 1", "spot 2 1"]);
    assert_eq!(page.part("causes").rows(), ["priority 16 1", "reclaim 2 1"]);
    page.part("hours").follow("16").says("hour: 18").says("In all, 16 GPU-hours in 1 task.");
    // After 2 h, a checkpoint every 45 min leaves 30 min unsaved.
    let checkpoints = page.part("checkpoint_every");
    checkpoints
        .says("1 h 16 89% 40.00 EUR")
        .says("45 min 12 67% 30.00 EUR")
        .says("4 h 0 0% 0.00 EUR");
    checkpoints
        .follow("12")
        .says("the loss would have been 6 GPU-hours in 2 tasks, and not 18 GPU-hours");
    let minimum = page.part("runtime_below");
    minimum
        .says("5 min 0 0%")
        .says("10 min 2 11% 5.00 EUR")
        .follow("2")
        .says("tune research 5 min 2 1");
}

#[test]
fn what_waits_is_listed_longest_first_with_its_sentence() {
    let (daemon, now) = (Daemon::start(), jiff::Timestamp::now().as_second());
    let wait = |job: &str, hours: i64| -> Value {
        json!({ "type": "pending", "tenant": "lab", "job": job, "tasks": 2, "since": now - hours * 3600, "reason": "quota" })
    };
    daemon.count(json!([wait("short", 50), wait("long", 72), veto("refused", "gpu")]));
    for route in ["/pending", "/pending?window=2020-01", "/tenant?tenant=lab", "/"] {
        let rows = Shown::at(&daemon, route).part("pending").rows();
        assert!(
            rows[0].starts_with(
                "long lab 2 tasks have waited 3 days: their quota has no room for them."
            ),
            "{rows:?}"
        );
        assert!(rows[1].starts_with("short lab 2 tasks have waited 2 days 2 h"), "{rows:?}");
    }
    Shown::at(&daemon, "/pending").part("refused").says("refused 0 0 0 1 not placed");
    Shown::at(&daemon, "/pending?limit=1")
        .part("pending")
        .says("1 of 2 jobs")
        .follow("Next page")
        .says("short lab");
}

#[test]
fn a_job_that_was_preempted_since_its_placement_is_not_marked_placed() {
    let daemon = Daemon::start();
    let is_marked = |badge: &str| {
        Shown::at(&daemon, "/job?job=train").says(&format!(" train {badge} "));
        Shown::at(&daemon, "/jobs?job=train").part("jobs").says(&format!(" {badge} "));
    };
    daemon.count(json!([attempt("train", "assigned"), preemption("/web", "/train", json!({}), 1)]));
    is_marked("preempted");
    daemon.count(attempt("train", "assigned"));
    is_marked("placed");
}

#[test]
fn controls_choose_a_scheduler_a_tenant_and_a_status() {
    let daemon = Daemon::start();
    for (scheduler, tenant, outcome) in [
        ("east", "ml", "assigned"),
        ("east", "ml", "unassigned"),
        ("east", "ci", "assigned"),
        ("west", "ml", "assigned"),
    ] {
        daemon.count(with(
            with(attempt(outcome, outcome), "scheduler", scheduler),
            "tenant",
            tenant,
        ));
    }
    let mut page = Shown::at(&daemon, "/jobs");
    let mut titles = vec![];
    for (menu, choice, left) in
        [("scheduler-menu", "east", 3), ("tenant-menu", "ml", 2), ("status-menu", "not placed", 1)]
    {
        page = page.part(menu).follow(choice);
        assert_eq!(page.part("jobs").rows().len(), left);
        titles.push(super::words_of(page.html.split_once("</title>").unwrap().0));
    }
    assert_eq!(titles[0], "Jobs · Last 7 days · east · sched-exporter");
    assert_eq!(titles[2], "Jobs · Last 7 days · east · ml · not placed · sched-exporter");
}
