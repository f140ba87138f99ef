//! Reading the table without keeping commits waiting.

use crate::metrics::{RowView, Scope, SeriesId, SeriesView};
use crate::state::Reader;
use crate::{background, key};

/// The series read under one hold of the lock.
const SERIES_AT_A_TIME: usize = 1024;

/// A row of any size.
#[derive(Clone, Copy)]
pub(super) enum Row<'r> {
    /// Read whole, under the lock that found it.
    Small(RowView<'r>),
    /// Read in slices, each under a lock of its own.
    Large(&'r Reader, &'r LargeRow),
}

pub(super) struct LargeRow {
    scope: Scope,
    key: Vec<u8>,
    series: Vec<SeriesId>,
}

impl LargeRow {
    fn of(row: RowView<'_>) -> Option<LargeRow> {
        (row.series_count() > SERIES_AT_A_TIME).then(|| LargeRow {
            scope: row.scope(),
            key: row.key().to_vec(),
            series: row.series_ids().collect(),
        })
    }
}

impl<'r> Row<'r> {
    pub fn scope(self) -> Scope {
        match self {
            Row::Small(row) => row.scope(),
            Row::Large(_, row) => row.scope,
        }
    }

    /// The first values of its labels, in the order of its scope's.
    pub fn names<const N: usize>(self) -> [&'r str; N] {
        key::names(match self {
            Row::Small(row) => row.key(),
            Row::Large(_, row) => &row.key,
        })
    }

    pub fn each_series(self, mut visit: impl FnMut(SeriesView<'_>)) {
        match self {
            Row::Small(row) => row.series().for_each(visit),
            Row::Large(state, row) => {
                for slice in row.series.chunks(SERIES_AT_A_TIME) {
                    background::give_way();
                    let table = &state.read().table;
                    // One that has expired meanwhile may have left its id to another row's.
                    let found = slice.iter().filter_map(|id| table.series(*id));
                    found.filter(|series| series.row().key() == row.key).for_each(&mut visit);
                }
            }
        }
    }
}

/// Visits once each row of these scopes that lives from the scan's start to its end.
pub(super) fn each_row(state: &Reader, scopes: &[Scope], mut visit: impl FnMut(Row<'_>)) {
    let mut resume = Some(0);
    while let Some(position) = resume.take() {
        let (locked, mut read, mut large) = (state.read(), 0, None);
        for (row, next) in locked.table.rows_from(position) {
            if scopes.contains(&row.scope()) {
                large = LargeRow::of(row);
                if large.is_none() {
                    visit(Row::Small(row));
                }
            }
            read += row.series_count();
            if read >= SERIES_AT_A_TIME {
                resume = Some(next);
                break;
            }
        }
        drop(locked);
        background::give_way();
        if let Some(large) = &large {
            visit(Row::Large(state, large));
        }
    }
}

pub(super) fn job<T>(
    state: &Reader,
    names: [&str; 3],
    read: impl FnOnce(Row<'_>) -> T,
) -> Option<T> {
    let locked = state.read();
    let row = locked.table.row(Scope::Job, &names)?;
    let Some(large) = LargeRow::of(row) else { return Some(read(Row::Small(row))) };
    drop(locked);
    Some(read(Row::Large(state, &large)))
}
