//! The stretches in which events are known to have been missed.

use std::time::Duration;

use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

use super::database::{Meta, checksum};
use super::{Error, Result, Window};
use crate::time::Time;

/// The sources of the gaps that an import can fill: a stretch that was forgotten, and the time from
/// an imported event to the history's earlier start.
pub(super) const FORGET: &str = "forget";
const IMPORT: &str = "any scheduler";
/// A cluster may well be quiet for so long, so an import leaves no shorter gap beside its events.
const QUIET_TIME: Duration = Duration::from_hours(24);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// Empty if it may concern any.
    pub scheduler: String,
    pub source: String,
    pub reason: String,
    pub from: Time,
    pub to: Time,
}

impl Gap {
    /// Never empty, so that a gap of unknown length shows too.
    pub fn window(&self) -> Window {
        Window { from: self.from, to: self.to.max(Time(self.from.0 + 1)) }
    }

    fn read(row: &Row<'_>) -> Result<(i64, Gap)> {
        let time = |column: usize| row.get::<_, i64>(column).map(|time| Time(time as u64));
        let (scheduler, source, reason) = (row.get(1)?, row.get(2)?, row.get(3)?);
        let numbered =
            (row.get(0)?, Gap { scheduler, source, reason, from: time(4)?, to: time(5)? });
        if row.get::<_, i32>(6)? != checksum(&numbered) {
            return Err(Error::damaged("a gap"));
        }
        Ok(numbered)
    }

    /// With their rows' ids, in the order they were stored.
    pub(super) fn all(database: &Connection, meta: &Meta) -> Result<Vec<(i64, Gap)>> {
        let mut query = database.prepare_cached("SELECT * FROM gaps ORDER BY id")?;
        let gaps: Vec<_> = query.query_and_then([], Gap::read)?.collect::<Result<_>>()?;
        if gaps.len() as u64 != meta.gaps {
            return Err(Error::damaged("a gap"));
        }
        Ok(gaps)
    }

    /// A gap that only carries on from the last one makes that longer.
    pub(super) fn store(mut self, database: &Connection, meta: &mut Meta) -> Result<()> {
        let mut query = database.prepare_cached("SELECT * FROM gaps ORDER BY id DESC LIMIT 1")?;
        let last = query.query([])?.next()?.map(Gap::read).transpose()?;
        let id = match last {
            Some((id, last)) if self.continues(&last) => {
                (self.from, self.to) = (last.from, self.to.max(last.to));
                id
            }
            last => {
                meta.gaps += 1;
                last.map_or(0, |(id, _)| id + 1)
            }
        };
        let (from, to, checksum) = (self.from.0 as i64, self.to.0 as i64, checksum(&(id, &self)));
        database.execute(
            "REPLACE INTO gaps VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![id, self.scheduler, self.source, self.reason, from, to, checksum],
        )?;
        Ok(())
    }

    /// Notes that a scheduler's events were imported, from the first of them to the last.
    pub(super) fn fill(
        database: &Connection,
        meta: &mut Meta,
        scheduler: &str,
        imported: Window,
    ) -> Result<()> {
        if imported.from < meta.kept_since {
            let (source, reason) =
                (IMPORT.to_owned(), "nothing was imported for that time".to_owned());
            let (from, to) =
                (imported.from, std::mem::replace(&mut meta.kept_since, imported.from));
            let before_start = Gap { scheduler: String::new(), source, reason, from, to };
            before_start.store(database, meta)?;
        }
        let is_filled = |gap: &Gap| {
            (gap.source == IMPORT || gap.source == FORGET && gap.scheduler == scheduler)
                && gap.window().overlaps(imported)
        };
        for (id, gap) in Gap::all(database, meta)?.into_iter().filter(|(_, gap)| is_filled(gap)) {
            Gap::delete(database, meta, id)?;
            for rest in [Gap { to: imported.from, ..gap.clone() }, Gap { from: imported.to, ..gap }]
            {
                if rest.to.since(rest.from) > QUIET_TIME {
                    rest.store(database, meta)?;
                }
            }
        }
        Ok(())
    }

    fn continues(&self, last: &Gap) -> bool {
        (&self.scheduler, &self.source, &self.reason)
            == (&last.scheduler, &last.source, &last.reason)
            && (last.from..=last.to).contains(&self.from)
    }

    pub(super) fn delete(database: &Connection, meta: &mut Meta, id: i64) -> Result<()> {
        meta.gaps -= database.execute("DELETE FROM gaps WHERE id = ?", [id])? as u64;
        Ok(())
    }
}
