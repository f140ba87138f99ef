//! What is on disk: a journal of [`Entry`]s in checksummed frames, one frame to a commit.
//!
//! When the journal has grown, a new file is begun and all that is alive is written into it again,
//! a slice with each commit. Once that checkpoint is whole, the older file is deleted. So nothing
//! waits for a snapshot, and there is one format to read. docs/storage.md describes it.

mod additions;
mod checkpoint;
mod entry;
mod error;
mod folder;
mod recover;
mod segment;

use std::io;
use std::path::Path;

use checkpoint::Checkpoint;
pub use entry::{Entry, Record};
pub use error::OpenError;
use folder::Folder;
use segment::Segment;

use crate::metrics::Buckets;
use crate::state::{Seen, State};

/// The least that a checkpoint adds to a commit.
const SLICE_BYTES: usize = 32 << 10;

pub struct Store {
    folder: Folder,
    segment: Segment,
    record: Record,
    /// Whether this file has had the catalogue of this run.
    has_catalogue: bool,
    checkpoint: Option<Checkpoint>,
    /// Where the checkpoint will be if the record is stored.
    checkpoint_after: Option<Checkpoint>,
    /// The size of the last whole checkpoint.
    checkpoint_bytes: u64,
    slice_bytes: usize,
    /// The length of the record before the caller's entries.
    own_bytes: usize,
    pub checkpoints_done: u64,
}

impl Store {
    /// Locks the folder, and reads what is in it into the empty `state` and `seen`.
    pub fn open(
        path: &Path,
        state: &mut State,
        seen: &mut Seen,
        buckets: &Buckets,
    ) -> Result<Store, OpenError> {
        let mut folder = Folder::lock(path)?;
        let recovered = recover::recover(&folder, state, seen, buckets)?;
        if recovered.checkpoint_bytes.is_some() {
            folder.delete_before(recovered.segment.number);
        }
        Ok(Store {
            folder,
            segment: recovered.segment,
            record: Record::default(),
            has_catalogue: false,
            checkpoint: recovered.checkpoint_bytes.is_none().then(Checkpoint::default),
            checkpoint_after: None,
            checkpoint_bytes: recovered.checkpoint_bytes.unwrap_or(0),
            slice_bytes: SLICE_BYTES,
            own_bytes: 0,
            checkpoints_done: 0,
        })
    }

    pub fn is_checkpointing(&self) -> bool {
        self.checkpoint.is_some()
    }

    /// Whether an empty commit would be of use: to say in the header how much is stored.
    pub fn wants_seal(&self) -> bool {
        !self.has_catalogue || self.segment.wants_seal()
    }

    pub fn seal_with_next_commit(&mut self) {
        self.segment.seal_with_next_frame();
    }

    pub fn bytes(&self) -> u64 {
        self.folder.bytes()
    }

    /// Begins a new file if this one has outgrown what is alive in it.
    pub fn rotate_if_due(&mut self) -> io::Result<()> {
        let alive = self.checkpoint_bytes;
        let allowed_growth = (4 * alive).clamp(4 << 20, alive.max(64 << 20));
        if self.checkpoint.is_none() && self.segment.length() > alive + allowed_growth {
            self.segment.close()?;
            self.segment = Segment::create(&self.folder, self.segment.number + 1)?;
            (self.has_catalogue, self.checkpoint) = (false, Some(Checkpoint::default()));
        }
        Ok(())
    }

    /// Starts the next commit's record, with the store's own entries, for the caller to add to.
    pub fn begin(&mut self, state: &State, seen: &Seen) -> &mut Record {
        self.record.clear();
        if !self.has_catalogue {
            self.record.push_catalogue(&state.table);
        }
        self.checkpoint_after = self.checkpoint.clone();
        if let Some(checkpoint) = &mut self.checkpoint_after {
            checkpoint.write_slice(&mut self.record, state, seen, self.slice_bytes);
        }
        self.own_bytes = self.record.bytes();
        &mut self.record
    }

    /// Returns once the record is synced. After an error it is as if it had never been begun.
    pub fn commit(&mut self) -> io::Result<()> {
        let callers_bytes = self.record.bytes() - self.own_bytes;
        self.segment.append(self.record.frame())?;
        // A checkpoint must outrun the commits that it rides on, however large they are.
        self.slice_bytes = SLICE_BYTES.max(2 * callers_bytes);
        self.has_catalogue = true;
        self.checkpoint = self.checkpoint_after.take();
        if let Some(whole) = self.checkpoint.take_if(|checkpoint| checkpoint.is_whole()) {
            self.checkpoint_bytes = whole.bytes;
            self.checkpoints_done += 1;
            self.folder.delete_before(self.segment.number);
        }
        Ok(())
    }
}
