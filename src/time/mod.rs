//! Time, which the core is given and never reads for itself.

mod clock;

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use clock::Clock;

/// Milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub u64);

/// One moment, on each of the [`Clock`]'s scales.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    /// The date. Events are filed and ordered by it.
    pub wall: Time,
    /// Never jumps, and nearly stands still while the exporter is down. Every expiry and wait is
    /// measured on it, so that neither a wrong clock nor an outage makes anything expire.
    pub steady: Time,
    /// Any later time is surely in the future. It is `wall`, unless that may be behind.
    pub latest: Time,
}

impl Now {
    /// All scales at the same time, as they are in a new store.
    pub fn at(time: Time) -> Now {
        Now { wall: time, steady: time, latest: time }
    }

    pub fn plus(self, duration: Duration) -> Now {
        let [wall, steady, latest] =
            [self.wall, self.steady, self.latest].map(|time| time.plus(duration));
        Now { wall, steady, latest }
    }

    /// When an event that arrives now happened: at its own time, unless it has none or that is in
    /// the future.
    #[inline]
    pub fn date(self, own_time: Option<Time>) -> Time {
        own_time.filter(|time| *time <= self.latest).unwrap_or(self.wall)
    }
}

impl Time {
    /// The system's clock, as it is. The daemon asks its [`Clock`] instead.
    pub fn now() -> Time {
        Time(0).plus(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
    }

    pub fn from_seconds(seconds: u32) -> Time {
        Time(u64::from(seconds) * 1000)
    }

    /// Whole seconds, for what is kept once for each series or id.
    #[inline]
    pub fn seconds(self) -> u32 {
        u32::try_from(self.0 / 1000).unwrap_or(u32::MAX)
    }

    pub fn timestamp(self) -> Timestamp {
        let milliseconds = i64::try_from(self.0).unwrap_or(i64::MAX);
        Timestamp::from_millisecond(milliseconds).unwrap_or(Timestamp::MAX)
    }

    pub fn plus(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)))
    }

    pub fn minus(self, duration: Duration) -> Time {
        Time(self.0.saturating_sub(Time(0).plus(duration).0))
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}
