//! Past runs from the output of `sacct`, a line at a time.
//!
//! A run gives the event that its post would have given, with the same id and time. So it is in
//! the history once, whether it was posted, imported or both.

mod columns;
mod dialect;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Read};

use jiff::tz::TimeZone;

use self::columns::{Column, Header, Row};
use self::values::BadTime;
use super::run::{Run, Sizes, first_given};
use crate::encoding::without_bom;
use crate::event::Event;
use crate::time::Time;

/// The command that makes a file in which nothing is ambiguous.
pub const COMMAND: &str = "SLURM_TIME_FORMAT=%s sacct -a -X -D -P -S FROM -E TO -o \
    Cluster,JobIDRaw,User,Account,Partition,QOS,State,Submit,Start,End,ElapsedRaw,AllocTRES,\
    NodeList,JobName";
/// Above the header there may be a title, or the command as it was pasted from a terminal.
const MAX_TITLE_LINES: usize = 10;
const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Options {
    /// The `scheduler` label, in place of the cluster's name. It also stands for that name if the
    /// file has none.
    pub scheduler: Option<String>,
    /// The zone of times that have none.
    pub timezone: Option<TimeZone>,
}

/// A fault of the whole file, after which nothing more can be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("this is not output of sacct that can be imported: {0}")]
    Unusable(String),
    #[error("the file has no Cluster column; give the cluster's name with --scheduler")]
    NeedsScheduler,
    #[error(
        "line {0} has local times with no zone; give the zone in which sacct ran with --timezone, \
         such as Europe/Berlin"
    )]
    NeedsTimezone(u64),
}

/// A line that is a run, or should have been one.
pub struct Line {
    /// From 1.
    pub number: u64,
    /// The error says why the line is skipped, and quotes nothing of it but an id or a time.
    pub events: Result<Vec<Event<'static>>, String>,
}

/// Why a line gives no event.
enum Problem {
    OfLine(String),
    NeedsTimezone,
}

impl From<String> for Problem {
    fn from(why: String) -> Problem {
        Problem::OfLine(why)
    }
}

pub struct Reader<R> {
    lines: Lines<R>,
    header: Header,
    runs: Runs,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R, options: Options) -> Result<Reader<R>, Error> {
        let mut lines = Lines { input, number: 0 };
        let first = lines.next()?.ok_or(Error::Unusable("it is empty".into()))?;
        let first = first.map_err(Error::Unusable)?;
        // A line with resources is a run, which must not be passed over as a title.
        let is_title = |line: &str| !Header::is_one(line) && !line.contains("cpu=");
        let mut line = first.clone();
        for _ in 0..MAX_TITLE_LINES {
            if is_title(&line) {
                line = lines.next()?.and_then(Result::ok).unwrap_or_default();
            }
        }
        let runs = Runs { options, ..Runs::default() };
        // With no header to be found, the first line best shows what is wrong.
        let header = runs.header(if Header::is_one(&line) { &line } else { &first })?;
        Ok(Reader { lines, header, runs })
    }

    /// What the user should know about the lines that were read so far.
    pub fn notes(&self) -> Vec<String> {
        let Runs { unfinished, has_ended_runs, shows_reruns, .. } = self.runs;
        let unfinished = (unfinished > 0).then(|| {
            format!(
                "runs that had not ended are left out ({unfinished}); import them once they have"
            )
        });
        let without_reruns = (has_ended_runs && !shows_reruns).then(|| {
            "no job in the file was requeued; if sacct ran without -D, it shows only each job's \
             last run, and victims that were requeued are missing"
                .to_owned()
        });
        unfinished.into_iter().chain(without_reruns).collect()
    }

    fn next_line(&mut self) -> Result<Option<Line>, Error> {
        while let Some(text) = self.lines.next()? {
            let number = self.lines.number;
            let event = match text {
                Ok(text) if Header::is_one(&text) => {
                    self.header = self.runs.header(&text)?;
                    continue;
                }
                Ok(text) => self.runs.read(&self.header, &text),
                Err(why) => Err(why.into()),
            };
            let events = match event {
                Ok(None) => continue,
                Ok(Some(event)) => Ok(vec![event]),
                Err(Problem::OfLine(why)) => Err(why),
                Err(Problem::NeedsTimezone) => return Err(Error::NeedsTimezone(number)),
            };
            return Ok(Some(Line { number, events }));
        }
        Ok(None)
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Line, Error>;

    fn next(&mut self) -> Option<Result<Line, Error>> {
        self.next_line().transpose()
    }
}

struct Lines<R> {
    input: R,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    /// The next line that is not blank, or why it cannot be read.
    fn next(&mut self) -> io::Result<Option<Result<String, String>>> {
        loop {
            let mut bytes = Vec::new();
            if self.input.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut bytes)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if bytes.len() == MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
                self.input.skip_until(b'\n')?;
                return Ok(Some(Err("the line is over 1 MiB long".into())));
            }
            // Names are whatever bytes their users wrote, here as in a post.
            let text = String::from_utf8_lossy(&bytes);
            let line = without_bom(&text).trim_end_matches([' ', '\r', '\n']);
            if !dialect::is_blank(line) {
                return Ok(Some(Ok(line.to_owned())));
            }
        }
    }
}

#[derive(Default)]
struct Runs {
    options: Options,
    /// By cluster and job id. `sacct` gives each size of a run a line, and a post covers them all.
    resized: HashMap<(String, u64), EarlierLines>,
    unfinished: u64,
    has_ended_runs: bool,
    /// Whether any line is one that only `-D` shows.
    shows_reruns: bool,
    /// Until then, the jobs that Slurm may have requeued.
    interrupted: HashSet<u64>,
}

struct EarlierLines {
    submit: Option<Time>,
    start: Option<Time>,
    end: Option<Time>,
    runtime: f64,
    sizes: Sizes,
}

impl Runs {
    fn header(&self, line: &str) -> Result<Header, Error> {
        let header = Header::parse(line)?;
        let is_named = header.has(Column::Cluster) || self.options.scheduler.is_some();
        if is_named { Ok(header) } else { Err(Error::NeedsScheduler) }
    }

    /// `None` for a line that is no ended run, such as a step or a job that never started.
    fn read(&mut self, header: &Header, line: &str) -> Result<Option<Event<'static>>, Problem> {
        let row = header.split(line)?;
        let (id, tres) =
            (row.get_or(Column::JobIDRaw, Column::JobID)?, row.get(Column::AllocTRES)?);
        let state = values::state(row.get(Column::State)?).unwrap_or_default();
        if id.contains('.') || (tres.is_empty() && state != "PREEMPTED") {
            return Ok(None);
        }
        let (name, flag) = (row.job_name()?, self.options.scheduler.clone().unwrap_or_default());
        let (start, end) = (self.time(&row, Column::Start)?, self.time(&row, Column::End)?);
        let elapsed = values::seconds(row.get_or(Column::ElapsedRaw, Column::Elapsed)?);
        let mut run = Run {
            scheduler: first_given(&flag, row.get(Column::Cluster)?),
            cluster: first_given(row.get(Column::Cluster)?, &flag),
            job_id: job_id(id)?,
            state,
            tenant: row.get_or(Column::Account, Column::User)?,
            name: &name,
            tier: row.get_or(Column::Qos, Column::Partition)?,
            nodes: row.get(Column::NodeList)?.trim_start_matches("None assigned"),
            tres,
            submit: self.time(&row, Column::Submit)?,
            first_start: start,
            last_start: start,
            end,
            runtime: elapsed.or(end.zip(start).map(|(end, start)| end.since(start).as_secs_f64())),
        };
        self.note_reruns(&run);
        let sizes = self.join_sizes(&mut run);
        if run.is_resizing() {
            return Ok(None);
        }
        if !run.is_over() || end.is_none() {
            self.unfinished += 1;
            return Ok(None);
        }
        self.has_ended_runs = true;
        Ok(run.outcome(&sizes))
    }

    /// Makes the run cover its earlier lines too. Returns their sizes, if this is its last line.
    fn join_sizes(&mut self, run: &mut Run<'_>) -> Sizes {
        let key = (run.cluster.to_owned(), run.job_id);
        let mut sizes = Sizes::default();
        // The line for each new size starts where the last one ended.
        let continued = |earlier: &EarlierLines| earlier.end == run.last_start;
        if let Some(earlier) = self.resized.remove(&key).filter(continued) {
            (run.submit, run.first_start, sizes) = (earlier.submit, earlier.start, earlier.sizes);
            run.runtime = run.runtime.map(|runtime| runtime + earlier.runtime);
        }
        if !run.is_resizing() {
            return sizes;
        }
        sizes.add(run);
        let runtime = run.runtime.unwrap_or_default();
        let Run { submit, first_start: start, end, .. } = *run;
        self.resized.insert(key, EarlierLines { submit, start, end, runtime, sizes });
        Sizes::default()
    }

    fn note_reruns(&mut self, run: &Run<'_>) {
        self.shows_reruns |=
            matches!(run.state, "REQUEUED" | "RESIZING") || self.interrupted.contains(&run.job_id);
        if !self.shows_reruns && (run.is_victim() || run.state == "NODE_FAIL") {
            self.interrupted.insert(run.job_id);
        }
    }

    fn time(&self, row: &Row<'_>, column: Column) -> Result<Option<Time>, Problem> {
        let (field, name) = (row.get(column)?, column.name());
        values::time(field, self.options.timezone.as_ref()).map_err(|bad| match bad {
            BadTime::NeedsZone => Problem::NeedsTimezone,
            BadTime::Unreadable => format!("its {name} is not a time after 1970").into(),
            BadTime::Repeated => Problem::OfLine(format!(
                "its {name}, {field}, is ambiguous, since the clocks were set back and showed it \
                 twice; run sacct with SLURM_TIME_FORMAT=%s"
            )),
            BadTime::Skipped => Problem::OfLine(format!(
                "its {name}, {field}, does not exist in that zone, since the clocks were set \
                 forward; is --timezone right?"
            )),
        })
    }
}

fn job_id(id: &str) -> Result<u64, String> {
    let is_part = |id: &str| id.bytes().all(|byte| byte.is_ascii_digit() || b"_+".contains(&byte));
    id.parse().map_err(|_| match is_part(id) && id.len() < 32 {
        true => format!(
            "job {id} is part of an array or of a heterogeneous job, and only the column JobIDRaw \
             has the id by which it counts once; add that to sacct's -o, and import again"
        ),
        false => "its job id is not a number".to_owned(),
    })
}
