//! YARN: polls the ResourceManager, and counts how each application's totals have grown.

mod application;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tokio::time::MissedTickBehavior;

use self::application::{Application, Totals};
use super::client::{self, Client, Token};
use super::watcher::{Health, Watcher};
use super::{MIB, Sink, Update, job_label, label};
use crate::config::source::Yarn;
use crate::event::{Event, Resources, TotalsDelta, Type, Victim};
use crate::time::Time;

const UNFINISHED: &str = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING";
/// An application can be listed as running for ten minutes after its finishing time.
const OVERLAP_MS: u64 = 15 * 60 * 1000;
/// One that vanished unfinished is remembered so long, lest it count from zero if it is back.
const MISSED_FOR: Duration = Duration::from_hours(24);

/// The memo of the finishing time from which applications are listed. Earlier ones are done with.
const HORIZON: &[u8] = b"horizon";
/// Starts the key of a [`Followed`], which goes on with the application's id.
const FOLLOWED: &[u8] = b"application:";

/// Stores hold these.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Followed {
    totals: Totals,
    ended_at: Option<u64>,
    missed_since: Option<Time>,
}

pub struct ResourceManager {
    settings: Yarn,
    /// Each new try asks the next of its URLs.
    tries: AtomicUsize,
}

impl Watcher for ResourceManager {
    async fn watch(&self, sink: &Sink, health: &Health) -> anyhow::Result<()> {
        let turn = self.tries.fetch_add(1, Relaxed);
        let client = Client::new(&self.settings.server, Token::Bearer, turn)?;
        let mut polls = tokio::time::interval(self.settings.interval);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            polls.tick().await;
            let horizon = sink.recall::<u64>(HORIZON);
            let since = horizon.unwrap_or(0).max(1).to_string();
            // In this order, an application that ends in between is in both replies, not neither.
            let mut listed = BTreeMap::new();
            for filter in [("states", UNFINISHED), ("finishedTimeBegin", &since)] {
                let applications = list(&client, filter, sink).await?;
                listed.extend(applications.into_iter().map(|it| (it.id.clone(), it)));
            }
            let (update, vanished) = block_in_place(|| self.compare(&listed, horizon, sink));
            sink.store(update).await?;
            if vanished > 0 {
                health.gap(&format!("{vanished} applications vanished before their end was seen"));
            }
            health.reading();
        }
    }
}

async fn list(
    client: &Client<'_>,
    filter: (&str, &str),
    sink: &Sink,
) -> anyhow::Result<Vec<Application>> {
    let query = [filter, ("deSelects", "resourceRequests")];
    let reply = client::text(client.get("/ws/v1/cluster/apps", &query).await?).await?;
    block_in_place(|| application::parse(&reply, sink))
        .context("the reply is not a list of applications; is no ResourceManager active?")
}

impl ResourceManager {
    pub fn new(settings: Yarn) -> ResourceManager {
        ResourceManager { settings, tries: AtomicUsize::new(0) }
    }

    /// With no `horizon` this is the first poll ever, which only takes the baseline. It also
    /// returns how many unfinished applications have vanished.
    fn compare(
        &self,
        listed: &BTreeMap<String, Application>,
        horizon: Option<u64>,
        sink: &Sink,
    ) -> (Update, usize) {
        let (mut update, now) = (sink.update(), Time::now());
        let latest_end = listed.values().filter_map(Application::ended_at).max().unwrap_or(0);
        // Our own clock keeps one end that is dated in the future from hiding all the others.
        let next_horizon =
            latest_end.min(now.0).saturating_sub(OVERLAP_MS).max(horizon.unwrap_or(0));
        if horizon != Some(next_horizon) {
            update.remember(HORIZON, &next_horizon);
        }
        let is_before = |horizon, ended_at: Option<u64>| ended_at.is_some_and(|end| end < horizon);
        let key = |id: &[u8]| [FOLLOWED, id].concat();

        let mut followed: BTreeMap<Vec<u8>, Followed> = sink.recall_all(FOLLOWED).collect();
        for (id, application) in listed {
            let (before, ended_at) = (followed.remove(id.as_bytes()), application.ended_at());
            let is_new = horizon.is_some_and(|horizon| !is_before(horizon, ended_at));
            let mut totals = application.totals();
            if let Some(before) = before.map(|it| it.totals).or(is_new.then_some(Totals::ZERO)) {
                self.push_growth(application, totals.growth_since(before), &mut update);
                totals = totals.or(before);
            }
            let after = Followed { totals, ended_at, missed_since: None };
            match (before, is_before(next_horizon, ended_at)) {
                (Some(_), true) => update.forget(&key(id.as_bytes())),
                (_, false) if before != Some(after) => update.remember(&key(id.as_bytes()), &after),
                _ => {}
            }
        }

        let mut vanished = 0;
        for (id, unlisted) in followed {
            let is_long_gone = unlisted.missed_since.is_some_and(|at| now.since(at) > MISSED_FOR);
            if is_long_gone || is_before(next_horizon, unlisted.ended_at) {
                update.forget(&key(&id));
            } else if unlisted.ended_at.is_none() && unlisted.missed_since.is_none() {
                update.remember(&key(&id), &Followed { missed_since: Some(now), ..unlisted });
                vanished += 1;
            }
        }
        (update, vanished)
    }

    fn push_growth(&self, application: &Application, grown: Totals, update: &mut Update) {
        let victims = grown.victims.into_iter().flatten().fold(0, u64::saturating_add);
        let mut growth = TotalsDelta {
            time: None,
            scheduler: label(&self.settings.server.scheduler),
            tenant: label(application.queue.as_deref().unwrap_or_default()),
            job: job_label(application.name.as_deref().unwrap_or_default()),
            victims: victims.try_into().unwrap_or(u32::MAX),
            lost: resource_seconds(grown.lost),
            mean_runtime: None,
            ended: resource_seconds(grown.used),
        };
        // Old versions tell of victims but not of what they lost, which must not read as 0.
        if victims > 0 && grown.lost == [None; 2] {
            let (tenant, job) = (growth.tenant.clone(), growth.job.clone());
            update.push(&Event {
                scheduler: growth.scheduler.clone(),
                victims: vec![Victim { tenant, job, ..Victim::default() }],
                count: Some(std::mem::take(&mut growth.victims).into()),
                ..Event::new(Type::Preemption)
            });
        }
        if growth.victims > 0 || !growth.lost.is_empty() || !growth.ended.is_empty() {
            update.push_totals(&growth);
        }
    }
}

fn resource_seconds([vcores, mebibytes]: [Option<u64>; 2]) -> Resources<'static> {
    let grown = |name: &'static str, seconds: Option<u64>, unit: f64| {
        Some((name.into(), seconds.filter(|seconds| *seconds > 0)? as f64 * unit))
    };
    [grown("cpu", vcores, 1.0), grown("memory_bytes", mebibytes, MIB)]
        .into_iter()
        .flatten()
        .collect()
}
