//! Which fields each type of event has, which of them it must have, and what each may be.

use enumset::{EnumSet, EnumSetType, enum_set};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{Event, Outcome, Type};

/// A key of an event, a victim or a veto.
#[derive(Debug, EnumSetType, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Field {
    Type,
    Scheduler,
    Tenant,
    Job,
    Id,
    Count,
    Time,
    Victims,
    Vetoes,
    Outcome,
    Phase,
    Tier,
    Cause,
    Task,
    Node,
    OffersEvaluated,
    DurationSeconds,
    WaitSeconds,
    Resources,
    RuntimeSeconds,
    LostSeconds,
    Tasks,
    Since,
    Sorter,
    Dirty,
    Kind,
    Reason,
    Dynamic,
}

/// The fields of one sort of object. Any other is ignored, and the reply says so.
#[derive(Clone, Copy)]
pub struct Schema {
    pub required: EnumSet<Field>,
    optional: EnumSet<Field>,
}

macro_rules! schema {
    (required: $($required:ident),*; optional: $($optional:ident),*) => {
        Schema {
            required: enum_set!($(Field::$required)|*),
            optional: enum_set!($(Field::$optional)|*),
        }
    };
}

impl Schema {
    pub const VICTIM: Schema = schema!(
        required: Job; optional: Tenant, Tier, Task, Node, Resources, RuntimeSeconds, LostSeconds
    );
    pub const VETO: Schema = schema!(required: Kind; optional: Reason, Dynamic);
    const EVERY_EVENT: Schema = schema!(required: Type; optional: Scheduler, Id, Time);

    #[inline]
    pub fn fields(self) -> EnumSet<Field> {
        self.required | self.optional
    }
}

impl Event<'_> {
    /// Of the fields that some type requires, those that have a value.
    #[inline(always)]
    pub(super) fn given(&self) -> EnumSet<Field> {
        let given =
            |field, has_value| if has_value { EnumSet::only(field) } else { EnumSet::new() };
        given(Field::Type, self.r#type.is_some())
            | given(Field::Job, !self.job.is_empty())
            | given(Field::Victims, !self.victims.is_empty())
            | given(Field::Vetoes, self.packed_vetoes.is_some() | !self.vetoes.is_empty())
            | given(Field::Outcome, self.outcome.is_some())
            | given(Field::DurationSeconds, self.duration_seconds.is_some())
            | given(Field::Resources, self.resources.is_some())
            | given(Field::RuntimeSeconds, self.runtime_seconds.is_some())
            | given(Field::Tasks, self.tasks.is_some())
            | given(Field::Sorter, !self.sorter.is_empty())
    }
}

impl Type {
    #[inline(always)]
    pub fn schema(self) -> Schema {
        let own = match self {
            Type::Preemption => {
                schema!(required: Victims; optional: Tenant, Job, Count, Tier, Cause)
            }
            Type::SlotSearch => {
                schema!(required: Job, Outcome; optional: Tenant, Count, Tier, DurationSeconds)
            }
            Type::SlotValidation => schema!(required: Job, Outcome; optional: Tenant, Count),
            Type::Veto => schema!(required: Job, Vetoes; optional: Tenant, Count, Phase),
            Type::OfferEvaluation => schema!(
                required: Job, Outcome;
                optional: Tenant, Count, OffersEvaluated, Phase, DurationSeconds, WaitSeconds
            ),
            Type::TaskFinished => {
                schema!(required: Job, Resources, RuntimeSeconds; optional: Tenant, Count)
            }
            Type::Pending => schema!(required: Job, Tasks; optional: Tenant, Since, Reason),
            Type::Sort => schema!(required: Sorter, DurationSeconds; optional: Count, Dirty),
            Type::AllocationRun => schema!(required: DurationSeconds; optional: Count),
        };
        let Schema { required, optional } = Schema::EVERY_EVENT;
        Schema { required: required | own.required, optional: optional | own.optional }
    }

    pub fn outcomes(self) -> [Outcome; 2] {
        match self {
            Type::OfferEvaluation => [Outcome::Assigned, Outcome::Unassigned],
            _ => [Outcome::Success, Outcome::Failed],
        }
    }
}

impl Field {
    /// What the field may be, worded to follow "it must be".
    pub fn may_be(self, on: Option<Type>) -> String {
        use Field::*;
        match self {
            Type => one_of(super::Type::VARIANTS.iter().map(|word| word.name())),
            Phase => one_of(super::Phase::VARIANTS.iter().map(|word| word.name())),
            Outcome => one_of(on.into_iter().flat_map(super::Type::outcomes).map(|it| it.name())),
            Scheduler | Tenant | Job | Id | Tier | Cause | Task | Node | Sorter | Kind | Reason => {
                format!("a string or an integer, of 1 to {} bytes", super::MAX_NAME_BYTES)
            }
            Count => format!("a whole number from 1 to {}", super::MAX_COUNT),
            Tasks => format!("a whole number from 0 to {}", super::MAX_COUNT),
            OffersEvaluated => "a whole number, 0 or more".into(),
            DurationSeconds | WaitSeconds | RuntimeSeconds | LostSeconds => {
                format!("a number of seconds from 0 to {} (ten years)", super::MAX_SECONDS)
            }
            Time | Since => "RFC 3339 with a zone, such as \"2026-03-01T12:00:00Z\", or Unix time \
                             in seconds, milliseconds, microseconds or nanoseconds"
                .into(),
            Victims => "a list of one or more objects, such as [{\"job\":\"batch\"}]".into(),
            Vetoes => "a list of one or more objects, such as [{\"kind\":\"maintenance\"}]".into(),
            Resources => "an object of names and amounts, such as {\"cpu\":2}".into(),
            Dirty | Dynamic => "true or false".into(),
        }
    }
}

pub fn one_of<'a>(words: impl Iterator<Item = &'a str>) -> String {
    format!("one of: {}", words.collect::<Vec<_>>().join(", "))
}
