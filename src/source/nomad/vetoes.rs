//! Nomad's reasons for passing over a node. They hold users' values, so only our words are kept.

use std::collections::BTreeMap;

use super::frame::Search;

/// A kind and a reason.
pub type Why = (&'static str, &'static str);

const MISMATCH: &str = "constraint_mismatch";
const LIMIT: &str = "limit_not_satisfied";
const SHORTAGE: &str = "insufficient_resources";
const OTHER: Why = ("other", "other");

/// By how Nomad's text starts. The first that fits counts.
const FILTERED: &[(&str, Why)] = &[
    ("distinct_hosts", (LIMIT, "distinct_hosts")),
    ("distinct_property", (LIMIT, "distinct_property")),
    ("computed class ineligible", (MISMATCH, "computed_class")),
    ("${attr.", (MISMATCH, "attribute")),
    ("${meta.", (MISMATCH, "meta")),
    ("${node.", (MISMATCH, "node")),
    ("${", (MISMATCH, "attribute")),
    ("missing property", (MISMATCH, "attribute")),
    ("missing drivers", (MISMATCH, "driver")),
    ("missing devices", (MISMATCH, "device")),
    ("missing network", (MISMATCH, "network")),
    ("missing host network", (MISMATCH, "network")),
    ("missing secrets provider", (MISMATCH, "secrets_provider")),
    ("missing compatible host volumes", (MISMATCH, "volume")),
    ("missing CSI", (MISMATCH, "volume")),
    ("CSI ", (MISMATCH, "volume")),
    ("did not meet topology", (MISMATCH, "volume")),
];

const EXHAUSTED: &[(&str, Why)] = &[
    ("cpu", (SHORTAGE, "cpu")),
    ("cores", (SHORTAGE, "cores")),
    ("memory", (SHORTAGE, "memory")),
    ("disk", (SHORTAGE, "disk")),
    ("device", (SHORTAGE, "devices")),
    ("network: port collision", (SHORTAGE, "ports")),
    ("network: reserved port collision", (SHORTAGE, "ports")),
    ("network: dynamic port", (SHORTAGE, "ports")),
    ("reserved port collision", (SHORTAGE, "ports")),
    ("network", (SHORTAGE, "network")),
    ("bandwidth", (SHORTAGE, "network")),
    ("max allocation", (LIMIT, "max_allocations")),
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
    nodes.retain(|_, count| *count > 0);
    nodes
}
