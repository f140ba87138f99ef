//! Aurora: what its webhook posts at each change of a task's state.
//!
//! Posts get lost and overtake each other, but each holds its task's whole history. So any post
//! yields all the recent events of its task, and their ids make each count once.

mod known;
mod task;

use std::borrow::Cow;
use std::time::Duration;

use tokio::sync::{Mutex, RwLock};
use xxhash_rust::xxh3::xxh3_128;

use self::known::{Job, KnownTask};
use self::task::{Change, Post, Status, Task};
use super::waiting::{Wait, Waiting};
use super::{BoundedTaskMap, Posted, Sink, StateError, Unreadable, Update, label};
use crate::event::{Event, Outcome, Type, Victim};
use crate::ingest::{NotCounted, Receipt};

const REMEMBERED_TASKS: usize = 100_000;
/// Only a waiting task can preempt. So when tasks must be forgotten, it counts as this much newer.
const PENDING_HEAD_START: Duration = Duration::from_hours(7 * 24);
/// An older change is not counted from a later post, since its id may be forgotten by then.
const RECENT_SECONDS: f64 = 12.0 * 3600.0;
/// Aurora posts nothing when a waiting task is killed, so no wait is believed for longer.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

pub struct Aurora {
    /// A victim's post names only its preemptor's task id, from which the job cannot be read.
    tasks: BoundedTaskMap<KnownTask>,
    /// Each post holds a read lock until it is stored, so taking the write lock waits for them all.
    in_flight: RwLock<()>,
    /// A post that begins or ends a wait holds this until it is stored, which keeps such posts in
    /// order. It is `None` at the start and after a failure.
    waiting: Mutex<Option<Waiting>>,
}

impl Default for Aurora {
    fn default() -> Aurora {
        let (in_flight, waiting) = Default::default();
        Aurora { tasks: BoundedTaskMap::new(REMEMBERED_TASKS), in_flight, waiting }
    }
}

impl Posted for Aurora {
    const NAME: &str = "aurora";
    type Document = Task;

    fn read(body: &[u8]) -> Result<Task, Unreadable> {
        // Unless the webhook is given a charset, it sends ISO-8859-1.
        let latin_1 = |_| Cow::Owned(body.iter().copied().map(char::from).collect());
        let text = str::from_utf8(body).map_or_else(latin_1, Cow::Borrowed);
        Unreadable::parse(&text).map(|Post { task }| task)
    }

    async fn count(
        &self,
        task: Task,
        scheduler: &str,
        mut update: Update,
        sink: &Sink,
    ) -> Result<Receipt, NotCounted> {
        let preemptor = match task.change_to(Status::Preempting).and_then(Change::preemptor) {
            Some(id) => self.job_of(sink, scheduler, id).await?.unwrap_or_default(),
            None => Job::default(),
        };
        let _in_flight = self.in_flight.read().await;
        push_events(&task, &preemptor, scheduler, &mut update);
        if !self.may_be_waiting(sink, scheduler, &task)? {
            return sink.store(update).await;
        }
        let mut slot = self.waiting.lock().await;
        let mut waiting = slot.take().map_or_else(|| Waiting::load(sink), Ok)?;
        // A later post of the task may have been stored while this one waited for its turn.
        if self.may_be_waiting(sink, scheduler, &task)? {
            self.remember(sink, scheduler, &task, &mut update)?;
            push_level(&task, scheduler, &mut waiting, sink, &mut update);
        }
        let receipt = sink.store(update).await?;
        *slot = Some(waiting);
        Ok(receipt)
    }
}

impl Aurora {
    /// Version 0.1.0 stored every scheduler's tasks under their bare ids.
    fn known(
        &self,
        sink: &Sink,
        scheduler: &str,
        id: &str,
    ) -> Result<Option<KnownTask>, StateError> {
        let known = self.tasks.get(sink, &task_key(scheduler, id))?;
        known.map_or_else(|| self.tasks.get(sink, id), |known| Ok(Some(known)))
    }

    async fn job_of(
        &self,
        sink: &Sink,
        scheduler: &str,
        id: &str,
    ) -> Result<Option<Job>, StateError> {
        // The preemptor's own post may have come just before, and not be stored yet.
        if self.known(sink, scheduler, id)?.is_none() {
            drop(self.in_flight.write().await);
        }
        Ok(self.known(sink, scheduler, id)?.map(|known| known.job))
    }

    /// Whether no stored post has shown the task past its wait.
    fn may_be_waiting(
        &self,
        sink: &Sink,
        scheduler: &str,
        task: &Task,
    ) -> Result<bool, StateError> {
        Ok(self.known(sink, scheduler, task.id())?.is_none_or(|known| known.is_waiting))
    }

    /// A task is not forgotten when it ends, since its victim's post may be later still.
    fn remember(
        &self,
        sink: &Sink,
        scheduler: &str,
        task: &Task,
        update: &mut Update,
    ) -> Result<(), StateError> {
        let known = KnownTask { job: task.job(), is_waiting: task.is_waiting() };
        let head_start = if known.is_waiting { PENDING_HEAD_START } else { Duration::ZERO };
        let rank = sink.now().steady.plus(head_start);
        self.tasks.put(sink, update, &task_key(scheduler, task.id()), rank, known)
    }
}

fn task_key(scheduler: &str, id: &str) -> String {
    format!("{scheduler}\0{id}")
}

/// Waits are kept by instance, so a new task ends the wait of one that was killed unseen.
fn push_level(
    task: &Task,
    scheduler: &str,
    waiting: &mut Waiting,
    sink: &Sink,
    update: &mut Update,
) {
    let Some((first, last)) = task.first_change().zip(task.last_change()) else { return };
    let Job { tenant, name, .. } = task.job();
    let (job, instance) = ([label(scheduler).into(), tenant, name], task.instance());
    waiting.expire(update, sink.now().date(Some(last.timestamp)).minus(LONGEST_WAIT));
    if waiting.get(&job, &instance).is_none_or(|wait| wait.since <= first.timestamp) {
        let reason = if task.status == Status::Throttled { "throttled" } else { "" };
        let wait = Wait { tasks: 1, since: first.timestamp, reason: reason.into() };
        waiting.set(update, &job, &instance, task.is_waiting().then_some(wait));
    }
    waiting.push_levels(update);
}

fn push_events(task: &Task, preemptor: &Job, scheduler: &str, update: &mut Update) {
    let Some(now) = task.last_change() else { return };
    let is_recent = |change: &&Change| now.seconds_since(change) <= RECENT_SECONDS;
    let (job, id) = (task.job(), format!("aurora/{:x}", xxh3_128(task.id().as_bytes())));
    let event = |r#type, job: &Job| Event {
        scheduler: label(scheduler),
        tenant: job.tenant.clone().into(),
        job: job.name.clone().into(),
        id: id.as_str().into(),
        ..Event::new(r#type)
    };

    let assigned = task.change_to(Status::Assigned);
    if let Some(assigned) = assigned.filter(is_recent) {
        update.push(&Event {
            time: Some(assigned.timestamp),
            outcome: Some(Outcome::Assigned),
            wait_seconds: task.change_to(Status::Pending).map(|it| assigned.seconds_since(it)),
            ..event(Type::OfferEvaluation, &job)
        });
    }
    let runtime_until = |end: &Change| assigned.map(|assigned| end.seconds_since(assigned));
    match task.change_to(Status::Preempting) {
        Some(preempting) if is_recent(&preempting) => update.push(&Event {
            victims: vec![Victim {
                tenant: job.tenant.as_str().into(),
                job: job.name.as_str().into(),
                tier: job.tier.as_str().into(),
                task: label(task.id()),
                resources: task.resources(),
                runtime_seconds: runtime_until(preempting),
                lost_seconds: None,
                node: label(task.host()),
            }],
            time: Some(preempting.timestamp),
            tier: preemptor.tier.as_str().into(),
            ..event(Type::Preemption, preemptor)
        }),
        None if task.status == Status::Ended && assigned.is_some() => update.push(&Event {
            time: Some(now.timestamp),
            resources: Some(task.resources()),
            runtime_seconds: runtime_until(now),
            ..event(Type::TaskFinished, &job)
        }),
        _ => {}
    }
}
