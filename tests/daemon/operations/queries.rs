//! The PromQL in the dashboard, the rules and the docs.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use sched_exporter::metrics::{Family, GAUGES, Scope};
use sched_exporter::telemetry::Telemetry;
use serde_json::json;

use super::{dashboard, events_of_every_metric, exporter, prometheus, read, values, wait_for_data};
use crate::support::prometheus::on_both_majors;
use crate::support::wait_until;

fn documented() -> Vec<String> {
    let page = read("docs/questions.md");
    let blocks = page.split("```promql\n").skip(1);
    blocks.map(|block| block.split_once("```").unwrap().0.into()).collect()
}

/// Every query, with each rule's comments and annotations.
fn all() -> Vec<String> {
    let files = ["recording-rules", "alerts"].map(|name| format!("config/prometheus/{name}.yml"));
    let rules = files.map(|file| read(&file)).concat();
    let rules = rules.split("      - ").skip(1).map(String::from);
    [rules.collect(), documented(), dashboard::panel_queries(), dashboard::variable_queries()]
        .concat()
}

/// Each name that a scrape can hold, with its labels.
fn exposed() -> BTreeMap<String, BTreeSet<String>> {
    let mut names = BTreeMap::new();
    let mut add = |name: &str, is_histogram, labels: BTreeSet<String>| {
        if is_histogram {
            let with_bound = labels.iter().cloned().chain(["le".into()]).collect();
            names.insert(format!("{name}_bucket"), with_bound);
        }
        for suffix in if is_histogram { &["_sum", "_count"][..] } else { &[""] } {
            names.insert(format!("{name}{suffix}"), labels.clone());
        }
    };
    for spec in Family::ALL.iter().copied().map(Family::spec) {
        let labels = spec.all_labels().map(|label| label.name().into());
        add(spec.name, spec.is_histogram(), labels.collect());
    }
    for gauge in &GAUGES {
        add(
            gauge.name,
            false,
            Scope::Job.labels().iter().map(|label| label.name().into()).collect(),
        );
    }
    for (family, kind) in Telemetry::new().unwrap().families() {
        let is_histogram = kind == ::prometheus::proto::MetricType::HISTOGRAM;
        add(&family.fq_name, is_histogram, family.variable_labels.iter().cloned().collect());
    }
    names
}

#[test]
fn they_name_only_metrics_and_labels_that_exist() {
    let (exposed, recorded) =
        (exposed(), values("config/prometheus/recording-rules.yml", "- record: "));
    let text = Regex::new(r#"`[^`]*`|"[^"]*""#).unwrap();
    let selector = Regex::new(r"([\w:]*sched_[\w:]+)(?:\{([^}]*)\})?").unwrap();
    let matcher = Regex::new(r"(\w+)[=!]").unwrap();
    let mut used = BTreeSet::new();
    for query in all() {
        for found in selector.captures_iter(&text.replace_all(&query, "")) {
            let name = found[1].to_owned();
            if !recorded.contains(&name) {
                let labels = exposed.get(&name).unwrap_or_else(|| panic!("no {name}: {query}"));
                for label in matcher.captures_iter(found.get(2).map_or("", |all| all.as_str())) {
                    assert!(labels.contains(&label[1]), "{name} has no {}: {query}", &label[1]);
                }
            }
            used.insert(name);
        }
    }
    assert!(used.len() > 30, "{used:?}");
}

#[test]
fn none_adds_up_different_resources() {
    let sum =
        Regex::new(r"sum(?: by \(([^)]*)\))?[\s(]*(?:rate|increase)\((\w+)(.{0,20})").unwrap();
    let mut checked = 0;
    for query in all() {
        for found in sum.captures_iter(&query).filter(|found| found[2].contains("resource_seconds"))
        {
            let is_kept = found.get(1).is_some_and(|by| by.as_str().contains("resource"));
            assert!(is_kept || found[3].starts_with("{resource=\""), "{query}");
            checked += 1;
        }
    }
    assert!(checked > 10);
}

#[test]
#[ignore = "needs Prometheus"]
fn every_documented_query_and_recording_rule_has_data() {
    on_both_majors(|version| {
        let daemon = exporter().start();
        daemon.count(events_of_every_metric());
        let prometheus = prometheus(version, &[&daemon]);
        let recorded = values("config/prometheus/recording-rules.yml", "- record: ");
        assert!(documented().len() > 10 && recorded.len() > 5);
        for query in [documented(), recorded].concat() {
            wait_for_data(&prometheus, &query);
        }
        let groups = prometheus.api("rules", &[])["groups"].take();
        let rules = groups.as_array().unwrap().iter().flat_map(|group| group["rules"].as_array());
        for rule in rules.flatten() {
            assert_ne!(rule["health"], "err", "{rule}");
        }
        // Nothing is wrong with this exporter, though most of its routes were never used.
        wait_until("no alert about the exporter", || {
            prometheus.query(r#"ALERTS{job="sched-exporter"}"#).is_empty()
        });
    });
}

#[test]
#[ignore = "needs Prometheus"]
fn every_match_on_a_bound_finds_its_bucket_however_prometheus_spells_it() {
    let (queries, bound) = (all().concat(), Regex::new(r#"\ble=~?"[^"]*""#).unwrap());
    let matchers = Vec::from_iter(bound.find_iter(&queries).map(|found| found.as_str()));
    assert!(matchers.len() >= 3, "{matchers:?}");
    on_both_majors(|version| {
        let daemon = exporter().start();
        for runtime in [299, 300, 301] {
            let victim = json!({"job": "train", "runtime_seconds": runtime});
            daemon.count(json!({"type": "preemption", "victims": [victim]}));
        }
        let prometheus = prometheus(version, &[&daemon]);
        for matcher in &matchers {
            let query = format!("sum(sched_preempted_runtime_seconds_bucket{{{matcher}}})");
            assert_eq!(prometheus.value(&query), Some(2.0), "{query}");
        }
    });
}
