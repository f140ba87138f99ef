//! All series, found by their labels.
//!
//! A series' labels come in two parts, each kept once: its *row* (the job, say) and its *suffix*
//! (the family and the rest of the labels). One lookup of a row serves all that an event adds.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::column::{Column, Series};
use super::exemplars::ExemplarBudget;
use super::interner::Interner;
use super::label::EnumLabel;
use super::quota::{self, Quota, SeriesCost};
use super::row::Row;
use super::saved::StoredFamilies;
use super::staged::Staged;
use super::tally::SeriesSuffix;
use super::{Family, Holds, JobStatus, Label, Scope, SeriesId};
use crate::key;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_series: usize,
    /// Zero means never.
    pub job_ttl: Duration,
    /// Zero means off.
    pub hold: Duration,
}

/// Additions wait in `staged`, unseen by readers, until the store has them.
pub struct Table {
    pub(super) limits: Limits,
    pub(super) rows: Interner<Row>,
    /// By row. They are kept apart, so that a row fits in one cache line.
    pub(super) statuses: Vec<JobStatus>,
    pub(super) suffixes: Interner<SuffixUse>,
    pub(super) columns: Vec<Column>,
    pub(super) staged: Staged,
    pub(super) exemplar_budget: ExemplarBudget,
    pub holds: Holds,
    pub(super) next_serial: u64,
    /// Series from this serial on are not stored yet, and readers skip them.
    pub(super) published_below: u64,
    pub(super) regular: Quota,
    pub(super) overflow: Quota,
    pub(super) stored_families: StoredFamilies,
    /// The values in use of each label, by hash. Their number shows which label is growing.
    values: HashMap<Label, HashMap<u64, usize>>,
    hasher: RandomState,
}

#[derive(Default)]
pub(super) struct SuffixUse {
    pub family: Family,
    pub enums: [EnumLabel; 2],
    series: u32,
}

impl Table {
    pub fn new(limits: Limits) -> Table {
        Table {
            limits,
            rows: Interner::default(),
            statuses: Vec::new(),
            suffixes: Interner::default(),
            columns: Family::ALL.iter().map(|family| Column::new(family.spec().buckets)).collect(),
            staged: Staged::default(),
            exemplar_budget: ExemplarBudget::default(),
            holds: Holds::new(limits.hold),
            next_serial: 0,
            published_below: 0,
            regular: Quota::default(),
            overflow: Quota::default(),
            stored_families: StoredFamilies::default(),
            values: HashMap::default(),
            hasher: RandomState::default(),
        }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The lines of scheduler metrics in a scrape.
    pub fn lines(&self) -> usize {
        self.regular.lines + self.overflow.lines
    }

    pub fn overflow_lines(&self) -> usize {
        self.overflow.lines
    }

    /// The serial after that of the newest series that readers see.
    pub fn published_below(&self) -> u64 {
        self.published_below
    }

    /// The lines that scrapers read as 0 for now.
    pub fn held_lines(&self) -> usize {
        let held = self.holds.held_from()..self.published_below;
        let lines = |column: &Column| {
            column.lines()
                * column.series.iter().filter(|series| held.contains(&series.serial)).count()
        };
        match held.is_empty() {
            true => 0,
            false => Family::ALL.iter().copied().map(|family| lines(self.column(family))).sum(),
        }
    }

    #[inline]
    pub(super) fn column(&self, family: Family) -> &Column {
        &self.columns[family as usize]
    }

    #[inline]
    pub(super) fn find_row(&self, scope: Scope, key: &[u8]) -> Option<u32> {
        self.rows.find(scope as u32, key)
    }

    /// The row's and the suffix's numbers, if they make a series.
    pub(super) fn find(&self, row_key: &[u8], suffix: SeriesSuffix<'_>) -> Option<(u32, u32)> {
        let row = self.find_row(suffix.family.spec().scope, row_key)?;
        let suffix_number = self.suffixes.find(suffix.tag(), suffix.key)?;
        self.series_at((row, suffix_number)).map(|_| (row, suffix_number))
    }

    #[inline(always)]
    pub(super) fn series_at(&self, (row, suffix): (u32, u32)) -> Option<SeriesId> {
        self.rows[row].data.series.get(suffix)
    }

    pub(super) fn distinct_values(&self, label: Label) -> usize {
        self.values.get(&label).map_or(0, HashMap::len)
    }

    pub(super) fn cost(&self, family: Family, row_key: &[u8], suffix_key: &[u8]) -> SeriesCost {
        let spec = family.spec();
        SeriesCost {
            lines: self.column(family).lines(),
            name_bytes: row_key.len() + suffix_key.len(),
            tenant: self.hasher.hash_one(key::split(row_key).nth(1)),
            is_preemption: spec.is_about_preemption(),
        }
    }

    pub(super) fn quota(&mut self, overflow: bool) -> &mut Quota {
        if overflow { &mut self.overflow } else { &mut self.regular }
    }

    /// Takes or gives back the room of a series that is in its column.
    pub(super) fn account(&mut self, id: SeriesId, change: fn(&mut Quota, SeriesCost)) {
        let series = self.columns[id.column()].series[id.slot()];
        let cost =
            self.cost(id.family(), self.rows[series.row].key(), self.suffixes[series.suffix].key());
        change(self.quota(series.overflow), cost);
    }

    /// Adds a series whose labels are new, to a vacant slot. Fills in its `row` and `suffix`.
    pub(super) fn insert(
        &mut self,
        id: SeriesId,
        row_key: &[u8],
        suffix: SeriesSuffix<'_>,
        mut series: Series,
    ) -> Series {
        series.row = self.intern_row(suffix.family.spec().scope, row_key);
        series.suffix = self.intern_suffix(suffix);
        self.suffixes[series.suffix].data.series += 1;
        self.rows[series.row].data.series.insert(series.suffix, id);
        self.columns[id.column()].put(id.slot(), series);
        self.account(id, Quota::take);
        series
    }

    /// Does nothing if there is no such series.
    pub(super) fn remove(&mut self, id: SeriesId) {
        if self.columns[id.column()].get(id.slot()).is_none() {
            return;
        }
        self.account(id, Quota::give_back);
        let series = self.columns[id.column()].take(id.slot());
        let spec = id.family().spec();
        let in_row = &mut self.rows[series.row].data.series;
        in_row.remove(series.suffix);
        if in_row.is_empty() {
            let row = self.rows.remove(series.row);
            self.note_values(spec.scope.labels().iter().copied(), row.key(), false);
        }
        self.suffixes[series.suffix].data.series -= 1;
        if self.suffixes[series.suffix].data.series == 0 {
            let suffix = self.suffixes.remove(series.suffix);
            self.note_values(spec.free_labels(), suffix.key(), false);
        }
    }

    fn intern_row(&mut self, scope: Scope, key: &[u8]) -> u32 {
        self.find_row(scope, key).unwrap_or_else(|| {
            self.note_values(scope.labels().iter().copied(), key, true);
            let labels = scope.labels().iter().copied().zip(key::split(key));
            let row = self.rows.insert(scope as u32, key, labels, Row { scope, ..Row::default() });
            self.statuses.resize(self.rows.slots().len(), JobStatus::default());
            self.statuses[row as usize] = JobStatus::default();
            row
        })
    }

    fn intern_suffix(&mut self, suffix: SeriesSuffix<'_>) -> u32 {
        self.suffixes.find(suffix.tag(), suffix.key).unwrap_or_else(|| {
            self.note_values(suffix.family.spec().free_labels(), suffix.key, true);
            let data = SuffixUse { family: suffix.family, enums: suffix.enums, series: 0 };
            self.suffixes.insert(suffix.tag(), suffix.key, suffix.labels(), data)
        })
    }

    pub(super) fn suffix(&self, number: u32) -> SeriesSuffix<'_> {
        let name = &self.suffixes[number];
        SeriesSuffix { family: name.data.family, enums: name.data.enums, key: name.key() }
    }

    fn note_values(&mut self, labels: impl Iterator<Item = Label>, key: &[u8], in_use: bool) {
        // The job's name folds first whatever grows, so its values need no counting.
        for (label, value) in
            labels.zip(key::split(key)).filter(|(label, _)| *label != Label::JobName)
        {
            let (values, hash) =
                (self.values.entry(label).or_default(), self.hasher.hash_one(value));
            if in_use {
                *values.entry(hash).or_default() += 1
            } else {
                quota::subtract(values, hash, 1)
            }
        }
    }
}
