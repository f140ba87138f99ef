//! What the committer does on a timer, whether or not anything posts or scrapes.

use std::time::Duration;

use super::Committer;
use crate::history::Facts;
use crate::metrics::{Scope, TableChange};
use crate::state::{Changes, OutboxChange, SourceChange, SourceTimes};
use crate::time::{Now, Time};

/// Rows looked at in one round, which holds the lock.
const ROWS_AT_A_TIME: usize = 2048;
/// How often an idle exporter stores the time, and that its sources are still there.
const HEARTBEAT: Duration = Duration::from_mins(1);
/// A source that is left out of the configuration for less time resumes where it stopped.
const SOURCE_STATE_KEPT: Duration = Duration::from_hours(7 * 24);

/// Where maintenance goes on.
pub(super) struct Schedule {
    next_row: usize,
    last_level: Option<u64>,
    next_heartbeat: Time,
    has_imported: bool,
}

impl Schedule {
    /// The first heartbeat waits, so that the sources have started by then.
    pub fn new(now: Now) -> Schedule {
        Schedule {
            next_row: 0,
            last_level: None,
            next_heartbeat: now.steady.plus(HEARTBEAT),
            has_imported: false,
        }
    }
}

impl Committer {
    /// Returns whether there is more to do soon.
    pub(super) fn maintain(&mut self, now: Now) -> bool {
        self.state.write().dedup.expire(now);
        let has_expired = self.expire_levels(now) | self.expire_series(now);
        self.drop_filed_facts(now);
        self.journal.try_to_recover(now);

        let mut changes = Changes::default();
        if let Some(below) = self.state.read().table.holds.due_release(now.steady) {
            changes.push(TableChange::Released(below));
        }
        if now.steady >= self.schedule.next_heartbeat {
            self.schedule.next_heartbeat = now.steady.plus(HEARTBEAT);
            self.heartbeat(&mut changes, now);
        }
        let mut facts = Facts::new(now.wall);
        let gaps = self.add_gaps(&mut facts, now);
        // An import takes a number too, with no facts, so that the journal can tell a copy of the
        // history from before it.
        self.schedule.has_imported |= self.readers.history.take_has_imported();
        if self.schedule.has_imported || !facts.is_empty() {
            let number = self.state.read().outbox.next_number();
            changes.push(OutboxChange::Facts(number, &facts.into_bytes()));
        }
        let is_written = (!changes.is_empty() || self.journal.store.wants_commit())
            && self.journal.write_sealed(now, &changes).is_ok();
        if is_written {
            self.schedule.has_imported = false;
            gaps.iter().for_each(|(source, count)| source.clear_gaps(*count));
        }

        self.log.flush(now.wall);
        self.readers.telemetry.store_bytes.set(self.journal.store.bytes() as i64);
        has_expired || is_written && self.journal.store.is_checkpointing()
    }

    /// Looks at the next levels of what waits, and returns whether any left. A watched source that
    /// is being read keeps its levels, even if it has nothing new to say.
    fn expire_levels(&mut self, now: Now) -> bool {
        let mut heard = Changes::default();
        let mut state = self.state.write();
        for source in self.readers.health.sources().iter().filter(|source| source.is_up()) {
            state.pending.stage_source_heard(source.name(), now);
        }
        state.pending.staged(now).for_each(|change| heard.push(change));
        state.pending.clear_staged();
        drop(state);
        self.journal.apply_unstored(&heard, now);

        let mut removals = Changes::default();
        let expired = self.state.write().pending.expired(&mut self.schedule.last_level, now.steady);
        expired.into_iter().for_each(|change| removals.push(change));
        self.journal.apply_unstored(&removals, now);
        !removals.is_empty()
    }

    /// Looks at the next rows, and returns whether any series left.
    fn expire_series(&mut self, now: Now) -> bool {
        let (state, mut idle) = (self.state.read(), Vec::new());
        let (start, lines) = (std::mem::take(&mut self.schedule.next_row), state.table.lines());
        for (looked_at, (row, next)) in (1..=ROWS_AT_A_TIME).zip(state.table.rows_from(start)) {
            let before = idle.len();
            state.table.idle_series(row, now.steady, &mut idle);
            if idle.len() > before
                && row.scope() == Scope::Job
                && state.pending.is_waiting(row.key())
            {
                idle.truncate(before);
            }
            if looked_at == ROWS_AT_A_TIME || idle.len() >= 4 * ROWS_AT_A_TIME {
                self.schedule.next_row = next;
                break;
            }
        }
        drop(state);
        if idle.is_empty() {
            return false;
        }
        let mut removals = Changes::default();
        removals.push(TableChange::Expired(idle));
        self.journal.apply_unstored(&removals, now);
        let expired = lines - self.state.read().table.lines();
        self.readers.telemetry.expired_series.inc_by(expired as u64);
        true
    }

    /// Notes the sources that are running, and sweeps the state of those that are long gone.
    fn heartbeat(&self, changes: &mut Changes, now: Now) {
        let (state, running) = (self.state.read(), self.readers.health.sources());
        for source in &running {
            let (name, stored) = (source.name(), state.sources.times(source.name()));
            let last_read = if source.has_stayed_up() { Some(now.wall) } else { stored.last_read };
            let times = SourceTimes { last_read, last_configured: now.steady, ..stored };
            changes.push(SourceChange::Times(name, times));
        }
        for (name, times) in state.sources.all_times() {
            if now.steady.since(times.last_configured) > SOURCE_STATE_KEPT
                && running.iter().all(|source| source.name() != name)
            {
                tracing::info!(
                    source = name,
                    "dropping the state of a source that has been gone for a week"
                );
                changes.push(SourceChange::Swept(name));
            }
        }
    }

    /// Seals the journal, so that any later damage to its end is known for what it is.
    pub(super) fn close(&mut self, now: Now) {
        self.drop_filed_facts(now);
        // A failure is logged, and loses nothing: all that was acknowledged is stored.
        let is_written = self.journal.write_sealed(now, &Changes::default()).is_ok();
        if is_written && self.journal.store.wants_commit() {
            let _ = self.journal.write_sealed(now, &Changes::default());
        }
    }
}
