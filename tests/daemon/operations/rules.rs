//! The alerts and the recording rules.

use serde_json::json;

use super::{exporter, prometheus, read, run, values};
use crate::support::prometheus::on_both_majors;
use crate::support::{assert_contains, repo, wait_until};

#[test]
fn every_alert_has_a_case_that_fires_a_case_that_does_not_advice_and_a_link() {
    let alerts = values("config/prometheus/alerts.yml", "- alert: ");
    let cases = read("config/prometheus/alerts.test.yml");
    for alert in &alerts {
        assert_contains(&cases, &format!(r#"alertname="{alert}", alertstate="firing""#));
        assert_contains(&cases, &format!("{{alertname: {alert}, "));
    }
    for annotation in ["description:", "page:"] {
        assert_eq!(values("config/prometheus/alerts.yml", annotation).len(), alerts.len());
    }
    assert_eq!(values("docs/alerts.md", "### "), alerts);
}

#[test]
fn every_recording_rule_is_documented() {
    let page = read("docs/questions.md");
    for rule in values("config/prometheus/recording-rules.yml", "- record: ") {
        assert_contains(&page, &format!("| `{rule}` |"));
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_passes_the_config_and_the_alerts_cases() {
    on_both_majors(|version| {
        for arguments in [
            "check config --lint-fatal prometheus/prometheus.yml",
            "check config --syntax-only compose/prometheus.yml",
            "test rules prometheus/alerts.test.yml",
        ] {
            run(version.program("promtool").current_dir(repo("config")).args(arguments.split(' ')));
        }
    });
}

#[test]
#[ignore = "needs Prometheus"]
fn the_rules_give_the_sum_of_two_shards() {
    on_both_majors(|version| {
        let shards = [("east", 30), ("west", 70)].map(|(scheduler, tasks)| {
        let shard = exporter().start();
        shard.count(json!({
            "type": "preemption", "scheduler": scheduler, "job": "web", "count": tasks,
            "victims": [{"tenant": "ml", "job": "train", "resources": {"gpu": 2}, "runtime_seconds": 60}],
        }));
        shard
    });
        let prometheus = prometheus(version, &shards.each_ref());
        let by_scheduler = "scheduler_tenant_resource:sched_preempted_resource_seconds:increase1h";
        for (rule, sum) in [
            (r#"tenant:sched_preempted_tasks:increase1h{tenant="ml"}"#, 100.0),
            ("tenant_resource:sched_preempted_resource_seconds:increase1h", 12_000.0),
            (&format!(r#"{by_scheduler}{{scheduler="east"}}"#), 3_600.0),
            (&format!(r#"{by_scheduler}{{scheduler="west"}}"#), 8_400.0),
        ] {
            // increase() extrapolates by up to a scrape interval, which weighs less as time passes.
            wait_until(&format!("{rule} to be {sum}"), || {
                prometheus.value(rule).is_some_and(|value| (0.999..1.1).contains(&(value / sum)))
            });
            assert_eq!(prometheus.query(rule).len(), 1);
        }
    });
}
