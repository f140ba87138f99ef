//! A sender lays out each type of event in the same way every time. So the text that led from one
//! value to the next is remembered, and when it comes again it need not be parsed again.

use enumset::EnumSet;
use strum::VariantArray;

use super::json::Json;
use crate::event::{Field, Schema, Type};

/// In a smaller body, too little repeats to pay for the table.
const LEAST_BODY_BYTES: usize = 2048;
const PLACES_IN_AN_OBJECT: usize = EnumSet::<Field>::variant_count() as usize + 1;

/// A point between two fields: the sort of object, and the field that was read last.
#[derive(Clone, Copy)]
pub(super) struct Place(usize);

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

impl Place {
    #[inline(always)]
    pub fn new(object: Object, last: Option<Field>) -> Place {
        let object = match object {
            Object::Victim => 0,
            Object::Veto => 1,
            Object::Event(None) => 2,
            Object::Event(Some(r#type)) => 3 + r#type as usize,
        };
        Place(object * PLACES_IN_AN_OBJECT + last.map_or(0, |field| 1 + field as usize))
    }
}

/// For each place, the field that came next and the text that led to its value, such as `,"job":`.
pub(super) struct Layout<'a>(Vec<Option<(Field, &'a [u8])>>);

impl<'a> Layout<'a> {
    pub fn for_body(bytes: usize) -> Layout<'a> {
        let objects = if bytes < LEAST_BODY_BYTES { 0 } else { 3 + Type::VARIANTS.len() };
        Layout(vec![None; objects * PLACES_IN_AN_OBJECT])
    }

    /// Steps over the next key, if it is written just as the last one at this place was.
    #[inline(always)]
    pub fn recognize(&self, place: Place, json: &mut Json<'a>) -> Option<Field> {
        let (field, text) = (*self.0.get(place.0)?)?;
        json.skip_if(text).then_some(field)
    }

    pub fn remember(&mut self, place: Place, field: Field, text: &'a [u8]) {
        if let Some(next) = self.0.get_mut(place.0) {
            *next = Some((field, text));
        }
    }
}
