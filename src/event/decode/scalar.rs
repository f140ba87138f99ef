//! A JSON value where a name, a number or a word is wanted.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;

use crate::event::Text;
use crate::event::fault::Excerpt;
use crate::time::Time;

/// Unix seconds stay below this until the year 5138, and milliseconds passed it in 1973. So a
/// time's unit is the largest in which it is below this many seconds.
const SECONDS_UNTIL: u128 = 100_000_000_000;
const NANOSECONDS_IN_EACH_UNIT: [u128; 4] = [1_000_000_000, 1_000_000, 1_000, 1];

pub(super) enum Scalar<'a> {
    Null,
    Boolean(bool),
    /// With its text, since a float does not hold all the digits of a long integer.
    Number(f64, &'a str),
    String(Text<'a>),
    /// Of no use in any field: a few words on it, or its text.
    Other(&'a str),
}

/// Each of these gives the value back if it is not what is wanted.
impl<'a> Scalar<'a> {
    #[inline(always)]
    pub fn name(self) -> Result<Text<'a>, Self> {
        match self {
            Scalar::String(text) => Ok(text),
            Scalar::Number(_, text) if is_integer(text) => Ok(Cow::Borrowed(text)),
            other => Err(other),
        }
    }

    #[inline(always)]
    pub fn keyword<K: FromStr>(self) -> Result<K, Self> {
        match self {
            Scalar::String(text) => text.parse().map_err(|_| Scalar::String(text)),
            other => Err(other),
        }
    }

    #[inline(always)]
    pub fn number(self) -> Result<f64, Self> {
        match self {
            Scalar::Number(number, _) if number.is_finite() => Ok(number),
            Scalar::String(text) => quoted_number(&text).ok_or(Scalar::String(text)),
            other => Err(other),
        }
    }

    #[inline(always)]
    pub fn boolean(self) -> Result<bool, Self> {
        if let Scalar::Boolean(boolean) = self { Ok(boolean) } else { Err(self) }
    }

    /// From RFC 3339 or from Unix time. A fraction of a millisecond is cut off, never rounded up,
    /// so that no event moves into the next day.
    pub fn time(self) -> Result<Time, Self> {
        let nanoseconds = match &self {
            Scalar::Number(number, text) => unix_time(*number, text),
            Scalar::String(text) => match text.parse::<jiff::Timestamp>() {
                Ok(timestamp) => timestamp.as_nanosecond().try_into().ok(),
                Err(_) if text.starts_with(|first: char| first.is_ascii_digit()) => {
                    quoted_number(text).and_then(|number| unix_time(number, text.trim_end()))
                }
                Err(_) => None,
            },
            _ => None,
        };
        nanoseconds.map(|nanoseconds| Time((nanoseconds / 1_000_000) as u64)).ok_or(self)
    }
}

/// Protobuf's JSON, for one, puts 64-bit integers in quotes.
fn quoted_number(text: &str) -> Option<f64> {
    serde_json::from_str(text).ok()
}

fn is_integer(number: &str) -> bool {
    !number.contains(['.', 'e', 'E'])
}

/// In nanoseconds.
fn unix_time(number: f64, text: &str) -> Option<u128> {
    let (whole, fraction): (u128, f64) = match text.parse() {
        Ok(integer) => (integer, 0.0),
        Err(_) if number >= 0.0 => (number as u128, number.fract()),
        Err(_) => return None,
    };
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
            Scalar::String(text) => write!(f, "\"{}\"", Excerpt(text)),
            Scalar::Number(_, text) | Scalar::Other(text) => Excerpt(text).fmt(f),
        }
    }
}
