//! Kubernetes: lists and watches pods and Events, and joins the two by the pod's uid.
//!
//! A [`feed`] for each collection reads [`documents`] from the [`api`]. The [`ledger`] folds them
//! into one stored [`record`] a pod, and counts a pod once its [`fate`] is clear.

mod api;
mod documents;
mod fate;
mod feed;
mod ledger;
mod reasons;
mod record;
mod resources;
mod workload;

use std::pin::pin;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;

use self::api::Api;
pub use self::api::check_files;
use self::documents::Collection;
use self::feed::{Feed, News};
use self::ledger::Ledger;
use super::Sink;
use super::watcher::{Health, Watcher};
use crate::config::source::Kubernetes;

/// Whatever arrives within this time is stored with one sync.
const STORE_INTERVAL: Duration = Duration::from_millis(200);
const QUEUED_NEWS: usize = 1024;

pub struct Cluster(pub Kubernetes);

impl Watcher for Cluster {
    async fn watch(&self, sink: &Sink, health: &Health) -> anyhow::Result<()> {
        let api = Api::connect(&self.0).await?;
        let mut ledger = Ledger::open(&self.0, sink, health).await;
        let (sender, receiver) = mpsc::channel(QUEUED_NEWS);
        let follow = |collection| {
            let feed = Feed { api: &api, sink, collection, sender: sender.clone() };
            feed.follow(ledger.version(collection), self.0.event_wait.0)
        };
        let feeds =
            futures_util::future::join(follow(Collection::Pods), follow(Collection::Events));
        drop(sender);
        let mut reading = pin!(read(receiver, &mut ledger));
        tokio::select! {
            result = &mut reading => result,
            _ = feeds => reading.await,
        }
    }
}

/// Runs until a feed or the store fails.
///
/// When only the Events fail, it goes on until the pods have caught up. So each new attempt moves
/// the pods on, and their position, which expires within minutes, outlives a long failure.
async fn read(
    mut receiver: mpsc::Receiver<(Collection, News)>,
    ledger: &mut Ledger<'_>,
) -> anyhow::Result<()> {
    let mut ticks = tokio::time::interval(STORE_INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut failure = None;
    loop {
        tokio::select! {
            _ = ticks.tick() => ledger.settle().await?,
            received = receiver.recv() => match received {
                None => break,
                Some((Collection::Pods, News::Failed(error))) => {
                    failure = Some(error);
                    break;
                }
                Some((Collection::Events, News::Failed(error))) => failure = Some(error),
                Some((Collection::Pods, News::Paused)) if failure.is_some() => break,
                Some((collection, news)) => ledger.take(collection, news).await?,
            },
        }
        if failure.is_some() && ledger.has_caught_up(Collection::Pods) {
            ledger.give_up_on_expired_events().await?;
            break;
        }
    }
    ledger.store_all().await?;
    failure.map_or(Ok(()), Err)
}
