//! The store, as it looks from outside.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::events::{lines, validation, with};
use super::{Daemon, Setup, wait_until};

pub const CHECKPOINTS: &str = "sched_exporter_store_checkpoints_total";

impl Setup {
    /// The store's files, oldest first.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = std::fs::read_dir(self.storage()).unwrap().map(|file| file.unwrap().path());
        paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
    }

    pub fn newest_file(&self) -> (PathBuf, Vec<u8>) {
        self.files().pop_last().unwrap()
    }
}

/// Preemptions that take a megabyte of the journal, but only a few series.
pub fn ballast() -> String {
    let victim = serde_json::json!({"job": "ballast", "task": "t".repeat(500)});
    lines((0..100).map(|_| serde_json::json!({"type": "preemption", "job": "ballast", "victims": vec![&victim; 20]})))
}

impl Daemon {
    /// Posts [`ballast`] until the journal has been rewritten, and its old file is gone.
    pub fn force_checkpoint(&self) {
        let (before, ballast) = (self.scrape().one(CHECKPOINTS), ballast());
        wait_until("a checkpoint", || {
            let files = std::fs::read_dir(self.setup.storage()).unwrap().count();
            let is_done = self.scrape().one(CHECKPOINTS) > before;
            if !is_done && files == 1 {
                self.count(&ballast);
            }
            is_done && files == 1
        });
    }

    /// Posts an event with this id, and returns whether it was taken for a retry.
    pub fn knows_id(&self, id: impl ToString) -> bool {
        self.count(with(validation("retried"), "id", id.to_string())) == 0
    }
}
