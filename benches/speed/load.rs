//! The seeded mix: 55% vetoes, 25% offer evaluations, 15% slot searches and 5% preemptions.

use std::fmt::Write;

use fastrand::Rng;

const TENANTS: usize = 100;
/// The jobs of the first fifth of the tenants preempt those of the rest.
const PREEMPTING_TENANTS: usize = 20;
const VETOES: [(&str, &str); 6] = [
    ("insufficient_resources", "cpu"),
    ("insufficient_resources", "memory"),
    ("insufficient_resources", "gpu"),
    ("constraint_mismatch", "zone"),
    ("maintenance", "draining"),
    ("limit_not_satisfied", "host"),
];

pub struct Mix {
    random: Rng,
    jobs: usize,
    /// Put before each name, as JSON writes it.
    pub name_prefix: String,
    /// The events, one on each line.
    pub json: String,
    /// Their main increments, in the Prometheus text format.
    pub increments: String,
}

impl Mix {
    pub fn new(jobs: usize) -> Mix {
        let (name_prefix, json, increments) = Default::default();
        Mix { random: Rng::with_seed(1), jobs, name_prefix, json, increments }
    }

    /// Replaces `json` and `increments` with the next events.
    pub fn next(&mut self, events: usize) -> &mut Mix {
        self.json.clear();
        self.increments.clear();
        for _ in 0..events {
            let _ = match self.random.u8(..100) {
                ..55 => self.veto(),
                55..80 => self.offer_evaluation(),
                80..95 => self.slot_search(),
                _ => self.preemption(),
            };
            self.json.push_str("}\n");
        }
        self
    }

    /// A job's names as JSON members and as labels, and its tier.
    fn job(&mut self, tenants: std::ops::Range<usize>) -> (String, String, &'static str) {
        let tenant = self.random.usize(tenants) % self.jobs;
        let job = tenant + TENANTS * self.random.usize(..(self.jobs / TENANTS).max(1));
        let prefix = &self.name_prefix;
        (
            format!(r#""tenant":"{prefix}team-{tenant}","job":"{prefix}service-{job}""#),
            format!(r#"scheduler="east",tenant="team-{tenant}",job_name="service-{job}""#),
            if tenant < PREEMPTING_TENANTS { "prod" } else { "batch" },
        )
    }

    fn veto(&mut self) -> std::fmt::Result {
        let (names, labels, _) = self.job(0..TENANTS);
        let count = [1, 1, 1, 1, 1, 1, 1, 2, 2, 3][self.random.usize(..10)];
        let vetoes = self.random.choose_multiple(VETOES, count);
        write!(self.json, r#"{{"type":"veto","scheduler":"east",{names},"vetoes":["#)?;
        for (kind, reason) in &vetoes {
            write!(self.json, r#"{{"kind":"{kind}","reason":"{reason}"}},"#)?;
            writeln!(
                self.increments,
                r#"sched_veto_reasons_total{{{labels},phase="scheduling",kind="{kind}",reason="{reason}"}} 1"#
            )?;
        }
        self.json.pop();
        self.json.push(']');
        let is_dynamic = vetoes.iter().any(|(kind, _)| *kind == "limit_not_satisfied");
        let group = if !is_dynamic {
            "static"
        } else if count == 1 {
            "dynamic"
        } else {
            "mixed"
        };
        writeln!(
            self.increments,
            r#"sched_vetoed_offers_total{{{labels},phase="scheduling",group="{group}"}} 1"#
        )
    }

    fn offer_evaluation(&mut self) -> std::fmt::Result {
        let (names, labels, _) = self.job(0..TENANTS);
        let (offers, micros) = (self.random.u32(1..200), self.random.u32(20..20_000));
        let outcome = if self.random.bool() { "assigned" } else { "unassigned" };
        write!(
            self.json,
            r#"{{"type":"offer_evaluation","scheduler":"east",{names},"outcome":"{outcome}","#
        )?;
        write!(
            self.json,
            r#""offers_evaluated":{offers},"duration_seconds":{}"#,
            f64::from(micros) / 1e6
        )?;
        if outcome == "assigned" {
            write!(self.json, r#","wait_seconds":{}"#, f64::from(self.random.u32(..6000)) / 10.0)?;
        }
        writeln!(
            self.increments,
            r#"sched_placement_attempts_total{{{labels},phase="scheduling",outcome="{outcome}"}} 1"#
        )?;
        writeln!(
            self.increments,
            r#"sched_offers_evaluated_total{{{labels},phase="scheduling"}} {offers}"#
        )
    }

    fn slot_search(&mut self) -> std::fmt::Result {
        let (names, labels, tier) = self.job(0..TENANTS);
        let outcome = if self.random.bool() { "success" } else { "failed" };
        write!(
            self.json,
            r#"{{"type":"slot_search","scheduler":"east",{names},"tier":"{tier}","outcome":"{outcome}""#
        )?;
        writeln!(
            self.increments,
            r#"sched_slot_searches_total{{{labels},tier="{tier}",outcome="{outcome}"}} 1"#
        )
    }

    fn preemption(&mut self) -> std::fmt::Result {
        let (names, labels, _) = self.job(0..PREEMPTING_TENANTS);
        write!(self.json, r#"{{"type":"preemption","scheduler":"east",{names},"victims":["#)?;
        writeln!(self.increments, "sched_preemptor_decisions_total{{{labels}}} 1")?;
        for _ in 0..self.random.u8(1..=2) {
            let (names, labels, tier) = self.job(PREEMPTING_TENANTS..TENANTS);
            let (cpu, memory, runtime) =
                (self.random.u64(1..16), self.random.u64(1..64) << 30, self.random.u64(1..86_400));
            write!(
                self.json,
                r#"{{{names},"tier":"{tier}","resources":{{"cpu":{cpu},"memory_bytes":{memory}}},"runtime_seconds":{runtime}}},"#
            )?;
            writeln!(
                self.increments,
                r#"sched_preempted_tasks_total{{{labels},tier="{tier}"}} 1"#
            )?;
            for (resource, amount) in [("cpu", cpu), ("memory_bytes", memory)] {
                let lost = amount * runtime;
                writeln!(
                    self.increments,
                    r#"sched_preempted_resource_seconds_total{{{labels},resource="{resource}"}} {lost}"#
                )?;
            }
        }
        self.json.pop();
        self.json.push(']');
        Ok(())
    }
}
