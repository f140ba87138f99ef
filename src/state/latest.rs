//! The latest preemptions, for reports and the log. They are kept in their stored form, since
//! few are ever read.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::event::batch::{Batch, PackedEvent, Payload};
use crate::key::text;
use crate::metrics::BadChange;
use crate::state::{Changes, Component, Settings};
use crate::time::{Now, Time};

const LISTED_VICTIMS: usize = 20;
const LISTED_RESOURCES: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub struct Preemption<'a> {
    pub received: Time,
    /// The event's own time, in Unix seconds.
    pub time: Option<f64>,
    pub scheduler: &'a str,
    pub tenant: &'a str,
    /// Empty if the preemptor is not known.
    pub job: &'a str,
    pub count: u32,
    /// The victims of one occurrence, of which `victims` lists the first few.
    pub victim_count: u32,
    #[serde(borrow)]
    pub victims: Vec<PreemptedTask<'a>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PreemptedTask<'a> {
    pub tenant: &'a str,
    pub job: &'a str,
    pub tier: &'a str,
    pub task: &'a str,
    pub runtime_seconds: Option<f64>,
    pub lost_seconds: Option<f64>,
    /// Resource-seconds, over all `count` occurrences.
    #[serde(borrow)]
    pub lost: Vec<(&'a str, f64)>,
}

impl<'a> Preemption<'a> {
    pub fn is_in(record: &PackedEvent) -> bool {
        matches!(
            record.payload,
            Payload::Preemption { .. } | Payload::TotalsDelta { victims: 1.., .. }
        )
    }

    pub fn of(batch: &'a Batch, record: &PackedEvent, received: Time) -> Preemption<'a> {
        let names = batch.names(record);
        let [scheduler, tenant, job] = [names.scheduler, names.tenant, names.job].map(text);
        let work = |resources, seconds: f64| {
            let amounts = batch.amounts(resources).take(LISTED_RESOURCES);
            amounts.map(|(name, amount)| (text(name), amount * seconds)).collect()
        };
        let (count, victims) = (record.count as u32, Vec::new());
        let mut preemption = Preemption {
            received,
            time: None,
            scheduler,
            tenant,
            job,
            count,
            victim_count: 1,
            victims,
        };
        match record.payload {
            Payload::Preemption { victims, .. } => {
                let time = record.time.map(|time| time.0 as f64 / 1e3);
                let victims = batch.victims(victims);
                let listed = victims.iter().take(LISTED_VICTIMS).map(|victim| PreemptedTask {
                    tenant: text(batch.text(victim.tenant)),
                    job: text(batch.text(victim.job)),
                    tier: text(batch.text(victim.tier)),
                    task: text(batch.text(victim.task)),
                    runtime_seconds: victim.runtime,
                    lost_seconds: victim.lost,
                    lost: victim
                        .lost
                        .map(|lost| work(victim.resources, lost * record.count))
                        .unwrap_or_default(),
                });
                preemption.victims.extend(listed);
                (preemption.time, preemption.victim_count) = (time, victims.len() as u32);
            }
            Payload::TotalsDelta { victims, lost, .. } => {
                preemption.victims.push(PreemptedTask {
                    tenant,
                    job,
                    lost: work(lost, 1.0),
                    ..Default::default()
                });
                (preemption.tenant, preemption.job, preemption.count) = ("", "", victims);
            }
            _ => {}
        }
        preemption
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_extend(self, Vec::with_capacity(256)).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Latest {
    /// Oldest first.
    encoded: VecDeque<Vec<u8>>,
    bytes: usize,
    next_number: u64,
}

impl Latest {
    pub const KEPT: usize = 1000;
    /// Fewer are kept if their names are so long that they pass this.
    pub const KEPT_BYTES: usize = 2 << 20;

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    /// Skips a number that it has had, as a checkpoint repeats them.
    pub fn push(&mut self, number: u64, encoded: Vec<u8>) {
        if number < self.next_number {
            return;
        }
        self.next_number = number.saturating_add(1).min(1 << 62);
        self.bytes += encoded.len();
        self.encoded.push_back(encoded);
        while self.encoded.len() > Latest::KEPT || self.bytes > Latest::KEPT_BYTES {
            self.bytes -= self.encoded.pop_front().map_or(0, |oldest| oldest.len());
        }
    }

    /// With their numbers, oldest first.
    pub fn encoded(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let first = self.next_number.saturating_sub(self.encoded.len() as u64);
        (first..).zip(self.encoded.iter().map(Vec::as_slice))
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Preemption<'_>> {
        self.encoded.iter().rev().filter_map(|encoded| postcard::from_bytes(encoded).ok())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LatestChange<'a>(pub u64, #[serde(with = "serde_bytes")] pub &'a [u8]);

impl Component for Latest {
    type Change<'a> = LatestChange<'a>;
    type Cursor = ();

    fn new(_: &Settings) -> Latest {
        Latest::default()
    }

    fn apply(&mut self, change: LatestChange<'_>, _: Now) -> Result<(), BadChange> {
        self.push(change.0, change.1.to_vec());
        Ok(())
    }

    fn save_first(&self, _: &mut (), out: &mut Changes) {
        self.encoded().for_each(|(number, encoded)| out.push(LatestChange(number, encoded)));
    }

    fn save_next(&self, _: &mut (), _: &mut Changes) -> bool {
        false
    }
}
