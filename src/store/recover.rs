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

enum Obstacle {
    Damage(Mismatch),
    UnknownFamily(String),
}

impl From<Mismatch> for Obstacle {
    fn from(problem: Mismatch) -> Obstacle {
        Obstacle::Damage(problem)
    }
}

struct Replay<'a> {
    state: &'a mut State,
    seen: &'a mut Seen,
    /// The catalogue of the version that wrote what is being read.
    /// A family that this version lacks is an obstacle only if it has a series.
    families: Vec<Result<Family, String>>,
    checkpoint_bytes: Option<u64>,
}

impl Replay<'_> {
    fn frame(&mut self, path: &Path, mut payload: &[u8]) -> Result<(), OpenError> {
        let mut row: &[u8] = &[];
        while !payload.is_empty() {
            let entry;
            (entry, payload) = postcard::take_from_bytes(payload)
                .map_err(|_| OpenError::damaged(path, "an entry is unreadable"))?;
            self.apply(entry, &mut row).map_err(|obstacle| match obstacle {
                Obstacle::Damage(problem) => OpenError::damaged(path, problem),
                Obstacle::UnknownFamily(name) => OpenError::Newer {
                    path: path.to_owned(),
                    sign: format!("it has the metric {name:?}"),
                },
            })?;
        }
        Ok(())
    }

    fn apply<'e>(&mut self, entry: Entry<'e>, row: &mut &'e [u8]) -> Result<(), Obstacle> {
        let table = &mut self.state.table;
        let id = |bits| {
            SeriesId::from_bits(bits, |position| match self.families.get(position) {
                Some(family) => family.clone().map_err(Obstacle::UnknownFamily),
                None => Err(Mismatch("a series has no family").into()),
            })
        };
        match entry {
            Entry::Catalogue(stored) => {
                self.families.clear();
                for (name, bounds) in stored {
                    let family = Family::named(name);
                    family.map_or(Ok(()), |family| table.restore_bounds(family, &bounds))?;
                    self.families.push(family.ok_or_else(|| name.to_owned()));
                }
            }
            Entry::Row(key) => *row = key,
            Entry::Series(series) => table.restore(id(series.id)?, row, &series)?,
            Entry::Additions { at, packed } => {
                additions::unpack(packed, |bits, cell, delta| {
                    Ok::<_, Obstacle>(table.restore_addition(id(bits)?, cell, delta, at)?)
                })?;
            }
            Entry::Expired(bits) => table.remove(id(bits)?),
            Entry::Shown(showing) => table.holds.show(showing),
            Entry::Released(below) => table.holds.release(below),
            Entry::Ids(lane, run) => self.seen[lane as usize].restore(&run),
            Entry::Memo { key, value } => {
                self.state.set_memo(key, value.map(|value| [&[1], value].concat()).as_deref());
            }
            Entry::SourceValue { key, value } => self.state.set_memo(key, value),
            Entry::Preemption { number, encoded } => {
                self.state.latest.push(number, encoded.to_vec())
            }
            Entry::Whole(bytes) => self.checkpoint_bytes = Some(bytes.min(1 << 48)),
            Entry::Padding(_) => {}
        }
        Ok(())
    }
}
