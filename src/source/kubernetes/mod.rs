//! Kubernetes, with kube-scheduler, Kueue, Volcano, KAI and YuniKorn.
//!
//! A [`feed`] for each [`collection`] reads [`objects`] from the [`api`], in which the files in
//! [`schedulers`] recognise their signs. The [`tracker`] joins these in its [`state`], and makes
//! events of them. This file only carries messages to the tracker, and its output to the store.

mod api;
mod collection;
mod feed;
mod key;
mod naming;
mod objects;
mod reasons;
mod schedulers;
mod state;
mod tracker;

use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;

use self::api::Api;
pub use self::api::check_files;
use self::collection::Collection;
use self::feed::{Feed, Outage, WatchMessage};
use self::objects::pod::CHECKPOINT_ANNOTATION;
use self::state::Records;
use self::tracker::{Notice, Output, Tracker};
use super::Sink;
use super::watcher::Watcher;
use crate::config::source::Kubernetes;
use crate::health::SourceHealth;

/// Whatever arrives within this time is stored with one sync.
const STORE_INTERVAL: Duration = Duration::from_millis(200);
const QUEUED_MESSAGES: usize = 1024;

pub struct Cluster(pub Kubernetes);

impl Watcher for Cluster {
    async fn watch(&self, sink: &Sink, health: &SourceHealth) -> anyhow::Result<()> {
        let (api, settings) = (Api::connect(&self.0).await?, &self.0);
        health.update(|status| status.address = Some(api.address.clone()));
        let tracker = Tracker::new(settings, Records::stored_in(sink), sink.now());
        let mut driver = Driver { tracker, sink, health };
        driver.finish_work().await?;
        driver.store().await?;

        let (sender, receiver) = mpsc::channel(QUEUED_MESSAGES);
        let is_wanted = |it: &Collection| *it != Collection::Namespaces || settings.uses_labels();
        let feeds = join_all(Collection::ALL.into_iter().filter(is_wanted).map(|collection| {
            let feed = Feed { api: &api, settings, sink, collection, sender: sender.clone() };
            feed.follow(driver.tracker.version(collection))
        }));
        tokio::select! {
            result = driver.run(receiver) => result,
            _ = feeds => unreachable!("the optional feeds never end"),
        }
    }
}

struct Driver<'a> {
    tracker: Tracker<'a>,
    sink: &'a Sink,
    health: &'a SourceHealth,
}

impl Driver<'_> {
    /// Runs until the pods, the Events or the store fail.
    ///
    /// When only the Events fail, it goes on until the pods have caught up. So each new attempt
    /// moves the pods on, and their position, which expires within minutes, outlives a long failure.
    async fn run(&mut self, mut receiver: mpsc::Receiver<feed::Item>) -> anyhow::Result<()> {
        let mut ticks = tokio::time::interval(STORE_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut failure = None;
        while failure.is_none() || !self.tracker.is_current() {
            let (collection, item) = tokio::select! {
                _ = ticks.tick() => {
                    self.tick().await?;
                    continue;
                }
                Some(received) = receiver.recv() => received,
            };
            let message = match (collection, item) {
                (Collection::Pods, Ok(WatchMessage::Paused)) if failure.is_some() => break,
                (_, Ok(message)) => message,
                (Collection::Pods, Err(error)) => {
                    self.store().await?;
                    return Err(error);
                }
                (_, Err(error)) => {
                    let outage = Outage::Failing(error.to_string());
                    failure = Some(error);
                    WatchMessage::Unavailable(outage)
                }
            };
            let may_be_up =
                matches!(message, WatchMessage::Watching | WatchMessage::Unavailable(_));
            self.tracker.apply(collection, message, self.sink.now());
            self.finish_work().await?;
            if may_be_up && self.tracker.is_watching() {
                self.health.reading();
            }
        }
        self.tick().await?;
        self.store().await?;
        failure.map_or(Ok(()), Err)
    }

    async fn tick(&mut self) -> anyhow::Result<()> {
        self.tracker.tick(self.sink.now());
        self.finish_work().await?;
        for collection in Collection::ALL.into_iter().filter(|it| it.is_optional()) {
            let shortfall = self.tracker.shortfall(collection);
            // Until a collection has answered, what was said of it before still stands.
            if shortfall.is_some() || self.tracker.is_watching() {
                self.health.set_shortfall(collection.name(), shortfall);
            }
        }
        if self.tracker.has_output() { self.store().await } else { Ok(()) }
    }

    async fn finish_work(&mut self) -> anyhow::Result<()> {
        loop {
            if self.tracker.is_output_due() {
                self.store().await?;
            }
            if !self.tracker.step() {
                return Ok(());
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    async fn store(&mut self) -> anyhow::Result<()> {
        let Output { events, changes } = self.tracker.take_output()?;
        for notice in self.tracker.take_notices() {
            match notice {
                Notice::Gap(why) => self.health.gap(&why),
                Notice::UnusableCheckpoint(pod) => tracing::warn!(
                    source = self.sink.name(),
                    pod,
                    "{CHECKPOINT_ANNOTATION} is ignored: it must be a past time, such as 2027-01-04T12:00:00Z"
                ),
            }
        }
        let mut update = self.sink.update();
        events.into_iter().for_each(|event| update.push(&event));
        changes.write(&mut update);
        if !update.is_empty() {
            self.sink.store(update).await?;
        }
        Ok(())
    }
}
