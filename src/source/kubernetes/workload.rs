//! The job that a pod belongs to. A pod names only its direct owner, so the rest is read from names.

use std::ops::Range;

use serde::Deserialize;

/// The years 2017 to 2064 in minutes since 1970. A date such as 20270102 is eight digits too, but
/// as minutes it is older than Kubernetes.
const SCHEDULED_MINUTES: Range<u32> = 25_000_000..50_000_000;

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

    pub fn workload(&self, labels: Option<&Labels>) -> Option<&str> {
        let hash = labels.and_then(|labels| labels.pod_template_hash.as_deref());
        match (&*self.kind, self.name.rsplit_once('-')) {
            _ if self.is_node() => None,
            ("ReplicaSet", Some((deployment, suffix))) if Some(suffix) == hash => Some(deployment),
            ("Job", Some((cron_job, suffix))) if is_schedule(suffix) => Some(cron_job),
            _ => Some(&self.name),
        }
    }
}

fn is_schedule(suffix: &str) -> bool {
    suffix.len() == 8 && suffix.parse().is_ok_and(|minutes| SCHEDULED_MINUTES.contains(&minutes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_named_after_the_workload() {
        let labels = Labels { pod_template_hash: Some("7c48dc54f4".into()) };
        for (kind, name, expected) in [
            ("ReplicaSet", "my-web-7c48dc54f4", Some("my-web")),
            ("ReplicaSet", "by-hand", Some("by-hand")),
            ("Job", "nightly-etl-29981520", Some("nightly-etl")),
            ("Job", "long-suspended-27000000", Some("long-suspended")),
            ("Job", "report-2026-29981520", Some("report-2026")),
            ("Job", "report-2026", Some("report-2026")),
            ("Job", "backfill-20270102", Some("backfill-20270102")),
            ("StatefulSet", "kafka-29981520", Some("kafka-29981520")),
            ("DaemonSet", "agent", Some("agent")),
            ("Node", "node-1", None),
        ] {
            let owner = Owner { kind: kind.into(), name: name.into(), controller: None };
            assert_eq!(owner.workload(Some(&labels)), expected, "{name}");
        }
    }
}
