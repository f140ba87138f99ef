//! Slurm: what `jobcomp/elasticsearch` posts at the end of each run of a job.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::{Deserialize, Deserializer, de};
use xxhash_rust::xxh3::xxh3_128;

use super::{MIB, Posted, Sink, Unreadable, Update, job_label, label};
use crate::event::{Event, Outcome, Resources, Type, Victim};
use crate::ingest::{NotCounted, Receipt};
use crate::key;

#[derive(Default)]
pub struct Slurm;

/// One run. A requeued job has several, with one `jobid`.
#[derive(Deserialize)]
pub struct Run {
    jobid: u64,
    state: String,
    elapsed: Option<f64>,
    cluster: Option<String>,
    account: Option<String>,
    username: Option<String>,
    job_name: Option<String>,
    qos: Option<String>,
    partition: Option<String>,
    #[serde(rename = "@submit")]
    submit: Option<String>,
    #[serde(rename = "@start")]
    start: Option<String>,
    #[serde(rename = "@end")]
    end: Option<String>,
    #[serde(rename = "@queue_wait")]
    queue_wait: Option<f64>,
    #[serde(rename = "tres_alloc", default, deserialize_with = "resources")]
    resources: Resources<'static>,
}

impl Posted for Slurm {
    const NAME: &str = "slurm";
    type Document = Run;

    fn read(body: &[u8]) -> Result<Run, Unreadable> {
        // Names and scripts are whatever bytes their users wrote.
        Unreadable::parse(&String::from_utf8_lossy(body))
    }

    async fn count(
        &self,
        run: Run,
        scheduler: &str,
        mut update: Update,
        sink: &Sink,
    ) -> Result<Receipt, NotCounted> {
        run.push_events(scheduler, &mut update);
        sink.store(update).await
    }
}

impl Run {
    fn push_events(&self, scheduler: &str, update: &mut Update) {
        // The run goes on, and its last post covers all of it. This `elapsed` is its time limit.
        if self.state == "RESIZING" {
            return;
        }
        let scheduler = if scheduler.is_empty() { first([&self.cluster]) } else { scheduler };
        let tenant = label(first([&self.account, &self.username]));
        let job = job_label(first([&self.job_name]));
        let id = self.id();
        let event = |r#type| Event {
            scheduler: label(scheduler),
            id: id.as_str().into(),
            ..Event::new(r#type)
        };
        let of_job = |r#type| Event { tenant: tenant.clone(), job: job.clone(), ..event(r#type) };

        if self.has_started() {
            update.push(&Event {
                outcome: Some(Outcome::Assigned),
                wait_seconds: self.queue_wait.filter(|wait| *wait >= 0.0),
                ..of_job(Type::OfferEvaluation)
            });
        }
        if self.state == "PREEMPTED" {
            let victim = Victim {
                tenant: tenant.clone(),
                job: job.clone(),
                tier: label(first([&self.qos, &self.partition])),
                task: self.jobid.to_string().into(),
                resources: self.resources.clone(),
                runtime_seconds: self.elapsed,
                lost_seconds: None,
                node: Default::default(),
            };
            let time =
                unix_seconds(first([&self.end])).map(|at| crate::time::Time(at as u64 * 1000));
            update.push(&Event { victims: vec![victim], time, ..event(Type::Preemption) });
        } else if self.has_started() {
            update.push(&Event {
                resources: Some(self.resources.clone()),
                runtime_seconds: self.elapsed,
                ..of_job(Type::TaskFinished)
            });
        }
    }

    fn has_started(&self) -> bool {
        !self.resources.is_empty()
    }

    fn id(&self) -> String {
        let [cluster, submit, start] =
            [&self.cluster, &self.submit, &self.start].map(|field| first([field]));
        let run = key::join([cluster, &self.jobid.to_string(), submit, start, &self.state]);
        format!("slurm/{:x}", xxh3_128(&run))
    }
}

/// The first that is there and not empty.
fn first<const N: usize>(fields: [&Option<String>; N]) -> &str {
    fields.into_iter().flatten().find(|text| !text.is_empty()).map_or("", String::as_str)
}

/// Slurm writes UTC with no zone, or `Unknown`.
fn unix_seconds(date: &str) -> Option<f64> {
    let time = Offset::UTC.to_timestamp(date.parse::<DateTime>().ok()?).ok()?;
    Some(time.as_second() as f64).filter(|seconds| *seconds >= 0.0)
}

fn resources<'de, D: Deserializer<'de>>(json: D) -> Result<Resources<'static>, D::Error> {
    let list = Option::<String>::deserialize(json)?.unwrap_or_default();
    parse_tres(&list).ok_or_else(|| de::Error::custom("bad amount"))
}

/// Reads `cpu=4,mem=16G,node=1,gres/gpu=1,gres/gpu:a100=1`.
fn parse_tres(list: &str) -> Option<Resources<'static>> {
    let (mut cpu, mut memory, mut gpu, mut typed_gpus) = (None, None, None, None);
    for (name, amount) in list.split(',').filter_map(|item| item.split_once('=')) {
        match name {
            "cpu" => cpu = Some(scaled(amount, 1.0)?),
            "mem" => memory = Some(scaled(amount, MIB)?),
            "gres/gpu" => gpu = Some(scaled(amount, 1.0)?),
            _ if name.starts_with("gres/gpu:") => {
                *typed_gpus.get_or_insert(0.0) += scaled(amount, 1.0)?;
            }
            _ => {}
        }
    }
    // The typed ones are the same GPUs again, and count only if the total is not tracked.
    let amounts = [("cpu", cpu), ("memory_bytes", memory), ("gpu", gpu.or(typed_gpus))];
    Some(amounts.into_iter().filter_map(|(name, amount)| Some((name.into(), amount?))).collect())
}

/// A number with a binary suffix, or else in `unit`s.
fn scaled(amount: &str, unit: f64) -> Option<f64> {
    let suffixed = (1..)
        .zip(['K', 'M', 'G', 'T', 'P'])
        .find_map(|(power, suffix)| Some((amount.strip_suffix(suffix)?, 1024_f64.powi(power))));
    let (number, unit) = suffixed.unwrap_or((amount, unit));
    Some(number.parse::<f64>().ok()? * unit)
}
