//! A posted body to a [`Batch`], in one pass and without copying.
//!
//! A value of the wrong kind is noted as a fault of its event, never raised as a serde error,
//! which would end the body. So a serde error always means broken JSON.

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess};
use serde_json::value::RawValue;

use super::fault::{Excerpt, Fault};
use super::lenient::{Key, Lenient, Shape};
use super::{Batch, Event, Field, Fields, Resources, Veto, Victim, scalar};

/// Victims, vetoes and resources in one event. It bounds what decoding one event can allocate.
const MAX_ENTRIES: usize = 200_000;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("{problem} at line {line} column {column}")]
    Broken { problem: String, line: usize, column: usize },
    #[error("the body is empty; send one JSON event, an array of them, or one on each line")]
    Empty,
    #[error("no memory for more events")]
    NoRoom,
}

impl DecodeError {
    fn broken(problem: String, before: &[u8]) -> DecodeError {
        let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let line = 1 + memchr::memchr_iter(b'\n', before).count();
        DecodeError::Broken { problem, line, column: before.len() - start + 1 }
    }

    /// Moves serde's position, which counts from the start of one value, to the whole body.
    fn from_serde(error: &serde_json::Error, before: &str) -> DecodeError {
        let message = error.to_string();
        let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
        let mut broken = DecodeError::broken(format!("broken JSON: {problem}"), before.as_bytes());
        if let DecodeError::Broken { line, column, .. } = &mut broken {
            *column = error.column() + if error.line() > 1 { 0 } else { *column - 1 };
            *line += error.line().saturating_sub(1);
        }
        broken
    }
}

/// Adds the body's events to the batch. `has_room` is told the batch's size as it grows.
pub fn decode(
    body: &[u8],
    batch: &mut Batch,
    has_room: &mut dyn FnMut(usize) -> bool,
) -> Result<(), DecodeError> {
    let text = str::from_utf8(body).map_err(|error| {
        DecodeError::broken("the body is not UTF-8: bad byte".into(), &body[..error.valid_up_to()])
    })?;
    // Files that were joined with `cat` have a byte-order mark before each part.
    let skip_blanks = |text| str::trim_start_matches(text, [' ', '\t', '\r', '\n', '\u{feff}']);
    let mut rest = skip_blanks(text);
    if rest.is_empty() {
        return Err(DecodeError::Empty);
    }
    batch.expect_json(body.len());
    let mut decoder = Decoder { batch, has_room, no_room: false, draft: Draft::default() };
    while !rest.is_empty() {
        let mut json = serde_json::Deserializer::from_str(rest);
        let events = Lenient(Events { decoder: &mut decoder, in_array: false });
        if let Err(error) = events.deserialize(&mut json) {
            return Err(match decoder.no_room {
                true => DecodeError::NoRoom,
                false => DecodeError::from_serde(&error, &text[..text.len() - rest.len()]),
            });
        }
        rest = skip_blanks(&rest[json.into_iter::<IgnoredAny>().byte_offset()..]);
    }
    Ok(())
}

struct Decoder<'b, 'de> {
    batch: &'b mut Batch,
    has_room: &'b mut dyn FnMut(usize) -> bool,
    no_room: bool,
    draft: Draft<'de>,
}

/// What is known of the event being read. Its lists are reused from one event to the next.
#[derive(Default)]
struct Draft<'de> {
    event: Event<'de>,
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

    fn admit_entry(&mut self, list: Field) -> bool {
        self.entries += 1;
        if self.entries == MAX_ENTRIES + 1 {
            let limit = format!("within {MAX_ENTRIES} victims, vetoes and resources an event");
            self.fault(Fault::new(list, "too long").must_be(limit));
        }
        self.entries <= MAX_ENTRIES
    }

    fn reset(&mut self) {
        let (mut victims, mut vetoes) =
            (std::mem::take(&mut self.event.victims), std::mem::take(&mut self.event.vetoes));
        victims.clear();
        vetoes.clear();
        self.event = Event { victims, vetoes, ..Event::default() };
        self.faults.clear();
        self.entries = 0;
    }
}

impl<'de> Decoder<'_, 'de> {
    /// Reads an object whose keys may be `known`, and returns those that had a value.
    #[inline]
    fn object<A: MapAccess<'de>>(
        &mut self,
        mut map: A,
        known: impl Fn(Field) -> bool,
        mut read: impl FnMut(&mut Self, Field, &mut A) -> Result<bool, A::Error>,
    ) -> Result<Fields, A::Error> {
        let mut given = Fields::default();
        while let Some(key) = map.next_key_seed(Key)? {
            match Field::named(&key) {
                Some(field) if known(field) => {
                    if read(self, field, &mut map)? && !given.insert(field) {
                        self.draft.fault(Fault::repeated(field));
                    }
                }
                _ => {
                    if map.next_value::<Option<IgnoredAny>>()?.is_some() {
                        self.batch.note_ignored(self.draft.item.map(|(list, _)| list), &key);
                    }
                }
            }
        }
        Ok(given)
    }

    /// Reads the next value with `set`, which gives `None` if it does not suit the field.
    #[inline]
    fn scalar<A: MapAccess<'de>>(
        &mut self,
        field: Field,
        map: &mut A,
        set: impl FnOnce(&mut Event<'de>, &'de str) -> Option<()>,
    ) -> Result<bool, A::Error> {
        let json = map.next_value::<&RawValue>()?.get();
        if json == "null" {
            return Ok(false);
        }
        if set(&mut self.draft.event, json).is_none() {
            self.draft.fault(Fault::new(field, Excerpt(json)));
        }
        Ok(true)
    }

    fn event<A: MapAccess<'de>>(&mut self, map: A) -> Result<(), A::Error> {
        let given = self.object(
            map,
            |_| true,
            |decoder, field, map| match field {
                Field::Victims | Field::Vetoes => {
                    map.next_value_seed(Lenient(List(decoder, field)))
                }
                Field::Resources => {
                    let mut amounts = Vec::new();
                    let given = map.next_value_seed(Lenient(Amounts(decoder, &mut amounts)))?;
                    if given {
                        decoder.draft.event.resources = Some(amounts);
                    }
                    Ok(given)
                }
                _ => decoder.scalar(field, map, |event, json| set_event(event, field, json)),
            },
        )?;
        let r#type = self.draft.event.r#type;
        let applicable = r#type.map(|r#type| r#type.fields());
        for field in given.without(applicable.unwrap_or(given)).iter() {
            self.batch.note_ignored(None, field.name());
        }
        let matters = |field| applicable.map_or(field == Field::Type, |set| set.contains(field));
        match self.draft.faults.iter().find(|fault| fault.top_field().is_some_and(matters)) {
            Some(fault) => self.batch.reject(fault, r#type),
            None => self.batch.push(&self.draft.event),
        }
        self.draft.reset();
        self.no_room = !(self.has_room)(self.batch.bytes());
        if self.no_room { Err(de::Error::custom("no room")) } else { Ok(()) }
    }

    fn victim<A: MapAccess<'de>>(&mut self, map: A) -> Result<(), A::Error> {
        let mut victim = Victim::default();
        self.object(
            map,
            |field| Fields::VICTIM.contains(field),
            |decoder, field, map| match field {
                Field::Resources => {
                    map.next_value_seed(Lenient(Amounts(decoder, &mut victim.resources)))
                }
                _ => decoder.scalar(field, map, |_, json| set_victim(&mut victim, field, json)),
            },
        )?;
        if self.draft.admit_entry(Field::Victims) {
            self.draft.event.victims.push(victim);
        }
        Ok(())
    }

    fn veto<A: MapAccess<'de>>(&mut self, map: A) -> Result<(), A::Error> {
        let mut veto = Veto::default();
        self.object(
            map,
            |field| Fields::VETO.contains(field),
            |decoder, field, map| {
                decoder.scalar(field, map, |_, json| set_veto(&mut veto, field, json))
            },
        )?;
        if self.draft.admit_entry(Field::Vetoes) {
            self.draft.event.vetoes.push(veto);
        }
        Ok(())
    }
}

#[inline]
fn set_event<'de>(event: &mut Event<'de>, field: Field, json: &'de str) -> Option<()> {
    match field {
        Field::Type => event.r#type = Some(scalar::keyword(json)?),
        Field::Scheduler => event.scheduler = scalar::name(json)?,
        Field::Tenant => event.tenant = scalar::name(json)?,
        Field::Job => event.job = scalar::name(json)?,
        Field::Id => event.id = scalar::name(json)?,
        Field::Count => event.count = Some(scalar::number(json)?),
        Field::Time => event.time = Some(scalar::time(json)?),
        Field::Outcome => event.outcome = Some(scalar::keyword(json)?),
        Field::Phase => event.phase = scalar::keyword(json)?,
        Field::Tier => event.tier = scalar::name(json)?,
        Field::OffersEvaluated => event.offers_evaluated = Some(scalar::number(json)?),
        Field::DurationSeconds => event.duration_seconds = Some(scalar::number(json)?),
        Field::WaitSeconds => event.wait_seconds = Some(scalar::number(json)?),
        Field::RuntimeSeconds => event.runtime_seconds = Some(scalar::number(json)?),
        Field::Sorter => event.sorter = scalar::name(json)?,
        Field::Dirty => event.dirty = Some(scalar::boolean(json)?),
        _ => {}
    }
    Some(())
}

#[inline]
fn set_victim<'de>(victim: &mut Victim<'de>, field: Field, json: &'de str) -> Option<()> {
    match field {
        Field::Tenant => victim.tenant = scalar::name(json)?,
        Field::Job => victim.job = scalar::name(json)?,
        Field::Tier => victim.tier = scalar::name(json)?,
        Field::Task => victim.task = scalar::name(json)?,
        Field::RuntimeSeconds => victim.runtime_seconds = Some(scalar::number(json)?),
        Field::LostSeconds => victim.lost_seconds = Some(scalar::number(json)?),
        _ => {}
    }
    Some(())
}

#[inline]
fn set_veto<'de>(veto: &mut Veto<'de>, field: Field, json: &'de str) -> Option<()> {
    match field {
        Field::Kind => veto.kind = scalar::name(json)?,
        Field::Reason => veto.reason = scalar::name(json)?,
        Field::Dynamic => veto.dynamic = Some(scalar::boolean(json)?),
        _ => {}
    }
    Some(())
}

/// A value at the top of the body, or in an array there.
struct Events<'a, 'b, 'de> {
    decoder: &'a mut Decoder<'b, 'de>,
    in_array: bool,
}

impl<'de> Shape<'de> for Events<'_, '_, 'de> {
    fn object<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        self.decoder.event(map)
    }

    fn list<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if self.in_array {
            return self.unexpected_list(list);
        }
        let decoder = self.decoder;
        while list.next_element_seed(Lenient(Events { decoder, in_array: true }))?.is_some() {}
        Ok(())
    }

    fn null(self) {
        self.unexpected("null");
    }

    fn unexpected(self, found: &str) {
        self.decoder.batch.reject(&Fault::new(None, found), None);
    }
}

/// The value of `victims` or `vetoes`.
struct List<'a, 'b, 'de>(&'a mut Decoder<'b, 'de>, Field);

impl<'de> Shape<'de> for List<'_, '_, 'de> {
    fn list<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let List(decoder, field) = self;
        for position in 0.. {
            decoder.draft.item = Some((field, position));
            if list.next_element_seed(Lenient(Item(decoder, field)))?.is_none() {
                break;
            }
        }
        decoder.draft.item = None;
        Ok(())
    }

    fn unexpected(self, found: &str) {
        self.0.draft.fault(Fault::new(self.1, found));
    }
}

/// A victim or a veto.
struct Item<'a, 'b, 'de>(&'a mut Decoder<'b, 'de>, Field);

impl<'de> Shape<'de> for Item<'_, '_, 'de> {
    fn object<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        if self.1 == Field::Victims { self.0.victim(map) } else { self.0.veto(map) }
    }

    fn null(self) {
        self.unexpected("null");
    }

    fn unexpected(self, found: &str) {
        self.0.draft.fault(Fault::new(None, found));
    }
}

/// The value of `resources`.
struct Amounts<'a, 'b, 'de>(&'a mut Decoder<'b, 'de>, &'a mut Resources<'de>);

impl<'de> Shape<'de> for Amounts<'_, '_, 'de> {
    fn object<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let draft = &mut self.0.draft;
        while let Some(name) = map.next_key_seed(Key)? {
            let json = map.next_value::<&RawValue>()?.get();
            match scalar::number(json) {
                Some(amount) if draft.admit_entry(Field::Resources) => self.1.push((name, amount)),
                None if json != "null" => {
                    draft.fault(super::check::bad_amount(&name, Excerpt(json)))
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn unexpected(self, found: &str) {
        self.0.draft.fault(Fault::new(Field::Resources, found));
    }
}
