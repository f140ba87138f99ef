//! JSON objects to [`Event`]s.
//!
//! A value of the wrong kind is a fault of its event. Only broken JSON ends the body.

use std::mem::take;

use enumset::EnumSet;
use jiter::Peek;

use super::DecodeError;
use super::allowance::Allowance;
use super::json::{Json, Step, kind_in_words};
use super::layout::{Gap, Layout, Object};
use super::scalar::Scalar;
use crate::event::fault::Fault;
use crate::event::{Batch, Event, Field, Resources, Veto, Victim, check};

/// Victims, vetoes and resources in one event. It bounds what decoding one event can allocate.
const MAX_ENTRIES: usize = 200_000;

pub(super) struct Reader<'b, 'a> {
    json: Json<'a>,
    layout: &'b mut Layout,
    batch: &'b mut Batch,
    has_room: &'b mut dyn FnMut(usize) -> bool,
    allowance: Allowance,
    draft: Draft<'a>,
}

/// What is known of the event being read. Its lists are reused from one event to the next.
#[derive(Default)]
struct Draft<'a> {
    event: Event<'a>,
    /// At most one for each key of the event; which of them matter depends on its type.
    faults: Vec<Fault>,
    entries: usize,
    /// The victim or veto being read.
    item: Option<(Field, usize)>,
}

impl Draft<'_> {
    #[cold]
    fn fault(&mut self, mut fault: Fault) {
        if let Some((list, position)) = self.item {
            fault = fault.in_item(list, position);
        }
        if self.faults.iter().all(|known| known.top_field() != fault.top_field()) {
            self.faults.push(fault);
        }
    }

    fn admit_entry(&mut self) -> bool {
        self.entries += 1;
        self.entries <= MAX_ENTRIES
    }

    #[inline]
    fn reset(&mut self) {
        let (mut victims, mut vetoes) =
            (take(&mut self.event.victims), take(&mut self.event.vetoes));
        victims.clear();
        vetoes.clear();
        self.event = Event { victims, vetoes, ..Event::default() };
        self.faults.clear();
        self.entries = 0;
    }
}

impl<'b, 'a> Reader<'b, 'a> {
    pub fn new(
        json: Json<'a>,
        layout: &'b mut Layout,
        batch: &'b mut Batch,
        has_room: &'b mut dyn FnMut(usize) -> bool,
    ) -> Self {
        Reader {
            json,
            layout,
            batch,
            has_room,
            allowance: Allowance::default(),
            draft: Draft::default(),
        }
    }

    /// Each value at the top of the body is an event, or an array of them.
    pub fn read_all(&mut self) -> Step<()> {
        while let Some(kind) = self.json.next_document() {
            match kind {
                Peek::Array => self.each_item(|reader, kind, _| reader.event(kind))?,
                _ => self.event(kind)?,
            }
        }
        Ok(())
    }

    /// `read` is given each item's kind and position.
    #[inline(always)]
    fn each_item(&mut self, mut read: impl FnMut(&mut Self, Peek, usize) -> Step<()>) -> Step<()> {
        let mut position = 0;
        while let Some(kind) = self.json.item(position == 0)? {
            read(self, kind, position)?;
            position += 1;
        }
        Ok(())
    }

    /// Has `read` read each of an object's fields that is not `null`, and returns those.
    #[inline(always)]
    fn each_field(
        &mut self,
        object: impl Fn(&Self) -> Object,
        mut read: impl FnMut(&mut Self, Field, Peek) -> Step<()>,
    ) -> Step<EnumSet<Field>> {
        let (mut last, mut given) = (None, EnumSet::new());
        while let Some(field) = self.next_field(object(self), last)? {
            last = Some(field);
            // Log shippers put a `time` of their own before the event's, so the last stands.
            if field == Field::Time && given.remove(field) {
                self.draft.faults.retain(|fault| fault.top_field() != last);
            }
            match self.json.peek()? {
                Peek::Null => _ = self.json.skip()?,
                kind => {
                    read(self, field, kind)?;
                    if !given.insert(field) {
                        self.draft.fault(Fault::repeated(field));
                    }
                }
            }
        }
        Ok(given)
    }

    #[inline(always)]
    fn next_field(&mut self, object: Object, last: Option<Field>) -> Step<Option<Field>> {
        match self.layout.recognize(Gap::new(object, last), &mut self.json) {
            Some(field) => Ok(Some(field)),
            None if self.json.skip_if(b"}") => Ok(None),
            None => self.parse_next_field(object, last),
        }
    }

    /// Steps over the keys that this sort of object does not have, and notes them for the reply.
    #[inline(never)]
    fn parse_next_field(&mut self, object: Object, last: Option<Field>) -> Step<Option<Field>> {
        let (mut start, mut is_first) = (Some(self.json), last.is_none());
        while let Some(key) = self.json.key(take(&mut is_first))? {
            // After an ignored key nothing is remembered, since the next body must report it too.
            let start = start.take();
            if let Some(field) = key.parse().ok().filter(|field| object.may_have(*field)) {
                if let Some(start) = start {
                    self.layout.remember(Gap::new(object, last), field, self.json.since(start));
                }
                return Ok(Some(field));
            }
            let kind = self.json.peek()?;
            if kind != Peek::Null {
                self.batch.note_ignored(self.draft.item.map(|(list, _)| list), &key);
            }
            self.json.skip()?;
        }
        Ok(None)
    }

    /// Steps over a value that should have been an object or a list.
    #[cold]
    fn wrong_kind(&mut self, field: Option<Field>, kind: Peek) -> Step<Fault> {
        self.json.skip().map(|_| Fault::new(field, kind_in_words(kind)))
    }

    /// Reads the next value into the event, victim or veto that `set` fills in.
    #[inline(always)]
    fn scalar(
        &mut self,
        field: Field,
        kind: Peek,
        set: impl FnOnce(&mut Event<'a>, Scalar<'a>) -> Result<(), Scalar<'a>>,
    ) -> Step<()> {
        let draft = &mut self.draft;
        self.json.value(
            kind,
            #[inline(always)]
            |value| {
                if let Err(unsuitable) = set(&mut draft.event, value) {
                    draft.fault(Fault::new(field, unsuitable));
                }
            },
        )
    }

    fn event(&mut self, kind: Peek) -> Step<()> {
        if kind != Peek::Object {
            return self.wrong_kind(None, kind).map(|fault| self.batch.reject(&fault, None));
        }
        let object = |reader: &Self| Object::Event(reader.draft.event.r#type);
        let given = self.each_field(
            object,
            #[inline(always)]
            |reader, field, kind| match field {
                Field::Victims | Field::Vetoes => reader.list(field, kind),
                Field::Resources => reader
                    .resources(kind)
                    .map(|amounts| reader.draft.event.resources = Some(amounts)),
                _ => reader.scalar(
                    field,
                    kind,
                    #[inline(always)]
                    |event, value| set_event(event, field, value),
                ),
            },
        )?;
        let r#type = self.draft.event.r#type;
        let applicable = r#type.map(|r#type| r#type.schema().fields());
        for field in given - applicable.unwrap_or(given) {
            self.batch.note_ignored(None, field.name());
        }
        let matters = |field| applicable.map_or(field == Field::Type, |set| set.contains(field));
        match self.draft.faults.iter().find(|fault| fault.top_field().is_some_and(matters)) {
            Some(fault) => self.batch.reject(fault, r#type),
            None if self.draft.entries > MAX_ENTRIES => {
                let limit = format!("within {MAX_ENTRIES} victims, vetoes and resources");
                self.batch.reject(&Fault::new(None, "too long").must_be(limit), r#type);
            }
            None => self.batch.push(&self.draft.event),
        }
        self.draft.reset();
        let has_room = (self.has_room)(self.batch.bytes());
        if has_room { Ok(()) } else { Err(DecodeError::NoRoom.into()) }
    }

    /// The value of `victims` or `vetoes`.
    fn list(&mut self, field: Field, kind: Peek) -> Step<()> {
        if kind != Peek::Array {
            return self.wrong_kind(Some(field), kind).map(|fault| self.draft.fault(fault));
        }
        self.each_item(|reader, kind, position| {
            reader.draft.item = Some((field, position));
            if kind != Peek::Object {
                return reader.wrong_kind(None, kind).map(|fault| reader.draft.fault(fault));
            }
            reader.allowance.take_entry().map_err(DecodeError::TooMuch)?;
            if field == Field::Victims { reader.victim() } else { reader.veto() }
        })?;
        self.draft.item = None;
        Ok(())
    }

    fn victim(&mut self) -> Step<()> {
        let mut victim = Victim::default();
        self.each_field(
            |_| Object::Victim,
            |reader, field, kind| match field {
                Field::Resources => {
                    reader.resources(kind).map(|amounts| victim.resources = amounts)
                }
                _ => reader.scalar(
                    field,
                    kind,
                    #[inline(always)]
                    |_, value| set_victim(&mut victim, field, value),
                ),
            },
        )?;
        if self.draft.admit_entry() {
            self.draft.event.victims.push(victim);
        }
        Ok(())
    }

    fn veto(&mut self) -> Step<()> {
        let mut veto = Veto::default();
        self.each_field(
            |_| Object::Veto,
            #[inline(always)]
            |reader, field, kind| {
                reader.scalar(
                    field,
                    kind,
                    #[inline(always)]
                    |_, value| set_veto(&mut veto, field, value),
                )
            },
        )?;
        if self.draft.admit_entry() {
            self.draft.event.vetoes.push(veto);
        }
        Ok(())
    }

    fn resources(&mut self, kind: Peek) -> Step<Resources<'a>> {
        let mut amounts = Vec::new();
        if kind != Peek::Object {
            let fault = self.wrong_kind(Some(Field::Resources), kind)?;
            self.draft.fault(fault);
            return Ok(amounts);
        }
        let mut is_first = true;
        while let Some(name) = self.json.key(take(&mut is_first))? {
            self.allowance.take_resource(&name).map_err(DecodeError::TooMuch)?;
            let kind = self.json.peek()?;
            match self.json.value(kind, Scalar::number)? {
                Ok(amount) if self.draft.admit_entry() => amounts.push((name, amount)),
                Err(value) if kind != Peek::Null => {
                    self.draft.fault(check::bad_amount(&name, value))
                }
                _ => {}
            }
        }
        Ok(amounts)
    }
}

#[inline(always)]
fn set_event<'a>(event: &mut Event<'a>, field: Field, value: Scalar<'a>) -> Result<(), Scalar<'a>> {
    match field {
        Field::Type => event.r#type = Some(value.keyword()?),
        Field::Scheduler => event.scheduler = value.name()?,
        Field::Tenant => event.tenant = value.name()?,
        Field::Job => event.job = value.name()?,
        Field::Id => event.id = value.name()?,
        Field::Count => event.count = Some(value.number()?),
        Field::Time => event.time = Some(value.time()?),
        Field::Outcome => event.outcome = Some(value.keyword()?),
        Field::Phase => event.phase = value.keyword()?,
        Field::Tier => event.tier = value.name()?,
        Field::Cause => event.cause = value.name()?,
        Field::OffersEvaluated => event.offers_evaluated = Some(value.number()?),
        Field::DurationSeconds => event.duration_seconds = Some(value.number()?),
        Field::WaitSeconds => event.wait_seconds = Some(value.number()?),
        Field::RuntimeSeconds => event.runtime_seconds = Some(value.number()?),
        Field::Sorter => event.sorter = value.name()?,
        Field::Dirty => event.dirty = Some(value.boolean()?),
        Field::Tasks => event.tasks = Some(value.number()?),
        Field::Since => event.since = Some(value.time()?),
        Field::Reason => event.reason = value.name()?,
        // Not scalars.
        Field::Victims | Field::Vetoes | Field::Resources => {}
        // Only in a victim or a veto.
        Field::Task | Field::Node | Field::LostSeconds | Field::Kind | Field::Dynamic => {}
    }
    Ok(())
}

#[inline(always)]
fn set_victim<'a>(
    victim: &mut Victim<'a>,
    field: Field,
    value: Scalar<'a>,
) -> Result<(), Scalar<'a>> {
    match field {
        Field::Tenant => victim.tenant = value.name()?,
        Field::Job => victim.job = value.name()?,
        Field::Tier => victim.tier = value.name()?,
        Field::Task => victim.task = value.name()?,
        Field::Node => victim.node = value.name()?,
        Field::RuntimeSeconds => victim.runtime_seconds = Some(value.number()?),
        Field::LostSeconds => victim.lost_seconds = Some(value.number()?),
        _ => {}
    }
    Ok(())
}

#[inline(always)]
fn set_veto<'a>(veto: &mut Veto<'a>, field: Field, value: Scalar<'a>) -> Result<(), Scalar<'a>> {
    match field {
        Field::Kind => veto.kind = value.name()?,
        Field::Reason => veto.reason = value.name()?,
        Field::Dynamic => veto.dynamic = Some(value.boolean()?),
        _ => {}
    }
    Ok(())
}
