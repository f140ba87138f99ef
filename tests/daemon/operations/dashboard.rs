//! The Grafana dashboard's queries, with their variables filled in as Grafana does it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{events_of_every_metric, exporter, kubeconfig, prometheus, read, text, wait_for_data};
use crate::support::prometheus::{Prometheus, Version, on_both_majors};
use crate::support::{Daemon, assert_contains};

fn list(pointer: &str) -> Vec<Value> {
    let dashboard: Value = read("config/grafana/dashboard.json").parse().unwrap();
    dashboard.pointer(pointer).unwrap().as_array().unwrap().clone()
}

/// A folded row holds its panels, and an open one stands before them.
fn panels() -> impl Iterator<Item = Value> {
    let unfolded = |panel: Value| panel["panels"].as_array().cloned().unwrap_or(vec![panel]);
    list("/panels").into_iter().flat_map(unfolded)
}

pub fn panel_queries() -> Vec<String> {
    let targets = panels().flat_map(|panel| panel["targets"].as_array().unwrap().clone());
    targets.map(|target| text(&target["expr"]).into()).collect()
}

fn variables() -> impl Iterator<Item = Value> {
    list("/templating/list").into_iter().filter(|variable| variable["type"] == "query")
}

pub fn variable_queries() -> Vec<String> {
    variables().map(|variable| text(&variable["query"]["query"]).into()).collect()
}

/// A variable that is not in `chosen` is "All".
fn fill(query: &str, chosen: &Value) -> String {
    let timed = query.replace("$__range", "21600s").replace("$__rate_interval", "5m");
    variables().fold(timed, |query, variable| {
        let name = text(&variable["name"]);
        let value =
            chosen[name].as_str().map_or_else(|| text(&variable["allValue"]).into(), escape);
        query.replace(&format!("${{{name}:regex}}"), &value)
    })
}

/// Grafana's `regex` format.
fn escape(name: &str) -> String {
    let escaped =
        |c: char| if r"\^$*+?.()|[]{}/".contains(c) { format!(r"\{c}") } else { c.into() };
    name.chars().map(escaped).collect()
}

/// What a variable's `label_values(SELECTOR, LABEL)` offers.
fn choices(prometheus: &Prometheus, variable: &Value, chosen: &Value) -> Vec<String> {
    let query = fill(text(&variable["query"]["query"]), chosen);
    let arguments = query.strip_prefix("label_values(").unwrap().strip_suffix(')').unwrap();
    let (selector, label) = arguments.rsplit_once(", ").unwrap();
    let found = prometheus.api(&format!("label/{label}/values"), &[("match[]", selector)]);
    serde_json::from_value(found).unwrap()
}

/// Counts the events, each changed by `rename`.
fn count(daemon: &Daemon, rename: impl Fn(&mut Value)) {
    for line in events_of_every_metric().lines() {
        let mut event: Value = line.parse().unwrap();
        rename(&mut event);
        let victims = event.get_mut("victims").and_then(Value::as_array_mut);
        victims.into_iter().flatten().for_each(&rename);
        daemon.count(event);
    }
}

fn name_all(object: &mut Value, name: &Value) {
    for field in ["scheduler", "tenant", "job"] {
        if let Some(value) = object.get_mut(field).filter(|_| field != "job" || !name.is_null()) {
            *value = name.clone();
        }
    }
}

/// An exporter that takes another for its API server, and so has a source, though a failing one.
fn with_a_source() -> [Daemon; 2] {
    let stand_in = Daemon::start();
    let setup = exporter().switch("--source.kubernetes").env("KUBECONFIG", "kubeconfig");
    setup.write("kubeconfig", kubeconfig(json!({"server": stand_in.url}), "token"));
    [setup.start(), stand_in]
}

/// The series of every panel, each of which must have data.
fn draw(prometheus: &Prometheus, chosen: &Value) -> Vec<Value> {
    let draw = |query: String| {
        // These are 0 on a sound exporter, or for a failing source.
        let is_zero = ["source_up", "overflow", "held_series"].iter().any(|n| query.contains(n));
        let query = fill(&query, chosen);
        wait_for_data(prometheus, &if is_zero { format!("{query} + 1") } else { query })
    };
    panel_queries().into_iter().flat_map(draw).collect()
}

#[test]
fn variables_stand_only_in_raw_strings_that_no_choice_can_end() {
    for mut query in [panel_queries(), variable_queries()].concat() {
        for variable in variables() {
            assert_eq!(variable["regex"], "/^[^`]*$/");
            query = query.replace(&format!("=~`${{{}:regex}}`", text(&variable["name"])), "");
        }
        assert!(!query.replace("$__", "").contains('$'), "{query}");
    }
}

#[test]
fn every_link_opens_a_page_about_its_row() {
    let daemon = Daemon::start();
    daemon.count(events_of_every_metric());
    let overrides =
        panels().flat_map(|panel| panel["fieldConfig"]["overrides"].as_array().cloned()).flatten();
    let urls = BTreeSet::from_iter(
        overrides.filter_map(|it| Some(text(it.pointer("/properties/0/value/0/url")?).to_owned())),
    );
    assert_eq!(urls.len(), 4);
    let row = [
        ("Scheduler", "east"),
        ("Tenant", "research"),
        ("Victim", "research"),
        ("Preemptor", "research"),
        ("Job", "train-llm"),
    ];
    for url in urls {
        let path = row.iter().fold(url.replace("${page:raw}", ""), |url, (column, value)| {
            url.replace(&format!("${{__data.fields.{column}:percentencode}}"), value)
        });
        assert_contains(&daemon.get(&path).expect(200).text, "train-llm");
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn every_panel_has_data_from_series_with_no_scheduler_or_tenant() {
    on_both_majors(|version| {
        let [daemon, _stand_in] = with_a_source();
        let prometheus = prometheus_with(version, &daemon, &[Value::Null]);
        for resource in ["gpu", "memory_bytes"] {
            draw(&prometheus, &json!({"resource": resource}));
        }

        // 256 GiB for 600 s. Only the extrapolation of increase() stands between the two.
        let by_job =
            |query: &String| query.starts_with("topk") && query.contains("preempted_resource");
        let query = panel_queries().into_iter().find(by_job).unwrap();
        let query = fill(&query, &json!({"job": "train-llm", "resource": "memory_bytes"}));
        let ratio = prometheus.value(&query).unwrap() / (256.0 * 600.0 / 3600.0);
        assert!((0.99..4.0).contains(&ratio), "{ratio}");
    });
}

#[test]
#[ignore = "needs Prometheus"]
fn a_chosen_name_is_text_and_matches_only_itself() {
    on_both_majors(|version| {
        let name = r#"a.c|"it's" \d (é+)[/]{2}$^*?"#;
        let [daemon, _stand_in] = with_a_source();
        let prometheus = prometheus_with(version, &daemon, &["abc".into(), name.into()]);
        let chosen = json!({"scheduler": name, "tenant": name, "job": name, "resource": "cpu"});
        let series = draw(&prometheus, &chosen);
        for variable in variables() {
            let choice = text(&chosen[text(&variable["name"])]);
            assert!(
                choices(&prometheus, &variable, &chosen).contains(&choice.into()),
                "{variable}"
            );
        }
        let names = series.iter().flat_map(|series| {
            ["scheduler", "tenant", "job_name"].map(|label| series["metric"][label].as_str())
        });
        assert_eq!(names.flatten().collect::<BTreeSet<_>>(), BTreeSet::from([name]));
    });
}

/// Starts scraping, and then counts the events once under each name.
fn prometheus_with(version: Version, daemon: &Daemon, names: &[Value]) -> Prometheus {
    // The exporter's own counters are not held, so they must grow after the first scrape.
    daemon.count(r#"{"type":"allocation_run","scheduler":"first","duration_seconds":1}"#);
    let prometheus = prometheus(version, &[daemon]);
    for name in names {
        count(daemon, |object| name_all(object, name));
    }
    prometheus
}
