//! `forget`: takes a stretch out of a stopped store's history, so that it can be imported again.

use std::io::{self, Write};

use anyhow::{Context, anyhow, bail};
use clap::Args;

use super::{Folder, settings, store_id};
use crate::config::Zone;
use crate::ingest::open_history;
use crate::report::parse_time;
use crate::state::State;
use crate::store::{OpenError, Store};
use crate::time::Time;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    folder: Folder,
    /// Whose events to take out; "" for those that named no scheduler
    #[arg(long, value_name = "NAME")]
    scheduler: String,
    /// The stretch's start, on a quarter hour: a date, RFC 3339 or Unix seconds
    #[arg(long, value_name = "TIME")]
    from: String,
    /// Its end, which is not in it
    #[arg(long, value_name = "TIME")]
    to: String,
    /// The zone of a date
    #[arg(
        long,
        env = "SCHED_EXPORTER_HISTORY_TIMEZONE",
        value_name = "ZONE",
        default_value = "UTC"
    )]
    tz: Zone,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let time = |flag, text: &str| {
        parse_time(text, &options.tz.0).with_context(|| {
            format!("{flag} is {text:?}; it must be a date, RFC 3339 with a zone, or Unix seconds")
        })
    };
    let (from, to) = (time("--from", &options.from)?, time("--to", &options.to)?);
    let (folder, mut state) = (options.folder.existing()?, State::new(&settings()));
    let _locked = Store::open(folder, &mut state).map_err(|error| match error {
        OpenError::InUse(_) => anyhow!("an exporter is using {}; stop it first", folder.display()),
        error => error.into(),
    })?;
    let outbox = &state.outbox;
    let mut history = open_history(
        folder,
        store_id(&state)?,
        outbox.filed()..=outbox.last_number(),
        Time::now(),
    )?;

    let stretch = format!(
        "scheduler {:?} from {} to {}",
        options.scheduler,
        from.timestamp(),
        to.timestamp()
    );
    if !options.yes && !confirm(&format!("Delete the history of {stretch}?"))? {
        bail!("nothing was deleted; answer yes, or give --yes");
    }
    // Facts that are still in the journal would come back at the next start.
    history.apply(
        outbox.after(history.applied()).map(|(number, facts)| (number, &**facts)),
        Time(0),
    )?;
    let tasks = history.forget(&options.scheduler, from, to)?;
    println!("Deleted the history of {stretch}. Preempted tasks in it: {tasks}");
    Ok(())
}

fn confirm(question: &str) -> io::Result<bool> {
    eprint!("{question} [y/N] ");
    io::stderr().flush()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
