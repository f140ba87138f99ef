//! How the exporter and its sources are. The parts that do the work write it here, and the
//! metrics, the readiness probe and the page all read it from here.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::time::{Clock, Time};

pub struct Health {
    clock: Clock,
    pub store: Condition,
    /// Whether events can be filed in the history.
    pub history: Condition,
    /// Damage that a report has found. It stays until the next start.
    pub history_damage: Condition,
    /// Fails while posts are refused because too much waits to be filed.
    pub backlog: Condition,
    /// That of the last SIGHUP.
    pub reload: Condition,
    sources: Mutex<BTreeMap<String, Arc<SourceHealth>>>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub message: String,
    pub at: Timestamp,
}

impl Failure {
    fn new(message: impl Display, clock: &Clock) -> Failure {
        Failure { message: message.to_string(), at: clock.now().wall.timestamp() }
    }
}

/// Whether one part works, and if not, why.
pub struct Condition {
    clock: Clock,
    failure: Mutex<Option<Failure>>,
}

impl Condition {
    fn new(clock: &Clock) -> Condition {
        Condition { clock: clock.clone(), failure: Mutex::default() }
    }

    pub fn failure(&self) -> Option<Failure> {
        self.failure.lock().clone()
    }

    pub fn is_ok(&self) -> bool {
        self.failure.lock().is_none()
    }

    /// Returns whether it worked until now.
    pub fn fail(&self, why: impl Display) -> bool {
        self.failure.lock().replace(Failure::new(why, &self.clock)).is_none()
    }

    /// Returns whether it was failing until now.
    pub fn recover(&self) -> bool {
        self.failure.lock().take().is_some()
    }
}

impl Health {
    pub fn new(clock: &Clock) -> Health {
        let [store, history, history_damage, backlog, reload] =
            [(); 5].map(|()| Condition::new(clock));
        let (clock, sources) = (clock.clone(), Mutex::default());
        Health { clock, store, history, history_damage, backlog, reload, sources }
    }

    /// Why reports may fail, if they may.
    pub fn history_failure(&self) -> Option<Failure> {
        self.history_damage.failure().or_else(|| self.history.failure())
    }

    /// Why posts are being refused, if they are.
    pub fn why_not_ready(&self) -> Option<&'static str> {
        let store = (!self.store.is_ok()).then_some("the store cannot write");
        store.or((!self.backlog.is_ok()).then_some("too many events wait for the history"))
    }

    /// Registers the source, unless it is known. `last_event` is from before this run.
    pub fn source(&self, name: &str, last_event: Option<Time>) -> Arc<SourceHealth> {
        let new = || {
            let last_event = last_event.map(Time::timestamp);
            let status =
                SourceStatus { name: name.to_owned(), last_event, ..SourceStatus::default() };
            Arc::new(SourceHealth {
                name: name.to_owned(),
                clock: self.clock.clone(),
                status: Mutex::new(status),
                gaps: Mutex::default(),
                errors_when_last_up: Mutex::default(),
            })
        };
        self.sources.lock().entry(name.to_owned()).or_insert_with(new).clone()
    }

    /// In the order of their names.
    pub fn sources(&self) -> Vec<Arc<SourceHealth>> {
        self.sources.lock().values().cloned().collect()
    }
}

/// The counts start again with the process.
#[derive(Clone, Debug, Default)]
pub struct SourceStatus {
    pub name: String,
    /// Where it is read from, with no secret in it.
    pub address: Option<String>,
    /// `None` for one that posts to us.
    pub is_up: Option<bool>,
    /// A route that nothing has ever posted to, which no alert should take for a silent source.
    pub is_unused: bool,
    pub last_event: Option<Timestamp>,
    /// It stays after the source has recovered.
    pub last_error: Option<Failure>,
    /// Why some figures are too low, by the thing that cannot be read.
    pub shortfalls: BTreeMap<&'static str, Option<String>>,
    pub accepted: u64,
    pub duplicates: u64,
    pub rejected: u64,
    /// `None` for the API, which refuses what it cannot read.
    pub dropped_documents: Option<u64>,
    pub errors: u64,
    pub gaps: u64,
}

pub struct SourceHealth {
    name: String,
    clock: Clock,
    status: Mutex<SourceStatus>,
    /// The reasons of the gaps that the history does not have yet.
    gaps: Mutex<Vec<String>>,
    errors_when_last_up: Mutex<Option<u64>>,
}

impl SourceHealth {
    /// The `source` label.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn status(&self) -> SourceStatus {
        self.status.lock().clone()
    }

    pub fn update<T>(&self, update: impl FnOnce(&mut SourceStatus) -> T) -> T {
        update(&mut self.status.lock())
    }

    /// False for one that posts to us.
    pub fn is_up(&self) -> bool {
        self.update(|status| status.is_up == Some(true))
    }

    /// Call it once the scheduler has really answered.
    pub fn reading(&self) {
        if self.update(|status| status.is_up.replace(true)) != Some(true) {
            tracing::info!(source = self.name, "the source is being read");
        }
    }

    /// Notes why the source could not be read, or why its post was refused.
    pub fn note_error(&self, why: impl Display) {
        let failure = Failure::new(why, &self.clock);
        self.update(|status| status.last_error = Some(failure));
    }

    /// Says that something may have happened unseen.
    pub fn gap(&self, why: &str) {
        self.update(|status| status.gaps += 1);
        self.gaps.lock().push(why.to_owned());
        tracing::warn!(source = self.name, why, "the source may have missed something");
    }

    pub fn unstored_gaps(&self) -> Vec<String> {
        self.gaps.lock().clone()
    }

    /// Takes the first so many gaps as stored.
    pub fn clear_gaps(&self, count: usize) {
        self.gaps.lock().drain(..count);
    }

    /// Whether it has been read without a break since this was last asked. Just after a break, it
    /// may not have found its gap yet.
    pub fn has_stayed_up(&self) -> bool {
        let errors_if_up =
            self.update(|status| (status.is_up == Some(true)).then_some(status.errors));
        let before = std::mem::replace(&mut *self.errors_when_last_up.lock(), errors_if_up);
        errors_if_up.is_some() && errors_if_up == before
    }

    /// Says why figures are too low for want of `what`, or with `None` that they no longer are.
    pub fn set_shortfall(&self, what: &'static str, why: Option<String>) {
        let before = self.update(|status| status.shortfalls.insert(what, why.clone())).flatten();
        match why {
            _ if why == before => {}
            Some(why) => tracing::warn!(source = self.name, what, why, "some figures are too low"),
            None => tracing::info!(source = self.name, what, "the figures are whole again"),
        }
    }
}
