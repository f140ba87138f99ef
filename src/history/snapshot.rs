//! Reading the history as it is at one moment, on a connection of one's own.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;
use rusqlite::{Connection, OpenFlags};

use super::database::{self, Meta};
use super::day::Day;
use super::names::Name;
use super::sums::Ledger;
use super::{Error, Gap, NameId, Pack, Result, TenantSums, Victim, Window};
use crate::background;
use crate::time::Time;

const CACHED_NAMES: usize = 1 << 16;

/// Stops a snapshot's reads from another thread. They then fail with [`Error::Abandoned`].
#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// What the history can answer for.
pub struct Coverage {
    /// Before this, it has only the events that were sent late.
    pub kept_since: Time,
    /// Nothing before this is read, for the retention.
    pub oldest: Time,
    /// From its first event to its last.
    pub events: Option<Window>,
    /// The time that opening balances stand for.
    pub opening: Option<Window>,
    pub gaps: Vec<Gap>,
}

pub struct Snapshot {
    database: Connection,
    meta: Meta,
    days: Vec<Day>,
    /// What the retention keeps. Old days are deleted whole, so the file holds a little more.
    retained: Window,
    cancel: Cancel,
    names: RefCell<HashMap<NameId, Rc<str>>>,
}

impl Snapshot {
    pub fn open(folder: &Path, oldest: Time, cancel: Cancel) -> Result<Snapshot> {
        let database = database::connect(folder, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        database.execute_batch("BEGIN")?;
        database::check_format(&database)?;
        let meta = Meta::read(&database)?;
        let days = Day::all(&database, &meta)?;
        let retained = Window { from: oldest, ..Window::ALL };
        Ok(Snapshot { database, meta, days, retained, cancel, names: RefCell::default() })
    }

    pub fn store_id(&self) -> u128 {
        self.meta.store_id
    }

    /// The number of the last facts in it.
    pub fn applied(&self) -> u64 {
        self.meta.applied
    }

    /// Lets posts go first, and fails once the reader is no longer wanted. Every read calls it, so
    /// none may be made while holding the state's lock.
    pub fn carry_on(&self) -> Result<()> {
        background::give_way();
        if self.cancel.0.load(Ordering::Relaxed) { Err(Error::Abandoned) } else { Ok(()) }
    }

    pub fn coverage(&self) -> Result<Coverage> {
        let events = self.days_in(self.retained).filter_map(|day| day.times).reduce(Window::joined);
        Ok(Coverage {
            kept_since: self.meta.kept_since,
            oldest: self.retained.from,
            events: events.map(|events| events.within(self.retained)),
            opening: self.meta.opening,
            gaps: Gap::all(&self.database, &self.meta)?.into_iter().map(|(_, gap)| gap).collect(),
        })
    }

    /// `None` if nothing in the history has this name.
    pub fn find(&self, name: &str) -> Result<Option<NameId>> {
        self.carry_on()?;
        Ok(Name::find(&self.database, name)?.map(|found| found.id))
    }

    pub fn name(&self, id: NameId) -> Result<Rc<str>> {
        let mut names = self.names.borrow_mut();
        if let Some(name) = names.get(&id) {
            return Ok(name.clone());
        }
        self.carry_on()?;
        if names.len() >= CACHED_NAMES {
            names.clear();
        }
        let name: Rc<str> = Name::numbered(&self.database, id)?.name.into();
        names.insert(id, name.clone());
        Ok(name)
    }

    pub fn victim(&self, number: u64) -> Result<Victim> {
        self.carry_on()?;
        Victim::read(&self.database, number)
    }

    fn days_in(&self, window: Window) -> impl DoubleEndedIterator<Item = &Day> {
        self.days.iter().filter(move |day| day.overlaps(window))
    }

    /// Visits the packs that have victims in the window, each with the indexes of those victims,
    /// which `visit` may thin out as it likes.
    pub fn scan<E: From<Error>>(
        &self,
        window: Window,
        mut visit: impl FnMut(&Pack<'_>, &mut Vec<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.scan_back(window, |pack, indexes| visit(pack, indexes).map(|()| window.from))
    }

    /// The same, from the latest day back. `visit` returns the earliest time that it still wants.
    pub fn scan_back<E: From<Error>>(
        &self,
        window: Window,
        mut visit: impl FnMut(&Pack<'_>, &mut Vec<usize>) -> Result<Time, E>,
    ) -> Result<(), E> {
        let (mut window, mut indexes) = (window.within(self.retained), Vec::new());
        for day in self.days_in(window).rev() {
            for number in (0..day.packs).rev() {
                self.carry_on()?;
                let wanted = window;
                if !day.overlaps(wanted) {
                    break;
                }
                let visit = |pack: &Pack<'_>, times| -> Result<(), E> {
                    indexes.clear();
                    indexes.extend(0..pack.victims());
                    if !wanted.covers(times) {
                        indexes.retain(|index| wanted.contains(pack.time(*index)));
                    }
                    window.from = window.from.max(visit(pack, &mut indexes)?);
                    Ok(())
                };
                day.with_pack(&self.database, number, |times| times.overlaps(wanted), visit)?;
            }
        }
        Ok(())
    }

    /// The sums of each scheduler's tenants. Victims are exact. Finished work is that of the
    /// quarter hours that begin in the window.
    pub fn tenant_sums(&self, window: Window) -> Result<Vec<([NameId; 2], TenantSums)>> {
        let (window, mut ledger) = (window.within(self.retained), Ledger::default());
        for day in self.days_in(window) {
            self.carry_on()?;
            if day.times.is_some_and(|times| window.covers(times)) {
                day.add_sums_to(&self.database, &mut ledger)?;
                continue;
            }
            self.scan(window.within(Window::of_day(day.number)), |pack, indexes| -> Result<()> {
                ledger.add_victims(pack, indexes.iter().copied());
                Ok(())
            })?;
            day.each_finished(&self.database, window, |(_, scheduler, tenant, resource), work| {
                ledger.of([scheduler, tenant]).of(resource).finished += work;
            })?;
        }
        Ok(ledger.tenants)
    }

    /// Reads every record, and fails if any is damaged.
    pub fn verify(mut self) -> Result<()> {
        let never_stop = || {
            background::give_way();
            false
        };
        self.database.progress_handler(1000, Some(never_stop))?;
        let verdict: String =
            self.database.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(Error::Damaged(verdict));
        }
        self.coverage()?;
        let mut names = self.database.prepare("SELECT * FROM names")?;
        names.query_and_then([], Name::read)?.try_for_each(|name| name.map(drop))?;
        for day in &self.days {
            day.add_sums_to(&self.database, &mut Ledger::default())?;
            day.each_finished(&self.database, Window::ALL, |_, _| ())?;
        }
        self.scan(Window::ALL, |pack, indexes| {
            indexes.iter().try_for_each(|index| self.victim(pack.number(*index)).map(drop))
        })
    }
}
