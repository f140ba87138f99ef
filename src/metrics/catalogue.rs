//! Every metric about schedulers, declared once.
//!
//! The exposition, the store and docs/metrics.md all read this list. The store knows families by
//! name, so one can be added anywhere in it. A family's labels can never change.

use super::Label::{self, *};

/// The labels that a family's series share with those of other families. They name a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Job,
    Flow,
    Tenant,
    Scheduler,
}

impl Scope {
    pub fn labels(self) -> &'static [Label] {
        match self {
            Scope::Job => &[Scheduler, Tenant, JobName],
            Scope::Flow => &[Scheduler, PreemptorTenant, VictimTenant],
            Scope::Tenant => &[Scheduler, Tenant],
            Scope::Scheduler => &[Scheduler],
        }
    }
}

#[derive(Debug)]
pub struct Spec {
    pub name: &'static str,
    pub scope: Scope,
    /// The labels after the scope's; at most two of them enums.
    pub labels: &'static [Label],
    /// The default bounds of a histogram. A counter has none.
    pub buckets: &'static [f64],
    pub help: &'static str,
}

macro_rules! catalogue {
    ($($family:ident $name:literal $scope:ident $labels:tt $($buckets:ident)? $help:literal;)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Family { #[default] $($family,)* }

        impl Family {
            pub const ALL: &[Family] = &[$(Family::$family,)*];
        }

        static SPECS: [Spec; Family::ALL.len()] = [$(Spec {
            name: $name,
            scope: Scope::$scope,
            labels: &$labels,
            buckets: catalogue!(@buckets $($buckets)?),
            help: $help,
        },)*];
    };
    (@buckets) => { &[] };
    (@buckets $buckets:ident) => { $buckets };
}

catalogue! {
    PreemptorDecisions "sched_preemptor_decisions_total" Job []
        "Decisions to preempt, by the job that they made room for.";
    PreemptorTasks "sched_preemptor_tasks_total" Job []
        "Tasks evicted to make room for this job.";
    PreemptorResourceSeconds "sched_preemptor_resource_seconds_total" Job [Resource]
        "Work destroyed to make room for this job: each victim's amount times its lost seconds.";
    PreemptedTasks "sched_preempted_tasks_total" Job [Tier]
        "Tasks of this job that were preempted.";
    PreemptedResourceSeconds "sched_preempted_resource_seconds_total" Job [Resource]
        "Work that this job lost to preemption: each victim's amount times its lost seconds.";
    PreemptedUncostedTasks "sched_preempted_uncosted_tasks_total" Job []
        "Preempted tasks whose loss is not known, as they came with no resources or no time.";
    FlowTasks "sched_preemption_flow_tasks_total" Flow []
        "Tasks of one tenant that were preempted for another.";
    FlowResourceSeconds "sched_preemption_flow_resource_seconds_total" Flow [Resource]
        "Work of one tenant that was destroyed for another: amount times lost seconds.";
    CauseTasks "sched_preemption_cause_tasks_total" Scheduler [Cause, PreemptorTier, VictimTier]
        "Preempted tasks, by why they were preempted and by the tiers on both sides.";
    CauseResourceSeconds "sched_preemption_cause_resource_seconds_total" Scheduler [Cause, PreemptorTier, VictimTier, Resource]
        "Work destroyed, by why and by the tiers on both sides: amount times lost seconds.";
    EndedResourceSeconds "sched_ended_resource_seconds_total" Job [Resource]
        "Amount times runtime of the tasks that finished or were preempted. Running tasks are not in it.";
    SlotSearches "sched_slot_searches_total" Job [Tier, Outcome]
        "Searches for a slot to preempt, each for one pending task.";
    SlotValidations "sched_slot_validations_total" Job [Outcome]
        "Rechecks of a slot just before preempting.";
    VetoedOffers "sched_vetoed_offers_total" Job [Phase, Group]
        "Offers turned down. The group is static or dynamic if all of an offer's vetoes are, else mixed.";
    Vetoes "sched_vetoes_total" Job [Phase, Kind]
        "Offers turned down with at least one veto of this kind.";
    VetoReasons "sched_veto_reasons_total" Job [Phase, Kind, Reason]
        "Vetoes, one for each that an offer lists.";
    PlacementAttempts "sched_placement_attempts_total" Job [Phase, Outcome]
        "Attempts to place one task.";
    OffersEvaluated "sched_offers_evaluated_total" Job [Phase]
        "Offers looked at in attempts to place a task.";

    OffersPerAttempt "sched_offers_per_attempt" Scheduler [Phase, Outcome] OFFERS
        "Offers looked at in one attempt to place a task.";
    PlacementWait "sched_placement_wait_seconds" Tenant [] WAITS
        "How long a task waited before it was assigned, in the scheduling phase.";
    PreemptedRuntime "sched_preempted_runtime_seconds" Tenant [] RUNTIMES
        "How long a task had run when it was preempted, by the victim's tenant.";
    OperationDuration "sched_operation_duration_seconds" Scheduler [Operation] DURATIONS
        "Time taken by an offer_evaluation in the scheduling phase, a slot_search or an allocation_run.";
    SortDuration "sched_sort_duration_seconds" Scheduler [Sorter, Dirty] SORTS
        "Time taken by one call of an allocator's sorter. The count is the number of sorts.";
}

const OFFERS: &[f64] =
    &[0.0, 1.0, 2.0, 5.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0, 1e3, 2.5e3, 5e3, 1e4, 5e4];
const WAITS: &[f64] = &[
    0.01, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14400.0, 43200.0, 86400.0, 604800.0,
];
const RUNTIMES: &[f64] = &[
    1.0, 10.0, 60.0, 300.0, 900.0, 1800.0, 3600.0, 10800.0, 21600.0, 43200.0, 86400.0, 259200.0,
    604800.0, 1209600.0, 2592000.0,
];
const DURATIONS: &[f64] = &[
    1e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0,
    2.5, 10.0, 60.0,
];
const SORTS: &[f64] =
    &[1e-6, 2.5e-6, 5e-6, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.005, 0.025, 0.1, 1.0];

impl Family {
    #[inline]
    pub fn spec(self) -> &'static Spec {
        &SPECS[self as usize]
    }

    pub fn named(name: &str) -> Option<Family> {
        Family::ALL.iter().copied().find(|family| family.spec().name == name)
    }
}

impl Spec {
    pub fn is_histogram(&self) -> bool {
        !self.buckets.is_empty()
    }

    pub(super) fn is_about_preemption(&self) -> bool {
        self.name.starts_with("sched_preempt")
    }

    /// The `TYPE` of the exposition.
    pub fn kind(&self) -> &'static str {
        if self.is_histogram() { "histogram" } else { "counter" }
    }

    pub fn all_labels(&self) -> impl Iterator<Item = Label> {
        self.scope.labels().iter().chain(self.labels).copied()
    }

    pub(super) fn free_labels(&self) -> impl Iterator<Item = Label> {
        self.labels.iter().copied().filter(|label| !label.is_enum())
    }
}
