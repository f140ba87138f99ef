//! Reading the journal back. Nothing on disk is touched until all of it has been read.

use std::path::Path;

use super::folder::Folder;
use super::segment::{self, Segment};
use super::{Entry, OpenError, additions};
use crate::metrics::{Buckets, Family, Mismatch, SeriesId};
use crate::state::{Ids, Seen, State};

pub(super) struct Recovered {
    /// The newest file, open for more.
    pub segment: Segment,
    /// The size of its checkpoint, if that is whole.
    pub checkpoint_bytes: Option<u64>,
}

pub(super) fn recover(
    folder: &Folder,
    state: &mut State,
    seen: &mut Seen,
    buckets: &Buckets,
) -> Result<Recovered, OpenError> {
    let failed = OpenError::io(folder.path());
    let numbers = folder.segments().map_err(&failed)?;
    let mut replay = Replay { state, seen, families: Vec::new(), checkpoint_bytes: Some(0) };
    let mut newest = None;
    for (position, &number) in numbers.iter().enumerate() {
        let path = folder.segment(number);
        // The very first file has nothing before it to repeat.
        replay.checkpoint_bytes = (number == 1).then_some(0);
        let extent = segment::read(&path, |payload| replay.frame(&path, payload))?;
        let has_start = match position {
            0 => replay.checkpoint_bytes.is_some(),
            _ => numbers[position - 1] + 1 == number,
        };
        if !has_start {
            return Err(OpenError::damaged(&path, "the file before it is missing"));
        }
        newest = Some((number, extent));
    }
    let Replay { state, seen, checkpoint_bytes, .. } = replay;
    state
        .table
        .finish_restore(buckets)
        .map_err(|problem| OpenError::damaged(folder.path(), problem))?;
    seen.iter_mut().for_each(Ids::finish_restore);

    let segment = match newest {
        Some((number, extent)) => {
            if extent.torn_bytes > 0 {
                tracing::warn!(
                    bytes = extent.torn_bytes,
                    "dropping a last write that was cut short"
                );
            }
            Segment::resume(folder, number, &extent)
        }
        None => Segment::create(folder, 1),
    };
    Ok(Recovered { segment: segment.map_err(failed)?, checkpoint_bytes })
}

struct Replay<'a> {
    state: &'a mut State,
    seen: &'a mut Seen,
    /// The catalogue of the version that wrote what is being read.
    families: Vec<Family>,
    checkpoint_bytes: Option<u64>,
}

impl Replay<'_> {
    fn frame(&mut self, path: &Path, mut payload: &[u8]) -> Result<(), OpenError> {
        let mut row: &[u8] = &[];
        while !payload.is_empty() {
            let entry;
            (entry, payload) = postcard::take_from_bytes(payload)
                .map_err(|_| OpenError::damaged(path, "an entry is unreadable"))?;
            if let Entry::Catalogue(families) = &entry {
                let known = families.iter().map(|(name, _)| Family::named(name).ok_or(name));
                self.families =
                    known.collect::<Result<_, _>>().map_err(|name| OpenError::Newer {
                        path: path.to_owned(),
                        sign: format!("it has the metric {name:?}"),
                    })?;
            }
            self.apply(entry, &mut row).map_err(|problem| OpenError::damaged(path, problem))?;
        }
        Ok(())
    }

    fn apply<'e>(&mut self, entry: Entry<'e>, row: &mut &'e [u8]) -> Result<(), Mismatch> {
        let table = &mut self.state.table;
        let id = |bits| {
            SeriesId::from_bits(bits, &self.families).ok_or(Mismatch("a series has no family"))
        };
        match entry {
            Entry::Catalogue(stored) => {
                for (family, (_, bounds)) in self.families.iter().zip(stored) {
                    table.restore_bounds(*family, &bounds)?;
                }
            }
            Entry::Row(key) => *row = key,
            Entry::Series(series) => table.restore(id(series.id)?, row, &series)?,
            Entry::Additions { at, packed } => {
                additions::unpack(packed, |bits, cell, delta| {
                    table.restore_addition(id(bits)?, cell, delta, at)
                })?;
            }
            Entry::Expired(bits) => table.remove(id(bits)?),
            Entry::Shown(showing) => table.holds.show(showing),
            Entry::Released(below) => table.holds.release(below),
            Entry::Ids(lane, run) => self.seen[lane as usize].restore(&run),
            Entry::Memo { key, value } => self.state.set_memo(key, value),
            Entry::Preemption { number, encoded } => {
                self.state.latest.push(number, encoded.to_vec())
            }
            Entry::Whole(bytes) => self.checkpoint_bytes = Some(bytes.min(1 << 48)),
            Entry::Padding(_) => {}
        }
        Ok(())
    }
}
