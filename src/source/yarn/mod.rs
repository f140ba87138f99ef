//! YARN: polls the ResourceManager, and counts how each application's totals have grown.

mod application;
mod followed;
mod totals;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Context;
use reqwest::Url;
use tokio::task::block_in_place;
use tokio::time::MissedTickBehavior;

use self::application::Application;
use self::followed::Followed;
use self::totals::{Counted, Growth};
use super::client::{self, Client, Token};
use super::waiting::{Job, Wait, Waiting};
use super::watcher::Watcher;
use super::{Sink, StateError, Update, job_label, label};
use crate::config::source::Yarn;
use crate::event::{Event, TotalsDelta, Type, Victim};
use crate::health::SourceHealth;

/// Under the root of the REST API.
const APPLICATIONS: &str = "/v1/cluster/apps";
const UNFINISHED: &str = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING";
/// An application can be listed as running for ten minutes after its finishing time.
const OVERLAP_MS: u64 = 15 * 60 * 1000;
/// One that vanished unfinished is remembered this long, so that it does not count from zero if
/// it comes back.
const MISSED_FOR: Duration = Duration::from_hours(24);

/// The key of the finishing time from which applications are listed. Earlier ones are done with.
const HORIZON: &[u8] = b"horizon";
/// Starts the key of a [`Followed`], which goes on with the application's id.
const FOLLOWED: &[u8] = b"application:";

pub struct ResourceManager {
    settings: Yarn,
    /// Each new try asks the next of its URLs.
    tries: AtomicUsize,
}

impl Watcher for ResourceManager {
    async fn watch(&self, sink: &Sink, health: &SourceHealth) -> anyhow::Result<()> {
        let turn = self.tries.fetch_add(1, Relaxed);
        let client = Client::new(&self.settings.server, Token::Bearer, turn)?;
        health.update(|status| status.address = Some(self.settings.server.address(turn)));
        let mut waiting = Waiting::load(sink)?;
        let mut polls = tokio::time::interval(self.settings.interval);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            polls.tick().await;
            let horizon = sink.get::<u64>(HORIZON)?;
            let since = horizon.unwrap_or(0).max(1).to_string();
            // In this order, an application that ends in between is in both replies, not neither.
            let mut listed = BTreeMap::new();
            for filter in [("states", UNFINISHED), ("finishedTimeBegin", &since)] {
                let applications = list(&client, filter, sink).await?;
                listed.extend(applications.into_iter().map(|it| (it.id.clone(), it)));
            }
            let (mut update, vanished) = block_in_place(|| self.compare(&listed, horizon, sink))?;
            block_in_place(|| self.push_levels(&listed, &mut waiting, sink, &mut update));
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
    let reply = client::text(client.get(APPLICATIONS, &query).await?).await?;
    block_in_place(|| application::parse(&reply, sink))
        .context("the reply is not a list of applications; is no ResourceManager active?")
}

impl ResourceManager {
    pub fn new(mut settings: Yarn) -> ResourceManager {
        settings.server.urls.iter_mut().for_each(point_at_api_root);
        ResourceManager { settings, tries: AtomicUsize::new(0) }
    }

    /// With no `horizon` this is the first poll ever, which only takes the baseline. It also
    /// returns how many unfinished applications have vanished.
    fn compare(
        &self,
        listed: &BTreeMap<String, Application>,
        horizon: Option<u64>,
        sink: &Sink,
    ) -> Result<(Update, usize), StateError> {
        let (mut update, now) = (sink.update(), sink.now());
        let latest_end = listed.values().filter_map(Application::ended_at).max().unwrap_or(0);
        // Our own clock keeps one end that is dated in the future from hiding all the others.
        let next_horizon =
            latest_end.min(now.wall.0).saturating_sub(OVERLAP_MS).max(horizon.unwrap_or(0));
        if horizon != Some(next_horizon) {
            update.put(HORIZON, &next_horizon);
        }
        let is_before = |horizon, ended_at: Option<u64>| ended_at.is_some_and(|end| end < horizon);
        let key = |id: &[u8]| [FOLLOWED, id].concat();

        let mut followed: BTreeMap<_, Followed> = sink.scan(FOLLOWED).collect::<Result<_, _>>()?;
        for (id, application) in listed {
            let (before, ended_at) = (followed.remove(id.as_bytes()), application.ended_at());
            let is_new = horizon.is_some_and(|horizon| !is_before(horizon, ended_at));
            let mut counted = match &before {
                Some(before) => before.counted.clone(),
                None if is_new => Counted::from_zero(),
                None => Counted::default(),
            };
            let growth = counted.advance(application.totals(), now.steady);
            self.push_growth(application, &growth, &mut update);
            let after = Followed { counted, ended_at, missed_since: None };
            match (before, is_before(next_horizon, ended_at)) {
                (Some(_), true) => update.remove(&key(id.as_bytes())),
                (before, false) if before.as_ref() != Some(&after) => {
                    update.put(&key(id.as_bytes()), &after);
                }
                _ => {}
            }
        }

        let mut vanished = 0;
        for (id, unlisted) in followed {
            let is_long_gone =
                unlisted.missed_since.is_some_and(|at| now.steady.since(at) > MISSED_FOR);
            if is_long_gone || is_before(next_horizon, unlisted.ended_at) {
                update.remove(&key(&id));
            } else if unlisted.ended_at.is_none() && unlisted.missed_since.is_none() {
                update.put(&key(&id), &Followed { missed_since: Some(now.steady), ..unlisted });
                vanished += 1;
            }
        }
        Ok((update, vanished))
    }

    fn push_levels(
        &self,
        listed: &BTreeMap<String, Application>,
        waiting: &mut Waiting,
        sink: &Sink,
        update: &mut Update,
    ) {
        let now = sink.now();
        waiting.retain(update, |job, id, _| {
            listed.get(id).is_some_and(|it| it.is_waiting() && self.job(it) == *job)
        });
        for (id, application) in listed.iter().filter(|(_, it)| it.is_waiting()) {
            let job = self.job(application);
            let known = waiting.get(&job, id).map(|wait| wait.since);
            let since = known.unwrap_or(now.date(application.waiting_since()));
            let reason = if application.is_over_limit { "quota" } else { "" };
            waiting.set(update, &job, id, Some(Wait { tasks: 1, since, reason: reason.into() }));
        }
        waiting.push_levels(update);
    }

    fn job(&self, Application { queue, name, .. }: &Application) -> Job {
        let [queue, name] = [queue, name].map(|text| text.as_deref().unwrap_or_default());
        [label(&self.settings.server.scheduler), label(queue), job_label(name)].map(Into::into)
    }

    fn push_growth(&self, application: &Application, growth: &Growth, update: &mut Update) {
        let [scheduler, tenant, job] = self.job(application).map(Into::into);
        let mut delta = TotalsDelta {
            scheduler,
            tenant,
            job,
            time: application.as_of(),
            victims: growth.victims(),
            lost: growth.lost(),
            mean_runtime: growth.mean_runtime(),
            ended: growth.used(),
        };
        // Old versions tell of victims but not of what they lost, which must not read as 0.
        if delta.victims > 0 && !growth.tells_loss() {
            let (tenant, job) = (delta.tenant.clone(), delta.job.clone());
            update.push(&Event {
                scheduler: delta.scheduler.clone(),
                time: delta.time,
                victims: vec![Victim { tenant, job, ..Victim::default() }],
                count: Some(std::mem::take(&mut delta.victims).into()),
                ..Event::new(Type::Preemption)
            });
        }
        if delta.victims > 0 || !delta.lost.is_empty() || !delta.ended.is_empty() {
            update.push_totals(&delta);
        }
    }
}

/// A ResourceManager has its REST API under `/ws`, and Knox under `/gateway/NAME/resourcemanager`.
/// A URL that goes on to `/v1` says for itself where the API is.
fn point_at_api_root(url: &mut Url) {
    let path = url.path().trim_end_matches('/');
    let is_root =
        path.ends_with("/ws") || path.contains("/gateway/") && path.ends_with("/resourcemanager");
    let root =
        match [APPLICATIONS, "/v1/cluster", "/v1"].iter().find_map(|end| path.strip_suffix(end)) {
            Some(root) => root.to_owned(),
            None if is_root => path.to_owned(),
            None => format!("{path}/ws"),
        };
    url.set_path(&root);
}
