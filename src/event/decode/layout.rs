//! A sender lays out each type of event in the same way every time. So the text that led from one
//! value to the next is remembered, and when it comes again it need not be parsed again.

use std::cell::RefCell;

use enumset::EnumSet;
use strum::VariantArray;

use super::json::Json;
use crate::event::{Field, Schema, Type};

/// A victim, a veto, and an event whose type has not been read yet.
const UNTYPED_OBJECTS: usize = 3;
const OBJECTS: usize = UNTYPED_OBJECTS + Type::VARIANTS.len();
const GAPS_IN_AN_OBJECT: usize = EnumSet::<Field>::variant_count() as usize + 1;

/// The gap before a field, known by the sort of object and the field that was read last.
#[derive(Clone, Copy)]
pub(super) struct Gap(usize);

#[derive(Clone, Copy)]
pub(super) enum Object {
    Victim,
    Veto,
    /// With its type, if that has been read.
    Event(Option<Type>),
}

impl Object {
    pub fn may_have(self, field: Field) -> bool {
        match self {
            Object::Victim => Schema::VICTIM.fields().contains(field),
            Object::Veto => Schema::VETO.fields().contains(field),
            Object::Event(_) => true,
        }
    }
}

impl Gap {
    #[inline(always)]
    pub fn new(object: Object, last: Option<Field>) -> Gap {
        let object = match object {
            Object::Victim => 0,
            Object::Veto => 1,
            Object::Event(None) => 2,
            Object::Event(Some(r#type)) => UNTYPED_OBJECTS + r#type as usize,
        };
        Gap(object * GAPS_IN_AN_OBJECT + last.map_or(0, |field| 1 + field as usize))
    }
}

/// For each gap, the field that came next.
pub(super) struct Layout([Option<Key>; OBJECTS * GAPS_IN_AN_OBJECT]);

/// A field, and the text that led to its value, such as `,"job":`.
#[derive(Clone, Copy)]
struct Key {
    field: Field,
    length: u8,
    text: [u8; 30],
}

thread_local! {
    /// Kept from one body to the next, for senders of single events. It changes no result.
    pub(super) static LAYOUT: RefCell<Layout> = const { RefCell::new(Layout([None; _])) };
}

impl Layout {
    /// Steps over the next key, if it is written just as the last one in this gap was.
    #[inline(always)]
    pub fn recognize(&self, gap: Gap, json: &mut Json<'_>) -> Option<Field> {
        let key = self.0[gap.0].as_ref()?;
        json.skip_if(&key.text[..key.length.into()]).then_some(key.field)
    }

    /// A text that is too long is not remembered.
    pub fn remember(&mut self, gap: Gap, field: Field, text: &[u8]) {
        let mut key = Key { field, length: text.len() as u8, text: [0; _] };
        if let Some(room) = key.text.get_mut(..text.len()) {
            room.copy_from_slice(text);
            self.0[gap.0] = Some(key);
        }
    }
}
