//! The table's side of storage: series as they are saved, and putting them back.
//!
//! What comes back is checked, so that no content of a store can break the table's invariants.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::column::Series;
use super::label::Word;
use super::room::Pool;
use super::tally::Detail;
use super::{Bounds, Buckets, Family, SeriesId, Table};
use crate::event::Keyword;
use crate::key;
use crate::time::Time;

/// A series, but for its row's labels.
#[derive(Debug, Serialize, Deserialize)]
pub struct SavedSeries<'a> {
    pub id: u32,
    serial: u64,
    words: [&'a str; 2],
    #[serde(with = "serde_bytes")]
    detail_key: &'a [u8],
    overflow: bool,
    created: u32,
    /// Seconds from `created` to the last addition.
    lived: i64,
    cells: Cow<'a, [f64]>,
}

/// Saved data that no table could have written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mismatch(pub &'static str);

fn ensure(holds: bool, otherwise: &'static str) -> Result<(), Mismatch> {
    holds.then_some(()).ok_or(Mismatch(otherwise))
}

fn is_key_of(key: &[u8], labels: usize) -> bool {
    let has_length = if labels == 0 { key.is_empty() } else { key::split(key).count() == labels };
    has_length && key::split(key).all(|name| str::from_utf8(name).is_ok())
}

fn is_amount(value: f64) -> bool {
    (0.0..1e100).contains(&value)
}

impl Table {
    /// The key of a series' row, and the rest of it, with its published values.
    pub fn save(&self, id: SeriesId) -> (&[u8], SavedSeries<'_>) {
        let column = &self.columns[id.column()];
        let series = column.series[id.slot()];
        let detail = self.detail(series.detail);
        let saved = SavedSeries {
            id: id.to_bits(),
            serial: series.serial,
            words: detail.words.map(Word::name),
            detail_key: detail.key,
            overflow: series.overflow,
            created: series.created,
            lived: i64::from(column.touched[id.slot()]) - i64::from(series.created),
            cells: column.cells(id.slot()).into(),
        };
        (self.rows[series.row].key(), saved)
    }

    /// Replaces whatever is in the series' slot.
    pub fn restore(
        &mut self,
        id: SeriesId,
        row_key: &[u8],
        saved: &SavedSeries<'_>,
    ) -> Result<(), Mismatch> {
        let (family, spec) = (id.family(), id.family().spec());
        let [Some(first), Some(second)] = saved.words.map(Word::parse) else {
            return Err(Mismatch("a series has an unknown label value"));
        };
        let detail = Detail { family, words: [first, second], key: saved.detail_key };
        let closed = spec.labels.iter().filter(|label| label.is_closed()).count();
        let has_labels = is_key_of(row_key, spec.scope.labels().len())
            && is_key_of(detail.key, spec.labels.len() - closed)
            && (0..2).all(|at| (at < closed) == (detail.words[at] != Word::Unused));
        ensure(has_labels, "a series has the wrong labels")?;
        let has_cells = saved.cells.len() == self.column(family).width();
        ensure(has_cells && saved.cells.iter().copied().all(is_amount), "a series has bad values")?;
        ensure(saved.serial < 1 << 63, "a series has a bad serial")?;

        self.remove(id);
        ensure(self.find(row_key, detail).is_none(), "a series is there twice")?;
        let SavedSeries { serial, created, overflow, lived, .. } = *saved;
        self.insert(id, row_key, detail, Series { serial, created, overflow, row: 0, detail: 0 });
        let column = &mut self.columns[id.column()];
        column.cells_mut(id.slot()).copy_from_slice(&saved.cells);
        column.touched[id.slot()] = created.wrapping_add(lived as u32);
        self.next_serial = self.next_serial.max(serial + 1);
        Ok(())
    }

    /// Adds to one cell. A series that is not there yet is skipped: it is saved whole later on.
    #[inline]
    pub fn restore_addition(
        &mut self,
        id: SeriesId,
        cell: usize,
        delta: f64,
        at: Time,
    ) -> Result<(), Mismatch> {
        let column = &mut self.columns[id.column()];
        ensure(cell < column.width() && is_amount(delta), "an addition is out of range")?;
        if column.get(id.slot()).is_some() {
            column.cells_mut(id.slot())[cell] += delta;
            column.touched[id.slot()] = at.seconds();
        }
        Ok(())
    }

    pub fn restore_bounds(&mut self, family: Family, bounds: &[f64]) -> Result<(), Mismatch> {
        if family.spec().is_histogram() {
            let bounds = Bounds::try_from(bounds.to_vec())
                .map_err(|_| Mismatch("a histogram has bad buckets"))?;
            self.set_bounds(family, &bounds.0);
        }
        Ok(())
    }

    /// Makes the restored table ready for use, with the buckets that are configured now.
    pub fn finish_restore(&mut self, buckets: &Buckets) -> Result<(), Mismatch> {
        for family in Family::ALL {
            self.set_bounds(*family, buckets.of(*family));
            self.columns[*family as usize].find_vacant_slots();
        }
        // The newest series may have expired, and their serials must not come round again.
        self.next_serial = self.next_serial.max(self.holds.shown_below());
        self.published_below = self.next_serial;
        ensure(self.next_serial <= 1 << 63, "a hold has a bad serial")
    }

    fn set_bounds(&mut self, family: Family, bounds: &[f64]) {
        let column = self.column(family);
        if column.bounds != bounds {
            let slots = (0..column.series.len()).filter(|slot| column.get(*slot).is_some());
            let ids: Vec<SeriesId> = slots.map(|slot| SeriesId::new(family, slot)).collect();
            ids.iter().for_each(|id| self.account(*id, Pool::give_back));
            self.columns[family as usize].set_bounds(bounds);
            ids.iter().for_each(|id| self.account(*id, Pool::take));
        }
    }
}
