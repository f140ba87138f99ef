//! What the reports refuse.

use super::daemon_with_examples;
use crate::support::{Daemon, Response, Setup, assert_contains};

#[test]
fn a_bad_parameter_is_named_with_what_it_may_be() {
    let daemon = Daemon::start();
    let long = format!("jobs?search={}", "é".repeat(257));
    let cases = [
        (
            "jobs?sort=size",
            r#"sort is "size"; it must be one of: lost, caused, preempted_tasks, vetoes"#,
        ),
        ("jobs?limit=0", r#"limit is "0"; it must be a whole number from 1 to 1000"#),
        ("preemptions?limit=1001", "from 1 to 1000"),
        ("job?job=a&limit=-1", "from 1 to 1000"),
        ("jobs?resource=", r#"resource is ""; it must be text of 1 to 512 bytes"#),
        ("jobs?sort=lost&sort=lost", "sort is given twice; give it once, as one of: lost"),
        ("jobs?job_name=a", r#"no parameter "job_name"; the parameters are: sort, resource"#),
        ("overview?limit=1", "the parameters are: scheduler, resource"),
        ("statement?window=december", r#"window is "december"; it must be a duration such as"#),
        ("statement?window=2026-13", "a month such as 2026-12"),
        ("statement?window=7d&to=2026-01-01", "give either window, or from and to"),
        ("statement?from=2026-12-24T10:00:00", "it must be a time with its zone"),
        ("statement?from=20261224", "a date such as 2026-12-24"),
        ("statement?from=2026-02-01&to=2026-02-01&format=csv", "from must be before to"),
        ("statement?tz=CEST", "the IANA name of a time zone"),
        ("statement?format=xml", "one of: json, csv"),
        ("losses?by=day,hour,node,job", "one to three of these"),
        ("losses?by=day,day", "one to three of these"),
        ("losses?checkpoint_every=0", "a duration above 0"),
        ("losses?hour=24", "a whole number from 0 to 23"),
        ("preemptions?id=7", "the id of a preemption"),
        ("preemptions?cursor=abc", "the `next` of an earlier reply"),
        ("jobs?cursor=abc", "the `next` of an earlier reply"),
        ("job?tenant=a", "job is missing"),
        (&long, "é\"…; it must be text of 0 to 512 bytes"),
    ];
    for (route, message) in cases {
        assert_contains(&daemon.get(&format!("/api/v1/{route}")).expect(400).error(), message);
    }
    let refused = r#"sched_exporter_refused_requests_total{reason="bad_parameter"}"#;
    assert_eq!(daemon.scrape().sum(refused), cases.len() as f64);
}

#[test]
fn a_page_refuses_with_a_page() {
    let daemon = daemon_with_examples();
    for (route, status, words) in
        [("/jobs?sort=<b>", 400, "sort is"), ("/job?job=<b>", 404, "No such job")]
    {
        let page = daemon.get(route).expect(status);
        assert_eq!(page.headers["content-type"], "text/html; charset=utf-8");
        assert_contains(&page.text, words);
        assert!(!page.text.contains("<b>"), "{}", page.text);
    }
}

#[test]
fn every_route_needs_the_read_token() {
    let daemon = Setup::new().env("SCHED_EXPORTER_READ_TOKEN", "a-token-for-reading").start();
    daemon.count(super::veto("j", "cpu"));
    let reports =
        ["overview", "statement", "losses", "jobs", "job?job=j", "preemptions", "openapi.json"];
    let pages = [
        "",
        "jobs",
        "job?job=j",
        "tenant?tenant=",
        "pending",
        "preemptions",
        "losses",
        "statement",
        "policy",
        "api",
    ];
    let pages = pages.map(|page| format!("/{page}"));
    for route in reports.map(|report| format!("/api/v1/{report}")).iter().chain(&pages) {
        daemon.get(route).expect(401);
        Response::of(daemon.get_request(route).basic_auth("", Some("a-token-for-reading")))
            .expect(200);
    }
}
