//! What the keeper does on a timer, whether or not anything posts or scrapes.

use super::Keeper;
use crate::state::Lane;
use crate::store::Entry;
use crate::time::Time;

/// Rows looked at in one round, which holds the lock.
const ROWS_AT_A_TIME: usize = 2048;
/// More than is left in a file's last block, which a full disk would still take.
const PROBE: [u8; 8192] = [0; 8192];

impl Keeper {
    /// Returns whether there is more to do soon.
    pub(super) fn upkeep(&mut self, now: Time) -> bool {
        self.state.write().table.holds.advance(now);
        self.seen.iter_mut().for_each(|ids| ids.expire(now));

        let mut idle = Vec::new();
        let state = self.state.read();
        let start = std::mem::take(&mut self.expiry_position);
        for (looked_at, (row, next)) in (1..=ROWS_AT_A_TIME).zip(state.table.rows_from(start)) {
            state.table.idle_series(row, now, &mut idle);
            if looked_at == ROWS_AT_A_TIME || idle.len() >= 4 * ROWS_AT_A_TIME {
                self.expiry_position = next;
                break;
            }
        }
        let has_release = state.table.released_below() > self.stored_release;
        drop(state);

        let is_down = self.telemetry.store_up.get() == 0;
        let mut has_more = false;
        if is_down
            || has_release
            || !idle.is_empty()
            || self.store.is_checkpointing()
            || self.store.wants_seal()
        {
            self.store.seal_with_next_commit();
            let stored = self.write(now, |record| {
                idle.iter().for_each(|id| record.push(&Entry::Expired(id.to_bits())));
                if is_down {
                    record.push(&Entry::Padding(&PROBE));
                }
            });
            if stored.is_ok() {
                let table = &mut self.state.write().table;
                let lines = table.lines();
                idle.iter().for_each(|id| table.remove(*id));
                self.telemetry.expired_series.inc_by((lines - table.lines()) as u64);
                has_more = !idle.is_empty() || self.store.is_checkpointing();
            }
        }
        self.log.flush(now);
        self.measure(now);
        has_more
    }

    pub(super) fn measure(&self, now: Time) {
        let telemetry = &self.telemetry;
        telemetry.store_bytes.set(self.store.bytes() as i64);
        telemetry.checkpoints.inc_by(self.store.checkpoints_done - telemetry.checkpoints.get());
        for (lane, ids) in Lane::ALL.into_iter().zip(&self.seen) {
            telemetry.remembered_ids.with_label_values(&[lane.name()]).set(ids.remembered() as i64);
            telemetry
                .retry_horizon
                .with_label_values(&[lane.name()])
                .set(ids.horizon(now).as_secs() as i64);
        }
    }

    /// Seals the journal, so that any later damage to its end is known for what it is.
    pub(super) fn close(&mut self, now: Time) {
        self.store.seal_with_next_commit();
        // A failure is logged, and loses nothing: all that was acknowledged is stored.
        let _ = self.write(now, |_| {});
    }
}
