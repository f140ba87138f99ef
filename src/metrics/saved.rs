//! The table's side of storage: the changes that the journal holds, and applying them.
//!
//! Each change is checked, so that no content of a store can break the table's invariants.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::column::{Column, Series, Target};
use super::label::EnumLabel;
use super::packed::{self, Addition, Packer};
use super::prefetch::{Delay, prefetch};
use super::quota::Quota;
use super::tally::SeriesSuffix;
use super::{Activity, Bounds, Buckets, Family, HoldStart, JobStatus, RowView, SeriesId, Table};
use crate::key;
use crate::time::Now;

#[derive(Debug, Serialize, Deserialize)]
pub enum TableChange<'a> {
    /// The names and bounds of the families, in the order that later series ids number them. One
    /// with no name is passed over, with its series.
    Catalogue(#[serde(borrow)] Vec<(&'a str, Cow<'a, [f64]>)>),
    /// Some or all series of one row, each of which replaces whatever is in its slot.
    Series {
        #[serde(with = "serde_bytes")]
        row_key: &'a [u8],
        status: JobStatus,
        series: Vec<SavedSeries<'a>>,
    },
    /// As [`packed`] describes them.
    Additions(#[serde(with = "serde_bytes")] &'a [u8]),
    Attempts(#[serde(with = "serde_bytes")] &'a [u8]),
    Expired(Vec<u32>),
    HoldStarted(HoldStart),
    /// Series with a lower serial are no longer held.
    Released(u64),
    /// Each of these series belongs to a job that had an event counted under `(other)`.
    Folded(Cow<'a, [u32]>),
}

/// A series, but for its row's labels.
#[derive(Debug, Serialize, Deserialize)]
pub struct SavedSeries<'a> {
    pub id: u32,
    pub serial: u64,
    pub enums: [&'a str; 2],
    #[serde(with = "serde_bytes")]
    pub suffix_key: &'a [u8],
    pub overflow: bool,
    pub created: u32,
    pub activity: Activity,
    pub cells: Cow<'a, [f64]>,
}

/// Why a stored change cannot be applied.
#[derive(Debug, thiserror::Error)]
pub enum BadChange {
    #[error("{0}")]
    Damaged(&'static str),
    #[error("it has the metric {0:?}")]
    UnknownFamily(String),
}

/// The families in the order that stored series ids number them, which is that of the version that
/// wrote them.
#[derive(Default)]
pub(super) struct StoredFamilies(Vec<StoredFamily>);

enum StoredFamily {
    Known(Family),
    PassedOver,
    /// An obstacle only if it has a series.
    Unknown(Box<str>),
}

impl StoredFamilies {
    /// `None` for a series that is passed over.
    #[inline(always)]
    fn id(&self, bits: u32) -> Result<Option<SeriesId>, BadChange> {
        let (slot, family) = SeriesId::split_bits(bits);
        match self.0.get(family) {
            Some(StoredFamily::Known(family)) => Ok(Some(SeriesId::new(*family, slot))),
            Some(StoredFamily::PassedOver) => Ok(None),
            Some(StoredFamily::Unknown(name)) => Err(BadChange::UnknownFamily(name.to_string())),
            None => Err(BadChange::Damaged("a series has no family")),
        }
    }
}

#[inline]
fn ensure(holds: bool, otherwise: &'static str) -> Result<(), BadChange> {
    if holds { Ok(()) } else { Err(BadChange::Damaged(otherwise)) }
}

fn is_amount(value: f64) -> bool {
    (0.0..1e100).contains(&value)
}

/// Writing.
impl Table {
    pub fn catalogue(&self) -> TableChange<'_> {
        let entry = |family: &Family| (family.spec().name, self.bounds(*family).into());
        TableChange::Catalogue(Family::ALL.iter().map(entry).collect())
    }

    pub fn save_holds(&self) -> impl Iterator<Item = TableChange<'_>> {
        let running = self.holds.running().map(TableChange::HoldStarted);
        [TableChange::Released(self.holds.released_below())].into_iter().chain(running)
    }

    pub fn save_row(&self, row: RowView<'_>) -> TableChange<'_> {
        self.save_series(&row.series().map(|series| series.id()).collect::<Vec<_>>())
    }

    /// The new series first, then what is added to them and to the others.
    pub fn save_staged(&self, mut write: impl FnMut(TableChange<'_>)) {
        let staged = &self.staged;
        for born in staged.born.chunk_by(|a, b| self.slot(*a).row == self.slot(*b).row) {
            write(self.save_series(born));
        }
        let mut sums = Packer::with_capacity(14 * staged.sums.len());
        for (id, sum) in &staged.sums {
            let deltas = &staged.deltas[sum.start as usize..][..self.columns[id.column()].width()];
            sums.push_addition(*id, deltas, sum.last_event);
        }
        for additions in [&staged.additions, &sums] {
            if !additions.bytes.is_empty() {
                write(TableChange::Additions(&additions.bytes));
            }
        }
        if !staged.attempts.bytes.is_empty() {
            write(TableChange::Attempts(&staged.attempts.bytes));
        }
        if !staged.folded.is_empty() {
            write(TableChange::Folded(staged.folded.as_slice().into()));
        }
        // With no hold, scrapers read true values at once. A later hold must not take them back.
        if self.holds.is_off() && self.next_serial > self.holds.released_below() {
            write(TableChange::Released(self.next_serial));
        }
    }

    fn slot(&self, id: SeriesId) -> &Series {
        &self.columns[id.column()].series[id.slot()]
    }

    /// One or more series of one row, with their published values.
    fn save_series(&self, ids: &[SeriesId]) -> TableChange<'_> {
        let saved = |id: &SeriesId| {
            let (column, series) = (&self.columns[id.column()], self.slot(*id));
            let suffix = self.suffix(series.suffix);
            SavedSeries {
                id: id.to_bits(),
                serial: series.serial,
                enums: suffix.enums.map(EnumLabel::name),
                suffix_key: suffix.key,
                overflow: series.overflow,
                created: series.created,
                activity: column.activity(id.slot()),
                cells: column.cells(id.slot()).into(),
            }
        };
        let row = self.slot(ids[0]).row;
        let series = ids.iter().map(saved).collect();
        let (row_key, status) = (self.rows[row].key(), self.statuses[row as usize]);
        TableChange::Series { row_key, status, series }
    }
}

/// Applying. A change to a series that is not there is skipped: a checkpoint saves it whole later.
impl Table {
    pub fn apply(&mut self, change: TableChange<'_>, now: Now) -> Result<(), BadChange> {
        match change {
            TableChange::Catalogue(families) => self.set_catalogue(&families)?,
            TableChange::Series { row_key, status, series } => {
                for saved in &series {
                    if let Some(id) = self.stored_families.id(saved.id)? {
                        self.put_series(id, row_key, saved)?;
                        self.set_status(id, status);
                    }
                }
            }
            TableChange::Additions(additions) => {
                self.add_all(additions, now)?;
                self.publish_exemplars();
            }
            TableChange::Attempts(attempts) => self.note_attempts(attempts, now)?,
            TableChange::Folded(ids) => {
                for id in &*ids {
                    if let Some(status) =
                        self.stored_families.id(*id)?.and_then(|id| self.status_of(id))
                    {
                        status.last_folded = now.steady.seconds();
                    }
                }
            }
            TableChange::Expired(ids) => {
                for id in ids {
                    self.stored_families.id(id)?.into_iter().for_each(|id| self.remove(id));
                }
            }
            TableChange::HoldStarted(start) => self.holds.start(start),
            TableChange::Released(below) => self.holds.release(below, now.steady),
        }
        Ok(())
    }

    fn set_catalogue(&mut self, families: &[(&str, Cow<'_, [f64]>)]) -> Result<(), BadChange> {
        self.stored_families.0.clear();
        for (name, bounds) in families {
            let family = Family::named(name);
            if let Some(histogram) = family.filter(|family| family.spec().is_histogram()) {
                let bounds = Bounds::try_from(bounds.to_vec())
                    .map_err(|_| BadChange::Damaged("a histogram has bad buckets"))?;
                self.set_bounds(histogram, &bounds.0);
            }
            self.stored_families.0.push(match family {
                Some(family) => StoredFamily::Known(family),
                None if name.is_empty() => StoredFamily::PassedOver,
                None => StoredFamily::Unknown((*name).into()),
            });
        }
        Ok(())
    }

    fn put_series(
        &mut self,
        id: SeriesId,
        row_key: &[u8],
        saved: &SavedSeries<'_>,
    ) -> Result<(), BadChange> {
        let column = &self.columns[id.column()];
        let has_cells = saved.cells.len() == column.width();
        ensure(has_cells && saved.cells.iter().copied().all(is_amount), "a series has bad values")?;
        ensure(saved.serial < 1 << 63, "a series has a bad serial")?;
        // It is there already if it was staged, or if a checkpoint repeats it.
        if column.get(id.slot()).is_none_or(|series| series.serial != saved.serial) {
            self.replace_series(id, row_key, saved)?;
        }
        let column = &mut self.columns[id.column()];
        column.cells_mut(id.slot()).copy_from_slice(&saved.cells);
        column.set_activity(id.slot(), saved.activity);
        self.published_below = self.published_below.max(saved.serial + 1);
        Ok(())
    }

    fn replace_series(
        &mut self,
        id: SeriesId,
        row_key: &[u8],
        saved: &SavedSeries<'_>,
    ) -> Result<(), BadChange> {
        let (family, spec) = (id.family(), id.family().spec());
        let [Ok(first), Ok(second)] = saved.enums.map(str::parse) else {
            return Err(BadChange::Damaged("a series has an unknown label value"));
        };
        let suffix = SeriesSuffix { family, enums: [first, second], key: saved.suffix_key };
        let enums = spec.labels.iter().filter(|label| label.is_enum()).count();
        let has_labels = key::is_of(row_key, spec.scope.labels().len())
            && key::is_of(suffix.key, spec.labels.len() - enums)
            && (0..2).all(|at| (at < enums) == (suffix.enums[at] != EnumLabel::Unused));
        ensure(has_labels, "a series has the wrong labels")?;

        self.remove(id);
        ensure(self.find(row_key, suffix).is_none(), "a series is there twice")?;
        let SavedSeries { serial, created, overflow, .. } = *saved;
        self.insert(id, row_key, suffix, Series { serial, created, overflow, row: 0, suffix: 0 });
        Ok(())
    }

    #[inline(never)]
    fn add_all(&mut self, packed: &[u8], now: Now) -> Result<(), BadChange> {
        let columns = Vec::from_iter(self.columns.iter_mut().map(Column::targets));
        let by_stored_family = Vec::from_iter(self.stored_families.0.iter().map(|it| match it {
            StoredFamily::Known(family) => Some(columns[*family as usize]),
            _ => None,
        }));
        let commit = Activity { touched: now.steady.seconds(), last_event: now.wall.seconds() };
        let add = |(target, delta, second): (Target<'_>, _, _)| target.add(delta, second, commit);
        let mut waiting = Delay::default();
        packed::unpack_additions(
            packed,
            commit.last_event,
            #[inline(always)]
            |Addition { id, cell, delta, second }| {
                let (slot, family) = SeriesId::split_bits(id);
                let Some(Some(column)) = by_stored_family.get(family) else {
                    return self.stored_families.id(id).map(drop);
                };
                ensure(cell < column.width && is_amount(delta), "an addition is out of range")?;
                if let Some(target) = column.get(slot, cell) {
                    waiting.push((target, delta, second)).into_iter().for_each(add);
                }
                Ok(())
            },
        )?;
        waiting.finish().for_each(add);
        Ok(())
    }

    #[inline(never)]
    fn note_attempts(&mut self, packed: &[u8], now: Now) -> Result<(), BadChange> {
        let note = |table: &mut Table, (id, attempt)| {
            table.status_of(id).into_iter().for_each(|status| status.note_attempt(attempt, now));
        };
        let mut waiting = Delay::default();
        packed::unpack_attempts(packed, |id, attempt| {
            let Some(id) = self.stored_families.id(id)? else { return Ok(()) };
            prefetch(&self.columns[id.column()].series, id.slot());
            waiting.push((id, attempt)).into_iter().for_each(|due| note(self, due));
            Ok(())
        })?;
        waiting.finish().for_each(|due| note(self, due));
        Ok(())
    }

    /// Sets the status of the job that this series belongs to.
    pub fn set_status(&mut self, id: SeriesId, status: JobStatus) {
        self.status_of(id).into_iter().for_each(|old| *old = status);
    }

    #[inline(always)]
    fn status_of(&mut self, id: SeriesId) -> Option<&mut JobStatus> {
        let row = self.columns[id.column()].get(id.slot())?.row;
        self.statuses.get_mut(row as usize)
    }

    /// Makes the replayed table ready for use, with the buckets that are configured now.
    pub fn finish_replay(&mut self, buckets: &Buckets, now: Now) -> Result<(), BadChange> {
        for family in Family::ALL {
            self.set_bounds(*family, buckets.of(*family));
            self.columns[*family as usize].finish_replay(now.steady.seconds());
        }
        self.stored_families.0 = Family::ALL.iter().copied().map(StoredFamily::Known).collect();
        // The newest series may have expired, and their serials must not come round again.
        self.published_below = self.published_below.max(self.holds.shown_below());
        self.next_serial = self.published_below;
        self.holds.restart(now.steady);
        ensure(self.next_serial <= 1 << 63, "a hold has a bad serial")
    }

    fn set_bounds(&mut self, family: Family, bounds: &[f64]) {
        let column = self.column(family);
        if column.bounds != bounds {
            let slots = (0..column.series.len()).filter(|slot| column.get(*slot).is_some());
            let ids: Vec<SeriesId> = slots.map(|slot| SeriesId::new(family, slot)).collect();
            ids.iter().for_each(|id| self.account(*id, Quota::give_back));
            self.columns[family as usize].set_bounds(bounds);
            ids.iter().for_each(|id| self.account(*id, Quota::take));
        }
    }
}
