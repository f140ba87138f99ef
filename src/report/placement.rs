//! Whether a job is being placed, and what stands in its way.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::work::add_saturating;
use crate::event::{Outcome, Phase};
use crate::metrics::{Attempt, AttemptOutcome, Family, Label, OTHER, SeriesView};
use crate::time::Time;

/// Trials made while planning a preemption neither place a task nor keep it waiting.
pub(super) fn is_scheduling(series: SeriesView<'_>) -> bool {
    series.label(Label::Phase) == Phase::Scheduling.name()
}

/// What last happened to a job's tasks in the scheduling phase.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Status {
    /// A task was placed, nothing has been refused since, and nothing is known to wait.
    Placed,
    /// Tasks wait now, or none has been placed since the last veto or failed attempt.
    NotPlaced,
    /// It was refused, and now nothing waits.
    Withdrawn,
    /// One attempt placed a task and another did not, in an order that version 0.1.0 did not keep.
    Mixed,
    /// No attempt or veto is known: none was reported, or the job has no series.
    Unknown,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Offers turned down in the scheduling phase.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct VetoedOffers {
    /// All of the offer's vetoes hold for as long as the offer does.
    #[serde(rename = "static")]
    pub only_static: u64,
    /// All of them depend on where other tasks run.
    #[serde(rename = "dynamic")]
    pub only_dynamic: u64,
    /// It had vetoes of both sorts.
    pub mixed: u64,
}

impl VetoedOffers {
    pub(super) fn add(&mut self, series: SeriesView<'_>) {
        let group = match series.label(Label::Group) {
            "static" => &mut self.only_static,
            "dynamic" => &mut self.only_dynamic,
            _ => &mut self.mixed,
        };
        add_saturating(group, series.value());
    }

    pub fn total(&self) -> u64 {
        self.only_static.saturating_add(self.only_dynamic).saturating_add(self.mixed)
    }
}

/// How often something happened, and when it last did.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Occurrences {
    pub count: u64,
    pub last: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Outcomes {
    pub success: Occurrences,
    pub failed: Occurrences,
}

impl Outcomes {
    fn add(&mut self, series: SeriesView<'_>) {
        let outcome = match series.label(Label::Outcome).parse().ok() {
            Some(Outcome::Success | Outcome::Assigned) => &mut self.success,
            _ => &mut self.failed,
        };
        add_saturating(&mut outcome.count, series.value());
        outcome.last = outcome.last.max(Some(series.last_event().timestamp()));
    }
}

/// The scheduler's efforts to place a job's tasks.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Placement {
    /// Attempts to place one task, in the scheduling phase.
    pub attempts: Outcomes,
    /// The offers that those attempts looked at.
    pub offers_evaluated: u64,
    pub vetoed_offers: VetoedOffers,
    /// When an offer was last turned down in the scheduling phase.
    pub last_veto: Option<Timestamp>,
    /// Searches for tasks to preempt.
    pub slot_searches: Outcomes,
    /// Rechecks of a slot just before preempting.
    pub slot_validations: Outcomes,
    /// Whether the series limit may have put some of the job's events under `(other)`. If so, these
    /// counts and its reasons may be too few, and no count of 0 means that nothing happened.
    pub incomplete: bool,
    #[serde(skip)]
    pub(super) last_attempt: Option<Attempt>,
}

impl Placement {
    pub(super) fn add(&mut self, series: SeriesView<'_>) {
        (self.last_attempt, self.incomplete) =
            (series.row().last_attempt(), series.row().has_folded());
        match series.family() {
            Family::PlacementAttempts if is_scheduling(series) => self.attempts.add(series),
            Family::OffersEvaluated if is_scheduling(series) => {
                add_saturating(&mut self.offers_evaluated, series.value());
            }
            Family::VetoedOffers if is_scheduling(series) => {
                self.vetoed_offers.add(series);
                self.last_veto = self.last_veto.max(Some(series.last_event().timestamp()));
            }
            Family::SlotSearches => self.slot_searches.add(series),
            Family::SlotValidations => self.slot_validations.add(series),
            _ => {}
        }
    }

    pub(super) fn of_no_series(incomplete: bool) -> Placement {
        Placement { incomplete, ..Placement::default() }
    }

    /// The time of the last attempt, if it ended in another way than `unless`.
    fn last_attempt(&self, unless: AttemptOutcome) -> Option<Timestamp> {
        let attempt = self.last_attempt.filter(|attempt| attempt.outcome != unless)?;
        Some(Time::from_seconds(attempt.time.seconds()).timestamp())
    }

    pub fn last_refused(&self) -> Option<Timestamp> {
        self.attempts.failed.last.max(self.last_veto).max(self.last_attempt(AttemptOutcome::Placed))
    }

    /// Series keep whole seconds. Within one second, the last attempt tells which came first.
    pub(super) fn was_placed_since(&self, time: Timestamp) -> bool {
        let placed = self.attempts.success.last.max(self.last_attempt(AttemptOutcome::Refused));
        let is_refused = self.last_attempt.is_some_and(|it| it.outcome == AttemptOutcome::Refused);
        placed > Some(time)
            || placed == Some(time) && !(is_refused && self.last_refused() == placed)
    }

    /// `(other)` is many jobs, so it has no status.
    pub(super) fn status(&self, job: &str) -> Status {
        match self.last_attempt.filter(|_| job != OTHER).map(|attempt| attempt.outcome) {
            None => Status::Unknown,
            Some(AttemptOutcome::Placed) => Status::Placed,
            Some(AttemptOutcome::Refused) => Status::NotPlaced,
            Some(AttemptOutcome::Mixed) => Status::Mixed,
        }
    }
}
