//! Addresses as people type them, and the exporter's own.

use serde_json::json;

use super::{Shown, words, words_of};
use crate::reports::{daemon_with_examples, preemption, report};
use crate::support::{Daemon, Response, Setup, assert_contains};

#[test]
fn a_slip_in_an_address_gets_a_page_that_helps() {
    let daemon = daemon_with_examples();
    Shown::at(&daemon, "/overview?resource=cpu").says("search took 5.");
    Shown::at(&daemon, "/jobs/?search=llm").says("train-llm");
    assert!(!words(&daemon, "/?utm_source=x&fbclid=y").contains("ignored"));
    Shown::at(&daemon, "/jobs?tenent=x").says("This page does not take &#34;tenent&#34;.");

    for (route, words, choice) in [
        ("/?scheduler=eats", "No scheduler named “eats” is known.", "east"),
        ("/?resource=gpus", "No resource named “gpus” is known.", "gpu"),
        ("/tenant?tenant=reserch", "No tenant named “reserch” is known.", "research"),
        ("/tenant", "Which tenant?", "research"),
        ("/job?job=train", "No job named “train” is known", "Search all jobs"),
    ] {
        Shown::expecting(&daemon, route, 404).says(words).follow(choice).says("train-llm");
    }
    Shown::at(&daemon, "/?resource=disk_bytes")
        .says("No disk work was lost")
        .follow("Measure work in GPU");

    let page =
        Response::of(daemon.get_request("/no/such").header("Accept", "text/html,*/*")).expect(404);
    assert_contains(&page.text, r#"href="../style.css""#);
    assert_contains(&page.text, "There is nothing at /no/such.");
    assert_contains(&daemon.get("/no/such").expect(404).error(), "there is nothing at");
}

#[test]
fn a_failed_sign_in_says_how_to_sign_in_and_nothing_else() {
    let daemon = Setup::new().env("SCHED_EXPORTER_READ_TOKEN", "a-token-for-reading").start();
    daemon.post("{}").expect(400);
    let page = Response::of(daemon.get_request("/").basic_auth("me", Some("wrong"))).expect(401);
    assert!(page.headers.contains_key("www-authenticate") && !page.text.contains("source"));
    assert_contains(&page.text, "read token as the password");
    daemon.get("/style.css").expect(200);
}

#[test]
fn a_job_is_found_by_its_name_alone_or_offered_as_a_choice() {
    let daemon = Daemon::start();
    daemon.count(preemption("web/serve", "research/train", json!({ "gpu": 1 }), 3600));
    Shown::at(&daemon, "/job?job=train").says("Tenant research").says("It lost 1 GPU-hour");
    daemon.count(preemption("web/serve", "vision/train", json!({ "gpu": 2 }), 3600));
    Shown::at(&daemon, "/job?job=train")
        .says("Which “train”?")
        .follow("train vision")
        .says("It lost 2 GPU-hours");

    let found = Shown::at(&daemon, "/jobs?search=Research/tr").rows();
    assert!(found.len() == 1 && found[0].starts_with("train research"), "{found:?}");
    assert_eq!(report(&daemon, "jobs?search=research/train")["matched"], 1);
}

#[test]
fn the_empty_page_leads_to_an_api_that_people_can_read() {
    let daemon = Daemon::start();
    let api = Shown::at(&daemon, "/").follow("API");
    api.says("POST /api/v1/events Count events.").says("preemption One decision.");
    api.says("victims required The tasks that were preempted.")
        .says("window The time to report on.");
}

#[test]
fn the_event_that_an_empty_page_suggests_fills_it() {
    let daemon = Daemon::start();
    let text = words(&daemon, "/");
    assert_contains(&text, &format!("send --url '{}' FILE", daemon.url));
    let (_, command) =
        text.split_once(&format!("curl '{}/api/v1/events' -d '", daemon.url)).unwrap();
    assert_eq!(daemon.count(command.split_once('\'').unwrap().0), 1);
    assert_contains(&words(&daemon, "/"), "search took 8 GPU-hours");
}

#[test]
fn the_empty_pages_commands_name_the_address_that_its_reader_used() {
    let daemon = Daemon::start();
    let behind_a_proxy = [
        ("X-Forwarded-Host", "ops.example"),
        ("X-Forwarded-Proto", "https"),
        ("X-Forwarded-Prefix", "/sched/"),
    ];
    for (headers, address) in [
        (&behind_a_proxy[..], "https://ops.example/sched"),
        (&[("Host", "ops:81"), ("Referer", "http://ops:81/a/b/?window=7d")], "http://ops:81/a/b"),
        (&[("Referer", "https://elsewhere.example/")], &daemon.url),
        (&[("Host", "a'$(b)")], "http://HOST:PORT"),
    ] {
        let request = headers
            .iter()
            .fold(daemon.get_request("/?here"), |it, (name, value)| it.header(*name, *value));
        assert_contains(
            &words_of(&Response::of(request).expect(200).text),
            &format!("curl '{address}/api/v1/events'"),
        );
    }
}
