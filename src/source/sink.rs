//! Where a source puts its events, and what it must remember with them.

use std::fmt::Display;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use prometheus::IntCounter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::stored::{self, StateError, Stored};
use crate::event::{Batch, Event, TotalsDelta};
use crate::ingest::{Ingest, NotCounted, Receipt, Reservation, Submission};
use crate::key;
use crate::state::Lane;
use crate::telemetry::SourceMetrics;
use crate::time::Now;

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
        serde_json::from_str(crate::encoding::without_bom(json))
            .map_err(|error| Unreadable::json(&error))
    }
}

impl Update {
    /// An event with an `id` counts once, however often it is pushed within a day.
    pub fn push(&mut self, event: &Event<'_>) {
        self.batch.push(event);
    }

    pub fn push_totals(&mut self, delta: &TotalsDelta<'_>) {
        self.batch.push_totals(delta);
    }

    pub fn put<T: Stored>(&mut self, key: &[u8], value: &T) {
        self.memos.push(([&self.prefix, key].concat(), Some(stored::to_bytes(value))));
    }

    pub fn remove(&mut self, key: &[u8]) {
        self.memos.push(([&self.prefix, key].concat(), None));
    }

    pub fn remember(&mut self, key: &[u8], value: &impl Serialize) {
        self.memos.push(([&self.prefix, key].concat(), postcard::to_extend(value, vec![1]).ok()));
    }

    pub fn forget(&mut self, key: &[u8]) {
        self.remove(key);
    }

    /// Keeps a post's share of the memory budget until the update is stored.
    pub fn hold(&mut self, reservation: Reservation) {
        self.reservation = Some(reservation);
    }

    pub fn is_empty(&self) -> bool {
        self.batch.events().is_empty() && self.batch.rejected == 0 && self.memos.is_empty()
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

    pub fn now(&self) -> Now {
        self.ingest.clock.now()
    }

    /// Sees only what is stored.
    pub fn get<T: Stored>(&self, key: &[u8]) -> Result<Option<T>, StateError> {
        let key = [&self.prefix(), key].concat();
        self.ingest.state.read().memos.get(&key[..]).map(|it| stored::from_bytes(it)).transpose()
    }

    /// The values whose keys start with `start`, in the order of their keys, each with the rest of
    /// its key.
    pub fn scan<T: Stored>(
        &self,
        start: &[u8],
    ) -> impl Iterator<Item = Result<(Vec<u8>, T), StateError>> {
        self.scan_with(start, |rest, value| Ok((rest, stored::from_bytes(value)?)))
    }

    pub fn recall<T: DeserializeOwned>(&self, key: &[u8]) -> Option<T> {
        let key = [&self.prefix(), key].concat();
        postcard::from_bytes(&self.ingest.state.read().memos.get(&key[..])?[1..]).ok()
    }

    pub fn recall_all<T: DeserializeOwned>(
        &self,
        start: &[u8],
    ) -> impl Iterator<Item = (Vec<u8>, T)> {
        self.scan_with(start, |rest, value| Some((rest, postcard::from_bytes(&value[1..]).ok()?)))
            .flatten()
    }

    /// Takes the lock for one value at a time.
    fn scan_with<T>(
        &self,
        start: &[u8],
        read: impl Fn(Vec<u8>, &[u8]) -> T,
    ) -> impl Iterator<Item = T> {
        let start = [&self.prefix(), start].concat();
        let mut from = Bound::Included(start.clone());
        std::iter::from_fn(move || {
            let state = self.ingest.state.read();
            let range = (from.as_ref().map(Vec::as_slice), Bound::Unbounded);
            let (key, value) = state.memos.range::<[u8], _>(range).next()?;
            let rest = key.strip_prefix(&start[..])?.to_vec();
            from = Bound::Excluded(key.to_vec());
            Some(read(rest, value))
        })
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
        let now = self.now().steady.seconds();
        if self.last_warning.swap(now, Relaxed) != now {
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
        let limits = config.table_limits();
        let keeper =
            crate::ingest::Keeper::open(folder.path(), limits, 1000, &config.buckets, telemetry);
        let (ingest, committer) = Ingest::start(keeper.unwrap());
        tokio::spawn(committer);
        (Sink::new(&ingest, "test"), folder)
    }
}
