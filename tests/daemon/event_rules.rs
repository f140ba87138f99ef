//! Checkpoint rules, and rewrites of tenants.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::events::{lines, with};
use crate::support::{Daemon, Setup, assert_contains};

const LOST: &str = "sched_preempted_resource_seconds_total";

/// A victim that held one GPU for 100 minutes.
fn victim(tenant: &str, job: &str) -> Value {
    json!({"tenant": tenant, "job": job, "resources": {"gpu": 1}, "runtime_seconds": 6000})
}

fn preempt(daemon: &Daemon, victims: &[Value]) {
    let preemption = |victim| json!({"type": "preemption", "tenant": "web-prod", "job": "shop-prod", "victims": [victim]});
    daemon.count(lines(victims.iter().map(preemption)));
}

#[test]
fn a_victim_loses_its_runtime_modulo_the_interval_of_the_first_rule_that_matches() {
    let rules = r#"
        [[checkpoint]]
        tenant = '^lab$'
        job = '^train'
        every = "30m"
        [[checkpoint]]
        tenant = '^lab$'
        every = "1h"
    "#;
    let daemon = Setup::new().config(rules).start();
    preempt(
        &daemon,
        &[
            victim("lab", "train"),
            victim("lab", "sweep"),
            victim("ops", "train"),
            with(victim("lab", "train-told"), "lost_seconds", 5000),
            with(victim("lab", "train-young"), "runtime_seconds", 70),
            with(victim("lab", "train-unknown"), "runtime_seconds", Value::Null),
        ],
    );
    let scrape = daemon.scrape();
    assert_eq!(
        json!(scrape.sum_by(LOST, &["tenant", "job_name"])),
        json!({"lab/train": 600.0, "lab/sweep": 2400.0, "ops/train": 6000.0,
            "lab/train-told": 5000.0, "lab/train-young": 70.0})
    );
    assert_eq!(scrape.sum("sched_ended_resource_seconds_total"), 24_070.0);
    assert_eq!(scrape.one("sched_preempted_uncosted_tasks_total"), 1.0);
}

#[test]
fn tenants_are_rewritten_on_both_sides_before_a_checkpoint_rule_sees_them() {
    let daemon = Setup::new().config("").start();
    preempt(&daemon, &[victim("lab-dev", "fit-dev")]);
    let rules = r#"
        [[rewrite]]
        field = "tenant"
        pattern = '-(dev|prod)$'
        replacement = ''
        [[checkpoint]]
        tenant = '^lab$'
        every = "30m"
    "#;
    daemon.setup.write("config.toml", rules);
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    preempt(&daemon, &[victim("lab-dev", "fit-dev"), victim("lab-prod", "fit-dev")]);
    let sums = |family| json!(daemon.scrape().sum_by(family, &["tenant", "job_name"]));
    assert_eq!(sums(LOST), json!({"lab-dev/fit-dev": 6000.0, "lab/fit-dev": 1200.0}));
    assert_eq!(
        sums("sched_preemptor_tasks_total"),
        json!({"web-prod/shop-prod": 1.0, "web/shop-prod": 2.0})
    );
}

#[test]
fn a_bad_rule_is_refused_with_its_cause() {
    for (rule, cause) in [
        ("[[checkpoint]]\nevery = '0s'", "`every` must be more than 0"),
        ("[[checkpoint]]\njob = 'train'", "missing field `every`"),
        ("[[checkpoint]]\njob = '*train'\nevery = '1h'", "not a regular expression"),
        ("[[rewrite]]\nfield = 'tier'\npattern = 'a'\nreplacement = ''", "`job` or `tenant`"),
    ] {
        assert_contains(&Setup::new().config(rule).refusal(), cause);
    }
}
