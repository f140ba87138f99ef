//! `backup`: a copy of a store that is in use, on which an exporter can start.
//!
//! The copy has the history, the ids, the sources' positions and what waits. It has no series:
//! Prometheus would read their older values as a reset, and count all of them again.

use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Args;

use super::{Folder, settings, store_id};
use crate::background;
use crate::history::{self, Cancel, Snapshot};
use crate::metrics::Table;
use crate::state::{Changes, OutboxChange, State};
use crate::store::{JournalFiles, OpenError, Store};
use crate::time::{Now, Time};

/// A try fails only if the exporter changes journal files in the moment that the copy begins.
const TRIES: usize = 5;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    folder: Folder,
    /// A new or empty folder for the copy
    #[arg(value_name = "DEST")]
    destination: PathBuf,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    background::assume_posts();
    let (folder, destination) = (options.folder.existing()?, &options.destination);
    let cannot_write = || format!("cannot write to {}", destination.display());
    DirBuilder::new().recursive(true).mode(0o750).create(destination).with_context(cannot_write)?;
    ensure!(
        fs::read_dir(destination)?
            .all(|file| file.is_ok_and(|file| file.file_name() == "lost+found")),
        "{} is not empty; give each backup a new folder",
        destination.display()
    );
    // The history is copied first, and no exporter starts on a history without its journal. So
    // a backup that is cut short cannot be taken for a whole one.
    for _ in 0..TRIES {
        let copied = copy(folder, destination);
        if matches!(copied, Ok(true)) {
            File::open(destination.join(".."))?.sync_all()?;
            println!("{} is a backup of {}", destination.display(), folder.display());
            return Ok(());
        }
        for file in fs::read_dir(destination)? {
            let _ = fs::remove_file(file?.path());
        }
        copied.context("no backup was made")?;
    }
    bail!(
        "no backup was made: the journal and the history in {} do not belong together",
        folder.display()
    )
}

/// Returns false if the journal, as it was read, cannot bring the history's copy up to date.
fn copy(folder: &Path, destination: &Path) -> anyhow::Result<bool> {
    // Opened before the history is copied and read after it, these have all facts that it lacks.
    let journal = match JournalFiles::open(folder) {
        Err(OpenError::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
            return Ok(false);
        }
        opened => opened?,
    };
    let new_id = fastrand::u128(..);
    let copied = Snapshot::open(folder, Time(0), Cancel::default())
        .map(|original| original.store_id())
        .and_then(|id| Ok((id, history::copy(folder, destination, new_id)?)));

    let mut state = State::new(&settings());
    state.outbox.ignores_filed = true;
    let now = journal.replay(&mut state)?.last_commit.unwrap_or(Now::at(Time::now()));
    let (journal_id, (history_id, applied)) = (store_id(&state)?, copied?);
    if journal_id != history_id || !state.outbox.has_all_after(applied) {
        return Ok(false);
    }

    let mut changes = Changes::default();
    changes.push(OutboxChange::StoreId(new_id));
    changes.push(OutboxChange::Filed(applied));
    state.outbox.ignores_filed = false;
    state.apply(&changes.0, now)?;
    state.table = Table::new(state.table.limits());
    Store::create(destination, &state, now)?;
    Ok(true)
}
