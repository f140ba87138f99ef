//! What the page says of the exporter and its sources.

use regex::Regex;
use rusqlite::Connection;
use rustix::process::{Resource, Rlimit, Signal, prlimit};
use serde_json::json;

use super::{Shown, words};
use crate::reports::{daemon_with_examples, preemption, veto};
use crate::support::{Daemon, Response, Setup, assert_contains, wait_until};

#[test]
fn it_says_while_series_are_held() {
    let daemon = Daemon::start();
    daemon.count(veto("j", "cpu"));
    assert!(!words(&daemon, "/").contains("Prometheus"));
    daemon.scrape_as_prometheus();
    assert_contains(&words(&daemon, "/"), "Prometheus reads 3 new series as 0 for now");

    let daemon = daemon.stop().flag("--web.new-series-hold", "1ms").start();
    wait_until("the notice to go", || !words(&daemon, "/").contains("new series"));
}

#[test]
fn it_says_when_names_overflow() {
    let daemon = Setup::new().flag("--limits.max-series", 1000).start();
    daemon.count(preemption("t/p", "t/v", json!({}), 1));
    assert!(!words(&daemon, "/").contains("(other)"));
    daemon.count(json!((0..400).map(|job| veto(&job.to_string(), "cpu")).collect::<Vec<_>>()));
    assert_contains(&words(&daemon, "/"), "Some names are counted under “(other)”");
    assert_contains(&words(&daemon, "/job?job=(other)"), "This is not one job");
}

#[test]
fn it_says_while_the_store_cannot_write() {
    let daemon = daemon_with_examples();
    let is_shown = || words(&daemon, "/").contains("The store cannot write");
    assert!(!is_shown());

    let (pid, no_room) = (Some(daemon.pid()), Rlimit { current: Some(0), maximum: None });
    let usual = prlimit(pid, Resource::Fsize, no_room).unwrap();
    daemon.post(veto("j", "cpu")).expect(503);
    wait_until("the notice to come", is_shown);

    prlimit(pid, Resource::Fsize, usual).unwrap();
    wait_until("the notice to go", || !is_shown());
}

#[test]
fn it_says_while_the_last_reload_has_failed() {
    let daemon = Setup::new().config("").start();
    let is_shown = || words(&daemon, "/").contains("The last reload failed");
    assert!(!is_shown());

    daemon.setup.write("config.toml", "not TOML");
    daemon.signal(Signal::HUP);
    wait_until("the notice to come", is_shown);

    daemon.setup.write("config.toml", "");
    daemon.signal(Signal::HUP);
    wait_until("the notice to go", || !is_shown());
}

#[test]
fn it_says_when_a_source_is_not_being_read() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({
        "current-context": "it",
        "contexts": [{ "name": "it", "context": { "cluster": "it" } }],
        "clusters": [{ "name": "it", "cluster": { "server": format!("http://{}", silent.local_addr().unwrap()) } }],
    });
    let setup =
        Setup::new().config("[[source.kubernetes]]\nscheduler = 'east'\nkubeconfig = 'kubeconfig'");
    setup.write("kubeconfig", kubeconfig.to_string());
    let daemon = setup.start();
    daemon.post(json!([veto("j", "cpu"), {}, {}])).expect(200);
    wait_until("the source's address", || words(&daemon, "/").contains("east at"));
    let text = words(&daemon, "/");
    let address = silent.local_addr().unwrap();
    assert_contains(&text, &format!("The source kubernetes/east at {address} is not being read"));
    assert_contains(&text, &format!("kubernetes/east {address} down never"));
    assert!(
        Regex::new("/api/v1/events takes posts [^/]+ 1 0 2 0").unwrap().is_match(&text),
        "{text}"
    );
}

#[test]
fn it_says_why_posts_are_refused_on_every_route_and_quotes_nothing_of_them() {
    const TOKEN: &str = "the-ingest-token-of-this-test";
    let daemon = Setup::new().env("SCHED_EXPORTER_INGEST_TOKEN", TOKEN).start();
    let post = |route: &str, token: &str, body: &str| {
        let request = daemon.post_request(route).bearer_auth(token).body(body.to_owned());
        Response::of(request.header("Content-Type", "application/json"));
        let text = words(&daemon, "/");
        assert!(!text.contains("canary") && !text.contains(TOKEN), "{text}");
        text
    };
    for (source, route) in [
        ("api", "/api/v1/events"),
        ("otlp", "/v1/logs"),
        ("slurm", "/api/v1/slurm"),
        ("aurora", "/api/v1/aurora"),
    ] {
        let said = format!(
            "The source {source} at {route} refused a post or an event. At [-0-9]+ [0-9:]+ UTC: a post is refused: this needs the ingest token"
        );
        let text = post(route, "canary-token", "{}");
        assert!(Regex::new(&said).unwrap().is_match(&text), "{text}");
    }
    for route in ["/api/v1/events", "/api/v1/import"] {
        assert_contains(&post(route, TOKEN, r#"{"type": "canary"}"#), "An event is invalid: type");
        post(route, TOKEN, &json!({ "type": ["canary".repeat(20)] }).to_string());
        assert!(!post(route, TOKEN, "canary").contains("An event is invalid"));
    }
    let text = post("/v1/logs", TOKEN, r#"{"resourceLogs": "canary"}"#);
    assert_eq!(text.matches("A post is refused: this needs the ingest token").count(), 2, "{text}");
}

#[test]
fn it_says_while_the_history_fails() {
    let daemon = Daemon::start();
    let locker = Connection::open(daemon.setup.storage().join("history.sqlite")).unwrap();
    locker.execute_batch("BEGIN IMMEDIATE").unwrap();
    daemon.count(preemption("t/p", "t/v", json!({ "gpu": 1 }), 3600));
    let page = Shown::expecting(&daemon, "/", 503);
    page.says("The history is failing.").says("another program has locked");

    drop(locker);
    wait_until("the page to come back", || daemon.get("/").status == 200);
    wait_until("the notice to go", || !words(&daemon, "/").contains("failing"));
}
