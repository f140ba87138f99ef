//! JSON objects to [`Event`]s.
//!
//! A value of the wrong kind is a fault of its event. Only broken JSON ends the body.

use std::mem::take;

use enumset::EnumSet;
use jiter::Peek;

use super::DecodeError;
use super::allowance::Allowance;
use super::fill::Fill;
use super::json::{Json, Step, kind_in_words};
use super::known_vetoes::KnownVetoes;
use super::layout::{Gap, Layout, Object};
use super::scalar::Scalar;
use crate::event::fault::Fault;
use crate::event::{Batch, Event, Field, Resources, check};

/// Victims, vetoes and resources in one event. It bounds what decoding one event can allocate.
const MAX_ENTRIES: usize = 200_000;

/// What has been learnt of how senders write. It saves time, and changes no result.
#[derive(Default)]
pub(super) struct Memory {
    layout: Layout,
    vetoes: KnownVetoes,
}

pub(super) struct Reader<'b, 'a> {
    json: Json<'a>,
    memory: &'b mut Memory,
    batch: &'b mut Batch,
    has_room: &'b mut dyn FnMut(usize) -> bool,
    allowance: Allowance,
    draft: Draft,
}

/// What is known of the event being read.
#[derive(Default)]
struct Draft {
    /// At most one for each key of the event; which of them matter depends on its type.
    faults: Vec<Fault>,
    entries: usize,
    /// Since the last list of vetoes began.
    has_ignored_key: bool,
    /// The victim or veto being read.
    item: Option<(Field, usize)>,
}

/// How far an object has been read.
struct Progress<'a> {
    /// The usual steps are taken on this copy of the reader's, which can stay in registers.
    json: Json<'a>,
    last: Option<Field>,
    given: EnumSet<Field>,
}

impl<'a> Progress<'a> {
    fn at_start(json: Json<'a>) -> Progress<'a> {
        Progress { json, last: None, given: EnumSet::new() }
    }
}

impl Draft {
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
        self.faults.clear();
        self.entries = 0;
    }
}

impl<'b, 'a> Reader<'b, 'a> {
    pub fn new(
        json: Json<'a>,
        memory: &'b mut Memory,
        batch: &'b mut Batch,
        has_room: &'b mut dyn FnMut(usize) -> bool,
    ) -> Self {
        Reader {
            json,
            memory,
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

    /// Reads the fields that most events start with, as far as they are written as in the docs.
    /// A field that is known beforehand takes half the steps.
    #[inline(always)]
    fn usual_start(&mut self, event: &mut Event<'a>) -> Progress<'a> {
        let mut at = Progress::at_start(self.json);
        if self.usual_field(event, &mut at, Field::Type, r#"{"type":"#) {
            self.usual_field(event, &mut at, Field::Scheduler, r#","scheduler":"#);
            self.usual_field(event, &mut at, Field::Tenant, r#","tenant":"#);
            self.usual_field(event, &mut at, Field::Job, r#","job":"#);
        }
        at
    }

    #[inline(always)]
    fn usual_field(
        &mut self,
        event: &mut Event<'a>,
        at: &mut Progress<'a>,
        field: Field,
        key: &str,
    ) -> bool {
        let Some(string) = at.json.plain_string_after(key) else { return false };
        self.set(event, field, Scalar::String(string.into()));
        (at.last, at.given) = (Some(field), at.given | field);
        true
    }

    /// Reads the rest of an object into `into`, and returns its fields that were not `null`.
    #[inline(always)]
    fn object(&mut self, into: &mut impl Fill<'a>, at: Progress<'a>) -> Step<EnumSet<Field>> {
        let Progress { mut json, mut last, mut given } = at;
        loop {
            let field = match self.memory.layout.recognize(Gap::new(into.object(), last), &mut json)
            {
                Some(field) => field,
                None if json.skip_if('}') => break,
                None => {
                    self.json = json;
                    let field = self.parse_next_field(into.object(), last)?;
                    json = self.json;
                    let Some(field) = field else { break };
                    field
                }
            };
            last = Some(field);
            // Log shippers put a `time` of their own before the event's, so the last stands.
            if field == Field::Time && given.remove(field) {
                self.draft.faults.retain(|fault| fault.top_field() != last);
            }
            if let Some(string) = json.plain_string() {
                self.set(into, field, Scalar::String(string.into()));
            } else {
                self.json = json;
                let is_given = self.other_value(into, field)?;
                json = self.json;
                if !is_given {
                    continue;
                }
            }
            if !given.insert(field) {
                self.draft.fault(Fault::repeated(field));
            }
        }
        self.json = json;
        Ok(given)
    }

    /// Reads a field's value of any kind. Returns false for `null`.
    #[inline(always)]
    fn other_value(&mut self, into: &mut impl Fill<'a>, field: Field) -> Step<bool> {
        match (field, self.json.peek()?) {
            (_, Peek::Null) => return self.json.skip().map(|_| false),
            (Field::Victims | Field::Vetoes, Peek::Array) => into.read_list(self, field)?,
            (Field::Resources, Peek::Object) => into.set_resources(self.resources()?),
            (_, kind) => {
                let value = self.json.value(kind)?;
                self.set(into, field, value);
            }
        }
        Ok(true)
    }

    /// Steps over the keys that this sort of object does not have, and notes them for the reply.
    #[inline(never)]
    fn parse_next_field(&mut self, object: Object, last: Option<Field>) -> Step<Option<Field>> {
        let (mut start, mut is_first) = (Some(self.json), last.is_none());
        while let Some(key) = self.json.key(take(&mut is_first))? {
            // After an ignored key nothing is remembered, since the next body must report it too.
            let (start, kind) = (start.take(), self.json.peek()?);
            if let Some(field) = key.parse().ok().filter(|field| object.may_have(*field)) {
                if let Some(start) = start {
                    self.memory.layout.remember(
                        Gap::new(object, last),
                        field,
                        self.json.since(start),
                    );
                }
                return Ok(Some(field));
            }
            if kind != Peek::Null {
                self.draft.has_ignored_key = true;
                self.batch.note_ignored(self.draft.item.map(|(list, _)| list), &key);
            }
            self.json.skip()?;
        }
        Ok(None)
    }

    /// Steps over a value that should have been an object.
    #[cold]
    fn wrong_kind(&mut self, kind: Peek) -> Step<Fault> {
        self.json.skip().map(|_| Fault::new(None, kind_in_words(kind)))
    }

    #[inline(always)]
    fn set(&mut self, into: &mut impl Fill<'a>, field: Field, value: Scalar<'a>) {
        if let Err(unsuitable) = into.set(field, value) {
            self.draft.fault(Fault::new(field, unsuitable));
        }
    }

    fn event(&mut self, kind: Peek) -> Step<()> {
        if kind != Peek::Object {
            return self.wrong_kind(kind).map(|fault| self.batch.reject(&fault, None));
        }
        let event = &mut Event::default();
        let progress = self.usual_start(event);
        let (given, r#type) = (self.object(event, progress)?, event.r#type);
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
            None => self.batch.push(event),
        }
        self.draft.reset();
        let has_room = (self.has_room)(self.batch.bytes());
        if has_room { Ok(()) } else { Err(DecodeError::NoRoom.into()) }
    }

    #[inline(always)]
    pub fn vetoes(&mut self, event: &mut Event<'a>) -> Step<()> {
        let Some(list) = self.memory.vetoes.recognize(&mut self.json) else {
            return self.new_vetoes(event);
        };
        self.allowance.take_entries(list.vetoes).map_err(DecodeError::TooMuch)?;
        self.draft.entries += list.vetoes;
        event.packed_vetoes = Some(self.batch.copy_vetoes(&list.packed));
        Ok(())
    }

    #[inline(never)]
    fn new_vetoes(&mut self, event: &mut Event<'a>) -> Step<()> {
        let start = self.json;
        self.draft.has_ignored_key = false;
        event.vetoes.clear();
        self.list(Field::Vetoes, &mut event.vetoes)?;
        // A list that the reply has something to say about must be read each time.
        let is_clean = self.draft.faults.is_empty()
            && !self.draft.has_ignored_key
            && self.draft.entries <= MAX_ENTRIES;
        if is_clean
            && !event.vetoes.is_empty()
            && let Ok(packed) = self.batch.pack_vetoes(&event.vetoes)
        {
            let (json, vetoes) = (self.json.since(start), event.vetoes.len());
            self.memory.vetoes.remember(json, vetoes, self.batch.text(packed));
            event.packed_vetoes = Some(packed);
        }
        Ok(())
    }

    /// The value of `victims` or `vetoes`.
    pub fn list<T: Fill<'a> + Default>(&mut self, field: Field, items: &mut Vec<T>) -> Step<()> {
        self.each_item(|reader, kind, position| {
            reader.draft.item = Some((field, position));
            if kind != Peek::Object {
                return reader.wrong_kind(kind).map(|fault| reader.draft.fault(fault));
            }
            reader.allowance.take_entries(1).map_err(DecodeError::TooMuch)?;
            reader.object(items.push_mut(T::default()), Progress::at_start(reader.json))?;
            if !reader.draft.admit_entry() {
                items.pop();
            }
            Ok(())
        })?;
        self.draft.item = None;
        Ok(())
    }

    fn resources(&mut self) -> Step<Resources<'a>> {
        let mut amounts = Vec::new();
        let mut is_first = true;
        while let Some(name) = self.json.key(take(&mut is_first))? {
            self.allowance.take_resource(&name).map_err(DecodeError::TooMuch)?;
            let kind = self.json.peek()?;
            match self.json.value(kind)?.number() {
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
