//! `sched-exporter send`: a file or a pipe of events, posted in batches.
//!
//! One thread reads: [`input`] → [`split`] → [`outbox`]. The other posts what is in the outbox,
//! in order: [`delivery`] → [`poster`] → [`summary`].

mod delivery;
pub mod import;
mod input;
mod outbox;
mod poster;
mod split;
mod summary;
mod window;

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use clap::Args;
use tokio::signal::unix::{SignalKind, signal};

use delivery::{Delivery, Destination};
use input::Input;
use outbox::Outbox;
use poster::Poster;
use split::Splitter;
use summary::Summary;

use crate::client::{self, Client, DEFAULT_URL, Role, URL_VARIABLE};

/// After Ctrl-C, how long the events that were read already may take to be posted.
const GRACE: Duration = Duration::from_secs(5);

const AFTER_HELP: &str = "\
Each line that is refused is named on standard error, and the other lines are still counted.
The exit status is 0 if every event was counted, 1 if not, and 2 for a bad flag.

Examples:
  sched-exporter send events.jsonl.gz
  tail -F scheduler.jsonl | sched-exporter send --url https://exporter.example.com:10477 -";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// JSON Lines, an array or a run of objects; plain, gzip or zstd. "-" is standard input
    file: PathBuf,

    /// The exporter
    #[arg(long, env = URL_VARIABLE, hide_env_values = true, default_value = DEFAULT_URL)]
    url: String,

    #[command(flatten)]
    connection: client::Options,
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let client = Client::new(&options.connection, &options.url, "/api/v1/events", Role::Ingest)?;
    let input = Input::open(&options.file)?;
    let delivery =
        Delivery::new(Destination::Metrics(Poster::new(client)?), Summary::new(&input, "counted"));
    transfer(input, delivery, |text, outbox| {
        let mut splitter = Splitter::new(text);
        while splitter.next()?.is_some_and(|item| outbox.put(item).is_continue()) {}
        Ok(Vec::new())
    })
}

/// Runs `read` on a thread of its own, and delivers what it puts in the outbox. It returns any
/// warnings about the input as a whole.
fn transfer(
    input: Input,
    mut delivery: Delivery,
    read: impl FnOnce(Box<dyn BufRead>, &Outbox) -> io::Result<Vec<String>> + Send + 'static,
) -> anyhow::Result<ExitCode> {
    let outbox = Arc::new(Outbox::new(input.is_waiting_for_pipe()));
    let stopping = delivery.stopping();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let mut signalled = async || {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        };
        let interrupted = async {
            signalled().await;
            stopping.cancel();
            outbox.close(Err(anyhow!("interrupted")));
            let _ = tokio::time::timeout(GRACE, signalled()).await;
        };
        // It is never joined, since it may wait on a pipe for ever.
        std::thread::Builder::new().spawn({
            let (outbox, context) = (outbox.clone(), format!("cannot read {}", input.name));
            move || outbox.close(input.text().and_then(|text| read(text, &outbox)).context(context))
        })?;
        tokio::select! {
            biased;
            () = interrupted => Err(anyhow!("interrupted")),
            result = delivery.drain(&outbox) => result,
        }
    });
    runtime.shutdown_background();
    delivery.finish(result.err())
}
