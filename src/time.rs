//! Wall-clock time, which the core is given and never reads for itself.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub u64);

impl Time {
    pub fn now() -> Time {
        Time(0).plus(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
    }

    pub fn from_seconds(seconds: u32) -> Time {
        Time(u64::from(seconds) * 1000)
    }

    /// Whole seconds, for what is kept once for each series or id.
    pub fn seconds(self) -> u32 {
        u32::try_from(self.0 / 1000).unwrap_or(u32::MAX)
    }

    pub fn plus(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)))
    }

    /// Zero if `earlier` is in fact later, as it can be after the clock was set back.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}
