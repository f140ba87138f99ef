//! `import --dry-run`: judges batches with the exporter's own decoder, and adds them up.

use std::collections::{BTreeMap, HashSet};

use indicatif::HumanCount;

use crate::event::batch::{Fingerprint, PackedEvent, Payload, Span};
use crate::event::{self, Admission, Batch};
use crate::history::Facts;
use crate::http::Reply;
use crate::key;
use crate::report::words::Unit;
use crate::send::poster::Answer;
use crate::time::Time;

/// Resource-seconds, by resource.
type Work = BTreeMap<String, f64>;

#[derive(Default)]
pub(in crate::send) struct DryRun {
    seen: HashSet<(Option<Fingerprint>, u64)>,
    period: Option<(Time, Time)>,
    victims: f64,
    uncosted_victims: f64,
    lost: Work,
    ended: Work,
}

impl DryRun {
    /// Answers as an exporter with an empty history and no limit on retention would.
    pub fn judge(&mut self, body: &[u8]) -> Answer {
        let admission = Admission { scheduler: None, period: Some((Time(0), Time::now())) };
        let mut batch = Batch::default().admitting(admission);
        if let Err(error) = event::decode(body, &mut batch, &mut |_| true) {
            return Answer::BadBody(error.to_string());
        }
        let mut reply = Reply::default();
        for event in batch.events() {
            match event.time.filter(|_| Facts::has_place_for(event)) {
                None => reply.skipped += 1,
                Some(time) if !self.seen.insert((event.id, time.0)) => reply.duplicates += 1,
                Some(time) => {
                    reply.accepted += 1;
                    self.add(&batch, event, time);
                }
            }
        }
        let Batch { rejected, errors, ignored_fields, .. } = batch;
        Answer::Judged(Reply { rejected, errors, ignored_fields, ..reply })
    }

    fn add(&mut self, batch: &Batch, event: &PackedEvent, time: Time) {
        let (first, last) = self.period.unwrap_or((time, time));
        self.period = Some((first.min(time), last.max(time)));
        let add = |work: &mut Work, resources: Span, seconds: f64| {
            for (name, amount) in batch.amounts(resources) {
                *work.entry(key::text(name).into()).or_default() += amount * seconds * event.count;
            }
        };
        match event.payload {
            Payload::TaskFinished { resources, runtime, .. } => {
                add(&mut self.ended, resources, runtime)
            }
            Payload::Preemption { victims, .. } => {
                for victim in batch.victims(victims) {
                    self.victims += event.count;
                    match victim.lost.filter(|_| batch.amounts(victim.resources).len() > 0) {
                        Some(lost) => {
                            add(&mut self.lost, victim.resources, lost);
                            add(&mut self.ended, victim.resources, victim.runtime.unwrap_or(lost));
                        }
                        None => self.uncosted_victims += event.count,
                    }
                }
            }
            _ => {}
        }
    }

    pub fn totals(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some((first, last)) = self.period {
            lines.push(format!("Period: {:.0} to {:.0}", first.timestamp(), last.timestamp()));
            let uncosted = match self.uncosted_victims as u64 {
                0 => String::new(),
                tasks => format!(", {} of them with no known cost", HumanCount(tasks)),
            };
            lines.push(format!("Preempted tasks: {}{uncosted}", HumanCount(self.victims as u64)));
        }
        for (title, work) in [("Lost work", &self.lost), ("Ended work", &self.ended)] {
            let amounts =
                work.iter().map(|(resource, seconds)| Unit::hours(resource).quantity(seconds));
            if !work.is_empty() {
                lines.push(format!("{title}: {}", amounts.collect::<Vec<_>>().join(", ")));
            }
        }
        lines.push("This was a dry run, so nothing was imported.".into());
        lines
    }
}
