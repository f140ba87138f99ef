//! Walks an `ExportLogsServiceRequest` down to its records, in either of OTLP's encodings.
//!
//! A decoded record can take forty times its bytes. So the request is never decoded whole, and each
//! record is handed over as it is found, still encoded.

use std::fmt::Display;
use std::mem::take;

use jiter::Peek;
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::event::{Json, json_problem};
use crate::http::{Reason, Refusal};

#[derive(Clone, Copy, strum::EnumString, strum::IntoStaticStr)]
#[strum(ascii_case_insensitive)]
pub(super) enum Encoding {
    #[strum(serialize = "application/x-protobuf")]
    Protobuf,
    #[strum(serialize = "application/json")]
    Json,
}

/// What a request holds, in order. A resource describes the sender of the records that follow it.
pub(super) enum Part<'a> {
    Resource(Option<&'a [u8]>),
    Record(&'a [u8]),
}

type Walk = Result<(), Refusal>;

impl Encoding {
    pub fn decode<M: Message + Default + DeserializeOwned>(
        self,
        bytes: &[u8],
    ) -> Result<M, String> {
        match self {
            Encoding::Protobuf => M::decode(bytes).map_err(|error| error.to_string()),
            Encoding::Json => serde_json::from_slice(bytes).map_err(|error| json_problem(&error)),
        }
    }

    pub fn encode(self, message: &(impl Message + Serialize)) -> Vec<u8> {
        match self {
            Encoding::Protobuf => message.encode_to_vec(),
            Encoding::Json => serde_json::to_vec(message).unwrap_or_default(),
        }
    }

    pub fn walk(self, request: &[u8], mut visit: impl FnMut(Part<'_>) -> Walk) -> Walk {
        match self {
            Encoding::Protobuf => walk_protobuf(request, &mut visit),
            Encoding::Json => walk_json(request, &mut visit),
        }
    }
}

fn malformed(why: impl Display) -> Refusal {
    Reason::BadBody.because(format_args!("the body is no OTLP request of logs: {why}"))
}

fn walk_protobuf(request: &[u8], visit: &mut impl FnMut(Part<'_>) -> Walk) -> Walk {
    const RESOURCE_LOGS: u32 = 1;
    const RESOURCE: u32 = 1;
    const SCOPE_LOGS: u32 = 2;
    const LOG_RECORDS: u32 = 2;
    each_message(request, RESOURCE_LOGS, |logs| {
        let mut resource = None;
        each_message(logs, RESOURCE, |found| {
            resource = Some(found);
            Ok(())
        })?;
        visit(Part::Resource(resource))?;
        each_message(logs, SCOPE_LOGS, |scope| {
            each_message(scope, LOG_RECORDS, |record| visit(Part::Record(record)))
        })
    })
}

/// Visits each message that `parent` has under this tag.
fn each_message<'a>(
    mut parent: &'a [u8],
    wanted: u32,
    mut visit: impl FnMut(&'a [u8]) -> Walk,
) -> Walk {
    while !parent.is_empty() {
        let (tag, wire_type) = decode_key(&mut parent).map_err(malformed)?;
        if tag != wanted {
            skip_field(wire_type, tag, &mut parent, DecodeContext::default()).map_err(malformed)?;
            continue;
        }
        if wire_type != WireType::LengthDelimited {
            return Err(malformed(format_args!("the field {tag} is no message")));
        }
        let length = prost::decode_length_delimiter(&mut parent).map_err(malformed)?;
        visit(parent.split_off(..length).ok_or_else(|| malformed("it is cut short"))?)?;
    }
    Ok(())
}

fn walk_json(request: &[u8], visit: &mut impl FnMut(Part<'_>) -> Walk) -> Walk {
    const RESOURCE_LOGS: [&str; 2] = ["resourceLogs", "resource_logs"];
    let mut json = Json::new(str::from_utf8(request).map_err(malformed)?);
    json.next_document();
    // An event must not pass for an empty request.
    if RESOURCE_LOGS.iter().all(|key| value_of(json, key).is_none())
        && value_of(json, "type").is_some()
    {
        return Err(malformed("plain events go to /api/v1/events"));
    }
    each_element(&mut json, RESOURCE_LOGS, |logs| {
        let resource = value_of(*logs, "resource").and_then(|mut resource| resource.skip().ok());
        visit(Part::Resource(resource.map(str::as_bytes)))?;
        each_element(logs, ["scopeLogs", "scope_logs"], |scope| {
            each_element(scope, ["logRecords", "log_records"], |record| {
                visit(Part::Record(record.skip().map_err(malformed)?.as_bytes()))
            })
        })
    })?;
    json.next_document().map_or(Ok(()), |_| Err(malformed("more follows its end")))
}

/// Looks ahead in the object that is next, as far as the value of this key if it is not `null`.
fn value_of<'a>(mut json: Json<'a>, wanted: &str) -> Option<Json<'a>> {
    let mut is_first = json.peek().is_ok_and(|kind| kind == Peek::Object).then_some(true)?;
    while let Some(key) = json.key(take(&mut is_first)).ok()? {
        if key == wanted && json.peek().ok()? != Peek::Null {
            return Some(json);
        }
        json.skip().ok()?;
    }
    None
}

/// Reads the object that is next, and has `read` read each element of the list that it has under
/// either spelling of a key.
fn each_element<'a>(
    json: &mut Json<'a>,
    keys: [&str; 2],
    mut read: impl FnMut(&mut Json<'a>) -> Walk,
) -> Walk {
    if json.peek().map_err(malformed)? != Peek::Object {
        return Err(malformed(format_args!("expected an object with {}", keys[0])));
    }
    let mut is_first = true;
    while let Some(key) = json.key(take(&mut is_first)).map_err(malformed)? {
        match json.peek().map_err(malformed)? {
            kind if kind == Peek::Null || !keys.contains(&&*key) => {
                json.skip().map_err(malformed)?;
            }
            Peek::Array => {
                let mut is_first = true;
                while json.item(take(&mut is_first)).map_err(malformed)?.is_some() {
                    read(json)?;
                }
            }
            _ => return Err(malformed(format_args!("{key} must be a list"))),
        }
    }
    Ok(())
}
