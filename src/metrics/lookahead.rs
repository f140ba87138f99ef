//! Fetches the rows of the coming events into the cache, while earlier ones are counted.

use super::{Scope, Table};
use crate::event::batch::{Batch, PackedEvent, Payload, Victim};
use crate::key;

/// With more, the first would have left the cache before their turn.
const VICTIMS_OF_AN_EVENT: usize = 16;

/// A row's key and series are reached through its slot, so that is fetched further ahead.
const SLOTS_AHEAD: usize = 10;
const SERIES_AHEAD: usize = 4;

pub(super) struct Lookahead {
    /// For each event its job's row, and then two for each victim: its job's and its flow's.
    guesses: Vec<Option<u32>>,
    position: usize,
}

impl Lookahead {
    pub fn new(table: &Table, events: &[(&Batch, &PackedEvent)]) -> Lookahead {
        let (mut guesses, mut key) = (Vec::with_capacity(2 * events.len()), Vec::new());
        for (batch, event) in events {
            guesses.push(table.rows.guess(Scope::Job as u32, batch.job_key(event)));
            for victim in victims(batch, event) {
                let names = batch.names(event);
                let [tenant, job] = [victim.tenant, victim.job].map(|name| batch.text(name));
                for (scope, names) in [
                    (Scope::Job, [names.scheduler, tenant, job]),
                    (Scope::Flow, [names.scheduler, names.tenant, tenant]),
                ] {
                    key.clear();
                    key::push(&mut key, names);
                    guesses.push(table.rows.guess(scope as u32, &key));
                }
            }
        }
        guesses.iter().take(SLOTS_AHEAD).flatten().for_each(|row| table.rows.prefetch_slot(*row));
        guesses.iter().take(SERIES_AHEAD).flatten().for_each(|row| prefetch_series(table, *row));
        Lookahead { guesses, position: 0 }
    }

    /// Call it for each event in turn. It finds the row of the event's job, unless that is newer
    /// than the lookahead.
    #[inline(always)]
    pub fn next_job(&mut self, table: &Table, batch: &Batch, event: &PackedEvent) -> Option<u32> {
        let guess = self.guesses[self.position];
        for _ in 0..1 + 2 * victims(batch, event).len() {
            if let Some(&Some(row)) = self.guesses.get(self.position + SLOTS_AHEAD) {
                table.rows.prefetch_slot(row);
            }
            if let Some(&Some(row)) = self.guesses.get(self.position + SERIES_AHEAD) {
                prefetch_series(table, row);
            }
            self.position += 1;
        }
        table.rows.confirm(guess?, Scope::Job as u32, batch.job_key(event))
    }
}

#[inline(always)]
fn prefetch_series(table: &Table, row: u32) {
    table.rows[row].prefetch_key();
    table.rows[row].data.series.prefetch();
}

#[inline(always)]
fn victims<'a>(batch: &'a Batch, event: &PackedEvent) -> &'a [Victim] {
    let Payload::Preemption { victims, .. } = event.payload else { return &[] };
    let victims = batch.victims(victims);
    &victims[..victims.len().min(VICTIMS_OF_AN_EVENT)]
}
