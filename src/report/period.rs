//! The time that a report covers.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::time::Time;

/// The time that figures cover, by when their events arrived.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Period {
    /// When the oldest event in the figures arrived. Null if there is none.
    pub from: Option<Timestamp>,
    /// When the report was made.
    pub to: Timestamp,
}

/// The earliest of some times.
#[derive(Clone, Copy, Default)]
pub(super) struct Earliest(pub Option<Time>);

impl Earliest {
    pub fn note(&mut self, time: Time) {
        self.0 = Some(self.0.map_or(time, |earliest| earliest.min(time)));
    }

    pub fn until(self, now: Time) -> Period {
        Period { from: self.0.map(timestamp), to: timestamp(now) }
    }
}

/// In whole seconds, as series keep their times.
pub(super) fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_second(time.seconds().into()).unwrap_or_default()
}
