//! The one owner of all change. A commit stages its changes, stores them, and only then applies
//! them where readers can see them.

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::RwLock;

use super::journal::Journal;
use super::maintenance::Schedule;
use super::preemption_log::PreemptionLog;
use super::staging::{Findings, Staging};
use super::{NotCounted, Readers, Receipt, Submission};
use crate::metrics::TableChange;
use crate::state::{Changes, DedupScope, OutboxChange, SourceChange, SourceTimes, State};
use crate::time::{Now, Time};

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
    pub(super) fn commit<'a>(
        &mut self,
        group: &'a [Submission],
        is_scraped: bool,
        now: Now,
    ) -> Vec<Result<Receipt, NotCounted>> {
        self.drop_filed_facts(now);
        let (mut changes, mut staging) = (Changes::default(), Staging::new(&self.state, now));
        let stage =
            |one: &'a Submission| self.check_backlog(&one.batch).and_then(|()| staging.add(one));
        let results: Vec<_> = group.iter().map(stage).collect();
        let Findings { mut facts, number, preemptions, overflowed } = staging.finish();
        let is_from_source = group.iter().any(|one| one.scope == DedupScope::SourceIds);
        let gaps = if is_from_source { self.add_gaps(&mut facts, now) } else { Vec::new() };
        let facts = facts.into_bytes();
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
        let date = now.wall.timestamp();
        counted().for_each(|(one, receipt)| note_receipt(one, receipt, date));
        self.readers.telemetry.overflow_events.inc_by(overflowed as u64);
        self.log.write(&preemptions, now.wall);
        results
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
}

fn note_receipt(submission: &Submission, receipt: &Receipt, date: Timestamp) {
    submission.source.update(|status| {
        status.accepted += receipt.accepted;
        status.duplicates += receipt.duplicates;
        status.rejected += submission.batch.rejected;
        if receipt.accepted > 0 {
            status.last_event = Some(date);
        }
    });
}
