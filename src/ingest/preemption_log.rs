//! A log line for each preemption, up to a rate.

use std::fmt::Write;

use crate::event::batch::{Batch, PackedEvent};
use crate::metrics::UNKNOWN;
use crate::state::Preemption;
use crate::time::Time;

const LINES_A_SECOND: usize = 10;
const VICTIMS_A_LINE: usize = 5;

#[derive(Default)]
pub(super) struct PreemptionLog {
    second: u32,
    written: usize,
    skipped: usize,
}

impl PreemptionLog {
    pub fn write(&mut self, preemptions: &[(&Batch, &PackedEvent)], now: Time) {
        self.flush(now);
        let allowed = preemptions.len().min(LINES_A_SECOND - self.written);
        self.written += allowed;
        self.skipped += preemptions.len() - allowed;
        for (batch, event) in &preemptions[..allowed] {
            let preemption = Preemption::of(batch, event, now);
            let job = if preemption.job.is_empty() { UNKNOWN } else { preemption.job };
            tracing::info!(
                scheduler = Some(preemption.scheduler).filter(|name| !name.is_empty()),
                preemptor = full_name(preemption.tenant, job),
                victims = victims(&preemption),
                tasks = u64::from(preemption.victim_count) * u64::from(preemption.count),
                "preemption"
            );
        }
    }

    /// Once a second has passed, says how many of its preemptions were left out.
    pub fn flush(&mut self, now: Time) {
        if self.second != now.seconds() {
            if self.skipped > 0 {
                tracing::info!(
                    count = self.skipped,
                    "more preemptions were counted but not logged"
                );
            }
            *self = PreemptionLog { second: now.seconds(), written: 0, skipped: 0 };
        }
    }
}

fn full_name(tenant: &str, job: &str) -> String {
    if tenant.is_empty() { job.to_owned() } else { format!("{tenant}/{job}") }
}

fn victims(preemption: &Preemption<'_>) -> String {
    let listed = preemption.victims.iter().take(VICTIMS_A_LINE);
    let mut line =
        listed.map(|victim| full_name(victim.tenant, victim.job)).collect::<Vec<_>>().join(", ");
    if let more @ 1.. = (preemption.victim_count as usize).saturating_sub(VICTIMS_A_LINE) {
        let _ = write!(line, " and {more} more");
    }
    line
}
