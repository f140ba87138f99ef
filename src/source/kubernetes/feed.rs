//! Lists and watches one collection, and passes on what it finds, in order.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use hyper::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::api::{self, Api, Expired, Refused, Status};
use super::collection::Collection;
use super::objects::Object;
use crate::config::source::Kubernetes;
use crate::source::Sink;
use crate::source::body::Lines;
use crate::time::{Now, Time};

const PAGE_SIZE: &str = "250";
const MAX_LINE_BYTES: usize = 16 << 20;
/// A backlog comes without a break, so a new watch that is silent for this long has none left.
const SILENCE: Duration = Duration::from_secs(1);
const SHORTEST_WATCH: Duration = Duration::from_secs(3);
const LONGEST_WATCH: Duration = Duration::from_secs(60);
/// A watch that outlasts its own timeout by this much is on a dead connection.
const GRACE: Duration = Duration::from_secs(5);
/// An optional collection that fails is tried once more, after this, before it is done without.
const SECOND_TRY: Duration = Duration::from_millis(250);

pub enum WatchMessage {
    /// A list starts. Its objects follow, and then `Listed` with its resource version.
    Listing,
    Listed(String),
    Watching,
    Present(Object),
    Deleted(Object),
    /// All up to this resource version has been passed on.
    Reached(String),
    /// All that the server had at this time has been passed on.
    CaughtUp(Now),
    /// A watch has run its time.
    Paused,
    Unavailable(Outage),
}

/// Why a collection cannot be read.
pub enum Outage {
    /// The cluster does not have it.
    NotServed,
    Forbidden,
    Failing(String),
}

/// An error is the last thing that the feed of a required collection sends.
pub type Item = (Collection, anyhow::Result<WatchMessage>);

pub struct Feed<'a> {
    pub api: &'a Api,
    pub settings: &'a Kubernetes,
    pub sink: &'a Sink,
    pub collection: Collection,
    pub sender: Sender<Item>,
}

/// Where a feed stands.
struct Cursor {
    path: &'static str,
    version: Option<String>,
    /// How often it has failed since a watch last ran its time.
    failures: u32,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    #[serde(default)]
    r#continue: String,
}

#[derive(Deserialize)]
struct Change<'a> {
    r#type: ChangeType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum ChangeType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

impl Feed<'_> {
    /// Reads from `version` on, or from a list. Only a required collection's feed ever ends.
    pub async fn follow(self, version: Option<String>) {
        let mut cursor = Cursor { path: "", version, failures: 0 };
        loop {
            let error = self.read_newest_api(&mut cursor).await;
            if !self.collection.is_optional() {
                let (name, address) = (self.collection.name(), &self.api.address);
                let error = error.context(format!("cannot read {name} from {address}"));
                _ = self.sender.send((self.collection, Err(error))).await;
                return;
            }
            cursor.failures += 1;
            let outage = match error.downcast_ref() {
                Some(Refused(StatusCode::NOT_FOUND)) => Outage::NotServed,
                Some(Refused(StatusCode::FORBIDDEN)) => Outage::Forbidden,
                _ if cursor.failures > 1 => Outage::Failing(format!("{error:#}")),
                _ => {
                    sleep(SECOND_TRY).await;
                    continue;
                }
            };
            cursor.version.take_if(|_| !matches!(outage, Outage::Failing(_)));
            self.send(WatchMessage::Unavailable(outage)).await;
            // It may be installed, allowed or mended at any time.
            sleep(self.settings.event_wait.0.clamp(SILENCE, LONGEST_WATCH)).await;
        }
    }

    /// Reads the newest version of the collection's API that the server has, until that fails.
    async fn read_newest_api(&self, cursor: &mut Cursor) -> anyhow::Error {
        for path in self.collection.paths() {
            cursor.path = path;
            let Err(error) = self.run(cursor).await;
            if !matches!(error.downcast_ref(), Some(Refused(StatusCode::NOT_FOUND))) {
                return error;
            }
        }
        Refused(StatusCode::NOT_FOUND).into()
    }

    /// Watches are kept short, for two reasons. Only a new watch can show that it has caught up,
    /// which waits depend on. And a dead connection is noticed only when its watch fails to end.
    async fn run(&self, cursor: &mut Cursor) -> anyhow::Result<Infallible> {
        let (path, period) = (cursor.path, self.settings.event_wait.0 / 3);
        let period = period.clamp(SHORTEST_WATCH, LONGEST_WATCH);
        let mut taken = cursor.version.as_ref().and_then(|version| version.parse().ok());
        if let Some(version) = &cursor.version
            && !self.can_resume(path, version).await?
        {
            cursor.version = None;
        }
        loop {
            let version = match &mut cursor.version {
                Some(version) => version,
                none => {
                    taken = None;
                    none.insert(self.list(path).await?)
                }
            };
            let started = Instant::now();
            match self.watch(path, version, &mut taken, period).await {
                Ok(()) => {
                    cursor.failures = 0;
                    self.send(WatchMessage::Paused).await;
                }
                Err(error) if error.is::<Expired>() => {
                    (cursor.version, taken) = (Some(self.list(path).await?), None);
                }
                Err(error) => return Err(error),
            }
            sleep_until(started + SILENCE).await;
        }
    }

    async fn send(&self, message: WatchMessage) {
        // The receiver outlives every poll of this feed.
        _ = self.sender.send((self.collection, Ok(message))).await;
    }

    /// A cluster that was restored or made anew is behind the stored position. A watch from there
    /// would stay silent, but a list says so.
    async fn can_resume(&self, path: &str, version: &str) -> anyhow::Result<bool> {
        let query = [
            ("limit", "1"),
            ("resourceVersion", version),
            ("resourceVersionMatch", "NotOlderThan"),
        ];
        match self.api.get(path, &query).await {
            Err(error) if error.is::<Expired>() => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    /// Returns the resource version to watch from.
    async fn list(&self, path: &str) -> anyhow::Result<String> {
        let (started, mut token) = (self.sink.now(), String::new());
        loop {
            let query = [("limit", PAGE_SIZE), ("continue", &token)];
            let query = if token.is_empty() { &query[..1] } else { &query };
            let body = api::text(self.api.get(path, query).await?).await?;
            let (objects, metadata) = self.read_page(&body)?;
            if token.is_empty() {
                self.send(WatchMessage::Listing).await;
            }
            for object in objects {
                self.send(WatchMessage::Present(object)).await;
            }
            let PageMetadata { resource_version, r#continue } = metadata;
            if r#continue.is_empty() {
                ensure!(!resource_version.is_empty(), "the list has no resource version");
                self.send(WatchMessage::Listed(resource_version.clone())).await;
                self.send(WatchMessage::CaughtUp(started)).await;
                return Ok(resource_version);
            }
            token = r#continue;
        }
    }

    /// Pods are most of any list, so a page of them is parsed in one pass. One that cannot be read
    /// must not take the others with it, so its page is then cut into objects first.
    fn read_page(&self, body: &str) -> anyhow::Result<(Vec<Object>, PageMetadata)> {
        if self.collection == Collection::Pods
            && let Ok(Page { items, metadata }) = serde_json::from_str(body)
        {
            let pods = items.into_iter().flatten().map(|pod| Object::of_pod(pod, self.settings));
            return Ok((pods.collect(), metadata));
        }
        let Page { items, metadata } =
            serde_json::from_str(body).ok().context("the answer is no list")?;
        Ok((items.into_iter().flatten().filter_map(|item| self.read(item)).collect(), metadata))
    }

    /// `taken` is where the last watch ended. A server that starts before it is read from there on.
    async fn watch(
        &self,
        path: &str,
        version: &mut String,
        taken: &mut Option<u64>,
        period: Duration,
    ) -> anyhow::Result<()> {
        let (opened, seconds) = (self.sink.now(), period.as_secs().to_string());
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
            ("resourceVersion", version),
        ];
        let mut lines = Lines::new(self.api.get(path, &query).await?, MAX_LINE_BYTES);
        self.send(WatchMessage::Watching).await;
        let deadline = Instant::now() + period + GRACE;
        let (mut has_caught_up, mut is_empty, mut has_ended) = (false, true, false);
        let start = version.clone();
        // Past the deadline, the next watch tells if the server is gone or only this connection.
        while !has_ended && Instant::now() < deadline {
            let is_current = match timeout(SILENCE, lines.next()).await {
                Err(_silence) => true,
                Ok(line) => match line? {
                    Some(Ok(text)) if *version == start && self.is_repeat(&text, *taken) => {
                        continue;
                    }
                    Some(Ok(text)) => self.take(&text, version, opened.wall).await?,
                    Some(Err(why)) => {
                        self.sink.drop_document(why);
                        false
                    }
                    None => {
                        has_ended = true;
                        is_empty
                    }
                },
            };
            is_empty = false;
            if is_current && !std::mem::replace(&mut has_caught_up, true) {
                self.send(WatchMessage::CaughtUp(opened)).await;
            }
        }
        if *version != start {
            *taken = version.parse().ok();
        }
        Ok(())
    }

    /// Passes one line on. Returns whether the server wrote it after the watch was `opened`.
    async fn take(&self, line: &str, version: &mut String, opened: Time) -> anyhow::Result<bool> {
        let change: Change = match serde_json::from_str(line) {
            Ok(change) => change,
            Err(_) if line.trim().is_empty() => return Ok(false),
            Err(error) => {
                self.sink.drop_json(&error);
                return Ok(false);
            }
        };
        let object = match change.r#type {
            ChangeType::Error => {
                let status = serde_json::from_str(change.object.get());
                return Err(status.map_or_else(|_| anyhow!("the watch failed"), Status::into_error));
            }
            ChangeType::Bookmark => Object::bare(self.collection, change.object.get()),
            _ => self.read(change.object),
        };
        let Some(mut object) = object else { return Ok(false) };
        let (reached, is_new) =
            (std::mem::take(&mut object.version), object.created > Some(opened));
        match change.r#type {
            ChangeType::Bookmark => {}
            ChangeType::Deleted => self.send(WatchMessage::Deleted(object)).await,
            _ => self.send(WatchMessage::Present(object)).await,
        }
        if !reached.is_empty() {
            version.clone_from(&reached);
            self.send(WatchMessage::Reached(reached)).await;
        }
        Ok(is_new || matches!(change.r#type, ChangeType::Bookmark))
    }

    /// Of an object that cannot be read, it keeps what tells that it exists.
    fn read(&self, json: &RawValue) -> Option<Object> {
        let object = Object::read(self.collection, json.get(), self.settings);
        object
            .inspect_err(|error| self.sink.drop_json(error))
            .ok()
            .or_else(|| Object::bare(self.collection, json.get()))
    }

    /// Whether the line is a change that is no later than `taken`. A bookmark may stand just there.
    fn is_repeat(&self, line: &str, taken: Option<u64>) -> bool {
        let compare = || {
            let Change { r#type, object } = serde_json::from_str(line).ok()?;
            let (version, taken) =
                (Object::bare(self.collection, object.get())?.version.parse::<u64>().ok()?, taken?);
            Some(version < taken || version == taken && !matches!(r#type, ChangeType::Bookmark))
        };
        compare().unwrap_or(false)
    }
}
