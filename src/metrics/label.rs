//! Label names, and the values of the labels that have a closed set of them.

use strum::{EnumString, IntoStaticStr};

use crate::event::{Outcome, Phase};

/// Stands for the label values that the series limit had no room for.
pub const OTHER: &str = "(other)";
/// Stands for a preemptor that the event does not name.
pub const UNKNOWN: &str = "(unknown)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Label {
    Scheduler,
    Tenant,
    JobName,
    PreemptorTenant,
    VictimTenant,
    Tier,
    PreemptorTier,
    VictimTier,
    Cause,
    Resource,
    Kind,
    Reason,
    Sorter,
    Outcome,
    Phase,
    Group,
    Operation,
    Dirty,
}

impl Label {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether its value is an [`EnumLabel`], rather than a sender's text.
    pub fn is_enum(self) -> bool {
        matches!(
            self,
            Label::Outcome | Label::Phase | Label::Group | Label::Operation | Label::Dirty
        )
    }
}

/// The value of a label that has a fixed set of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum EnumLabel {
    /// In a family with fewer such labels than a [`SeriesSuffix`](super::tally::SeriesSuffix) has room for.
    #[default]
    #[strum(serialize = "")]
    Unused,
    Success,
    Failed,
    Assigned,
    Unassigned,
    Scheduling,
    Preemption,
    Static,
    Dynamic,
    Mixed,
    OfferEvaluation,
    SlotSearch,
    AllocationRun,
    True,
    False,
}

impl EnumLabel {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl From<Outcome> for EnumLabel {
    fn from(outcome: Outcome) -> EnumLabel {
        match outcome {
            Outcome::Success => EnumLabel::Success,
            Outcome::Failed => EnumLabel::Failed,
            Outcome::Assigned => EnumLabel::Assigned,
            Outcome::Unassigned => EnumLabel::Unassigned,
        }
    }
}

impl From<Phase> for EnumLabel {
    fn from(phase: Phase) -> EnumLabel {
        match phase {
            Phase::Scheduling => EnumLabel::Scheduling,
            Phase::Preemption => EnumLabel::Preemption,
        }
    }
}

impl From<bool> for EnumLabel {
    fn from(value: bool) -> EnumLabel {
        if value { EnumLabel::True } else { EnumLabel::False }
    }
}
