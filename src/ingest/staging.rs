//! The first step of a commit: retries are dropped, and what the other events add is staged.

use parking_lot::RwLock;

use super::{NotCounted, Receipt, Submission};
use crate::event::batch::{Batch, PackedEvent};
use crate::history::{DecisionId, Facts};
use crate::metrics;
use crate::state::{DedupScope, LockedTable, Lookup, State};
use crate::time::Now;

/// Few enough that what one pass over them fetches is still in the cache for the next.
const EVENTS_AT_A_TIME: usize = 512;

type Events<'a> = Vec<(&'a Batch, &'a PackedEvent)>;

pub(super) struct Staging<'s, 'a> {
    state: &'s RwLock<State>,
    now: Now,
    /// Small posts are counted together, since counting is quicker in bulk.
    uncounted: Events<'a>,
    findings: Findings<'a>,
}

/// What a commit has besides the changes that are staged in the state.
pub(super) struct Findings<'a> {
    pub facts: Facts,
    /// The number that the facts are to be stored under.
    pub number: u64,
    pub preemptions: Events<'a>,
    /// The events that went to `(other)`, in whole or in part.
    pub overflowed: usize,
}

impl<'s, 'a> Staging<'s, 'a> {
    pub fn new(state: &'s RwLock<State>, now: Now) -> Self {
        let number = state.read().outbox.next_number();
        let findings = Findings {
            facts: Facts::new(now.wall),
            number,
            preemptions: Vec::new(),
            overflowed: 0,
        };
        Staging { state, now, uncounted: Vec::with_capacity(2 * EVENTS_AT_A_TIME), findings }
    }

    pub fn add(&mut self, submission: &'a Submission) -> Result<Receipt, NotCounted> {
        let (batch, mut receipt) = (&*submission.batch, Receipt::default());
        if let Some(key) = submission.idempotency_key {
            let keys = &mut self.state.write().dedup[DedupScope::IdempotencyKeys];
            keys.prepare([&key].into_iter());
            match keys.find(&key) {
                Lookup::New => keys.insert(key),
                Lookup::Seen => {
                    return Ok(Receipt { duplicates: batch.events().len() as u64, ..receipt });
                }
                Lookup::SeenWithAnotherTail => return Err(NotCounted::KeyReused),
            }
        }
        for events in batch.events().chunks(EVENTS_AT_A_TIME) {
            let (mut state, before) = (self.state.write(), self.uncounted.len());
            if batch.may_have_ids {
                let ids = &mut state.dedup[submission.scope];
                ids.prepare(events.iter().filter_map(|event| event.id.as_ref()));
                let new =
                    events.iter().filter(|event| event.id.is_none_or(|id| ids.insert_if_new(id)));
                self.uncounted.extend(new.map(|event| (batch, event)));
            } else {
                self.uncounted.extend(events.iter().map(|event| (batch, event)));
            }
            let new = &self.uncounted[before..];
            receipt.accepted += new.len() as u64;
            receipt.duplicates += (events.len() - new.len()) as u64;
            self.findings.overflowed +=
                state.pending.stage(submission.source.name(), new, self.now);
            drop(state);
            if self.uncounted.len() >= EVENTS_AT_A_TIME {
                self.count();
            }
        }
        Ok(receipt)
    }

    pub fn finish(mut self) -> Findings<'a> {
        self.count();
        self.findings
    }

    fn count(&mut self) {
        let (state, now) = (self.state.write(), self.now);
        let Findings { facts, number, preemptions, overflowed } = &mut self.findings;
        let add_fact = |batch: &'a Batch, event: &'a PackedEvent| {
            let time = now.date(event.time);
            let position = facts.push(batch, event, time)?;
            event.is_preemption().then(|| {
                preemptions.push((batch, event));
                DecisionId::new(time, *number, position)
            })
        };
        *overflowed += metrics::count(LockedTable(state), &self.uncounted, now, add_fact);
        self.uncounted.clear();
    }
}
