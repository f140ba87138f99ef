//! Every job of a window: what the history has of it, joined with what the series know.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::{Filter, NO_NAME, Party, Side, filed_tenant, listed_tenant};
use super::groups::{Groups, MOST_GROUPS, join, split};
use super::paging::Score;
use super::standing::Standing;
use super::work::{Amounts, LostResources};
use super::{Context, Loss, Pending, Query, Result, Sort, Status};
use crate::history::{Dimension, NameId, Pack, Window};
use crate::key;
use crate::time::Time;

/// The levels that are read under one hold of the lock.
const LEVELS_AT_A_TIME: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JobName {
    /// Empty if the events gave none.
    pub scheduler: String,
    /// Empty if the events gave none.
    pub tenant: String,
    /// `(unknown)` stands for unnamed preemptors, and `(other)` for jobs past the series limit.
    pub job: String,
}

impl<Name: Into<String>> From<[Name; 3]> for JobName {
    fn from(names: [Name; 3]) -> JobName {
        let [scheduler, tenant, job] = names.map(Into::into);
        JobName { scheduler, tenant, job }
    }
}

/// A job's losses in the period, and how its placement stands now.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobTotals {
    #[serde(flatten)]
    pub name: JobName,
    /// The earliest and the latest of the events in its figures.
    pub since: Timestamp,
    pub updated: Timestamp,
    /// What it lost to preemption.
    pub lost: Loss,
    /// Those of its lost tasks that came with no resources or no time, and so add no work.
    pub uncosted_tasks: u64,
    /// What other tasks lost to make room for it.
    pub caused: Loss,
    /// Decisions to preempt for it.
    pub decisions: u64,
    /// Offers turned down for it in the scheduling phase, for as long as it has had series. Null
    /// if that is not known: its series have expired, or the series limit had no room for them.
    pub vetoes: Option<u64>,
    pub status: Status,
    /// Whether it is `placed`, but has lost a task since its last placement.
    #[serde(default)]
    pub preempted_since_placed: bool,
    /// Null if nothing of it is known to wait now.
    pub pending: Option<Pending>,
}

/// A job's sums from the history.
#[derive(Clone, Copy)]
pub(super) struct Sums {
    pub lost: Loss,
    pub caused: Loss,
    uncosted_tasks: u64,
    decisions: u64,
    first: Time,
    last: Time,
    last_lost: Time,
}

impl Default for Sums {
    fn default() -> Sums {
        let (lost, caused, uncosted_tasks, decisions, last, last_lost) = Default::default();
        Sums { lost, caused, uncosted_tasks, decisions, first: Time(u64::MAX), last, last_lost }
    }
}

impl Sums {
    /// Adds a victim that the job was on one side of.
    #[inline]
    pub fn add(&mut self, side: Side, pack: &Pack<'_>, index: usize, loss: Loss) {
        let time = pack.time(index);
        (self.first, self.last) = (self.first.min(time), self.last.max(time));
        match side {
            Side::Victim => {
                self.lost += loss;
                self.last_lost = self.last_lost.max(time);
                self.uncosted_tasks =
                    self.uncosted_tasks.saturating_add(pack.uncosted_tasks(index));
            }
            Side::Preemptor => {
                self.caused += loss;
                self.decisions = self.decisions.saturating_add(pack.decisions(index));
            }
        }
    }

    /// Only when it was seen, for a job that has nothing in the window.
    pub fn without_losses(self) -> Sums {
        Sums { first: self.first, last: self.last, ..Sums::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.first > self.last
    }
}

/// [`JobTotals`] in the making. It owns no text, so a job that is not listed costs no look-up.
#[derive(Clone, Copy)]
pub(super) struct Figures {
    pub sums: Sums,
    pub standing: Option<Standing>,
}

impl Figures {
    pub fn status(&self) -> Status {
        self.standing.map_or(Status::Unknown, |standing| standing.status)
    }

    pub fn wait(&self) -> Option<(u64, Time)> {
        self.standing?.wait
    }

    pub fn score(&self, sort: Sort) -> Score {
        let Sums { lost, caused, .. } = self.sums;
        match sort {
            Sort::Lost => lost.score(),
            Sort::Caused => caused.score(),
            Sort::PreemptedTasks => (lost.tasks as f64, lost.work),
            Sort::Vetoes => (self.standing.map_or(0.0, |standing| standing.vetoes as f64), 0.0),
            // Not by the wait's length, which would grow between one page and the next.
            Sort::Waiting => self
                .wait()
                .map_or((0.0, 0.0), |(tasks, since)| (1e15 - since.0 as f64, tasks as f64)),
        }
    }

    pub fn named(&self, context: &Context<'_>, names: [String; 3]) -> JobTotals {
        let Figures { sums, standing } = *self;
        let since = standing.map_or(sums.first, |it| it.since.min(sums.first));
        let updated = standing.map_or(sums.last, |it| it.updated.max(sums.last));
        JobTotals {
            pending: self
                .wait()
                .and_then(|_| Pending::of(context, names.each_ref().map(|it| &**it))),
            name: names.into(),
            since: since.min(updated).timestamp(),
            updated: updated.timestamp(),
            lost: sums.lost,
            uncosted_tasks: sums.uncosted_tasks,
            caused: sums.caused,
            decisions: sums.decisions,
            vetoes: standing.filter(|it| !it.has_folded).map(|it| it.vetoes),
            status: self.status(),
            preempted_since_placed: standing
                .is_some_and(|it| it.was_preempted_since_placed(sums.last_lost)),
        }
    }
}

/// A job's scheduler, tenant and name, which are looked up only when they are needed.
#[derive(Clone, Copy)]
pub(super) enum Who<'c> {
    Filed(u128),
    /// The key of its series.
    Counted(&'c [u8]),
}

impl Who<'_> {
    pub fn names(self, context: &Context<'_>) -> Result<[String; 3]> {
        match self {
            Who::Filed(key) => {
                let [scheduler, tenant, job] = split(key).map(|name| context.history.name(name));
                let (scheduler, tenant, job) = (scheduler?, tenant?, job?);
                Ok([&scheduler, listed_tenant(&tenant, &job), &job].map(str::to_owned))
            }
            Who::Counted(key) => Ok(key::names(key).map(str::to_owned)),
        }
    }
}

/// Takes the jobs that have series, then those that wait, and then goes through the history.
pub(super) struct Census<'c> {
    context: &'c Context<'c>,
    query: &'c Query,
    searcher: Option<Regex>,
    counted: Vec<(Vec<u8>, Standing)>,
}

impl<'c> Census<'c> {
    pub fn new(context: &'c Context<'c>, query: &'c Query) -> Census<'c> {
        Census { context, query, searcher: query.searcher(), counted: Vec::new() }
    }

    pub fn wants(&self, names @ [scheduler, tenant, job]: [&str; 3]) -> bool {
        (self.query.matches_job(names)
            || self.query.matches_job([scheduler, filed_tenant(tenant, job), job]))
            && self.searcher.as_ref().is_none_or(|it| it.is_match(&format!("{tenant}/{job}")))
    }

    pub fn add(&mut self, names: [&str; 3], standing: Standing) {
        let mut key = Vec::with_capacity(names.iter().map(|name| name.len() + 1).sum());
        key::push(&mut key, names);
        self.counted.push((key, standing));
    }

    /// Call it once the jobs that have series are added.
    pub fn add_levels(&mut self) {
        for jobs in self.counted.chunks_mut(LEVELS_AT_A_TIME) {
            let pending = &self.context.state.read().pending;
            for (key, standing) in jobs {
                pending.of_job(key::names(key)).into_iter().for_each(|it| standing.add_level(it));
            }
        }
        let known = HashSet::from_iter(self.counted.iter().map(|(key, _)| key.as_slice()));
        let (mut others, mut last) = (Vec::new(), None::<Vec<u8>>);
        loop {
            let state = self.context.state.read();
            let levels =
                Vec::from_iter(state.pending.waiting_after(last.as_deref()).take(LEVELS_AT_A_TIME));
            let new = levels.iter().filter(|it| !known.contains(it.key) && self.wants(it.names()));
            others
                .extend(new.map(|level| (level.key.to_vec(), Standing::of_level(*level, &state))));
            let Some(level) = levels.last() else { break };
            last = Some(level.key.to_vec());
        }
        self.counted.append(&mut others);
    }

    /// The jobs that have series or that wait, whatever the window.
    pub fn present(&self) -> impl Iterator<Item = ([&str; 3], &Standing)> {
        self.counted.iter().map(|(key, standing)| (key::names(key), standing))
    }

    /// Gives all the jobs to `visit`, in parts if they do not fit in memory. Returns the resources
    /// in which they lost or destroyed work.
    pub fn take(
        &self,
        resource: &str,
        mut visit: impl FnMut(&mut dyn Iterator<Item = (Who<'_>, Figures)>) -> Result<()>,
    ) -> Result<LostResources> {
        let (context, query) = (self.context, self.query);
        let window = context.window(query)?;
        let mut picker = Picker::new(context, query, self.searcher.as_ref())?;
        let (filter, mut amounts) = (Filter::new(context, query)?, Amounts::of(context, resource)?);
        let (mut resources, mut picked) = (LostResources::default(), Vec::new());
        let add = |jobs: &mut Groups<Sums>, pack: &Pack<'_>, indexes: &mut Vec<usize>| {
            filter.thin_out(pack, indexes);
            let amounts = amounts.read(pack);
            picked.clear();
            for &index in &*indexes {
                let scheduler = pack.name(Dimension::Scheduler, index);
                let (loss, mut is_picked) = (Loss::of(pack, index, amounts), false);
                for side in Side::BOTH {
                    let names @ [tenant, job] = side.names(pack, index);
                    if picker.picks(names)? {
                        is_picked = true;
                        if let Some(sums) = jobs.of(join([scheduler, tenant, job])) {
                            sums.add(side, pack, index, loss);
                        }
                    }
                }
                picked.extend(is_picked.then_some(index));
            }
            resources.note(pack, &picked);
            Ok(())
        };

        let (positions, mut is_filed) = (self.positions()?, vec![false; self.counted.len()]);
        context.grouping(window).sum(add, |jobs| {
            for position in jobs.sums.iter().filter_map(|(key, _)| positions.get(key)) {
                is_filed[*position] = true;
            }
            let filed = jobs.sums.iter().map(|(key, sums)| match positions.get(key) {
                Some(position) => self.entry(*position, *sums),
                None => (Who::Filed(*key), Figures { sums: *sums, standing: None }),
            });
            let rest = (0..self.counted.len()).filter(|position| {
                jobs.is_last && !is_filed[*position] && self.is_active(*position, window)
            });
            visit(&mut filed.chain(rest.map(|position| self.entry(position, Sums::default()))))
        })?;
        Ok(resources)
    }

    fn is_active(&self, position: usize, window: Window) -> bool {
        let standing = &self.counted[position].1;
        // What waits is the present, whatever the window.
        self.query.pending == Some(true) && standing.wait.is_some()
            || standing.is_active_in(window, self.context.now)
    }

    fn entry(&self, position: usize, sums: Sums) -> (Who<'_>, Figures) {
        let (key, standing) = &self.counted[position];
        (Who::Counted(key), Figures { sums, standing: Some(*standing) })
    }

    /// Where each job that has series is in `counted`, by its key in the history.
    fn positions(&self) -> Result<HashMap<u128, usize>> {
        let (mut positions, mut known) = (HashMap::default(), HashMap::<&str, NameId>::default());
        for (position, (key, _)) in self.counted.iter().enumerate() {
            let [scheduler, tenant, job] = key::names(key);
            let mut numbers = [NO_NAME; 3];
            for (number, name) in
                numbers.iter_mut().zip([scheduler, filed_tenant(tenant, job), job])
            {
                *number = match known.get(name) {
                    Some(number) => *number,
                    None => *known.entry(name).or_insert(self.context.number_of(name)?),
                };
                if *number == NO_NAME {
                    break;
                }
            }
            positions.insert(join(numbers), position);
        }
        Ok(positions)
    }
}

/// Tells whether a tenant and a job of the history are among those that the query asks for.
struct Picker<'c> {
    context: &'c Context<'c>,
    party: Party,
    searcher: Option<&'c Regex>,
    searched: HashMap<[NameId; 2], bool>,
}

impl<'c> Picker<'c> {
    fn new(context: &'c Context<'c>, query: &Query, searcher: Option<&'c Regex>) -> Result<Self> {
        let party = Party::new(context, query)?;
        Ok(Picker { context, party, searcher, searched: HashMap::default() })
    }

    #[inline]
    fn picks(&mut self, names: [NameId; 2]) -> Result<bool> {
        match self.searcher {
            _ if !self.party.is(names) => Ok(false),
            None => Ok(true),
            Some(searcher) => self.finds(searcher, names),
        }
    }

    fn finds(&mut self, searcher: &Regex, names: [NameId; 2]) -> Result<bool> {
        if let Some(is_found) = self.searched.get(&names) {
            return Ok(*is_found);
        }
        if self.searched.len() >= MOST_GROUPS {
            self.searched.clear();
        }
        let [tenant, job] = names.map(|name| self.context.history.name(name));
        let is_found = searcher.is_match(&format!("{}/{}", tenant?, job?));
        self.searched.insert(names, is_found);
        Ok(is_found)
    }
}
