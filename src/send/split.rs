//! Cuts a stream into its events, and steps over what is broken.
//!
//! serde_json finds where each value ends. All that is done here lies between values: blanks,
//! the punctuation of an outer array, and where to go on after an error.

use std::io::{self, BufRead};

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::window::{Lookahead, Place, Window};
use crate::encoding::BYTE_ORDER_MARK;
use crate::event::json_problem;
use crate::http::MAX_BODY_BYTES;

/// The exporter's limit on a body, less the brackets that go round the event.
const MAX_EVENT_BYTES: usize = MAX_BODY_BYTES - 2;
const NOT_UTF8: &str = "this is not UTF-8 text";

/// One event's JSON, or why a stretch of the input is none.
pub(super) struct Item<J> {
    pub content: Result<J, String>,
    pub start: Place,
    /// Where the input goes on after it.
    pub next: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Top,
    Array,
    /// An array's broken line was skipped, and that line may have held the closing bracket.
    Unsure,
}

pub(super) struct Splitter<R> {
    window: Window<R>,
    level: Level,
    /// The lines before this one have been covered by a parse that failed.
    failed_once_until: u64,
    /// After two failed parses cover a line, that line is parsed alone. Otherwise lines that are
    /// all cut off after a colon would nest, and each would be parsed to the end of them all.
    failed_twice_until: u64,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(source: R) -> Splitter<R> {
        let window = Window::new(source);
        Splitter { window, level: Level::Top, failed_once_until: 0, failed_twice_until: 0 }
    }

    /// Returns an event as soon as its last byte has come.
    pub fn next(&mut self) -> io::Result<Option<Item<&[u8]>>> {
        let has_more = self.find_value()?;
        let start = self.window.place;
        if !has_more {
            let is_open = std::mem::replace(&mut self.level, Level::Top) == Level::Array;
            let problem = "the input ends inside an array, so it may have been cut short";
            return Ok(is_open.then(|| Item { content: Err(problem.into()), start, next: start }));
        }
        let content = match self.measure()?.and_then(|length| self.check(length)) {
            Ok(length) => {
                let value = self.window.range(length);
                self.window.pass(length);
                let gap = self.window.bytes().iter().take_while(|byte| self.is_gap(**byte)).count();
                self.window.pass(gap);
                Ok(self.window.passed(value))
            }
            Err(problem) => Err(self.pass_broken(problem)?),
        };
        Ok(Some(Item { content, start, next: self.window.place }))
    }

    fn is_gap(&self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t' | b'\r' | b'\n') || byte == b',' && self.level != Level::Top
    }

    /// Passes what lies before the next value, and returns whether there is one.
    fn find_value(&mut self) -> io::Result<bool> {
        while let Some(byte) = self.window.byte(0)? {
            match byte {
                b'[' if self.level != Level::Array => self.level = Level::Array,
                b']' if self.level != Level::Top => self.level = Level::Top,
                0xEF if self.window.byte(2)?.is_some()
                    && self.window.bytes().starts_with(BYTE_ORDER_MARK.as_bytes()) =>
                {
                    // Editors do not show it, so it takes no column.
                    self.window.pass(BYTE_ORDER_MARK.len());
                    self.window.place.column -= BYTE_ORDER_MARK.len() as u64;
                    continue;
                }
                _ if self.is_gap(byte) => {}
                _ => return Ok(true),
            }
            self.window.pass(1);
        }
        Ok(false)
    }

    /// The length of the value at the start of the window, or what is wrong with it.
    fn measure(&mut self) -> io::Result<Result<usize, String>> {
        let start = self.window.place;
        let is_one_line = start.line < self.failed_twice_until;
        // A slice is parsed several times as fast as a reader, and nearly always holds the value.
        let bytes = if is_one_line { self.window.rest_of_line() } else { self.window.bytes() };
        let mut values = Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
        if matches!(values.next(), Some(Ok(_))) && values.byte_offset() < bytes.len() {
            return Ok(Ok(values.byte_offset()));
        }

        let window = &mut self.window;
        let mut ahead = Lookahead { window, offset: 0, limit: MAX_EVENT_BYTES, is_one_line };
        let mut values = Deserializer::from_reader(&mut ahead).into_iter::<IgnoredAny>();
        let error = match values.next() {
            Some(Err(error)) if error.is_io() => return Err(error.into()),
            Some(Err(error)) => error,
            _ => return Ok(Ok(values.byte_offset())),
        };
        let line = start.line + error.line().saturating_sub(1) as u64;
        let covered_again_until = self.failed_once_until.min(line);
        self.failed_twice_until = self.failed_twice_until.max(covered_again_until);
        self.failed_once_until = self.failed_once_until.max(line);
        Ok(Err(match ahead.offset {
            MAX_EVENT_BYTES => "the event is over 64 MiB".into(),
            seen => self.describe(&error, seen),
        }))
    }

    fn describe(&self, error: &serde_json::Error, seen: usize) -> String {
        let (start, first_line) = (self.window.place, self.window.rest_of_line());
        // The window may end in the middle of a character.
        let is_binary = first_line.contains(&0)
            || str::from_utf8(first_line).is_err_and(|error| error.error_len().is_some());
        if is_binary {
            return NOT_UTF8.into();
        }
        if error.is_eof() || seen >= first_line.len() && !self.opens_block() {
            return "broken JSON: the event is cut short".into();
        }
        let problem = json_problem(error);
        let column = error.column() as u64;
        let at = match error.line() as u64 {
            ..=1 => format!("column {}", start.column + column - 1),
            line => format!("line {} column {column}", start.line + line - 1),
        };
        format!("broken JSON: {problem} at {at}, near `{}`", self.excerpt(seen.saturating_sub(1)))
    }

    /// A little of the line on each side of this offset.
    fn excerpt(&self, offset: usize) -> String {
        let (before, after) = self.window.bytes().split_at(offset);
        let near = |side: &mut dyn Iterator<Item = &u8>| {
            side.take(12).take_while(|byte| **byte != b'\n').count()
        };
        let range = offset - near(&mut before.iter().rev())..offset + near(&mut after.iter());
        String::from_utf8_lossy(&self.window.bytes()[range]).trim().to_owned()
    }

    /// A value with stray text after it is not sent either: a misplaced brace may have cut it short.
    fn check(&self, length: usize) -> Result<usize, String> {
        let (value, rest) = self.window.bytes().split_at(length);
        str::from_utf8(value).map_err(|_| NOT_UTF8)?;
        match rest.iter().find(|byte| !matches!(byte, b' ' | b'\t')) {
            None | Some(b'\r' | b'\n' | b'{' | b'[' | 0xEF) => Ok(length),
            Some(b',' | b']') if self.level != Level::Top => Ok(length),
            Some(_) => Err("broken JSON: stray text follows the value".into()),
        }
    }

    /// Whether the line looks like the first of a value that was written over several.
    fn opens_block(&self) -> bool {
        matches!(self.window.rest_of_line().trim_ascii_end().last(), Some(b'{' | b'[' | b','))
    }

    /// Passes the rest of the line, and the lines that are indented as part of the same value.
    /// Returns the problem, with how much was skipped if that is not obvious.
    fn pass_broken(&mut self, problem: String) -> io::Result<String> {
        let (start, opens_block) = (self.window.place, self.opens_block());
        if self.level == Level::Array {
            self.level = Level::Unsure;
        }
        self.window.pass_line()?;
        let mut last_line = start.line;
        while opens_block && let Some(byte) = self.window.byte(0)? {
            let depth = self.window.place.column.cmp(&start.column);
            if self.is_gap(byte) {
                self.window.pass(1);
            } else if depth.is_gt() || depth.is_eq() && byte == b'}' {
                last_line = self.window.place.line;
                self.window.pass_line()?;
            } else {
                break;
            }
        }
        Ok(match (last_line > start.line, start.column > 1) {
            (true, _) => format!("{problem}; skipped to the end of line {last_line}"),
            (false, true) => format!("{problem}; skipped the rest of the line"),
            (false, false) => problem,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each item's line, and its text or its problem.
    fn split(input: &[u8], read_bytes: usize) -> Vec<(u64, Result<String, String>)> {
        let mut splitter = Splitter::new(io::BufReader::with_capacity(read_bytes, input));
        let mut items = Vec::new();
        while let Some(item) = splitter.next().unwrap() {
            let content = item.content.map(|json| String::from_utf8(json.into()).unwrap());
            items.push((item.start.line, content));
        }
        items
    }

    fn outline(input: &str) -> Vec<String> {
        let items = split(input.as_bytes(), 4096).into_iter();
        items.map(|(line, content)| format!("{line} {}", content.unwrap_or_else(|e| e))).collect()
    }

    #[test]
    fn the_size_of_reads_changes_nothing() {
        let input =
            "\u{feff}{\"a\":\"é]\"}\r\n\r\n[ {\"b\":[1]} ,\n123,[4]]{\n \"c\": 1\n}\u{feff}[]";
        let values = [(1, r#"{"a":"é]"}"#), (3, r#"{"b":[1]}"#), (4, "123"), (4, "[4]")];
        let values = values.into_iter().chain([(4, "{\n \"c\": 1\n}")]);
        let expected: Vec<_> = values.map(|(line, json)| (line, Ok(json.to_owned()))).collect();
        for read_bytes in 1..=input.len() {
            assert_eq!(split(input.as_bytes(), read_bytes), expected, "{read_bytes}");
        }
    }

    #[test]
    fn a_line_cut_anywhere_leaves_its_neighbours() {
        let line = r#"{"job":"é","victims":[{"job":"v","resources":{"cpu":1.5}},{"tier":null}]}"#;
        for (cut, copies) in (1..line.len()).flat_map(|cut| [(cut, 1), (cut, 4)]) {
            let whole = [line.as_bytes(), b"\n"].concat();
            let broken = [&line.as_bytes()[..cut], b"\n"].concat().repeat(copies);
            let items = split(&[&whole[..], &broken, &whole, &whole].concat(), 16);
            let found: Vec<_> = items.iter().map(|(line, item)| (*line, item.is_ok())).collect();
            let is_whole = |line| line == 1 || line > 1 + copies as u64;
            let expected: Vec<_> = (1..=3 + copies as u64).map(|n| (n, is_whole(n))).collect();
            assert_eq!(found, expected, "cut at {cut}: {items:?}");
        }
    }

    #[test]
    fn lines_that_nest_without_end_are_not_parsed_again_and_again() {
        assert_eq!(split(&b"{\"job\":\n".repeat(50_000), 4096).len(), 50_000);
    }

    #[test]
    fn a_broken_block_is_skipped_whole() {
        assert_eq!(
            outline("[\n  {\n    \"a\": oops,\n    \"b\": [\n      {}\n    ]\n  },\n  {}\n]"),
            [
                "2 broken JSON: expected value at line 3 column 10, near `\"a\": oops,`; \
                 skipped to the end of line 7",
                "8 {}"
            ]
        );
    }

    #[test]
    fn stray_text_and_open_arrays_are_named() {
        assert_eq!(
            outline("{},\"count\":5}\n[INFO] up\n{}\n[{},\n"),
            [
                "1 broken JSON: stray text follows the value",
                "2 broken JSON: expected value at column 2, near `INFO] up`; \
                 skipped the rest of the line",
                "3 {}",
                "4 {}",
                "5 the input ends inside an array, so it may have been cut short",
            ]
        );
    }
}
