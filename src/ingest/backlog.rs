//! The committer's side of the outbox: numbering facts, dropping filed ones, and the bound on it.

use std::sync::Arc;

use super::{Committer, NotCounted};
use crate::event::Batch;
use crate::health::SourceHealth;
use crate::history::{Facts, Gap};
use crate::state::{Changes, OutboxChange};
use crate::time::Now;

/// With this much unfiled, events for the history are refused. It is some 300,000 victims.
const FULL_BYTES: usize = 32 << 20;
/// With this much, the archiver is not left to wait for its next tick.
const HURRY_BYTES: usize = 2 << 20;

impl Committer {
    pub(super) fn is_backlog_full(&self) -> bool {
        self.state.read().outbox.bytes() >= FULL_BYTES
    }

    pub(super) fn is_backlog_large(&self) -> bool {
        self.state.read().outbox.bytes() >= HURRY_BYTES
    }

    pub(super) fn drop_filed_facts(&mut self, now: Now) {
        let filed = self.readers.history.filed();
        if filed > self.state.read().outbox.filed() {
            let mut removals = Changes::default();
            removals.push(OutboxChange::Filed(filed));
            self.journal.apply_unstored(&removals, now);
            if !self.is_backlog_full() && self.readers.health.backlog.recover() {
                tracing::info!("the history has caught up; events are taken again");
            }
        }
    }

    pub(super) fn check_backlog(&self, batch: &Batch) -> Result<(), NotCounted> {
        if !self.is_backlog_full() || !batch.events().iter().any(Facts::has_place_for) {
            return Ok(());
        }
        let health = &self.readers.health;
        let why =
            health.history.failure().map_or("it is behind".to_owned(), |failure| failure.message);
        if health.backlog.fail(&why) {
            tracing::error!(why, "too many events wait for the history; more are refused");
        }
        Err(NotCounted::HistoryFailed(why))
    }

    /// Returns how many gaps it added for each source, to be cleared once they are stored.
    pub(super) fn add_gaps(&self, facts: &mut Facts, now: Now) -> Vec<(Arc<SourceHealth>, usize)> {
        let mut added = Vec::new();
        for health in self.readers.health.sources() {
            let (reasons, source) = (health.unstored_gaps(), health.name());
            let scheduler = source.split_once('/').map_or("", |(_, scheduler)| scheduler);
            for reason in &reasons {
                let from = now.date(self.state.read().sources.times(source).last_read);
                let [scheduler, source, reason] = [scheduler, source, reason].map(str::to_owned);
                facts.push_gap(&Gap { scheduler, source, reason, from, to: now.wall });
            }
            added.push((health, reasons.len()));
        }
        added
    }
}
