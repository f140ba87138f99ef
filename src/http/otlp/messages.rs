//! The messages of OTLP that are used here, with only the fields that are used. Their names and
//! tags are those of opentelemetry-proto 1.x.

use prost::{Message, Oneof};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Message, Deserialize)]
#[serde(default)]
pub(super) struct Resource {
    #[prost(message, repeated, tag = 1)]
    #[serde(deserialize_with = "nullable")]
    pub attributes: Vec<KeyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LogRecord {
    #[prost(fixed64, optional, tag = 1)]
    #[serde(deserialize_with = "number", alias = "time_unix_nano")]
    pub time_unix_nano: Option<u64>,
    #[prost(fixed64, optional, tag = 11)]
    #[serde(deserialize_with = "number", alias = "observed_time_unix_nano")]
    pub observed_time_unix_nano: Option<u64>,
    #[prost(message, optional, tag = 5)]
    pub body: Option<AnyValue>,
    #[prost(message, repeated, tag = 6)]
    #[serde(deserialize_with = "nullable")]
    pub attributes: Vec<KeyValue>,
    #[prost(string, tag = 12)]
    #[serde(deserialize_with = "nullable", alias = "event_name")]
    pub event_name: String,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub(super) struct KeyValue {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(message, optional, tag = 2)]
    pub value: Option<AnyValue>,
}

/// It is read from OTLP's JSON, and written as the plain JSON of an event's field.
#[derive(Message, Deserialize)]
#[serde(from = "JsonAnyValue")]
pub(super) struct AnyValue {
    #[prost(oneof = "Value", tags = "1, 2, 3, 4, 5, 6, 7")]
    pub value: Option<Value>,
}

#[derive(Oneof)]
pub(super) enum Value {
    /// Not a `String`, or one log line that is not UTF-8 would spoil a whole request.
    #[prost(bytes = "vec", tag = 1)]
    Text(Vec<u8>),
    #[prost(bool, tag = 2)]
    Bool(bool),
    #[prost(int64, tag = 3)]
    Int(i64),
    #[prost(double, tag = 4)]
    Double(f64),
    #[prost(message, tag = 5)]
    Array(ArrayValue),
    #[prost(message, tag = 6)]
    Map(KeyValueList),
    #[prost(bytes = "vec", tag = 7)]
    Bytes(Vec<u8>),
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub(super) struct ArrayValue {
    #[prost(message, repeated, tag = 1)]
    #[serde(deserialize_with = "nullable")]
    pub values: Vec<AnyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub(super) struct KeyValueList {
    #[prost(message, repeated, tag = 1)]
    #[serde(deserialize_with = "nullable")]
    pub values: Vec<KeyValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JsonAnyValue {
    string_value: Option<String>,
    bool_value: Option<bool>,
    #[serde(deserialize_with = "number")]
    int_value: Option<i64>,
    #[serde(deserialize_with = "number")]
    double_value: Option<f64>,
    array_value: Option<ArrayValue>,
    kvlist_value: Option<KeyValueList>,
    /// It stays in base64, since no field of an event takes bytes.
    bytes_value: Option<String>,
}

impl From<JsonAnyValue> for AnyValue {
    fn from(json: JsonAnyValue) -> AnyValue {
        let value = (json.string_value.map(|text| Value::Text(text.into())))
            .or(json.bool_value.map(Value::Bool))
            .or(json.int_value.map(Value::Int))
            .or(json.double_value.map(Value::Double))
            .or(json.array_value.map(Value::Array))
            .or(json.kvlist_value.map(Value::Map))
            .or(json.bytes_value.map(|base64| Value::Bytes(base64.into())));
        AnyValue { value }
    }
}

impl Serialize for AnyValue {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            None => json.serialize_none(),
            Some(Value::Text(text)) => match str::from_utf8(text) {
                Ok(text) => json.serialize_str(text),
                // As a list of numbers, it is refused wherever a name is wanted.
                Err(_) => json.serialize_bytes(text),
            },
            Some(Value::Bool(value)) => json.serialize_bool(*value),
            Some(Value::Int(value)) => json.serialize_i64(*value),
            // As a number it would become `null`, and so pass for a field that was left out.
            Some(Value::Double(value)) if !value.is_finite() => json.collect_str(value),
            // Senders that know only doubles use them for numeric names and ids too.
            Some(Value::Double(value)) if value.fract() == 0.0 && value.abs() < 9e15 => {
                json.serialize_i64(*value as i64)
            }
            Some(Value::Double(value)) => json.serialize_f64(*value),
            Some(Value::Array(array)) => json.collect_seq(&array.values),
            Some(Value::Map(map)) => {
                json.collect_map(map.values.iter().map(|it| (&it.key, &it.value)))
            }
            Some(Value::Bytes(bytes)) => json.serialize_bytes(bytes),
        }
    }
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExportLogsServiceResponse {
    #[prost(message, optional, tag = 1)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_success: Option<ExportLogsPartialSuccess>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExportLogsPartialSuccess {
    #[prost(int64, tag = 1)]
    #[serde(serialize_with = "quoted")]
    pub rejected_log_records: i64,
    #[prost(string, tag = 2)]
    pub error_message: String,
}

/// `google.rpc.Status`, the body of a refusal. OTLP does not use its `code`.
#[derive(Message, Serialize)]
pub(super) struct Status {
    #[prost(string, tag = 2)]
    pub message: String,
}

/// In protobuf's JSON, `null` stands for a field's default.
fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    json: D,
) -> Result<T, D::Error> {
    Option::deserialize(json).map(Option::unwrap_or_default)
}

/// In protobuf's JSON, a number may stand in quotes.
fn number<'de, D: Deserializer<'de>, T: std::str::FromStr>(json: D) -> Result<Option<T>, D::Error> {
    let raw = Option::<&serde_json::value::RawValue>::deserialize(json)?;
    let parsed = raw.map(|raw| raw.get().trim_matches('"').parse()).transpose();
    parsed.map_err(|_| de::Error::custom("a number is malformed or out of range"))
}

fn quoted<S: Serializer>(number: &i64, json: S) -> Result<S::Ok, S::Error> {
    json.collect_str(number)
}
