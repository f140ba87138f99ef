//! Where a source puts its events, and what it must remember with them.

use std::fmt::Display;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde::Deserialize;

use super::stored::{self, StateError, Stored};
use crate::event::{Admission, Event, TotalsDelta};
use crate::health::SourceHealth;
use crate::ingest::{Ingest, NotCounted, Readers, Receipt, Reservation, Submission};
use crate::state::{self, DedupScope, SourceChange};
use crate::time::{Clock, Now};

pub struct Sink {
    ingest: Ingest,
    state: state::Reader,
    clock: Clock,
    health: Arc<SourceHealth>,
    /// When a drop was last logged, in seconds on the steady clock.
    last_warning: AtomicU32,
}

/// Events, and the changes to the source's state that go with them. All of it is stored, or none.
pub struct Update(Submission);

/// Why a document is dropped, in words that quote nothing of it: it may hold secrets.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

impl Unreadable {
    pub fn json(error: &serde_json::Error) -> Unreadable {
        let problem =
            if error.is_data() { "an unexpected or missing value" } else { "broken JSON" };
        Unreadable(format!("{problem} at line {} column {}", error.line(), error.column()))
    }

    /// Parses JSON, with or without a byte-order mark.
    pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Unreadable> {
        serde_json::from_str(crate::encoding::without_bom(json))
            .map_err(|error| Unreadable::json(&error))
    }
}

impl Update {
    /// An event with an `id` counts once, however often it is pushed within a day.
    pub fn push(&mut self, event: &Event<'_>) {
        self.0.batch.push(event);
    }

    pub fn push_totals(&mut self, delta: &TotalsDelta<'_>) {
        self.0.batch.push_totals(delta);
    }

    pub fn put<T: Stored>(&mut self, key: &[u8], value: &T) {
        self.set(key, Some(&stored::to_bytes(value)));
    }

    pub fn remove(&mut self, key: &[u8]) {
        self.set(key, None);
    }

    fn set(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.0.changes.push(SourceChange::Value { source: self.0.source.name(), key, value });
    }

    /// Keeps a post's share of the memory budget until the update is stored.
    pub fn hold(&mut self, reservation: Reservation) {
        self.0.reservation = Some(reservation);
    }

    pub fn is_empty(&self) -> bool {
        let Submission { batch, changes, .. } = &self.0;
        batch.events().is_empty() && batch.rejected == 0 && changes.is_empty()
    }
}

impl Sink {
    /// The name is the `source` label, and keeps this source's state apart from the others'.
    pub fn new(ingest: &Ingest, readers: &Readers, name: &str) -> Sink {
        let health = readers.source(name);
        health.update(|status| status.dropped_documents = Some(0));
        Sink {
            ingest: ingest.clone(),
            state: readers.state.clone(),
            clock: readers.clock.clone(),
            health,
            last_warning: AtomicU32::new(0),
        }
    }

    pub fn name(&self) -> &str {
        self.health.name()
    }

    pub fn health(&self) -> &SourceHealth {
        &self.health
    }

    pub fn now(&self) -> Now {
        self.clock.now()
    }

    pub fn update(&self) -> Update {
        Update(Submission::new(
            self.ingest.batch(Admission::default()),
            self.health.clone(),
            DedupScope::SourceIds,
        ))
    }

    /// Returns once the update is on disk, and its values can be read.
    pub async fn store(&self, update: Update) -> Result<Receipt, NotCounted> {
        if let Some(rejection) = update.0.batch.errors.first() {
            self.warn("an event was invalid and is skipped", &rejection.message);
        }
        self.ingest.submit(update.0).await
    }

    /// Sees only what is stored.
    pub fn get<T: Stored>(&self, key: &[u8]) -> Result<Option<T>, StateError> {
        self.state.read().sources.get(self.name(), key).map(stored::from_bytes).transpose()
    }

    /// The values whose keys start with `start`, in the order of their keys, each with the rest of
    /// its key.
    pub fn scan<T: Stored>(
        &self,
        start: &[u8],
    ) -> impl Iterator<Item = Result<(Vec<u8>, T), StateError>> {
        let start = start.to_vec();
        let mut from = Bound::Included(start.clone());
        // It takes the lock for one value at a time.
        std::iter::from_fn(move || {
            let state = self.state.read();
            let (key, value) = state.sources.next(self.name(), from.as_ref().map(Vec::as_slice))?;
            let rest = key.strip_prefix(&start[..])?.to_vec();
            from = Bound::Excluded(key.to_vec());
            Some(stored::from_bytes(value).map(|value| (rest, value)))
        })
    }

    /// Counts a document that cannot be read. `why` must quote nothing of it: it may hold secrets.
    pub fn drop_document(&self, why: impl Display) {
        self.health.update(|status| *status.dropped_documents.get_or_insert(0) += 1);
        self.warn("a document cannot be read and is skipped", why);
    }

    /// Parses a document, or counts it as dropped.
    pub fn read<'a, T: Deserialize<'a>>(&self, json: &'a str) -> Option<T> {
        serde_json::from_str(json).inspect_err(|error| self.drop_json(error)).ok()
    }

    /// Counts a document that a parser refused, whose own words would quote it.
    pub fn drop_json(&self, error: &serde_json::Error) {
        self.drop_document(Unreadable::json(error));
    }

    /// Logs at most one line a second, and keeps it as the source's last error.
    pub(super) fn warn(&self, message: &str, why: impl Display) {
        let now = self.now().steady.seconds();
        if self.last_warning.swap(now, Relaxed) != now {
            self.health.note_error(format_args!("{message}: {why}"));
            tracing::warn!(source = self.name(), why = why.to_string(), "{message}");
        }
    }
}

#[cfg(test)]
impl Sink {
    /// A sink on a new store, which lasts as long as the folder. It needs a tokio runtime.
    pub fn for_test() -> (Sink, tempfile::TempDir) {
        let (folder, config) = (tempfile::tempdir().unwrap(), crate::config::Config::default());
        let telemetry = Arc::new(crate::telemetry::Telemetry::new().unwrap());
        let (settings, retention) = (config.state_settings(), config.history.retention.0);
        let storage =
            crate::ingest::Storage::open(folder.path(), &settings, retention, telemetry).unwrap();
        let readers = storage.readers.clone();
        let (ingest, committing) = Ingest::start(storage);
        tokio::spawn(committing);
        (Sink::new(&ingest, &readers, "test"), folder)
    }
}
