//! OpenMetrics, by negotiation, and its exemplars.

use serde_json::json;

use crate::support::events::{EXAMPLE, lines};
use crate::support::prometheus::{Prometheus, on_both_majors};
use crate::support::{Daemon, Response, Scrape, Setup, wait_for};

/// As Prometheus 3 sends it.
const ACCEPT: &str = "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.6,\
    application/openmetrics-text;version=0.0.1;q=0.5,text/plain;version=1.0.0;escaping=allow-utf-8;q=0.4,\
    text/plain;version=0.0.4;q=0.3,*/*;q=0.2";

fn get(daemon: &Daemon, accept: &str) -> Response {
    Response::of(daemon.get_request("/metrics").header("Accept", accept)).expect(200)
}

#[test]
fn it_is_served_only_to_those_who_prefer_it() {
    let daemon = Daemon::start();
    for (accept, is_open_metrics) in [
        (ACCEPT, true),
        ("Application/OpenMetrics-Text", true),
        ("*/*", false),
        ("text/plain;version=0.0.4;q=1,*/*;q=0.1", false),
        ("application/openmetrics-text;q=0.5, text/plain", false),
        ("application/openmetrics-text; q=0", false),
    ] {
        let reply = get(&daemon, accept);
        let content_type = reply.headers["content-type"].to_str().unwrap();
        assert_eq!(
            content_type.starts_with("application/openmetrics-text"),
            is_open_metrics,
            "{accept}"
        );
        assert_eq!(reply.text.ends_with("\n# EOF\n"), is_open_metrics, "{accept}");
    }
}

#[test]
fn it_has_the_same_series_under_headers_of_its_own_kind() {
    let daemon = Daemon::start();
    daemon.count(EXAMPLE);
    let (text, plain) = (get(&daemon, ACCEPT).text, daemon.scrape());
    let open = Scrape::parse(&lines(text.lines().map(|line| line.split(" # {").next().unwrap())));
    assert!(open.samples.keys().eq(plain.samples.keys()));
    assert_eq!(open.of_schedulers(), plain.of_schedulers());
    for header in
        ["sched_vetoes counter", "sched_exporter_events counter", "sched_pending_tasks gauge"]
    {
        assert!(text.contains(&format!("\n# TYPE {header}\n")), "{header}");
    }
    // OpenMetrics would need these escaped.
    assert!(text.lines().all(|line| !line.starts_with("# HELP") || !line.contains(['"', '\\'])));
}

#[test]
fn a_preemption_counters_exemplar_leads_to_its_last_preemption() {
    let preemption = |job, task| {
        let victim =
            json!({"job": job, "task": task, "resources": {"gpu": 8}, "runtime_seconds": 10});
        json!({"type": "preemption", "job": "boss", "victims": [victim]})
    };
    let daemon = Daemon::start();
    daemon.count(preemption("a", "a-1"));
    daemon.count(lines([preemption("b", "b-1"), preemption("a", "a-2")]));
    let text = get(&daemon, ACCEPT).text;
    for (series, added, task) in [
        (r#"sched_preempted_tasks_total{job_name="a"} 2"#, "1", "a-2"),
        (r#"sched_preempted_resource_seconds_total{job_name="b",resource="gpu"} 80"#, "80", "b-1"),
        (r#"sched_preemptor_decisions_total{job_name="boss"} 3"#, "1", "a-2"),
    ] {
        let (_, rest) = text.split_once(&format!("{series} # {{preemption_id=\"")).expect(series);
        let (id, rest) = rest.split_once("\"} ").unwrap();
        assert_eq!(rest.split(' ').next(), Some(added));
        let found = daemon.get(&format!("/api/v1/preemptions?id={id}")).expect(200).json();
        assert_eq!(found["preemptions"][0]["victims"][0]["task"], task);
    }
    assert!(text.lines().all(|line| !line.contains(" # {") || line.starts_with("sched_preempt")));

    let request = daemon.get_request("/metrics").header("Accept", ACCEPT);
    let held = Response::of(request.header("X-Prometheus-Scrape-Timeout-Seconds", "10")).text;
    assert!(!held.contains(" # {"), "a series that reads 0 has no exemplar yet");
}

#[test]
#[ignore = "needs Prometheus"]
fn prometheus_negotiates_it_and_stores_an_exemplar_that_leads_to_the_preemption() {
    on_both_majors(|version| {
        let daemon = Setup::new().flag("--web.new-series-hold", "2s").start();
        daemon.count(json!({"type": "preemption", "victims": [{"job": "a", "task": "a-1"}]}));
        let prometheus = Prometheus::start(version, &Prometheus::scraping("1s", daemon.address()));
        // Only OpenMetrics has a place for an exemplar.
        let id = wait_for("an exemplar", || {
            let query = [("query", r#"sched_preempted_tasks_total{job_name="a"}"#)];
            let found = prometheus.api("query_exemplars", &query);
            Some(found[0]["exemplars"][0]["labels"]["preemption_id"].as_str()?.to_owned())
        });
        let found = daemon.get(&format!("/api/v1/preemptions?id={id}")).expect(200).json();
        assert_eq!(found["preemptions"][0]["victims"][0]["task"], "a-1");
    });
}
