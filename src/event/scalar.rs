//! Names, numbers and words, read from a value's JSON text.
//!
//! Taking the text rather than a parsed value keeps the digits of an integer of any length, and
//! lets `1e999` or a lone surrogate spoil one event rather than the whole body.

use std::borrow::Cow;

use super::{Keyword, Text};

#[inline]
fn string(json: &str) -> Option<Text<'_>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    // No early exit: on short text a loop without branches is the quickest.
    if inner.bytes().fold(false, |escaped, byte| escaped | (byte == b'\\')) {
        serde_json::from_str(json).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(inner))
    }
}

#[inline]
pub(super) fn name(json: &str) -> Option<Text<'_>> {
    let is_integer = || json.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    string(json).or_else(|| is_integer().then_some(Cow::Borrowed(json)))
}

#[inline]
pub(super) fn keyword<K: Keyword>(json: &str) -> Option<K> {
    K::parse(&string(json)?)
}

#[inline]
pub(super) fn number(json: &str) -> Option<f64> {
    json.parse().ok()
}

pub(super) fn boolean(json: &str) -> Option<bool> {
    json.parse().ok()
}

/// Unix seconds, from a number or from RFC 3339.
pub(super) fn time(json: &str) -> Option<f64> {
    match string(json) {
        Some(text) => Some(text.parse::<jiff::Timestamp>().ok()?.as_duration().as_secs_f64()),
        None => number(json),
    }
}
