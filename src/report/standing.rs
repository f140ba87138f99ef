//! What the series and the pending levels know of a job. It is about the present, whatever a
//! report's window.

use jiff::Timestamp;

use super::Status;
use super::placement::Placement;
use super::scan::Row;
use crate::history::Window;
use crate::metrics::{Family, JobLevel, OTHER, SeriesView};
use crate::state::State;
use crate::time::Time;

#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// Its first and last events. Series keep these in whole seconds.
    pub since: Time,
    pub updated: Time,
    pub vetoes: u64,
    pub last_refused: Option<Timestamp>,
    /// Whether some of its events may have been counted under `(other)`.
    pub has_folded: bool,
    pub status: Status,
    last_attempt: Option<Time>,
    last_preempted: Time,
    /// Whether more of its tasks were placed than preempted.
    has_survivors: bool,
    /// How many of its tasks wait, and since when.
    pub wait: Option<(u64, Time)>,
}

impl Standing {
    /// Reads a job's row once, and shows each series to `also`. Its level is yet to be added.
    pub fn of(row: Row<'_>, mut also: impl FnMut(SeriesView<'_>)) -> (Standing, Placement) {
        let (mut since, mut updated) = (Time(u64::MAX), Time(0));
        let (mut placement, mut preempted) = (Placement::default(), (Time(0), 0.0));
        row.each_series(|series| {
            since = since.min(series.created());
            updated = updated.max(series.last_event());
            placement.add(series);
            if series.family() == Family::PreemptedTasks {
                preempted = (preempted.0.max(series.last_event()), preempted.1 + series.value());
            }
            also(series);
        });
        let standing = Standing {
            since: since.min(updated),
            updated,
            vetoes: placement.vetoed_offers.total(),
            last_refused: placement.last_refused(),
            has_folded: placement.incomplete,
            status: placement.status(row.names::<3>()[2]),
            last_attempt: placement.last_attempt.map(|attempt| attempt.time),
            last_preempted: preempted.0,
            has_survivors: placement.attempts.success.count as f64 > preempted.1,
            wait: None,
        };
        (standing, placement)
    }

    /// Of a job that has no series.
    pub fn of_level(level: JobLevel<'_>, state: &State) -> Standing {
        let [scheduler, tenant, _] = level.names();
        let mut standing = Standing {
            since: level.time,
            updated: level.time,
            vetoes: 0,
            last_refused: None,
            has_folded: state.table.may_have_folded(scheduler, tenant),
            status: Status::Unknown,
            last_attempt: None,
            last_preempted: Time(0),
            has_survivors: false,
            wait: None,
        };
        standing.add_level(level);
        standing
    }

    /// A level knows better than attempts do whether anything waits.
    pub fn add_level(&mut self, level: JobLevel<'_>) {
        self.updated = self.updated.max(level.time);
        if level.tasks > 0 {
            self.since = self.since.min(level.since);
            self.wait = Some((level.tasks, level.since));
            if level.names()[2] != OTHER {
                self.status = Status::NotPlaced;
            }
        } else if self.status == Status::NotPlaced && self.last_attempt <= Some(level.time) {
            self.status = Status::Withdrawn;
        }
    }

    /// `last_lost` is from the history, which keeps milliseconds. Of a placement and a preemption at
    /// one moment, the placement is taken as the later only if it left a task running.
    pub fn was_preempted_since_placed(&self, last_lost: Time) -> bool {
        let preempted = Some(last_lost.max(self.last_preempted));
        self.status == Status::Placed
            && (preempted > self.last_attempt
                || preempted == self.last_attempt && !self.has_survivors)
    }

    pub fn is_active_in(&self, window: Window, now: Time) -> bool {
        let last = if self.wait.is_some() { now.max(self.updated) } else { self.updated };
        window.overlaps(Window { from: self.since, to: Time(last.0 + 1000) })
    }
}
