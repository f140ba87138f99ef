//! The one owner of all change. A commit stages its changes, stores them, and only then applies
//! them where readers can see them.

use std::sync::Arc;

use parking_lot::RwLock;

use super::journal::Journal;
use super::maintenance::Schedule;
use super::preemption_log::PreemptionLog;
use super::{NotCounted, Readers, Receipt, Submission};
use crate::event::batch::{Batch, PackedEvent};
use crate::history::{DecisionId, Facts};
use crate::metrics::{self, TableChange};
use crate::state::{
    Changes, DedupScope, LockedTable, Lookup, OutboxChange, SourceChange, SourceTimes, State,
};
use crate::time::{Now, Time};

/// Few enough that what one pass over them fetches is still in the cache for the next.
const EVENTS_AT_A_TIME: usize = 256;

pub(super) struct Committer {
    pub(super) state: Arc<RwLock<State>>,
    pub(super) journal: Journal,
    pub(super) readers: Readers,
    pub(super) schedule: Schedule,
    pub(super) log: PreemptionLog,
}

impl Committer {
    pub fn new(state: Arc<RwLock<State>>, journal: Journal, readers: Readers) -> Committer {
        let schedule = Schedule::new(readers.clock.now());
        Committer { state, journal, readers, schedule, log: PreemptionLog::default() }
    }

    /// Gives a result for each submission. `is_scraped` says that a scraper is about to read.
    pub(super) fn commit(
        &mut self,
        group: &[Submission],
        is_scraped: bool,
        now: Now,
    ) -> Vec<Result<Receipt, NotCounted>> {
        self.drop_filed_facts(now);
        let (mut changes, mut preemptions, mut facts) =
            (Changes::default(), Vec::new(), Facts::new(now.wall));
        let results: Vec<_> =
            group.iter().map(|one| self.stage(one, &mut facts, &mut preemptions, now)).collect();
        let is_from_source = group.iter().any(|one| one.scope == DedupScope::SourceIds);
        let gaps = if is_from_source { self.add_gaps(&mut facts, now) } else { Vec::new() };
        let (facts, number) = (facts.into_bytes(), self.next_fact_number());
        let counted = || {
            let with_results = group.iter().zip(&results);
            with_results.filter_map(|(one, result)| Some((one, result.as_ref().ok()?)))
        };
        if is_scraped {
            self.note_scrape(&mut changes, now);
        }
        let mut heard_from: Vec<&str> = counted()
            .filter(|(_, receipt)| receipt.accepted > 0)
            .map(|(one, _)| one.source.name())
            .collect();
        heard_from.dedup();
        heard_from.into_iter().for_each(|source| self.note_event(source, &mut changes, now));

        let written = self.journal.write(now, |frame| {
            counted().for_each(|(one, _)| frame.append(&one.changes));
            frame.append(&changes);
            // Moved in here, so that its memory is free before the outbox takes its own copy.
            let facts = facts;
            if !facts.is_empty() {
                frame.push(OutboxChange::Facts(number, &facts));
            }
        });
        if let Err(refusal) = written {
            return vec![Err(refusal); group.len()];
        }
        gaps.iter().for_each(|(source, count)| source.clear_gaps(*count));
        counted().for_each(|(one, receipt)| self.note_receipt(one, receipt, now));
        self.log.write(&preemptions, now.wall);
        results
    }

    /// Stages the submission's new events, and their ids.
    fn stage<'a>(
        &mut self,
        submission: &'a Submission,
        facts: &mut Facts,
        preemptions: &mut Vec<(&'a Batch, &'a PackedEvent)>,
        now: Now,
    ) -> Result<Receipt, NotCounted> {
        let (batch, mut receipt) = (&submission.batch, Receipt::default());
        self.check_backlog(batch)?;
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
        let mut new = Vec::with_capacity(EVENTS_AT_A_TIME.min(batch.events().len()));
        for events in batch.events().chunks(EVENTS_AT_A_TIME) {
            let mut state = self.state.write();
            let ids = &mut state.dedup[submission.scope];
            ids.prepare(events.iter().filter_map(|event| event.id.as_ref()));
            new.clear();
            new.extend(
                events.iter().filter(|event| event.id.is_none_or(|id| ids.insert_if_new(id))),
            );
            receipt.accepted += new.len() as u64;
            receipt.duplicates += (events.len() - new.len()) as u64;
            preemptions.extend(
                new.iter().filter(|event| event.is_preemption()).map(|event| (batch, *event)),
            );
            let number = state.outbox.last_number() + 1;
            let add_fact = |event: &PackedEvent| {
                let time = now.date(event.time);
                let position = facts.push(batch, event, time)?;
                event.is_preemption().then(|| DecisionId::new(time, number, position))
            };
            receipt.overflowed +=
                state.pending.stage(submission.source.name(), batch, &new, now) as u64;
            receipt.overflowed +=
                metrics::count(LockedTable(state), batch, &new, now, add_fact) as u64;
        }
        Ok(receipt)
    }

    /// Ends the holds that are due, and starts that of the series which the scraper is first to see.
    fn note_scrape(&mut self, changes: &mut Changes, now: Now) {
        let table = &mut self.state.write().table;
        table.holds.note_scrape(now.steady);
        if let Some(below) = table.holds.due_release(now.steady) {
            changes.push(TableChange::Released(below));
        }
        if let Some(start) = table.holds.needed_start(table.published_below(), now.steady) {
            changes.push(TableChange::HoldStarted(start));
        }
    }

    /// The time of a source's last event is stored once a second at most.
    fn note_event(&self, source: &str, changes: &mut Changes, now: Now) {
        let stored = self.state.read().sources.times(source);
        if stored.last_event.map(Time::seconds) != Some(now.wall.seconds()) {
            let last_event = Some(now.wall);
            let last_read = stored.last_read.or(last_event);
            let times = SourceTimes { last_event, last_read, last_configured: now.steady };
            changes.push(SourceChange::Times(source, times));
        }
    }

    fn note_receipt(&self, submission: &Submission, receipt: &Receipt, now: Now) {
        self.readers.telemetry.overflow_events.inc_by(receipt.overflowed);
        submission.source.update(|status| {
            status.accepted += receipt.accepted;
            status.duplicates += receipt.duplicates;
            status.rejected += submission.batch.rejected;
            if receipt.accepted > 0 {
                status.last_event = Some(now.wall.timestamp());
            }
        });
    }
}
