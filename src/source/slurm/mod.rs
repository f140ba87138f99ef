//! Slurm: what `jobcomp/elasticsearch` posts at the end of each run of a job, and what [`sacct`]
//! prints of past runs. Both become a [`Run`], so the same run gives the same event either way.

mod run;
pub mod sacct;
mod tres;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Deserialize;

use self::run::{Run, Sizes, first_given};
use super::{BoundedTaskMap, Posted, Sink, Unreadable, Update};
use crate::ingest::{NotCounted, Receipt};
use crate::time::Time;

const REMEMBERED_RESIZED_RUNS: usize = 10_000;

pub struct Slurm {
    /// The earlier sizes of runs that go on. A run's last post tells only its last size.
    resized: BoundedTaskMap<Sizes>,
}

impl Default for Slurm {
    fn default() -> Slurm {
        Slurm { resized: BoundedTaskMap::new(REMEMBERED_RESIZED_RUNS) }
    }
}

/// The fields that are used of a post.
#[derive(Deserialize)]
pub struct Post {
    jobid: u64,
    state: String,
    elapsed: Option<f64>,
    cluster: Option<String>,
    account: Option<String>,
    username: Option<String>,
    job_name: Option<String>,
    qos: Option<String>,
    partition: Option<String>,
    nodes: Option<String>,
    tres_alloc: Option<String>,
    #[serde(rename = "@submit")]
    submit: Option<String>,
    #[serde(rename = "@start")]
    start: Option<String>,
    #[serde(rename = "@end")]
    end: Option<String>,
    #[serde(rename = "@queue_wait")]
    queue_wait: Option<f64>,
}

impl Posted for Slurm {
    const NAME: &str = "slurm";
    type Document = Post;

    fn read(body: &[u8]) -> Result<Post, Unreadable> {
        // Names and scripts are whatever bytes their users wrote.
        Unreadable::parse(&String::from_utf8_lossy(body))
    }

    async fn count(
        &self,
        post: Post,
        scheduler: &str,
        mut update: Update,
        sink: &Sink,
    ) -> Result<Receipt, NotCounted> {
        let run = post.run(scheduler);
        // The scheduler is in the key, or a token for another one could resize this run.
        let key = format!("{:?}", (run.scheduler, run.cluster, run.job_id, text(&post.submit)));
        let mut sizes = self.resized.get(sink, &key)?.unwrap_or_default();
        if run.is_resizing() {
            sizes.add(&run);
            self.resized.put(sink, &mut update, &key, sink.now().steady, sizes)?;
        } else if run.is_over() {
            let events = run.placement(post.queue_wait).into_iter().chain(run.outcome(&sizes));
            events.for_each(|event| update.push(&event));
        }
        sink.store(update).await
    }
}

impl Post {
    fn run<'a>(&'a self, scheduler: &'a str) -> Run<'a> {
        let end = time(&self.end);
        Run {
            scheduler: first_given(scheduler, text(&self.cluster)),
            cluster: text(&self.cluster),
            job_id: self.jobid,
            state: &self.state,
            tenant: first_given(text(&self.account), text(&self.username)),
            name: text(&self.job_name),
            tier: first_given(text(&self.qos), text(&self.partition)),
            nodes: text(&self.nodes),
            tres: text(&self.tres_alloc),
            submit: time(&self.submit),
            last_start: time(&self.start),
            // After a resize, `@start` is the time of that, while `elapsed` covers the whole run.
            first_start: end
                .zip(self.elapsed)
                .map(|(end, elapsed)| Time(end.0.saturating_sub((elapsed * 1e3) as u64))),
            end,
            runtime: self.elapsed,
        }
    }
}

fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}

/// Slurm writes UTC with no zone, or `Unknown`.
fn time(date: &Option<String>) -> Option<Time> {
    run::time(Offset::UTC.to_timestamp(text(date).parse::<DateTime>().ok()?).ok()?)
}
