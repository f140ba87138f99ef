//! Label names, and the values of the labels that have a closed set of them.

use crate::event::{Keyword, Outcome, Phase};

/// Stands for the label values that the series limit had no room for.
pub const OTHER: &str = "(other)";
/// Stands for a preemptor that the event does not name.
pub const UNKNOWN: &str = "(unknown)";
/// Never folded into [`OTHER`], since amounts in different units cannot be added. Reports list
/// them in this order.
pub const USUAL_RESOURCES: [&str; 5] = ["cpu", "cpu_mhz", "gpu", "memory_bytes", "disk_bytes"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Scheduler,
    Tenant,
    JobName,
    PreemptorTenant,
    PreemptorJob,
    VictimTenant,
    Tier,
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
        match self {
            Label::Scheduler => "scheduler",
            Label::Tenant => "tenant",
            Label::JobName => "job_name",
            Label::PreemptorTenant => "preemptor_tenant",
            Label::PreemptorJob => "preemptor_job",
            Label::VictimTenant => "victim_tenant",
            Label::Tier => "tier",
            Label::Resource => "resource",
            Label::Kind => "kind",
            Label::Reason => "reason",
            Label::Sorter => "sorter",
            Label::Outcome => "outcome",
            Label::Phase => "phase",
            Label::Group => "group",
            Label::Operation => "operation",
            Label::Dirty => "dirty",
        }
    }

    /// Whether its value is a [`Word`], rather than a sender's text.
    pub fn is_closed(self) -> bool {
        matches!(
            self,
            Label::Outcome | Label::Phase | Label::Group | Label::Operation | Label::Dirty
        )
    }
}

/// The value of a closed label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Word {
    /// In a family with fewer closed labels than a [`Detail`](super::tally::Detail) has room for.
    #[default]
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

impl Keyword for Word {
    const WORDS: &[(&str, Self)] = &[
        ("", Word::Unused),
        ("success", Word::Success),
        ("failed", Word::Failed),
        ("assigned", Word::Assigned),
        ("unassigned", Word::Unassigned),
        ("scheduling", Word::Scheduling),
        ("preemption", Word::Preemption),
        ("static", Word::Static),
        ("dynamic", Word::Dynamic),
        ("mixed", Word::Mixed),
        ("offer_evaluation", Word::OfferEvaluation),
        ("slot_search", Word::SlotSearch),
        ("allocation_run", Word::AllocationRun),
        ("true", Word::True),
        ("false", Word::False),
    ];
}

impl From<Outcome> for Word {
    fn from(outcome: Outcome) -> Word {
        match outcome {
            Outcome::Success => Word::Success,
            Outcome::Failed => Word::Failed,
            Outcome::Assigned => Word::Assigned,
            Outcome::Unassigned => Word::Unassigned,
        }
    }
}

impl From<Phase> for Word {
    fn from(phase: Phase) -> Word {
        match phase {
            Phase::Scheduling => Word::Scheduling,
            Phase::Preemption => Word::Preemption,
        }
    }
}

impl From<bool> for Word {
    fn from(value: bool) -> Word {
        if value { Word::True } else { Word::False }
    }
}
