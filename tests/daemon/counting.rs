//! What each event adds.

use serde_json::{Value, json};

use crate::support::events::{EXAMPLE, lines, validation, with};
use crate::support::{Daemon, Scrape, assert_close, assert_current};

const GIB: f64 = (1u64 << 30) as f64;

fn scrape_of(events: impl IntoIterator<Item = Value>) -> Scrape {
    let daemon = Daemon::start();
    daemon.count(lines(events));
    daemon.scrape().of_schedulers()
}

/// Compares every series but the buckets of histograms.
#[track_caller]
fn assert_gives(events: impl IntoIterator<Item = Value>, expected: &str) {
    let mut scrape = scrape_of(events);
    scrape.samples.retain(|(name, _), _| !name.ends_with("_bucket"));
    assert_eq!(scrape, Scrape::parse(&lines(expected.trim().lines().map(str::trim))));
}

#[test]
fn the_example_gives_the_golden_scrape() {
    let daemon = Daemon::start();
    daemon.count(EXAMPLE);
    let text = daemon.get("/metrics").text;
    let ours = text.lines().filter(|line| {
        !line.contains("sched_exporter_")
            && !line.contains(" process_")
            && !line.starts_with("process_")
    });
    assert_current("tests/fixtures/example.prom", &lines(ours));
}

#[test]
fn a_preemption_is_charged_to_the_preemptor_the_victims_and_their_tenants() {
    let victims = json!([
        {"job": "b", "tenant": "v", "tier": "free", "resources": {"cpu": 2}, "runtime_seconds": 10},
        {"job": "c", "resources": {"cpu": 1, "fpga": 3}, "runtime_seconds": 100, "lost_seconds": 40},
    ]);
    assert_gives(
        [json!({"type": "preemption", "scheduler": "s", "tenant": "p", "job": "a", "count": 2,
                "tier": "prod", "cause": "Reclaim", "victims": victims})],
        r#"
        sched_preemptor_decisions_total{scheduler="s",tenant="p",job_name="a"} 2
        sched_preemptor_tasks_total{scheduler="s",tenant="p",job_name="a"} 4
        sched_preemptor_resource_seconds_total{scheduler="s",tenant="p",job_name="a",resource="cpu"} 120
        sched_preemptor_resource_seconds_total{scheduler="s",tenant="p",job_name="a",resource="fpga"} 240
        sched_preempted_tasks_total{scheduler="s",tenant="v",job_name="b",tier="free"} 2
        sched_preempted_tasks_total{scheduler="s",job_name="c"} 2
        sched_preempted_resource_seconds_total{scheduler="s",tenant="v",job_name="b",resource="cpu"} 40
        sched_preempted_resource_seconds_total{scheduler="s",job_name="c",resource="cpu"} 80
        sched_preempted_resource_seconds_total{scheduler="s",job_name="c",resource="fpga"} 240
        sched_preemption_flow_tasks_total{scheduler="s",preemptor_tenant="p",victim_tenant="v"} 2
        sched_preemption_flow_tasks_total{scheduler="s",preemptor_tenant="p"} 2
        sched_preemption_flow_resource_seconds_total{scheduler="s",preemptor_tenant="p",victim_tenant="v",resource="cpu"} 40
        sched_preemption_flow_resource_seconds_total{scheduler="s",preemptor_tenant="p",resource="cpu"} 80
        sched_preemption_flow_resource_seconds_total{scheduler="s",preemptor_tenant="p",resource="fpga"} 240
        sched_preemption_cause_tasks_total{scheduler="s",cause="reclaim",preemptor_tier="prod",victim_tier="free"} 2
        sched_preemption_cause_tasks_total{scheduler="s",cause="reclaim",preemptor_tier="prod"} 2
        sched_preemption_cause_resource_seconds_total{scheduler="s",cause="reclaim",preemptor_tier="prod",victim_tier="free",resource="cpu"} 40
        sched_preemption_cause_resource_seconds_total{scheduler="s",cause="reclaim",preemptor_tier="prod",resource="cpu"} 80
        sched_preemption_cause_resource_seconds_total{scheduler="s",cause="reclaim",preemptor_tier="prod",resource="fpga"} 240
        sched_ended_resource_seconds_total{scheduler="s",tenant="v",job_name="b",resource="cpu"} 40
        sched_ended_resource_seconds_total{scheduler="s",job_name="c",resource="cpu"} 200
        sched_ended_resource_seconds_total{scheduler="s",job_name="c",resource="fpga"} 600
        sched_preempted_runtime_seconds_sum{scheduler="s",tenant="v"} 20
        sched_preempted_runtime_seconds_count{scheduler="s",tenant="v"} 2
        sched_preempted_runtime_seconds_sum{scheduler="s"} 200
        sched_preempted_runtime_seconds_count{scheduler="s"} 2
        "#,
    );
}

#[test]
fn an_unnamed_preemptor_is_unknown_and_so_is_its_tenant_unless_given() {
    let event = json!({"type": "preemption", "victims": [{"job": "v"}]});
    assert_gives(
        [event.clone(), with(event.clone(), "tenant", "t"), with(event, "job", "named")],
        r#"
        sched_preemptor_decisions_total{job_name="(unknown)"} 1
        sched_preemptor_decisions_total{tenant="t",job_name="(unknown)"} 1
        sched_preemptor_decisions_total{job_name="named"} 1
        sched_preemptor_tasks_total{job_name="(unknown)"} 1
        sched_preemptor_tasks_total{tenant="t",job_name="(unknown)"} 1
        sched_preemptor_tasks_total{job_name="named"} 1
        sched_preempted_tasks_total{job_name="v"} 3
        sched_preempted_uncosted_tasks_total{job_name="v"} 3
        sched_preemption_flow_tasks_total{preemptor_tenant="(unknown)"} 1
        sched_preemption_flow_tasks_total{preemptor_tenant="t"} 1
        sched_preemption_flow_tasks_total 1
        sched_preemption_cause_tasks_total{cause="priority"} 3
        "#,
    );
}

#[test]
fn the_siblings_of_a_gang_add_victims_and_no_decision() {
    let event = json!({"type": "preemption", "job": "boss", "victims": [{"job": "v"}]});
    let scrape = scrape_of([event.clone(), with(with(event, "cause", "gang"), "count", 3)]);
    assert_eq!(scrape.one("sched_preemptor_decisions_total"), 1.0);
    assert_eq!(scrape.one("sched_preemptor_tasks_total"), 4.0);
    let by_cause = scrape.sum_by("sched_preemption_cause_tasks_total", &["cause"]);
    assert_eq!(json!(by_cause), json!({"priority": 1.0, "gang": 3.0}));
}

#[test]
fn a_victim_is_costed_only_with_resources_and_a_time() {
    let scrape = scrape_of([json!({"type": "preemption", "victims": [
        {"job": "no-time", "resources": {"cpu": 1}},
        {"job": "no-resources", "runtime_seconds": 5},
        {"job": "empty-resources", "resources": {}, "lost_seconds": 5},
        {"job": "lost-alone", "resources": {"cpu": 2}, "lost_seconds": 7},
        {"job": "never-started", "resources": {"cpu": 2}, "runtime_seconds": 0},
    ]})]);
    let by_job = |name| json!(scrape.sum_by(name, &["job_name"]));
    assert_eq!(
        by_job("sched_preempted_uncosted_tasks_total"),
        json!({"no-time": 1.0, "no-resources": 1.0, "empty-resources": 1.0})
    );
    assert_eq!(
        by_job("sched_preempted_resource_seconds_total"),
        json!({"lost-alone": 14.0, "never-started": 0.0})
    );
    assert_eq!(
        by_job("sched_ended_resource_seconds_total"),
        json!({"lost-alone": 14.0, "never-started": 0.0})
    );
    assert_eq!(scrape.one("sched_preempted_runtime_seconds_count"), 2.0);
}

#[test]
fn many_small_victims_lead_by_tasks_and_one_large_by_lost_work() {
    let loss = |job, count, gib: f64, seconds| {
        let victim = json!({"job": job, "resources": {"memory_bytes": gib * GIB}, "runtime_seconds": seconds});
        json!({"type": "preemption", "count": count, "victims": [victim]})
    };
    let scrape = scrape_of([loss("A", 100, 1.0, 60), loss("B", 1, 64.0, 3 * 86_400)]);
    assert_eq!(
        json!(scrape.sum_by("sched_preempted_tasks_total", &["job_name"])),
        json!({"A": 100.0, "B": 1.0})
    );
    assert_eq!(
        scrape.one(r#"sched_preempted_resource_seconds_total{job_name="A"}"#) / GIB,
        6_000.0
    );
    assert_eq!(
        scrape.one(r#"sched_preempted_resource_seconds_total{job_name="B"}"#) / GIB,
        16_588_800.0
    );
}

#[test]
fn only_the_work_since_a_checkpoint_is_lost() {
    let victim =
        json!({"job": "v", "resources": {"gpu": 8}, "runtime_seconds": 3600, "lost_seconds": 600});
    let scrape = scrape_of([json!({"type": "preemption", "victims": [victim]})]);
    assert_eq!(scrape.one("sched_preempted_resource_seconds_total"), 4_800.0);
    assert_eq!(scrape.one("sched_ended_resource_seconds_total"), 28_800.0);
}

#[test]
fn an_offer_counts_once_by_group_once_for_each_kind_and_once_for_each_veto() {
    let short_of = |reason| json!({"kind": "insufficient_resources", "reason": reason});
    let vetoes = json!([short_of("cpu"), short_of("ram"), {"kind": "limit_not_satisfied", "reason": "host"}, short_of("ports")]);
    assert_gives(
        [json!({"type": "veto", "job": "j", "vetoes": vetoes})],
        r#"
        sched_vetoed_offers_total{job_name="j",phase="scheduling",group="mixed"} 1
        sched_vetoes_total{job_name="j",phase="scheduling",kind="insufficient_resources"} 1
        sched_vetoes_total{job_name="j",phase="scheduling",kind="limit_not_satisfied"} 1
        sched_veto_reasons_total{job_name="j",phase="scheduling",kind="insufficient_resources",reason="cpu"} 1
        sched_veto_reasons_total{job_name="j",phase="scheduling",kind="insufficient_resources",reason="ram"} 1
        sched_veto_reasons_total{job_name="j",phase="scheduling",kind="insufficient_resources",reason="ports"} 1
        sched_veto_reasons_total{job_name="j",phase="scheduling",kind="limit_not_satisfied",reason="host"} 1
        "#,
    );
}

#[test]
fn a_long_list_of_vetoes_has_the_same_rules() {
    let vetoes: Vec<_> =
        (0..30).map(|number| json!({"kind": format!("kind-{}", number % 3)})).collect();
    let scrape = scrape_of([
        json!({"type": "veto", "job": "j", "count": 2, "phase": "preemption", "vetoes": vetoes}),
    ]);
    assert_eq!(scrape.one(r#"sched_vetoes_total{phase="preemption",kind="kind-1"}"#), 2.0);
    assert_eq!(
        scrape.one(r#"sched_veto_reasons_total{phase="preemption",kind="kind-1",reason=""}"#),
        20.0
    );
}

#[test]
fn a_veto_is_static_but_for_a_limit_and_dynamic_overrides_either() {
    let cases = [
        (json!({"kind": "insufficient_resources"}), "static"),
        (json!({"kind": "constraint_mismatch"}), "static"),
        (json!({"kind": "dedicated_constraint_mismatch"}), "static"),
        (json!({"kind": "maintenance"}), "static"),
        (json!({"kind": "anything"}), "static"),
        (json!({"kind": "limit_not_satisfied"}), "dynamic"),
        (json!({"kind": "LIMIT_NOT_SATISFIED"}), "dynamic"),
        (json!({"kind": "limit_not_satisfied", "dynamic": false}), "static"),
        (json!({"kind": "maintenance", "dynamic": true}), "dynamic"),
    ];
    let scrape = scrape_of(
        cases
            .iter()
            .enumerate()
            .map(|(job, (veto, _))| json!({"type": "veto", "job": job, "vetoes": [veto]})),
    );
    for (job, (_, group)) in cases.iter().enumerate() {
        assert_eq!(
            scrape
                .one(&format!(r#"sched_vetoed_offers_total{{job_name="{job}",group="{group}"}}"#)),
            1.0
        );
    }
}

#[test]
fn words_ignore_case_and_names_keep_it() {
    let vetoes = json!([{"kind": "Ärger", "reason": "CPU"}, {"kind": "ärger", "reason": "cpu"}]);
    assert_gives(
        [
            json!({"type": "VETO", "job": "Web", "phase": "Preemption", "vetoes": vetoes}),
            json!({"type": "Slot_Search", "job": "Web", "tier": "Prod", "outcome": "SUCCESSFUL"}),
            with(validation("web"), "outcome", "Failed"),
        ],
        r#"
        sched_vetoed_offers_total{job_name="Web",phase="preemption",group="static"} 1
        sched_vetoes_total{job_name="Web",phase="preemption",kind="ärger"} 1
        sched_veto_reasons_total{job_name="Web",phase="preemption",kind="ärger",reason="CPU"} 1
        sched_veto_reasons_total{job_name="Web",phase="preemption",kind="ärger",reason="cpu"} 1
        sched_slot_searches_total{job_name="Web",tier="Prod",outcome="success"} 1
        sched_slot_validations_total{job_name="web",outcome="failed"} 1
        "#,
    );
}

#[test]
fn waits_and_durations_are_observed_only_while_scheduling() {
    let attempt = |phase, outcome| {
        json!({"type": "offer_evaluation", "tenant": "t", "job": "j", "phase": phase, "outcome": outcome,
               "count": 3, "offers_evaluated": 5, "duration_seconds": 0.5, "wait_seconds": 8})
    };
    let bare = json!({"type": "offer_evaluation", "job": "bare", "outcome": "assigned"});
    assert_gives(
        [
            attempt("scheduling", "assigned"),
            attempt("scheduling", "unassigned"),
            attempt("preemption", "assigned"),
            bare,
        ],
        r#"
        sched_placement_attempts_total{tenant="t",job_name="j",phase="scheduling",outcome="assigned"} 3
        sched_placement_attempts_total{tenant="t",job_name="j",phase="scheduling",outcome="unassigned"} 3
        sched_placement_attempts_total{tenant="t",job_name="j",phase="preemption",outcome="assigned"} 3
        sched_placement_attempts_total{job_name="bare",phase="scheduling",outcome="assigned"} 1
        sched_offers_evaluated_total{tenant="t",job_name="j",phase="scheduling"} 30
        sched_offers_evaluated_total{tenant="t",job_name="j",phase="preemption"} 15
        sched_offers_per_attempt_sum{phase="scheduling",outcome="assigned"} 15
        sched_offers_per_attempt_count{phase="scheduling",outcome="assigned"} 3
        sched_offers_per_attempt_sum{phase="scheduling",outcome="unassigned"} 15
        sched_offers_per_attempt_count{phase="scheduling",outcome="unassigned"} 3
        sched_offers_per_attempt_sum{phase="preemption",outcome="assigned"} 15
        sched_offers_per_attempt_count{phase="preemption",outcome="assigned"} 3
        sched_placement_wait_seconds_sum{tenant="t"} 24
        sched_placement_wait_seconds_count{tenant="t"} 3
        sched_operation_duration_seconds_sum{operation="offer_evaluation"} 3
        sched_operation_duration_seconds_count{operation="offer_evaluation"} 6
        "#,
    );
}

#[test]
fn searches_finished_tasks_sorts_and_cycles_are_multiplied_by_their_count() {
    let events = [
        json!({"type": "slot_search", "job": "j", "outcome": "failed", "duration_seconds": 0.25}),
        json!({"type": "task_finished", "job": "j", "resources": {"cpu": 0.5, "gpu": 0}, "runtime_seconds": 30}),
        json!({"type": "sort", "sorter": "roles", "duration_seconds": 0.125}),
        json!({"type": "sort", "sorter": "roles", "duration_seconds": 0, "dirty": false}),
        json!({"type": "allocation_run", "duration_seconds": 2}),
        validation("j"),
    ];
    assert_gives(
        events.map(|event| with(event, "count", 4)),
        r#"
        sched_slot_searches_total{job_name="j",outcome="failed"} 4
        sched_slot_validations_total{job_name="j",outcome="success"} 4
        sched_ended_resource_seconds_total{job_name="j",resource="cpu"} 60
        sched_ended_resource_seconds_total{job_name="j",resource="gpu"} 0
        sched_sort_duration_seconds_sum{sorter="roles",dirty="true"} 0.5
        sched_sort_duration_seconds_count{sorter="roles",dirty="true"} 4
        sched_sort_duration_seconds_sum{sorter="roles",dirty="false"} 0
        sched_sort_duration_seconds_count{sorter="roles",dirty="false"} 4
        sched_operation_duration_seconds_sum{operation="slot_search"} 1
        sched_operation_duration_seconds_count{operation="slot_search"} 4
        sched_operation_duration_seconds_sum{operation="allocation_run"} 8
        sched_operation_duration_seconds_count{operation="allocation_run"} 4
        "#,
    );
}

#[test]
fn sorting_has_a_share_of_the_allocators_time() {
    let sort = |sorter, count| json!({"type": "sort", "sorter": sorter, "duration_seconds": 0.001, "count": count});
    let scrape = scrape_of([
        sort("roles", 30),
        sort("quotas", 5),
        json!({"type": "allocation_run", "duration_seconds": 0.1}),
    ]);
    let sorting = scrape.sum(r#"sched_sort_duration_seconds_sum{sorter="roles"}"#);
    assert_close(
        sorting / scrape.sum(r#"sched_operation_duration_seconds_sum{operation="allocation_run"}"#),
        0.3,
        1e-12,
    );
}

#[test]
fn a_bound_belongs_to_its_bucket() {
    let victims =
        [299.0, 300.0, 300.001, 3e7].map(|runtime| json!({"job": "v", "runtime_seconds": runtime}));
    let buckets = scrape_of([json!({"type": "preemption", "victims": victims})])
        .sum_by("sched_preempted_runtime_seconds_bucket", &["le"]);
    assert_eq!(
        ["60", "300", "900", "2592000", "+Inf"].map(|bound| buckets[bound]),
        [0.0, 2.0, 3.0, 3.0, 4.0]
    );
}
