//! Nomad's reasons for passing over a node. They hold users' values, so only our words are kept.

use std::collections::BTreeMap;

use super::frame::Search;
use crate::event::VetoKind::{
    self, ConstraintMismatch, InsufficientResources, LimitNotSatisfied, Other,
};

/// A kind and a reason.
pub type Why = (VetoKind, &'static str);

const OTHER: Why = (Other, "other");

/// By how Nomad's text starts. The first that fits counts.
const FILTERED: &[(&str, Why)] = &[
    ("distinct_hosts", (LimitNotSatisfied, "distinct_hosts")),
    ("distinct_property", (LimitNotSatisfied, "distinct_property")),
    ("computed class ineligible", (ConstraintMismatch, "computed_class")),
    ("${attr.", (ConstraintMismatch, "attribute")),
    ("${meta.", (ConstraintMismatch, "meta")),
    ("${node.", (ConstraintMismatch, "node")),
    ("${", (ConstraintMismatch, "attribute")),
    ("missing property", (ConstraintMismatch, "attribute")),
    ("missing drivers", (ConstraintMismatch, "driver")),
    ("missing devices", (ConstraintMismatch, "device")),
    ("missing network", (ConstraintMismatch, "network")),
    ("missing host network", (ConstraintMismatch, "network")),
    ("missing secrets provider", (ConstraintMismatch, "secrets_provider")),
    ("missing compatible host volumes", (ConstraintMismatch, "volume")),
    ("missing CSI", (ConstraintMismatch, "volume")),
    ("CSI ", (ConstraintMismatch, "volume")),
    ("did not meet topology", (ConstraintMismatch, "volume")),
];

const EXHAUSTED: &[(&str, Why)] = &[
    ("cpu", (InsufficientResources, "cpu")),
    ("cores", (InsufficientResources, "cores")),
    ("memory", (InsufficientResources, "memory")),
    ("disk", (InsufficientResources, "disk")),
    ("device", (InsufficientResources, "devices")),
    ("network: port collision", (InsufficientResources, "ports")),
    ("network: reserved port collision", (InsufficientResources, "ports")),
    ("network: dynamic port", (InsufficientResources, "ports")),
    ("reserved port collision", (InsufficientResources, "ports")),
    ("network", (InsufficientResources, "network")),
    ("bandwidth", (InsufficientResources, "network")),
    ("max allocation", (LimitNotSatisfied, "max_allocations")),
];

/// How many nodes the search passed over for each reason. A node has only its first.
pub fn of(search: &Search) -> BTreeMap<Why, u64> {
    let mut nodes = BTreeMap::new();
    for (words, reasons, total) in [
        (FILTERED, &search.constraint_filtered, search.nodes_filtered),
        (EXHAUSTED, &search.dimension_exhausted, search.nodes_exhausted),
    ] {
        let mut unexplained = total;
        for (text, count) in reasons.iter().flatten() {
            let known = words.iter().find(|(start, _)| text.starts_with(start));
            *nodes.entry(known.map_or(OTHER, |(_, why)| *why)).or_default() += u64::from(*count);
            unexplained = unexplained.saturating_sub(*count);
        }
        *nodes.entry(OTHER).or_default() += u64::from(unexplained);
    }
    // A quota stops the search as a whole, so Nomad counts no nodes for it.
    if search.hit_quota() {
        nodes.insert((LimitNotSatisfied, "quota"), 1);
    }
    nodes.retain(|_, count| *count > 0);
    nodes
}
