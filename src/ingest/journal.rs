//! Keeps the state and the store in step, and gets the store going again when writes fail.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use super::NotCounted;
use crate::health::Health;
use crate::state::{Changes, State};
use crate::store::Store;
use crate::telemetry::Telemetry;
use crate::time::{Now, Time};

/// More than is left in a file's last block, which a full disk would still take.
const LEAST_PROBE_BYTES: usize = 8192;
/// A journal that has grown by less is compacted again only after a while, in which ids may expire.
const WORTH_COMPACTING_BYTES: u64 = 64 << 10;
const COMPACTION_RETRY: Duration = Duration::from_mins(1);

pub(super) struct Journal {
    pub store: Store,
    state: Arc<RwLock<State>>,
    health: Arc<Health>,
    telemetry: Arc<Telemetry>,
    outage: Option<Outage>,
    /// The journal's size after the last try at compacting it, and the steady time then. `None` if
    /// series have expired since.
    last_compaction: Option<(u64, Time)>,
}

struct Outage {
    /// The largest write that failed. Smaller ones may well succeed meanwhile.
    refused_bytes: usize,
    is_disk_full: bool,
}

impl Journal {
    pub fn new(
        store: Store,
        state: Arc<RwLock<State>>,
        health: Arc<Health>,
        telemetry: Arc<Telemetry>,
    ) -> Journal {
        Journal { store, state, health, telemetry, outage: None, last_compaction: None }
    }

    /// Stores the staged changes and those that `add` writes in one synced frame, and applies
    /// them. If there are none, nothing is written.
    pub fn write(&mut self, now: Now, add: impl FnOnce(&mut Changes)) -> Result<(), NotCounted> {
        self.write_frame(now, false, add)
    }

    /// Writes even a frame with no changes. It stores the time, seals the frames before it and
    /// moves a checkpoint on.
    pub fn write_sealed(&mut self, now: Now, changes: &Changes) -> Result<(), NotCounted> {
        self.store.seal_with_next_commit();
        self.write_frame(now, true, |frame| frame.append(changes))
    }

    fn write_frame(
        &mut self,
        now: Now,
        even_if_empty: bool,
        add: impl FnOnce(&mut Changes),
    ) -> Result<(), NotCounted> {
        let started = Instant::now();
        let stored = self.store.rotate_if_due().and_then(|()| {
            let state = self.state.read();
            let frame = self.store.begin(&state, now);
            state.save_staged(now, frame);
            drop(state);
            add(frame);
            if even_if_empty || !self.store.new_changes().is_empty() {
                self.telemetry.checkpoints.inc_by(self.store.commit()?.into());
                self.telemetry.commit_duration.observe(started.elapsed().as_secs_f64());
            }
            Ok(())
        });
        let mut state = self.state.write();
        if stored.is_ok() {
            state.apply(self.store.new_changes(), now).expect(OWN_CHANGES_APPLY);
        }
        state.clear_staged();
        drop(state);
        stored.map_err(|error| {
            self.note_failure(&error, self.store.frame_bytes());
            NotCounted::StoreFailed(error.to_string().into())
        })
    }

    /// Applies changes at once, so that they can free room on a full disk, and stores them with the
    /// next frame. They must be ones that a crash may undo without harm, such as an expiry.
    pub fn apply_unstored(&mut self, changes: &Changes, now: Now) {
        if !changes.is_empty() {
            self.state.write().apply(&changes.0, now).expect(OWN_CHANGES_APPLY);
            self.store.carry(changes);
            self.last_compaction = None;
        }
    }

    fn note_failure(&mut self, error: &io::Error, bytes: usize) {
        let before = self.outage.as_ref().map_or(LEAST_PROBE_BYTES, |outage| outage.refused_bytes);
        let is_disk_full =
            matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        self.outage = Some(Outage { refused_bytes: bytes.max(before), is_disk_full });
        self.telemetry.store_errors.inc();
        if self.health.store.fail(error) {
            tracing::error!(%error, "the store cannot write; events are refused until it can");
        }
    }

    /// The store is up again once it has room for as much as it refused.
    pub fn try_to_recover(&mut self, now: Now) {
        let Some(Outage { refused_bytes, is_disk_full }) = self.outage else { return };
        let mut probed = self.store.probe(refused_bytes);
        if probed.is_err() && is_disk_full && self.compact(now) {
            probed = self.store.probe(refused_bytes);
        }
        if let Err(error) = probed {
            self.note_failure(&error, refused_bytes);
        } else if self.write_sealed(now, &Changes::default()).is_ok() {
            self.outage = None;
            self.health.store.recover();
            tracing::info!("the store can write again");
        }
    }

    /// Returns whether it did so.
    fn compact(&mut self, now: Now) -> bool {
        let before = self.store.bytes();
        let is_unchanged = |(bytes, at)| {
            before < bytes + WORTH_COMPACTING_BYTES && now.steady.since(at) < COMPACTION_RETRY
        };
        if self.last_compaction.is_some_and(is_unchanged) {
            return false;
        }
        let is_compacted = self.store.compact(&self.state.read(), now).is_ok();
        self.last_compaction = Some((self.store.bytes(), now.steady));
        self.telemetry.checkpoints.inc_by(is_compacted.into());
        is_compacted
    }
}

const OWN_CHANGES_APPLY: &str = "changes that this process has just made can be applied";
