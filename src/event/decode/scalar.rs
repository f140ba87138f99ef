//! A JSON value where a name, a number or a word is wanted.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::event::Text;
use crate::event::fault::{Excerpt, Number};
use crate::time::Time;

/// Unix seconds stay below this until the year 5138, and milliseconds passed it in 1973. So a
/// time's unit is the largest in which it is below this many seconds.
const SECONDS_UNTIL: u128 = 100_000_000_000;
const NANOSECONDS_IN_EACH_UNIT: [u128; 4] = [1_000_000_000, 1_000_000, 1_000, 1];

pub(super) enum Scalar<'a> {
    Null,
    Boolean(bool),
    Natural(u64),
    Negative(i64),
    Float(f64),
    String(Text<'a>),
    /// An integer as it was written, whatever its length.
    Digits(&'a str),
    /// Of no use in any field: a few words on it, or its text.
    Other(&'a str),
}

impl<'a> Scalar<'a> {
    /// Reads a value from its text. That is twice the work, but it keeps all the digits of a long
    /// integer, and `1e999` or a lone surrogate spoils one event rather than the whole body.
    pub fn exact(raw: &'a RawValue) -> Scalar<'a> {
        let json = raw.get();
        if json.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
            return Scalar::Digits(json);
        }
        serde_json::from_str(json).unwrap_or(Scalar::Other(json))
    }

    /// Takes the text out of the value, if it is a name.
    #[inline(always)]
    pub fn name(&mut self) -> Option<Text<'a>> {
        match self {
            Scalar::String(text) => Some(std::mem::take(text)),
            Scalar::Natural(integer) => Some(integer.to_string().into()),
            Scalar::Negative(integer) => Some(integer.to_string().into()),
            Scalar::Digits(digits) => Some(Cow::Borrowed(digits)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn keyword<K: FromStr>(&self) -> Option<K> {
        if let Scalar::String(text) = self { text.parse().ok() } else { None }
    }

    #[inline(always)]
    pub fn number(&self) -> Option<f64> {
        match self {
            Scalar::Natural(integer) => Some(*integer as f64),
            Scalar::Negative(integer) => Some(*integer as f64),
            Scalar::Float(float) => Some(*float),
            Scalar::Digits(digits) => digits.parse().ok(),
            // Protobuf's JSON, for one, puts 64-bit integers in quotes.
            Scalar::String(text) => serde_json::from_str(text).ok(),
            _ => None,
        }
    }

    pub fn boolean(&self) -> Option<bool> {
        if let Scalar::Boolean(boolean) = self { Some(*boolean) } else { None }
    }

    /// From RFC 3339 or from Unix time. A fraction of a millisecond is cut off, never rounded up,
    /// so that no event moves into the next day.
    pub fn time(&self) -> Option<Time> {
        let nanoseconds = match self {
            Scalar::Natural(integer) => unix_nanoseconds((*integer).into(), 0.0)?,
            Scalar::Digits(digits) => unix_nanoseconds(digits.parse().ok()?, 0.0)?,
            Scalar::Float(float) if *float >= 0.0 => {
                unix_nanoseconds(*float as u128, float.fract())?
            }
            Scalar::String(text) => match text.parse::<jiff::Timestamp>() {
                Ok(timestamp) => timestamp.as_nanosecond().try_into().ok()?,
                Err(_) if text.starts_with(|first: char| first.is_ascii_digit()) => {
                    return serde_json::from_str::<Scalar>(text).ok()?.time();
                }
                Err(_) => return None,
            },
            _ => return None,
        };
        Some(Time((nanoseconds / 1_000_000) as u64))
    }
}

fn unix_nanoseconds(whole: u128, fraction: f64) -> Option<u128> {
    let fits = |unit: &u128| whole.saturating_mul(*unit) < SECONDS_UNTIL * 1_000_000_000;
    let unit = NANOSECONDS_IN_EACH_UNIT.into_iter().find(fits)?;
    // A float of today's seconds is good to a microsecond: 0.411 may be held as 0.41099997.
    let microseconds = (fraction * unit as f64 / 1e3).round() as u128;
    Some(whole * unit + microseconds * 1000)
}

impl Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::Null => f.write_str("null"),
            Scalar::Boolean(boolean) => boolean.fmt(f),
            Scalar::Natural(integer) => integer.fmt(f),
            Scalar::Negative(integer) => integer.fmt(f),
            Scalar::Float(float) => Number(*float).fmt(f),
            Scalar::String(text) => write!(f, "\"{}\"", Excerpt(text)),
            Scalar::Digits(text) | Scalar::Other(text) => Excerpt(text).fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Scalar<'de> {
    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Scalar<'de>, D::Error> {
        json.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! visit {
    ($($method:ident($($value:ident: $kind:ty)?) $scalar:expr,)*) => {$(
        #[inline(always)]
        fn $method<E>(self $(, $value: $kind)?) -> Result<Scalar<'de>, E> {
            Ok($scalar)
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Scalar<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    visit! {
        visit_unit() Scalar::Null,
        visit_bool(boolean: bool) Scalar::Boolean(boolean),
        visit_i64(integer: i64) Scalar::Negative(integer),
        visit_u64(integer: u64) Scalar::Natural(integer),
        visit_f64(float: f64) Scalar::Float(float),
        visit_borrowed_str(text: &'de str) Scalar::String(Cow::Borrowed(text)),
        visit_str(text: &str) Scalar::String(super::unescaped(text)),
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Scalar<'de>, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| Scalar::Other("a list"))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Scalar<'de>, A::Error> {
        IgnoredAny.visit_map(map).map(|_| Scalar::Other("an object"))
    }
}
