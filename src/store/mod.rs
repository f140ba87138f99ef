//! What is on disk: a journal of changes to the [`State`], in checksummed frames, one to a commit.
//!
//! When the journal has grown, a new file is begun and all that is alive is written into it again,
//! a slice with each commit. Once that checkpoint is complete, the older file is deleted. So
//! nothing waits for a snapshot, and there is one format to read. docs/storage.md describes it.

mod error;
mod folder;
mod frame;
mod reader;
mod replay;
mod segment;
mod v1;

use std::io;
use std::path::Path;

pub use error::OpenError;
use folder::Folder;
use frame::{Checkpoint, FrameBuilder};
pub use replay::JournalFiles;
use segment::{Draft, Segment};

use crate::state::{Changes, State};
use crate::time::Now;

/// The least and the most that a checkpoint adds to a commit.
const SLICE_BYTES: usize = 32 << 10;
const MOST_SLICE_BYTES: usize = 4 << 20;
/// The size of each frame when a checkpoint is written all at once.
const WHOLE_SLICE_BYTES: usize = 1 << 20;
const LEAST_RESERVE_BYTES: u64 = 256 << 10;

pub struct Store {
    folder: Folder,
    segment: Segment,
    frame: FrameBuilder,
    /// Changes that memory has already, and that go in front of the next frame.
    carried: Changes,
    /// Whether this file has had this process's [`State::describe`].
    is_described: bool,
    checkpoint: Option<Checkpoint>,
    /// Where the checkpoint will be once the frame that is being built is stored.
    checkpoint_after: Option<Checkpoint>,
    /// The size of the last complete checkpoint.
    checkpoint_bytes: u64,
    slice_bytes: usize,
}

pub struct Opened {
    pub store: Store,
    pub last_commit: Option<Now>,
    /// What a journal of format 1 has for the history.
    pub old_reports: Option<v1::OldReports>,
}

pub fn has_journal(folder: &Path) -> io::Result<bool> {
    Ok(!folder::segment_numbers(folder)?.is_empty())
}

impl Store {
    /// Locks the folder and applies its journal to the empty `state`.
    pub fn open(path: &Path, state: &mut State) -> Result<Opened, OpenError> {
        let mut folder = Folder::lock(path)?;
        let replayed = JournalFiles::open(path)?.replay(state)?;
        let segment = match &replayed.newest {
            Some((number, extent)) => Segment::resume(&folder, *number, extent),
            None => Draft::new(&folder).and_then(|draft| draft.publish(&folder, 1)),
        };
        let segment = segment.map_err(OpenError::io(path))?;
        if let Some(bytes) = replayed.checkpoint_bytes {
            folder.clean_up(segment.number, bytes.max(LEAST_RESERVE_BYTES));
            folder.wait_for_cleanup();
        }
        let store = Store {
            folder,
            segment,
            frame: FrameBuilder::default(),
            carried: Changes::default(),
            is_described: false,
            checkpoint: replayed.checkpoint_bytes.is_none().then(Checkpoint::default),
            checkpoint_after: None,
            checkpoint_bytes: replayed.checkpoint_bytes.unwrap_or(0),
            slice_bytes: SLICE_BYTES,
        };
        Ok(Opened { store, last_commit: replayed.last_commit, old_reports: replayed.old_reports })
    }

    /// Writes a journal that holds this state into a folder that has none.
    pub fn create(path: &Path, state: &State, now: Now) -> Result<(), OpenError> {
        let folder = Folder::lock(path)?;
        let written = Draft::new(&folder).and_then(|mut draft| {
            write_whole_checkpoint(&mut draft, state, &Changes::default(), now)?;
            draft.publish(&folder, 1)
        });
        written.map(drop).map_err(OpenError::io(path))
    }

    pub fn is_checkpointing(&self) -> bool {
        self.checkpoint.is_some()
    }

    /// Whether a commit is of use even if the caller has nothing to add to it.
    pub fn wants_commit(&self) -> bool {
        !self.is_described
            || !self.carried.is_empty()
            || self.is_checkpointing()
            || self.segment.wants_seal()
    }

    /// Has the next commit note in the file's header that all before it is synced.
    pub fn seal_with_next_commit(&mut self) {
        self.segment.seal_with_next_frame();
    }

    /// The size of the journal's files.
    pub fn bytes(&self) -> u64 {
        self.folder.journal_bytes()
    }

    /// Takes changes that were applied before they are stored, for the front of the next frame.
    pub fn carry(&mut self, changes: &Changes) {
        self.carried.append(changes);
    }

    /// Begins a new file if this one has outgrown what is alive in it, or is of an older format.
    pub fn rotate_if_due(&mut self) -> io::Result<()> {
        let alive = self.checkpoint_bytes;
        let allowed_growth = (8 * alive).clamp(4 << 20, alive.max(64 << 20));
        let has_outgrown =
            self.checkpoint.is_none() && self.segment.length() > alive + allowed_growth;
        if has_outgrown || self.segment.is_of_older_format() {
            self.segment.close()?;
            self.segment =
                Draft::new(&self.folder)?.publish(&self.folder, self.segment.number + 1)?;
            (self.is_described, self.checkpoint) = (false, Some(Checkpoint::default()));
        }
        Ok(())
    }

    /// Starts the next commit's frame with the store's own changes, for the caller to add to.
    pub fn begin(&mut self, state: &State, now: Now) -> &mut Changes {
        self.frame.start(now);
        if !self.is_described {
            state.describe(self.frame.changes());
        }
        self.frame.changes().append(&self.carried);
        self.checkpoint_after = self.checkpoint.clone();
        if let Some(checkpoint) = &mut self.checkpoint_after {
            checkpoint.write_slice(&mut self.frame, state, self.slice_bytes);
        }
        self.frame.start_new_changes()
    }

    /// What the caller has added since [`Store::begin`].
    pub fn new_changes(&self) -> &[u8] {
        self.frame.new_changes()
    }

    /// The size of the frame that was last begun.
    pub fn frame_bytes(&self) -> usize {
        self.frame.len()
    }

    /// Returns once the frame is synced, and says whether it completed a checkpoint. After an
    /// error it is as if the frame had never been begun.
    pub fn commit(&mut self) -> io::Result<bool> {
        self.segment.append(self.frame.bytes())?;
        // A checkpoint keeps ahead of the commits that it rides on, as far as memory allows.
        self.slice_bytes = (2 * self.new_changes().len()).clamp(SLICE_BYTES, MOST_SLICE_BYTES);
        (self.is_described, self.carried) = (true, Changes::default());
        self.checkpoint = self.checkpoint_after.take();
        let complete = self.checkpoint.take_if(|checkpoint| checkpoint.is_complete);
        complete.iter().for_each(|checkpoint| self.finish_checkpoint(checkpoint));
        Ok(complete.is_some())
    }

    /// Tries whether the journal could take so many more bytes.
    pub fn probe(&mut self, bytes: usize) -> io::Result<()> {
        self.segment.probe(bytes)
    }

    /// Makes room on a full disk: writes a whole checkpoint over the reserve, which needs no new
    /// room, and deletes the files that it replaces.
    pub fn compact(&mut self, state: &State, now: Now) -> io::Result<()> {
        self.folder.wait_for_cleanup();
        let mut draft = Draft::in_reserve(&self.folder)?;
        // The carried changes are needed if a crash leaves the older files in place.
        let checkpoint = write_whole_checkpoint(&mut draft, state, &self.carried, now)?;
        self.segment = draft.publish(&self.folder, self.segment.number + 1)?;
        (self.is_described, self.carried, self.checkpoint) = (true, Changes::default(), None);
        self.finish_checkpoint(&checkpoint);
        self.folder.wait_for_cleanup();
        Ok(())
    }

    fn finish_checkpoint(&mut self, checkpoint: &Checkpoint) {
        self.checkpoint_bytes = checkpoint.bytes;
        self.folder.clean_up(self.segment.number, checkpoint.bytes.max(LEAST_RESERVE_BYTES));
    }
}

fn write_whole_checkpoint(
    draft: &mut Draft,
    state: &State,
    carried: &Changes,
    now: Now,
) -> io::Result<Checkpoint> {
    let (mut frame, mut checkpoint) = (FrameBuilder::default(), Checkpoint::default());
    frame.start(now);
    state.describe(frame.changes());
    frame.changes().append(carried);
    while !checkpoint.is_complete {
        checkpoint.write_slice(&mut frame, state, WHOLE_SLICE_BYTES);
        draft.push(frame.bytes())?;
        frame.start(now);
    }
    Ok(checkpoint)
}
