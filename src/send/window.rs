//! The part of the input that has been read and not yet dealt with.

use std::fmt::{self, Display};
use std::io::{self, BufRead, Read};
use std::ops::Range;

/// A position in the input. Both count from 1, and columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Place {
    pub line: u64,
    pub column: u64,
}

impl Place {
    pub const START: Place = Place { line: 1, column: 1 };
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.column {
            1 => write!(f, "line {}", self.line),
            column => write!(f, "line {} column {column}", self.line),
        }
    }
}

pub(super) struct Window<R> {
    source: R,
    has_ended: bool,
    bytes: Vec<u8>,
    /// Where in `bytes` the window starts.
    start: usize,
    /// Where in the input it starts.
    pub place: Place,
}

impl<R: BufRead> Window<R> {
    pub fn new(source: R) -> Window<R> {
        Window { source, has_ended: false, bytes: Vec::new(), start: 0, place: Place::START }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// Where the next `length` bytes lie, so that they can be read after they are passed.
    pub fn range(&self, length: usize) -> Range<usize> {
        self.start..self.start + length
    }

    /// A range holds until the window reads more input, which drops what was passed.
    pub fn passed(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[range]
    }

    /// Waits for input only if the window ends before this offset.
    #[inline]
    pub fn byte(&mut self, offset: usize) -> io::Result<Option<u8>> {
        while self.bytes().len() <= offset && !self.has_ended {
            self.grow()?;
        }
        Ok(self.bytes().get(offset).copied())
    }

    fn grow(&mut self) -> io::Result<()> {
        self.bytes.drain(..std::mem::take(&mut self.start));
        let more = self.source.fill_buf()?;
        let length = more.len();
        self.bytes.extend_from_slice(more);
        self.source.consume(length);
        self.has_ended = length == 0;
        Ok(())
    }

    pub fn pass(&mut self, length: usize) {
        let passed = &self.bytes[self.start..][..length];
        match memchr::memrchr(b'\n', passed) {
            Some(last) => {
                self.place.line += memchr::memchr_iter(b'\n', passed).count() as u64;
                self.place.column = (length - last) as u64;
            }
            None => self.place.column += length as u64,
        }
        self.start += length;
    }

    /// Passes the rest of the line, however long, without keeping it.
    pub fn pass_line(&mut self) -> io::Result<()> {
        let line = self.place.line;
        while self.place.line == line && self.byte(0)?.is_some() {
            self.pass(self.rest_of_line().len());
        }
        Ok(())
    }

    /// As much of it as has been read, with its newline.
    pub fn rest_of_line(&self) -> &[u8] {
        let bytes = self.bytes();
        memchr::memchr(b'\n', bytes).map_or(bytes, |newline| &bytes[..=newline])
    }
}

/// Reads ahead in a window without passing anything, so that it can be read again.
pub(super) struct Lookahead<'a, R> {
    pub window: &'a mut Window<R>,
    pub offset: usize,
    /// It ends at this offset, or after a newline if `is_one_line`.
    pub limit: usize,
    pub is_one_line: bool,
}

impl<R: BufRead> Read for Lookahead<'_, R> {
    /// One byte at a time, which is how serde_json asks.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(slot) = buffer.first_mut().filter(|_| self.offset < self.limit) else {
            return Ok(0);
        };
        let Some(byte) = self.window.byte(self.offset)? else { return Ok(0) };
        *slot = byte;
        self.offset += 1;
        if self.is_one_line && byte == b'\n' {
            self.limit = self.offset;
        }
        Ok(1)
    }
}
