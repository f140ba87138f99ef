//! One file of the journal: a header, then frames, each synced before the next is written.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::OpenError;
use super::folder::Folder;

const MAGIC: [u8; 8] = *b"SCHEDEXP";
const VERSION: u64 = 1;
const HEADER_BYTES: usize = 32;
pub(super) const FRAME_HEADER_BYTES: usize = 16;

pub(super) struct Segment {
    pub number: u64,
    file: File,
    /// The end of the last frame that was synced.
    length: u64,
    /// How much the header says is synced. Less than that can only be damage, never a torn write.
    sealed: u64,
    seal_next: bool,
    /// Whether a failed write may have left bytes past `length`.
    has_debris: bool,
}

fn header(sealed: u64) -> [u8; HEADER_BYTES] {
    let mut header = [0; HEADER_BYTES];
    header[..24]
        .copy_from_slice([MAGIC, VERSION.to_le_bytes(), sealed.to_le_bytes()].as_flattened());
    let checksum = xxh3_64(&header[..24]);
    header[24..].copy_from_slice(&checksum.to_le_bytes());
    header
}

/// A frame's length and a check of it, so that a bad length is known before it is trusted.
fn length_word(length: u32, offset: u64) -> [u8; 8] {
    (xxh3_64_with_seed(&length.to_le_bytes(), offset) << 32 | u64::from(length)).to_le_bytes()
}

/// The offset is the seed, so that a frame is valid only where it was written.
fn checksum(payload: &[u8], offset: u64) -> [u8; 8] {
    xxh3_64_with_seed(payload, offset).to_le_bytes()
}

impl Segment {
    /// The file has its header before it has its name.
    pub fn create(folder: &Folder, number: u64) -> io::Result<Segment> {
        let (draft, length) = (folder.path().join("next-journal"), HEADER_BYTES as u64);
        let file = File::create(&draft)?;
        file.write_all_at(&header(length), 0)?;
        file.sync_all()?;
        fs::rename(draft, folder.segment(number))?;
        folder.sync()?;
        Ok(Segment { number, file, length, sealed: length, seal_next: false, has_debris: false })
    }

    /// Opens a file for more frames after the `length` bytes that were read.
    pub fn resume(folder: &Folder, number: u64, read: &Extent) -> io::Result<Segment> {
        let file = File::options().write(true).open(folder.segment(number))?;
        let Extent { length, sealed, .. } = *read;
        let mut segment =
            Segment { number, file, length, sealed, seal_next: false, has_debris: true };
        // Also syncs a last frame that a killed process wrote, before anyone is shown its counts.
        segment.clear_debris()?;
        folder.sync()?;
        Ok(segment)
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Sealing adds an empty frame, which is not worth another seal.
    pub fn wants_seal(&self) -> bool {
        self.length > self.sealed + FRAME_HEADER_BYTES as u64
    }

    pub fn seal_with_next_frame(&mut self) {
        self.seal_next = true;
    }

    /// `frame` starts with room for its header.
    pub fn append(&mut self, frame: &mut [u8]) -> io::Result<()> {
        self.clear_debris()?;
        let (head, payload) = frame.split_at_mut(FRAME_HEADER_BYTES);
        let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
        head.copy_from_slice(
            [length_word(length, self.length), checksum(payload, self.length)].as_flattened(),
        );
        if std::mem::take(&mut self.seal_next) {
            self.write_seal()?;
        }
        let written =
            self.file.write_all_at(frame, self.length).and_then(|()| self.file.sync_data());
        match written {
            Ok(()) => self.length += frame.len() as u64,
            Err(_) => {
                // The frame was refused, so it must not turn up after a restart.
                self.has_debris = true;
                let _ = self.clear_debris();
            }
        }
        written
    }

    /// Seals all of the file, before the next one is begun.
    pub fn close(&mut self) -> io::Result<()> {
        self.clear_debris()?;
        self.write_seal()?;
        self.file.sync_data()
    }

    fn write_seal(&mut self) -> io::Result<()> {
        self.file.write_all_at(&header(self.length), 0)?;
        self.sealed = self.length;
        Ok(())
    }

    fn clear_debris(&mut self) -> io::Result<()> {
        if self.has_debris {
            self.file.set_len(self.length)?;
            self.file.sync_data()?;
            self.has_debris = false;
        }
        Ok(())
    }
}

/// How much of a file was read.
pub(super) struct Extent {
    length: u64,
    sealed: u64,
    /// What follows the last good frame: a write that a crash cut short.
    pub torn_bytes: u64,
}

/// Hands each frame's payload to `visit`, and changes nothing.
pub(super) fn read(
    path: &Path,
    mut visit: impl FnMut(&[u8]) -> Result<(), OpenError>,
) -> Result<Extent, OpenError> {
    let failed = OpenError::io(path);
    let file = File::open(path).map_err(&failed)?;
    let size = file.metadata().map_err(&failed)?.len();
    let sealed = read_header(path, &file, size)?;
    let mut reader = BufReader::with_capacity(256 << 10, &file);
    reader.seek_relative(HEADER_BYTES as i64).map_err(&failed)?;
    let (mut length, mut payload) = (HEADER_BYTES as u64, Vec::new());
    while read_frame(&mut reader, length, size, &mut payload).map_err(&failed)? {
        visit(&payload)?;
        length += (FRAME_HEADER_BYTES + payload.len()) as u64;
    }
    // Only the last frame can be torn, since each was synced before the next was begun.
    if length < sealed || has_frame_after(&file, length, size).map_err(&failed)? {
        return Err(OpenError::damaged(
            path,
            format!("stored data is unreadable or missing from byte {length}"),
        ));
    }
    Ok(Extent { length, sealed, torn_bytes: size - length })
}

/// Returns how much of the file is sealed.
fn read_header(path: &Path, file: &File, size: u64) -> Result<u64, OpenError> {
    let mut words = [[0; 8]; HEADER_BYTES / 8];
    if size >= HEADER_BYTES as u64 {
        file.read_exact_at(words.as_flattened_mut(), 0).map_err(OpenError::io(path))?;
    }
    let [_, version, sealed, _] = words.map(u64::from_le_bytes);
    if words[0] == MAGIC && version > VERSION {
        let sign = format!("its format is version {version}, and this one reads version {VERSION}");
        Err(OpenError::Newer { path: path.to_owned(), sign })
    } else if words.as_flattened() == header(sealed) {
        Ok(sealed)
    } else {
        Err(OpenError::damaged(path, "its header is unreadable"))
    }
}

/// Returns whether a whole, valid frame starts at `offset`, where the reader stands.
fn read_frame(
    reader: &mut impl Read,
    offset: u64,
    size: u64,
    payload: &mut Vec<u8>,
) -> io::Result<bool> {
    let Some(room) = (size - offset).checked_sub(FRAME_HEADER_BYTES as u64) else {
        return Ok(false);
    };
    let mut head = [[0; 8]; 2];
    reader.read_exact(head.as_flattened_mut())?;
    let length = u64::from_le_bytes(head[0]) as u32;
    if u64::from(length) > room || head[0] != length_word(length, offset) {
        return Ok(false);
    }
    payload.resize(length as usize, 0);
    reader.read_exact(payload)?;
    Ok(head[1] == checksum(payload, offset))
}

fn has_frame_after(file: &File, start: u64, size: u64) -> io::Result<bool> {
    let (mut rest, mut payload) = (vec![0; (size - start) as usize], Vec::new());
    file.read_exact_at(&mut rest, start)?;
    let mut is_frame =
        |at: usize| read_frame(&mut &rest[at..], start + at as u64, size, &mut payload);
    Ok((1..rest.len()).any(|at| is_frame(at).unwrap_or(false)))
}
