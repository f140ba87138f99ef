//! Adding to series, in two steps: a [`Tally`] gathers the changes, and once the store has them
//! [`Table::publish`] shows them. So a scrape never shows what a crash could take back.

use std::ops::DerefMut;

use super::label::Word;
use super::table::{Member, member_hash};
use super::{Family, Label, Scope, SeriesId, Table};
use crate::event::Keyword;
use crate::event::batch::{Batch, PackedEvent};
use crate::key;
use crate::time::Time;

/// A series' family, and its labels after those of its row.
#[derive(Clone, Copy)]
pub(super) struct Detail<'a> {
    pub family: Family,
    /// The values of the closed labels, in the catalogue's order.
    pub words: [Word; 2],
    /// The key of the other labels' values, in the catalogue's order.
    pub key: &'a [u8],
}

impl Family {
    #[inline]
    pub(super) fn with<const N: usize>(self, words: [Word; N], key: &[u8]) -> Detail<'_> {
        debug_assert_eq!(N, self.spec().labels.iter().filter(|label| label.is_closed()).count());
        let words = std::array::from_fn(|at| words.get(at).copied().unwrap_or_default());
        Detail { family: self, words, key }
    }
}

impl<'a> Detail<'a> {
    #[inline]
    pub fn tag(self) -> u32 {
        u32::from_le_bytes([self.family as u8, self.words[0] as u8, self.words[1] as u8, 0])
    }

    pub fn labels(self) -> impl Iterator<Item = (Label, &'a [u8])> {
        let mut words = self.words.into_iter().map(|word| word.name().as_bytes());
        let mut texts = key::split(self.key);
        self.family.spec().labels.iter().map(move |label| {
            (
                *label,
                if label.is_closed() { words.next() } else { texts.next() }.unwrap_or_default(),
            )
        })
    }
}

/// A row that has been looked up, and may not exist yet.
pub(super) struct RowRef<'a> {
    key: &'a [u8],
    number: Option<u32>,
}

/// Changes that the store does not have yet. A series has one, however often it was added to.
#[derive(Default)]
pub(super) struct Pending {
    /// Each series, with where its cells start in `deltas`.
    changes: Vec<(SeriesId, u32)>,
    deltas: Vec<f64>,
    pub born: Vec<SeriesId>,
}

impl Pending {
    #[inline(always)]
    fn cells(&mut self, member: &mut Member, width: usize) -> &mut [f64] {
        let start = match self.changes.get(member.change as usize) {
            Some((id, start)) if *id == member.id => *start as usize,
            _ => {
                let start = self.deltas.len();
                member.change = self.changes.len() as u32;
                self.changes.push((member.id, start as u32));
                self.deltas.resize(start + width, 0.0);
                start
            }
        };
        &mut self.deltas[start..start + width]
    }

    fn clear(&mut self) {
        self.changes.clear();
        self.deltas.clear();
        self.born.clear();
    }
}

/// Additions that are queued before they are made. Each misses the cache, and in a tight loop
/// those misses overlap.
const QUEUED: usize = 256;

/// An addition to a counter whose row and detail exist, though perhaps not together.
struct Addition {
    place: Place,
    event: u32,
    amount: f64,
}

/// The numbers of a series' row and detail.
pub(super) type Place = (u32, u32);

/// The table, under a lock that readers may be waiting for. They cannot see pending changes.
pub trait Locked: DerefMut<Target = Table> {
    /// Lets in the readers that wait, if any.
    fn give_way(&mut self);
}

pub(super) struct Tally<L> {
    pub table: L,
    pub now: Time,
    queue: Vec<Addition>,
    /// The position of the event being counted.
    pub event: usize,
    /// For each event, whether any of it went to `(other)`.
    pub folded: Vec<bool>,
    pub scratch: Vec<u8>,
}

impl<L: Locked> Tally<L> {
    #[inline]
    pub fn row<'k>(&self, scope: Scope, key: &'k [u8]) -> RowRef<'k> {
        RowRef { key, number: self.table.find_row(scope, key) }
    }

    /// Adds to a counter. Returns false only for a pair that there is no room for.
    #[inline(always)]
    pub fn add(&mut self, row: &mut RowRef<'_>, detail: Detail<'_>, amount: f64) -> bool {
        let Some(place) = self.known(row, detail) else {
            return self.add_to_new(row, detail, amount);
        };
        self.queue.push(Addition { place, event: self.event as u32, amount });
        if self.queue.len() == QUEUED {
            self.flush();
        }
        true
    }

    #[inline(always)]
    pub fn observe(&mut self, row: &mut RowRef<'_>, detail: Detail<'_>, value: f64, count: f64) {
        let column = self.table.column(detail.family);
        let (width, bucket) = (column.width(), column.bucket_of(value));
        let place = self.known(row, detail).filter(|place| self.table.member(*place).is_some());
        let place = place.or_else(|| self.place_new(row, detail));
        if let Some(cells) = place.and_then(|place| self.table.pending_cells(place, width)) {
            cells[bucket] += count;
            cells[width - 1] += value * count;
        }
    }

    #[inline(always)]
    fn known(&self, row: &RowRef<'_>, detail: Detail<'_>) -> Option<Place> {
        Some((row.number?, self.table.details.find(detail.tag(), detail.key)?))
    }

    #[inline(never)]
    fn flush(&mut self) {
        let (mut queue, event) = (std::mem::take(&mut self.queue), self.event);
        // A pass that only reads brings them into the cache sooner than one that also writes.
        let members = queue.iter().filter_map(|addition| self.table.member(addition.place));
        std::hint::black_box(members.count());
        for addition in &queue {
            match self.table.pending_cells(addition.place, 1) {
                Some(cells) => cells[0] += addition.amount,
                None => self.add_unmatched(addition),
            }
        }
        queue.clear();
        (self.queue, self.event) = (queue, event);
        self.table.give_way();
    }

    #[cold]
    fn add_unmatched(&mut self, &Addition { place: (row, detail), event, amount }: &Addition) {
        let (row_key, detail) = (self.table.rows[row].key(), self.table.detail(detail));
        let keys = [row_key, detail.key].concat();
        let (key, detail_key) = keys.split_at(row_key.len());
        let detail = Detail { family: detail.family, words: detail.words, key: detail_key };
        self.event = event as usize;
        self.add_to_new(&mut RowRef { key, number: Some(row) }, detail, amount);
    }

    #[cold]
    fn add_to_new(&mut self, row: &mut RowRef<'_>, detail: Detail<'_>, amount: f64) -> bool {
        let place = self.place_new(row, detail);
        let cells = place.and_then(|place| self.table.pending_cells(place, 1));
        cells.map(|cells| cells[0] += amount).is_some()
    }

    #[cold]
    fn place_new(&mut self, row: &mut RowRef<'_>, detail: Detail<'_>) -> Option<Place> {
        // One event can list enough new names to take seconds.
        self.table.give_way();
        let (place, is_folded) = self.place(row.key, detail)?;
        self.folded[self.event] |= is_folded;
        match row.number {
            _ if !is_folded => row.number = Some(place.0),
            Some(row) => self.table.rows[row].data.last_folded = self.now.seconds(),
            None => {}
        }
        Some(place)
    }
}

/// Adds events to the pending changes. Returns how many went to `(other)`, in whole or in part.
pub fn count(table: impl Locked, batch: &Batch, records: &[&PackedEvent], now: Time) -> usize {
    let (queue, folded) =
        (Vec::with_capacity(QUEUED.min(4 * records.len())), vec![false; records.len()]);
    let mut tally = Tally { table, now, queue, event: 0, folded, scratch: Vec::new() };
    // The jobs are looked up in a loop of their own, for the same reason as the queue.
    let job_of = |record: &&PackedEvent| tally.row(Scope::Job, batch.names(record).job_key);
    let jobs: Vec<RowRef<'_>> = records.iter().map(job_of).collect();
    for (event, (record, mut job)) in records.iter().zip(jobs).enumerate() {
        tally.event = event;
        tally.count(batch, record, &mut job);
    }
    tally.flush();
    tally.folded.iter().filter(|folded| **folded).count()
}

impl Table {
    #[inline(always)]
    fn pending_cells(&mut self, (row, detail): Place, width: usize) -> Option<&mut [f64]> {
        let members = &mut self.rows[row].data.members;
        let member = members.find_mut(member_hash(detail), |member| member.detail == detail)?;
        Some(self.pending.cells(member, width))
    }

    /// The series that the pending changes created.
    pub fn born(&self) -> &[SeriesId] {
        &self.pending.born
    }

    /// What is to be added to the cells of each series.
    pub fn changes(&self) -> impl ExactSizeIterator<Item = (SeriesId, &[f64])> {
        self.pending.changes.iter().map(|(id, start)| {
            (*id, &self.pending.deltas[*start as usize..][..self.columns[id.column()].width()])
        })
    }

    /// The serial below which scrapers may have read true values once the pending changes are
    /// published. It is stored, so that no later setting of the hold takes a value back.
    pub fn released_below(&self) -> u64 {
        if self.holds.is_off() { self.next_serial } else { self.holds.released_below() }
    }

    /// Shows the pending changes to readers.
    pub fn publish(&mut self, now: Time) {
        let seconds = now.seconds();
        for (id, start) in &self.pending.changes {
            let column = &mut self.columns[id.column()];
            column.touched[id.slot()] = seconds;
            let deltas = &self.pending.deltas[*start as usize..];
            match column.cells_mut(id.slot()) {
                [counter] => *counter += deltas[0],
                cells => cells.iter_mut().zip(deltas).for_each(|(cell, delta)| *cell += delta),
            }
        }
        self.published_below = self.next_serial;
        self.pending.clear();
    }

    /// Drops the pending changes, and the series that they created.
    pub fn roll_back(&mut self) {
        while let Some(id) = self.pending.born.pop() {
            self.remove(id);
        }
        self.pending.clear();
    }
}
