//! A frame's payload: three little-endian `u64`s, and then changes to the state.
//!
//! The numbers are the commit's date and steady time, and, in the frame that completes a
//! checkpoint, that checkpoint's size. From that frame on, the file needs no older one.

use super::segment::FRAME_HEADER_BYTES;
use crate::state::{Changes, Cursor, State};
use crate::time::{Now, Time};

pub(super) const PAYLOAD_HEAD_BYTES: usize = 24;

pub(super) struct Payload<'a> {
    pub now: Now,
    pub completed_checkpoint_bytes: Option<u64>,
    pub changes: &'a [u8],
}

impl Payload<'_> {
    pub fn parse(bytes: &[u8]) -> Option<Payload<'_>> {
        let (head, changes) = bytes.split_first_chunk::<PAYLOAD_HEAD_BYTES>()?;
        // Capped, so that no content of a store can overflow a sum.
        let number = |at: usize| u64::from_le_bytes(head.as_chunks().0[at]).min(1 << 48);
        Some(Payload {
            now: Now { steady: Time(number(1)), ..Now::at(Time(number(0))) },
            completed_checkpoint_bytes: Some(number(2)).filter(|bytes| *bytes > 0),
            changes,
        })
    }
}

/// A frame, with room for its header.
#[derive(Default)]
pub(super) struct FrameBuilder {
    buffer: Changes,
    /// Where the changes start that memory does not have yet.
    new_from: usize,
}

impl FrameBuilder {
    pub fn start(&mut self, now: Now) {
        let bytes = &mut self.buffer.0;
        bytes.clear();
        // One huge commit should not keep its memory for good.
        bytes.shrink_to(1 << 20);
        bytes.resize(FRAME_HEADER_BYTES, 0);
        bytes.extend_from_slice([now.wall.0, now.steady.0, 0].map(u64::to_le_bytes).as_flattened());
        self.new_from = bytes.len();
    }

    pub fn changes(&mut self) -> &mut Changes {
        &mut self.buffer
    }

    pub fn start_new_changes(&mut self) -> &mut Changes {
        self.new_from = self.len();
        &mut self.buffer
    }

    pub fn new_changes(&self) -> &[u8] {
        &self.buffer.0[self.new_from..]
    }

    pub fn len(&self) -> usize {
        self.buffer.0.len()
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.buffer.0
    }
}

/// Writes all that is alive into a new file, a slice at a time.
///
/// Each thing is written as it stands at that point of the journal. So what changes before its
/// turn is in what is written, and what changes after it follows as usual.
#[derive(Clone, Default)]
pub(super) struct Checkpoint {
    /// `None` before the first slice.
    cursor: Option<Cursor>,
    pub bytes: u64,
    pub is_complete: bool,
}

impl Checkpoint {
    pub fn write_slice(&mut self, frame: &mut FrameBuilder, state: &State, size: usize) {
        let start = frame.len();
        let cursor = self.cursor.get_or_insert_with(|| state.save_first(frame.changes()));
        while !self.is_complete && frame.len() - start < size {
            self.is_complete = !state.save_next(cursor, frame.changes());
        }
        self.bytes += (frame.len() - start) as u64;
        if self.is_complete {
            let last_number =
                &mut frame.bytes()[FRAME_HEADER_BYTES + PAYLOAD_HEAD_BYTES - 8..][..8];
            last_number.copy_from_slice(&self.bytes.max(1).to_le_bytes());
        }
    }
}
