//! One day of UTC: its record, and reading the packs and sums that the record counts.

mod change;

use std::ops::Range;

use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

pub(super) use change::DayChange;

use super::database::{Meta, blob, checksum, unseal};
use super::sums::{Ledger, TenantKey};
use super::window::QUARTERS_A_DAY;
use super::{Error, NameId, Pack, Result, TenantSums, Window};

#[derive(Serialize, Deserialize)]
pub(super) struct Day {
    /// Days since 1970.
    pub number: u32,
    /// From its first victim or finished task to its last. `None` if it has neither.
    pub times: Option<Window>,
    /// Its rows in `packs`, in `tenant_days` and, for each quarter hour, in `finished`.
    pub packs: u32,
    tenants: u64,
    finished: Vec<u64>,
}

/// A quarter hour, a scheduler, a tenant and a resource.
pub(super) type FinishedKey = (i64, NameId, NameId, NameId);

/// Packs are in the order of their days.
pub(super) fn pack_id(day: u32, pack: u32) -> i64 {
    i64::from(day) << 32 | i64::from(pack)
}

pub(super) fn unseal_pack(id: i64, sealed: &[u8]) -> Result<Pack<'_>> {
    unseal(("pack", id), sealed).ok_or_else(|| Error::damaged("a pack of victims"))
}

impl Day {
    pub fn empty(number: u32) -> Day {
        Day { number, times: None, packs: 0, tenants: 0, finished: vec![0; QUARTERS_A_DAY] }
    }

    fn read(row: &Row<'_>) -> Result<Day> {
        unseal(("day", row.get::<_, u32>(0)?), blob(row, 1)).ok_or_else(|| Error::damaged("a day"))
    }

    fn find(database: &Connection, number: u32) -> Result<Option<Day>> {
        let mut query = database.prepare_cached("SELECT * FROM days WHERE day = ?")?;
        query.query([number])?.next()?.map(Day::read).transpose()
    }

    /// Oldest first.
    pub fn all(database: &Connection, meta: &Meta) -> Result<Vec<Day>> {
        let mut query = database.prepare_cached("SELECT * FROM days ORDER BY day")?;
        let days: Vec<Day> = query.query_and_then([], Day::read)?.collect::<Result<_>>()?;
        if days.len() as u64 != meta.days || !days.is_sorted_by(|a, b| a.number < b.number) {
            return Err(Error::damaged("a day"));
        }
        Ok(days)
    }

    pub fn overlaps(&self, window: Window) -> bool {
        self.times.is_some_and(|times| times.overlaps(window))
    }

    /// Gives the pack to `visit` if `is_wanted` holds for its times, which are much quicker to read.
    pub fn with_pack<E: From<Error>>(
        &self,
        database: &Connection,
        pack: u32,
        is_wanted: impl FnOnce(Window) -> bool,
        visit: impl FnOnce(&Pack<'_>, Window) -> Result<(), E>,
    ) -> Result<(), E> {
        let id = pack_id(self.number, pack);
        let times = with_blob(database, "SELECT times FROM packs WHERE id = ?", id, |sealed| {
            unseal(("times", id), sealed)
        })?;
        let times = times.ok_or_else(|| Error::damaged("a pack of victims"))?;
        if !is_wanted(times) {
            return Ok(());
        }
        with_blob(database, "SELECT data FROM packs WHERE id = ?", id, |sealed| {
            visit(&unseal_pack(id, sealed)?, times)
        })?
    }

    /// Adds the sums of the whole day.
    pub fn add_sums_to(&self, database: &Connection, ledger: &mut Ledger) -> Result<()> {
        let mut query = database
            .prepare_cached("SELECT scheduler, tenant, data FROM tenant_days WHERE day = ?")?;
        let (mut rows, mut keys) = (query.query([self.number])?, KeyCheck::default());
        while let Some(row) = rows.next()? {
            let tenant = [row.get(0)?, row.get(1)?];
            keys.see(tenant);
            ledger.of(tenant).add(&self.unseal_sums(tenant, blob(row, 2))?);
        }
        keys.expect(self.tenants, "a tenant's sum")
    }

    fn unseal_sums(&self, tenant: TenantKey, sealed: &[u8]) -> Result<TenantSums> {
        unseal((self.number, tenant), sealed).ok_or_else(|| Error::damaged("a tenant's sum"))
    }

    pub fn quarters(&self) -> Range<u64> {
        Window::of_day(self.number).quarters()
    }

    /// Visits the finished work of this day's quarter hours that begin in the window.
    pub fn each_finished(
        &self,
        database: &Connection,
        window: Window,
        mut visit: impl FnMut(FinishedKey, f64),
    ) -> Result<()> {
        let quarters = window.within(Window::of_day(self.number)).quarters();
        let mut query = database.prepare_cached(
            "SELECT * FROM finished WHERE quarter_hour >= ? AND quarter_hour < ?",
        )?;
        let mut rows = query.query([quarters.start as i64, quarters.end as i64])?;
        let mut keys = KeyCheck::default();
        while let Some(row) = rows.next()? {
            let (key, work) = read_finished(row)?;
            keys.see(key);
            visit(key, work);
        }
        let counted = self.quarters().zip(&self.finished).filter(|(it, _)| quarters.contains(it));
        keys.expect(counted.map(|(_, rows)| rows).sum(), "a sum of finished work")
    }
}

/// Reads it in place. A row that is missing gives no bytes.
fn with_blob<T>(
    database: &Connection,
    query: &str,
    id: i64,
    read: impl FnOnce(&[u8]) -> T,
) -> Result<T> {
    let mut query = database.prepare_cached(query)?;
    Ok(read(query.query([id])?.next()?.map_or(&[], |row| blob(row, 0))))
}

fn read_finished(row: &Row<'_>) -> Result<(FinishedKey, f64)> {
    let sum = ((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?), row.get(4)?);
    if row.get::<_, i32>(5)? != checksum(&sum) {
        return Err(Error::damaged("a sum of finished work"));
    }
    Ok(sum)
}

/// Makes sure that a query gave all its rows, and none of them twice.
#[derive(Default)]
struct KeyCheck<Key> {
    last: Option<Key>,
    seen: u64,
    is_disordered: bool,
}

impl<Key: Ord + Copy> KeyCheck<Key> {
    fn see(&mut self, key: Key) {
        self.is_disordered |= self.last.replace(key) >= Some(key);
        self.seen += 1;
    }

    fn expect(self, rows: u64, what: &str) -> Result<()> {
        if self.is_disordered || self.seen != rows { Err(Error::damaged(what)) } else { Ok(()) }
    }
}
