//! The file: opening it, its one record of state, and the checksums of all its records.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Row};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Error, Result, Window};
use crate::record::append;
use crate::time::Time;

/// Its name in the storage folder. Never open it with `std::fs` while a connection is open in the
/// same process: closing any descriptor of a file drops all of the process's locks on it.
pub const FILE: &str = "history.sqlite";
const FORMAT: u32 = 1;
const BUSY_WAIT: Duration = Duration::from_secs(1);

/// Does not read the file, and so cannot tell whether it is a history.
pub(super) fn connect(folder: &Path, access: OpenFlags) -> Result<Connection> {
    let path = folder.join(FILE);
    if !access.contains(OpenFlags::SQLITE_OPEN_CREATE) {
        must_exist(&path)?;
    }
    // SQLite takes a relative path that begins with `file:` for a URI.
    let path = Path::new(".").join(path);
    let database = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    database.busy_timeout(BUSY_WAIT)?;
    database.set_prepared_statement_cache_capacity(32);
    Ok(database)
}

pub(super) fn must_exist(path: &Path) -> Result<()> {
    match path.try_exists() {
        Ok(true) => Ok(()),
        Ok(false) => Err(Error::Missing),
        Err(error) => Err(Error::Io(error.to_string())),
    }
}

/// With a write-ahead log, readers and the writer never wait for each other. The log grows while
/// a reader stays, and is cut back afterwards. Large pages take fewer system calls to write, and
/// the log is moved into the file after every 4 MiB of them.
pub(super) fn prepare_to_write(database: &Connection) -> Result<()> {
    Ok(database.execute_batch(
        "PRAGMA page_size = 16384;
         PRAGMA wal_autocheckpoint = 256;
         PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA journal_size_limit = 16777216;
         PRAGMA temp_store = MEMORY;",
    )?)
}

/// A file with no tables counts as missing, since a crash can leave one while it is being created.
pub(super) fn check_format(database: &Connection) -> Result<()> {
    let number = |query| database.query_row(query, [], |row| row.get::<_, u32>(0));
    match number("PRAGMA user_version")? {
        FORMAT => Ok(()),
        0 if number("SELECT count(*) FROM sqlite_schema")? == 0 => Err(Error::Missing),
        0 => Err(Error::Damaged("it is some other database".into())),
        newer => Err(Error::Newer(newer)),
    }
}

pub(super) fn create_tables(database: &Connection) -> Result<()> {
    database.execute_batch(include_str!("schema.sql"))?;
    Ok(database.pragma_update(None, "user_version", FORMAT)?)
}

/// The root of the file. Every transaction writes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Meta {
    /// The journal that this history belongs with has the same.
    pub store_id: u128,
    /// The number of the last facts that were filed.
    pub applied: u64,
    /// Before this, there are only the events that were sent late.
    pub kept_since: Time,
    /// The time that opening balances stand for, if there are any.
    pub opening: Option<Window>,
    /// No earlier day is in `days`.
    pub first_day: u32,
    /// Set while what belonged to earlier days is still being deleted: the next name to look at.
    pub sweep: Option<u32>,
    pub next_victim: u64,
    pub next_name: u32,
    /// The rows that these two tables must have.
    pub days: u64,
    pub gaps: u64,
}

impl Meta {
    pub fn read(database: &Connection) -> Result<Meta> {
        let mut query = database.prepare_cached("SELECT data FROM meta WHERE id = 0")?;
        let mut rows = query.query([])?;
        let found = rows.next()?.and_then(|row| unseal("meta", blob(row, 0)));
        found.ok_or_else(|| Error::damaged("its record of state"))
    }

    pub fn write(&self, database: &Connection) -> Result<()> {
        database
            .prepare_cached("REPLACE INTO meta VALUES (0, ?)")?
            .execute([seal("meta", self)])?;
        Ok(())
    }
}

/// Empty if the column holds anything else, and then it fails its checksum.
pub(super) fn blob<'r>(row: &'r Row<'_>, column: usize) -> &'r [u8] {
    row.get_ref(column).ok().and_then(|value| value.as_blob().ok()).unwrap_or_default()
}

fn hash(value: &impl Serialize) -> u64 {
    let mut bytes = Vec::with_capacity(128);
    append(&mut bytes, value);
    xxh3_64(&bytes)
}

/// For a row of plain columns.
pub(super) fn checksum(values: &impl Serialize) -> i32 {
    hash(values) as i32
}

/// Encodes a record with a checksum. That covers its key too, so it is valid nowhere else.
pub(super) fn seal(key: impl Serialize, record: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(128);
    append(&mut bytes, record);
    let checksum = xxh3_64_with_seed(&bytes, hash(&key));
    bytes.extend(checksum.to_le_bytes());
    bytes
}

pub(super) fn unseal<'b, T: Deserialize<'b>>(key: impl Serialize, sealed: &'b [u8]) -> Option<T> {
    let (bytes, checksum) = sealed.split_last_chunk()?;
    let is_whole = xxh3_64_with_seed(bytes, hash(&key)) == u64::from_le_bytes(*checksum);
    is_whole.then(|| postcard::from_bytes(bytes).ok())?
}
