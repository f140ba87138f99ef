//! One JSON object to one [`Event`].
//!
//! A value of the wrong kind is noted as a fault of its event, never raised as a serde error,
//! which would end the body.

use enumset::EnumSet;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess};
use serde_json::de::StrRead;

use super::DecodeError;
use super::allowance::{Allowance, Excess};
use super::lenient::{Key, Lenient, Shape};
use super::scalar::Scalar;
use crate::event::fault::Fault;
use crate::event::{Batch, Event, Field, Resources, Schema, Veto, Victim, check};

/// Victims, vetoes and resources in one event. It bounds what decoding one event can allocate.
const MAX_ENTRIES: usize = 200_000;

pub(super) struct Reader<'b, 'de> {
    batch: &'b mut Batch,
    has_room: &'b mut dyn FnMut(usize) -> bool,
    allowance: Allowance,
    /// Why reading was stopped, if that was not for broken JSON. A serde error cannot carry it.
    pub refusal: Option<DecodeError>,
    /// Whether scalars are read with [`Scalar::exact`].
    is_exact: bool,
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

    fn admit_entry(&mut self) -> bool {
        self.entries += 1;
        self.entries <= MAX_ENTRIES
    }

    #[inline]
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

impl<'b, 'de> Reader<'b, 'de> {
    pub fn new(
        batch: &'b mut Batch,
        has_room: &'b mut dyn FnMut(usize) -> bool,
        is_exact: bool,
    ) -> Self {
        let (allowance, draft) = Default::default();
        Reader { batch, has_room, is_exact, allowance, refusal: None, draft }
    }

    /// Reads one value at the top of the body: an event, or an array of them.
    #[inline]
    pub fn read(
        &mut self,
        json: &mut serde_json::Deserializer<StrRead<'de>>,
    ) -> serde_json::Result<()> {
        Lenient(Events { reader: self, in_array: false }).deserialize(json).map(drop)
    }

    #[cold]
    fn refuse<E: de::Error>(&mut self, why: DecodeError) -> E {
        self.refusal = Some(why);
        E::custom("refused")
    }

    #[inline]
    fn spend<E: de::Error>(
        &mut self,
        take: impl FnOnce(&mut Allowance) -> Result<(), Excess>,
    ) -> Result<(), E> {
        take(&mut self.allowance).map_err(|excess| self.refuse(DecodeError::TooMuch(excess)))
    }

    #[inline(always)]
    fn value<A: MapAccess<'de>>(&self, map: &mut A) -> Result<Scalar<'de>, A::Error> {
        if self.is_exact { map.next_value().map(Scalar::exact) } else { map.next_value() }
    }

    /// Reads an object whose keys may be `known`, and returns those that had a value.
    #[inline(always)]
    fn object<A: MapAccess<'de>>(
        &mut self,
        mut map: A,
        known: impl Fn(Field) -> bool,
        mut read: impl FnMut(&mut Self, Field, &mut A) -> Result<bool, A::Error>,
    ) -> Result<EnumSet<Field>, A::Error> {
        let mut given = EnumSet::new();
        while let Some(key) = map.next_key_seed(Key)? {
            match key.parse() {
                // Log shippers put a `time` of their own before the event's, so the last stands.
                Ok(Field::Time) if known(Field::Time) => {
                    self.draft.faults.retain(|fault| fault.top_field() != Some(Field::Time));
                    read(self, Field::Time, &mut map)?;
                }
                Ok(field) if known(field) => {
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
    #[inline(always)]
    fn scalar<A: MapAccess<'de>>(
        &mut self,
        field: Field,
        map: &mut A,
        set: impl FnOnce(&mut Event<'de>, &mut Scalar<'de>) -> Option<()>,
    ) -> Result<bool, A::Error> {
        let mut value = self.value(map)?;
        if let Scalar::Null = value {
            return Ok(false);
        }
        if set(&mut self.draft.event, &mut value).is_none() {
            if !self.is_exact && matches!(value, Scalar::Float(_)) {
                return Err(de::Error::custom("this may be a long integer; read it exactly"));
            }
            self.draft.fault(Fault::new(field, value));
        }
        Ok(true)
    }

    fn event<A: MapAccess<'de>>(&mut self, map: A) -> Result<(), A::Error> {
        let given = self.object(
            map,
            |_| true,
            |reader, field, map| match field {
                Field::Victims | Field::Vetoes => map.next_value_seed(Lenient(List(reader, field))),
                Field::Resources => {
                    let mut amounts = Vec::new();
                    let given = map.next_value_seed(Lenient(Amounts(reader, &mut amounts)))?;
                    if given {
                        reader.draft.event.resources = Some(amounts);
                    }
                    Ok(given)
                }
                _ => reader.scalar(field, map, |event, value| set_event(event, field, value)),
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
        if has_room { Ok(()) } else { Err(self.refuse(DecodeError::NoRoom)) }
    }

    fn victim<A: MapAccess<'de>>(&mut self, map: A) -> Result<(), A::Error> {
        self.spend(Allowance::take_entry)?;
        let mut victim = Victim::default();
        self.object(
            map,
            |field| Schema::VICTIM.fields().contains(field),
            |reader, field, map| match field {
                Field::Resources => {
                    map.next_value_seed(Lenient(Amounts(reader, &mut victim.resources)))
                }
                _ => reader.scalar(field, map, |_, value| set_victim(&mut victim, field, value)),
            },
        )?;
        if self.draft.admit_entry() {
            self.draft.event.victims.push(victim);
        }
        Ok(())
    }

    fn veto<A: MapAccess<'de>>(&mut self, map: A) -> Result<(), A::Error> {
        self.spend(Allowance::take_entry)?;
        let mut veto = Veto::default();
        self.object(
            map,
            |field| Schema::VETO.fields().contains(field),
            |reader, field, map| {
                reader.scalar(field, map, |_, value| set_veto(&mut veto, field, value))
            },
        )?;
        if self.draft.admit_entry() {
            self.draft.event.vetoes.push(veto);
        }
        Ok(())
    }
}

#[inline(always)]
fn set_event<'de>(event: &mut Event<'de>, field: Field, value: &mut Scalar<'de>) -> Option<()> {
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
    Some(())
}

#[inline(always)]
fn set_victim<'de>(victim: &mut Victim<'de>, field: Field, value: &mut Scalar<'de>) -> Option<()> {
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
    Some(())
}

#[inline(always)]
fn set_veto<'de>(veto: &mut Veto<'de>, field: Field, value: &mut Scalar<'de>) -> Option<()> {
    match field {
        Field::Kind => veto.kind = value.name()?,
        Field::Reason => veto.reason = value.name()?,
        Field::Dynamic => veto.dynamic = Some(value.boolean()?),
        _ => {}
    }
    Some(())
}

/// A value at the top of the body, or in an array there.
struct Events<'a, 'b, 'de> {
    reader: &'a mut Reader<'b, 'de>,
    in_array: bool,
}

impl<'de> Shape<'de> for Events<'_, '_, 'de> {
    fn object<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        self.reader.event(map)
    }

    fn list<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if self.in_array {
            return self.unexpected_list(list);
        }
        let reader = self.reader;
        while list.next_element_seed(Lenient(Events { reader, in_array: true }))?.is_some() {}
        Ok(())
    }

    fn null(self) {
        self.unexpected("null");
    }

    fn unexpected(self, found: &str) {
        self.reader.batch.reject(&Fault::new(None, found), None);
    }
}

/// The value of `victims` or `vetoes`.
struct List<'a, 'b, 'de>(&'a mut Reader<'b, 'de>, Field);

impl<'de> Shape<'de> for List<'_, '_, 'de> {
    fn list<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let List(reader, field) = self;
        for position in 0.. {
            reader.draft.item = Some((field, position));
            if list.next_element_seed(Lenient(Item(reader, field)))?.is_none() {
                break;
            }
        }
        reader.draft.item = None;
        Ok(())
    }

    fn unexpected(self, found: &str) {
        self.0.draft.fault(Fault::new(self.1, found));
    }
}

/// A victim or a veto.
struct Item<'a, 'b, 'de>(&'a mut Reader<'b, 'de>, Field);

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
struct Amounts<'a, 'b, 'de>(&'a mut Reader<'b, 'de>, &'a mut Resources<'de>);

impl<'de> Shape<'de> for Amounts<'_, '_, 'de> {
    fn object<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(name) = map.next_key_seed(Key)? {
            self.0.spend(|allowance| allowance.take_resource(&name))?;
            let (value, draft) = (self.0.value(&mut map)?, &mut self.0.draft);
            match value.number() {
                Some(amount) if draft.admit_entry() => self.1.push((name, amount)),
                None if !matches!(value, Scalar::Null) => {
                    draft.fault(check::bad_amount(&name, value))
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
