//! What the source remembers, and the rules that need nothing but one record.
//!
//! These types are the stored format. A change to one needs the next `VERSION` of each record that
//! holds it, and an upgrade such as the one in [`v1`].

mod eviction;
mod holding;
mod outcome;
mod pod;
mod records;
mod shared;
mod v1;

use std::time::Duration;

pub use eviction::{Cause, Eviction, Preemptor};
pub use outcome::{Outcome, Victim, Waited};
pub use pod::{Checkpoint, Deletion, End, FailedAttempt, Links, PodState, Presence, Start};
pub use records::{Changes, Expiring, Records, Table};
pub use shared::{
    Departures, EventCount, Evictions, Level, Loss, Losses, Nominations, WorkloadOfOwner,
    WorkloadState,
};

use crate::time::Time;

/// A pod's times are cut to whole seconds, and an Event's is taken a moment after the deletion.
pub const SLACK: Duration = Duration::from_secs(2);

/// What a pod is taken to have if its own grace period is not known.
pub const USUAL_GRACE: Duration = Duration::from_secs(30);

/// Cuts an Event's time as a pod's are, so that the two can be put in order.
pub fn whole_seconds(time: Time) -> Time {
    Time(time.0 - time.0 % 1000)
}

/// Adds to a list that keeps only its latest `most` items.
fn push_bounded<T>(list: &mut Vec<T>, item: T, most: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(most));
}
