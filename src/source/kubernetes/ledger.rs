//! Folds both feeds into the pods' records, and stores records, positions and counts as one.
//!
//! The records live only in the sink's memos. What is held here is either about to be stored, or
//! can be made again from them.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::documents::{Collection, Content, Notice, Object, Sighting, Topic, Uid};
use super::fate::{Fate, Subject, Waited};
use super::feed::News;
use super::record::{Presence, Record, Report, Verdict};
use crate::config::source::Kubernetes;
use crate::source::watcher::Health;
use crate::source::{Sink, Update};
use crate::time::Time;

const RECORD_PREFIX: &[u8] = b"#";
const RECORDS_AT_A_TIME: usize = 2048;
const BRIEF_WAIT: Duration = Duration::from_secs(1);
/// How long the API server keeps an Event, unless it is told otherwise.
const EVENT_LIFE: Duration = Duration::from_hours(1);

/// Stored under the collection's name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Position {
    version: String,
    /// When it was last known to be the newest.
    as_of: Time,
}

#[derive(Default)]
struct Progress {
    /// Absent until the baseline has been listed.
    position: Option<Position>,
    /// During a list, the objects that it has had.
    listed: Option<HashSet<Uid>>,
    is_watching: bool,
    has_caught_up: bool,
}

pub struct Ledger<'a> {
    settings: &'a Kubernetes,
    sink: &'a Sink,
    health: &'a Health,
    progress: [Progress; 2],
    update: Update,
    changed: HashMap<Uid, Record>,
    /// The pods that wait, oldest first: until they have waited briefly, and then fully.
    waiting: [VecDeque<(Time, Uid)>; 2],
}

fn key(uid: Uid) -> Vec<u8> {
    [RECORD_PREFIX, &uid.0].concat()
}

fn stored_records(sink: &Sink) -> impl Iterator<Item = (Uid, Record)> {
    let records = sink.recall_all(RECORD_PREFIX);
    records.filter_map(|(uid, record)| Some((Uid(uid.try_into().ok()?), record)))
}

impl<'a> Ledger<'a> {
    pub async fn open(settings: &'a Kubernetes, sink: &'a Sink, health: &'a Health) -> Ledger<'a> {
        let mut waiting = Vec::new();
        for (uid, record) in stored_records(sink) {
            waiting.extend(record.waiting_since.map(|since| (since, uid)));
            tokio::task::coop::consume_budget().await;
        }
        waiting.sort_unstable();
        let progress = Collection::ALL.map(|collection| Progress {
            position: sink.recall(collection.name().as_bytes()),
            ..Progress::default()
        });
        let (update, changed) = (sink.update(), HashMap::default());
        let waiting = [waiting.into(), VecDeque::new()];
        Ledger { settings, sink, health, progress, update, changed, waiting }
    }

    pub fn version(&self, collection: Collection) -> Option<String> {
        Some(self.progress[collection as usize].position.as_ref()?.version.clone())
    }

    pub fn has_caught_up(&self, collection: Collection) -> bool {
        self.progress[collection as usize].has_caught_up
    }

    pub async fn take(&mut self, collection: Collection, news: News) -> anyhow::Result<()> {
        let progress = &mut self.progress[collection as usize];
        match (news, &mut progress.position) {
            (News::Listing, _) => {
                (progress.listed, progress.has_caught_up) = (Some(HashSet::default()), false);
            }
            (News::Listed(version), _) => self.end_list(collection, version).await?,
            (News::Watching, _) => {
                progress.is_watching = true;
                if self.progress.iter().all(|progress| progress.is_watching) {
                    self.health.reading();
                }
            }
            (News::Present(object), position) => {
                if let Some(listed) = &mut progress.listed
                    && !matches!(object.content, Content::Irrelevant)
                {
                    listed.insert(object.uid);
                }
                let is_baseline = position.is_none();
                match object.content {
                    Content::Pod(pod) => self.see(object.uid, *pod, is_baseline),
                    Content::Event(notice) => self.hear(object.uid, *notice, is_baseline),
                    Content::Irrelevant | Content::Unread => {}
                }
            }
            (News::Deleted(object), _) => self.delete(collection, object),
            (News::Reached(version), Some(position)) => position.version = version,
            (News::CaughtUp(as_of), Some(position)) => {
                (position.as_of, progress.has_caught_up) = (as_of, true);
                self.store_all().await?;
            }
            _ => {}
        }
        self.store_if_full().await
    }

    fn see(&mut self, uid: Uid, pod: Sighting, is_baseline: bool) {
        let scheduler = &self.settings.scheduler;
        self.edit(uid, Waited::NotAtAll, |record, update| {
            let is_baseline = is_baseline && record.presence == Presence::Unseen;
            let wait = pod.scheduled.zip(pod.created).map(|(bound, created)| bound.since(created));
            if record.see(pod) && !is_baseline {
                update.push(&Subject { scheduler, uid, record }.placement(wait));
            }
            if is_baseline && !matches!(record.fate(), Fate::Open) {
                record.close();
            }
        });
    }

    fn hear(&mut self, event: Uid, notice: Notice, is_baseline: bool) {
        let preemptor_job = match notice.topic {
            Topic::Preempted { preemptor, .. } => self.job_of(preemptor),
            Topic::Unschedulable(_) => String::new(),
        };
        self.edit(notice.pod, Waited::NotAtAll, |record, _| {
            if record.presence == Presence::Unseen {
                (record.tenant, record.name) = (notice.tenant, notice.name);
            }
            match (record.hear(event, notice.count), notice.topic) {
                (0, _) => {}
                (times, Topic::Unschedulable(rejections)) if !is_baseline => {
                    record.verdicts.push(Verdict { times, rejections });
                }
                (_, Topic::Preempted { at, preemptor, preemptor_tenant }) if !record.is_counted => {
                    let report =
                        Report { at, preemptor, preemptor_tenant, preemptor_job, is_baseline };
                    record.reports.push(report);
                }
                _ => {}
            }
        });
    }

    fn delete(&mut self, collection: Collection, object: Object) {
        let (uid, mut end) = (object.uid, None);
        match object.content {
            Content::Pod(pod) => {
                // A pod that is deleted by force never reports an end.
                end = pod.leaving;
                self.see(uid, *pod, false);
            }
            Content::Event(notice) => self.edit(notice.pod, Waited::NotAtAll, |record, _| {
                record.events.retain(|(event, _)| *event != uid);
            }),
            Content::Irrelevant | Content::Unread => {}
        }
        if collection == Collection::Pods {
            self.edit(uid, Waited::NotAtAll, |record, _| {
                if record.presence == Presence::Listed {
                    (record.presence, record.ended) = (Presence::Gone, record.ended.or(end));
                }
            });
        }
    }

    /// What a list lacks was deleted while nothing was watching.
    async fn end_list(&mut self, collection: Collection, version: String) -> anyhow::Result<()> {
        let listed = self.progress[collection as usize].listed.take().unwrap_or_default();
        self.store().await?;
        for (uid, record) in stored_records(self.sink) {
            let has_vanished = record.presence == Presence::Listed && !listed.contains(&uid);
            let exists = |(event, _): &(Uid, u32)| listed.contains(event);
            match collection {
                Collection::Pods if has_vanished => {
                    self.edit(uid, Waited::NotAtAll, |record, _| record.vanish());
                }
                Collection::Events if !record.events.iter().all(exists) => {
                    self.edit(uid, Waited::NotAtAll, |record, _| record.events.retain(exists));
                }
                _ => {}
            }
            self.store_if_full().await?;
            tokio::task::coop::consume_budget().await;
        }
        let position = &mut self.progress[collection as usize].position;
        let as_of = position.as_ref().map(|position| position.as_of);
        // The position in the Events of a quiet cluster expires all the time, but they stay listed.
        if let Some(as_of) = as_of
            && (collection == Collection::Pods || Time::now().since(as_of) > EVENT_LIFE / 2)
        {
            let name = collection.name();
            self.health.gap(&format!("the position in the {name} had expired; listed them again"));
        }
        *position = Some(Position { version, as_of: as_of.unwrap_or_default() });
        Ok(())
    }

    fn record(&self, uid: Uid) -> Record {
        self.changed.get(&uid).cloned().or_else(|| self.sink.recall(&key(uid))).unwrap_or_default()
    }

    fn job_of(&self, pod: Option<Uid>) -> String {
        pod.map(|uid| self.record(uid).job).unwrap_or_default()
    }

    /// The one way to change a record. It counts whatever the change or the wait has made clear.
    fn edit(&mut self, uid: Uid, waited: Waited, change: impl FnOnce(&mut Record, &mut Update)) {
        let before = self.record(uid);
        let mut record = before.clone();
        change(&mut record, &mut self.update);
        let is_waiting = self.count(uid, &mut record, waited);
        if !is_waiting || waited == Waited::Fully {
            record.waiting_since = None;
        } else if waited == Waited::NotAtAll && record.stage() != before.stage() {
            let now = Time::now();
            if record.waiting_since.replace(now) != Some(now) {
                self.waiting[0].push_back((now, uid));
            }
        }
        if record != before {
            self.changed.insert(uid, record);
        }
    }

    /// Returns whether anything about the pod depends on what the feeds may still bring.
    fn count(&mut self, uid: Uid, record: &mut Record, waited: Waited) -> bool {
        let scheduler = &self.settings.scheduler;
        let is_known = record.presence != Presence::Unseen || waited == Waited::Fully;
        if is_known {
            for verdict in std::mem::take(&mut record.verdicts) {
                let subject = Subject { scheduler, uid, record };
                subject.unschedulable(&verdict).for_each(|event| self.update.push(&event));
            }
        }
        let subject = Subject { scheduler, uid, record };
        match record.fate() {
            Fate::Open => return record.presence != Presence::Listed,
            Fate::Victim { at, report } => {
                let tenant = report.map_or("", |report| &report.preemptor_tenant);
                let job = report.map(|report| match &*report.preemptor_job {
                    "" => self.job_of(report.preemptor),
                    job => job.to_owned(),
                });
                let job = job.unwrap_or_default();
                let wait =
                    if is_known && !job.is_empty() { Waited::Briefly } else { Waited::Fully };
                if waited < wait {
                    return true;
                }
                self.update.push(&subject.preemption(at, tenant, &job));
            }
            Fate::Finished { wait, .. } if waited < wait => return true,
            Fate::Finished { at, .. } => {
                subject.finish(at).iter().for_each(|event| self.update.push(event));
            }
        }
        record.close();
        record.presence != Presence::Listed
    }

    /// Ends the waits that are over, and stores what is ready.
    ///
    /// A full wait is measured on the time up to which both feeds are known to have caught up, so
    /// it stands still while one of them lags or fails.
    pub async fn settle(&mut self) -> anyhow::Result<()> {
        if self.progress.iter().all(|progress| progress.has_caught_up) {
            let positions = self.progress.iter().flat_map(|progress| &progress.position);
            let as_of = positions.map(|position| position.as_of).min().unwrap_or_default();
            self.end_waits(Waited::Briefly, BRIEF_WAIT, Time::now()).await?;
            self.end_waits(Waited::Fully, self.settings.event_wait.0, as_of).await?;
        }
        self.store().await
    }

    /// Bounds the waits while the Events cannot be read: one that old no longer exists.
    pub async fn give_up_on_expired_events(&mut self) -> anyhow::Result<()> {
        self.end_waits(Waited::Briefly, EVENT_LIFE, Time::now()).await?;
        self.end_waits(Waited::Fully, EVENT_LIFE, Time::now()).await
    }

    async fn end_waits(&mut self, waited: Waited, wait: Duration, now: Time) -> anyhow::Result<()> {
        let is_brief = waited == Waited::Briefly;
        let is_over = |(since, _): &mut (Time, Uid)| since.plus(wait) <= now;
        while let Some((since, uid)) = self.waiting[usize::from(!is_brief)].pop_front_if(is_over) {
            if self.record(uid).waiting_since == Some(since) {
                self.edit(uid, waited, |_, _| {});
                self.waiting[1].extend(is_brief.then_some((since, uid)));
            }
            self.store_if_full().await?;
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    async fn store_if_full(&mut self) -> anyhow::Result<()> {
        if self.changed.len() < RECORDS_AT_A_TIME { Ok(()) } else { self.store().await }
    }

    /// A position that moved only over changes that do not matter is not worth a sync.
    async fn store(&mut self) -> anyhow::Result<()> {
        if self.changed.is_empty() && self.update.is_empty() {
            Ok(())
        } else {
            self.store_all().await
        }
    }

    /// Stores all, even if only a position has moved.
    pub async fn store_all(&mut self) -> anyhow::Result<()> {
        let mut update = std::mem::replace(&mut self.update, self.sink.update());
        for (uid, record) in self.changed.drain() {
            match record.is_spent() {
                true => update.forget(&key(uid)),
                false => update.remember(&key(uid), &record),
            }
        }
        for (collection, progress) in Collection::ALL.into_iter().zip(&self.progress) {
            let key = collection.name().as_bytes();
            if let Some(position) = &progress.position
                && self.sink.recall(key).as_ref() != Some(position)
            {
                update.remember(key, position);
            }
        }
        self.sink.store(update).await?;
        Ok(())
    }
}
