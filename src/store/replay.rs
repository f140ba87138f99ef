//! Reading the journal back. Nothing here changes a file.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::frame::Payload;
use super::reader::SegmentReader;
use super::segment::Extent;
use super::{OpenError, folder, v1};
use crate::background;
use crate::metrics::BadChange;
use crate::state::State;
use crate::time::{Now, Time};

/// The journal's files, oldest first. Being open, they stay readable even if they are deleted.
pub struct JournalFiles(Vec<(u64, PathBuf, File)>);

#[derive(Default)]
pub struct Replayed {
    /// The number of the newest file, and how much of it is valid.
    pub(super) newest: Option<(u64, Extent)>,
    /// The size of its checkpoint, if that is complete.
    pub(super) checkpoint_bytes: Option<u64>,
    pub last_commit: Option<Now>,
    /// If there was a file of format 1.
    pub old_reports: Option<v1::OldReports>,
}

impl JournalFiles {
    pub fn open(folder: &Path) -> Result<JournalFiles, OpenError> {
        let open = |number| {
            let path = folder::segment_path(folder, number);
            let file = File::open(&path).map_err(OpenError::io(&path))?;
            Ok((number, path, file))
        };
        let numbers = folder::segment_numbers(folder).map_err(OpenError::io(folder))?;
        numbers.into_iter().map(open).collect::<Result<_, _>>().map(JournalFiles)
    }

    pub fn replay(&self, state: &mut State) -> Result<Replayed, OpenError> {
        let mut replayed = Replayed { checkpoint_bytes: Some(0), ..Replayed::default() };
        let mut has_checkpoint = false;
        let mut format_1 = v1::Reader::new(Time::now());
        for (number, path, file) in &self.0 {
            // The very first file has nothing before it to repeat.
            replayed.checkpoint_bytes = (*number == 1).then_some(0);
            let mut reader = SegmentReader::new(path, file)?;
            let version = reader.version();
            while let Some(bytes) = reader.next_payload()? {
                // A backup replays the journal beside the exporter.
                background::give_way();
                let payload = match version {
                    1 => format_1.upgrade(bytes),
                    _ => Payload::parse(bytes).ok_or(BadChange::Damaged("a frame is cut short")),
                };
                let applied = payload.and_then(|payload| replayed.apply(&payload, state));
                applied.map_err(|problem| OpenError::bad_change(path, problem))?;
            }
            let extent = reader.finish()?;
            // The reserve takes this much of the disk, so it is not taken on trust.
            replayed.checkpoint_bytes =
                replayed.checkpoint_bytes.map(|bytes| bytes.min(extent.length));
            if version == 1 {
                v1::infer_statuses(&mut state.table);
            }
            if replayed.newest.is_some_and(|(previous, _)| previous + 1 != *number) {
                return Err(OpenError::damaged(path, "the file before it is missing"));
            }
            has_checkpoint |= replayed.checkpoint_bytes.is_some();
            replayed.newest = Some((*number, extent));
        }
        // It need not be the oldest that has one: a crash can come while older files are deleted.
        if let Some((_, oldest, _)) = self.0.first().filter(|_| !has_checkpoint) {
            return Err(OpenError::damaged(oldest, "the file before it is missing"));
        }
        Ok(Replayed { old_reports: format_1.old_reports, ..replayed })
    }
}

impl Replayed {
    fn apply(&mut self, payload: &Payload<'_>, state: &mut State) -> Result<(), BadChange> {
        self.checkpoint_bytes = payload.completed_checkpoint_bytes.or(self.checkpoint_bytes);
        self.last_commit = Some(payload.now).filter(|now| now.steady > Time(0));
        state.apply(payload.changes, payload.now)
    }
}
