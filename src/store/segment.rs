//! One file of the journal: a header, then frames, each synced before the next is written.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::folder::Folder;
use super::frame::PAYLOAD_HEAD_BYTES;

pub(super) const MAGIC: [u8; 8] = *b"SCHEDEXP";
/// The format that is written. Every earlier one is read.
pub(super) const VERSION: u64 = 2;
pub(super) const HEADER_BYTES: usize = 32;
pub(super) const FRAME_HEADER_BYTES: usize = 16;
/// Zeros that follow a small frame, for the next ones to overwrite. A sync takes half the time if
/// the file does not grow, since the file system then has nothing of its own to write.
const MOST_PADDING_BYTES: usize = 128 << 10;
const SMALL_FRAME_BYTES: usize = 16 << 10;

/// How far a file goes.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub version: u64,
    /// The end of the last frame that was synced.
    pub length: u64,
    /// How much the header says is synced. Less than that can only be damage, never a torn write.
    pub sealed: u64,
}

pub(super) fn header(version: u64, sealed: u64) -> [u8; HEADER_BYTES] {
    let mut header = [0; HEADER_BYTES];
    header[..24]
        .copy_from_slice([MAGIC, version.to_le_bytes(), sealed.to_le_bytes()].as_flattened());
    let checksum = xxh3_64(&header[..24]);
    header[24..].copy_from_slice(&checksum.to_le_bytes());
    header
}

/// A frame's length and a check of it, so that a bad length is known before it is trusted.
pub(super) fn length_word(length: u32, offset: u64) -> [u8; 8] {
    (xxh3_64_with_seed(&length.to_le_bytes(), offset) << 32 | u64::from(length)).to_le_bytes()
}

/// The offset is the seed, so that a frame is valid only where it was written.
pub(super) fn checksum(payload: &[u8], offset: u64) -> [u8; 8] {
    xxh3_64_with_seed(payload, offset).to_le_bytes()
}

/// `frame` starts with room for its header.
fn write_frame(file: &File, frame: &mut [u8], offset: u64) -> io::Result<()> {
    let (head, payload) = frame.split_at_mut(FRAME_HEADER_BYTES);
    let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
    head.copy_from_slice([length_word(length, offset), checksum(payload, offset)].as_flattened());
    file.write_all_at(frame, offset)
}

/// A file that joins the journal only once all that is in it is synced.
pub(super) struct Draft {
    path: PathBuf,
    file: File,
    length: u64,
}

impl Draft {
    pub fn new(folder: &Folder) -> io::Result<Draft> {
        Draft::at(folder.path().join("next-journal"))
    }

    pub fn in_reserve(folder: &Folder) -> io::Result<Draft> {
        Draft::at(folder.reserve())
    }

    fn at(path: PathBuf) -> io::Result<Draft> {
        let file = File::options().write(true).create(true).truncate(false).open(&path)?;
        Ok(Draft { path, file, length: HEADER_BYTES as u64 })
    }

    pub fn push(&mut self, frame: &mut [u8]) -> io::Result<()> {
        write_frame(&self.file, frame, self.length)?;
        self.length += frame.len() as u64;
        Ok(())
    }

    pub fn publish(self, folder: &Folder, number: u64) -> io::Result<Segment> {
        let Draft { path, file, length } = self;
        file.write_all_at(&header(VERSION, length), 0)?;
        file.set_len(length)?;
        file.sync_all()?;
        fs::rename(path, folder.segment(number))?;
        // If it cannot be used, commits go on in the older file, which it would override.
        Segment::resume(folder, number, &Extent { version: VERSION, length, sealed: length })
            .inspect_err(|_| _ = fs::remove_file(folder.segment(number)))
    }
}

pub(super) struct Segment {
    pub number: u64,
    path: PathBuf,
    file: File,
    inode: u64,
    extent: Extent,
    seal_next: bool,
    /// Whether a failed write may have left bytes past the extent.
    has_unsynced_tail: bool,
    /// Where the padding ends, if that is past the extent.
    padded_to: u64,
}

impl Segment {
    /// Opens a file for more frames after its extent.
    pub fn resume(folder: &Folder, number: u64, extent: &Extent) -> io::Result<Segment> {
        let path = folder.segment(number);
        let file = File::options().write(true).open(&path)?;
        let metadata = file.metadata()?;
        let (inode, extent) = (metadata.ino(), *extent);
        let mut segment = Segment {
            number,
            path,
            file,
            inode,
            extent,
            seal_next: false,
            has_unsynced_tail: true,
            padded_to: 0,
        };
        // Also syncs a last frame that a killed process wrote, before anyone is shown its counts.
        segment.drop_unsynced_tail()?;
        folder.sync()?;
        Ok(segment)
    }

    pub fn length(&self) -> u64 {
        self.extent.length
    }

    pub fn is_of_older_format(&self) -> bool {
        self.extent.version < VERSION
    }

    /// Sealing adds a frame with no changes, which is not worth another seal.
    pub fn wants_seal(&self) -> bool {
        self.extent.length > self.extent.sealed + (FRAME_HEADER_BYTES + PAYLOAD_HEAD_BYTES) as u64
    }

    pub fn seal_with_next_frame(&mut self) {
        self.seal_next = true;
    }

    pub fn append(&mut self, frame: &mut [u8]) -> io::Result<()> {
        self.drop_unsynced_tail()?;
        if std::mem::take(&mut self.seal_next) {
            self.write_seal()?;
        }
        let written = write_frame(&self.file, frame, self.extent.length)
            .inspect(|()| self.pad_after(frame.len()))
            .and_then(|()| self.file.sync_data())
            .and_then(|()| self.check_in_place());
        match written {
            Ok(()) => self.extent.length += frame.len() as u64,
            Err(_) => {
                // The frame was refused, so it must not turn up after a restart.
                self.has_unsynced_tail = true;
                let _ = self.drop_unsynced_tail();
            }
        }
        written
    }

    /// The padding goes by what was written since the last seal, so an idle exporter writes none.
    fn pad_after(&mut self, frame_bytes: usize) {
        let Extent { length, sealed, .. } = self.extent;
        let (end, recent) = (length + frame_bytes as u64, (length - sealed) as usize);
        if end > self.padded_to && frame_bytes <= SMALL_FRAME_BYTES && recent > SMALL_FRAME_BYTES {
            let padding = vec![0; recent.min(MOST_PADDING_BYTES)];
            // On a full disk, the frame is good without it.
            let _ = self.file.write_all_at(&padding, end);
            self.padded_to = end + padding.len() as u64;
        }
    }

    /// Writes to a deleted file succeed, and are gone at the next start.
    fn check_in_place(&self) -> io::Result<()> {
        if fs::metadata(&self.path).is_ok_and(|found| found.ino() == self.inode) {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "{} was removed or replaced while in use; put the folder back or restart the exporter",
            self.path.display()
        )))
    }

    /// Writes so many zeros past the end, and takes them back.
    pub fn probe(&mut self, bytes: usize) -> io::Result<()> {
        self.has_unsynced_tail = true;
        self.file.seek(io::SeekFrom::Start(self.extent.length))?;
        let written = io::copy(&mut io::repeat(0).take(bytes as u64), &mut self.file);
        written.and(self.drop_unsynced_tail())
    }

    /// Seals all of the file, before the next one is begun.
    pub fn close(&mut self) -> io::Result<()> {
        self.check_in_place()?;
        self.drop_unsynced_tail()?;
        self.write_seal()?;
        self.file.sync_data()
    }

    fn write_seal(&mut self) -> io::Result<()> {
        self.file.write_all_at(&header(self.extent.version, self.extent.length), 0)?;
        self.extent.sealed = self.extent.length;
        Ok(())
    }

    fn drop_unsynced_tail(&mut self) -> io::Result<()> {
        if self.has_unsynced_tail {
            self.file.set_len(self.extent.length)?;
            self.file.sync_data()?;
            (self.has_unsynced_tail, self.padded_to) = (false, 0);
        }
        Ok(())
    }
}
