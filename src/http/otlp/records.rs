//! Turns log records into the JSON of events, which is then decoded like any other post.

use std::collections::HashMap;

use prost::Message;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::envelope::{Encoding, Part};
use super::messages::{AnyValue, KeyValue, LogRecord, Resource, Value};
use crate::encoding::without_bom;
use crate::event::RawEvent;
use crate::http::Refusal;
use crate::ingest::Reservation;

const EVENT_PREFIX: &str = "sched.";
const MAX_RECORD_BYTES: usize = 2 << 20;
/// The most memory that one byte of a record takes once it is decoded.
const DECODED_BYTES: usize = 48;
/// What is kept for each event besides its JSON: its position, and its entry among the copies.
const BYTES_PER_EVENT: usize = 96;

#[derive(Default)]
pub(super) struct Events {
    /// JSON Lines.
    pub json: Vec<u8>,
    /// For each event, its record's position in the request.
    pub positions: Vec<u64>,
    /// Records that are no events.
    pub skipped: u64,
    /// Records that cannot be read, with the position of the first and the reason.
    pub unreadable: u64,
    pub first_unreadable: Option<(u64, String)>,
}

/// Makes the ids of records that have none, so that each counts once however often it is sent.
#[derive(Default)]
struct Ids {
    /// The hash of the current resource.
    sender: u64,
    /// Records that are alike in every way are told apart by their number within the request.
    copies: HashMap<u128, u32>,
}

impl Ids {
    /// The history stores these ids, so the recipe must stay.
    fn next(&mut self, record: &LogRecord) -> String {
        let hash = xxh3_128_with_seed(&record.encode_to_vec(), self.sender);
        let copy = self.copies.entry(hash).or_default();
        *copy += 1;
        format!("otlp/{hash:x}-{copy}")
    }
}

pub(super) fn read(
    request: &[u8],
    encoding: Encoding,
    reservation: &mut Reservation,
) -> Result<Events, Refusal> {
    let (mut events, mut ids) = (Events::default(), Ids::default());
    encoding.walk(request, |part| {
        let (Part::Resource(Some(bytes)) | Part::Record(bytes)) = part else {
            ids.sender = 0;
            return Ok(());
        };
        let is_too_large = bytes.len() > MAX_RECORD_BYTES;
        let decoding = if is_too_large { 0 } else { DECODED_BYTES * bytes.len() };
        let kept = events.json.capacity() + BYTES_PER_EVENT * events.positions.len();
        reservation.grow_to(request.len() + kept + decoding)?;
        match part {
            Part::Resource(_) => {
                let resource = (!is_too_large).then(|| encoding.decode::<Resource>(bytes).ok());
                ids.sender =
                    resource.flatten().map_or(xxh3_64(bytes), |it| xxh3_64(&it.encode_to_vec()));
            }
            Part::Record(_) if is_too_large => events.add(Err("it is over 2 MiB".into()), &mut ids),
            Part::Record(_) => events.add(encoding.decode(bytes), &mut ids),
        }
        Ok(())
    })?;
    Ok(events)
}

impl Events {
    fn add(&mut self, record: Result<LogRecord, String>, ids: &mut Ids) {
        let position = self.positions.len() as u64 + self.skipped + self.unreadable;
        match record.and_then(|record| json_of(&record, ids)) {
            Ok(None) => self.skipped += 1,
            Ok(Some(json)) => {
                self.json.extend(json);
                self.json.push(b'\n');
                self.positions.push(position);
            }
            Err(why) => {
                self.unreadable += 1;
                self.first_unreadable.get_or_insert((position, why));
            }
        }
    }
}

/// `None` if the record is no event.
fn json_of(record: &LogRecord, ids: &mut Ids) -> Result<Option<Vec<u8>>, String> {
    let name = Some(&*record.event_name).filter(|name| !name.is_empty());
    let name = name.or_else(|| text(attribute(record, "event.name")?));
    let mut event = match (name.and_then(|name| name.strip_prefix(EVENT_PREFIX)), body(record)) {
        (Some(r#type), body) => {
            let mut event = body.unwrap_or_default();
            // Dotted keys are OpenTelemetry's own, such as `code.file.path`.
            let attributes = record.attributes.iter().filter(|it| !it.key.contains('.'));
            attributes.for_each(|KeyValue { key, value }| event.push(key, value));
            event.set("type", r#type);
            event
        }
        (None, Some(body)) if body.r#type().is_some() => body,
        (None, _) => return Ok(None),
    };
    let times = [record.time_unix_nano, record.observed_time_unix_nano];
    let time = times.into_iter().flatten().find(|time| *time > 0);
    if let Some(nanoseconds) = time.filter(|_| event.get("time").is_none()) {
        let time =
            jiff::Timestamp::from_nanosecond(nanoseconds.into()).map_err(|it| it.to_string())?;
        event.set("time", time);
    }
    if event.get("id").is_none() {
        match attribute(record, "log.record.uid") {
            Some(uid) => event.set("id", uid),
            // Without a time, a record that is sent again cannot be told from a new one.
            None if time.is_some() => event.set("id", ids.next(record)),
            None => {}
        }
    }
    let json = serde_json::to_vec(&event).map_err(|error| error.to_string())?;
    // The decoder would refuse the whole request for one key with half a surrogate pair.
    if memchr::memmem::find(&json, b"\\u").is_some() {
        serde_json::from_slice::<serde_json::Value>(&json)
            .map_err(|it| crate::event::json_problem(&it))?;
    }
    Ok(Some(json))
}

/// The body's fields, if it is a map or the text of a JSON object.
fn body(record: &LogRecord) -> Option<RawEvent<'_>> {
    let body = record.body.as_ref()?;
    let Some(Value::Map(map)) = &body.value else {
        return serde_json::from_str(without_bom(text(body)?)).ok();
    };
    let mut event = RawEvent::default();
    map.values.iter().for_each(|KeyValue { key, value }| event.push(key, value));
    Some(event)
}

fn attribute<'a>(record: &'a LogRecord, key: &str) -> Option<&'a AnyValue> {
    record.attributes.iter().find(|attribute| attribute.key == key)?.value.as_ref()
}

fn text(value: &AnyValue) -> Option<&str> {
    match &value.value {
        Some(Value::Text(text)) => str::from_utf8(text).ok(),
        _ => None,
    }
}
