//! `send`, and the files for Prometheus, Grafana and deployment.

mod dashboard;
mod deployment;
mod kubernetes;
mod queries;
mod rules;
mod send;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::prometheus::{Prometheus, Version};
use crate::support::{Daemon, Setup, repo, wait_until};

fn read(path: &str) -> String {
    std::fs::read_to_string(repo(path)).unwrap()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Runs a program that must succeed, and returns all that it printed.
#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{command:?}: {text}");
    text
}

/// The rest of each line of a YAML file that starts with this, after its indentation.
fn values(path: &str, start: &str) -> Vec<String> {
    let text = read(path);
    text.lines().filter_map(|line| Some(line.trim().strip_prefix(start)?.into())).collect()
}

fn kubeconfig(cluster: Value, token: &str) -> String {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    });
    config.to_string()
}

/// With a hold that suits [`prometheus`].
fn exporter() -> Setup {
    Setup::new().flag("--web.new-series-hold", "4s")
}

/// Runs the shipped config and rules, only faster. Returns once every exporter's hold is over.
fn prometheus(version: Version, exporters: &[&Daemon]) -> Prometheus {
    let targets: Vec<_> = exporters.iter().map(|exporter| exporter.address()).collect();
    let mut config = read("config/prometheus/prometheus.yml")
        .replace(r#"["127.0.0.1:10477"]"#, &format!("{targets:?}"))
        .replace("scrape_interval: 15s", "scrape_interval: 1s")
        .replace("evaluation_interval: 15s", "evaluation_interval: 1s");
    assert!(config.contains(targets[0]));
    for file in ["recording-rules.yml", "alerts.yml"] {
        let path = repo("config/prometheus").join(file);
        config = config.replace(&format!("- {file}"), &format!("- {path:?}"));
    }
    let prometheus = Prometheus::start(version, &config);
    let released = "count(sched_exporter_held_series == 0 and sched_exporter_series > 0)";
    wait_until("the holds to end", || prometheus.value(released) == Some(targets.len() as f64));
    prometheus
}

/// The example, and a victim whose loss is not known.
fn events_of_every_metric() -> String {
    read("config/example-events.jsonl")
        + r#"{"type":"preemption","scheduler":"east","victims":[{"tenant":"research","job":"train-llm"}]}"#
}

/// Waits until the query has a series above 0, and returns all its series.
#[track_caller]
fn wait_for_data(prometheus: &Prometheus, query: &str) -> Vec<Value> {
    let has_data = format!("({query}) > 0 < Inf");
    wait_until(&format!("data from {query}"), || prometheus.value(&has_data).is_some());
    prometheus.query(query)
}
