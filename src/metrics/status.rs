//! What is known of a job beside its series.

use serde::{Deserialize, Serialize};

use crate::event::Outcome;
use crate::time::{Now, Time};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct JobStatus {
    pub last_attempt: Option<Attempt>,
    /// When an event of the job last went to `(other)`, in seconds on the steady clock; 0 if never.
    pub last_folded: u32,
}

/// A placement, a failed attempt or a veto, in the scheduling phase.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub time: Time,
    pub outcome: AttemptOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AttemptOutcome {
    Placed,
    Refused,
    /// Both, in an order that a store of format 1 did not keep.
    Mixed,
}

impl From<Outcome> for AttemptOutcome {
    fn from(outcome: Outcome) -> AttemptOutcome {
        if outcome == Outcome::Assigned { AttemptOutcome::Placed } else { AttemptOutcome::Refused }
    }
}

impl JobStatus {
    /// The latest by time stands, and of equal times the last to arrive. One from the future was
    /// dated by a clock that has since been corrected, and must not stand until that day comes.
    #[inline]
    pub(super) fn note_attempt(&mut self, attempt: Attempt, now: Now) {
        if self.last_attempt.is_none_or(|last| last.time <= attempt.time || last.time > now.wall) {
            self.last_attempt = Some(attempt);
        }
    }
}
