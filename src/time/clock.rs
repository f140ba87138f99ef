//! The daemon's one clock, which rides out a system clock that is wrong for a moment.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Now, Time};

/// A smaller change of the system clock is followed at once.
const STEP: Duration = Duration::from_secs(5);
/// A larger one is believed once it has lasted this long.
const STEP_PATIENCE: Duration = Duration::from_secs(10);
/// An outage counts towards expiry for at most this long.
const COUNTED_DOWNTIME: Duration = Duration::from_secs(60);
/// After a start with the clock set back, events' own times are trusted for this long.
const SET_BACK_DOUBT: Duration = Duration::from_hours(1);
/// They may then be this much later than the last commit, since the outage's length is not known.
const LONGEST_OUTAGE: Duration = Duration::from_hours(30 * 24);

#[derive(Clone)]
pub struct Clock {
    started: Instant,
    scales: Arc<Mutex<Scales>>,
}

impl Clock {
    /// `stored` is the last steady time in the store, with the date that went with it.
    pub fn resume(stored: Option<Now>) -> Clock {
        let scales = Scales::resume(stored, Time::now());
        Clock { started: Instant::now(), scales: Arc::new(Mutex::new(scales)) }
    }

    pub fn now(&self) -> Now {
        let mut scales = self.scales.lock();
        scales.read(self.started.elapsed(), Time::now())
    }
}

struct Scales {
    steady_at_start: Time,
    /// The date of the last run's last commit.
    last_commit: Time,
    /// The last reading of the system clock that was believed, and the uptime then.
    believed: (Time, Duration),
    /// The uptime at which the system clock was first seen to have stepped.
    stepped_at: Option<Duration>,
}

impl Scales {
    fn resume(stored: Option<Now>, system: Time) -> Scales {
        let resumed = |last: Now| last.steady.plus(system.since(last.wall).min(COUNTED_DOWNTIME));
        Scales {
            steady_at_start: stored.map_or(system, resumed),
            last_commit: stored.map_or(Time(0), |last| last.wall),
            believed: (system, Duration::ZERO),
            stepped_at: None,
        }
    }

    fn read(&mut self, uptime: Duration, system: Time) -> Now {
        let (believed, believed_at) = self.believed;
        let mut wall = believed.plus(uptime.saturating_sub(believed_at));
        let has_stepped = system.since(wall).max(wall.since(system)) >= STEP;
        // A machine that has lost its clock starts in the past, until NTP puts it right.
        let is_set_back =
            |wall: Time| self.last_commit.since(wall) >= STEP && uptime < SET_BACK_DOUBT;
        if !has_stepped
            || is_set_back(wall) && system > wall
            || uptime >= *self.stepped_at.get_or_insert(uptime) + STEP_PATIENCE
        {
            (wall, self.believed, self.stepped_at) = (system, (system, uptime), None);
        }
        let latest = if is_set_back(wall) { self.last_commit.plus(LONGEST_OUTAGE) } else { wall };
        Now { wall, steady: self.steady_at_start.plus(uptime), latest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time(1_800_000_000_000);
    const DAY: Duration = Duration::from_hours(24);

    /// Reads the clock at an uptime, while the system clock is ahead by `error`.
    fn read(scales: &mut Scales, seconds: u64, error: Duration) -> Now {
        let uptime = Duration::from_secs(seconds);
        scales.read(uptime, START.plus(uptime + error))
    }

    fn true_time(seconds: u64) -> Now {
        Now::at(START).plus(Duration::from_secs(seconds))
    }

    #[test]
    fn a_clock_that_is_a_day_ahead_for_two_seconds_changes_nothing() {
        let mut scales = Scales::resume(None, START);
        for (second, error) in [(1, Duration::ZERO), (2, DAY), (4, DAY), (5, Duration::ZERO)] {
            assert_eq!(read(&mut scales, second, error), true_time(second));
        }
        assert_eq!(read(&mut scales, 60, DAY), true_time(60), "each step has its own patience");
    }

    #[test]
    fn a_step_that_lasts_moves_the_date_and_not_the_steady_time() {
        let mut scales = Scales::resume(None, START);
        read(&mut scales, 1, DAY);
        let Now { wall, steady, .. } = true_time(11);
        assert_eq!(read(&mut scales, 11, DAY), Now { steady, ..Now::at(wall.plus(DAY)) });
    }

    #[test]
    fn a_start_with_the_clock_set_back_trusts_events_and_takes_the_correction_at_once() {
        let (past, event) = (START.minus(500 * DAY), START.plus(DAY));
        let mut scales = Scales::resume(Some(Now::at(START)), past);
        assert_eq!(scales.read(Duration::ZERO, past).date(Some(event)), event);
        let corrected = read(&mut scales, 1, Duration::ZERO);
        assert_eq!(corrected, true_time(1));
        assert_eq!(corrected.date(Some(event)), corrected.wall);
    }

    #[test]
    fn an_outage_counts_for_a_minute_at_most() {
        let last = Now { steady: Time(5_000), ..Now::at(START) };
        let steady_after = |system| Scales::resume(Some(last), system).steady_at_start;
        assert_eq!(steady_after(START.plus(Duration::from_secs(3))), Time(8_000));
        assert_eq!(steady_after(START.plus(2 * DAY)), Time(65_000));
        assert_eq!(steady_after(START.minus(DAY)), Time(5_000));
    }
}
