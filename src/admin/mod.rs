//! The commands that work on a storage folder, and not through a running exporter.

pub mod backup;
pub mod forget;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;

use crate::config::Config;
use crate::state::{Settings, State};
use crate::store;

#[derive(Args)]
struct Folder {
    /// The exporter's storage folder
    #[arg(long = "storage.path", env = "SCHED_EXPORTER_STORAGE_PATH", value_name = "FOLDER")]
    #[arg(default_value = "data")]
    path: PathBuf,
}

impl Folder {
    /// Opening a folder that has no store would make one.
    fn existing(&self) -> anyhow::Result<&Path> {
        let path = &self.path;
        let has_journal =
            store::has_journal(path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            has_journal,
            "there is no store in {}; name its folder with --storage.path",
            path.display()
        );
        Ok(path)
    }
}

/// The exporter's own limit is not known here, so no id may be dropped for want of room.
fn settings() -> Settings {
    Settings { max_ids: u32::MAX as usize, ..Config::default().state_settings() }
}

fn store_id(state: &State) -> anyhow::Result<u128> {
    state.outbox.store_id().context(
        "this store is from version 0.1.0 and has no history yet; start this version on it once, \
         or stop its exporter and copy the folder",
    )
}
