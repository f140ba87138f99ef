//! Changing the levels: staging events, applying stored changes, and expiry.

use std::borrow::Cow;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Level, PendingLevels, Sender};
use crate::event::batch::{Batch, PackedEvent, Payload};
use crate::key;
use crate::metrics::{BadChange, OTHER};
use crate::time::{Now, Time};

/// What a level costs beside its text.
const LEVEL_BYTES: usize = 256;
/// The levels' memory, for each line that `limits.max-series` allows.
const BYTES_A_SERIES: usize = 128;
const LEAST_BYTES: usize = 1 << 20;
/// Levels looked at in one round of expiry, which holds the lock.
const LEVELS_AT_A_TIME: usize = 4096;

#[derive(Debug, Serialize, Deserialize)]
pub enum PendingChange<'a> {
    Set(u64, Cow<'a, Level>),
    Expired(u64),
    /// A sender was still there at this time, on the steady clock.
    Heard(#[serde(with = "serde_bytes")] &'a [u8], Time),
}

impl Level {
    fn bytes(&self) -> usize {
        LEVEL_BYTES + 2 * self.job_key.len() + self.source.len() + self.reason.len()
    }

    fn sender_key(&self) -> Vec<u8> {
        key::join([self.source.as_bytes(), key::split(&self.job_key).next().unwrap_or_default()])
    }
}

impl PendingLevels {
    fn most_bytes(&self) -> usize {
        LEAST_BYTES.max(self.limits.max_series * BYTES_A_SERIES)
    }

    /// That a sender is still there is stored this often at most, so it may be this stale.
    fn heard_interval(&self) -> Duration {
        self.limits.job_ttl / 16
    }

    /// Stages the levels among these events, which came from `source`. Returns how many of them
    /// found no room under their own names.
    pub fn stage<'a>(
        &mut self,
        source: &str,
        events: &[(&'a Batch, &PackedEvent)],
        now: Now,
    ) -> usize {
        if !self.senders.is_empty() {
            let scheduler = |&(batch, event): &(&'a Batch, _)| batch.names(event).scheduler;
            for run in events.chunk_by(|a, b| key::same(scheduler(a), scheduler(b))) {
                self.stage_heard(&key::join([source.as_bytes(), scheduler(&run[0])]), now);
            }
        }
        let mut overflowed = 0;
        for (batch, event) in events.iter().filter(|(batch, _)| batch.may_have_levels) {
            let Payload::Pending { tasks, since, reason, origin } = event.payload else { continue };
            let (time, last) =
                (now.date(event.time), self.staged.get(&origin).or(self.levels.get(&origin)));
            // A time in the future was given by a clock that has since been corrected.
            if last.is_some_and(|last| time < last.time && last.time <= now.wall) {
                continue;
            }
            let last_wait = last.filter(|last| last.tasks > 0);
            let since = since
                .or(last_wait.map(|last| last.since))
                .map_or(time, |since| now.date(Some(since)));
            let (names, is_new_wait) = (batch.names(event), tasks > 0 && last_wait.is_none());
            let keeps_name = last_wait.is_some_and(|last| *last.job_key == *names.job_key);
            let job_key = if keeps_name || self.has_room_for_name(tasks) {
                names.job_key.into()
            } else {
                overflowed += usize::from(tasks > 0);
                key::join([names.scheduler, names.tenant, OTHER.as_bytes()]).into()
            };
            let (source, reason) = (source.into(), key::text(batch.text(reason)).into());
            let level = Level { job_key, source, tasks, since, reason, time, arrived: now.steady };
            if last.is_none() && self.bytes + self.staged_bytes + level.bytes() > self.most_bytes()
            {
                self.last_dropped = (tasks > 0).then_some(now.steady).or(self.last_dropped);
                continue;
            }
            self.staged_bytes += level.bytes().saturating_sub(last.map_or(0, Level::bytes));
            self.staged_waits += usize::from(is_new_wait);
            self.staged.insert(origin, level);
        }
        overflowed
    }

    /// Named levels take three quarters of the memory at most, and those that wait a tenth as many
    /// jobs as there may be series.
    fn has_room_for_name(&self, tasks: u32) -> bool {
        let waiting = self.by_job[1].len() + self.staged_waits;
        self.bytes + self.staged_bytes < self.most_bytes() / 4 * 3
            && (tasks == 0 || waiting < self.limits.max_series.div_ceil(10))
    }

    /// Notes that all senders of a source are still there.
    pub fn stage_source_heard(&mut self, source: &str, now: Now) {
        let prefix = key::join([source, ""]);
        let from_prefix = self.senders.range::<[u8], _>((Included(&*prefix), Unbounded));
        let keys =
            from_prefix.map(|(key, _)| key.clone()).take_while(|key| key.starts_with(&prefix));
        keys.collect::<Vec<_>>().iter().for_each(|key| self.stage_heard(key, now));
    }

    fn stage_heard(&mut self, sender_key: &[u8], now: Now) {
        let is_stale =
            |sender: &Sender| now.steady.since(sender.last_heard) > self.heard_interval();
        if !self.limits.job_ttl.is_zero() && self.senders.get(sender_key).is_some_and(is_stale) {
            self.staged_senders.insert(sender_key.into());
        }
    }

    pub fn staged(&self, now: Now) -> impl Iterator<Item = PendingChange<'_>> {
        let levels = self
            .staged
            .iter()
            .map(|(origin, level)| PendingChange::Set(*origin, Cow::Borrowed(level)));
        levels
            .chain(self.staged_senders.iter().map(move |key| PendingChange::Heard(key, now.steady)))
    }

    pub fn clear_staged(&mut self) {
        if !self.staged.is_empty() {
            (self.staged, self.staged_bytes, self.staged_waits) = Default::default();
        }
        self.staged_senders.clear();
    }

    pub fn apply(&mut self, change: PendingChange<'_>) -> Result<(), BadChange> {
        match change {
            PendingChange::Set(origin, level) => {
                if !key::is_of(&level.job_key, 3) {
                    return Err(BadChange::Damaged("a pending level has the wrong names"));
                }
                self.insert(origin, level.into_owned());
            }
            PendingChange::Expired(origin) => self.remove(origin),
            PendingChange::Heard(key, at) => {
                self.senders
                    .get_mut(key)
                    .into_iter()
                    .for_each(|sender| sender.last_heard = at.max(sender.last_heard));
            }
        }
        Ok(())
    }

    /// Levels that found no room in the last run are not stored, but a nearly full memory is.
    pub fn finish_replay(&mut self, now: Now) {
        self.last_dropped = (self.bytes > self.most_bytes() / 8 * 7).then_some(now.steady);
    }

    fn insert(&mut self, origin: u64, level: Level) {
        let new_sender = Sender { levels: 0, last_heard: level.arrived };
        let sender = self.senders.entry(level.sender_key().into()).or_insert(new_sender);
        (sender.levels, sender.last_heard) =
            (sender.levels + 1, sender.last_heard.max(level.arrived));
        self.remove(origin);
        self.bytes += level.bytes();
        self.by_job[usize::from(level.tasks > 0)].insert((level.job_key.clone(), origin));
        self.levels.insert(origin, level);
    }

    fn remove(&mut self, origin: u64) {
        let Some(level) = self.levels.remove(&origin) else { return };
        let sender_key = level.sender_key();
        if let Some(sender) = self.senders.get_mut(&*sender_key) {
            sender.levels -= 1;
            if sender.levels == 0 {
                self.senders.remove(&*sender_key);
            }
        }
        self.bytes -= level.bytes();
        self.by_job[usize::from(level.tasks > 0)].remove(&(level.job_key, origin));
    }

    /// For a checkpoint: the level after this origin, and then when its sender was last heard.
    pub fn save_after(
        &self,
        origin: Option<u64>,
        mut write: impl FnMut(PendingChange<'_>),
    ) -> Option<u64> {
        let (origin, level) =
            self.levels.range((origin.map_or(Unbounded, Excluded), Unbounded)).next()?;
        write(PendingChange::Set(*origin, Cow::Borrowed(level)));
        let sender_key = level.sender_key();
        write(PendingChange::Heard(&sender_key, self.senders[&*sender_key].last_heard));
        Some(*origin)
    }

    /// Looks at the levels after `last_origin`, which it moves on, and lists those that are due to
    /// leave: waits whose sender has gone, and levels of 0 that are old or whose room is needed.
    pub fn expired(
        &mut self,
        last_origin: &mut Option<u64>,
        now: Time,
    ) -> Vec<PendingChange<'static>> {
        let ttl = self.limits.job_ttl;
        let is_old = |time: Time| !ttl.is_zero() && now.since(time) > ttl;
        self.last_dropped.take_if(|dropped| is_old(*dropped));
        let needs_room = self.bytes > self.most_bytes() / 2;
        let is_due = |level: &Level| match level.tasks {
            0 => needs_room || is_old(level.arrived),
            _ => is_old(self.senders[&*level.sender_key()].last_heard.plus(self.heard_interval())),
        };
        let from = last_origin.map_or(Unbounded, Excluded);
        let levels = self.levels.range((from, Unbounded)).take(LEVELS_AT_A_TIME);
        *last_origin = levels.clone().nth(LEVELS_AT_A_TIME - 1).map(|(origin, _)| *origin);
        levels
            .filter(|(_, level)| is_due(level))
            .map(|(origin, _)| PendingChange::Expired(*origin))
            .collect()
    }
}
