//! A sender lays out each type of event in the same way every time. So the text that led from one
//! value to the next is remembered, and when it comes again it need not be parsed again.

use enumset::EnumSet;
use strum::VariantArray;

use super::block::Block;
use super::json::Json;
use crate::event::{Field, Schema, Type};

const TYPES: usize = Type::VARIANTS.len();
/// Besides the types, an event whose type has not been read yet, a victim and a veto.
const OBJECTS: usize = TYPES + 3;
const FIELDS: usize = EnumSet::<Field>::variant_count() as usize;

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
            Object::Event(r#type) => r#type.map_or(TYPES, |r#type| r#type as usize),
            Object::Victim => TYPES + 1,
            Object::Veto => TYPES + 2,
        };
        Gap(object * (FIELDS + 1) + last.map_or(FIELDS, |field| field as usize))
    }
}

/// For each gap, the field that came next.
pub(super) struct Layout([Key; OBJECTS * (FIELDS + 1)]);

/// A field, and the text that led to its value, such as `,"job":`.
#[derive(Clone, Copy)]
struct Key {
    field: Field,
    text: [Block; 2],
    length: usize,
}

/// It is too long to match any text.
const NO_KEY: Key = Key { field: Field::Type, text: [Block::EMPTY; 2], length: usize::MAX };

impl Default for Layout {
    fn default() -> Layout {
        Layout([NO_KEY; _])
    }
}

impl Layout {
    /// Steps over the next key, if it is written just as the last one in this gap was.
    #[inline(always)]
    pub fn recognize(&self, gap: Gap, json: &mut Json<'_>) -> Option<Field> {
        let key = &self.0[gap.0];
        json.skip_if_like(&key.text, key.length).then_some(key.field)
    }

    /// A text that is longer than two blocks is never recognized.
    pub fn remember(&mut self, gap: Gap, field: Field, text: &str) {
        let blocks = [0, Block::BYTES].map(|start| Block::at(text, start));
        self.0[gap.0] = Key { field, text: blocks, length: text.len() };
    }
}
