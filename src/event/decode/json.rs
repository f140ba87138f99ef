//! Steps through JSON text a value at a time. jiter does the parsing.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, Peek};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::DecodeError;
use super::scalar::Scalar;
use crate::encoding::without_bom;
use crate::event::{MAX_NAME_BYTES, Text};
use crate::key;

/// Boxed, so that the result of each step stays small.
pub(super) type Step<T> = Result<T, Box<DecodeError>>;

#[derive(Clone, Copy)]
pub struct Json<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Json<'a> {
        Json { text, position: 0 }
    }

    /// What kind the next value at the top of the text is, if there is one.
    #[inline]
    pub fn next_document(&mut self) -> Option<Peek> {
        // Files that were joined with `cat` have a byte-order mark before each part.
        let rest = without_bom(self.text[self.position..].trim_ascii_start()).trim_ascii_start();
        self.position = self.text.len() - rest.len();
        rest.bytes().next().map(Peek::new)
    }

    /// The text that has been read since `earlier`.
    pub fn since(&self, earlier: Json<'a>) -> &'a [u8] {
        &self.text.as_bytes()[earlier.position..self.position]
    }

    /// Steps over this text, if it is what comes next.
    #[inline(always)]
    pub fn skip_if(&mut self, expected: &[u8]) -> bool {
        let end = self.position + expected.len();
        let next = self.text.as_bytes().get(self.position..end);
        if next.is_some_and(|next| key::same(next, expected)) {
            self.position = end;
            return true;
        }
        false
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    #[inline(always)]
    fn step<T>(&mut self, read: impl FnOnce(&mut Jiter<'a>) -> Result<T, JiterError>) -> Step<T> {
        let mut parser = Jiter::new(self.rest());
        let value = read(&mut parser).map_err(|error| self.broken(&error))?;
        self.position += parser.current_index();
        Ok(value)
    }

    #[inline(always)]
    pub fn peek(&mut self) -> Step<Peek> {
        self.step(Jiter::peek)
    }

    /// With `is_first`, it enters the object that is next.
    pub fn key(&mut self, is_first: bool) -> Step<Option<Text<'a>>> {
        let text = self.text;
        self.step(|parser| {
            let key = if is_first { parser.known_object() } else { parser.next_key() }?;
            Ok(key.map(|key| within(text, key).map_or_else(|| copied(key), Cow::Borrowed)))
        })
    }

    /// With `is_first`, it enters the list that is next.
    #[inline(always)]
    pub fn item(&mut self, is_first: bool) -> Step<Option<Peek>> {
        self.step(|parser| if is_first { parser.known_array() } else { parser.array_step() })
    }

    /// Reads the next value, of whatever kind, and gives it to `take`. Each usual kind has
    /// a call of its own, so that it stays in registers.
    #[inline(always)]
    pub(super) fn value<T>(&mut self, kind: Peek, take: impl FnOnce(Scalar<'a>) -> T) -> Step<T> {
        let (start, mut parser) = (self.position, Jiter::new(self.rest()));
        if kind == Peek::String {
            if let Ok(string) = parser.known_str() {
                let value = match within(self.text, string) {
                    Some(string) => take(Scalar::String(Cow::Borrowed(string))),
                    None => take(Scalar::String(copied(string))),
                };
                self.position += parser.current_index();
                return Ok(value);
            }
        } else if kind.is_num()
            && let Ok(number) = parser.known_float(kind)
        {
            self.position += parser.current_index();
            return Ok(take(Scalar::Number(number, &self.text[start..self.position])));
        }
        self.rare_value(kind).map(take)
    }

    #[inline(never)]
    fn rare_value(&mut self, kind: Peek) -> Step<Scalar<'a>> {
        let text = self.skip()?;
        Ok(match kind {
            Peek::Null => Scalar::Null,
            Peek::True | Peek::False => Scalar::Boolean(kind == Peek::True),
            Peek::Array | Peek::Object => Scalar::Other(kind_in_words(kind)),
            _ => Scalar::Other(text),
        })
    }

    /// Steps over the next value, and returns its text.
    #[inline(never)]
    pub fn skip(&mut self) -> Step<&'a str> {
        let kind = self.peek()?;
        let (rest, mut parser) = (&self.text[self.position..], Jiter::new(self.rest()));
        let length = match parser.known_skip(kind) {
            Ok(()) => parser.current_index(),
            // jiter stops at half of a surrogate pair, which a log shipper leaves when it cuts a
            // string, and at very deep nesting. Both are valid JSON, so serde has the last word.
            Err(_) => <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest))
                .map_err(|error| DecodeError::of_serde(&error, self.text, self.position))?
                .get()
                .len(),
        };
        self.position += length;
        Ok(&rest[..length])
    }

    #[cold]
    fn broken(self, error: &JiterError) -> Box<DecodeError> {
        Box::new(DecodeError::broken(&error.error_type, self.text, self.position + error.index))
    }
}

pub(super) fn kind_in_words(kind: Peek) -> &'static str {
    match kind {
        Peek::Null => "null",
        Peek::True | Peek::False => "a boolean",
        Peek::String => "a string",
        Peek::Array => "a list",
        Peek::Object => "an object",
        _ => "a number",
    }
}

/// A string of the parser's, as a part of `text`. It is one unless it had escapes.
#[inline(always)]
fn within<'a>(text: &'a str, string: &str) -> Option<&'a str> {
    let start = string.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    text.get(start..start.wrapping_add(string.len()))
}

/// A long string is cut just past the limit for names, so it is still refused but takes no memory.
fn copied(string: &str) -> Text<'static> {
    string[..string.ceil_char_boundary(MAX_NAME_BYTES + 1)].to_owned().into()
}
