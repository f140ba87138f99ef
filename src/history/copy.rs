//! A copy of a history that is in use.

use std::path::Path;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::{Cancel, Error, Result, Snapshot, Writer, database};
use crate::background;
use crate::time::Time;

const PAGES_AT_A_TIME: i32 = 4;

/// Copies the history as it is at one moment into another folder, under a new store id, and checks
/// all of the copy. Returns the number of the last facts in it. The writer is not held up.
pub fn copy(folder: &Path, destination: &Path, store_id: u128) -> Result<u64> {
    let original = database::connect(folder, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // Outside a transaction, the copy would begin again with each write to the original.
    original.execute_batch("BEGIN")?;
    database::check_format(&original)?;
    let access = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
    let mut copy = database::connect(destination, access)?;
    copy_pages(&original, &mut copy)?;
    drop((original, copy));

    let mut writer = Writer::open(destination)?.ok_or(Error::Missing)?;
    Snapshot::open(destination, Time(0), Cancel::default())?.verify()?;
    writer.change(|_, meta, _| {
        meta.store_id = store_id;
        Ok(meta.applied)
    })
}

fn copy_pages(original: &Connection, copy: &mut Connection) -> Result<()> {
    let backup = Backup::new(original, copy)?;
    loop {
        match backup.step(PAGES_AT_A_TIME)? {
            StepResult::Done => return Ok(()),
            StepResult::More => background::give_way(),
            _ => return Err(Error::Busy),
        }
    }
}
