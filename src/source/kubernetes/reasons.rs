//! The scheduler's "0/N nodes are available" message, reduced to a small set of words.

use serde::{Deserialize, Serialize};

use super::resources::usual_name;

/// So many nodes were turned down for one reason.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub kind: String,
    pub reason: String,
    pub nodes: u32,
}

pub type Rejections = Vec<Rejection>;

const RESOURCES: &str = "insufficient_resources";
const CONSTRAINT: &str = "constraint_mismatch";
const DEDICATED: &str = "dedicated_constraint_mismatch";
const MAINTENANCE: &str = "maintenance";
const LIMIT: &str = "limit_not_satisfied";

/// A part of the scheduler's words, with our kind and reason. The first that is found applies.
const REASONS: &[(&str, &str, &str)] = &[
    ("Too many pods", RESOURCES, "pods"),
    ("free ports", RESOURCES, "ports"),
    ("max volume count", RESOURCES, "volumes"),
    ("enough free storage", RESOURCES, "storage"),
    ("available persistent volumes", RESOURCES, "storage"),
    ("cannot allocate all claims", RESOURCES, "devices"),
    ("were unschedulable", MAINTENANCE, "cordoned"),
    ("unknown conditions", MAINTENANCE, "node_condition"),
    (" taint", DEDICATED, "taint"),
    ("volume node affinity", CONSTRAINT, "volume_affinity"),
    ("PersistentVolume's node affinity", CONSTRAINT, "volume_affinity"),
    ("available volume zone", CONSTRAINT, "volume_affinity"),
    ("node affinity", CONSTRAINT, "node_affinity"),
    ("NodeAffinity", CONSTRAINT, "node_affinity"),
    ("affinity terms conflict", CONSTRAINT, "node_affinity"),
    ("requested node name", CONSTRAINT, "node_name"),
    ("required features", CONSTRAINT, "node_features"),
    ("missing required label", CONSTRAINT, "topology_label"),
    ("topology spread", LIMIT, "topology_spread"),
    ("anti-affinity", LIMIT, "pod_anti_affinity"),
    ("pod affinity", LIMIT, "pod_affinity"),
    ("no available disk", LIMIT, "volume_in_use"),
    ("ReadWriteOncePod", LIMIT, "volume_in_use"),
    ("persistentvolume", CONSTRAINT, "volume_claim"),
    ("PersistentVolume", CONSTRAINT, "volume_claim"),
    ("pvc(s)", CONSTRAINT, "volume_claim"),
    ("StorageClass", CONSTRAINT, "volume_claim"),
    ("resourceclaim", CONSTRAINT, "resource_claim"),
    ("resource driver", CONSTRAINT, "resource_claim"),
    ("device class", CONSTRAINT, "resource_claim"),
    ("allocate devices", CONSTRAINT, "resource_claim"),
];

/// `None` if the note is no verdict. One that tells nothing about nodes has no rejections.
pub fn rejections(note: &str) -> Option<Rejections> {
    if note.starts_with("skip schedule deleting pod") {
        return None;
    }
    let Some((all, rest)) = note
        .strip_prefix("0/")
        .and_then(|rest| rest.split_once(" nodes are available: "))
        .and_then(|(all, rest)| Some((all.parse().ok()?, rest)))
    else {
        return Some(Vec::new());
    };
    // What follows the first sentence is about preemption, and counts the same nodes again.
    let body = rest.split_once(". ").map_or(rest, |(body, _)| body).trim_end_matches('.');
    let mut counted: Vec<(u32, &str)> = body.split(", ").filter_map(with_count).collect();
    if with_count(body).is_none() && !body.is_empty() {
        // The pod failed a check that comes before any node is looked at.
        counted = vec![(all, body)];
    }
    let rejection = |(nodes, words)| {
        let (kind, reason) = reduce(words);
        Rejection { kind: kind.into(), reason: reason.into(), nodes }
    };
    Some(counted.into_iter().filter(|(nodes, _)| *nodes > 0).map(rejection).collect())
}

fn with_count(part: &str) -> Option<(u32, &str)> {
    let (count, words) = part.split_once(' ')?;
    Some((count.parse().ok()?, words))
}

fn reduce(words: &str) -> (&'static str, &'static str) {
    if let Some(resource) = words.strip_prefix("Insufficient ") {
        let reason = usual_name(resource).map_or("other", |name| name.trim_end_matches("_bytes"));
        return (RESOURCES, reason);
    }
    // Users' own names come in quotes or braces, and must not be taken for the scheduler's words.
    let words = words.split(['"', '{']).next().unwrap_or_default();
    let known = REASONS.iter().find(|(part, ..)| words.contains(part));
    known.map_or(("other", "other"), |(_, kind, reason)| (kind, reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(body: &str) -> String {
        let rejections = rejections(&format!("0/8 nodes are available: {body}")).unwrap();
        let each = rejections.iter().map(|found| format!("{} {}", found.nodes, found.reason));
        each.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn only_the_first_histogram_is_read_whatever_follows_it() {
        let body = "7 Insufficient memory, 1 node(s) had untolerated taint {a.b/c: anti-affinity}, \
                    2 Insufficient nvidia.com/gpu.";
        for tail in [
            "",
            " preemption: 0/8 nodes are available: 1 Insufficient cpu, 7 Preemption is not helpful for scheduling.",
            " preemption: not eligible due to preemptionPolicy=Never.",
            " no new claims to deallocate, preemption: 0/8 nodes are available: 2 Insufficient cpu.",
            " preemption: found a potential placement for pod on node n, preempting 2 victims",
            " not found",
        ] {
            assert_eq!(read(&format!("{body}{tail}")), "7 memory, 1 taint, 2 gpu", "{tail}");
        }
    }

    #[test]
    fn a_message_with_no_count_is_about_every_node() {
        for body in [
            "pod has unbound immediate PersistentVolumeClaims. not found",
            r#"persistentvolumeclaim "no.anti-affinity" not found. not found"#,
        ] {
            assert_eq!(read(body), "8 volume_claim");
        }
    }

    #[test]
    fn a_renamed_reason_keeps_its_word_and_an_unknown_one_is_other() {
        for (words, reason) in [
            ("node(s) had untolerated taint(s)", "taint"),
            ("node(s) had volume node affinity conflict", "volume_affinity"),
            ("node(s) didn't match PersistentVolume's node affinity", "volume_affinity"),
            (
                "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode",
                "volume_in_use",
            ),
            (
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod",
                "volume_in_use",
            ),
            ("node(s) didn't satisfy plugin(s) [NodeAffinity]", "node_affinity"),
            ("node(s) didn't match Pod's required features", "node_features"),
            ("Insufficient ephemeral-storage", "disk"),
            ("Insufficient example.com/widget", "other"),
            ("node(s) were too warm, or too cold", "other"),
        ] {
            assert_eq!(read(&format!("3 {words}.")), format!("3 {reason}"));
        }
    }

    #[test]
    fn a_failure_may_have_no_rejections_and_a_skipped_pod_was_not_tried() {
        assert!(rejections("no nodes available to schedule pods").unwrap().is_empty());
        assert!(rejections("skip schedule deleting pod: lab/gone").is_none());
    }
}
