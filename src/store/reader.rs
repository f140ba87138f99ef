//! Reading one file of the journal, and telling damage from a write that was cut short.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::OpenError;
use super::segment::{
    Extent, FRAME_HEADER_BYTES, HEADER_BYTES, MAGIC, VERSION, checksum, header, length_word,
};

/// Reads a file's frames as far as it went when this was made.
pub(super) struct SegmentReader<'a> {
    path: &'a Path,
    reader: BufReader<&'a File>,
    size: u64,
    extent: Extent,
    payload: Vec<u8>,
}

impl<'a> SegmentReader<'a> {
    pub fn new(path: &'a Path, file: &'a File) -> Result<SegmentReader<'a>, OpenError> {
        let mut reader = BufReader::with_capacity(256 << 10, file);
        let mut words = [[0; 8]; HEADER_BYTES / 8];
        if let Err(error) = reader.read_exact(words.as_flattened_mut())
            && error.kind() != io::ErrorKind::UnexpectedEof
        {
            return Err(OpenError::io(path)(error));
        }
        let [_, version, sealed, _] = words.map(u64::from_le_bytes);
        if words[0] == MAGIC && version > VERSION {
            let sign = format!(
                "its format is version {version}, and this one reads up to version {VERSION}"
            );
            return Err(OpenError::Newer { path: path.to_owned(), sign });
        } else if words.as_flattened() != header(version, sealed) {
            return Err(OpenError::damaged(path, "its header is unreadable"));
        }
        // Taken after the header, so that a file which is in use is as long as its seal says.
        let size = file.metadata().map_err(OpenError::io(path))?.len();
        let extent = Extent { version, length: HEADER_BYTES as u64, sealed };
        Ok(SegmentReader { path, reader, size, extent, payload: Vec::new() })
    }

    pub fn version(&self) -> u64 {
        self.extent.version
    }

    pub fn next_payload(&mut self) -> Result<Option<&[u8]>, OpenError> {
        let read = read_frame(&mut self.reader, self.extent.length, self.size, &mut self.payload);
        if !read.map_err(OpenError::io(self.path))? {
            return Ok(None);
        }
        self.extent.length += (FRAME_HEADER_BYTES + self.payload.len()) as u64;
        Ok(Some(&self.payload))
    }

    /// Only the last frame can be torn, since each was synced before the next was begun.
    pub fn finish(self) -> Result<Extent, OpenError> {
        let Extent { length, sealed, .. } = self.extent;
        if length < sealed || self.has_lost_frame().map_err(OpenError::io(self.path))? {
            let problem = format!("stored data is unreadable or missing from byte {length}");
            return Err(OpenError::damaged(self.path, problem));
        }
        Ok(self.extent)
    }

    /// Whether a good frame follows the place where reading stopped.
    fn has_lost_frame(&self) -> io::Result<bool> {
        let (start, mut payload) = (self.extent.length, Vec::new());
        let mut is_frame = |rest: &[u8], at: usize| {
            read_frame(&mut &rest[at..], start + at as u64, self.size, &mut payload)
                .unwrap_or(false)
        };
        let rest = self.rest()?;
        if rest.iter().all(|byte| *byte == 0) {
            return Ok(false);
        }
        if (1..rest.len()).any(|at| is_frame(&rest, at)) {
            // A backup reads a file that is in use, where frames may since have replaced the padding.
            return Ok(!is_frame(&self.rest()?, 0));
        }
        tracing::warn!(bytes = rest.len(), "dropping a last write that was cut short");
        Ok(false)
    }

    fn rest(&self) -> io::Result<Vec<u8>> {
        let mut rest = vec![0; (self.size - self.extent.length) as usize];
        self.reader.get_ref().read_exact_at(&mut rest, self.extent.length).map(|()| rest)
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

#[cfg(test)]
mod tests {
    use super::super::folder::Folder;
    use super::super::segment::Draft;
    use super::*;

    #[test]
    fn frames_that_replace_the_padding_during_a_read_are_no_damage() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = Folder::lock(temporary.path()).unwrap();
        let mut segment = Draft::new(&folder).unwrap().publish(&folder, 1).unwrap();
        (0..20).for_each(|_| segment.append(&mut [1; 1000]).unwrap());
        let (path, length) = (folder.segment(1), segment.length());
        let file = File::open(&path).unwrap();
        assert!(file.metadata().unwrap().len() > length + 2000, "the file is padded");

        let mut reader = SegmentReader::new(&path, &file).unwrap();
        while reader.next_payload().unwrap().is_some() {}
        (0..2).for_each(|_| segment.append(&mut [2; 1000]).unwrap());
        assert_eq!(reader.finish().unwrap().length, length);
    }
}
