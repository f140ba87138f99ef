//! The page in Chromium.

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use reqwest::blocking::Client;
use serde_json::json;

use super::{awkward_names, example, keeping_for_ever, preemption, with};
use crate::support::browser::Browser;
use crate::support::{Daemon, Response, Setup, assert_contains, repo, shared, wait_until};

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_reader_goes_from_an_empty_page_through_every_view() {
    let daemon = Setup::new().config("[prices]\ncurrency = 'EUR'\ngpu = 2.10\ncpu = 0.03").start();
    let browser = Browser::start();
    browser.open(&daemon, "/?here");
    assert_eq!(browser.text("h1"), "No events yet");
    browser.inspect("empty");
    browser.click("main a[href=api]");
    browser.inspect("api");

    // An import moves the history's start back to before the example's week.
    let long_ago = jiff::Timestamp::now().as_second() - 40 * 86_400;
    let old =
        with(preemption("ads/bidder", "ci/gpu-tests", json!({ "gpu": 3 }), 3600), "time", long_ago);
    Response::of(daemon.post_request("/api/v1/import").body(old.to_string())).expect(200);
    daemon.count(example::events());
    browser.tour(&daemon, "/", "example");

    browser.choose("resource", "a[href*='=cpu']");
    browser.choose("period", "a[href*='=30d']");
    browser.enter("input[type=search]", "research/TRAIN");
    browser.click("tbody a");
    assert_eq!(browser.text("h1"), "train-llm waiting");
    assert_eq!(browser.text(".controls"), "Period Last 30 days Resource CPU");
    assert_contains(&browser.text(".cards .notice"), "16 tasks have waited 3 h");

    browser.open(&daemon, "/policy");
    browser.enter("[name=checkpoint_every]", "7m");
    assert_contains(&browser.text(".chosen"), "7 min");
    browser.evaluate("document.querySelector('[name=from]').value = '2020-01-01T00:00'");
    browser.evaluate("document.querySelector('[name=to]').value = new Date(Date.now() - 2e9).toISOString().slice(0, 16)");
    browser.choose("period", "button");
    assert_contains(&browser.text("#timeline"), "In all, 3 GPU-hours in 1 task.");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn names_stay_text_and_in_their_place() {
    let (browser, daemon) = (Browser::start(), Daemon::start());
    for (name, seconds) in awkward_names().iter().zip(1..) {
        let resources = json!({ name: 1, "cpu": 1 });
        let victim = json!({ "tenant": name, "job": name, "node": name, "tier": name, "task": name, "runtime_seconds": seconds, "resources": resources });
        let vetoes = json!([{ "kind": name, "reason": name }]);
        daemon.count(json!([
            { "type": "preemption", "scheduler": name, "tenant": name, "job": name, "cause": name, "victims": [victim] },
            { "type": "pending", "scheduler": name, "tenant": name, "job": name, "tasks": 1, "reason": name },
            { "type": "veto", "scheduler": name, "tenant": name, "job": name, "vetoes": vetoes },
            { "type": "sort", "scheduler": name, "sorter": name, "duration_seconds": seconds },
        ]));
    }
    browser.tour(&daemon, "/", "names");
    browser.open(&daemon, "/jobs");
    let listed = browser.text("table");
    for shown in [&awkward_names()[0], r"two\r\nlines\u{0}", r"\u{202e}txt.exe", "&amp; {{ it }}"] {
        assert_contains(&listed, shown);
    }
    browser.open(&daemon, &format!("/?resource={}", "W".repeat(512)));
    browser.inspect("names-resource");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn long_names_that_are_nearly_alike_can_be_told_apart_on_a_phone() {
    let (browser, daemon) = (Browser::start(), Daemon::start());
    for bits in 0..8 {
        let tenant = format!("ml-platform-research-foundation-{}", ["models", "evals"][bits & 1]);
        let victim =
            format!("{tenant}/llama3-70b-instruct-finetune-rlhf-stage-{}", 1 + (bits >> 1 & 1));
        let event =
            preemption(&format!("inference-{bits}/gateway"), &victim, json!({ "gpu": 8 }), 3600);
        daemon.count(with(event, "scheduler", format!("prod-us-east-{}", 1 + (bits >> 2))));
    }
    for (route, rows) in [("/jobs?search=llama", "#jobs"), ("/", "#lost")] {
        browser.open(&daemon, route);
        // This fails if any name is cut, and it leaves the window as narrow as a phone.
        browser.inspect(&format!("long-{}", &rows[1..]));
        let distinct = format!(
            "new Set([...document.querySelectorAll('{rows} .label')].map(it => it.innerText)).size"
        );
        assert_eq!(browser.evaluate(&distinct), 8);
    }
    browser.open(&daemon, "/");
    browser.evaluate("document.querySelector('.scroll').style.width = '200px'");
    let left = "document.querySelector('.matrix tbody th').getBoundingClientRect().left";
    assert!(
        browser
            .evaluate(
                "(it => (it.scrollLeft = 999, it.scrollLeft))(document.querySelector('.scroll'))"
            )
            .as_f64()
            > Some(50.0)
    );
    assert!(browser.evaluate(left).as_f64() > Some(0.0), "the rows' names have scrolled away");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn behind_a_proxy_that_says_nothing_of_its_prefix_the_commands_name_it() {
    let daemon = Daemon::start();
    let relay =
        async |State((client, url)): State<(Client, String)>, uri: Uri, mut headers: HeaderMap| {
            headers.remove("host");
            let url = format!("{url}{}", uri.to_string().replacen("/sched", "", 1));
            let get = move || Response::of(client.get(url).headers(headers));
            let Response { headers, text, .. } = tokio::task::spawn_blocking(get).await.unwrap();
            (headers, text)
        };
    let router =
        Router::new().fallback(relay).with_state((daemon.client.clone(), daemon.url.clone()));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/sched", listener.local_addr().unwrap());
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let router = router.clone();
            let service = hyper::service::service_fn(move |it| {
                tower_service::Service::call(&mut router.clone(), it)
            });
            tokio::spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(hyper_util::rt::TokioIo::new(stream), service),
            );
        }
    });

    let browser = Browser::start();
    browser.open_url(&format!("{url}/"));
    wait_until("the page to load itself again", || {
        browser.evaluate("location.search + document.readyState") == "?herecomplete"
    });
    assert_contains(&browser.text("pre"), &format!("curl '{url}/api/v1/events'"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn slurms_posts_are_said_to_be_refused_and_then_are_shown() {
    const TOKEN: &str = "the-ingest-token-of-this-test";
    let (browser, daemon) =
        (Browser::start(), keeping_for_ever().env("SCHED_EXPORTER_INGEST_TOKEN", TOKEN).start());
    let recording =
        std::fs::read_to_string(repo("tests/fixtures/slurm/accounting.ndjson")).unwrap();
    let deliver = |token: &str, status: u16| {
        for post in recording.lines() {
            Response::of(
                daemon.post_request("/api/v1/slurm").bearer_auth(token).body(post.to_owned()),
            )
            .expect(status);
        }
    };
    deliver("an-old-token", 401);
    browser.open(&daemon, "/?here");
    assert_contains(&browser.text(".notice"), "The source slurm at /api/v1/slurm refused a post");
    assert_contains(&browser.text("#sources"), "this needs the ingest token");
    browser.inspect("slurm-refused");

    deliver(TOKEN, 200);
    browser.open(&daemon, "/statement?window=all");
    browser.inspect("slurm-statement");
    browser.click("#tenants .number a");
    assert_contains(&browser.text("#timeline"), "GPU-seconds in 1 task");
    assert_contains(&browser.text("#preemptions"), "train physics");
}

#[test]
#[ignore = "needs Chromium, chromedriver and the Borg trace in ../shared"]
fn the_borg_trace_fits_the_page() {
    let (browser, daemon) = (Browser::start(), Daemon::start());
    let trace = std::fs::read(shared("borg/events.ndjson.gz")).unwrap();
    daemon.post_with(&[("Content-Encoding", "gzip")], trace).expect(200);
    browser.tour(&daemon, "/", "borg");
    assert_contains(
        &browser.text("#losses"),
        "In all, 5.71 CPU-hours in 4,338 tasks. The cost of 3,661 tasks is not known.",
    );
    browser.click("header a[href^=jobs]");
    assert_eq!(browser.text("tbody bdi"), "6218406404");
}
