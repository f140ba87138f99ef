//! An event's JSON, taken apart only as far as its own keys, so that a field can be added to it.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use super::{Type, decode};
use crate::time::Time;

/// It keeps its keys in order, repeats included, so the decoder judges it as it would the original.
#[derive(Default)]
pub struct RawEvent<'a> {
    pub fields: Vec<(String, Cow<'a, RawValue>)>,
}

impl RawEvent<'_> {
    /// As for the decoder, `null` and `""` stand for no value.
    pub fn get(&self, key: &str) -> Option<&RawValue> {
        let given = self.fields.iter().filter(|(_, value)| !matches!(value.get(), "null" | "\"\""));
        given.rev().find(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    pub fn r#type(&self) -> Option<Type> {
        serde_json::from_str::<String>(self.get("type")?.get()).ok()?.parse().ok()
    }

    pub fn time(&self) -> Option<Time> {
        decode::time(self.get("time")?.get())
    }

    pub fn push(&mut self, key: &str, value: impl Serialize) {
        let value = to_raw_value(&value).map_or(Cow::Borrowed(RawValue::NULL), Cow::Owned);
        self.fields.push((key.into(), value));
    }

    /// Replaces whatever the key had.
    pub fn set(&mut self, key: &str, value: impl Serialize) {
        self.fields.retain(|(name, _)| name != key);
        self.push(key, value);
    }
}

impl Serialize for RawEvent<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        json.collect_map(self.fields.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for RawEvent<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(RawEvent::default())
    }
}

impl<'de> Visitor<'de> for RawEvent<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry()? {
            self.fields.push((key, Cow::Borrowed(value)));
        }
        Ok(self)
    }
}
