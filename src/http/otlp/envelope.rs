//! Walks an `ExportLogsServiceRequest` down to its records, in either of OTLP's encodings.
//!
//! A decoded record can take forty times its bytes. So the request is never decoded whole, and each
//! record is handed over as it is found, still encoded.

use std::fmt::{self, Display};

use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};
use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::encoding::without_bom;
use crate::event::json_problem;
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

/// The keys of the three levels above a record.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Level<'a> {
    #[serde(borrow, alias = "resource_logs")]
    resource_logs: Option<&'a RawValue>,
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    #[serde(borrow, alias = "scope_logs")]
    scope_logs: Option<&'a RawValue>,
    #[serde(borrow, alias = "log_records")]
    log_records: Option<&'a RawValue>,
    /// An event has this, and must not pass for an empty request.
    #[serde(borrow)]
    r#type: Option<&'a RawValue>,
}

fn walk_json(request: &[u8], visit: &mut impl FnMut(Part<'_>) -> Walk) -> Walk {
    let level = |json| serde_json::from_str::<Level>(json).map_err(malformed);
    let request = level(without_bom(str::from_utf8(request).map_err(malformed)?))?;
    if request.r#type.is_some() && request.resource_logs.is_none() {
        return Err(malformed("plain events go to /api/v1/events"));
    }
    each_element(request.resource_logs, |logs| {
        let logs = level(logs)?;
        visit(Part::Resource(logs.resource.map(|json| json.get().as_bytes())))?;
        each_element(logs.scope_logs, |scope| {
            each_element(level(scope)?.log_records, |record| visit(Part::Record(record.as_bytes())))
        })
    })
}

fn each_element<'a>(list: Option<&'a RawValue>, visit: impl FnMut(&'a str) -> Walk) -> Walk {
    struct Elements<F>(F);

    impl<'a, F: FnMut(&'a str) -> Walk> Visitor<'a> for Elements<F> {
        type Value = Walk;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<Walk, A::Error> {
            let mut walk = Ok(());
            while let Some(element) = list.next_element::<&RawValue>()? {
                walk = walk.and_then(|()| self.0(element.get()));
            }
            Ok(walk)
        }
    }
    list.map_or(Ok(()), |list| list.deserialize_seq(Elements(visit)).map_err(malformed)?)
}
