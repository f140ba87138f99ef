//! A log line for each preemption, up to a rate.

use std::fmt::Write;

use crate::event::batch::{Batch, PackedEvent, Payload, Victim};
use crate::key::text;
use crate::metrics::UNKNOWN;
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
        preemptions[..allowed].iter().for_each(|(batch, event)| write_line(batch, event));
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

fn write_line(batch: &Batch, event: &PackedEvent) {
    let names = batch.names(event);
    let own_name = full_name(names.tenant, names.job);
    let (preemptor, victims, tasks) = match event.payload {
        Payload::Preemption { victims, .. } => {
            let victims = batch.victims(victims);
            (own_name, list(batch, victims), victims.len() as u64 * event.count as u64)
        }
        Payload::TotalsDelta { victims, .. } => (UNKNOWN.to_owned(), own_name, victims.into()),
        _ => return,
    };
    let scheduler = Some(text(names.scheduler)).filter(|name| !name.is_empty());
    tracing::info!(scheduler, preemptor, victims, tasks, "preemption");
}

fn full_name(tenant: &[u8], job: &[u8]) -> String {
    let job = if job.is_empty() { UNKNOWN } else { text(job) };
    if tenant.is_empty() { job.to_owned() } else { format!("{}/{job}", text(tenant)) }
}

fn list(batch: &Batch, victims: &[Victim]) -> String {
    let name = |victim: &Victim| full_name(batch.text(victim.tenant), batch.text(victim.job));
    let mut line = victims.iter().take(VICTIMS_A_LINE).map(name).collect::<Vec<_>>().join(", ");
    if let more @ 1.. = victims.len().saturating_sub(VICTIMS_A_LINE) {
        let _ = write!(line, " and {more} more");
    }
    line
}
