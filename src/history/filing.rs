//! Filing facts, within one transaction.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rusqlite::Connection;

use super::database::Meta;
use super::day::DayChange;
use super::facts::{self, Body, Decision, Fact, Finished};
use super::inserter::Inserter;
use super::names::NameCache;
use super::seen::Seen;
use super::victims::{self, Figures, stored};
use super::window::{QUARTER_MS, day_of};
use super::{DecisionId, Gap, NameId, Result, Window, removal};
use crate::time::Time;
use crate::{background, key};

/// Filing gives way to posts after each fact at first. For each so many bytes in the transaction it
/// files one more fact before it does so, or a large backlog would only grow.
const BYTES_FOR_ONE_MORE_FACT: usize = 4 << 10;

/// What became of the events among some facts.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Filed {
    pub accepted: u64,
    /// The history had them already.
    pub duplicates: u64,
    /// The positions of those that are older than the retention.
    pub too_old: Vec<u32>,
}

/// Where facts come from.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// The journal, under this number.
    Commit(u64),
    Import,
}

pub(super) struct Filing<'t> {
    database: &'t Connection,
    meta: &'t mut Meta,
    names: &'t mut NameCache,
    oldest: Time,
    victims: Inserter<'t>,
    seen: Seen<'t>,
    days: BTreeMap<u32, DayChange>,
    /// By scheduler, from its first imported event to its last.
    imported: BTreeMap<String, Window>,
    filed: Filed,
    /// The size of the journal's facts so far.
    journal_bytes: usize,
    facts_without_pause: usize,
}

impl<'t> Filing<'t> {
    pub fn new(
        database: &'t Connection,
        meta: &'t mut Meta,
        names: &'t mut NameCache,
        oldest: Time,
    ) -> Result<Filing<'t>> {
        Ok(Filing {
            database,
            meta,
            names,
            oldest,
            victims: Inserter::new(database)?,
            seen: Seen::new(database)?,
            days: BTreeMap::new(),
            imported: BTreeMap::new(),
            filed: Filed::default(),
            journal_bytes: 0,
            facts_without_pause: 0,
        })
    }

    pub fn file(&mut self, facts: &[u8], origin: Origin) -> Result<()> {
        if let Origin::Commit(_) = origin {
            self.journal_bytes += facts.len();
        }
        facts::decode(facts, |position, fact| {
            self.facts_without_pause += 1;
            if self.facts_without_pause > self.journal_bytes / BYTES_FOR_ONE_MORE_FACT {
                self.facts_without_pause = 0;
                background::give_way();
            }
            self.file_one(fact, position, origin)
        })
    }

    pub fn finish(self) -> Result<Filed> {
        self.victims.finish()?;
        self.days.into_values().try_for_each(|day| day.write(self.database))?;
        for (scheduler, imported) in &self.imported {
            Gap::fill(self.database, self.meta, scheduler, *imported)?;
        }
        Ok(self.filed)
    }

    fn file_one(&mut self, fact: Fact<'_>, position: u32, origin: Origin) -> Result<()> {
        let Fact { time, received, body, identity } = fact;
        let (scheduler, lost, finished) = match body {
            Body::Work { scheduler, lost, finished } => (scheduler, lost, finished),
            Body::Gap(gap) => return gap.store(self.database, self.meta),
            Body::Opening(window) => {
                self.meta.opening = Some(window);
                self.meta.kept_since = self.meta.kept_since.min(window.from);
                return Ok(());
            }
        };
        if time < self.oldest {
            self.filed.too_old.push(position);
            return Ok(());
        }
        self.make_way_for(day_of(time))?;
        let id = match origin {
            Origin::Commit(number) => DecisionId::new(time, number, position),
            Origin::Import => {
                self.note_import(key::text(scheduler), time);
                DecisionId::imported(time, self.meta.next_victim)
            }
        };
        let scheduler = self.intern(scheduler, time)?;
        if let Some(identity) = identity
            && !self.seen.is_new(identity, scheduler, origin)?
        {
            self.filed.duplicates += 1;
            return Ok(());
        }
        self.filed.accepted += 1;
        if let Some(decision) = lost {
            self.file_decision(scheduler, &decision, id, received)?;
        }
        finished.map_or(Ok(()), |finished| self.file_finished(scheduler, &finished, time))
    }

    /// Once the retention has been made longer, a day that was dropped can be written to again.
    /// Nothing of its old self may be left by then.
    fn make_way_for(&mut self, day: u32) -> Result<()> {
        if day < self.meta.first_day {
            while self.meta.sweep.is_some() {
                removal::sweep(self.database, self.meta, self.names)?;
            }
            self.meta.first_day = day;
        }
        Ok(())
    }

    fn note_import(&mut self, scheduler: &str, time: Time) {
        let moment = Window::spanning(time, time);
        match self.imported.get_mut(scheduler) {
            Some(imported) => *imported = imported.joined(moment),
            None => _ = self.imported.insert(scheduler.to_owned(), moment),
        }
    }

    fn intern(&mut self, name: &[u8], time: Time) -> Result<NameId> {
        self.names.intern(self.database, self.meta, name, day_of(time))
    }

    fn file_decision(
        &mut self,
        scheduler: NameId,
        decision: &Decision<'_>,
        id: DecisionId,
        received: Time,
    ) -> Result<()> {
        let day = day_of(id.time);
        let pack = open(&mut self.days, self.database, self.meta, day)?.pack(self.database)?;
        let first_number = self.meta.next_victim;
        self.meta.next_victim += decision.victims.len() as u64;
        let mut intern = |name: &[u8]| self.names.intern(self.database, self.meta, name, day);
        let (cause, preemptor_tier) = (intern(decision.cause)?, intern(decision.tier)?);
        let (preemptor_tenant, preemptor_job) = (intern(decision.tenant)?, intern(decision.job)?);
        for (number, victim) in (first_number..).zip(&decision.victims) {
            let is_first = number == first_number;
            let figures = Figures {
                number,
                time: id.time,
                names: [
                    scheduler,
                    intern(victim.tenant)?,
                    intern(victim.job)?,
                    intern(victim.tier)?,
                    intern(victim.node)?,
                    cause,
                    preemptor_tenant,
                    preemptor_job,
                    preemptor_tier,
                ],
                kind: decision.kind,
                tasks: decision.count,
                decisions: if is_first { decision.decisions } else { 0 },
                is_uncosted: victim.is_uncosted,
                runtime: victim.runtime.map(stored),
                lost: victim.lost.or(victim.runtime).map(stored),
            };
            self.victims.push(victims::row(&figures, victim, id, received))?;
            pack.push(&figures, is_first);
            for &(resource, amount) in &victim.amounts {
                pack.push_amount(intern(resource)?, stored(amount));
            }
        }
        Ok(())
    }

    fn file_finished(&mut self, scheduler: NameId, ended: &Finished<'_>, time: Time) -> Result<()> {
        let (day, quarter) = (day_of(time), (time.0 / QUARTER_MS) as i64);
        let change = open(&mut self.days, self.database, self.meta, day)?;
        let mut intern = |name: &[u8]| self.names.intern(self.database, self.meta, name, day);
        let tenant = intern(ended.tenant)?;
        for &(resource, work) in ended.work.iter().filter(|(_, work)| *work > 0.0) {
            change.add_finished((quarter, scheduler, tenant, intern(resource)?), work);
        }
        Ok(())
    }
}

fn open<'d>(
    days: &'d mut BTreeMap<u32, DayChange>,
    database: &Connection,
    meta: &mut Meta,
    day: u32,
) -> Result<&'d mut DayChange> {
    Ok(match days.entry(day) {
        Entry::Occupied(open) => open.into_mut(),
        Entry::Vacant(place) => place.insert(DayChange::open(database, meta, day)?),
    })
}
