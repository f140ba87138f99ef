//! What the page says. How it looks in a browser is in browser.rs.

use regex::Regex;
use rustix::process::{Resource, Rlimit, Signal, prlimit};
use serde_json::json;

use super::{daemon_with_examples, preemption, veto};
use crate::support::{Daemon, Response, Setup, assert_contains, wait_until};

/// The words of a page, with single spaces between them.
fn words(daemon: &Daemon, route: &str) -> String {
    let html = daemon.get(route).expect(200).text;
    let html = Regex::new("</?(bdi|b|a|code|time)\\b[^>]*>").unwrap().replace_all(&html, "");
    let text = Regex::new("<[^>]*>").unwrap().replace_all(&html, " ");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_overview_answers_each_question_in_human_units() {
    let text = words(&daemon_with_examples(), "/?resource=gpu");
    for answer in [
        "Lost GPU 1.33 GPU-hours 17% of ended work",
        "Lost memory 43.7 GiB-hours",
        "search took 1.33 GPU-hours in 1 task from research",
        "GPU-hours Tasks train-llm research 1.33 1",
        "train-llm research gpu insufficient_resources",
        "93% static",
        "4 on average, over 1 placement. Median: 3–5",
        "east: 15% of a cycle, which takes 1.2 ms",
        "api takes posts",
    ] {
        assert_contains(&text, answer);
    }
}

#[test]
fn a_job_has_a_page() {
    let text = words(&daemon_with_examples(), "/job?scheduler=east&tenant=research&job=train-llm");
    for answer in ["may use lack", "gpu insufficient_resources 40", "frontend search 5.33 1"] {
        assert_contains(&text, answer);
    }
}

#[test]
fn the_event_that_an_empty_page_suggests_fills_it() {
    let daemon = Daemon::start();
    let text = words(&daemon, "/");
    let (_, command) =
        text.split_once(&format!("curl '{}/api/v1/events' -d '", daemon.url)).unwrap();
    assert_eq!(daemon.count(command.split_once('\'').unwrap().0), 1);
    assert_contains(&words(&daemon, "/"), "search took 8 GPU-hours");

    let empty = Daemon::start();
    let page = Response::of(empty.get_request("/").header("Host", "a'$(b)")).expect(200);
    assert_contains(&page.text, "http://HOST:PORT/api/v1/events");
}

#[test]
fn it_says_while_series_are_held() {
    let daemon = Daemon::start();
    daemon.count(veto("j", "cpu"));
    assert_contains(
        &words(&daemon, "/"),
        "When one does, it will read 3 new series as 0 for 2 min",
    );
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
    let text = words(&daemon, "/");
    assert_contains(&text, "A source is not being read");
    assert_contains(&text, "kubernetes/east down never");
    assert!(Regex::new("api takes posts [^/]+ 1 0 2 0").unwrap().is_match(&text), "{text}");
}

#[test]
fn every_link_is_relative_and_leads_somewhere() {
    let daemon = daemon_with_examples();
    for name in super::awkward_names() {
        let victims = json!([{ "tenant": name, "job": name, "runtime_seconds": 9, "resources": { &name: 1 } }]);
        daemon.count(json!({ "type": "preemption", "scheduler": name, "victims": victims }));
    }
    let link = Regex::new(r#"(?:href|src|action)="([^"]*)""#).unwrap();
    for route in ["/", "/jobs", "/job?scheduler=east&tenant=search&job=frontend"] {
        let page = daemon.get(route).expect(200);
        assert_contains(
            page.headers["content-security-policy"].to_str().unwrap(),
            "default-src 'none'",
        );
        assert!(
            !page.text.contains("<script") && !page.text.contains("<img src=x"),
            "{}",
            page.text
        );
        for target in link.captures_iter(&page.text).map(|found| found[1].replace("&#38;", "&")) {
            assert!(!target.starts_with('/') && !target.contains(':'), "{target}");
            daemon.get(&format!("/{target}")).expect(200);
        }
    }
}
