//! Lists and watches one collection, and passes on what it finds, in order.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep_until, timeout};

use super::api::{self, Api, Expired, Status};
use super::documents::{Collection, Object};
use crate::source::Sink;
use crate::source::body::Lines;
use crate::time::Time;

const PAGE_SIZE: &str = "250";
const MAX_LINE_BYTES: usize = 16 << 20;
/// A backlog comes without a break, so a new watch that is silent for this long has none left.
const SILENCE: Duration = Duration::from_secs(1);
const SHORTEST_WATCH: Duration = Duration::from_secs(3);
const LONGEST_WATCH: Duration = Duration::from_secs(60);
/// A watch that outlasts its own timeout by this much is on a dead connection.
const GRACE: Duration = Duration::from_secs(5);

pub enum News {
    /// A list starts. Its objects follow, and then `Listed` with its resource version.
    Listing,
    Listed(String),
    Watching,
    Present(Object),
    Deleted(Object),
    /// All up to this resource version has been passed on.
    Reached(String),
    /// All that the server had at this time, by our clock, has been passed on.
    CaughtUp(Time),
    /// A watch has run its time.
    Paused,
    Failed(anyhow::Error),
}

pub struct Feed<'a> {
    pub api: &'a Api,
    pub sink: &'a Sink,
    pub collection: Collection,
    pub sender: Sender<(Collection, News)>,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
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
    /// Ends with `News::Failed`. Each watch lasts a part of `wait`: only a new one can show that it
    /// has caught up, and only one that is due to end can be known to be dead.
    pub async fn follow(self, version: Option<String>, wait: Duration) {
        let Err(error) = self.run(version, (wait / 3).clamp(SHORTEST_WATCH, LONGEST_WATCH)).await;
        let error = error.context(format!(
            "cannot read {} from {}",
            self.collection.name(),
            self.api.address
        ));
        self.send(News::Failed(error)).await;
    }

    async fn run(
        &self,
        version: Option<String>,
        period: Duration,
    ) -> anyhow::Result<std::convert::Infallible> {
        let (mut version, mut taken) = match version {
            Some(version) if self.can_resume(&version).await? => {
                (version.clone(), version.parse().ok())
            }
            _ => (self.list().await?, None),
        };
        loop {
            let started = Instant::now();
            match self.watch(&mut version, &mut taken, period).await {
                Ok(()) => self.send(News::Paused).await,
                Err(error) if error.is::<Expired>() => {
                    (version, taken) = (self.list().await?, None)
                }
                Err(error) => return Err(error),
            }
            sleep_until(started + SILENCE).await;
        }
    }

    async fn send(&self, news: News) {
        // The receiver outlives every poll of this feed.
        let _ = self.sender.send((self.collection, news)).await;
    }

    /// A cluster that was restored or made anew is behind the stored position. A watch from there
    /// would stay silent, but a list says so.
    async fn can_resume(&self, version: &str) -> anyhow::Result<bool> {
        let query = [
            ("limit", "1"),
            ("resourceVersion", version),
            ("resourceVersionMatch", "NotOlderThan"),
        ];
        match self.api.get(self.collection, &query).await {
            Err(error) if error.is::<Expired>() => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    /// Returns the resource version to watch from.
    async fn list(&self) -> anyhow::Result<String> {
        let (started, mut token) = (Time::now(), String::new());
        self.send(News::Listing).await;
        loop {
            let query = [("limit", PAGE_SIZE), ("continue", &token)];
            let query = if token.is_empty() { &query[..1] } else { &query };
            let body = api::text(self.api.get(self.collection, query).await?).await?;
            let page: Page = serde_json::from_str(&body).ok().context("the answer is no list")?;
            for item in page.items.unwrap_or_default() {
                if let Some(object) = self.read(item) {
                    self.send(News::Present(object)).await;
                }
            }
            let PageMetadata { resource_version, r#continue } = page.metadata;
            if r#continue.is_empty() {
                ensure!(!resource_version.is_empty(), "the list has no resource version");
                self.send(News::Listed(resource_version.clone())).await;
                self.send(News::CaughtUp(started)).await;
                return Ok(resource_version);
            }
            token = r#continue;
        }
    }

    /// `taken` is where the last watch ended. A server that starts before it is read from there on.
    async fn watch(
        &self,
        version: &mut String,
        taken: &mut Option<u64>,
        period: Duration,
    ) -> anyhow::Result<()> {
        let (opened, seconds) = (Time::now(), period.as_secs().to_string());
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
            ("resourceVersion", version),
        ];
        let mut lines = Lines::new(self.api.get(self.collection, &query).await?, MAX_LINE_BYTES);
        self.send(News::Watching).await;
        let deadline = Instant::now() + period + GRACE;
        let (mut has_caught_up, mut is_empty, mut has_ended) = (false, true, false);
        let start = version.clone();
        // Past the deadline, the next watch tells if the server is gone or only this connection.
        while !has_ended && Instant::now() < deadline {
            let is_current = match timeout(SILENCE, lines.next()).await {
                Err(_silence) => true,
                Ok(line) => match line? {
                    Some(Ok(text)) if *version == start && is_repeat(&text, *taken) => continue,
                    Some(Ok(text)) => self.take(&text, version, opened).await?,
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
                self.send(News::CaughtUp(opened)).await;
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
            ChangeType::Bookmark => Object::bare(change.object.get()),
            _ => self.read(change.object),
        };
        let Some(mut object) = object else { return Ok(false) };
        let (reached, is_new) =
            (std::mem::take(&mut object.version), object.created > Some(opened));
        match change.r#type {
            ChangeType::Bookmark => {}
            ChangeType::Deleted => self.send(News::Deleted(object)).await,
            _ => self.send(News::Present(object)).await,
        }
        if !reached.is_empty() {
            version.clone_from(&reached);
            self.send(News::Reached(reached)).await;
        }
        Ok(is_new || matches!(change.r#type, ChangeType::Bookmark))
    }

    /// Of an object that cannot be read, it keeps what tells that it exists.
    fn read(&self, json: &RawValue) -> Option<Object> {
        let object = Object::read(self.collection, json.get());
        object
            .inspect_err(|error| self.sink.drop_json(error))
            .ok()
            .or_else(|| Object::bare(json.get()))
    }
}

/// Whether the line is a change that is no later than `taken`. A bookmark may stand just there.
fn is_repeat(line: &str, taken: Option<u64>) -> bool {
    let compare = || {
        let Change { r#type, object } = serde_json::from_str(line).ok()?;
        let (version, taken) = (Object::bare(object.get())?.version.parse::<u64>().ok()?, taken?);
        Some(version < taken || version == taken && !matches!(r#type, ChangeType::Bookmark))
    };
    compare().unwrap_or(false)
}
