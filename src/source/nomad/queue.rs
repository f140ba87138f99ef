//! Which of Nomad's jobs have allocations that wait for a node.
//!
//! Each evaluation of a job ends with the number that are left. If any are, Nomad keeps a blocked
//! evaluation for the job, and runs that again when there may be room.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Context;
use tokio::task::block_in_place;
use tokio::time::timeout;

use super::events::job_name;
use super::frame::{Evaluation, Frame, time};
use crate::source::client::{self, Client};
use crate::source::waiting::{Job, Wait, Waiting};
use crate::source::{Sink, StateError, Unreadable, Update, label};

pub struct Queue<'a> {
    scheduler: &'a str,
    sink: &'a Sink,
    /// By Nomad's job id, which tells apart the children that count under one name.
    waiting: Waiting,
}

pub async fn list_blocked(
    client: &Client<'_>,
    region: &[(&str, &str)],
) -> anyhow::Result<Vec<Evaluation>> {
    let query = [&[("namespace", "*"), ("status", "blocked")], region].concat();
    let reply = async { client::text(client.get("/v1/evaluations", &query).await?).await };
    let reply = timeout(Duration::from_secs(5), reply).await.context("no reply")??;
    let mut evaluations: Vec<Evaluation> = block_in_place(|| Unreadable::parse(&reply))?;
    evaluations.retain(|evaluation| evaluation.status == "blocked");
    Ok(evaluations)
}

impl<'a> Queue<'a> {
    pub fn load(scheduler: &'a str, sink: &'a Sink) -> Result<Queue<'a>, StateError> {
        Ok(Queue { scheduler, sink, waiting: Waiting::load(sink)? })
    }

    /// Makes up for frames that were missed. A wait that is known keeps its number and its start,
    /// since a blocked evaluation tells neither as it is now.
    pub fn reconcile(&mut self, blocked: &[Evaluation], update: &mut Update) {
        let listed = BTreeSet::from_iter(blocked.iter().map(|it| (self.job(it), &*it.job_id)));
        self.waiting.retain(update, |job, id, _| listed.contains(&(job.clone(), id)));
        for evaluation in blocked {
            if self.waiting.get(&self.job(evaluation), &evaluation.job_id).is_none() {
                let searches = evaluation.failures.iter().flatten();
                let tasks = searches.map(|(_, search)| search.coalesced_failures.saturating_add(1));
                self.set(evaluation, tasks.fold(0, u32::saturating_add), update);
            }
        }
    }

    pub fn add(&mut self, frame: &Frame, is_unread: impl Fn(&str) -> bool, update: &mut Update) {
        // One that places only some of its allocations stays blocked, and tells no new number.
        let retried = frame.evaluations.iter().filter(|(_, it)| it.status == "blocked");
        for (_, evaluation) in retried.filter(|(_, it)| is_unread(&it.namespace)) {
            let (job, Evaluation { namespace, job_id, .. }) = (self.job(evaluation), evaluation);
            let placed =
                frame.placements().filter(|it| it.namespace == *namespace && it.job_id == *job_id);
            let left = self.waiting.get(&job, job_id).map(|wait| Wait {
                tasks: wait.tasks.saturating_sub(placed.count() as u32),
                ..wait.clone()
            });
            self.waiting.set(update, &job, job_id, left);
        }
        for evaluation in frame.concluded().filter(|it| is_unread(&it.namespace)) {
            if let Some(queued) = &evaluation.queued_allocations {
                self.set(evaluation, queued.values().copied().fold(0, u32::saturating_add), update);
            }
        }
    }

    pub fn push_levels(&mut self, update: &mut Update) {
        self.waiting.push_levels(update);
    }

    fn set(&mut self, evaluation: &Evaluation, tasks: u32, update: &mut Update) {
        let (job, id) = (self.job(evaluation), &evaluation.job_id);
        let known = self.waiting.get(&job, id).map(|wait| wait.since);
        let since = known.unwrap_or_else(|| self.sink.now().date(time(evaluation.create_time)));
        let mut searches = evaluation.failures.iter().flatten().map(|(_, search)| search);
        let reason = if searches.clone().any(|search| search.hit_quota()) {
            "quota"
        } else if searches.any(|search| search.nodes_evaluated == Some(0)) {
            "no_nodes"
        } else {
            ""
        };
        self.waiting.set(update, &job, id, Some(Wait { tasks, since, reason: reason.into() }));
    }

    fn job(&self, evaluation: &Evaluation) -> Job {
        [label(self.scheduler), label(&evaluation.namespace), job_name(&evaluation.job_id)]
            .map(Into::into)
    }
}
