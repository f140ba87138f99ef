//! A sender lays out each type of event in the same way every time. So the text that led from one
//! value to the next is remembered, and when it comes again it need not be parsed again.

use enumset::EnumSet;
use strum::VariantArray;

use super::json::Json;
use crate::event::{Field, Schema, Type};

/// In a smaller body, too little repeats to pay for the table.
const LEAST_BODY_BYTES: usize = 2048;
/// A victim, a veto, and an event whose type has not been read yet.
const UNTYPED_OBJECTS: usize = 3;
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

/// For each gap, the field that came next and the text that led to its value, such as `,"job":`.
/// That text may include ignored fields, which were noted for the reply the first time.
pub(super) struct Layout<'a>(Vec<Option<(Field, &'a [u8])>>);

impl<'a> Layout<'a> {
    pub fn for_body(bytes: usize) -> Layout<'a> {
        let objects =
            if bytes < LEAST_BODY_BYTES { 0 } else { UNTYPED_OBJECTS + Type::VARIANTS.len() };
        Layout(vec![None; objects * GAPS_IN_AN_OBJECT])
    }

    /// Steps over the next key, if it is written just as the last one in this gap was.
    #[inline(always)]
    pub fn recognize(&self, gap: Gap, json: &mut Json<'a>) -> Option<Field> {
        let (field, text) = (*self.0.get(gap.0)?)?;
        json.skip_if(text).then_some(field)
    }

    pub fn remember(&mut self, gap: Gap, field: Field, text: &'a [u8]) {
        if let Some(next) = self.0.get_mut(gap.0) {
            *next = Some((field, text));
        }
    }
}
