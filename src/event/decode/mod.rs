//! A posted body to a [`Batch`], in one pass and without copying.

mod lenient;
mod reader;
mod scalar;

use serde::de::IgnoredAny;

use super::Batch;
use reader::{Reader, Stop};

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("{problem} at line {line} column {column}")]
    Broken { problem: String, line: usize, column: usize },
    #[error("the body is empty; send one JSON event, an array of them, or one on each line")]
    Empty,
    #[error("no memory for more events")]
    NoRoom,
}

impl DecodeError {
    fn broken(problem: String, before: &[u8]) -> DecodeError {
        let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let line = 1 + memchr::memchr_iter(b'\n', before).count();
        DecodeError::Broken { problem, line, column: before.len() - start + 1 }
    }

    /// Moves serde's position, which counts from the start of one value, to the whole body.
    fn from_serde(error: &serde_json::Error, before: &str) -> DecodeError {
        let message = error.to_string();
        let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
        let mut broken = DecodeError::broken(format!("broken JSON: {problem}"), before.as_bytes());
        if let DecodeError::Broken { line, column, .. } = &mut broken {
            *column = error.column() + if error.line() > 1 { 0 } else { *column - 1 };
            *line += error.line().saturating_sub(1);
        }
        broken
    }
}

/// Fills an empty batch with the body's events. `has_room` is told the batch's size as it grows.
pub fn decode(
    body: &[u8],
    batch: &mut Batch,
    has_room: &mut dyn FnMut(usize) -> bool,
) -> Result<(), DecodeError> {
    let text = str::from_utf8(body).map_err(|error| {
        DecodeError::broken("the body is not UTF-8: bad byte".into(), &body[..error.valid_up_to()])
    })?;
    if skip_blanks(text).is_empty() {
        return Err(DecodeError::Empty);
    }
    batch.expect_json(body.len());
    match read_values(text, Reader::new(batch, has_room, false)) {
        // Rare, so it is worth reading every other body the quick way.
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
        reader.read(&mut json).map_err(|stop| match stop {
            Stop::NoRoom => DecodeError::NoRoom,
            Stop::Json(error) => DecodeError::from_serde(&error, &text[..text.len() - rest.len()]),
        })?;
        rest = skip_blanks(&rest[json.into_iter::<IgnoredAny>().byte_offset()..]);
    }
    Ok(())
}

/// Files that were joined with `cat` have a byte-order mark before each part.
#[inline]
fn skip_blanks(text: &str) -> &str {
    text.trim_ascii_start().trim_start_matches('\u{feff}').trim_ascii_start()
}
