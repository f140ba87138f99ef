//! A real trace: 83 minutes of a Borg cell, from Google's clusterdata-2011-2 (CC BY 4.0).

use crate::support::{Daemon, assert_close, shared};

#[test]
#[ignore = "needs the Borg trace in ../shared"]
fn the_trace_gives_its_known_totals_once_however_often_it_is_posted() {
    let trace = std::fs::read(shared("borg/events.ndjson.gz")).unwrap();
    let post = |daemon: &Daemon| {
        daemon.post_with(&[("Content-Encoding", "gzip")], trace.clone()).expect(200).json()
    };
    let daemon = Daemon::start();
    assert_eq!(post(&daemon)["accepted"], 107_964);
    let daemon = daemon.crash_and_restart();
    assert_eq!(post(&daemon)["duplicates"], 107_964);

    let scrape = daemon.scrape();
    for (selector, total) in [
        ("sched_preemptor_decisions_total", 2_442.0),
        ("sched_preempted_tasks_total", 4_338.0),
        ("sched_preempted_uncosted_tasks_total", 3_661.0),
        (r#"sched_preemptor_tasks_total{job_name="(unknown)"}"#, 313.0),
        (r#"sched_preempted_resource_seconds_total{resource="cpu"}"#, 20_542.025),
        (r#"sched_preempted_resource_seconds_total{resource="memory"}"#, 14_147.568),
        ("sched_preempted_runtime_seconds_sum", 606_861.144),
        (r#"sched_ended_resource_seconds_total{resource="cpu"}"#, 663_536.768),
        ("sched_placement_attempts_total", 57_012.0),
        ("sched_exporter_overflow_events_total", 0.0),
    ] {
        assert_close(scrape.sum(selector), total, 0.0005);
    }
    let leader = |selector| {
        scrape
            .sum_by(selector, &["job_name"])
            .into_iter()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap()
    };
    assert_eq!(leader("sched_preempted_tasks_total"), ("6221861800".into(), 2_004.0));
    let (job, lost) = leader(r#"sched_preempted_resource_seconds_total{resource="cpu"}"#);
    assert_eq!(job, "6218406404");
    assert_close(lost, 9_173.959, 0.0005);
}
