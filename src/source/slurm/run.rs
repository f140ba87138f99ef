//! One run of a job, and the events that it makes. A requeued job has several, with one job id.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::tres::{self, Amounts};
use crate::event::{Event, Outcome, Resources, Text, Type, Victim};
use crate::key;
use crate::source::{Stored, job_label, label};
use crate::time::Time;

/// A run that is resized more often counts at its last size from then on.
const MAX_SIZES: usize = 256;

pub struct Run<'a> {
    pub scheduler: &'a str,
    pub cluster: &'a str,
    /// An array task's own, and not that of its array.
    pub job_id: u64,
    pub state: &'a str,
    pub tenant: &'a str,
    pub name: &'a str,
    pub tier: &'a str,
    pub nodes: &'a str,
    /// What it held at its end, on all its nodes together. Empty if it never started.
    pub tres: &'a str,
    pub submit: Option<Time>,
    pub first_start: Option<Time>,
    /// When it got its last size.
    pub last_start: Option<Time>,
    pub end: Option<Time>,
    pub runtime: Option<f64>,
}

/// What a run held before each time that it was resized, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Sizes(Vec<(Time, Amounts)>);

impl Stored for Sizes {}

impl Sizes {
    /// Takes the record that Slurm writes just before a resize. It may come twice, or late.
    pub fn add(&mut self, resizing: &Run<'_>) {
        if let Some((until, amounts)) = resizing.end.zip(tres::parse(resizing.tres))
            && let Err(place) = self.0.binary_search_by_key(&until, |(until, _)| *until)
            && self.0.len() < MAX_SIZES
        {
            self.0.insert(place, (until, amounts));
        }
    }
}

impl Run<'_> {
    pub fn is_resizing(&self) -> bool {
        self.state == "RESIZING"
    }

    pub fn is_over(&self) -> bool {
        !matches!(self.state, "RUNNING" | "SUSPENDED" | "RESIZING")
    }

    pub fn is_victim(&self) -> bool {
        self.state == "PREEMPTED"
    }

    pub fn has_started(&self) -> bool {
        !self.tres.is_empty()
    }

    pub fn placement(&self, wait: Option<f64>) -> Option<Event<'static>> {
        self.has_started().then(|| Event {
            time: self.first_start.or(self.last_start),
            outcome: Some(Outcome::Assigned),
            wait_seconds: wait.filter(|wait| *wait >= 0.0),
            ..self.event(Type::OfferEvaluation)
        })
    }

    /// Its preemption, or else its end. A run that never started has neither.
    pub fn outcome(&self, earlier: &Sizes) -> Option<Event<'static>> {
        let resources = self.mean_resources(earlier);
        if self.is_victim() {
            let Event { tenant, job, scheduler, id, time, .. } = self.event(Type::Preemption);
            let victim = Victim {
                tenant,
                job,
                tier: owned(label(self.tier)),
                task: self.job_id.to_string().into(),
                node: owned(label(self.nodes)),
                resources,
                runtime_seconds: self.runtime,
                lost_seconds: None,
            };
            let victims = vec![victim];
            return Some(Event { scheduler, id, time, victims, ..Event::new(Type::Preemption) });
        }
        self.has_started().then(|| Event {
            resources: Some(resources),
            runtime_seconds: self.runtime,
            ..self.event(Type::TaskFinished)
        })
    }

    /// Each size weighs as much as it lasted, so that amount × runtime is the work that was done.
    /// It is empty if what the run held is not known, which makes a victim uncosted.
    fn mean_resources(&self, earlier: &Sizes) -> Resources<'static> {
        let Some(mut amounts) = tres::parse(self.tres) else { return Vec::new() };
        if let Some((start, end)) = self.first_start.zip(self.end)
            && start < end
            && !earlier.0.is_empty()
        {
            let last = (end, std::mem::take(&mut amounts));
            let mut from = start;
            for (until, size) in earlier.0.iter().chain([&last]) {
                let until = (*until).clamp(from, end);
                let share = until.since(from).div_duration_f64(end.since(start));
                for (name, amount) in size {
                    *amounts.entry(name.clone()).or_default() += amount * share;
                }
                from = until;
            }
        }
        amounts.into_iter().map(|(name, amount)| (name.into(), amount)).collect()
    }

    fn event(&self, r#type: Type) -> Event<'static> {
        Event {
            scheduler: owned(label(self.scheduler)),
            tenant: owned(label(self.tenant)),
            job: owned(job_label(self.name)),
            id: self.id().into(),
            time: self.end,
            ..Event::new(r#type)
        }
    }

    /// Stores hold these, so the recipe must not change.
    fn id(&self) -> String {
        let [submit, start] = [self.submit, self.last_start].map(|time| {
            let time = time.and_then(|time| Timestamp::from_millisecond(time.0 as i64).ok());
            time.map_or(String::new(), |time| time.strftime("%Y-%m-%dT%H:%M:%S").to_string())
        });
        // A run that was requeued by hand has the one state in sacct, and the other in most posts.
        let state = if self.state == "REQUEUED" { "PENDING" } else { self.state };
        let run = key::join([self.cluster, &self.job_id.to_string(), &submit, &start, state]);
        format!("slurm/{:x}", xxh3_128(&run))
    }
}

pub fn first_given<'a>(first: &'a str, second: &'a str) -> &'a str {
    if first.is_empty() { second } else { first }
}

/// `None` before 1970.
pub fn time(timestamp: Timestamp) -> Option<Time> {
    timestamp.as_millisecond().try_into().ok().map(Time)
}

fn owned(text: Text<'_>) -> Text<'static> {
    text.into_owned().into()
}
