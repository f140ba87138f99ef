//! Events for the tests that do not care about their details.

use std::fmt::Display;

use serde_json::{Value, json};

pub const EXAMPLE: &str = include_str!("../../../config/example-events.jsonl");

/// What [`validation`] adds to.
pub const VALIDATIONS: &str = "sched_slot_validations_total";

/// An event that adds 1 to just one series of the job.
pub fn validation(job: impl Display) -> Value {
    json!({"type": "slot_validation", "job": job.to_string(), "outcome": "success"})
}

pub fn with(mut event: Value, field: &str, value: impl Into<Value>) -> Value {
    event[field] = value.into();
    event
}

pub fn lines<E: Display>(events: impl IntoIterator<Item = E>) -> String {
    events.into_iter().map(|event| format!("{event}\n")).collect()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
