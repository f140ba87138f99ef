//! Which fields each type of event has, and what each may be.

use super::{Keyword, Outcome, Type};

macro_rules! fields {
    ($($variant:ident $name:literal,)*) => {
        /// A key of an event, a victim or a veto.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($variant,)* }

        impl Field {
            pub const ALL: &[Field] = &[$(Field::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Field::$variant => $name,)* }
            }

            #[inline(always)]
            pub(super) fn named(name: &str) -> Option<Field> {
                match name { $($name => Some(Field::$variant),)* _ => None }
            }
        }
    };
}

fields! {
    Type "type",
    Scheduler "scheduler",
    Tenant "tenant",
    Job "job",
    Id "id",
    Count "count",
    Time "time",
    Victims "victims",
    Vetoes "vetoes",
    Outcome "outcome",
    Phase "phase",
    Tier "tier",
    Cause "cause",
    Task "task",
    Node "node",
    OffersEvaluated "offers_evaluated",
    DurationSeconds "duration_seconds",
    WaitSeconds "wait_seconds",
    Resources "resources",
    RuntimeSeconds "runtime_seconds",
    LostSeconds "lost_seconds",
    Sorter "sorter",
    Dirty "dirty",
    Kind "kind",
    Reason "reason",
    Dynamic "dynamic",
}

/// A set of fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fields(u32);

macro_rules! set {
    ($($field:ident),*) => { Fields(0 $(| 1 << Field::$field as u32)*) };
}

impl Fields {
    pub const VICTIM: Fields =
        set![Tenant, Job, Tier, Task, Node, Resources, RuntimeSeconds, LostSeconds];
    pub const VETO: Fields = set![Kind, Reason, Dynamic];
    const COMMON: Fields = set![Type, Scheduler, Id, Count, Time];

    pub fn contains(self, field: Field) -> bool {
        self.0 & 1 << field as u32 != 0
    }

    /// Returns whether the field is new to the set.
    pub(super) fn insert(&mut self, field: Field) -> bool {
        let new = !self.contains(field);
        self.0 |= 1 << field as u32;
        new
    }

    pub(super) fn remove(&mut self, field: Field) {
        self.0 &= !(1 << field as u32);
    }

    pub(super) fn without(self, other: Fields) -> Fields {
        Fields(self.0 & !other.0)
    }

    pub fn iter(mut self) -> impl Iterator<Item = Field> {
        std::iter::from_fn(move || {
            let field = *Field::ALL.get(self.0.trailing_zeros() as usize)?;
            self.remove(field);
            Some(field)
        })
    }
}

impl Type {
    /// The fields that mean something on this type. Any other is ignored, and the reply says so.
    pub fn fields(self) -> Fields {
        let own = match self {
            Type::Preemption => set![Tenant, Job, Victims, Tier, Cause],
            Type::SlotSearch => set![Tenant, Job, Outcome, Tier, DurationSeconds],
            Type::SlotValidation => set![Tenant, Job, Outcome],
            Type::Veto => set![Tenant, Job, Vetoes, Phase],
            Type::OfferEvaluation => {
                set![Tenant, Job, Outcome, OffersEvaluated, Phase, DurationSeconds, WaitSeconds]
            }
            Type::TaskFinished => set![Tenant, Job, Resources, RuntimeSeconds],
            Type::Sort => set![Sorter, DurationSeconds, Dirty],
            Type::AllocationRun => set![DurationSeconds],
        };
        Fields(Fields::COMMON.0 | own.0)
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
            Type => one_of(super::Type::WORDS.iter().map(|(word, _)| *word)),
            Phase => one_of(super::Phase::WORDS.iter().map(|(word, _)| *word)),
            Outcome => one_of(on.into_iter().flat_map(super::Type::outcomes).map(Keyword::name)),
            Scheduler | Tenant | Job | Id | Tier | Cause | Task | Node | Sorter | Kind | Reason => {
                format!("a string or an integer, of 1 to {} bytes", super::MAX_NAME_BYTES)
            }
            Count => format!("a whole number from 1 to {}", super::MAX_COUNT),
            OffersEvaluated => "a whole number, 0 or more".into(),
            DurationSeconds | WaitSeconds | RuntimeSeconds | LostSeconds => {
                format!("a number of seconds from 0 to {} (ten years)", super::MAX_SECONDS)
            }
            Time => "RFC 3339 with a zone, such as \"2026-03-01T12:00:00Z\", or a number of Unix \
                     seconds (not milliseconds)"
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
