//! What waits in a scheduler, and the `pending` levels that follow from it.
//!
//! Several waits can belong to one job, such as a job's tasks or a periodic job's runs. They are
//! stored with the counts, and indexed here. After an update that could not be stored, this index
//! is ahead of the store, and must be loaded again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Sink, StateError, Stored, Update};
use crate::event::{Event, MAX_COUNT, Type};
use crate::key;
use crate::time::Time;

const KEY_PREFIX: &[u8] = b"waiting:";
/// Waits past this many are left out, which makes levels too low.
const MAX_WAITS: usize = 100_000;

/// The scheduler, the tenant and the job's name, as events have them.
pub type Job = [String; 3];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub tasks: u32,
    pub since: Time,
    /// One of our own words, or empty.
    pub reason: String,
}

impl Stored for Wait {}

#[derive(Default)]
pub struct Waiting {
    /// Each job's waits, by the source's own ids for them.
    jobs: BTreeMap<Job, BTreeMap<String, Wait>>,
    count: usize,
    changed: BTreeSet<Job>,
    expired_until: Time,
}

impl Waiting {
    pub fn load(sink: &Sink) -> Result<Waiting, StateError> {
        let mut waiting = Waiting::default();
        for entry in sink.scan(KEY_PREFIX) {
            let (names, wait) = entry?;
            let mut names = key::split(&names).map(|name| key::text(name).to_owned());
            let mut next = || names.next().unwrap_or_default();
            waiting.jobs.entry([next(), next(), next()]).or_default().insert(next(), wait);
            waiting.count += 1;
        }
        waiting.changed.extend(waiting.jobs.keys().cloned());
        Ok(waiting)
    }

    pub fn get(&self, job: &Job, id: &str) -> Option<&Wait> {
        self.jobs.get(job)?.get(id)
    }

    /// `None` ends the wait, and so does one of no tasks.
    pub fn set(&mut self, update: &mut Update, job: &Job, id: &str, wait: Option<Wait>) {
        let (before, wait) = (self.get(job, id), wait.filter(|wait| wait.tasks > 0));
        if before == wait.as_ref() || before.is_none() && self.count >= MAX_WAITS {
            return;
        }
        let key = [KEY_PREFIX, &key::join([&*job[0], &job[1], &job[2], id])].concat();
        let waits = self.jobs.entry(job.clone()).or_default();
        self.count -= usize::from(waits.remove(id).is_some());
        match wait {
            Some(wait) => {
                update.put(&key, &wait);
                waits.insert(id.to_owned(), wait);
                self.count += 1;
            }
            None => update.remove(&key),
        }
        self.changed.insert(job.clone());
    }

    /// Ends every wait that `goes_on` does not pick.
    pub fn retain(&mut self, update: &mut Update, goes_on: impl Fn(&Job, &str, &Wait) -> bool) {
        let all = self.jobs.iter().flat_map(|(job, waits)| waits.iter().map(move |it| (job, it)));
        let over = all.filter(|(job, (id, wait))| !goes_on(job, id, wait));
        for (job, id) in Vec::from_iter(over.map(|(job, (id, _))| (job.clone(), id.clone()))) {
            self.set(update, &job, &id, None);
        }
    }

    /// Ends the waits that began before `cutoff`. It reads them all, so it does nothing until the
    /// cutoff has moved by a minute.
    pub fn expire(&mut self, update: &mut Update, cutoff: Time) {
        if cutoff.since(self.expired_until) >= Duration::from_mins(1) {
            self.expired_until = cutoff;
            self.retain(update, |_, _, wait| wait.since >= cutoff);
        }
    }

    /// Pushes the levels that have changed. After a load that is all of them, since they may have
    /// expired while the source was not being read.
    ///
    /// A level has no time of its own, since it is what waits as of now.
    pub fn push_levels(&mut self, update: &mut Update) {
        for job in std::mem::take(&mut self.changed) {
            let waits = self.jobs.get(&job).into_iter().flat_map(BTreeMap::values);
            let oldest = waits.clone().min_by_key(|wait| wait.since);
            let [scheduler, tenant, name] = job.each_ref().map(|name| name.as_str().into());
            update.push(&Event {
                scheduler,
                tenant,
                job: name,
                tasks: Some(
                    waits.fold(0.0, |sum, wait| sum + f64::from(wait.tasks)).min(MAX_COUNT),
                ),
                since: oldest.map(|wait| wait.since),
                reason: oldest.map_or("", |wait| &wait.reason).into(),
                ..Event::new(Type::Pending)
            });
            if oldest.is_none() {
                self.jobs.remove(&job);
            }
        }
    }
}
