//! Every figure leads to what is behind it, and no list is cut without a way to the rest.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use super::{Shown, route_of, words_of};
use crate::reports::{awkward_names, daemon_with_examples, preemption, with};
use crate::support::{Daemon, assert_contains};

/// Nine tenants on two schedulers preempt each other for ten days. Some preemptors have no name.
fn busy_cluster() -> Daemon {
    let (daemon, mut random) = (Daemon::start(), fastrand::Rng::with_seed(5));
    let now = jiff::Timestamp::now().as_second();
    let events = (0..150).map(|_| {
        let [preemptor, victim] =
            [(); 2].map(|()| format!("t{}/j{}", random.u8(..9), random.u8(..2)));
        let preemptor = if random.u8(..8) == 0 { "/" } else { &preemptor };
        let event =
            preemption(preemptor, &victim, json!({ "gpu": 1, "cpu": 4 }), 900 * random.u32(1..9));
        // Half an hour from any whole one, so that none leaves the last 7 days during the test.
        let event = with(event, "time", now - 1800 - 3600 * random.i64(0..240));
        with(event, "scheduler", ["east", "west"][random.usize(..2)])
    });
    daemon.count(Value::from_iter(events));
    daemon
}

#[test]
fn each_cell_bar_and_day_leads_to_the_same_figure() {
    let daemon = busy_cluster();
    let cell = Regex::new(
        r#"(?s)class="shade-.">\s*<a href="([^"]*)">\s*<b>(.*?)</b>\s*<small>(.*?)</small>"#,
    )
    .unwrap();
    let column = Regex::new(r#"<a href="([^"]*)" title="[^"]*: ([^"]*)""#).unwrap();
    let bar = Regex::new(r#"data-title="GPU-hours"><a href="([^"]*)">([^<]*)</a></td>\s*<td[^>]*"Tasks"><a [^>]*>([^<]*)"#).unwrap();
    let mut rests = 0;
    for route in [
        "/",
        "/tenant?tenant=t1&window=30d",
        "/job?job=j0&tenant=t2&scheduler=east&window=all",
        "/policy?window=48h&tz=Asia/Kolkata",
    ] {
        let html = Shown::at(&daemon, route).html;
        let pairs = cell
            .captures_iter(&html)
            .chain(bar.captures_iter(&html))
            .filter(|it| !it[1].contains("id="));
        let pairs =
            pairs.map(|it| (route_of(&it[1]), format!("{} GPU-hour in {}", &it[2], &it[3])));
        let figures = Vec::from_iter(
            pairs.chain(column.captures_iter(&html).map(|it| (route_of(&it[1]), it[2].into()))),
        );
        assert!(figures.len() >= 4, "{route} has {figures:?}");
        for (link, figure) in figures {
            let behind = Shown::at(&daemon, &link).words().replace("hours", "hour");
            let figure = figure.replace("hours", "hour");
            assert!(
                behind.contains(&format!("In all, {figure}")),
                "{link} lacks {figure}: {behind}"
            );
            rests += usize::from(link.contains("except"));
        }
    }
    assert!(rests >= 5, "{rests} cells were of all the rest");
}

#[test]
fn the_list_behind_all_the_rest_is_paged_and_its_csv_has_it_all() {
    let daemon = busy_cluster();
    let rest = Shown::at(&daemon, "/?window=all").part("flows").follow("all the rest");
    let (figure, link) = rest.part("losses").links().swap_remove(0);
    let tasks: usize = figure.split(' ').nth(3).unwrap().parse().unwrap();
    let mut page = Shown::at(&daemon, &format!("{link}&limit=7"));
    assert_eq!(daemon.get(&page.link("Download CSV")).text.lines().count(), 1 + tasks);
    let mut rows = page.part("preemptions").rows();
    while page.words().contains("Next page") {
        page = page.follow("Next page");
        rows.extend(page.part("preemptions").rows());
    }
    assert!(
        tasks > 14 && rows.len() == tasks && rows.is_sorted_by(|a, b| a[..19] >= b[..19]),
        "{rows:?}"
    );
}

#[test]
fn the_period_the_scheduler_and_the_resource_follow_every_link_and_search() {
    let daemon = busy_cluster();
    let chosen = [("window", "30d"), ("scheduler", "west"), ("resource", "cpu")];
    // Menus, days and each resource's own figures are there to change one of the three.
    let choosing = Regex::new(r#"(?s)<details.*?</details>|<ul class="tiles">.*?</ul>|<ol.*?</ol>|id="resources".*?</section>"#).unwrap();
    for view in [
        "?",
        "jobs?",
        "job?job=j0&tenant=t2&",
        "tenant?tenant=t1&",
        "pending?",
        "preemptions?",
        "losses?",
        "statement?",
        "policy?",
    ] {
        let page =
            Shown::at(&daemon, &format!("/{view}{}", serde_urlencoded::to_string(chosen).unwrap()));
        let search = page.html.split_once("</header>").unwrap().0;
        let rest = Shown { daemon: &daemon, html: choosing.replace_all(&page.html, "").into() };
        for (name, value) in chosen {
            assert_contains(
                search,
                &format!(r#"<input type="hidden" name="{name}" value="{value}">"#),
            );
            for (_, link) in
                rest.links().iter().filter(|(_, it)| !it.starts_with("/api/") && it != "/metrics")
            {
                assert_contains(link, &format!("{name}={value}"));
            }
        }
    }
}

#[test]
fn long_lists_lead_to_their_rest() {
    let daemon = Daemon::start();
    let resources = json!({ "gpu": 1, "cpu": 1, "memory_bytes": 1u64 << 30, "disk_bytes": 1u64 << 30, "fpga": 1, "tpu": 1 });
    let taken =
        (0..1100).map(|job| preemption("t/big", &format!("t/v{job}"), resources.clone(), 3600));
    let elsewhere = (0..20)
        .map(|it| with(preemption("t/p", "t/v", json!({}), 1), "scheduler", format!("s{it}")));
    daemon.count(Value::from_iter(taken.chain(elsewhere)));

    let overview = Shown::at(&daemon, "/");
    overview.says("Lost disk 1,100 GiB-hours").says("Lost tpu 1,100 tpu-hours");
    assert_eq!(overview.part("resource-menu").links().len(), 6);
    assert_eq!(overview.part("scheduler-menu").links().len(), 22);

    let jobs = Shown::at(&daemon, "/jobs?limit=1000");
    assert_eq!(jobs.says("1,000 of 1,141 jobs").follow("Next page").rows().len(), 141);
    let victims = Shown::at(&daemon, "/job?job=big")
        .part("preempted")
        .follow("1,090 GPU-hours in 1,090 tasks more");
    let (first, second) =
        (victims.says("50 of 1,100 rows").rows(), victims.follow("Next page").rows());
    assert_eq!(BTreeSet::from_iter(first.iter().chain(&second)).len(), 100);
}

#[test]
fn a_decision_counts_all_of_a_jobs_tasks() {
    let daemon = Daemon::start();
    let victim = |job: &str| json!({ "tenant": "lab", "job": job, "resources": { "gpu": 1 }, "runtime_seconds": 3600 });
    let victims =
        Vec::from_iter(["a", "b", "c", "d", "e"].into_iter().chain(["train"; 64]).map(victim));
    daemon.count(json!({ "type": "preemption", "job": "web", "victims": victims }));
    let latest = Shown::at(&daemon, "/").part("latest");
    latest.says("web priority train lab 1 h 64 64").says("3 more jobs 1 h 3 3");
    assert_eq!(latest.follow("3 more jobs").part("victims").rows().len(), 69);
    Shown::at(&daemon, "/job?job=e").part("latest").says("web priority e lab 1 h 1 1");
}

#[test]
fn the_headline_names_the_costliest_pair_even_if_the_matrix_does_not() {
    let daemon = Daemon::start();
    let lose = |from: &str, to: &str, hours| {
        preemption(&format!("{from}/j"), &format!("{to}/j"), json!({ "gpu": hours }), 3600)
    };
    let spread = (0..36).map(|pair| lose(&format!("p{}", pair / 6), &format!("v{}", pair % 6), 1));
    daemon.count(Value::from_iter(spread.chain([lose("rare", "unlucky", 5)])));
    let flows = Shown::at(&daemon, "/").part("flows");
    flows
        .says("rare took 5 GPU-hours in 1 task from unlucky")
        .follow("5 GPU-hours")
        .says("j rare priority j unlucky");
}

#[test]
fn what_is_not_known_is_a_dash() {
    let daemon = Daemon::start();
    daemon.count(preemption("a/web", "b/mystery", json!({}), 60));
    Shown::at(&daemon, "/").says("Lost work – not known Preempted 1 task 1 of unknown cost");
    daemon.count(preemption("c/api", "d/train", json!({ "gpu": 1 }), 3600));
    daemon.count(preemption("c/api", "d/etl", json!({ "cpu": 1 }), 3600));

    let overview = Shown::at(&daemon, "/");
    overview.says("Lost GPU 1 GPU-hour Of ended work: –");
    assert_eq!(overview.part("lost").rows(), ["train d 1 1", "mystery b – 1", "etl d 0 1"]);
    assert_eq!(overview.part("caused").rows(), ["api c 1 2", "web a – 1"]);
    Shown::at(&daemon, "/jobs").says("mystery b – 1 0").says("web a 0 0 –");
    Shown::at(&daemon, "/statement").says("b – – 1 0 0").says("a 0 – 0 – 1").says("d 1 – 2 0 0");
    Shown::at(&daemon, "/job?job=mystery").part("preempted-by").says("web a – 1");
}

#[test]
fn every_link_is_relative_and_leads_somewhere() {
    let daemon = daemon_with_examples();
    for name in awkward_names() {
        let victims = json!([{ "tenant": name, "job": name, "node": name, "runtime_seconds": 9, "resources": { &name: 1 } }]);
        daemon.count(json!({ "type": "preemption", "scheduler": name, "victims": victims }));
    }
    let (link, mut seen) = (Regex::new(r#"(?:href|src)="([^"]*)""#).unwrap(), BTreeSet::new());
    for route in [
        "/",
        "/jobs",
        "/job?job=frontend",
        "/tenant?tenant=research",
        "/pending",
        "/statement",
        "/policy",
        "/losses?by=day,job",
        "/api",
    ] {
        let page = daemon.get(route).expect(200);
        assert!(!page.text.contains("action=\"/"), "{route}");
        assert_contains(
            page.headers["content-security-policy"].to_str().unwrap(),
            "default-src 'none'",
        );
        assert!(
            !page.text.contains("<script") && !page.text.contains("<img src=x"),
            "{}",
            page.text
        );
        for found in link.captures_iter(&page.text).filter(|found| seen.insert(found[1].to_owned()))
        {
            assert!(!found[1].starts_with('/') && !found[1].contains(':'), "{}", &found[1]);
            let target = daemon.get(&route_of(&found[1]));
            assert_eq!(target.status, 200, "{} on {route}: {}", &found[1], words_of(&target.text));
            assert!(!target.text.contains("address was ignored"), "{} on {route}", &found[1]);
        }
    }
}
