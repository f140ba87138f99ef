//! Times, durations and states, as `sacct` writes them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::super::run;
use crate::time::Time;

enum Written {
    Unknown,
    Exact(Timestamp),
    Local(DateTime),
}

pub enum BadTime {
    Unreadable,
    NeedsZone,
    /// The clocks were set back, so they showed it twice.
    Repeated,
    /// The clocks were set forward past it.
    Skipped,
}

fn written(field: &str) -> Option<Written> {
    if matches!(field, "" | "Unknown" | "None") {
        return Some(Written::Unknown);
    }
    if let Ok(seconds) = field.parse() {
        return Timestamp::from_second(seconds).ok().map(Written::Exact);
    }
    // A date alone, or one without seconds, would give a run another id than its post has.
    let has_seconds = field.matches(':').count() >= 2;
    let exact = field.parse().map(Written::Exact);
    exact.or_else(|_| field.parse().map(Written::Local)).ok().filter(|_| has_seconds)
}

pub fn is_time(field: &str) -> bool {
    written(field).is_some()
}

pub fn time(field: &str, zone: Option<&TimeZone>) -> Result<Option<Time>, BadTime> {
    let timestamp = match written(field).ok_or(BadTime::Unreadable)? {
        Written::Unknown => return Ok(None),
        Written::Exact(timestamp) => timestamp,
        Written::Local(local) => {
            match zone.ok_or(BadTime::NeedsZone)?.to_ambiguous_timestamp(local).offset() {
                AmbiguousOffset::Unambiguous { offset } => {
                    offset.to_timestamp(local).map_err(|_| BadTime::Unreadable)?
                }
                AmbiguousOffset::Fold { .. } => return Err(BadTime::Repeated),
                AmbiguousOffset::Gap { .. } => return Err(BadTime::Skipped),
            }
        }
    };
    run::time(timestamp).map(Some).ok_or(BadTime::Unreadable)
}

/// Reads whole seconds, or `[DAYS-][HOURS:]MINUTES:SECONDS`.
pub fn seconds(field: &str) -> Option<f64> {
    let number = |digits: &str| digits.parse::<u32>().ok().map(f64::from);
    let (days, clock) = field.split_once('-').unwrap_or(("0", field));
    let clock = clock.split(':').try_fold(0.0, |sum, part| Some(60.0 * sum + number(part)?))?;
    Some(86_400.0 * number(days)? + clock)
}

/// Without the rest of `CANCELLED by 1000`.
pub fn state(field: &str) -> Option<&str> {
    let state = field.split(' ').next()?;
    let is_word = state.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    (is_word && !state.is_empty()).then_some(state)
}
