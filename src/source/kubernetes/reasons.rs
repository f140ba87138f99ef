//! Why a scheduler turned nodes down, reduced to a small set of words.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::objects::resources::usual_name;
use crate::event::VetoKind;

/// So many nodes were turned down for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub kind: String,
    pub reason: String,
    pub nodes: u32,
}

pub type Rejections = Vec<Rejection>;

pub const RESOURCES: &str = VetoKind::InsufficientResources.name();
pub const CONSTRAINT: &str = VetoKind::ConstraintMismatch.name();
pub const DEDICATED: &str = VetoKind::DedicatedConstraintMismatch.name();
pub const MAINTENANCE: &str = VetoKind::Maintenance.name();
const LIMIT: &str = VetoKind::LimitNotSatisfied.name();

/// Why a pod waits that no scheduler has been given yet.
pub const GATED: &str = "gated";
/// Why a Workload waits that Kueue has not refused yet.
pub const QUEUED: &str = "queued";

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

/// The same for the plugins for gangs and quotas, whose messages quote names in the middle.
const PLUGIN_REASONS: &[(&str, &str, &str)] = &[
    ("enough sibling pods", LIMIT, "gang"),
    ("gated pods in the same PodGroup", LIMIT, "gang"),
    ("failed recently", LIMIT, "gang"),
    ("last failed in", LIMIT, "gang"),
    ("optimistic rejection", LIMIT, "gang"),
    ("rejection in Unreserve", LIMIT, "gang"),
    ("rejected due to timeout after waiting", LIMIT, "gang"),
    ("gets rejected due to", LIMIT, "gang"),
    ("pods from a gang", LIMIT, "gang"),
    ("resource gap", RESOURCES, "gang"),
    (" ElasticQuota ", RESOURCES, "quota"),
    ("Insufficient quotas", RESOURCES, "quota"),
];

/// The beginnings of the taints that say that a node is sick or is being taken away. Any other
/// taint reserves the node for somebody.
const MAINTENANCE_TAINTS: &[(&str, &str)] = &[
    ("node.kubernetes.io/unschedulable", "cordoned"),
    ("ToBeDeletedByClusterAutoscaler", "cordoned"),
    ("karpenter.sh/disrupt", "cordoned"),
    ("node.kubernetes.io/", "node_condition"),
    ("node.cloudprovider.kubernetes.io/", "node_condition"),
];

/// The reasons that rule a node out whatever else runs on it.
const NODE_SELECTION: [&str; 5] =
    ["node_affinity", "node_name", "taint", "cordoned", "node_condition"];

impl Rejection {
    pub fn new((kind, reason): (&str, &str), nodes: u32) -> Rejection {
        Rejection { kind: kind.into(), reason: reason.into(), nodes }
    }
}

/// For a refusal that is about the job, and not about nodes.
pub fn single(kind: &str, reason: &str) -> Rejections {
    vec![Rejection::new((kind, reason), 1)]
}

/// Adds up equal reasons, and puts first the one that blocks the most nodes that the pod could
/// otherwise use. A pod that may use 1 node of 100 waits because of that node, not of the other 99.
pub fn ranked(found: impl IntoIterator<Item = Rejection>) -> Rejections {
    let mut ranked = Rejections::new();
    for new in found.into_iter().filter(|found| found.nodes > 0) {
        match ranked.iter_mut().find(|old| old.kind == new.kind && old.reason == new.reason) {
            Some(old) => old.nodes = old.nodes.saturating_add(new.nodes),
            None => ranked.push(new),
        }
    }
    let rank = |it: &Rejection| {
        (NODE_SELECTION.contains(&&*it.reason), Reverse(it.nodes), it.reason != "gpu")
    };
    ranked.sort_by_key(rank);
    ranked
}

/// The reason that blocks the pod, or nothing.
pub fn leading(rejections: &[Rejection]) -> &str {
    rejections.first().map_or("", |first| &first.reason)
}

/// Reads `0/N nodes are available: …`, and Volcano's `unavailable`. `None` for any other message.
pub fn histogram(message: &str) -> Option<Rejections> {
    let (all, rest) = message.strip_prefix("0/")?.split_once(" nodes are ")?;
    let (all, rest) =
        (all.parse().ok()?, rest.trim_start_matches("un").strip_prefix("available: ")?);
    // What follows the first sentence is about preemption, and counts the same nodes again.
    let body = rest.split_once(". ").map_or(rest, |(body, _)| body).trim_end_matches('.');
    if with_count(body).is_none() && !body.is_empty() {
        // The pod failed a check that comes before any node is looked at.
        return Some(ranked([Rejection::new(reduce(body), all)]));
    }
    let counted = body.split(", ").filter_map(with_count);
    Some(ranked(counted.map(|(nodes, words)| Rejection::new(reduce(words), nodes))))
}

/// Splits `3 Insufficient cpu` into the number and the words.
pub fn with_count(part: &str) -> Option<(u32, &str)> {
    let (count, words) = part.split_once(' ')?;
    Some((count.parse().ok()?, words))
}

type Words = (&'static str, &'static str);

/// The kind and the reason of the first row whose text is in `words`.
pub fn look_up(table: &[(&str, &'static str, &'static str)], words: &str) -> Option<Words> {
    table.iter().find(|(part, ..)| words.contains(part)).map(|(_, kind, reason)| (*kind, *reason))
}

pub fn of_plugin(words: &str) -> Option<Words> {
    look_up(PLUGIN_REASONS, words)
}

/// Our kind and reason for one of the scheduler's.
pub fn reduce(words: &str) -> Words {
    if let Some(found) = of_plugin(words) {
        return found;
    }
    if let Some(resource) = words.strip_prefix("Insufficient ") {
        let reason = usual_name(resource).map_or("other", |name| name.trim_end_matches("_bytes"));
        return (RESOURCES, reason);
    }
    if let Some((_, taint)) = words.split_once(" taint {")
        && let Some((_, reason)) = MAINTENANCE_TAINTS.iter().find(|it| taint.starts_with(it.0))
    {
        return (MAINTENANCE, reason);
    }
    // Users' own names come in quotes or braces, and must not be taken for the scheduler's words.
    let words = words.split(['"', '{']).next().unwrap_or_default();
    look_up(REASONS, words).unwrap_or(("other", "other"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(body: &str) -> String {
        let rejections = histogram(&format!("0/8 nodes are available: {body}")).unwrap();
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
            assert_eq!(read(&format!("{body}{tail}")), "7 memory, 2 gpu, 1 taint", "{tail}");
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
    fn the_plugins_for_gangs_and_quotas_have_words_of_their_own() {
        for (body, expected) in [
            (
                "pre-filter pod a-0 cannot find enough sibling pods, current pods number: 2, minMember of group: 3",
                "8 gang",
            ),
            ("podGroup lab/a failed recently", "8 gang"),
            ("resource gap: map[nvidia.com/gpu:4]", "8 gang"),
            ("1 optimistic rejection in PostFilter", "1 gang"),
            (
                "Pod lab/a is rejected in PreFilter because ElasticQuota lab is more than Max",
                "8 quota",
            ),
            (
                "Pod lab/a is rejected in PreFilter because total ElasticQuota used is more than min",
                "8 quota",
            ),
        ] {
            assert_eq!(read(&format!("{body}. preemption: not eligible.")), expected, "{body}");
        }
    }

    #[test]
    fn a_taint_of_a_sick_or_leaving_node_is_maintenance() {
        for (taint, expected) in [
            ("node.kubernetes.io/not-ready: ", (MAINTENANCE, "node_condition")),
            ("node.kubernetes.io/unschedulable: ", (MAINTENANCE, "cordoned")),
            ("ToBeDeletedByClusterAutoscaler: 1798761600", (MAINTENANCE, "cordoned")),
            ("node-role.kubernetes.io/control-plane: ", (DEDICATED, "taint")),
            ("team: node.kubernetes.io/", (DEDICATED, "taint")),
        ] {
            assert_eq!(reduce(&format!("node(s) had untolerated taint {{{taint}}}")), expected);
        }
    }

    #[test]
    fn the_reason_that_blocks_the_usable_nodes_leads() {
        let body = "1 Insufficient cpu, 1 Insufficient nvidia.com/gpu, \
                    7 node(s) didn't match Pod's node affinity/selector.";
        assert_eq!(read(body), "1 gpu, 1 cpu, 7 node_affinity");
    }
}
