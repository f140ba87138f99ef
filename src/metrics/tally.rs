//! Adding to series. A [`Tally`] only stages its changes, and readers see them once they are
//! stored and applied. So a scrape never shows what a crash could take back.

use std::ops::DerefMut;

use super::encode;
use super::label::EnumLabel;
use super::{Attempt, AttemptOutcome, Family, Label, Scope, Table};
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
pub(super) struct RowRef<'a> {
    key: &'a [u8],
    number: Option<u32>,
}

/// Additions that are queued before they are made, which gives their series time to reach the cache.
const QUEUED: usize = 256;

/// An addition to a counter whose row and suffix exist, though perhaps not together.
struct Addition {
    place: Place,
    event: u32,
    second: u32,
    amount: f64,
}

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
    /// The event being counted, if it is to be the exemplar of its preemption counters.
    exemplar: Option<DecisionId>,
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

    /// Adds to a counter.
    #[inline(always)]
    pub fn add(&mut self, row: &mut RowRef<'_>, suffix: SeriesSuffix<'_>, amount: f64) {
        if let Some(preemption) = self.exemplar {
            return self.add_with_exemplar(row, suffix, amount, preemption);
        }
        let Some(place) = self.known(row, suffix) else {
            return self.add_to_new(row, suffix, amount);
        };
        let (event, second) = (self.event as u32, self.time.seconds());
        self.table.rows[place.0].data.series.prefetch(place.1);
        self.queue.push(Addition { place, event, second, amount });
        if self.queue.len() == QUEUED {
            self.flush();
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
        let column = self.table.column(suffix.family);
        let (width, bucket) = (column.width(), column.bucket_of(value));
        let second = self.time.seconds();
        let add_at = |table: &mut Table, place| {
            let cells = table.staged_cells(place, width, second)?;
            cells[bucket] += count;
            cells[width - 1] += value * count;
            Some(())
        };
        if self.known(row, suffix).and_then(|place| add_at(&mut self.table, place)).is_none()
            && let Some(place) = self.place_new(row, suffix)
        {
            add_at(&mut self.table, place);
        }
    }

    #[inline(always)]
    fn known(&self, row: &RowRef<'_>, suffix: SeriesSuffix<'_>) -> Option<Place> {
        Some((row.number?, self.table.suffixes.find(suffix.tag(), suffix.key)?))
    }

    #[inline(never)]
    fn flush(&mut self) {
        let (mut queue, event, time) = (std::mem::take(&mut self.queue), self.event, self.time);
        for addition in &queue {
            match self.table.staged_cells(addition.place, 1, addition.second) {
                Some(cells) => cells[0] += addition.amount,
                None => self.add_unmatched(addition),
            }
        }
        queue.clear();
        (self.queue, self.event, self.time) = (queue, event, time);
        self.table.let_readers_in();
    }

    #[cold]
    fn add_unmatched(&mut self, addition: &Addition) {
        let Addition { place: (row, suffix), event, second, amount } = *addition;
        let (row_key, suffix) = (self.table.rows[row].key(), self.table.suffix(suffix));
        let keys = [row_key, suffix.key].concat();
        let (key, suffix_key) = keys.split_at(row_key.len());
        let suffix = SeriesSuffix { family: suffix.family, enums: suffix.enums, key: suffix_key };
        (self.event, self.time) = (event as usize, Time::from_seconds(second));
        self.add_to_new(&mut RowRef { key, number: Some(row) }, suffix, amount);
    }

    #[cold]
    fn add_to_new(&mut self, row: &mut RowRef<'_>, suffix: SeriesSuffix<'_>, amount: f64) {
        let place = self.place_new(row, suffix);
        let cells = place.and_then(|place| self.table.staged_cells(place, 1, self.time.seconds()));
        cells.into_iter().for_each(|cells| cells[0] += amount);
    }

    #[cold]
    fn add_with_exemplar(
        &mut self,
        row: &mut RowRef<'_>,
        suffix: SeriesSuffix<'_>,
        amount: f64,
        preemption: DecisionId,
    ) {
        // The rest of an event that uses up the budget is counted the fast way.
        self.exemplar.take_if(|_| !self.table.exemplar_budget.has_some(self.now));
        let Some(place) = self.place_new(row, suffix) else { return };
        let cells = self.table.staged_cells(place, 1, self.time.seconds());
        cells.into_iter().for_each(|cells| cells[0] += amount);
        if let Some(id) = self.table.series_at(place)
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
    fn place_new(&mut self, row: &mut RowRef<'_>, suffix: SeriesSuffix<'_>) -> Option<Place> {
        // One event can list enough new names to take seconds.
        self.table.let_readers_in();
        let (place, is_folded) = self.place(row.key, suffix)?;
        self.folded[self.event] |= is_folded;
        let (scope, is_new_row) = (suffix.family.spec().scope, row.number.is_none());
        row.number = match is_folded {
            true => row.number.or_else(|| self.table.find_row(scope, row.key)),
            false => Some(place.0),
        };
        // A job that gets its row while others are being folded may have been folded until now.
        if let (Scope::Job, Some(number)) = (scope, row.number)
            && (is_folded || is_new_row && self.table.may_have_folded_key(row.key))
            && let Some(status) = self.table.staged_status(number)
        {
            status.last_folded = self.now.steady.seconds();
        }
        Some(place)
    }

    /// The status is the row's, and not a series', so that it stays right when series fold.
    #[inline]
    pub fn note_attempt(&mut self, job: &RowRef<'_>, outcome: AttemptOutcome) {
        if let Some(status) = job.number.and_then(|row| self.table.staged_status(row)) {
            status.note_attempt(Attempt { time: self.time, outcome }, self.now);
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
    let (queue, folded) =
        (Vec::with_capacity(QUEUED.min(4 * events.len())), vec![false; events.len()]);
    let mut tally = Tally {
        table,
        now,
        time: now.wall,
        exemplar: None,
        queue,
        event: 0,
        folded,
        scratch: Vec::new(),
    };
    let guess = |(batch, event): &(&Batch, &PackedEvent)| {
        tally.table.rows.guess(Scope::Job as u32, batch.job_key(event))
    };
    let guesses: Vec<Option<u32>> = events.iter().map(guess).collect();
    for (position, (batch, event)) in events.iter().enumerate() {
        let (rows, key) = (&tally.table.rows, batch.job_key(event));
        rows.prefetch(&guesses[position..]);
        let number = guesses[position].and_then(|row| rows.confirm(row, Scope::Job as u32, key));
        (tally.event, tally.time) = (position, now.date(event.time));
        tally.exemplar =
            preemption_id(batch, event).filter(|_| tally.table.exemplar_budget.has_some(now));
        tally.count(batch, event, &mut RowRef { key, number });
    }
    tally.flush();
    tally.folded.iter().filter(|folded| **folded).count()
}
