//! The fields whose values come from a fixed set of words. All are read in any letter case.

use strum::{EnumString, IntoStaticStr, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, const_into_str)]
pub enum Type {
    Preemption,
    SlotSearch,
    SlotValidation,
    Veto,
    OfferEvaluation,
    TaskFinished,
    Pending,
    Sort,
    AllocationRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, const_into_str)]
pub enum Outcome {
    #[strum(to_string = "success", serialize = "successful")]
    Success,
    Failed,
    Assigned,
    Unassigned,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, const_into_str)]
pub enum Phase {
    #[default]
    Scheduling,
    Preemption,
}

/// The kinds of veto that sources give. A posted veto may have any other word too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, const_into_str)]
pub enum VetoKind {
    InsufficientResources,
    ConstraintMismatch,
    DedicatedConstraintMismatch,
    Maintenance,
    /// The one kind that is dynamic by default: it depends on where other tasks run.
    LimitNotSatisfied,
    Other,
}

macro_rules! named {
    ($($words:ty),*) => {$(
        impl $words {
            /// As events and labels spell it.
            pub const fn name(self) -> &'static str {
                self.into_str()
            }
        }
    )*};
}

named!(Type, Outcome, Phase, VetoKind, super::Field);
