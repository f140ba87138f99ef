//! Series are bounded, and sums are kept.

use serde_json::{Value, json};

use crate::support::events::{EXAMPLE, VALIDATIONS, lines, validation, with};
use crate::support::{Daemon, Scrape, Setup};

const LIMIT: usize = 10_000;
const FREE_TEXT: [&str; 8] =
    ["scheduler", "tenant", "job", "tier", "resource", "kind", "reason", "sorter"];

fn limited() -> Daemon {
    Setup::new().flag("--limits.max-series", LIMIT).start()
}

/// Events that put a new value in this field wherever it can stand.
fn flood(field: &str, number: usize) -> String {
    let [scheduler, tenant, job, tier, resource, kind, reason, sorter] = FREE_TEXT.map(|known| {
        if known == field || field == "all" {
            format!("{known}-{number}")
        } else {
            known.to_owned()
        }
    });
    let names = format!(r#""scheduler":"{scheduler}","tenant":"{tenant}","job":"{job}""#);
    let victim = format!(
        r#"{{"tenant":"{tenant}","job":"{job}","tier":"{tier}","resources":{{"cpu":2,"{resource}":3}},"runtime_seconds":5}}"#
    );
    format!(
        r#"{{"type":"veto",{names},"vetoes":[{{"kind":"{kind}","reason":"{reason}"}}]}}
           {{"type":"preemption",{names},"victims":[{victim}]}}
           {{"type":"sort","scheduler":"{scheduler}","sorter":"{sorter}","duration_seconds":1}}"#
    )
}

#[track_caller]
fn assert_bounded_and_summed(scrape: Scrape, limit: usize, floods: usize) {
    for (selector, each) in [
        (r#"sched_vetoed_offers_total{phase="scheduling",group="static"}"#, 1),
        ("sched_vetoes_total", 1),
        ("sched_veto_reasons_total", 1),
        ("sched_preemptor_decisions_total", 1),
        ("sched_preempted_tasks_total", 1),
        ("sched_preemption_flow_tasks_total", 1),
        (r#"sched_preempted_resource_seconds_total{resource="cpu"}"#, 10),
        ("sched_preempted_resource_seconds_total", 25),
        ("sched_preemptor_resource_seconds_total", 25),
        ("sched_preemption_flow_resource_seconds_total", 25),
        ("sched_ended_resource_seconds_total", 25),
        ("sched_preempted_runtime_seconds_sum", 5),
        (r#"sched_sort_duration_seconds_count{dirty="true"}"#, 1),
    ] {
        assert_eq!(scrape.sum(selector), (each * floods) as f64, "{selector}");
    }
    let (series, overflow) = (
        scrape.one("sched_exporter_series") as usize,
        scrape.one("sched_exporter_overflow_series") as usize,
    );
    assert!(
        overflow <= limit / 10 && series - overflow <= limit,
        "{series} series, {overflow} of them overflow"
    );
    assert_eq!(scrape.of_schedulers().samples.len(), series);
}

#[test]
fn a_flood_in_any_label_folds_that_label_and_keeps_the_sums() {
    for field in FREE_TEXT.into_iter().chain(["all"]) {
        let daemon = limited();
        // In parts, since one body may have only so many resource names.
        for part in Vec::from_iter(0..LIMIT).chunks(500) {
            daemon.count(lines(part.iter().map(|number| flood(field, *number))));
        }
        let scrape = daemon.scrape();
        assert!(scrape.one("sched_exporter_overflow_events_total") > 0.0);
        let folded = scrape
            .samples
            .keys()
            .flat_map(|(_, labels)| labels)
            .filter(|(_, value)| *value == "(other)");
        let folded: std::collections::BTreeSet<&str> =
            folded.map(|(label, _)| label.as_str()).collect();
        assert!(
            field == "all" || folded.iter().any(|label| label.contains(field)),
            "{field}: {folded:?}"
        );
        assert!(
            field == "all"
                || folded.iter().all(|label| label.contains(field) || *label == "job_name"),
            "{field}: {folded:?}"
        );
        assert_bounded_and_summed(scrape.clone(), LIMIT, LIMIT);
        assert_eq!(daemon.crash_and_restart().scrape().of_schedulers(), scrape.of_schedulers());
    }
}

#[test]
fn a_job_that_has_its_series_keeps_it_and_each_folded_event_is_counted() {
    let daemon = limited();
    daemon.count(lines((0..LIMIT).chain([0]).map(validation)));
    let scrape = daemon.scrape();
    assert_eq!(scrape.one(r#"sched_slot_validations_total{job_name="0"}"#), 2.0);
    assert_eq!(
        scrape.one(r#"sched_slot_validations_total{job_name="(other)"}"#),
        scrape.one("sched_exporter_overflow_events_total")
    );
}

#[test]
fn one_tenants_flood_leaves_room_for_the_others() {
    for field in ["job", "reason"] {
        let daemon = limited();
        // In parts, since one body may have only so many resource names.
        for part in Vec::from_iter(0..LIMIT).chunks(500) {
            daemon.count(lines(part.iter().map(|number| flood(field, *number))));
        }
        let overflowed = daemon.scrape().one("sched_exporter_overflow_events_total");
        daemon.count(lines(
            (0..500).map(|job| with(validation(job), "tenant", format!("quiet-{}", job % 5))),
        ));
        daemon.count(EXAMPLE);
        assert_eq!(daemon.scrape().one("sched_exporter_overflow_events_total"), overflowed);
    }
}

#[test]
fn a_quarter_of_the_room_is_kept_for_preemptions() {
    let daemon = limited();
    daemon.count(lines((0..2 * LIMIT).map(|job| with(validation(job), "tenant", job % 50))));
    let named = daemon
        .scrape()
        .select(VALIDATIONS)
        .filter(|(labels, _)| labels["job_name"] != "(other)")
        .count();
    assert!((LIMIT * 7 / 10..=LIMIT * 3 / 4).contains(&named), "{named}");
    let victims: Vec<Value> =
        (0..1000).map(|job| json!({"tenant": job % 50, "job": format!("victim-{job}")})).collect();
    daemon.count(json!({"type": "preemption", "job": "web", "victims": victims}));
    assert_eq!(daemon.scrape().select("sched_preempted_tasks_total").count(), 1000);
}

#[test]
fn long_names_take_more_of_the_room() {
    let named = |length: usize| {
        let daemon = limited();
        daemon.count(lines((0..LIMIT).map(|job| validation(format!("{job:0>length$}")))));
        assert_eq!(daemon.scrape().sum(VALIDATIONS), LIMIT as f64);
        daemon.scrape().select(VALIDATIONS).count() - 1
    };
    assert_eq!([10, 512].map(named), [6000, 2000]);
}

#[test]
fn a_tiny_limit_still_keeps_the_sums() {
    let daemon = Setup::new().flag("--limits.max-series", 1).start();
    daemon.count(lines((0..100).map(|number| flood("all", number))));
    assert_bounded_and_summed(daemon.scrape(), 2560, 100);
}

#[test]
#[ignore = "posts some gigabytes, which takes minutes without --release"]
fn a_million_names_in_any_label_leave_memory_flat() {
    for field in ["job", "tenant", "reason", "all"] {
        let daemon = Daemon::start();
        let post = |batches: std::ops::Range<usize>| {
            for batch in batches {
                daemon.count(lines((0..1000).map(|number| flood(field, batch * 1000 + number))));
                // A report waits for the history, whose backlog has a bound and a test of its own.
                if batch % 10 == 0 {
                    daemon.get("/api/v1/preemptions?scheduler=none").expect(200);
                }
            }
            daemon.peak_memory()
        };
        let (early, late) = (post(0..250), post(250..1000));
        assert!(
            late < early + (8 << 20) && late < 150 << 20,
            "{field}: {early} bytes, then {late}"
        );
        assert_bounded_and_summed(daemon.scrape(), 200_000, 1_000_000);
    }
}

#[test]
fn a_job_keeps_its_count_of_vetoed_offers_when_its_reasons_take_all_the_room() {
    let daemon = Setup::new().flag("--limits.max-series", 100).start();
    let vetoes = Vec::from_iter((0..200).map(|reason| json!({"kind": "k", "reason": reason})));
    daemon.count(json!({"type": "veto", "job": "j", "vetoes": vetoes}));
    assert_eq!(daemon.scrape().one(r#"sched_vetoed_offers_total{job_name="j"}"#), 1.0);
}

#[test]
fn a_job_that_came_just_before_the_room_ran_out_is_not_called_incomplete() {
    let daemon = Setup::new().flag("--limits.max-series", 100).start();
    let preemption = json!({"type": "preemption", "job": "0", "victims": [{"job": "v"}]});
    daemon.count(lines((0..100).map(validation).chain([preemption])));
    assert!(daemon.scrape().has(&format!(r#"{VALIDATIONS}{{job_name="(other)"}}"#)));
    let report = daemon.get("/api/v1/job?job=0").expect(200).json();
    assert_eq!(report["placement"]["incomplete"], false);
}
