//! A made-up cluster with something to show in every part of the page.

use serde_json::{Value, json};

use super::with;

/// Tenant, job, cores, GiB, GPUs, and the longest that a task runs in seconds.
type Job = (&'static str, &'static str, u32, u64, u32, u32);

/// From the highest priority to the lowest.
const JOBS: [Job; 12] = [
    ("payments", "checkout", 8, 16, 0, 9_000),
    ("search", "ranker", 16, 64, 2, 9_000),
    ("search", "frontend", 4, 8, 0, 9_000),
    ("ads", "bidder", 16, 32, 1, 7_000),
    ("ads", "click-model", 24, 128, 4, 5_000),
    ("vision", "detect-objects", 12, 64, 2, 7_000),
    ("research", "train-llm", 32, 256, 8, 14_000),
    ("vision", "embed-images", 8, 48, 1, 6_000),
    ("research", "tune-sweep", 8, 32, 1, 9_000),
    ("analytics", "nightly-etl", 16, 96, 0, 4_000),
    ("analytics", "churn-model", 6, 24, 1, 3_000),
    ("ci", "gpu-tests", 4, 8, 1, 900),
];

/// A kind and a reason.
type Veto = (&'static str, &'static str);

/// The job, how many offers were turned down for it, and why.
const VETOES: [(usize, u32, &[Veto]); 8] = [
    (6, 9_140, &[("insufficient_resources", "gpu")]),
    (6, 1_210, &[("constraint_mismatch", "gpu_model")]),
    (9, 4_480, &[("insufficient_resources", "memory")]),
    (2, 3_920, &[("limit_not_satisfied", "host")]),
    (3, 1_530, &[("limit_not_satisfied", "rack")]),
    (0, 2_260, &[("insufficient_resources", "cpu"), ("limit_not_satisfied", "host")]),
    (8, 2_705, &[("insufficient_resources", "gpu")]),
    (11, 640, &[("maintenance", "draining")]),
];
const WEEK: i64 = 7 * 86_400;
const PENDING: [usize; 4] = [6, 8, 9, 11];

fn about(job: usize, mut event: Value) -> Value {
    (event["tenant"], event["job"]) = (JOBS[job].0.into(), JOBS[job].1.into());
    event
}

fn task(job: usize, random: &mut fastrand::Rng) -> Value {
    let (_, _, cpu, gib, gpu, longest) = JOBS[job];
    let resources = json!({ "cpu": cpu, "memory_bytes": gib << 30, "gpu": gpu });
    about(job, json!({ "resources": resources, "runtime_seconds": random.u32(60..longest) }))
}

fn tier(job: usize) -> &'static str {
    ["production", "batch", "best-effort"][job / 4]
}

fn victim_task(job: usize, random: &mut fastrand::Rng) -> Value {
    with(
        with(task(job, random), "tier", tier(job)),
        "node",
        format!("node-{:02}", random.u32(1..25)),
    )
}

pub fn events() -> Value {
    let (random, mut events) = (&mut fastrand::Rng::with_seed(7), Vec::new());
    let now = jiff::Timestamp::now().as_second();
    for _ in 0..160 {
        let preemptor = random.usize(..9).min(random.usize(..11));
        let victim = random.usize(preemptor.max(3) + 1..JOBS.len());
        let victims: Vec<_> = (0..random.u32(1..4)).map(|_| victim_task(victim, random)).collect();
        let (cause, time) = (
            ["priority", "priority", "reclaim"][random.usize(..3)],
            now - random.i64(0..WEEK - 3600),
        );
        let decision =
            json!({ "type": "preemption", "time": time, "tier": tier(preemptor), "cause": cause });
        events.push(about(preemptor, with(decision, "victims", victims)));
        events.push(about(preemptor, json!({ "type": "slot_search", "outcome": "success" })));
    }
    for (job, tasks, seconds) in [(6, 16, 11_040), (8, 40, 2_700), (9, 3, 1_260), (11, 1, 300)] {
        events
            .push(about(job, json!({ "type": "pending", "tasks": tasks, "since": now - seconds })));
    }
    for (job, count, vetoes) in VETOES {
        let vetoes: Vec<_> =
            vetoes.iter().map(|(kind, reason)| json!({ "kind": kind, "reason": reason })).collect();
        events.push(about(job, json!({ "type": "veto", "count": count, "vetoes": vetoes })));
    }
    for job in (0..JOBS.len()).cycle().take(600) {
        events.push(with(with(task(job, random), "type", "task_finished"), "count", 6));
        let (outcome, offers) = match PENDING.contains(&job) {
            true => ("unassigned", random.u32(180..240)),
            false => ("assigned", (5.5 * random.f64() * random.f64().sqrt()).exp() as u32),
        };
        let attempt =
            json!({ "type": "offer_evaluation", "outcome": outcome, "offers_evaluated": offers });
        events.push(about(job, attempt));
    }
    events.extend([
        about(6, json!({ "type": "slot_search", "outcome": "failed", "count": 50 })),
        json!({ "type": "allocation_run", "duration_seconds": 0.012, "count": 3_600 }),
        json!({ "type": "sort", "sorter": "roles", "duration_seconds": 0.00018, "count": 57_600 }),
        json!({ "type": "sort", "sorter": "quotas", "duration_seconds": 0.00009, "count": 28_800 }),
    ]);
    events.into()
}
