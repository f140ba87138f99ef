//! Ids for events that have none.
//!
//! The id is a hash of the event, and its number among the equal events in the file. So equal lines
//! each count, and each has the same id in any other file that covers the same time. The history
//! stores these ids, so the recipe must stay.

use std::collections::HashMap;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use crate::event::RawEvent;

#[derive(Default)]
pub(super) struct Ids {
    /// By the first 96 bits of the hash, which keeps an entry to 16 bytes.
    copies: HashMap<[u8; 12], u32>,
}

impl Ids {
    /// The event with an id, or `None` if it needs none or is for the exporter to refuse.
    pub fn add_to(&mut self, json: &[u8]) -> Option<Vec<u8>> {
        let mut event: RawEvent = serde_json::from_slice(json).ok()?;
        let r#type = event.r#type().filter(|it| it.is_in_history() && event.get("id").is_none())?;
        let hash = match serde_json::from_slice::<Value>(json) {
            Ok(mut value) => {
                value["type"] = r#type.name().into();
                value["time"] = event.time()?.0.into();
                xxh3_128(canonical(value).to_string().as_bytes())
            }
            // It is too odd for a `Value`, as with a field of 1e999, and is hashed as it stands.
            Err(_) => xxh3_128(json),
        };
        let copy = self.copies.entry(*hash.to_le_bytes().first_chunk()?).or_default();
        *copy += 1;
        event.set("id", format_args!("import/{hash:x}-{copy}"));
        serde_json::to_vec(&event).ok()
    }
}

/// Evens out what another export of the same events may change: the order of keys, empty fields,
/// and `8.0` or `"8"` for `8`.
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
        Value::String(text) => match text.parse() {
            Ok(number) => canonical(Value::Number(number)),
            Err(_) => text.into(),
        },
        other => other,
    }
}
