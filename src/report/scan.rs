//! Reading the whole table without keeping commits waiting.

use crate::key;
use crate::metrics::RowView;
use crate::state::Shared;

/// The series read under one hold of the lock. A row is never split, so that it adds up.
const SERIES_AT_A_TIME: usize = 1024;

/// Visits once each row that lives from the scan's start to its end.
pub(super) fn each_row(state: &Shared, mut visit: impl FnMut(RowView<'_>)) {
    let mut resume = Some(0);
    while let Some(position) = resume.take() {
        let (state, mut read) = (state.read(), 0);
        for (row, next) in state.table.rows_from(position) {
            visit(row);
            read += row.series().size_hint().1.unwrap_or(1);
            if read >= SERIES_AT_A_TIME {
                resume = Some(next);
                break;
            }
        }
    }
}

/// The first values of a row's labels, in the order of its scope's.
pub(super) fn names<const N: usize>(row: RowView<'_>) -> [&str; N] {
    let mut names = key::split(row.key());
    std::array::from_fn(|_| names.next().map_or("", key::text))
}
