//! What the series know of a job. It is about the present, whatever a report's window.

use super::Status;
use super::placement::Placement;
use super::scan::Row;
use crate::history::Window;
use crate::metrics::SeriesView;
use crate::time::Time;

#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// When its first event arrived, and when its last one happened. Both are in whole seconds.
    pub since: Time,
    pub updated: Time,
    pub vetoes: u64,
    /// Whether some of its events may have been counted under `(other)`.
    pub has_folded: bool,
    pub status: Status,
}

impl Standing {
    /// Reads a job's row once, and shows each series to `also`.
    pub fn of(row: Row<'_>, mut also: impl FnMut(SeriesView<'_>)) -> (Standing, Placement) {
        let (mut since, mut updated) = (Time(u64::MAX), Time(0));
        let mut placement = Placement::default();
        row.each_series(|series| {
            since = since.min(series.created());
            updated = updated.max(series.last_event());
            placement.add(series);
            also(series);
        });
        let standing = Standing {
            since: since.min(updated),
            updated,
            vetoes: placement.vetoed_offers.total(),
            has_folded: placement.incomplete,
            status: placement.status(row.names::<3>()[2]),
        };
        (standing, placement)
    }

    pub fn is_active_in(&self, window: Window) -> bool {
        window.overlaps(Window { from: self.since, to: Time(self.updated.0 + 1000) })
    }
}
