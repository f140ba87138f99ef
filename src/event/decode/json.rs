//! Steps through JSON text a value at a time. jiter does the parsing, but for the commonest steps,
//! which take less time than a call to it.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, Peek};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::DecodeError;
use super::block::Block;
use super::decimal::short_decimal;
use super::scalar::Scalar;
use crate::encoding::without_bom;
use crate::event::{MAX_NAME_BYTES, Text};

/// Boxed, so that the result of each step stays small.
pub(super) type Step<T> = Result<T, Box<DecodeError>>;

#[derive(Clone, Copy)]
pub struct Json<'a> {
    text: &'a str,
    /// What has not been read yet.
    rest: &'a str,
}

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Json<'a> {
        Json { text, rest: text }
    }

    /// What kind the next value at the top of the text is, if there is one.
    #[inline(always)]
    pub fn next_document(&mut self) -> Option<Peek> {
        if self.skip_to_object('\n') { Some(Peek::Object) } else { self.find_document() }
    }

    fn find_document(&mut self) -> Option<Peek> {
        // Files that were joined with `cat` have a byte-order mark before each part.
        self.rest = without_bom(self.rest.trim_ascii_start()).trim_ascii_start();
        self.rest.bytes().next().map(Peek::new)
    }

    /// The text that has been read since `earlier`.
    pub fn since(&self, earlier: Json<'a>) -> &'a str {
        &earlier.rest[..earlier.rest.len() - self.rest.len()]
    }

    /// Steps over so many bytes, if they are those that `expected` starts with.
    #[inline(always)]
    pub(super) fn skip_if_like(&mut self, expected: &[Block; 2], length: usize) -> bool {
        let mut common = Block::at(self.rest, 0).common_start(expected[0]);
        if common < length && common == Block::BYTES {
            common += Block::at(self.rest, Block::BYTES).common_start(expected[1]);
        }
        common >= length && self.rest.get(length..).map(|rest| self.rest = rest).is_some()
    }

    /// Steps over this character, if it is next.
    #[inline(always)]
    pub fn skip_if(&mut self, expected: char) -> bool {
        self.rest.strip_prefix(expected).map(|rest| self.rest = rest).is_some()
    }

    /// What comes up to and with this character, if that is among so many bytes.
    #[inline(always)]
    pub(super) fn up_to(&self, last: u8, most: usize) -> Option<&'a [u8]> {
        let near = &self.rest.as_bytes()[..most.min(self.rest.len())];
        near.get(..=memchr::memchr(last, near)?)
    }

    /// Steps over this character, if it is next and an object follows.
    #[inline(always)]
    fn skip_to_object(&mut self, expected: char) -> bool {
        self.rest.as_bytes().get(1) == Some(&b'{') && self.skip_if(expected)
    }

    #[inline(always)]
    fn parser(&self) -> Jiter<'a> {
        Jiter::new(self.rest.as_bytes())
    }

    /// Steps over so many bytes, which must end with a whole character.
    #[inline(always)]
    pub(super) fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    #[inline(never)]
    fn step<T>(&mut self, read: impl FnOnce(&mut Jiter<'a>) -> Result<T, JiterError>) -> Step<T> {
        let mut parser = self.parser();
        let value = read(&mut parser).map_err(|error| self.broken(&error))?;
        self.take(parser.current_index());
        Ok(value)
    }

    #[inline(always)]
    pub fn peek(&mut self) -> Step<Peek> {
        match self.rest.bytes().next() {
            Some(byte) if byte > b' ' => Ok(Peek::new(byte)),
            _ => self.step(Jiter::peek),
        }
    }

    /// With `is_first`, it enters the object that is next.
    pub fn key(&mut self, is_first: bool) -> Step<Option<Text<'a>>> {
        let mut ahead = *self;
        if ahead.skip_if(if is_first { '{' } else { ',' })
            && let Some(key) = ahead.plain_string()
            && ahead.skip_if(':')
        {
            *self = ahead;
            return Ok(Some(Cow::Borrowed(key)));
        }
        let text = self.text;
        self.step(|parser| {
            let key = if is_first { parser.known_object() } else { parser.next_key() }?;
            Ok(key.map(|key| within(text, key).map_or_else(|| copied(key), Cow::Borrowed)))
        })
    }

    /// With `is_first`, it enters the list that is next.
    #[inline(always)]
    pub fn item(&mut self, is_first: bool) -> Step<Option<Peek>> {
        if self.skip_to_object(if is_first { '[' } else { ',' }) {
            Ok(Some(Peek::Object))
        } else if !is_first && self.skip_if(']') {
            Ok(None)
        } else {
            self.step(|parser| if is_first { parser.known_array() } else { parser.array_step() })
        }
    }

    /// Steps over a string with no escapes, if that is next.
    #[inline(always)]
    pub(super) fn plain_string(&mut self) -> Option<&'a str> {
        let (rest, mut start) = (self.rest.strip_prefix('"')?, 0);
        let length = loop {
            match Block::at(rest, start).first_special() {
                Some(position) => break start + position,
                None => start += Block::BYTES,
            }
        };
        let (string, rest) = rest.split_at_checked(length)?;
        self.rest = rest.strip_prefix('"')?;
        Some(string)
    }

    /// Steps over this text and a string with no escapes, if both are next.
    #[inline(always)]
    pub(super) fn plain_string_after(&mut self, text: &str) -> Option<&'a str> {
        let mut ahead = Json { rest: self.rest.strip_prefix(text)?, ..*self };
        ahead.plain_string().inspect(|_| *self = ahead)
    }

    /// Reads the next value, of whatever kind.
    #[inline(always)]
    pub(super) fn value(&mut self, kind: Peek) -> Step<Scalar<'a>> {
        match short_decimal(self.rest.as_bytes()) {
            Some((number, length)) => Ok(Scalar::Number(number, self.take(length))),
            None => self.rare_value(kind),
        }
    }

    #[inline(never)]
    fn rare_value(&mut self, kind: Peek) -> Step<Scalar<'a>> {
        let (text, mut parser) = (self.text, self.parser());
        if kind == Peek::String
            && let Ok(string) = parser.known_str()
        {
            let string = within(text, string).map_or_else(|| copied(string), Cow::Borrowed);
            self.take(parser.current_index());
            return Ok(Scalar::String(string));
        } else if kind.is_num()
            && let Ok(number) = parser.known_float(kind)
        {
            return Ok(Scalar::Number(number, self.take(parser.current_index())));
        }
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
        let mut parser = self.parser();
        let length = match parser.known_skip(kind) {
            Ok(()) => parser.current_index(),
            // jiter stops at half of a surrogate pair, which a log shipper leaves when it cuts a
            // string, and at very deep nesting. Both are valid JSON, so serde has the last word.
            Err(_) => <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(self.rest))
                .map_err(|error| DecodeError::of_serde(&error, self.text, self.position()))?
                .get()
                .len(),
        };
        Ok(self.take(length))
    }

    fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    #[cold]
    fn broken(self, error: &JiterError) -> Box<DecodeError> {
        Box::new(DecodeError::broken(&error.error_type, self.text, self.position() + error.index))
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
fn within<'a>(text: &'a str, string: &str) -> Option<&'a str> {
    let start = string.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    text.get(start..start.wrapping_add(string.len()))
}

/// A long string is cut just past the limit for names, so it is still refused but takes no memory.
fn copied(string: &str) -> Text<'static> {
    string[..string.ceil_char_boundary(MAX_NAME_BYTES + 1)].to_owned().into()
}
