//! The store, as it looks from outside.

use std::collections::BTreeMap;
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::events::{lines, validation, with};
use super::{Daemon, Setup, wait_until};

pub const CHECKPOINTS: &str = "sched_exporter_store_checkpoints_total";

impl Setup {
    /// The journal's files, oldest first.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let read = |path: PathBuf| Some((path.clone(), std::fs::read(path).ok()?));
        self.journal_paths().filter_map(read).collect()
    }

    fn journal_paths(&self) -> impl Iterator<Item = PathBuf> {
        let files = std::fs::read_dir(self.storage()).unwrap().map(Result::unwrap);
        files
            .filter(|file| file.file_name().to_string_lossy().starts_with("journal-"))
            .map(|file| file.path())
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
            let files = self.setup.journal_paths().count();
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

/// A journal file's header and payloads, as docs/storage.md describes them.
pub fn frames(file: &[u8]) -> (&[u8], Vec<Vec<u8>>) {
    let ((header, mut rest), mut payloads) = (file.split_at(32), Vec::new());
    while let Some(length) = rest.first_chunk().map(|length| u32::from_le_bytes(*length) as usize) {
        // Zeros may follow the last frame.
        if length == 0 {
            break;
        }
        payloads.push(rest[16..16 + length].to_vec());
        rest = &rest[16 + length..];
    }
    (header, payloads)
}

/// The file for these payloads, with good checksums and nothing sealed.
pub fn framed(header: &[u8], payloads: &[Vec<u8>]) -> Vec<u8> {
    let mut file = header.to_vec();
    file[16..24].copy_from_slice(&32u64.to_le_bytes());
    let checksum = xxh3_64_with_seed(&file[..24], 0);
    file[24..].copy_from_slice(&checksum.to_le_bytes());
    for payload in payloads {
        let (offset, length) = (file.len() as u64, (payload.len() as u32).to_le_bytes());
        file.extend(length);
        file.extend((xxh3_64_with_seed(&length, offset) as u32).to_le_bytes());
        file.extend(xxh3_64_with_seed(payload, offset).to_le_bytes());
        file.extend(payload);
    }
    file
}
