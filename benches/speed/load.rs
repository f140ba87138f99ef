//! The seeded mix: 55% vetoes, 25% offer evaluations, 15% slot searches and 5% preemptions.

use std::fmt::{self, Write};
use std::ops::Range;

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
    /// The part of the mix that events are drawn from, in percent.
    share: Range<u8>,
    /// Put before each name, as JSON writes it.
    pub name_prefix: String,
    /// The events, one on each line.
    pub json: String,
    /// Their main increments in the Prometheus text format, under the exporter's names and labels.
    pub full: String,
    /// The fewest lines that still answer the main questions: short names, and no labels but the
    /// tenant, the job and one more.
    pub lean: String,
}

struct Job {
    /// Its names, as JSON members and as the labels of the two feeds.
    json: String,
    full: String,
    lean: String,
    tier: &'static str,
}

impl Mix {
    pub fn new(jobs: usize) -> Mix {
        let (name_prefix, json, full, lean) = Default::default();
        Mix { random: Rng::with_seed(1), jobs, share: 0..100, name_prefix, json, full, lean }
    }

    pub fn of_preemptions(jobs: usize) -> Mix {
        Mix { share: 95..100, ..Mix::new(jobs) }
    }

    /// Replaces the three texts with the next events.
    pub fn next(&mut self, events: usize) -> &mut Mix {
        [&mut self.json, &mut self.full, &mut self.lean].into_iter().for_each(String::clear);
        for _ in 0..events {
            let _ = match self.random.u8(self.share.clone()) {
                ..55 => self.veto(),
                55..80 => self.offer_evaluation(),
                80..95 => self.slot_search(),
                _ => self.preemption(),
            };
            self.json.push_str("}\n");
        }
        self
    }

    fn job(&mut self, tenants: Range<usize>) -> Job {
        let tenant = self.random.usize(tenants) % self.jobs;
        let job = tenant + TENANTS * self.random.usize(..(self.jobs / TENANTS).max(1));
        let prefix = &self.name_prefix;
        Job {
            json: format!(r#""tenant":"{prefix}team-{tenant}","job":"{prefix}service-{job}""#),
            full: format!(r#"scheduler="east",tenant="team-{tenant}",job_name="service-{job}""#),
            lean: format!(r#"tenant="team-{tenant}",job="service-{job}""#),
            tier: if tenant < PREEMPTING_TENANTS { "prod" } else { "batch" },
        }
    }

    fn veto(&mut self) -> fmt::Result {
        let Job { json, full, lean, .. } = self.job(0..TENANTS);
        let count = [1, 1, 1, 1, 1, 1, 1, 2, 2, 3][self.random.usize(..10)];
        let vetoes = self.random.choose_multiple(VETOES, count);
        write!(self.json, r#"{{"type":"veto","scheduler":"east",{json},"vetoes":["#)?;
        for (kind, reason) in &vetoes {
            write!(self.json, r#"{{"kind":"{kind}","reason":"{reason}"}},"#)?;
            writeln!(
                self.full,
                r#"sched_veto_reasons_total{{{full},phase="scheduling",kind="{kind}",reason="{reason}"}} 1"#
            )?;
            writeln!(self.lean, r#"vetoes{{{lean},reason="{reason}"}} 1"#)?;
        }
        self.json.pop();
        self.json.push(']');
        let group = match (vetoes.iter().any(|(kind, _)| *kind == "limit_not_satisfied"), count) {
            (false, _) => "static",
            (true, 1) => "dynamic",
            (true, _) => "mixed",
        };
        writeln!(
            self.full,
            r#"sched_vetoed_offers_total{{{full},phase="scheduling",group="{group}"}} 1"#
        )
    }

    fn offer_evaluation(&mut self) -> fmt::Result {
        let Job { json, full, lean, .. } = self.job(0..TENANTS);
        let (offers, micros) = (self.random.u32(1..200), self.random.u32(20..20_000));
        let outcome = if self.random.bool() { "assigned" } else { "unassigned" };
        write!(
            self.json,
            r#"{{"type":"offer_evaluation","scheduler":"east",{json},"outcome":"{outcome}","#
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
            self.full,
            r#"sched_placement_attempts_total{{{full},phase="scheduling",outcome="{outcome}"}} 1"#
        )?;
        writeln!(
            self.full,
            r#"sched_offers_evaluated_total{{{full},phase="scheduling"}} {offers}"#
        )?;
        writeln!(self.lean, "attempts{{{lean},outcome=\"{outcome}\"}} 1\noffers{{{lean}}} {offers}")
    }

    fn slot_search(&mut self) -> fmt::Result {
        let Job { json, full, lean, tier } = self.job(0..TENANTS);
        let outcome = if self.random.bool() { "success" } else { "failed" };
        write!(
            self.json,
            r#"{{"type":"slot_search","scheduler":"east",{json},"tier":"{tier}","outcome":"{outcome}""#
        )?;
        writeln!(
            self.full,
            r#"sched_slot_searches_total{{{full},tier="{tier}",outcome="{outcome}"}} 1"#
        )?;
        writeln!(self.lean, r#"searches{{{lean},outcome="{outcome}"}} 1"#)
    }

    fn preemption(&mut self) -> fmt::Result {
        let Job { json, full, lean, .. } = self.job(0..PREEMPTING_TENANTS);
        write!(self.json, r#"{{"type":"preemption","scheduler":"east",{json},"victims":["#)?;
        writeln!(self.full, "sched_preemptor_decisions_total{{{full}}} 1")?;
        writeln!(self.lean, "decisions{{{lean}}} 1")?;
        for _ in 0..self.random.u8(1..=2) {
            let Job { json, full, lean, tier } = self.job(PREEMPTING_TENANTS..TENANTS);
            let (cpu, memory, runtime) =
                (self.random.u64(1..16), self.random.u64(1..64) << 30, self.random.u64(1..86_400));
            write!(
                self.json,
                r#"{{{json},"tier":"{tier}","resources":{{"cpu":{cpu},"memory_bytes":{memory}}},"runtime_seconds":{runtime}}},"#
            )?;
            writeln!(self.full, r#"sched_preempted_tasks_total{{{full},tier="{tier}"}} 1"#)?;
            for (resource, lost) in [("cpu", cpu * runtime), ("memory_bytes", memory * runtime)] {
                writeln!(
                    self.full,
                    r#"sched_preempted_resource_seconds_total{{{full},resource="{resource}"}} {lost}"#
                )?;
                writeln!(self.lean, r#"lost{{{lean},resource="{resource}"}} {lost}"#)?;
            }
        }
        self.json.pop();
        self.json.push(']');
        Ok(())
    }
}

/// Dates each event one second after the last, counting from a month ago.
pub fn dated(events: &str, second: &mut u64) -> String {
    let start = jiff::Timestamp::now().as_second() as u64 - 30 * 86_400;
    let date = |event: &str| {
        *second += 1;
        format!("{{\"time\":{},{}\n", start + *second, &event[1..])
    };
    events.lines().map(date).collect()
}
