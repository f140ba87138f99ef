//! `sched-exporter import`: past events, filed in the history and kept out of the metrics.
//!
//! It reads and posts as `send` does. Every event that it posts has an id, and that is what makes a
//! second import harmless.

mod dry_run;
mod ids;
mod sacct;

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};

pub(super) use dry_run::DryRun;

use super::delivery::{Delivery, Destination};
use super::input::Input;
use super::outbox::Outbox;
use super::poster::Poster;
use super::split::{Item, Splitter};
use super::summary::Summary;
use super::transfer;
use crate::client::{self, Client, DEFAULT_URL, Role, URL_VARIABLE};
use crate::config::Zone;

const AFTER_HELP: &str = "\
The same file, or an overlapping one, can be imported again, and nothing counts twice.
Each line that is refused is named on standard error, and the other lines are still imported.
The exit status is 0 if no line was refused, 1 if one was, and 2 for a bad flag.

Examples:
  sched-exporter import --dry-run last-quarter.jsonl.gz
  sched-exporter import --format sacct --timezone Europe/Berlin sacct.txt";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The file, which may be compressed with gzip or zstd. "-" is standard input
    file: PathBuf,

    /// What the file holds
    #[arg(long, value_enum, ignore_case = true, default_value = "events")]
    format: Format,

    /// For sacct: the scheduler's name, in place of the Cluster column
    #[arg(long, value_name = "NAME")]
    scheduler: Option<String>,

    /// For sacct: the zone of times that have none, such as Europe/Berlin
    #[arg(long, value_name = "ZONE")]
    timezone: Option<Zone>,

    /// Check the file and print its totals and its period, without an exporter
    #[arg(long)]
    dry_run: bool,

    /// The exporter
    #[arg(long, env = URL_VARIABLE, hide_env_values = true, default_value = DEFAULT_URL)]
    url: String,

    #[command(flatten)]
    connection: client::Options,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// Events with a `time`, in any form that `send` reads
    Events,
    /// The output of Slurm's `sacct -P`
    Sacct,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let Options { file, format, scheduler, timezone, dry_run, url, connection } = options;
    if format == Format::Events && (scheduler.is_some() || timezone.is_some()) {
        client::exit_for_bad_flag(
            "--scheduler and --timezone are for --format sacct; events have their own",
        );
    }
    let (destination, verb) = if dry_run {
        (Destination::DryRun(DryRun::default()), "checked")
    } else {
        let client = Client::new(&connection, &url, "/api/v1/import", Role::Ingest)?;
        (Destination::History(Poster::new(client)?), "imported")
    };
    let input = Input::open(&file)?;
    let delivery = Delivery::new(destination, Summary::new(&input, verb));
    transfer(input, delivery, move |text, outbox| match format {
        Format::Events => read_events(text, outbox).map(|()| Vec::new()),
        Format::Sacct => sacct::read(text, scheduler, timezone.map(|zone| zone.0), outbox),
    })
}

fn read_events(mut text: impl BufRead, outbox: &Outbox) -> io::Result<()> {
    if sacct::starts_with_header(text.fill_buf()?) {
        let advice = "it looks like the output of sacct; add --format sacct";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, advice));
    }
    let (mut splitter, mut ids) = (Splitter::new(text), ids::Ids::default());
    while let Some(Item { content, start, next }) = splitter.next()? {
        let with_id = content.as_ref().ok().and_then(|json| ids.add_to(json));
        let content = content.map(|json| with_id.as_deref().unwrap_or(json));
        if outbox.put(Item { content, start, next }).is_break() {
            break;
        }
    }
    Ok(())
}
