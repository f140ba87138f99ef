//! Where a source puts its events, and what it must remember with them.

use std::fmt::Display;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use prometheus::IntCounter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::event::{Batch, Event, Growth};
use crate::ingest::{Ingest, NotCounted, Receipt, Reservation, Submission};
use crate::key;
use crate::state::Lane;
use crate::telemetry::SourceMetrics;
use crate::time::Time;

pub struct Sink {
    pub(super) ingest: Ingest,
    metrics: Arc<SourceMetrics>,
    dropped: IntCounter,
    /// When a drop was last logged, in Unix seconds.
    last_warning: AtomicU32,
}

/// Events, and the memos that go with them. All of it is stored, or none.
pub struct Update {
    batch: Batch,
    prefix: Vec<u8>,
    memos: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    reservation: Option<Reservation>,
}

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
        serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| Unreadable::json(&error))
    }
}

impl Update {
    /// An event with an `id` counts once, however often it is pushed within a day.
    pub fn push(&mut self, event: &Event<'_>) {
        self.batch.push(event);
    }

    pub fn push_growth(&mut self, growth: &Growth<'_>) {
        self.batch.push_growth(growth);
    }

    /// The value is stored in postcard's format, so its type is part of the stored format.
    pub fn remember(&mut self, key: &[u8], value: &impl Serialize) {
        self.memos.push(([&self.prefix, key].concat(), postcard::to_stdvec(value).ok()));
    }

    pub fn forget(&mut self, key: &[u8]) {
        self.memos.push(([&self.prefix, key].concat(), None));
    }

    /// Keeps a post's share of the memory budget until the update is stored.
    pub fn hold(&mut self, reservation: Reservation) {
        self.reservation = Some(reservation);
    }

    pub fn is_empty(&self) -> bool {
        self.batch.records().is_empty() && self.batch.rejected == 0 && self.memos.is_empty()
    }
}

impl Sink {
    /// The name is the `source` label, and keeps this source's memos apart from the others'.
    pub fn new(ingest: &Ingest, name: &str) -> Sink {
        Sink {
            ingest: ingest.clone(),
            metrics: ingest.source_metrics(name),
            dropped: ingest.telemetry.dropped_documents.with_label_values(&[name]),
            last_warning: AtomicU32::new(0),
        }
    }

    pub fn name(&self) -> &str {
        &self.metrics.name
    }

    fn prefix(&self) -> Vec<u8> {
        key::join([self.name(), ""])
    }

    pub fn update(&self) -> Update {
        let (batch, prefix) = (self.ingest.batch(), self.prefix());
        Update { batch, prefix, memos: Vec::new(), reservation: None }
    }

    /// Returns once the update is on disk, and its memos can be recalled.
    pub async fn store(&self, update: Update) -> Result<Receipt, NotCounted> {
        if let Some(rejection) = update.batch.errors.first() {
            self.warn("an event was invalid and is skipped", &rejection.message);
        }
        let submission = Submission::new(update.batch, self.metrics.clone(), Lane::SourceIds);
        let Update { memos, reservation, .. } = update;
        self.ingest.submit(Submission { memos, reservation, ..submission }).await
    }

    pub fn recall<T: DeserializeOwned>(&self, key: &[u8]) -> Option<T> {
        let key = [&self.prefix(), key].concat();
        postcard::from_bytes(self.ingest.state.read().memos.get(&key[..])?).ok()
    }

    /// The memos whose keys start with `start`, in the order of their keys, each with the rest of
    /// its key. It takes the lock for one at a time.
    pub fn recall_all<T: DeserializeOwned>(
        &self,
        start: &[u8],
    ) -> impl Iterator<Item = (Vec<u8>, T)> {
        let start = [&self.prefix(), start].concat();
        let mut from = Bound::Included(start.clone());
        let memos = std::iter::from_fn(move || {
            let state = self.ingest.state.read();
            let range = (from.as_ref().map(Vec::as_slice), Bound::Unbounded);
            let (key, value) = state.memos.range::<[u8], _>(range).next()?;
            let rest = key.strip_prefix(&start[..])?.to_vec();
            from = Bound::Excluded(key.to_vec());
            Some(postcard::from_bytes(value).ok().map(|value| (rest, value)))
        });
        memos.flatten()
    }

    /// Counts a document that cannot be read. `why` must quote nothing of it: it may hold secrets.
    pub fn drop_document(&self, why: impl Display) {
        self.dropped.inc();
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

    /// At most one line a second.
    fn warn(&self, message: &str, why: impl Display) {
        let now = Time::now().seconds();
        if self.last_warning.swap(now, Relaxed) != now {
            tracing::warn!(source = self.name(), why = why.to_string(), "{message}");
        }
    }
}
