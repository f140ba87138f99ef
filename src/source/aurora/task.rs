//! The fields that are used of a post of Aurora's webhook.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::known::Job;
use crate::event::Resources;
use crate::source::{MIB, job_label, label};
use crate::time::Time;

#[derive(Deserialize)]
pub struct Post {
    pub task: Task,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    assigned_task: Assigned,
    pub status: Status,
    /// The whole history, with the change that is posted last.
    task_events: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Assigned {
    task_id: String,
    instance_id: Option<u32>,
    slave_host: Option<String>,
    task: Config,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    job: JobKey,
    tier: Option<String>,
    #[serde(default)]
    production: bool,
    #[serde(default)]
    resources: Vec<Resource>,
    // Up to 0.19 these stand beside the list, for the same amounts.
    num_cpus: Option<f64>,
    ram_mb: Option<f64>,
    disk_mb: Option<f64>,
}

#[derive(Deserialize)]
struct JobKey {
    role: String,
    environment: String,
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    set_field: String,
    /// A number, or a port's name.
    value: Box<RawValue>,
}

#[derive(Deserialize)]
pub struct Change {
    pub timestamp: Time,
    status: Status,
    message: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Throttled,
    Pending,
    Assigned,
    Preempting,
    #[serde(rename = "FINISHED", alias = "FAILED", alias = "KILLED", alias = "LOST")]
    Ended,
    #[serde(other)]
    Other,
}

impl Task {
    pub fn id(&self) -> &str {
        &self.assigned_task.task_id
    }

    pub fn job(&self) -> Job {
        let JobKey { role, environment, name } = &self.assigned_task.task.job;
        let name = job_label(&format!("{environment}/{name}")).into_owned();
        Job { tenant: label(role).into_owned(), name, tier: label(self.tier()).into_owned() }
    }

    /// Its place in its job, which has one task at a time.
    pub fn instance(&self) -> String {
        self.assigned_task.instance_id.map_or_else(|| label(self.id()).into(), |id| id.to_string())
    }

    pub fn host(&self) -> &str {
        self.assigned_task.slave_host.as_deref().unwrap_or_default()
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.status, Status::Throttled | Status::Pending)
    }

    fn tier(&self) -> &str {
        let config = &self.assigned_task.task;
        let tier = config.tier.as_deref().filter(|tier| !tier.is_empty());
        tier.unwrap_or(if config.production { "prod" } else { "non_prod" })
    }

    pub fn resources(&self) -> Resources<'static> {
        let config = &self.assigned_task.task;
        let listed = |field: &str| {
            let resource = config.resources.iter().find(|resource| resource.set_field == field)?;
            resource.value.get().parse::<f64>().ok()
        };
        let amounts = [
            ("cpu", listed("NUM_CPUS").or(config.num_cpus), 1.0),
            ("memory_bytes", listed("RAM_MB").or(config.ram_mb), MIB),
            ("disk_bytes", listed("DISK_MB").or(config.disk_mb), MIB),
            ("gpu", listed("NUM_GPUS").filter(|gpus| *gpus > 0.0), 1.0),
        ];
        let known = |(name, amount, unit): (&'static str, Option<f64>, f64)| {
            Some((name.into(), amount? * unit))
        };
        amounts.into_iter().filter_map(known).collect()
    }

    /// When it first had this status.
    pub fn change_to(&self, status: Status) -> Option<&Change> {
        self.task_events.iter().find(|change| change.status == status)
    }

    pub fn first_change(&self) -> Option<&Change> {
        self.task_events.first()
    }

    pub fn last_change(&self) -> Option<&Change> {
        self.task_events.last()
    }
}

impl Change {
    pub fn seconds_since(&self, earlier: &Change) -> f64 {
        // The two may come from the clocks of different leaders.
        self.timestamp.since(earlier.timestamp).as_secs_f64()
    }

    /// The id of the task that a preemption makes room for.
    pub fn preemptor(&self) -> Option<&str> {
        self.message.as_deref()?.strip_prefix("Preempting in favor of ")
    }
}
