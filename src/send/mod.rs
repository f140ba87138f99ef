//! `sched-exporter send`: a file or a pipe of events, posted in batches.
//!
//! One thread reads: [`input`] → [`split`] → [`outbox`]. The other posts what is in the outbox,
//! in order: [`delivery`] → [`client`] → [`summary`].

mod client;
mod connection;
mod delivery;
mod input;
mod options;
mod outbox;
mod split;
mod summary;
mod window;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use clap::error::ErrorKind;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use options::Options;

use client::Client;
use delivery::Delivery;
use input::Input;
use outbox::Outbox;
use split::Splitter;
use summary::Summary;

/// After Ctrl-C, how long the events that were read already may take to be posted.
const GRACE: Duration = Duration::from_secs(5);

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let url = match options.check() {
        Ok(url) => url,
        Err(fault) => clap::Error::raw(ErrorKind::ValueValidation, format!("{fault}\n")).exit(),
    };
    let stopping = CancellationToken::new();
    let client = Client::new(options, url, stopping.clone())?;
    let input = Input::open(&options.file)?;
    let mut delivery = Delivery::new(client, Summary::new(&input));
    let outbox = Arc::new(Outbox::default());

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
        // Never joined, since it may wait on a pipe for ever.
        std::thread::Builder::new().spawn({
            let outbox = outbox.clone();
            move || outbox.close(read(input, &outbox))
        })?;
        tokio::select! {
            biased;
            () = interrupted => Err(anyhow!("interrupted")),
            result = delivery.drain(&outbox) => result,
        }
    });
    runtime.shutdown_background();
    Ok(delivery.finish(result.err()))
}

fn read(input: Input, outbox: &Outbox) -> anyhow::Result<()> {
    let name = input.name.clone();
    let split = || {
        let mut splitter = Splitter::new(input.inflate()?);
        while let Some(item) = splitter.next()? {
            if outbox.put(item).is_break() {
                break;
            }
        }
        Ok(())
    };
    split().map_err(|error: std::io::Error| anyhow!("cannot read {name}: {error}"))
}
