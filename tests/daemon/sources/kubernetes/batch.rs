//! Recordings of Kueue, Volcano, KAI and YuniKorn, against what each scheduler says that it did.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use super::cluster::{Cluster, EVENTS, Mood, OLD_WORKLOADS, PODS, WORKLOADS};
use super::recordings::{Change, play};
use super::truth::assert_no_canary;
use super::{ASSIGNED, ENDED_CPU, VICTIMS, health, impatient, settled, shortfall, start};
use crate::sources::mock::Mock;
use crate::sources::rig::Server;
use crate::sources::truth::{assert_sums, read_json};
use crate::support::{Daemon, Scrape, assert_close, repo};

const DECISIONS: &str = "sched_preemptor_decisions_total";
/// A pod's times are cut to whole seconds.
const ROUNDING: f64 = 1.05;

#[derive(Deserialize)]
struct Truth {
    victims: Vec<Victim>,
    bindings: Option<f64>,
    refused: Vec<Refused>,
    finished: Option<Vec<Finished>>,
}

#[derive(Deserialize)]
struct Victim {
    job: String,
    tier: String,
    name: String,
    uid: String,
    node: String,
    cpu: f64,
    gpu: f64,
    seconds: f64,
    cause: String,
    preemptor: Option<String>,
    preemptor_tier: Option<String>,
    /// What the scheduler left no sign of: the `victim` or its `preemptor`.
    unseen: Option<String>,
}

#[derive(Deserialize)]
struct Refused {
    job: String,
    why: String,
}

#[derive(Deserialize)]
struct Finished {
    job: String,
    cpu: f64,
    seconds: f64,
}

pub struct Recording {
    truth: Truth,
    /// In the order in which they happened.
    pub changes: Vec<Change>,
}

impl Victim {
    fn seen_preemptor(&self) -> &str {
        self.preemptor.as_deref().filter(|_| self.unseen.is_none()).unwrap_or("/(unknown)")
    }
}

impl Recording {
    pub fn read(name: &str) -> Recording {
        let folder = repo("tests/fixtures/kubernetes").join(name);
        let files = [
            (PODS, "pods"),
            (EVENTS, "events"),
            (WORKLOADS, "workloads"),
            (OLD_WORKLOADS, "workloads-v1beta1"),
        ];
        let mut changes = Vec::new();
        for (collection, file) in files {
            let file = std::fs::File::open(folder.join(format!("watch-{file}.jsonl.gz")));
            let lines =
                file.into_iter().flat_map(|file| BufReader::new(GzDecoder::new(file)).lines());
            changes.extend(lines.map(|line| (collection, line.unwrap().parse::<Value>().unwrap())));
        }
        let version = |line: &Value| {
            line["object"]["metadata"]["resourceVersion"].as_str()?.parse::<u64>().ok()
        };
        changes.sort_by_key(|(_, line)| version(line).unwrap());
        let mut truth: Truth =
            serde_json::from_value(read_json(&folder.join("truth.json"))).unwrap();
        truth.victims.retain(|victim| victim.unseen.as_deref() != Some("victim"));
        Recording { truth, changes }
    }

    /// Plays it while the exporter is away, so that it gets all streams at once.
    fn replay(&self, moods: &[(usize, Mood)]) -> (Scrape, Daemon) {
        let server = cluster_with(moods);
        let setup = start(&impatient(&server.mock.url)).kill();
        play(&server.scheduler, &self.changes);
        let daemon = setup.start();
        let scrape = decided(&server.scheduler, &daemon);
        assert_no_canary(&daemon);
        for metric in ["source_dropped_documents_total", "source_gaps_total", "source_errors_total"]
        {
            assert_eq!(health(&daemon, metric), 0.0, "{metric}");
        }
        (scrape, daemon)
    }

    /// Who lost how much, to whom and why.
    #[track_caller]
    pub fn assert_losses(&self, scrape: &Scrape) {
        let victims = || self.truth.victims.iter();
        let job = ["tenant", "job_name"];
        assert_sums(scrape, VICTIMS, &job, victims().map(|it| (&it.job, 1.0)));
        assert_sums(
            scrape,
            "sched_preemptor_tasks_total",
            &job,
            victims().map(|it| (it.seen_preemptor(), 1.0)),
        );
        assert_sums(
            scrape,
            "sched_preemption_cause_tasks_total",
            &["cause"],
            victims().map(|it| (&it.cause, 1.0)),
        );
        assert_eq!(scrape.sum("sched_preempted_uncosted_tasks_total"), 0.0);
        for resource in ["cpu", "gpu"] {
            let held = |it: &Victim| if resource == "cpu" { it.cpu } else { it.gpu };
            let selector =
                format!(r#"sched_preempted_resource_seconds_total{{resource="{resource}"}}"#);
            assert_work(scrape, &selector, victims().map(|it| (&*it.job, held(it), it.seconds)));
        }
    }

    #[track_caller]
    pub fn assert_all(&self, scrape: &Scrape) {
        let Truth { victims, bindings, refused, finished } = &self.truth;
        self.assert_losses(scrape);
        assert_sums(scrape, VICTIMS, &["tier"], victims.iter().map(|it| (&it.tier, 1.0)));
        let tiers = victims.iter().map(|it| Some((it.preemptor_tier.as_ref()?, 1.0)));
        if let Some(tiers) = tiers.collect::<Option<Vec<_>>>() {
            assert_sums(scrape, "sched_preemption_cause_tasks_total", &["preemptor_tier"], tiers);
        }
        bindings.iter().for_each(|bindings| assert_eq!(scrape.sum(ASSIGNED), *bindings));
        let vetoes = scrape.sum_by("sched_veto_reasons_total", &["tenant", "job_name", "reason"]);
        for Refused { job, why } in refused {
            let reason = match why.as_str() {
                "no_free_gpu" | "larger_than_any_node" => "gpu",
                "queue_limit" | "not_preemptible_and_over_quota" => "quota",
                "more_than_the_queue_can_ever_have" => "quota_limit",
                "no_such_queue" | "resource_not_in_queue" => "queue",
                same => same,
            };
            // YuniKorn checks a pod against its queue before it looks at any node.
            let has = |reason| vetoes.contains_key(&format!("{job}/{reason}"));
            assert!(
                has(reason) || why == "larger_than_any_node" && has("quota"),
                "{job}: {vetoes:?}"
            );
        }
        assert!(!scrape.has(r#"sched_veto_reasons_total{reason="other"}"#), "{vetoes:?}");
        if let Some(finished) = finished {
            let finished = finished.iter().map(|it| (&*it.job, it.cpu, it.seconds));
            let lost = victims.iter().map(|it| (&*it.job, it.cpu, it.seconds));
            assert_work(scrape, ENDED_CPU, finished.chain(lost));
        }
    }
}

/// `pods` are a job, an amount and the seconds for which it was held.
#[track_caller]
fn assert_work<'a>(
    scrape: &Scrape,
    selector: &str,
    pods: impl Iterator<Item = (&'a str, f64, f64)>,
) {
    let mut expected = BTreeMap::<&str, (f64, f64)>::new();
    for (job, amount, seconds) in pods {
        let (work, tolerance) = expected.entry(job).or_default();
        (*work, *tolerance) = (*work + amount * seconds, *tolerance + amount * ROUNDING);
    }
    let mut counted = scrape.sum_by(selector, &["tenant", "job_name"]);
    for (job, (work, tolerance)) in expected {
        assert_close(counted.remove(job).unwrap_or(0.0), work, tolerance);
    }
    assert_eq!(counted, BTreeMap::new(), "the truth has no such work");
}

pub fn cluster_with(moods: &[(usize, Mood)]) -> Server<Cluster> {
    let server = Server::<Cluster>::up(Mock::plain());
    moods.iter().for_each(|(collection, mood)| server.scheduler.set_mood(*collection, *mood));
    server
}

/// Victims that are found when their wait ends are then held for the rest of their decision.
#[track_caller]
pub fn decided(cluster: &Cluster, daemon: &Daemon) -> Scrape {
    settled(cluster, daemon);
    settled(cluster, daemon)
}

pub const WITH_KUEUE: &[(usize, Mood)] = &[(WORKLOADS, Mood::Well)];

#[track_caller]
fn assert_replay(name: &str, decisions: f64) -> (Scrape, Daemon) {
    let recording = Recording::read(name);
    let (scrape, daemon) = recording.replay(WITH_KUEUE);
    recording.assert_all(&scrape);
    assert_eq!(scrape.sum(DECISIONS), decisions);
    let listed = daemon.get("/api/v1/preemptions?limit=1000").json();
    let listed = listed["preemptions"].as_array().unwrap().iter();
    let listed: Vec<&Value> = listed.flat_map(|it| it["victims"].as_array().unwrap()).collect();
    for Victim { name, node, .. } in &recording.truth.victims {
        assert!(
            listed.iter().any(|it| it["task"] == **name && it["node"] == **node),
            "{name} on {node}"
        );
    }
    (scrape, daemon)
}

#[test]
fn kueue_equals_its_truth_and_its_waits_include_the_queue() {
    let (scrape, daemon) = assert_replay("kueue-A", 5.0);
    // By its truth, 4 pods waited 8.2 s and 3 waited 6.5 s, after the two preemptions of one job.
    let waits = scrape.sum_by("sched_placement_wait_seconds_sum", &["tenant"]);
    assert_close(waits["vision"], 4.0 * 8.2 + 3.0 * 6.5, 7.0);
    assert_eq!(shortfall(&daemon, "workloads"), 0.0);
}

#[test]
fn an_older_kueue_is_read_through_v1beta1() {
    let recording = Recording::read("kueue-C");
    let (scrape, _) = recording.replay(&[(OLD_WORKLOADS, Mood::Well)]);
    recording.assert_all(&scrape);
    assert!(scrape.has(r#"sched_veto_reasons_total{job_name="second",kind="maintenance"}"#));
}

#[test]
fn kueues_victims_are_found_with_no_right_to_its_workloads_and_the_rest_is_said_to_be_missing() {
    let recording = Recording::read("kueue-A");
    let (scrape, daemon) = recording.replay(&[(WORKLOADS, Mood::Forbidding)]);
    recording.assert_losses(&scrape);
    assert_eq!(scrape.sum(DECISIONS), 5.0);
    assert_eq!(shortfall(&daemon, "workloads"), 1.0);
    daemon.wait_for_log("the role may not list and watch workloads");
}

#[test]
fn workloads_that_fail_hold_up_no_victim_and_do_not_fail_the_source() {
    let recording = Recording::read("kueue-C");
    let (scrape, daemon) = recording.replay(&[(WORKLOADS, Mood::Broken)]);
    recording.assert_losses(&scrape);
    daemon.wait_for_log("workloads cannot be read (the API server answers 500");
}

#[test]
fn volcano_equals_its_truth_with_the_siblings_that_were_restarted() {
    assert_replay("volcano-A", 7.0);
}

#[test]
fn volcano_names_a_preemptor_only_if_one_job_is_nominated_and_a_shuffle_is_no_preemption() {
    let (scrape, _) = assert_replay("volcano-made-up", 5.0);
    assert!(scrape.has(r#"sched_ended_resource_seconds_total{job_name="moved"}"#));
}

#[test]
fn kai_equals_its_truth() {
    assert_replay("kai-A", 4.0);
}

#[test]
fn kai_loses_all_of_a_gang_though_its_events_name_only_some() {
    assert_replay("kai-lossy", 1.0);
}

#[test]
fn kai_charges_a_share_of_a_gpu_and_not_the_pod_that_reserves_it() {
    let (scrape, _) = assert_replay("kai-made-up", 2.0);
    assert!(!format!("{scrape:?}").contains("reservation"));
}

#[test]
fn yunikorn_equals_its_truth() {
    assert_replay("yunikorn-A", 4.0);
}

#[test]
fn yunikorn_has_victims_with_no_preemptor_and_its_placeholders_are_no_work() {
    let (scrape, _) = assert_replay("yunikorn-made-up", 2.0);
    assert!(!format!("{scrape:?}").contains("tg-gang"));
    for selector in [ASSIGNED, ENDED_CPU] {
        assert!(!scrape.sum_by(selector, &["job_name"]).contains_key("gang"), "{selector}");
    }
}

const LIVE_RUNS: [&str; 4] = ["kueue-A", "volcano-A", "kai-A", "yunikorn-A"];

fn for_each_live_run(test: impl Fn(Recording) + Sync) {
    std::thread::scope(|scope| {
        for name in LIVE_RUNS {
            let thread = std::thread::Builder::new().name(name.into());
            thread.spawn_scoped(scope, || test(Recording::read(name))).unwrap();
        }
    });
}

#[test]
fn crashes_and_feeds_that_are_out_of_step_change_no_figure() {
    for_each_live_run(|recording| {
        let (server, mut random) = (cluster_with(WITH_KUEUE), fastrand::Rng::with_seed(7));
        let setup = impatient(&server.mock.url);
        // For now with a wait that no delay on a busy machine uses up.
        let config = std::fs::read_to_string(setup.folder().join("config.toml")).unwrap();
        setup.write("config.toml", config.replace("\"500ms\"", "\"1h\""));
        let mut daemon = start(&setup);
        let mut bursts = [PODS, EVENTS, WORKLOADS].map(|collection| {
            let stream = recording.changes.iter().filter(|change| change.0 == collection);
            let stream: Vec<Change> = stream.cloned().collect();
            stream.chunks(stream.len() / 4 + 1).map(<[_]>::to_vec).rev().collect::<Vec<_>>()
        });
        while bursts.iter().any(|left| !left.is_empty()) {
            let Some(burst) = bursts[random.usize(..3)].pop() else { continue };
            play(&server.scheduler, &burst);
            // Not a wait for anything: the crash should come before, during or after a commit.
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..500)));
            daemon = daemon.crash_and_restart();
        }
        daemon.kill().write("config.toml", config);
        let daemon = setup.start();
        let scrape = decided(&server.scheduler, &daemon);
        recording.assert_all(&scrape);

        // A list of all that has been counted adds nothing.
        let setup = daemon.kill();
        server.scheduler.compact();
        let relisted = decided(&server.scheduler, &start(&setup));
        assert_eq!(relisted.of_schedulers(), scrape.of_schedulers());
    });
}

#[test]
fn a_victim_that_came_and_went_in_a_gap_counts_if_an_event_names_it() {
    // Kueue names only the 5 pods that it deletes itself, and kube-scheduler took 1 more.
    for (name, expected) in
        [("kai-A", 8.0), ("volcano-A", 7.0), ("yunikorn-A", 6.0), ("kueue-A", 6.0)]
    {
        let server = cluster_with(WITH_KUEUE);
        let setup = start(&impatient(&server.mock.url)).kill();
        play(&server.scheduler, &Recording::read(name).changes);
        server.scheduler.compact();
        assert_eq!(decided(&server.scheduler, &start(&setup)).sum(VICTIMS), expected, "{name}");
    }
}

#[test]
fn after_a_gap_the_victims_that_had_been_seen_count_in_full_and_nothing_is_made_up() {
    for_each_live_run(|mut recording| {
        let server = cluster_with(WITH_KUEUE);
        let daemon = start(&impatient(&server.mock.url));
        let is_sign = |(_, line): &Change| {
            let object = &line["object"];
            let is_victim =
                recording.truth.victims.iter().any(|it| object["metadata"]["uid"] == it.uid);
            let text = object.to_string();
            is_victim && text.contains("deletionTimestamp")
                || text.contains("Preempted")
                || text.contains("Evict")
        };
        let (seen, missed) =
            recording.changes.split_at(recording.changes.iter().position(is_sign).unwrap());
        play(&server.scheduler, seen);
        settled(&server.scheduler, &daemon);
        let setup = daemon.kill();
        play(&server.scheduler, missed);
        server.scheduler.compact();
        let daemon = start(&setup);
        let scrape = decided(&server.scheduler, &daemon);
        assert_eq!(health(&daemon, "source_gaps_total"), 1.0);

        let listed = daemon.get("/api/v1/preemptions?limit=1000").json();
        let decisions = listed["preemptions"].as_array().unwrap();
        let counted: Vec<&Value> =
            decisions.iter().flat_map(|it| it["victims"].as_array().unwrap()).collect();
        let victims = &mut recording.truth.victims;
        for counted in
            counted.iter().filter(|it| !it["tenant"].as_str().unwrap().starts_with("last-"))
        {
            assert!(victims.iter().any(|it| counted["task"] == it.name), "{counted}");
        }
        assert!(scrape.sum(VICTIMS) <= victims.len() as f64);
        // A sibling that has vanished has no Event of its own.
        victims.retain(|it| {
            it.cause != "gang"
                && seen.iter().any(|(_, line)| line["object"]["metadata"]["uid"] == it.uid)
        });
        assert!(!victims.is_empty());
        for victim in victims {
            let is_it = |it: &&&Value| {
                let runtime = it["runtime_seconds"].as_f64();
                it["task"] == victim.name
                    && runtime.is_some_and(|it| (it - victim.seconds).abs() < 2.0)
            };
            assert!(counted.iter().any(|it| is_it(&it)), "{}: {listed}", victim.name);
        }
    });
}
