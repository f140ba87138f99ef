//! Adding to series. A [`Tally`] only stages its changes, and readers see them once they are
//! stored and applied. So a scrape never shows what a crash could take back.

use std::ops::DerefMut;

use super::encode;
use super::label::EnumLabel;
use super::table::{RowSeries, suffix_hash};
use super::{Attempt, AttemptOutcome, Family, JobStatus, Label, Scope, SeriesId, Table};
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

/// Changes that the store does not have yet. A series has one, however often it was added to.
#[derive(Default)]
pub(super) struct Staged {
    pub additions: Vec<StagedAddition>,
    pub deltas: Vec<f64>,
    pub born: Vec<SeriesId>,
    pub exemplars: Vec<(SeriesId, Box<[u8]>)>,
    /// By the number of the job's row.
    pub statuses: Vec<(u32, JobStatus)>,
}

pub(super) struct StagedAddition {
    pub id: SeriesId,
    /// Where its cells start in `deltas`.
    pub start: u32,
    /// When the latest of its events happened, in Unix seconds.
    pub last_event: u32,
}

impl Staged {
    #[inline(always)]
    fn cells(&mut self, entry: &mut RowSeries, width: usize, last_event: u32) -> &mut [f64] {
        let start = match self.additions.get_mut(entry.change as usize) {
            Some(addition) if addition.id == entry.id => {
                addition.last_event = addition.last_event.max(last_event);
                addition.start as usize
            }
            _ => {
                let start = self.deltas.len();
                entry.change = self.additions.len() as u32;
                self.additions.push(StagedAddition {
                    id: entry.id,
                    start: start as u32,
                    last_event,
                });
                // Most are counters, for which a call to fill memory costs more than all else here.
                match width {
                    1 => self.deltas.push(0.0),
                    _ => self.deltas.resize(start + width, 0.0),
                }
                start
            }
        };
        &mut self.deltas[start..start + width]
    }
}

/// Additions that are queued before they are made. Each misses the cache, and in a tight loop
/// those misses overlap.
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
    /// Lets in the readers that wait, if any.
    fn give_way(&mut self);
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
        // A pass that only reads brings them into the cache sooner than one that also writes.
        let series = queue.iter().filter_map(|addition| self.table.row_series(addition.place));
        std::hint::black_box(series.count());
        for addition in &queue {
            match self.table.staged_cells(addition.place, 1, addition.second) {
                Some(cells) => cells[0] += addition.amount,
                None => self.add_unmatched(addition),
            }
        }
        queue.clear();
        (self.queue, self.event, self.time) = (queue, event, time);
        self.table.give_way();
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
        if let Some(id) = self.table.row_series(place).map(|series| series.id)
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
        self.table.give_way();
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
        {
            self.table.staged_status(number).last_folded = self.now.steady.seconds();
        }
        Some(place)
    }

    /// The status is the row's, and not a series', so that it stays right when series fold.
    #[inline]
    pub fn note_attempt(&mut self, job: &RowRef<'_>, outcome: AttemptOutcome) {
        if let Some(row) = job.number {
            let attempt = Attempt { time: self.time, outcome };
            self.table.staged_status(row).note_attempt(attempt, self.now);
        }
    }
}

/// Adds events to the staged changes. Returns how many went to `(other)`, in whole or in part.
/// `preemption_id` is asked about each event in turn, and gives the id that a preemption will have
/// in the history.
pub fn count(
    table: impl Locked,
    batch: &Batch,
    events: &[&PackedEvent],
    now: Now,
    mut preemption_id: impl FnMut(&PackedEvent) -> Option<DecisionId>,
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
    // The jobs are looked up in a loop of their own, for the same reason as the queue.
    let job_keys = events.iter().map(|event| batch.names(event).job_key);
    tally
        .table
        .rows
        .prefetch(Scope::Job as u32, job_keys, |row| row.series.len() ^ row.staged_status as usize);
    let job_of = |event: &&PackedEvent| tally.row(Scope::Job, batch.names(event).job_key);
    let jobs: Vec<RowRef<'_>> = events.iter().map(job_of).collect();
    for (position, (event, mut job)) in events.iter().zip(jobs).enumerate() {
        (tally.event, tally.time) = (position, now.date(event.time));
        tally.exemplar = preemption_id(event).filter(|_| tally.table.exemplar_budget.has_some(now));
        tally.count(batch, event, &mut job);
    }
    tally.flush();
    tally.folded.iter().filter(|folded| **folded).count()
}

impl Table {
    #[inline(always)]
    fn staged_cells(
        &mut self,
        (row, suffix): Place,
        width: usize,
        second: u32,
    ) -> Option<&mut [f64]> {
        let in_row = &mut self.rows[row].data.series;
        let entry = in_row.find_mut(suffix_hash(suffix), |entry| entry.suffix == suffix)?;
        Some(self.staged.cells(entry, width, second))
    }

    #[inline]
    fn staged_status(&mut self, number: u32) -> &mut JobStatus {
        let (row, statuses) = (&mut self.rows[number].data, &mut self.staged.statuses);
        if statuses.get(row.staged_status as usize).is_none_or(|(staged, _)| *staged != number) {
            row.staged_status = statuses.len() as u32;
            statuses.push((number, row.status));
        }
        &mut statuses[row.staged_status as usize].1
    }

    /// Ends a commit. Series that it created and that were not stored go with it.
    pub fn clear_staged(&mut self) {
        while let Some(id) = self.staged.born.pop() {
            if self.series(id).is_none() {
                self.remove(id);
            }
        }
        self.staged.additions.clear();
        self.staged.deltas.clear();
        self.staged.statuses.clear();
        self.staged.exemplars.clear();
    }
}
