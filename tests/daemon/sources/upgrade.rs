//! A store that 0.1.0 wrote with all five sources in mid-run. The fixture's README says how.

use serde_json::{Value, json};

use super::conformance::{Endpoint, Watched};
use super::kubernetes::upgrade::Recording;
use super::mock::Mock;
use super::rig::{Server, deliver};
use super::truth::{MIB, assert_sums, read_json};
use super::yarn::Yarn;
use super::{nomad, slurm};
use crate::support::events::{VALIDATIONS, validation, with};
use crate::support::{Daemon, Scrape, Setup, repo, wait_until};

const FIXTURE: &str = "tests/fixtures/store-1-sources";
const VICTIMS: &str = "sched_preempted_tasks_total";
const LOST: &str = "sched_preempted_resource_seconds_total";
const ENDED: &str = "sched_ended_resource_seconds_total";

fn lines(fixture: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repo("tests/fixtures").join(fixture)).unwrap();
    text.lines().map(str::to_owned).collect()
}

/// The history keeps everything, so that the test passes however old the fixture gets.
fn released_store() -> Setup {
    let setup = Setup::new().env("SCHED_EXPORTER_HISTORY_RETENTION", 0);
    let packed = std::fs::read(repo(FIXTURE).join("journal-0000000001.zst")).unwrap();
    std::fs::create_dir(setup.storage()).unwrap();
    setup.write("data/journal-0000000001", zstd::decode_all(&packed[..]).unwrap());
    setup
}

fn table<W: Watched>(setup: &Setup, scheduler: &str, server: &Server<W>) -> String {
    W::table(setup, &Endpoint { scheduler: scheduler.into(), ..server.endpoint() })
}

/// It sends these lines on every connection, whatever position is asked for.
fn nomad_sending(lines: &[String]) -> Mock {
    let (mut mock, stream) = (Mock::plain(), lines.join("\n") + "\n");
    mock.serve(move |request, reply| {
        if request.path != "/v1/event/stream" {
            return reply.send(200, "[]");
        }
        reply.begin(200, &[])?;
        reply.write(&stream)?;
        loop {
            reply.pause()?;
        }
    });
    mock
}

fn watching(setup: Setup, cluster: &Recording, nomad: &Mock, yarn: &Server<Yarn>) -> Setup {
    let nomad =
        Endpoint { scheduler: "nomad".into(), url: nomad.url.clone(), ..Endpoint::default() };
    let tables = [
        table(&setup, "kubernetes", &cluster.0) + "event-wait = \"500ms\"\n",
        nomad.table("nomad"),
        table(&setup, "yarn", yarn),
    ];
    setup.config(&tables.join("\n"))
}

/// An application's totals once it has lost so many containers.
fn totals(victims: u32) -> Value {
    json!({
        "numNonAMContainerPreempted": victims, "preemptedVcoreSeconds": 100 * victims,
        "vcoreSeconds": 1000 * victims,
    })
}

fn posted_preemption() -> Value {
    json!({"type": "preemption", "scheduler": "api", "id": "p-1", "tenant": "web", "job": "shop",
        "victims": [{"tenant": "lab", "job": "train", "task": "worker-3", "resources": {"gpu": 8},
            "runtime_seconds": 3600}]})
}

fn post_with_key(daemon: &Daemon) -> Value {
    let event = with(validation("keyed"), "scheduler", "api").to_string();
    daemon.post_with(&[("Idempotency-Key", "key-1")], event).expect(200).json()
}

#[test]
fn it_opens_with_its_counts_holds_ids_keys_and_preemptions() {
    let daemon = released_store().start();
    let released = std::fs::read_to_string(repo(FIXTURE).join("scrape.prom")).unwrap();
    let scrape = daemon.scrape();
    for (series, value) in &Scrape::parse(&released).samples {
        assert_eq!(scrape.samples.get(series), Some(value), "{series:?}");
    }
    let scraped = daemon.scrape_as_prometheus().sum_by(VALIDATIONS, &["job_name"]);
    assert_eq!((scraped["released"], scraped["keyed"]), (1.0, 0.0));

    assert_eq!(daemon.count(posted_preemption()), 0);
    assert_eq!(post_with_key(&daemon)["duplicates"], 1);
    let listed = daemon.get("/api/v1/preemptions?limit=100").json()["preemptions"].take();
    let victims =
        listed.as_array().unwrap().iter().flat_map(|it| it["victims"].as_array().unwrap());
    let tasks = Vec::from_iter(victims.filter_map(|victim| victim["task"].as_str()));
    assert!(tasks.contains(&"worker-3") && tasks.contains(&"notebook"), "{tasks:?}");
}

#[test]
fn each_source_goes_on_to_its_true_totals_and_counts_nothing_twice() {
    let (cluster, yarn) = (Recording::new(), Server::<Yarn>::up(Mock::plain()));
    cluster.play(true);
    cluster.play(false);
    yarn.scheduler.set(1, totals(5));
    yarn.scheduler.set(2, totals(1));
    yarn.scheduler.repeat(2);
    let nomad = nomad_sending(&lines("nomad/stream.ndjson"));
    let daemon = watching(released_store(), &cluster, &nomad, &yarn).start();
    let of = |scheduler| daemon.scrape().of_scheduler(scheduler);

    // The recording's last line ends the job `urgent`.
    wait_until("Nomad's stream", || {
        of("nomad").sum_by(ENDED, &["job_name"]).contains_key("urgent")
    });
    let truth = read_json(&repo("tests/fixtures/nomad/truth.json"));
    nomad::recorded::assert_true(&of("nomad"), &truth);
    let mut streams = nomad.requests().into_iter().filter(|it| it.path == "/v1/event/stream");
    assert_eq!(streams.next().unwrap().parameter("index"), Some("86"));

    cluster.assert_true(&daemon, "kubernetes");

    // The first application had lost one container at the baseline, which is never counted.
    wait_until("YARN's poll", || of("yarn").sum(VICTIMS) > 3.0);
    for (family, each) in [(VICTIMS, 1.0), (LOST, 100.0), (ENDED, 1000.0)] {
        let expected = [("victim-1", 4.0 * each), ("victim-2", each)];
        assert_sums(&of("yarn"), family, &["job_name"], expected);
    }

    for post in lines("slurm/plain.ndjson") {
        deliver(&daemon, "slurm/slurm", post);
    }
    slurm::assert_true(&of("slurm"), &read_json(&repo("tests/fixtures/slurm/plain.truth.json")));

    // The preemptor's own post is left out, so only the store can tell its job.
    let mut posts = lines("aurora/made-up-preemption.jsonl");
    posts.remove(4);
    for post in posts {
        deliver(&daemon, "aurora/aurora", post);
    }
    let caused = r#"sched_preemptor_resource_seconds_total{resource="memory_bytes"}"#;
    assert_sums(&of("aurora"), caused, &["job_name"], [("prod/front.end", 600.0 * 4096.0 * MIB)]);
    assert_eq!(of("aurora").sum("sched_placement_attempts_total"), 1.0);

    for trouble in ["gaps", "errors", "dropped_documents"] {
        assert_eq!(daemon.scrape().sum(&format!("sched_exporter_source_{trouble}_total")), 0.0);
    }
}
