//! A posted body to a [`Batch`], in one pass and without copying.

mod allowance;
mod block;
mod decimal;
mod fill;
mod json;
mod known_vetoes;
mod layout;
mod reader;
mod scalar;

use std::cell::RefCell;
use std::fmt::Display;

use super::Batch;
pub use json::Json;
use reader::{Memory, Reader};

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
    /// In bytes.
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
    fn of_serde(error: &serde_json::Error, text: &str, start: usize) -> DecodeError {
        let earlier_lines =
            text[start..].split_inclusive('\n').take(error.line().saturating_sub(1));
        let end = start + earlier_lines.map(str::len).sum::<usize>() + error.column();
        DecodeError::broken(json_problem(error), text, end.saturating_sub(1))
    }

    fn broken(problem: impl Display, text: &str, offset: usize) -> DecodeError {
        let offset = offset.min(text.len().saturating_sub(1));
        let [from, to] =
            [offset.saturating_sub(12), offset + 12].map(|at| text.floor_char_boundary(at));
        DecodeError::Broken {
            problem: problem.to_string(),
            at: Position::of(text.as_bytes(), offset),
            near: text[from..to].trim().to_owned(),
        }
    }
}

/// Reads a `time` in any of its forms.
pub(super) fn time(json: &str) -> Option<crate::time::Time> {
    let mut json = Json::new(json);
    json.peek().and_then(|kind| json.value(kind)).ok()?.time().ok()
}

/// Serde's words on an error, without its position.
pub fn json_problem(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem).to_owned()
}

thread_local! {
    /// Kept from one body to the next, for senders of small ones.
    static MEMORY: RefCell<Box<Memory>> = RefCell::default();
}

/// Fills an empty batch with the body's events. `has_room` is told the batch's size as it grows.
pub fn decode(
    body: &[u8],
    batch: &mut Batch,
    has_room: &mut dyn FnMut(usize) -> bool,
) -> Result<(), DecodeError> {
    let text = simdutf8::compat::from_utf8(body)
        .map_err(|error| DecodeError::NotUtf8(Position::of(body, error.valid_up_to())))?;
    if Json::new(text).next_document().is_none() {
        return Err(DecodeError::Empty);
    }
    batch.expect_json(body.len());
    let read =
        |memory: &mut Box<_>| Reader::new(Json::new(text), memory, batch, has_room).read_all();
    MEMORY.with_borrow_mut(read).map_err(|error| *error)
}
