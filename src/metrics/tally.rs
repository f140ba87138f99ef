//! Adding to series, in two steps: a [`Tally`] gathers the changes, and once the store has them
//! [`Table::publish`] shows them. So a scrape never shows what a crash could take back.

use super::label::Word;
use super::table::{Member, member_hash};
use super::{Family, Label, Scope, SeriesId, Table};
use crate::event::Keyword;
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
    #[inline]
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

pub struct Tally<'t> {
    pub(super) table: &'t mut Table,
    pub(super) now: Time,
    /// Whether anything of the current event went to `(other)`.
    pub(super) folded: bool,
    pub(super) scratch: Vec<u8>,
}

impl Tally<'_> {
    #[inline]
    pub(super) fn row<'k>(&self, scope: Scope, key: &'k [u8]) -> RowRef<'k> {
        RowRef { key, number: self.table.find_row(scope, key) }
    }

    /// Adds to a counter. Returns false only for a pair that there is no room for.
    #[inline]
    pub(super) fn add(&mut self, row: &mut RowRef<'_>, detail: Detail<'_>, amount: f64) -> bool {
        self.change(row, detail, 1, |cells| cells[0] += amount)
    }

    #[inline]
    pub(super) fn observe(
        &mut self,
        row: &mut RowRef<'_>,
        detail: Detail<'_>,
        value: f64,
        count: f64,
    ) {
        let column = self.table.column(detail.family);
        let (width, bucket) = (column.width(), column.bucket_of(value));
        self.change(row, detail, width, |cells| {
            cells[bucket] += count;
            cells[width - 1] += value * count;
        });
    }

    #[inline(always)]
    fn change(
        &mut self,
        row: &mut RowRef<'_>,
        detail: Detail<'_>,
        width: usize,
        change: impl FnOnce(&mut [f64]),
    ) -> bool {
        let known = row.number.zip(self.table.details.find(detail.tag(), detail.key));
        let cells = match known.and_then(|numbers| self.table.pending_cells(numbers, width)) {
            Some(cells) => Some(cells),
            None => self.cells_of_new(row, detail, width),
        };
        cells.map(change).is_some()
    }

    #[cold]
    fn cells_of_new(
        &mut self,
        row: &mut RowRef<'_>,
        detail: Detail<'_>,
        width: usize,
    ) -> Option<&mut [f64]> {
        let numbers = self.place(row.key, detail)?;
        row.number =
            row.number.or_else(|| self.table.find_row(detail.family.spec().scope, row.key));
        self.table.pending_cells(numbers, width)
    }
}

impl Table {
    pub fn tally(&mut self, now: Time) -> Tally<'_> {
        Tally { table: self, now, folded: false, scratch: Vec::new() }
    }

    #[inline(always)]
    fn pending_cells(&mut self, (row, detail): (u32, u32), width: usize) -> Option<&mut [f64]> {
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
            column
                .cells_mut(id.slot())
                .iter_mut()
                .zip(deltas)
                .for_each(|(cell, delta)| *cell += delta);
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
