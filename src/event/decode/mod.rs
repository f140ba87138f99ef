//! A posted body to a [`Batch`], in one pass and without copying.

mod allowance;
mod lenient;
mod reader;
mod scalar;

use serde::de::IgnoredAny;

use super::{Batch, MAX_NAME_BYTES, Text};
use reader::Reader;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error(
        "the body is not UTF-8: bad byte at {0}; if it is compressed, say so in Content-Encoding"
    )]
    NotUtf8(Position),
    #[error("broken JSON: {problem} at {at}, near `{near}`")]
    Broken { problem: String, at: Position, near: String },
    #[error("the body is empty; send one JSON event, an array of them, or one on each line")]
    Empty,
    #[error("no memory for more events")]
    NoRoom,
    #[error(transparent)]
    TooMuch(allowance::Excess),
}

#[derive(Debug, thiserror::Error)]
#[error("line {line} column {column}")]
pub struct Position {
    line: usize,
    /// In bytes, as serde counts.
    column: usize,
}

impl Position {
    fn of(body: &[u8], offset: usize) -> Position {
        let start = memchr::memrchr(b'\n', &body[..offset]).map_or(0, |newline| newline + 1);
        Position {
            line: 1 + memchr::memchr_iter(b'\n', &body[..start]).count(),
            column: offset - start + 1,
        }
    }
}

impl DecodeError {
    /// Serde's position counts from `start`, where the value that it was reading begins.
    fn broken(error: &serde_json::Error, text: &str, start: usize) -> DecodeError {
        let earlier_lines =
            text[start..].split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = start + earlier_lines.map(str::len).sum::<usize>() + error.column();
        let offset = offset.saturating_sub(1).min(text.len());
        let [from, to] =
            [offset.saturating_sub(12), offset + 12].map(|at| text.floor_char_boundary(at));
        DecodeError::Broken {
            problem: json_problem(error),
            at: Position::of(text.as_bytes(), offset),
            near: text[from..to].trim().to_owned(),
        }
    }
}

/// Reads a `time` in any of its forms.
pub(super) fn time(json: &serde_json::value::RawValue) -> Option<crate::time::Time> {
    scalar::Scalar::exact(json).time()
}

/// Serde's words on an error, without its position.
pub fn json_problem(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem).to_owned()
}

/// Fills an empty batch with the body's events. `has_room` is told the batch's size as it grows.
pub fn decode(
    body: &[u8],
    batch: &mut Batch,
    has_room: &mut dyn FnMut(usize) -> bool,
) -> Result<(), DecodeError> {
    let text = str::from_utf8(body)
        .map_err(|error| DecodeError::NotUtf8(Position::of(body, error.valid_up_to())))?;
    if skip_blanks(text).is_empty() {
        return Err(DecodeError::Empty);
    }
    batch.expect_json(body.len());
    match read_values(text, Reader::new(batch, has_room, false)) {
        // The quick way also fails on a very long integer, `1e999` or a lone surrogate. Those are
        // rare, so such a body is read again in the slower, exact way.
        Err(DecodeError::Broken { .. }) => {
            batch.clear();
            read_values(text, Reader::new(batch, has_room, true))
        }
        done => done,
    }
}

fn read_values<'de>(text: &'de str, mut reader: Reader<'_, 'de>) -> Result<(), DecodeError> {
    let mut rest = skip_blanks(text);
    while !rest.is_empty() {
        let mut json = serde_json::Deserializer::from_str(rest);
        reader.read(&mut json).map_err(|error| {
            let broken = || DecodeError::broken(&error, text, text.len() - rest.len());
            reader.refusal.take().unwrap_or_else(broken)
        })?;
        rest = skip_blanks(&rest[json.into_iter::<IgnoredAny>().byte_offset()..]);
    }
    Ok(())
}

/// Files that were joined with `cat` have a byte-order mark before each part.
#[inline]
fn skip_blanks(text: &str) -> &str {
    crate::encoding::without_bom(text.trim_ascii_start()).trim_ascii_start()
}

/// Copies a string that had escapes out of serde's buffer. A long one is cut just past the limit
/// for names, so it is still refused but takes no memory.
fn unescaped(text: &str) -> Text<'static> {
    text[..text.ceil_char_boundary(MAX_NAME_BYTES + 1)].to_owned().into()
}
