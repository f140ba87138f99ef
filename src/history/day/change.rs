//! What one transaction adds to a day. Sums are gathered in memory, and each is written once.

use foldhash::HashMap;
use rusqlite::{Connection, params};

use super::{Day, FinishedKey, pack_id, read_finished};
use crate::background;
use crate::history::database::{Meta, blob, checksum, seal};
use crate::history::pack::PackBuilder;
use crate::history::sums::Ledger;
use crate::history::window::{QUARTER_MS, QUARTERS_A_DAY};
use crate::history::{Result, Window};
use crate::time::Time;

pub(in crate::history) struct DayChange {
    day: Day,
    pack: PackBuilder,
    /// Whether the day's last pack has been looked at, to see if it has room.
    has_tried_last_pack: bool,
    /// The victims at the start of `pack` that were stored before, and so are in the sums.
    carried_over: usize,
    sums: Ledger,
    finished: HashMap<FinishedKey, f64>,
}

impl DayChange {
    pub fn open(database: &Connection, meta: &mut Meta, number: u32) -> Result<DayChange> {
        let day = Day::find(database, number)?;
        meta.days += u64::from(day.is_none());
        Ok(DayChange::of(day.unwrap_or_else(|| Day::empty(number))))
    }

    pub fn of(day: Day) -> DayChange {
        let (pack, sums, finished) = Default::default();
        DayChange { day, pack, has_tried_last_pack: false, carried_over: 0, sums, finished }
    }

    /// The pack to put a whole decision in.
    pub fn pack(&mut self, database: &Connection) -> Result<&mut PackBuilder> {
        if self.pack.is_full() {
            self.write_pack(database)?;
        }
        if !std::mem::replace(&mut self.has_tried_last_pack, true) {
            self.reopen_last_pack(database)?;
        }
        Ok(&mut self.pack)
    }

    fn reopen_last_pack(&mut self, database: &Connection) -> Result<()> {
        let Some(last) = self.day.packs.checked_sub(1) else { return Ok(()) };
        let builder = &mut self.pack;
        self.day.with_pack(
            database,
            last,
            |_| true,
            |pack, _| -> Result<()> {
                builder.extend(pack, |_| !pack.is_full());
                Ok(())
            },
        )?;
        self.carried_over = builder.victims();
        if self.carried_over > 0 {
            self.day.packs = last;
        }
        Ok(())
    }

    fn write_pack(&mut self, database: &Connection) -> Result<()> {
        let pack = self.pack.finish();
        let (id, times) = (pack_id(self.day.number, self.day.packs), pack.times());
        let mut write = database.prepare_cached("REPLACE INTO packs VALUES (?, ?, ?)")?;
        write.execute(params![id, seal(("times", id), &times), seal(("pack", id), &pack)])?;
        self.sums.add_victims(&pack, std::mem::take(&mut self.carried_over)..pack.victims());
        self.day.packs += 1;
        self.note(times);
        Ok(())
    }

    fn note(&mut self, times: Window) {
        self.day.times = Some(self.day.times.map_or(times, |known| known.joined(times)));
    }

    pub fn add_finished(&mut self, key: FinishedKey, work: f64) {
        *self.finished.entry(key).or_default() += work;
    }

    pub fn write(mut self, database: &Connection) -> Result<()> {
        if self.pack.victims() > 0 {
            self.write_pack(database)?;
        }
        self.write_finished(database)?;
        self.write_sums(database)?;
        let (day, mut write) =
            (self.day, database.prepare_cached("REPLACE INTO days VALUES (?, ?)")?);
        write.execute(params![day.number, seal(("day", day.number), &day)])?;
        Ok(())
    }

    fn write_finished(&mut self, database: &Connection) -> Result<()> {
        let mut read = database.prepare_cached(
            "SELECT * FROM finished WHERE (quarter_hour, scheduler, tenant, resource) = (?,?,?,?)",
        )?;
        let mut write = database.prepare_cached("REPLACE INTO finished VALUES (?,?,?,?,?,?)")?;
        let mut added = Vec::from_iter(self.finished.drain());
        added.sort_unstable_by_key(|(key, _)| *key);
        for (key @ (quarter, scheduler, tenant, resource), more) in added {
            background::give_way();
            let stored = read.query(key)?.next()?.map(read_finished).transpose()?;
            let work = stored.map_or(0.0, |(_, work)| work) + more;
            write.execute((quarter, scheduler, tenant, resource, work, checksum(&(key, work))))?;
            self.day.finished[quarter as usize % QUARTERS_A_DAY] += u64::from(stored.is_none());
            self.sums.of([scheduler, tenant]).of(resource).finished += more;
            let start = Time(quarter as u64 * QUARTER_MS);
            self.note(Window::spanning(start, start));
        }
        Ok(())
    }

    fn write_sums(&mut self, database: &Connection) -> Result<()> {
        let mut read = database.prepare_cached(
            "SELECT data FROM tenant_days WHERE (day, scheduler, tenant) = (?, ?, ?)",
        )?;
        let mut write = database.prepare_cached("REPLACE INTO tenant_days VALUES (?, ?, ?, ?)")?;
        let (day, mut added) = (self.day.number, std::mem::take(&mut self.sums).tenants);
        added.sort_unstable_by_key(|(key, _)| *key);
        for (key @ [scheduler, tenant], mut sums) in added {
            background::give_way();
            match read.query([day, scheduler, tenant])?.next()? {
                Some(row) => sums.add(&self.day.unseal_sums(key, blob(row, 0))?),
                None => self.day.tenants += 1,
            }
            write.execute((day, scheduler, tenant, seal((day, key), &sums)))?;
        }
        Ok(())
    }
}
