//! The job that a pod belongs to. A pod names only its direct owner, so the rest is read from names.

use serde::Deserialize;

use crate::time::Time;

/// How far a Job's scheduled time may lie from its pod's creation. A date such as 20270102 is
/// eight digits too, but as minutes it is many years ago.
const MINUTES_IN_A_YEAR: u64 = 366 * 24 * 60;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Labels {
    pod_template_hash: Option<String>,
}

#[derive(Deserialize)]
pub struct Owner {
    kind: String,
    name: String,
    controller: Option<bool>,
}

pub fn controller(owners: &[Owner]) -> Option<&Owner> {
    owners.iter().find(|owner| owner.controller == Some(true)).or(owners.first())
}

impl Owner {
    /// A node owns the static pods that its kubelet runs with no scheduler.
    pub fn is_node(&self) -> bool {
        self.kind == "Node"
    }

    pub fn workload(&self, labels: Option<&Labels>, created: Option<Time>) -> Option<&str> {
        let hash = labels.and_then(|labels| labels.pod_template_hash.as_deref());
        match (&*self.kind, self.name.rsplit_once('-')) {
            _ if self.is_node() => None,
            ("ReplicaSet", Some((deployment, suffix))) if Some(suffix) == hash => Some(deployment),
            ("Job", Some((cron_job, suffix))) if is_schedule(suffix, created) => Some(cron_job),
            _ => Some(&self.name),
        }
    }
}

fn is_schedule(suffix: &str, created: Option<Time>) -> bool {
    let minutes = suffix.parse::<u64>().ok().filter(|_| suffix.len() == 8);
    minutes
        .zip(created)
        .is_some_and(|(minutes, created)| minutes.abs_diff(created.0 / 60_000) < MINUTES_IN_A_YEAR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_named_after_the_workload() {
        let labels = Labels { pod_template_hash: Some("7c48dc54f4".into()) };
        let created = Some(Time(29_981_533 * 60_000));
        for (kind, name, expected) in [
            ("ReplicaSet", "my-web-7c48dc54f4", Some("my-web")),
            ("ReplicaSet", "by-hand", Some("by-hand")),
            ("Job", "nightly-etl-29981520", Some("nightly-etl")),
            ("Job", "report-2026-29981520", Some("report-2026")),
            ("Job", "report-2026", Some("report-2026")),
            ("Job", "backfill-20270102", Some("backfill-20270102")),
            ("StatefulSet", "kafka-29981520", Some("kafka-29981520")),
            ("DaemonSet", "agent", Some("agent")),
            ("Node", "node-1", None),
        ] {
            let owner = Owner { kind: kind.into(), name: name.into(), controller: None };
            assert_eq!(owner.workload(Some(&labels), created), expected, "{name}");
        }
    }
}
