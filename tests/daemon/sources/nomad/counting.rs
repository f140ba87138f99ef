//! What Nomad's frames add, in the cases that the recording lacks.

use serde_json::{Value, json};

use super::{Nomad, SECOND, START, allocation, event, plan};
use crate::sources::conformance::Watched;
use crate::sources::rig::{Rig, Server};
use crate::sources::truth::{MIB, assert_sums};
use crate::support::{Daemon, Scrape, Setup};

/// A scrape once all frames so far are counted. It adds a victim, of the job `victim-0`.
fn settled(server: &Server<Nomad>, daemon: &Daemon) -> Scrape {
    server.scheduler.preempt(0);
    daemon.wait_for_sum(r#"sched_preempted_tasks_total{job_name="victim-0"}"#, 1.0);
    let mut scrape = daemon.scrape();
    assert_eq!(scrape.sum("sched_exporter_source_dropped_documents_total"), 0.0);
    scrape.samples.retain(|(_, labels), _| !labels.values().any(|value| value == "victim-0"));
    scrape
}

fn scrape_after(frame: impl FnOnce(u64) -> Vec<Value>) -> Scrape {
    let (server, daemon) = Server::<Nomad>::start(Setup::new());
    server.scheduler.commit(frame);
    settled(&server, &daemon)
}

/// An allocation that ends after one second.
fn finished(name: &str, resources: Value) -> Value {
    let end = json!({"ClientStatus": "complete", "ModifyTime": START + SECOND, "AllocatedResources": resources});
    allocation("AllocationUpdated", name, end)
}

#[test]
fn an_allocation_holds_its_largest_phase_and_all_its_cores_and_devices() {
    let task = |mhz, mib| json!({"Cpu": {"CpuShares": mhz}, "Memory": {"MemoryMB": mib}});
    let hook = |hook, sidecar| json!({"Hook": hook, "Sidecar": sidecar});
    let lifecycles = json!({
        "main": null, "init": hook("prestart", false), "proxy": hook("prestart", true),
        "warm": hook("poststart", false), "clean": hook("poststop", false),
    });
    let phased = |init, main, clean| {
        let tasks = json!({"init": init, "proxy": task(1, 1), "main": main, "warm": task(10, 10), "clean": clean});
        json!({"Tasks": tasks, "TaskLifecycles": lifecycles})
    };
    let device = |kind, ids: &[&str]| json!({"Vendor": "any", "Type": kind, "DeviceIDs": ids});
    let pinned = json!({"TaskLifecycles": lifecycles, "Shared": {"DiskMB": 300}, "Tasks": {
        "init": {"Cpu": {"CpuShares": 2000, "ReservedCores": [0]}, "Devices": [device("gpu", &["a"])]},
        "main": {"Cpu": {"CpuShares": 500}, "Devices": [device("gpu", &["b", "c"]), device("fpga", &["d"])]},
    }});
    let scrape = scrape_after(|_| {
        vec![
            finished("a", phased(task(3000, 100), task(1000, 500), task(100, 100))),
            finished("b", phased(task(100, 100), task(1000, 500), task(100, 900))),
            finished("c", pinned),
        ]
    });
    assert_sums(
        &scrape,
        "sched_ended_resource_seconds_total",
        &["job_name", "resource"],
        [
            ("a/cpu_mhz", 3001.0),
            ("a/memory_bytes", 511.0 * MIB),
            ("b/cpu_mhz", 1011.0),
            ("b/memory_bytes", 900.0 * MIB),
            ("c/cpu_mhz", 2500.0),
            ("c/disk_bytes", 300.0 * MIB),
            ("c/gpu", 3.0),
            ("c/fpga", 1.0),
        ],
    );
}

#[test]
fn an_end_counts_once_even_when_its_event_id_is_forgotten() {
    let (server, daemon) = Server::<Nomad>::start(Setup::new().flag("--limits.max-ids", 1));
    let report = |cause, name, status, seconds: u64| {
        let changes = json!({"ClientStatus": status, "ModifyTime": START + seconds * SECOND});
        server.scheduler.commit(|_| vec![allocation(cause, name, changes)]);
    };
    report("AllocationUpdated", "crashed", "failed", 1);
    report("AllocationUpdated", "crashed", "failed", 2);
    report("PlanResult", "cut-off", "lost", 5);
    report("AllocationUpdated", "last", "complete", 7);
    daemon.wait_for_sum("sched_ended_resource_seconds_total", 13.0 * 1024.0 * MIB);

    let daemon = daemon.crash_and_restart();
    report("AllocationUpdated", "crashed", "failed", 200_000);
    report("AllocationUpdated", "cut-off", "complete", 200_000);
    report("PlanResult", "ended-long-before", "complete", 200_000);
    report("AllocationUpdated", "disconnected", "unknown", 9);
    let ended = [("crashed", 1.0), ("cut-off", 5.0), ("last", 7.0)];
    let ended = ended.map(|(job, seconds)| (job, seconds * 1024.0 * MIB));
    assert_sums(
        &settled(&server, &daemon),
        "sched_ended_resource_seconds_total",
        &["job_name"],
        ended,
    );
}

#[test]
fn one_plan_can_hold_several_decisions_and_name_a_victim_that_had_ended() {
    let scrape = scrape_after(|index| {
        let mut second = plan(index, "lab", &[("lab", "gone"), ("lab", "c")]);
        second.remove(0);
        [plan(index, "lab", &[("lab", "a"), ("lab", "b")]), second].concat()
    });
    let victims = ["a", "b", "c"].map(|job| (job, 1.0));
    assert_sums(&scrape, "sched_preempted_tasks_total", &["job_name"], victims);
    assert_eq!(scrape.sum("sched_preemptor_decisions_total"), 3.0);
}

#[test]
fn children_count_under_their_parent() {
    let jobs = [
        "etl/periodic-1700000000",
        "etl/dispatch-1700000000-0a1b2c3d",
        "etl/dispatch-1700000000-0a1b2c3d/periodic-1700000060",
        "team/periodic-cleanup",
    ];
    let scrape = scrape_after(|index| plan(index, "lab", &jobs.map(|job| ("lab", job))));
    let victims = [("etl", 3.0), ("team/periodic-cleanup", 1.0)];
    assert_sums(&scrape, "sched_preempted_tasks_total", &["job_name"], victims);
}

#[test]
fn reasons_are_reduced_to_words_and_coalesced_failures_are_one_search() {
    let search = json!({
        "NodesEvaluated": 30, "NodesFiltered": 16, "NodesExhausted": 14, "CoalescedFailures": 9,
        "ConstraintFiltered": {
            "${meta.rack} = r1": 1, "${meta.row} = 7": 1, "missing devices": 3,
            "distinct_property: ${meta.rack}=r2 used by 1 allocs": 4,
            "CSI volume data has exhausted its available writer claims": 5, "a new reason": 1,
        },
        "DimensionExhausted": {"devices: no devices match request": 6, "network: reserved port collision db=5432": 8},
    });
    let evaluation = json!({"ID": "e", "Namespace": "lab", "JobID": "big", "Status": "failed"});
    let failures = json!({"FailedTGAllocs": {"one": search, "two": {"NodesEvaluated": 0}}});
    let scrape =
        scrape_after(|_| vec![event("Evaluation", "EvaluationUpdated", evaluation, failures)]);
    assert_sums(
        &scrape,
        "sched_veto_reasons_total",
        &["kind", "reason"],
        [
            ("constraint_mismatch/meta", 2.0),
            ("constraint_mismatch/device", 3.0),
            ("limit_not_satisfied/distinct_property", 4.0),
            ("constraint_mismatch/volume", 5.0),
            ("other/other", 2.0),
            ("insufficient_resources/devices", 6.0),
            ("insufficient_resources/ports", 8.0),
        ],
    );
    let groups = [("static", 26.0), ("dynamic", 4.0)];
    assert_sums(&scrape, "sched_vetoed_offers_total", &["group"], groups);
    assert_eq!(scrape.one(r#"sched_placement_attempts_total{outcome="unassigned"}"#), 2.0);
    assert_eq!(scrape.sum("sched_offers_evaluated_total"), 30.0);
}

#[test]
fn a_quota_that_stops_a_search_is_its_reason() {
    let search =
        json!({"NodesEvaluated": 0, "QuotaExhausted": ["cpu exhausted (500 needed > 400 limit)"]});
    let evaluation = json!({"ID": "e", "Namespace": "lab", "JobID": "api", "Status": "complete"});
    let failures = json!({"FailedTGAllocs": {"web": search}});
    let scrape =
        scrape_after(|_| vec![event("Evaluation", "EvaluationUpdated", evaluation, failures)]);
    let reasons = [("limit_not_satisfied/quota", 1.0)];
    assert_sums(&scrape, "sched_veto_reasons_total", &["kind", "reason"], reasons);
}

#[test]
fn a_victim_with_no_time_of_creation_or_no_resources_is_uncosted() {
    let scrape = scrape_after(|index| {
        let mut events = plan(index, "lab", &[("lab", "undated"), ("lab", "unsized")]);
        events[0]["Payload"]["Allocation"]["CreateTime"] = 0.into();
        events[1]["Payload"]["Allocation"]["AllocatedResources"] = Value::Null;
        events
    });
    let victims = [("undated", 1.0), ("unsized", 1.0)];
    assert_sums(&scrape, "sched_preempted_uncosted_tasks_total", &["job_name"], victims);
}
