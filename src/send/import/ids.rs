//! Ids for events that have none.
//!
//! The id is a hash of the event, and its number among the equal events in the file. So equal lines
//! each count, and each has the same id in any other file that covers the same time. The history
//! stores these ids, so the recipe must stay.

use std::collections::HashMap;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use crate::event::{RawEvent, Type};

#[derive(Default)]
pub(super) struct Ids {
    /// By the first 96 bits of the hash, which keeps an entry to 16 bytes.
    copies: HashMap<[u8; 12], u32>,
}

impl Ids {
    /// The event with an id, or `None` if it needs none or is for the exporter to refuse.
    pub fn add_to(&mut self, json: &[u8]) -> Option<Vec<u8>> {
        let mut event: RawEvent = serde_json::from_slice(json).ok()?;
        if event.get("id").is_some() || !event.r#type().is_some_and(Type::is_in_history) {
            return None;
        }
        // JSON that is too odd for a `Value`, such as a field of 1e999, is hashed as it stands.
        let canonical = serde_json::from_slice(json).map(|value| canonical(value).to_string());
        let hash = xxh3_128(canonical.as_ref().map_or(json, String::as_bytes));
        let copy = self.copies.entry(*hash.to_le_bytes().first_chunk()?).or_default();
        *copy += 1;
        event.set("id", format_args!("import/{hash:x}-{copy}"));
        serde_json::to_vec(&event).ok()
    }
}

/// Evens out what a tool such as `jq` may change: the order of keys, empty fields, and `8.0` for `8`.
fn canonical(value: Value) -> Value {
    match value {
        Value::Object(mut fields) => {
            fields.retain(|_, value| !value.is_null() && value.as_str() != Some(""));
            fields.sort_keys();
            fields.into_iter().map(|(key, value)| (key, canonical(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() < 9e15 => (float as i64).into(),
            _ => number.into(),
        },
        other => other,
    }
}
