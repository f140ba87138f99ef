//! The one owner of all change. A commit tallies, stores, and only then publishes.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::RwLock;

use super::preemption_log::PreemptionLog;
use super::{NotCounted, Receipt, Submission, last_event_key};
use crate::event::batch::{Batch, PackedEvent};
use crate::metrics::{self, Buckets, Limits, Showing};
use crate::state::{Ids, Lane, Latest, LockedTable, Lookup, Preemption, Seen, Shared, State};
use crate::store::{self, Entry, OpenError, Store};
use crate::telemetry::Telemetry;
use crate::time::Time;

/// Few enough that what one pass over them fetches is still in the cache for the next.
const EVENTS_AT_A_TIME: usize = 256;

pub struct Keeper {
    pub(super) state: Shared,
    pub(super) telemetry: Arc<Telemetry>,
    pub(super) store: Store,
    pub(super) seen: Seen,
    /// The last `Entry::Released` that was stored. Holds end by the clock, and the store follows.
    pub(super) stored_release: u64,
    /// The row at which expiry goes on.
    pub(super) expiry_position: usize,
    pub(super) log: PreemptionLog,
}

impl Keeper {
    pub fn open(
        path: &Path,
        limits: Limits,
        max_ids: usize,
        buckets: &Buckets,
        telemetry: Arc<Telemetry>,
    ) -> Result<Keeper, OpenError> {
        let (mut state, mut seen) = (State::new(limits), Lane::ALL.map(|_| Ids::new(max_ids)));
        let store = Store::open(path, &mut state, &mut seen, buckets)?;
        state.table.holds.note_start(Time::now());
        let stored_release = state.table.holds.released_below();
        telemetry.store_up.set(1);
        let (state, log) = (Arc::new(RwLock::new(state)), PreemptionLog::default());
        let keeper =
            Keeper { state, telemetry, store, seen, stored_release, expiry_position: 0, log };
        keeper.measure(Time::now());
        Ok(keeper)
    }

    pub(super) fn is_checkpointing(&self) -> bool {
        self.store.is_checkpointing()
    }

    /// Gives a result for each submission.
    pub(super) fn commit(
        &mut self,
        group: &[Submission],
        showing: Option<Showing>,
        now: Time,
    ) -> Vec<Result<Receipt, NotCounted>> {
        let mut preemptions = Vec::new();
        let results: Vec<_> =
            group.iter().map(|one| self.tally(one, &mut preemptions, now)).collect();
        let counted = || {
            group
                .iter()
                .zip(&results)
                .filter_map(|(one, result)| Some((one, result.as_ref().ok()?)))
        };

        let latest = encode_latest(&preemptions, now);
        let first_number = self.state.read().latest.next_number();
        let seconds = [&[1][..], &now.seconds().to_le_bytes()].concat();
        let mut stamps: Vec<Vec<u8>> = counted()
            .filter(|(one, receipt)| {
                receipt.accepted > 0 && one.source.last_event.get() != i64::from(now.seconds())
            })
            .map(|(one, _)| last_event_key(&one.source.name))
            .collect();
        stamps.dedup();
        let memos = || {
            let memos = counted()
                .flat_map(|(one, _)| &one.memos)
                .map(|(key, value)| (&key[..], value.as_deref()));
            memos.chain(stamps.iter().map(|key| (&key[..], Some(&seconds[..]))))
        };

        let has_news = showing.is_some()
            || memos().next().is_some()
            || counted().any(|(_, receipt)| receipt.accepted > 0)
            || self.seen.iter().any(Ids::has_unstored);
        if has_news {
            let stored = self.write(now, |record| {
                showing.iter().for_each(|showing| record.push(&Entry::Shown(*showing)));
                memos().for_each(|(key, value)| record.push(&Entry::SourceValue { key, value }));
                for (number, encoded) in (first_number..).zip(&latest) {
                    record.push(&Entry::Preemption { number, encoded });
                }
            });
            if let Err(refusal) = stored {
                self.state.write().table.roll_back();
                self.seen.iter_mut().for_each(Ids::roll_back);
                return vec![Err(refusal); group.len()];
            }
            self.seen.iter_mut().for_each(|ids| ids.publish(now));
            let mut state = self.state.write();
            state.table.publish(now);
            showing.into_iter().for_each(|showing| state.table.holds.show(showing));
            memos().for_each(|(key, value)| state.set_memo(key, value));
            (first_number..)
                .zip(latest)
                .for_each(|(number, encoded)| state.latest.push(number, encoded));
        }
        counted().for_each(|(one, receipt)| self.note(one, receipt, now));
        self.log.write(&preemptions, now);
        results
    }

    fn note(&self, submission: &Submission, receipt: &Receipt, now: Time) {
        let source = &submission.source;
        source.duplicates.inc_by(receipt.duplicates);
        source.rejected.inc_by(submission.batch.rejected);
        source.accepted.inc_by(receipt.accepted);
        self.telemetry.overflow_events.inc_by(receipt.overflowed);
        if receipt.accepted > 0 {
            source.last_event.set(now.seconds().into());
        }
    }

    /// Adds the submission's new events to the pending changes.
    fn tally<'a>(
        &mut self,
        submission: &'a Submission,
        preemptions: &mut Vec<(&'a Batch, &'a PackedEvent)>,
        now: Time,
    ) -> Result<Receipt, NotCounted> {
        let (batch, mut receipt) = (&submission.batch, Receipt::default());
        if let Some(key) = submission.idempotency_key {
            let keys = &mut self.seen[Lane::IdempotencyKeys as usize];
            keys.prepare([&key].into_iter());
            match keys.find(&key) {
                Lookup::New => keys.insert(key),
                Lookup::Seen => {
                    return Ok(Receipt { duplicates: batch.events().len() as u64, ..receipt });
                }
                Lookup::SeenWithAnotherTail => return Err(NotCounted::KeyReused),
            }
        }
        let ids = &mut self.seen[submission.lane as usize];
        let mut new = Vec::with_capacity(EVENTS_AT_A_TIME.min(batch.events().len()));
        for records in batch.events().chunks(EVENTS_AT_A_TIME) {
            ids.prepare(records.iter().filter_map(|record| record.id.as_ref()));
            new.clear();
            new.extend(
                records.iter().filter(|record| record.id.is_none_or(|id| ids.insert_if_new(id))),
            );
            receipt.accepted += new.len() as u64;
            receipt.duplicates += (records.len() - new.len()) as u64;
            preemptions.extend(
                new.iter()
                    .filter(|record| Preemption::is_in(record))
                    .map(|record| (batch, *record)),
            );
            receipt.overflowed +=
                metrics::count(LockedTable(self.state.write()), batch, &new, now) as u64;
        }
        Ok(receipt)
    }

    /// Stores the pending changes and ids, and whatever `add` writes, in one synced frame.
    pub(super) fn write(
        &mut self,
        now: Time,
        add: impl FnOnce(&mut store::Record),
    ) -> Result<(), NotCounted> {
        let started = Instant::now();
        let stored = self.store.rotate_if_due().and_then(|()| {
            let state = self.state.read();
            let record = self.store.begin(&state, &self.seen);
            record.push_changes(&state.table, now);
            for (lane, ids) in Lane::ALL.into_iter().zip(&self.seen) {
                record.push_with(|buffer| Some(Entry::Ids(lane, ids.unstored(now, buffer)?)));
            }
            add(record);
            let release = state.table.released_below();
            if release > self.stored_release {
                record.push(&Entry::Released(release));
            }
            drop(state);
            self.store.commit().map(|()| self.stored_release = release)
        });
        self.telemetry.commit_duration.observe(started.elapsed().as_secs_f64());
        let was_up = self.telemetry.store_up.get() == 1;
        self.telemetry.store_up.set(stored.is_ok().into());
        match &stored {
            Ok(()) if !was_up => tracing::info!("the store can write again"),
            Ok(()) => {}
            Err(error) => {
                self.telemetry.store_errors.inc();
                if was_up {
                    tracing::error!(%error, "the store cannot write; events are refused until it can");
                }
            }
        }
        stored.map_err(|error| NotCounted::StoreFailed(error.to_string().into()))
    }
}

/// As many of the last ones as will be kept, oldest first.
fn encode_latest(preemptions: &[(&Batch, &PackedEvent)], now: Time) -> Vec<Vec<u8>> {
    let mut bytes = 0;
    let newest = preemptions.iter().rev().take(Latest::KEPT);
    let mut encoded: Vec<Vec<u8>> = newest
        .map(|(batch, record)| Preemption::of(batch, record, now).encode())
        .take_while(|encoded| {
            bytes += encoded.len();
            bytes <= Latest::KEPT_BYTES
        })
        .collect();
    encoded.reverse();
    encoded
}
