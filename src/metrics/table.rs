//! All series, found by their labels.
//!
//! A series' labels come in two parts, each kept once: its *row* (the job, say) and its *detail*
//! (the family and the rest of the labels). One lookup of a row serves all that an event adds.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::column::{Column, Series};
use super::label::Word;
use super::names::Names;
use super::room::{self, Claim, Pool};
use super::tally::{Detail, Pending};
use super::{Family, Holds, Label, Scope, SeriesId};
use crate::key;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_series: usize,
    /// Zero means never.
    pub job_ttl: Duration,
    /// Zero means off.
    pub hold: Duration,
}

/// Additions wait in `pending`, unseen by readers, until the store has them.
pub struct Table {
    pub(super) limits: Limits,
    pub(super) rows: Names<Row>,
    pub(super) details: Names<DetailUse>,
    pub(super) columns: Vec<Column>,
    pub(super) pending: Pending,
    pub holds: Holds,
    pub(super) next_serial: u64,
    /// Series from this serial on are not stored yet, and readers skip them.
    pub(super) published_below: u64,
    pub(super) regular: Pool,
    pub(super) overflow: Pool,
    pub(super) pairs: Pool,
    /// The values in use of each label, by hash. Their number shows which label is growing.
    values: HashMap<Label, HashMap<u64, usize>>,
    hasher: RandomState,
}

#[derive(Default)]
pub(super) struct Row {
    pub scope: Scope,
    pub members: HashTable<Member>,
    /// When it last had an event that went to `(other)` instead, in Unix seconds.
    pub last_folded: u32,
}

/// A series, as its row knows it.
pub(super) struct Member {
    pub detail: u32,
    pub id: SeriesId,
    /// Where its pending change is, if it has one. Stale otherwise.
    pub change: u32,
}

#[derive(Default)]
pub(super) struct DetailUse {
    pub family: Family,
    pub words: [Word; 2],
    series: u32,
}

/// Details are numbered by the table, so this hash need only spread them.
#[inline]
pub(super) fn member_hash(detail: u32) -> u64 {
    u64::from(detail).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Table {
    pub fn new(limits: Limits) -> Table {
        Table {
            limits,
            rows: Names::default(),
            details: Names::default(),
            columns: Family::ALL.iter().map(|family| Column::new(family.spec().buckets)).collect(),
            pending: Pending::default(),
            holds: Holds::new(limits.hold),
            next_serial: 0,
            published_below: 0,
            regular: Pool::default(),
            overflow: Pool::default(),
            pairs: Pool::default(),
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
            false => Family::exposed().map(|family| lines(self.column(family))).sum(),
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

    /// The row's and the detail's numbers, if they make a series.
    pub(super) fn find(&self, row_key: &[u8], detail: Detail<'_>) -> Option<(u32, u32)> {
        let detail_number = self.details.find(detail.tag(), detail.key)?;
        let row = self.find_row(detail.family.spec().scope, row_key)?;
        self.member((row, detail_number)).map(|_| (row, detail_number))
    }

    #[inline(always)]
    pub(super) fn member(&self, (row, detail): (u32, u32)) -> Option<&Member> {
        self.rows[row].data.members.find(member_hash(detail), |member| member.detail == detail)
    }

    pub(super) fn distinct_values(&self, label: Label) -> usize {
        self.values.get(&label).map_or(0, HashMap::len)
    }

    pub(super) fn claim(&self, family: Family, row_key: &[u8], detail_key: &[u8]) -> Claim {
        let spec = family.spec();
        Claim {
            lines: self.column(family).lines(),
            name_bytes: row_key.len() + detail_key.len(),
            tenant: self.hasher.hash_one(key::split(row_key).nth(1)),
            is_preemption: spec.name.starts_with("sched_preempt") || spec.scope == Scope::Pair,
        }
    }

    pub(super) fn pool(&mut self, family: Family, overflow: bool) -> &mut Pool {
        match family.spec().scope {
            Scope::Pair => &mut self.pairs,
            _ if overflow => &mut self.overflow,
            _ => &mut self.regular,
        }
    }

    /// Takes or gives back the room of a series that is in its column.
    pub(super) fn account(&mut self, id: SeriesId, change: fn(&mut Pool, Claim)) {
        let series = self.columns[id.column()].series[id.slot()];
        let claim =
            self.claim(id.family(), self.rows[series.row].key(), self.details[series.detail].key());
        change(self.pool(id.family(), series.overflow), claim);
    }

    /// Adds a series whose labels are new, to a vacant slot. Fills in its `row` and `detail`.
    pub(super) fn insert(
        &mut self,
        id: SeriesId,
        row_key: &[u8],
        detail: Detail<'_>,
        mut series: Series,
    ) -> Series {
        series.row = self.intern_row(detail.family.spec().scope, row_key);
        series.detail = self.intern_detail(detail);
        self.details[series.detail].data.series += 1;
        let member = Member { detail: series.detail, id, change: 0 };
        let members = &mut self.rows[series.row].data.members;
        members
            .insert_unique(member_hash(series.detail), member, |member| member_hash(member.detail));
        self.columns[id.column()].put(id.slot(), series);
        self.account(id, Pool::take);
        series
    }

    /// Does nothing if there is no such series.
    pub fn remove(&mut self, id: SeriesId) {
        if self.columns[id.column()].get(id.slot()).is_none() {
            return;
        }
        self.account(id, Pool::give_back);
        let series = self.columns[id.column()].take(id.slot());
        let spec = id.family().spec();
        let members = &mut self.rows[series.row].data.members;
        if let Ok(entry) = members.find_entry(member_hash(series.detail), |member| member.id == id)
        {
            entry.remove();
        }
        if members.is_empty() {
            let row = self.rows.remove(series.row);
            self.note_values(exposed_labels(spec.scope), row.key(), false);
        }
        self.details[series.detail].data.series -= 1;
        if self.details[series.detail].data.series == 0 {
            let detail = self.details.remove(series.detail);
            self.note_values(spec.free_labels(), detail.key(), false);
        }
    }

    fn intern_row(&mut self, scope: Scope, key: &[u8]) -> u32 {
        self.find_row(scope, key).unwrap_or_else(|| {
            self.note_values(exposed_labels(scope), key, true);
            let labels = exposed_labels(scope).zip(key::split(key));
            self.rows.insert(scope as u32, key, labels, Row { scope, ..Row::default() })
        })
    }

    fn intern_detail(&mut self, detail: Detail<'_>) -> u32 {
        self.details.find(detail.tag(), detail.key).unwrap_or_else(|| {
            self.note_values(detail.family.spec().free_labels(), detail.key, true);
            let data = DetailUse { family: detail.family, words: detail.words, series: 0 };
            self.details.insert(detail.tag(), detail.key, detail.labels(), data)
        })
    }

    pub(super) fn detail(&self, number: u32) -> Detail<'_> {
        let name = &self.details[number];
        Detail { family: name.data.family, words: name.data.words, key: name.key() }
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
                room::subtract(values, hash, 1)
            }
        }
    }
}

fn exposed_labels(scope: Scope) -> impl Iterator<Item = Label> {
    scope.labels().iter().copied().filter(move |_| scope != Scope::Pair)
}
