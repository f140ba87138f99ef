//! The facts on their way from the journal to the history.
//!
//! A commit stores its facts under the next number, in the same frame as its counts. They stay
//! here, and in each checkpoint, until the history has synced them. The history stores the last
//! number with the facts themselves, so after a crash each is filed exactly once.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Changes, Component, Settings};
use crate::metrics::BadChange;
use crate::time::{Now, Time};

/// What an entry costs beside its bytes.
const ENTRY_BYTES: usize = 96;

#[derive(Default)]
pub struct Outbox {
    /// The history that belongs with this journal has the same. `None` in a new store, and in one
    /// of format 1.
    store_id: Option<u128>,
    entries: BTreeMap<u64, Entry>,
    bytes: usize,
    last_number: u64,
    filed: u64,
    /// For a backup, whose copy of the history may be older than the end of the journal.
    pub ignores_filed: bool,
}

struct Entry {
    facts: Arc<[u8]>,
    /// On the steady clock.
    stored_at: Time,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum OutboxChange<'a> {
    StoreId(u128),
    /// Encoded [`Facts`](crate::history::Facts). Numbers start at 1.
    Facts(u64, #[serde(with = "serde_bytes")] &'a [u8]),
    /// The history has synced all facts up to this number.
    Filed(u64),
}

impl Outbox {
    pub fn store_id(&self) -> Option<u128> {
        self.store_id
    }

    pub fn last_number(&self) -> u64 {
        self.last_number
    }

    pub fn next_number(&self) -> u64 {
        self.last_number + 1
    }

    /// The history is known to have all facts up to this number, and may have more.
    pub fn filed(&self) -> u64 {
        self.filed
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn after(&self, number: u64) -> impl Iterator<Item = (u64, &Arc<[u8]>)> {
        self.entries
            .range(number.saturating_add(1)..)
            .map(|(number, entry)| (*number, &entry.facts))
    }

    /// When the first facts after this number were stored, on the steady clock.
    pub fn waiting_since(&self, number: u64) -> Option<Time> {
        self.entries.range(number.saturating_add(1)..).next().map(|(_, entry)| entry.stored_at)
    }

    /// Whether it can bring a history up to date that has the facts up to `applied`.
    pub fn has_all_after(&self, applied: u64) -> bool {
        self.last_number.checked_sub(applied) == Some(self.after(applied).count() as u64)
    }
}

impl Component for Outbox {
    type Change<'a> = OutboxChange<'a>;
    /// The numbers that are left to save. Later ones are in the new file by their own commits.
    type Cursor = std::ops::Range<u64>;

    fn new(_: &Settings) -> Outbox {
        Outbox::default()
    }

    fn apply(&mut self, change: OutboxChange<'_>, now: Now) -> Result<(), BadChange> {
        match change {
            OutboxChange::StoreId(id) => self.store_id = Some(id),
            OutboxChange::Facts(number, _) | OutboxChange::Filed(number) if number >= 1 << 62 => {
                return Err(BadChange::Damaged("facts have a bad number"));
            }
            OutboxChange::Facts(number, facts) => {
                self.last_number = self.last_number.max(number);
                if number > self.filed && !self.entries.contains_key(&number) {
                    self.bytes += ENTRY_BYTES + facts.len();
                    self.entries
                        .insert(number, Entry { facts: facts.into(), stored_at: now.steady });
                }
            }
            OutboxChange::Filed(number) => {
                self.last_number = self.last_number.max(number);
                if !self.ignores_filed {
                    self.filed = self.filed.max(number);
                    let filed = self.entries.extract_if(..=number, |_, _| true);
                    self.bytes -=
                        filed.map(|(_, entry)| ENTRY_BYTES + entry.facts.len()).sum::<usize>();
                }
            }
        }
        Ok(())
    }

    fn save_first(&self, left: &mut Self::Cursor, out: &mut Changes) {
        self.store_id.into_iter().for_each(|id| out.push(OutboxChange::StoreId(id)));
        out.push(OutboxChange::Filed(self.filed));
        *left = 0..self.next_number();
    }

    fn save_next(&self, left: &mut Self::Cursor, out: &mut Changes) -> bool {
        let Some((number, entry)) = self.entries.range(left.clone()).next() else { return false };
        out.push(OutboxChange::Facts(*number, &entry.facts));
        left.start = number + 1;
        true
    }
}
