//! The one connection that changes the history. Each call is one synced transaction.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use super::database::{self, Meta};
use super::day::Day;
use super::filing::{Filing, Origin};
use super::names::{EMPTY, Name, NameCache};
use super::window::day_of;
use super::{Error, FILE, Filed, Result, Window, removal};
use crate::time::Time;

/// Wherever a method takes `oldest`, that is the earliest time that the retention keeps.
pub struct Writer {
    database: Connection,
    path: PathBuf,
    /// As of the last transaction.
    meta: Meta,
    names: NameCache,
}

impl Writer {
    /// `None` if the folder has no history. It reads one small record for each day, and no more.
    pub fn open(folder: &Path) -> Result<Option<Writer>> {
        let open = || {
            let database = database::connect(folder, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            database::check_format(&database)?;
            database::prepare_to_write(&database)?;
            let meta = Meta::read(&database)?;
            Day::all(&database, &meta)?;
            Ok(Writer { database, path: folder.join(FILE), meta, names: NameCache::default() })
        };
        match open() {
            Err(Error::Missing) => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Makes an empty history, as if facts up to `applied` had been filed. After a crash on the
    /// way, [`Writer::open`] finds none.
    pub fn create(folder: &Path, store_id: u128, applied: u64, now: Time) -> Result<Writer> {
        let access = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let mut database = database::connect(folder, access)?;
        database::prepare_to_write(&database)?;
        let meta = Meta {
            store_id,
            applied,
            kept_since: now,
            next_victim: 1,
            next_name: EMPTY + 1,
            ..Meta::default()
        };
        let transaction = database.transaction()?;
        database::create_tables(&transaction)?;
        Name { id: EMPTY, name: String::new(), kept_until_day: u32::MAX }.write(&transaction)?;
        meta.write(&transaction)?;
        transaction.commit()?;
        Ok(Writer { database, path: folder.join(FILE), meta, names: NameCache::default() })
    }

    pub fn store_id(&self) -> u128 {
        self.meta.store_id
    }

    /// The number of the last facts that were filed.
    pub fn applied(&self) -> u64 {
        self.meta.applied
    }

    /// Files numbered facts, which come in order. Numbers that it has had are passed over, so a
    /// journal can be replayed from any earlier point.
    pub fn apply<'f>(
        &mut self,
        facts: impl IntoIterator<Item = (u64, &'f [u8])>,
        oldest: Time,
    ) -> Result<Filed> {
        self.change(|database, meta, names| {
            let mut applied = meta.applied;
            let mut filing = Filing::new(database, meta, names, oldest)?;
            for (number, facts) in facts {
                if number > applied {
                    filing.file(facts, Origin::Commit(number))?;
                    applied = number;
                }
            }
            let filed = filing.finish()?;
            meta.applied = applied;
            Ok(filed)
        })
    }

    /// Files facts that the journal does not hold.
    pub fn import(&mut self, facts: &[u8], oldest: Time) -> Result<Filed> {
        self.change(|database, meta, names| {
            let mut filing = Filing::new(database, meta, names, oldest)?;
            filing.file(facts, Origin::Import)?;
            filing.finish()
        })
    }

    /// Takes one small step in deleting the days before that of `oldest`, and returns whether
    /// there is more to do. With nothing to do, it touches nothing.
    pub fn expire(&mut self, oldest: Time) -> Result<bool> {
        let first_day = day_of(oldest);
        if self.meta.sweep.is_some() {
            self.change(removal::sweep)?;
        } else if first_day > self.meta.first_day {
            self.change(|database, meta, _| removal::drop_days(database, meta, first_day))?;
        }
        Ok(self.meta.sweep.is_some() || first_day > self.meta.first_day)
    }

    /// Takes out a stretch of one scheduler's events with their ids, so that it can be imported
    /// again. Returns how many preempted tasks went.
    pub fn forget(&mut self, scheduler: &str, from: Time, to: Time) -> Result<u64> {
        self.change(|database, meta, _| {
            removal::forget(database, meta, scheduler, Window { from, to })
        })
    }

    pub(super) fn change<T>(
        &mut self,
        change: impl FnOnce(&Connection, &mut Meta, &mut NameCache) -> Result<T>,
    ) -> Result<T> {
        // SQLite would go on writing to a file that has been deleted.
        database::must_exist(&self.path)?;
        let transaction =
            self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut meta = Meta::read(&transaction)?;
        // Taken out, so that a failure drops the names that were never stored.
        let mut names = std::mem::take(&mut self.names);
        let result = change(&transaction, &mut meta, &mut names)?;
        meta.write(&transaction)?;
        transaction.commit()?;
        (self.meta, self.names) = (meta, names);
        Ok(result)
    }
}
