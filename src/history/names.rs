//! Names are stored once, and everything else refers to them by number.

use foldhash::HashMap;
use rusqlite::{Connection, Row, params};

use super::database::{Meta, checksum};
use super::{Error, Result};
use crate::key;

pub type NameId = u32;

/// The job, and if need be the tenant, of a preemptor that the event does not name.
pub const UNKNOWN: &str = "(unknown)";
/// The number of the empty name, which is kept for good.
pub(super) const EMPTY: NameId = 0;
/// A name is kept this many days longer than it is known to be needed, so that its row is seldom
/// written.
const SPARE_DAYS: u32 = 30;
const CACHE_BYTES: usize = 4 << 20;
const CACHE_ENTRY_BYTES: usize = 48;

/// The names that a victim is filed under, in the order of their columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount)]
pub enum Dimension {
    Scheduler,
    Tenant,
    Job,
    Tier,
    Node,
    Cause,
    PreemptorTenant,
    PreemptorJob,
    PreemptorTier,
}

pub(super) struct Name {
    pub id: NameId,
    pub name: String,
    pub kept_until_day: u32,
}

impl Name {
    pub fn read(row: &Row<'_>) -> Result<Name> {
        let name = Name { id: row.get(0)?, name: row.get(1)?, kept_until_day: row.get(2)? };
        if row.get::<_, i32>(3)? != name.checksum() {
            return Err(Error::damaged("a name"));
        }
        Ok(name)
    }

    fn checksum(&self) -> i32 {
        checksum(&(self.id, &self.name, self.kept_until_day))
    }

    pub fn write(&self, database: &Connection) -> Result<()> {
        let mut write = database.prepare_cached(
            "INSERT INTO names VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (id) DO UPDATE SET kept_until_day = ?3, checksum = ?4",
        )?;
        write.execute(params![self.id, self.name, self.kept_until_day, self.checksum()])?;
        Ok(())
    }

    pub fn numbered(database: &Connection, id: NameId) -> Result<Name> {
        let mut query = database.prepare_cached("SELECT * FROM names WHERE id = ?")?;
        let mut rows = query.query([id])?;
        Name::read(rows.next()?.ok_or_else(|| Error::damaged("a name"))?)
    }

    /// A search that a damaged entry of the index leads astray ends beside that entry. So a name
    /// counts as absent only if the names on both sides of its place are whole.
    pub fn find(database: &Connection, name: &str) -> Result<Option<Name>> {
        for neighbour in [
            "SELECT * FROM names WHERE name >= ? ORDER BY name LIMIT 1",
            "SELECT * FROM names WHERE name < ? ORDER BY name DESC LIMIT 1",
        ] {
            let mut query = database.prepare_cached(neighbour)?;
            match query.query([name])?.next()?.map(Name::read).transpose()? {
                Some(found) if found.name == name => return Ok(Some(found)),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// The writer's memory of the names that it used lately, with the day that each is kept until.
#[derive(Default)]
pub(super) struct NameCache {
    known: HashMap<Box<[u8]>, (NameId, u32)>,
    bytes: usize,
}

impl NameCache {
    /// The name's number. It is stored if it is new, and kept for as long as `day` is.
    #[inline]
    pub fn intern(
        &mut self,
        database: &Connection,
        meta: &mut Meta,
        name: &[u8],
        day: u32,
    ) -> Result<NameId> {
        if name.is_empty() {
            return Ok(EMPTY);
        }
        match self.known.get(name) {
            Some(&(id, kept_until_day)) if day <= kept_until_day => Ok(id),
            _ => self.store(database, meta, key::text(name), day),
        }
    }

    #[cold]
    fn store(
        &mut self,
        database: &Connection,
        meta: &mut Meta,
        name: &str,
        day: u32,
    ) -> Result<NameId> {
        let stored = match Name::find(database, name)? {
            Some(stored) if day <= stored.kept_until_day => stored,
            found => {
                let id = found.map_or(meta.next_name, |stored| stored.id);
                meta.next_name = meta.next_name.max(id.saturating_add(1));
                let kept_until_day = day.saturating_add(SPARE_DAYS);
                let renewed = Name { id, name: name.to_owned(), kept_until_day };
                renewed.write(database)?;
                renewed
            }
        };
        if self.bytes > CACHE_BYTES {
            *self = NameCache::default();
        }
        self.bytes += name.len() + CACHE_ENTRY_BYTES;
        self.known.insert(name.as_bytes().into(), (stored.id, stored.kept_until_day));
        Ok(stored.id)
    }
}
