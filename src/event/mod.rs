//! The events that schedulers report: their shape, their JSON and their limits.
//!
//! Posted JSON ([`decode`]) and the sources both produce [`Event`]s, which borrow their text.
//! [`Batch::push`] checks each one and packs it for counting.

pub mod batch;
mod check;
mod content;
mod decode;
mod fault;
mod field;
mod raw;
mod rules;
mod words;

use std::borrow::Cow;

pub use batch::{Admission, Batch, Rejection};
pub use check::{MAX_COUNT, MAX_NAME_BYTES, MAX_RESOURCE_NAMES, MAX_SECONDS};
pub use decode::{DecodeError, Json, decode, json_problem};
pub use field::{Field, Schema, one_of};
pub use raw::RawEvent;
pub use rules::{CheckpointRule, RewriteRule, RewrittenField, Rules};
pub use words::{Outcome, Phase, Type, VetoKind};

use crate::time::Time;

/// The causes of a preemption that have a fixed meaning. Any other word is allowed too.
pub mod cause {
    /// The default.
    pub const PRIORITY: &str = "priority";
    /// Quota was taken back.
    pub const RECLAIM: &str = "reclaim";
    /// The task was stopped because a sibling was preempted, so it adds no decision.
    pub const GANG: &str = "gang";
}

/// The resources that most schedulers have. Metrics never fold these names into `(other)`, since
/// amounts in different units cannot be added.
pub const USUAL_RESOURCES: [&str; 5] = ["cpu", "cpu_mhz", "gpu", "memory_bytes", "disk_bytes"];

/// A name or an id. Empty means absent.
pub type Text<'a> = Cow<'a, str>;

/// Amounts by resource name.
pub type Resources<'a> = Vec<(Text<'a>, f64)>;

/// One event, with the fields of docs/events.md. [`Type::schema`] says which of them apply.
#[derive(Clone, Debug, Default)]
pub struct Event<'a> {
    pub r#type: Option<Type>,
    pub scheduler: Text<'a>,
    pub tenant: Text<'a>,
    pub job: Text<'a>,
    pub id: Text<'a>,
    pub count: Option<f64>,
    pub time: Option<Time>,
    pub victims: Vec<Victim<'a>>,
    pub vetoes: Vec<Veto<'a>>,
    /// Stands for `vetoes`, if the decoder has put them into the batch already.
    pub packed_vetoes: Option<batch::Span>,
    pub outcome: Option<Outcome>,
    pub phase: Phase,
    pub tier: Text<'a>,
    pub cause: Text<'a>,
    pub offers_evaluated: Option<f64>,
    pub duration_seconds: Option<f64>,
    pub wait_seconds: Option<f64>,
    pub resources: Option<Resources<'a>>,
    pub runtime_seconds: Option<f64>,
    pub sorter: Text<'a>,
    pub dirty: Option<bool>,
    pub tasks: Option<f64>,
    pub since: Option<Time>,
    pub reason: Text<'a>,
}

impl Event<'_> {
    pub fn new(r#type: Type) -> Self {
        Event { r#type: Some(r#type), ..Event::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Victim<'a> {
    pub tenant: Text<'a>,
    pub job: Text<'a>,
    pub tier: Text<'a>,
    pub task: Text<'a>,
    pub node: Text<'a>,
    pub resources: Resources<'a>,
    pub runtime_seconds: Option<f64>,
    pub lost_seconds: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Veto<'a> {
    pub kind: Text<'a>,
    pub reason: Text<'a>,
    pub dynamic: Option<bool>,
}

impl<'a> Veto<'a> {
    pub fn new(kind: VetoKind, reason: impl Into<Text<'a>>) -> Veto<'a> {
        Veto { kind: kind.name().into(), reason: reason.into(), dynamic: None }
    }
}

/// Growth of a job's running totals, from a scheduler that reports sums and no single tasks.
#[derive(Clone, Debug, Default)]
pub struct TotalsDelta<'a> {
    pub scheduler: Text<'a>,
    pub tenant: Text<'a>,
    pub job: Text<'a>,
    pub time: Option<Time>,
    /// Tasks lost to an unknown preemptor, one decision each.
    pub victims: u32,
    /// Resource-seconds lost to preemption.
    pub lost: Resources<'a>,
    /// How long the victims had run on average, if that is known. Checkpoint rules need it.
    pub mean_runtime: Option<f64>,
    /// Resource-seconds used, the lost ones included.
    pub ended: Resources<'a>,
}
