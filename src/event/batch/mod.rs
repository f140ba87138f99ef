//! Valid events, packed for counting, with a record of those that were refused.
//!
//! A batch owns its text in one buffer. So it is cheap to build on any thread, and the thread
//! that counts finds each label set ready to look up.

mod admission;
mod pack;
mod vetoes;

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use admission::Admission;

use super::fault::{Excerpt, Fault};
use super::{Event, Field, Outcome, Phase, Rules, TotalsDelta, Type};
use crate::time::Time;

/// How many errors and ignored fields a reply lists.
const LISTED: usize = 20;

#[derive(Debug, Default)]
pub struct Batch {
    text: Vec<u8>,
    events: Vec<PackedEvent>,
    victims: Vec<Victim>,
    amounts: Vec<(Span, f64)>,
    rules: Rules,
    admission: Admission,
    /// While these are false, staging need not look through the events for them.
    pub may_have_ids: bool,
    pub may_have_levels: bool,
    pub rejected: u64,
    pub errors: Vec<Rejection>,
    pub ignored_fields: Vec<String>,
}

/// Why one event was not counted.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rejection {
    /// The event's position in the body, from 0.
    pub index: u64,
    /// Names the field, and what it may be.
    pub message: String,
}

/// 96 bits that stand for an event's scheduler, type and id.
pub type Fingerprint = [u8; 12];

/// A stretch of one of a batch's buffers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Debug)]
pub struct PackedEvent {
    pub id: Option<Fingerprint>,
    /// Its own time, if it has one; see [`Now::date`](crate::time::Now::date).
    pub time: Option<Time>,
    /// The key of scheduler, tenant and job.
    names: Span,
    scheduler_length: u16,
    tenant_length: u16,
    pub count: f64,
    pub payload: Payload,
}

impl PackedEvent {
    /// What tells a preemption or a finished task from others of the same time, if it has no id.
    pub fn content_hash(&self) -> Option<u64> {
        match self.payload {
            Payload::Preemption { content_hash, .. }
            | Payload::TaskFinished { content_hash, .. } => Some(content_hash),
            _ => None,
        }
    }

    #[inline]
    pub fn is_preemption(&self) -> bool {
        matches!(
            self.payload,
            Payload::Preemption { .. } | Payload::TotalsDelta { victims: 1.., .. }
        )
    }
}

#[derive(Debug)]
pub enum Payload {
    Preemption {
        victims: Span,
        tier: Span,
        cause: Span,
        content_hash: u64,
    },
    SlotSearch {
        outcome: Outcome,
        tier: Span,
        duration: Option<f64>,
    },
    SlotValidation {
        outcome: Outcome,
    },
    Veto {
        phase: Phase,
        vetoes: Span,
    },
    OfferEvaluation(OfferEvaluation),
    TaskFinished {
        resources: Span,
        runtime: f64,
        content_hash: u64,
    },
    /// `origin` is a hash of the names before they were rewritten. The levels of jobs that a rule
    /// merges add up, while a job's own new level replaces its last.
    Pending {
        tasks: u32,
        since: Option<Time>,
        reason: Span,
        origin: u64,
    },
    Sort {
        sorter: Span,
        dirty: bool,
        duration: f64,
    },
    AllocationRun {
        duration: f64,
    },
    TotalsDelta {
        victims: u32,
        lost: Span,
        ended: Span,
    },
}

#[derive(Debug)]
pub struct OfferEvaluation {
    pub outcome: Outcome,
    pub phase: Phase,
    pub offers: Option<f64>,
    pub duration: Option<f64>,
    pub wait: Option<f64>,
}

#[derive(Debug)]
pub struct Victim {
    pub tenant: Span,
    pub job: Span,
    pub tier: Span,
    pub task: Span,
    pub node: Span,
    pub resources: Span,
    pub runtime: Option<f64>,
    /// As given, or else by a checkpoint rule, or else the runtime.
    pub lost: Option<f64>,
}

/// An event's names. `tenant_key` joins the first two, and `job_key` all three.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub scheduler: &'a [u8],
    pub tenant: &'a [u8],
    pub job: &'a [u8],
    pub tenant_key: &'a [u8],
    pub job_key: &'a [u8],
}

impl Batch {
    pub fn new(rules: Rules) -> Batch {
        Batch { rules, ..Batch::default() }
    }

    /// Adds the event if it is valid, and notes why not otherwise.
    #[inline]
    pub fn push(&mut self, event: &Event<'_>) {
        self.push_with(event.r#type, |batch| match batch.admission.is_open() {
            true => batch.pack(event),
            false => batch.pack_if_admitted(event),
        });
    }

    pub fn push_totals(&mut self, delta: &TotalsDelta<'_>) {
        self.push_with(None, |batch| batch.pack_totals(delta));
    }

    #[inline]
    fn push_with(
        &mut self,
        r#type: Option<Type>,
        pack: impl FnOnce(&mut Batch) -> Result<(), Fault>,
    ) {
        let events = self.events.len();
        let before = (self.text.len(), self.victims.len(), self.amounts.len());
        if let Err(fault) = pack(self) {
            self.events.truncate(events);
            self.text.truncate(before.0);
            self.victims.truncate(before.1);
            self.amounts.truncate(before.2);
            self.reject(&fault, r#type);
        }
    }

    #[cold]
    pub(super) fn reject(&mut self, fault: &Fault, r#type: Option<Type>) {
        if self.errors.len() < self.admission.errors_listed() {
            let index = self.events.len() as u64 + self.rejected;
            let prefix = r#type.map(|r#type| format!("{}: ", r#type.name())).unwrap_or_default();
            self.errors.push(Rejection { index, message: prefix + &fault.describe(r#type) });
        }
        self.rejected += 1;
    }

    pub(super) fn note_ignored(&mut self, list: Option<Field>, key: &str) {
        let is_listed = |listed: &String| match list {
            Some(list) => {
                listed.strip_prefix(list.name()).and_then(|rest| rest.strip_prefix('.'))
                    == Some(key)
            }
            None => listed == key,
        };
        if self.ignored_fields.len() < LISTED && !self.ignored_fields.iter().any(is_listed) {
            let prefix = list.map(|list| format!("{}.", list.name())).unwrap_or_default();
            let path = format!("{prefix}{}", Excerpt(key));
            if !self.ignored_fields.contains(&path) {
                self.ignored_fields.push(path);
            }
        }
    }

    /// Makes room for what so much JSON holds. Growing would copy, and for a moment take twice the
    /// memory, so a large body gets room for the most that it could hold. What is not used is
    /// never touched, and costs nothing.
    pub(super) fn expect_json(&mut self, bytes: usize) {
        if bytes < 1 << 20 {
            self.text.reserve(bytes / 2);
            self.events.reserve(bytes / 100 + 1);
            return;
        }
        let _ = self.text.try_reserve(bytes);
        let _ =
            self.events.try_reserve(bytes / r#"{"type":"preemption","victims":[{"job":1}]}"#.len());
        let _ = self.victims.try_reserve(bytes / r#"{"job":1},"#.len());
        let _ = self.amounts.try_reserve(bytes / r#""a":1,"#.len());
    }

    /// The memory in use.
    pub fn bytes(&self) -> usize {
        self.text.len()
            + size_of_val(&*self.events)
            + size_of_val(&*self.victims)
            + size_of_val(&*self.amounts)
    }

    pub fn events(&self) -> &[PackedEvent] {
        &self.events
    }

    #[inline]
    pub fn text(&self, span: Span) -> &[u8] {
        &self.text[span.range()]
    }

    #[inline]
    pub fn job_key(&self, event: &PackedEvent) -> &[u8] {
        self.text(event.names)
    }

    #[inline]
    pub fn names(&self, event: &PackedEvent) -> Names<'_> {
        let job_key = self.job_key(event);
        let tenant_start = usize::from(event.scheduler_length) + 1;
        let tenant_key = &job_key[..tenant_start + usize::from(event.tenant_length)];
        Names {
            scheduler: &job_key[..tenant_start - 1],
            tenant: &tenant_key[tenant_start..],
            job: &job_key[tenant_key.len() + 1..],
            tenant_key,
            job_key,
        }
    }

    pub fn victims(&self, span: Span) -> &[Victim] {
        &self.victims[span.range()]
    }

    pub fn amounts(&self, span: Span) -> impl ExactSizeIterator<Item = (&[u8], f64)> + Clone {
        self.amounts[span.range()].iter().map(|(name, amount)| (self.text(*name), *amount))
    }
}
