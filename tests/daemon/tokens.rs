//! Ingest tokens that are limited to some routes, one scheduler or some addresses.

use rustix::process::Signal;
use serde_json::json;

use crate::support::events::{VALIDATIONS, lines, validation, with};
use crate::support::{Daemon, Response, Setup, assert_contains};

const EVENTS: &str = "/api/v1/events";

/// Each token's secret is the name of its file.
fn with_tokens(tokens: &[(&str, &str)]) -> Setup {
    let table = |(name, scope): &(&str, &str)| format!("[[token]]\nfile = '{name}'\n{scope}");
    let setup = Setup::new().config(&lines(tokens.iter().map(table)));
    tokens.iter().for_each(|(name, _)| _ = setup.write(name, name));
    setup
}

fn post(daemon: &Daemon, token: &str, path: &str, body: impl ToString) -> Response {
    let request = daemon.post_request(path).header("Content-Type", "application/json");
    Response::of(request.basic_auth("anyone", Some(token)).body(body.to_string()))
}

#[test]
fn a_token_opens_only_its_routes_and_closes_anonymous_posts() {
    let tokens = [("a", "routes = ['slurm', 'otlp']"), ("b", "routes = ['events', 'aurora']")];
    let daemon = with_tokens(&tokens).env("SCHED_EXPORTER_INGEST_TOKEN", "main").start();
    let paths = [EVENTS, "/api/v1/aurora/x", "/api/v1/slurm/events", "/v1/logs"];
    let is_open = |token| paths.map(|path| post(&daemon, token, path, "{}").status != 403);
    assert_eq!(is_open("a"), [false, false, true, true]);
    assert_eq!(is_open("b"), [true, true, false, false]);
    assert_eq!(is_open("main"), [true; 4]);
    assert_contains(&post(&daemon, "a", EVENTS, validation("j")).error(), "slurm, otlp");
    assert_eq!(daemon.scrape().sum(VALIDATIONS), 0.0);

    let only_scoped = with_tokens(&tokens).switch("--web.allow-anonymous-posts").start();
    only_scoped.post(validation("j")).expect(401);
}

#[test]
fn a_token_posts_only_for_its_scheduler_on_every_route() {
    let daemon = with_tokens(&[("east", "scheduler = 'east'")]).start();
    let events = ["east", "", "west"].map(|name| with(validation("j"), "scheduler", name));
    let reply = post(&daemon, "east", EVENTS, lines(&events)).expect(200).json();
    assert_eq!((&reply["accepted"], &reply["errors"][0]["index"]), (&json!(2), &json!(2)));
    assert_contains(reply["errors"][0]["message"].as_str().unwrap(), r#"it must be "east""#);

    let record = json!({"body": {"stringValue": events[2].to_string()}});
    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]});
    let reply = post(&daemon, "east", "/v1/logs", logs).expect(200).json();
    assert_eq!(reply["partialSuccess"]["rejectedLogRecords"], "1");

    let run = json!({"jobid": 1, "state": "PREEMPTED", "cluster": "west", "job_name": "j"});
    post(&daemon, "east", "/api/v1/slurm/west", &run).expect(403);
    post(&daemon, "east", "/api/v1/slurm", &run).expect(200);
    let scrape = daemon.scrape();
    assert_eq!(scrape.sum(r#"sched_preempted_tasks_total{scheduler="east"}"#), 1.0);
    assert_eq!(scrape.sum(&format!(r#"{VALIDATIONS}{{scheduler="east"}}"#)), 2.0);
    assert!(!daemon.get("/metrics").text.contains("west"));
}

#[test]
fn two_schedulers_tokens_do_not_share_idempotency_keys() {
    let daemon = with_tokens(&[("a", "scheduler = 'a'"), ("b", "scheduler = 'b'")]).start();
    for token in ["a", "b", "a"] {
        let headers = [("Authorization", &*format!("Bearer {token}")), ("Idempotency-Key", "1")];
        daemon.post_with(&headers, validation("j").to_string()).expect(200);
    }
    assert_eq!(daemon.scrape().sum(VALIDATIONS), 2.0);
}

#[test]
fn a_token_works_only_from_its_addresses_and_not_through_a_proxy() {
    let tokens = [("one", "from = ['127.0.0.2', '::1']"), ("range", "from = ['127.0.0.0/30']")];
    let mut daemon = with_tokens(&tokens).start();
    for (sender, expected) in [(1, [403, 200]), (2, [200, 200]), (4, [403, 403])] {
        let address = std::net::IpAddr::from([127, 0, 0, sender]);
        daemon.client = crate::support::client().local_address(address).build().unwrap();
        let statuses = ["one", "range"].map(|it| post(&daemon, it, EVENTS, validation("j")).status);
        assert_eq!(statuses, expected, "from {address}");
    }
    daemon.client = crate::support::client().build().unwrap();
    let relayed = [("Authorization", "Bearer range"), ("X-Forwarded-For", "127.0.0.1")];
    assert_contains(&daemon.post_with(&relayed, "{}").expect(403).error(), "proxy");
}

#[test]
fn sighup_takes_new_tokens_and_scopes() {
    let daemon = with_tokens(&[("old", "")]).start();
    let statuses = || ["old", "new"].map(|it| post(&daemon, it, EVENTS, validation("j")).status);
    assert_eq!(statuses(), [200, 401]);
    daemon.setup.write("new", "new\n");
    let config = "[[token]]\nfile = 'old'\nroutes = ['import']\n[[token]]\nfile = 'new'";
    daemon.setup.write("config.toml", config);
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    assert_eq!(statuses(), [403, 200]);
}

#[test]
fn a_scope_that_would_not_hold_stops_the_start() {
    for (scope, cause) in [
        ("routes = ['metrics']", "expected one of `events`"),
        ("routes = []", "an empty `routes`"),
        ("scheduler = ''", "an empty `scheduler`"),
        ("from = ['head-node']", "`head-node` is not an address"),
        ("route = ['slurm']", "unknown field `route`"),
    ] {
        assert_contains(&with_tokens(&[("a", scope)]).refusal(), cause);
    }
    for variable in ["SCHED_EXPORTER_INGEST_TOKEN", "SCHED_EXPORTER_READ_TOKEN"] {
        assert_contains(&with_tokens(&[("a", "")]).env(variable, "a").refusal(), "the same secret");
    }
}
