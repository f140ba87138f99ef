//! The fields that are used of a post of Aurora's webhook.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::event::Resources;
use crate::source::{MIB, job_label, label};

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
    /// Milliseconds since 1970.
    pub timestamp: u64,
    status: Status,
    message: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Pending,
    Assigned,
    Preempting,
    #[serde(rename = "FINISHED", alias = "FAILED", alias = "KILLED", alias = "LOST")]
    Ended,
    #[serde(other)]
    Other,
}

/// As events name it. Stores hold these.
#[derive(Default, Serialize, Deserialize)]
pub struct Job {
    pub tenant: String,
    pub name: String,
}

impl Task {
    pub fn id(&self) -> &str {
        &self.assigned_task.task_id
    }

    pub fn job(&self) -> Job {
        let JobKey { role, environment, name } = &self.assigned_task.task.job;
        let name = job_label(&format!("{environment}/{name}")).into_owned();
        Job { tenant: label(role).into_owned(), name }
    }

    pub fn tier(&self) -> &str {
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

    pub fn last_change(&self) -> Option<&Change> {
        self.task_events.last()
    }
}

impl Change {
    pub fn seconds_since(&self, earlier: &Change) -> f64 {
        // The two may come from the clocks of different leaders.
        self.timestamp.saturating_sub(earlier.timestamp) as f64 / 1e3
    }

    /// The id of the task that a preemption makes room for.
    pub fn preemptor(&self) -> Option<&str> {
        self.message.as_deref()?.strip_prefix("Preempting in favor of ")
    }
}
