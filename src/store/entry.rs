//! What the journal says. Entries are in postcard's format, which numbers variants and leaves
//! fields unnamed: add variants at the end with a new format version, and change none.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::additions;
use super::segment::FRAME_HEADER_BYTES;
use crate::metrics::{Family, SavedSeries, SeriesId, Showing, Table};
use crate::state::{Lane, Run};
use crate::time::Time;

#[derive(Debug, Serialize, Deserialize)]
pub enum Entry<'a> {
    /// The names and bounds of the families, in the order that later series ids number them.
    Catalogue(#[serde(borrow)] Vec<(&'a str, Cow<'a, [f64]>)>),
    /// The key of the row that the next `Series` entries belong to.
    Row(#[serde(with = "serde_bytes")] &'a [u8]),
    Series(#[serde(borrow)] SavedSeries<'a>),
    Additions {
        at: Time,
        #[serde(with = "serde_bytes")]
        packed: &'a [u8],
    },
    Expired(u32),
    Shown(Showing),
    /// Series with a lower serial are no longer held.
    Released(u64),
    Ids(Lane, #[serde(borrow)] Run<'a>),
    Memo {
        #[serde(with = "serde_bytes")]
        key: &'a [u8],
        #[serde(with = "serde_bytes")]
        value: Option<&'a [u8]>,
    },
    Preemption {
        number: u64,
        #[serde(with = "serde_bytes")]
        encoded: &'a [u8],
    },
    /// This file now needs no older one. It took so many bytes to make it so.
    Whole(u64),
    /// Means nothing; it tries whether a full disk has room again.
    Padding(#[serde(with = "serde_bytes")] &'a [u8]),
    SourceValue {
        #[serde(with = "serde_bytes")]
        key: &'a [u8],
        #[serde(with = "serde_bytes")]
        value: Option<&'a [u8]>,
    },
}

/// The entries of one commit.
#[derive(Default)]
pub struct Record {
    frame: Vec<u8>,
    /// Reused for the entries that hold packed bytes.
    scratch: Vec<u8>,
}

impl Record {
    pub(super) fn clear(&mut self) {
        // One huge commit should not keep its memory for good.
        for buffer in [&mut self.frame, &mut self.scratch] {
            buffer.clear();
            buffer.shrink_to(1 << 20);
        }
        self.frame.resize(FRAME_HEADER_BYTES, 0);
    }

    pub(super) fn bytes(&self) -> usize {
        self.frame.len()
    }

    pub(super) fn frame(&mut self) -> &mut [u8] {
        &mut self.frame
    }

    pub fn push(&mut self, entry: &Entry<'_>) {
        let frame = std::mem::take(&mut self.frame);
        self.frame =
            postcard::to_extend(entry, frame).expect("every entry can be written to a Vec");
    }

    /// Pushes the entry, if any, that `make` builds on a spare buffer.
    pub fn push_with(&mut self, make: impl FnOnce(&mut Vec<u8>) -> Option<Entry<'_>>) {
        let mut scratch = std::mem::take(&mut self.scratch);
        if let Some(entry) = make(&mut scratch) {
            self.push(&entry);
        }
        self.scratch = scratch;
    }

    pub(super) fn push_catalogue(&mut self, table: &Table) {
        let families =
            Family::ALL.iter().map(|family| (family.spec().name, table.bounds(*family).into()));
        self.push(&Entry::Catalogue(families.collect()));
    }

    pub(super) fn push_series(&mut self, table: &Table, ids: impl Iterator<Item = SeriesId>) {
        let mut current_row = None;
        for (row, series) in ids.map(|id| table.save(id)) {
            if current_row.replace(row) != Some(row) {
                self.push(&Entry::Row(row));
            }
            self.push(&Entry::Series(series));
        }
    }

    /// The table's pending changes: its new series, then what is added.
    pub fn push_changes(&mut self, table: &Table, at: Time) {
        self.push_series(table, table.born().iter().copied());
        self.push_with(|packed| {
            additions::pack(table.changes(), packed);
            (!packed.is_empty()).then_some(Entry::Additions { at, packed })
        });
    }
}
