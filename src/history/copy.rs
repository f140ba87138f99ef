//! A copy of a history that is in use.

use std::path::Path;

use rusqlite::OpenFlags;
use rusqlite::backup::{Backup, StepResult};

use super::{Cancel, Error, Result, Snapshot, Writer, database};
use crate::time::Time;

/// Copies the history as it is at one moment into another folder, under a new store id, and checks
/// all of the copy. Returns the number of the last facts in it. The writer is not held up.
pub fn copy(folder: &Path, destination: &Path, store_id: u128) -> Result<u64> {
    let original = database::connect(folder, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    database::check_format(&original)?;
    let access = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
    let mut copy = database::connect(destination, access)?;
    // All pages in one step, since a copy in several begins again with each write.
    if Backup::new(&original, &mut copy)?.step(-1)? != StepResult::Done {
        return Err(Error::Busy);
    }
    drop((original, copy));

    let mut writer = Writer::open(destination)?.ok_or(Error::Missing)?;
    Snapshot::open(destination, Time(0), Cancel::default())?.verify()?;
    writer.change(|_, meta, _| {
        meta.store_id = store_id;
        Ok(meta.applied)
    })
}
