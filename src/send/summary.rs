//! What the user is told: refusals as they come, on standard error, and a summary at the end.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::process::ExitCode;

use indicatif::{HumanCount, ProgressBar};

use super::input::Input;
use super::window::Place;
use crate::http::Reply;

/// The most runs of lines, and the most ignored fields, that the summary lists.
const LISTED: usize = 100;

/// Why, and where, a run ended before its input did.
pub(super) struct Stop {
    pub cause: anyhow::Error,
    pub settled_until: Place,
    /// The end of a batch that got no answer.
    pub in_doubt_until: Option<Place>,
}

pub(super) struct Summary {
    name: String,
    progress: ProgressBar,
    /// What is done with events, such as "counted".
    verb: &'static str,
    counted: u64,
    duplicates: u64,
    skipped: u64,
    refused: u64,
    refused_lines: Vec<RangeInclusive<u64>>,
    /// Refusals that `refused_lines` leaves out.
    unlisted: u64,
    ignored_fields: BTreeSet<String>,
    /// Printed once a batch, since each print redraws the bar.
    unprinted: Vec<String>,
}

impl Summary {
    pub fn new(input: &Input, verb: &'static str) -> Summary {
        let summary = Summary {
            name: input.name.clone(),
            progress: input.progress.clone(),
            verb,
            counted: 0,
            duplicates: 0,
            skipped: 0,
            refused: 0,
            refused_lines: Vec::new(),
            unlisted: 0,
            ignored_fields: BTreeSet::new(),
            unprinted: Vec::new(),
        };
        summary.show_progress();
        summary
    }

    pub fn refuse(&mut self, Place { line, column }: Place, problem: &str) {
        let column = if column > 1 { format!(":{column}") } else { String::new() };
        self.unprinted.push(format!("{}:{line}{column}: {problem}", self.name));
        self.refused += 1;
        let has_room = self.refused_lines.len() < LISTED;
        match self.refused_lines.last_mut() {
            Some(run) if line <= run.end() + 1 => *run = *run.start()..=line,
            _ if has_room => self.refused_lines.push(line..=line),
            _ => self.unlisted += 1,
        }
    }

    pub fn refuse_unnamed(&mut self, events: u64, from: Place, until: Place) {
        self.unprinted.push(format!(
            "{}: the exporter refused {events} more than it named, {}",
            self.name,
            stretch(from, until)
        ));
        self.refused += events;
        self.unlisted += events;
    }

    /// Ends a batch, whose refusals have been noted.
    pub fn add(&mut self, reply: Reply) {
        self.counted += reply.accepted;
        self.duplicates += reply.duplicates;
        self.skipped += reply.skipped;
        let room = LISTED - self.ignored_fields.len();
        let is_new = |field: &String| !self.ignored_fields.contains(field);
        let new: Vec<_> = reply.ignored_fields.into_iter().filter(is_new).take(room).collect();
        self.ignored_fields.extend(new);
        if !self.unprinted.is_empty() {
            let lines = std::mem::take(&mut self.unprinted);
            self.progress.suspend(|| print(io::stderr(), &lines));
        }
    }

    pub fn warn(&self, warning: &str) {
        self.progress.suspend(|| print(io::stderr(), &[format!("sched-exporter: {warning}")]));
    }

    pub fn show_progress(&self) {
        self.progress.set_message(self.totals());
    }

    fn totals(&self) -> String {
        let noun = if self.counted == 1 { "event" } else { "events" };
        let mut totals = format!("{} {noun} {}", HumanCount(self.counted), self.verb);
        for (number, what) in [
            (self.duplicates, &*format!("{} before", self.verb)),
            (self.skipped, "of types that the history does not keep"),
            (self.refused, "refused"),
        ] {
            if number > 0 {
                totals += &format!(", {} {what}", HumanCount(number));
            }
        }
        totals
    }

    /// Prints the summary, with these further lines at its end.
    pub fn finish(self, stop: Option<Stop>, more: Vec<String>) -> ExitCode {
        self.progress.finish_and_clear();
        let mut lines = vec![self.totals()];
        if self.refused > 0 {
            let mut runs: Vec<_> = self.refused_lines.iter().map(run_of_lines).collect();
            if self.unlisted > 0 {
                runs.push(format!("and {} more, as told above", HumanCount(self.unlisted)));
            }
            lines.push(format!("Refused lines: {}", runs.join(", ")));
        }
        if !self.ignored_fields.is_empty() {
            let fields: Vec<_> = self.ignored_fields.iter().map(String::as_str).collect();
            lines.push(format!("Ignored fields: {}", fields.join(", ")));
        }
        if let Some(Stop { cause, settled_until, in_doubt_until }) = &stop {
            self.warn(&format!("{cause:#}"));
            lines.extend(in_doubt_until.map(|until| {
                format!(
                    "Perhaps {}, as no answer came: {}",
                    self.verb,
                    stretch(*settled_until, until)
                )
            }));
            let rest = in_doubt_until.unwrap_or(*settled_until);
            lines.push(format!("Not {}: anything from {rest} on", self.verb));
        }
        lines.extend(more);
        print(io::stdout(), &lines);
        if stop.is_none() && self.refused == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

impl Drop for Summary {
    fn drop(&mut self) {
        self.progress.finish_and_clear();
    }
}

fn run_of_lines(run: &RangeInclusive<u64>) -> String {
    let (first, last) = (run.start(), run.end());
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

/// Describes the input from `from` up to, but not including, `until`.
fn stretch(from: Place, until: Place) -> String {
    match until.column {
        1 => format!("from {from} to line {}", until.line - 1),
        _ => format!("from {from} up to {until}"),
    }
}

/// Messages quote the input, whose control characters must not reach a terminal. A reader that
/// has gone, such as `head`, is no reason to stop sending.
fn print(mut out: impl Write, lines: &[String]) {
    let mut text = String::new();
    for line in lines {
        for character in line.chars() {
            match character.is_control() {
                true => text.extend(character.escape_default()),
                false => text.push(character),
            }
        }
        text.push('\n');
    }
    let _ = out.write_all(text.as_bytes());
}
