//! Aurora: what its webhook posts at each change of a task's state.
//!
//! Posts get lost and overtake each other, but each holds its task's whole history. So any post
//! yields all the recent events of its task, and their ids make each count once.

mod known;
mod task;

use std::borrow::Cow;
use std::time::Duration;

use tokio::sync::RwLock;
use xxhash_rust::xxh3::xxh3_128;

use self::known::{Job, KnownTask};
use self::task::{Change, Post, Status, Task};
use super::{BoundedTaskMap, Posted, Sink, StateError, Unreadable, Update, label};
use crate::event::{Event, Outcome, Type, Victim};
use crate::ingest::{NotCounted, Receipt};

const REMEMBERED_TASKS: usize = 100_000;
/// Only a waiting task can preempt. So when tasks must be forgotten, it counts as this much newer.
const PENDING_HEAD_START: Duration = Duration::from_hours(7 * 24);
/// An older change is not counted from a later post, since its id may be forgotten by then.
const RECENT_SECONDS: f64 = 12.0 * 3600.0;

pub struct Aurora {
    /// A victim's post names only its preemptor's task id, from which the job cannot be read.
    tasks: BoundedTaskMap<KnownTask>,
    /// Each post holds a read lock until it is stored, so taking the write lock waits for them all.
    in_flight: RwLock<()>,
}

impl Default for Aurora {
    fn default() -> Aurora {
        Aurora { tasks: BoundedTaskMap::new(REMEMBERED_TASKS), in_flight: RwLock::new(()) }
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
            Some(id) => self.job_of(sink, id).await?.unwrap_or_default(),
            None => Job::default(),
        };
        let _in_flight = self.in_flight.read().await;
        self.remember(&task, sink, &mut update)?;
        push_events(&task, &preemptor, scheduler, &mut update);
        sink.store(update).await
    }
}

impl Aurora {
    async fn job_of(&self, sink: &Sink, id: &str) -> Result<Option<Job>, StateError> {
        // The preemptor's own post may have come just before, and not be stored yet.
        if self.tasks.get(sink, id)?.is_none() {
            drop(self.in_flight.write().await);
        }
        Ok(self.tasks.get(sink, id)?.map(|known| known.job))
    }

    /// A task is not forgotten when it ends, since its victim's post may be later still.
    fn remember(&self, task: &Task, sink: &Sink, update: &mut Update) -> Result<(), StateError> {
        let is_waiting = task.is_waiting();
        if self.tasks.get(sink, task.id())?.is_none_or(|known| known.is_waiting && !is_waiting) {
            let head_start = if is_waiting { PENDING_HEAD_START } else { Duration::ZERO };
            let (rank, known) =
                (sink.now().steady.plus(head_start), KnownTask { job: task.job(), is_waiting });
            self.tasks.put(sink, update, task.id(), rank, known)?;
        }
        Ok(())
    }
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
