//! Why offers were turned down for a job, with what matters most first.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::placement::{Placement, is_scheduling};
use super::rank::Top;
use super::scan::Row;
use crate::event::VetoKind;
use crate::metrics::{Family, Label};
use crate::time::Time;

/// The vetoes of one round of attempts are taken to come within this of each other.
const ONE_ROUND: SignedDuration = SignedDuration::from_mins(1);

/// One reason for which offers were turned down for a job.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VetoReason {
    /// `scheduling`, or `preemption` for trials made while planning one.
    pub phase: String,
    pub kind: String,
    /// Empty if the veto gave none.
    pub reason: String,
    /// How often it was given since the job was first seen.
    pub count: u64,
    pub last: Timestamp,
    /// Seconds since `last`.
    pub age_seconds: u64,
    /// Whether a task of the job was placed after `last`. Never so for a reason of a present wait.
    pub placed_since: bool,
    #[serde(skip)]
    pub(super) weight: Weight,
}

/// How near a reason is to being the one that keeps a job waiting. Most nodes are turned down
/// because the job may not use them at all, but what matters is what is wrong with the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// It was not given in the latest round of the scheduling phase.
    Past,
    NotItsNode,
    Other,
    Maintenance,
    /// It holds on nodes that the job could otherwise use.
    Blocks,
    /// It holds whatever the nodes are like.
    Quota,
}

impl Weight {
    fn of(kind: &str, reason: &str) -> Weight {
        match kind.parse().unwrap_or(VetoKind::Other) {
            _ if matches!(reason, "quota" | "quota_limit") => Weight::Quota,
            VetoKind::InsufficientResources | VetoKind::LimitNotSatisfied => Weight::Blocks,
            VetoKind::Maintenance => Weight::Maintenance,
            VetoKind::ConstraintMismatch | VetoKind::DedicatedConstraintMismatch => {
                Weight::NotItsNode
            }
            VetoKind::Other => Weight::Other,
        }
    }
}

#[derive(Default)]
pub(super) struct Reasons {
    pub listed: Vec<VetoReason>,
    /// How many `limit` left out.
    pub not_listed: u64,
}

impl Reasons {
    /// If the job is known to wait, only those that were given since its wait began. Those of the
    /// latest round come first, by weight, and the rest are newest first.
    pub fn of(
        row: Row<'_>,
        placement: &Placement,
        waiting_since: Option<Time>,
        limit: usize,
        now: Time,
    ) -> Reasons {
        let placed_since = |last| waiting_since.is_none() && placement.was_placed_since(last);
        let mut top = Top::new(limit);
        row.each_series(|series| {
            let is_of_wait = |since: Time| series.last_event().seconds() >= since.seconds();
            if series.family() != Family::VetoReasons || !waiting_since.is_none_or(is_of_wait) {
                return;
            }
            let last = series.last_event().timestamp();
            let is_latest = |latest: Timestamp| latest.duration_since(last) <= ONE_ROUND;
            let is_present = placement.last_veto.is_some_and(is_latest) && !placed_since(last);
            let names = [Label::Kind, Label::Reason, Label::Phase].map(|label| series.label(label));
            let (weight, age) = match is_present && is_scheduling(series) {
                true => (Weight::of(names[0], names[1]), None),
                false => (Weight::Past, Some(last)),
            };
            top.offer((weight, age, series.value()), names, || last);
        });
        let not_listed = top.offered.saturating_sub(limit as u64);
        let listed =
            top.ranked().map(|((weight, _, count), [kind, reason, phase], last)| VetoReason {
                phase,
                kind,
                reason,
                count: count as u64,
                last,
                age_seconds: now.timestamp().duration_since(last).as_secs().try_into().unwrap_or(0),
                placed_since: placed_since(last),
                weight,
            });
        Reasons { listed: listed.collect(), not_listed }
    }
}
