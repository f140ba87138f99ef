//! The limits on an event's values.

use std::fmt::Display;

use super::fault::{Fault, Number};
use super::{Event, Field, Outcome, Type};

pub const MAX_NAME_BYTES: usize = 512;
pub const MAX_COUNT: f64 = 1e9;
/// Ten years, which catches an epoch sent in place of a duration.
pub const MAX_SECONDS: f64 = 315_576_000.0;
/// In one list, and in one posted body. Each new name makes several series, which takes time.
pub const MAX_RESOURCE_NAMES: usize = 1000;
// Past these, ordinary additions to a stored float would be rounded away for good.
const MAX_ADDED_UNITS: f64 = 1e14;
const MAX_ADDED_BYTES: f64 = 1e22;

pub(super) type Checked<T> = Result<T, Fault>;

#[inline]
pub(super) fn required<T>(field: Field, value: Option<T>) -> Checked<T> {
    value.ok_or_else(|| Fault::missing(field))
}

/// The event must have every field that its type requires.
#[inline(always)]
pub(super) fn complete(event: &Event<'_>, r#type: Type) -> Checked<()> {
    match (r#type.schema().required - event.given()).iter().next() {
        Some(field) => Err(Fault::missing(field)),
        None => Ok(()),
    }
}

#[inline]
pub(super) fn name(field: Field, name: &str) -> Checked<&str> {
    match name.len() {
        0..=MAX_NAME_BYTES => Ok(name),
        _ => Err(Fault::new(field, "too long")),
    }
}

#[inline]
pub(super) fn required_name(field: Field, text: &str) -> Checked<&str> {
    required(field, Some(name(field, text)?).filter(|text| !text.is_empty()))
}

#[inline]
fn number(field: Field, value: Option<f64>, valid: impl Fn(f64) -> bool) -> Checked<Option<f64>> {
    match value {
        Some(value) if !valid(value) => Err(Fault::new(field, Number(value))),
        _ => Ok(value),
    }
}

fn is_whole(value: f64) -> bool {
    // Every float from 2^53 on is whole.
    value as u64 as f64 == value || value > 1e16
}

#[inline]
pub(super) fn seconds(field: Field, value: Option<f64>) -> Checked<Option<f64>> {
    number(field, value, |seconds| (0.0..=MAX_SECONDS).contains(&seconds))
}

#[inline]
pub(super) fn count(value: Option<f64>) -> Checked<f64> {
    let valid = |count| (1.0..=MAX_COUNT).contains(&count) && is_whole(count);
    Ok(number(Field::Count, value, valid)?.unwrap_or(1.0))
}

pub(super) fn tasks(value: Option<f64>) -> Checked<u32> {
    let valid = |tasks| (0.0..=MAX_COUNT).contains(&tasks) && is_whole(tasks);
    Ok(number(Field::Tasks, value, valid)?.unwrap_or_default() as u32)
}

#[inline]
pub(super) fn whole_amount(field: Field, value: Option<f64>, count: f64) -> Checked<Option<f64>> {
    match number(field, value, is_whole)? {
        Some(amount) if amount * count > MAX_ADDED_UNITS => Err(Fault::new(field, Number(amount))
            .must_be(format_args!("at most {MAX_ADDED_UNITS:e} when multiplied by count"))),
        amount => Ok(amount),
    }
}

#[inline]
pub(super) fn outcome(value: Option<Outcome>, on: Type) -> Checked<Outcome> {
    match required(Field::Outcome, value)? {
        outcome if on.outcomes().contains(&outcome) => Ok(outcome),
        outcome => Err(Fault::new(Field::Outcome, format_args!("\"{}\"", outcome.name()))),
    }
}

pub(super) fn lost_within_runtime(lost: Option<f64>, runtime: Option<f64>) -> Checked<()> {
    match lost.zip(runtime) {
        Some((lost, runtime)) if lost > runtime => Err(Fault::new(Field::LostSeconds, lost)
            .must_be(format_args!("at most runtime_seconds ({runtime})"))),
        _ => Ok(()),
    }
}

#[inline]
pub(super) fn resource_count(count: usize) -> Checked<()> {
    match count {
        0..=MAX_RESOURCE_NAMES => Ok(()),
        _ => Err(Fault::new(Field::Resources, "too long")
            .must_be(format_args!("within {MAX_RESOURCE_NAMES} names"))),
    }
}

/// `scale` is what the amount will be multiplied by: seconds × count.
#[inline]
pub(super) fn resource(name: &str, amount: f64, scale: f64) -> Checked<()> {
    let most = if matches!(name, "cpu" | "gpu") { MAX_ADDED_UNITS } else { MAX_ADDED_BYTES };
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        Err(Fault::new(Field::Resources, "keyed by a name that is empty or too long")
            .must_be(format_args!("keyed by names of 1 to {MAX_NAME_BYTES} bytes")))
    } else if !(0.0..=f64::MAX).contains(&amount) {
        Err(bad_amount(name, Number(amount)))
    } else if amount * scale > most {
        Err(bad_amount(name, Number(amount))
            .must_be(format_args!("at most {most:e} when multiplied by the seconds and count")))
    } else {
        Ok(())
    }
}

pub(super) fn bad_amount(resource: &str, found: impl Display) -> Fault {
    Fault::new(Field::Resources, found).in_resource(resource).must_be("a number, 0 or more")
}
