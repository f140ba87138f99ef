//! Adding to series. A [`Tally`] only stages its changes, and readers see them once they are
//! stored and applied. So a scrape never shows what a crash could take back.

use std::ops::DerefMut;

use super::encode;
use super::label::EnumLabel;
use super::lookahead::Lookahead;
use super::{Attempt, AttemptOutcome, Family, Label, Scope, SeriesId, Table};
use crate::event::batch::{Batch, PackedEvent};
use crate::history::DecisionId;
use crate::key;
use crate::time::{Now, Time};

/// A series' family, and its labels after those of its row.
#[derive(Clone, Copy)]
pub(super) struct SeriesSuffix<'a> {
    pub family: Family,
    /// The values of the enum labels, in the catalogue's order.
    pub enums: [EnumLabel; 2],
    /// The key of the other labels' values, in the catalogue's order.
    pub key: &'a [u8],
}

impl Family {
    #[inline]
    pub(super) fn with<const N: usize>(
        self,
        enums: [EnumLabel; N],
        key: &[u8],
    ) -> SeriesSuffix<'_> {
        debug_assert_eq!(N, self.spec().labels.iter().filter(|label| label.is_enum()).count());
        let enums = std::array::from_fn(|at| enums.get(at).copied().unwrap_or_default());
        SeriesSuffix { family: self, enums, key }
    }
}

impl<'a> SeriesSuffix<'a> {
    #[inline]
    pub fn tag(self) -> u32 {
        u32::from_le_bytes([self.family as u8, self.enums[0] as u8, self.enums[1] as u8, 0])
    }

    pub fn labels(self) -> impl Iterator<Item = (Label, &'a [u8])> {
        let mut enums = self.enums.into_iter().map(|word| word.name().as_bytes());
        let mut texts = key::split(self.key);
        self.family.spec().labels.iter().map(move |label| {
            (*label, if label.is_enum() { enums.next() } else { texts.next() }.unwrap_or_default())
        })
    }
}

/// A row that has been looked up, and may not exist yet.
#[derive(Clone, Copy)]
pub(super) struct RowRef<'a> {
    key: &'a [u8],
    number: Option<u32>,
}

/// The events, victims, vetoes and new series that are counted between two turns of waiting readers.
const STEPS_IN_A_TURN: usize = 128;

/// The numbers of a series' row and suffix.
pub(super) type Place = (u32, u32);

/// The table, under a lock that readers may be waiting for. They cannot see staged changes.
pub trait Locked: DerefMut<Target = Table> {
    fn let_readers_in(&mut self);
}

pub(super) struct Tally<L> {
    pub table: L,
    pub now: Now,
    /// When the event being counted happened.
    time: Time,
    /// The same, in Unix seconds.
    second: u32,
    /// The event being counted, if it is to be the exemplar of its preemption counters.
    exemplar: Option<DecisionId>,
    /// Whether any of the event being counted went to `(other)`.
    has_folded: bool,
    steps: usize,
    pub scratch: Vec<u8>,
}

impl<L: Locked> Tally<L> {
    #[inline]
    pub fn row<'k>(&self, scope: Scope, key: &'k [u8]) -> RowRef<'k> {
        RowRef { key, number: self.table.find_row(scope, key) }
    }

    /// For schedulers and tenants, which are few.
    #[inline(always)]
    pub fn frequent_row<'k>(&mut self, scope: Scope, key: &'k [u8]) -> RowRef<'k> {
        RowRef { key, number: self.table.rows.find_frequent(scope as u32, key) }
    }

    /// Call it after each event, victim, veto and new series.
    #[inline(always)]
    pub fn end_step(&mut self) {
        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_IN_A_TURN) {
            self.table.let_readers_in();
        }
    }

    /// Adds to a counter.
    #[inline(always)]
    pub fn add(&mut self, row: &mut RowRef<'_>, suffix: SeriesSuffix<'_>, amount: f64) {
        match self.known(row, suffix).filter(|_| self.exemplar.is_none()) {
            Some(id) => self.table.staged.add(id, amount, self.second),
            None => self.add_slowly(row, suffix, amount),
        }
    }

    #[inline(always)]
    pub fn observe(
        &mut self,
        row: &mut RowRef<'_>,
        suffix: SeriesSuffix<'_>,
        value: f64,
        count: f64,
    ) {
        let Some(id) = self.known(row, suffix).or_else(|| self.place_new(row, suffix)) else {
            return;
        };
        let column = self.table.column(suffix.family);
        let (width, bucket) = (column.width(), column.bucket_of(value));
        let cells = self.table.staged.sum(id, width, self.second);
        cells[bucket] += count;
        cells[width - 1] += value * count;
    }

    #[inline(always)]
    fn known(&mut self, row: &RowRef<'_>, suffix: SeriesSuffix<'_>) -> Option<SeriesId> {
        let table = &mut *self.table;
        let place = (row.number?, table.suffixes.find_frequent(suffix.tag(), suffix.key)?);
        table.series_at(place)
    }

    /// For a series that is new or folded, or that is to have an exemplar.
    #[cold]
    fn add_slowly(&mut self, row: &mut RowRef<'_>, suffix: SeriesSuffix<'_>, amount: f64) {
        // The rest of an event that uses up the budget is counted the fast way.
        self.exemplar.take_if(|_| !self.table.exemplar_budget.has_some(self.now));
        let Some(id) = self.place_new(row, suffix) else { return };
        self.table.staged.add(id, amount, self.second);
        if let Some(preemption) = self.exemplar
            && suffix.family.spec().is_about_preemption()
            && self.table.exemplar_budget.take(self.now)
        {
            self.table
                .staged
                .exemplars
                .push((id, encode::exemplar(preemption, amount, self.now.wall)));
        }
    }

    #[cold]
    fn place_new(&mut self, row: &mut RowRef<'_>, suffix: SeriesSuffix<'_>) -> Option<SeriesId> {
        // One event can list enough new names to take seconds.
        self.end_step();
        let scope = suffix.family.spec().scope;
        // The row may have been made since it was looked up.
        row.number = row.number.or_else(|| self.table.find_row(scope, row.key));
        let (is_new_row, (place, is_folded)) = (row.number.is_none(), self.place(row.key, suffix)?);
        self.has_folded |= is_folded;
        if key::same(self.table.rows[place.0].key(), row.key) {
            row.number = Some(place.0);
        }
        // A job that gets its row while others are being folded may have been folded until now.
        if let (Scope::Job, Some(number)) = (scope, row.number)
            && (is_folded || is_new_row && self.table.may_have_folded_key(row.key))
        {
            self.note_folded(number);
        }
        self.table.series_at(place)
    }

    fn note_folded(&mut self, row: u32) {
        let Table { rows, statuses, staged, .. } = &mut *self.table;
        if statuses[row as usize].last_folded != self.now.steady.seconds() {
            let id = rows[row].data.series.any().map(SeriesId::to_bits);
            staged.folded.extend(id.filter(|id| staged.folded.last() != Some(id)));
        }
    }

    /// The status is the row's, and not a series', so that it stays right when series fold.
    #[inline(always)]
    pub fn note_attempt(&mut self, job: &RowRef<'_>, outcome: AttemptOutcome) {
        if let Some(id) = job.number.and_then(|row| self.table.rows[row].data.series.any()) {
            let attempt = Attempt { time: self.time, outcome };
            self.table.staged.attempts.push_attempt(id, attempt);
        }
    }
}

/// Adds events to the staged changes. Returns how many went to `(other)`, in whole or in part.
/// `preemption_id` is asked about each event in turn, and gives the id that a preemption will have
/// in the history.
pub fn count<'a>(
    table: impl Locked,
    events: &[(&'a Batch, &'a PackedEvent)],
    now: Now,
    mut preemption_id: impl FnMut(&'a Batch, &'a PackedEvent) -> Option<DecisionId>,
) -> usize {
    let mut tally = Tally {
        table,
        now,
        time: now.wall,
        second: 0,
        exemplar: None,
        has_folded: false,
        steps: 0,
        scratch: Vec::new(),
    };
    let (mut lookahead, mut folded) = (Lookahead::new(&tally.table, events), 0);
    for (batch, event) in events {
        let number = lookahead.next_job(&tally.table, batch, event);
        tally.time = now.date(event.time);
        tally.second = tally.time.seconds();
        tally.exemplar =
            preemption_id(batch, event).filter(|_| tally.table.exemplar_budget.has_some(now));
        tally.count(batch, event, &mut RowRef { key: batch.job_key(event), number });
        folded += usize::from(std::mem::take(&mut tally.has_folded));
        tally.end_step();
    }
    folded
}
