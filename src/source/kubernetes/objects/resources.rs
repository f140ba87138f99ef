//! What a pod holds on its node: its requests, added up as the scheduler does.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};

use super::meta::{Pairs, Stamp, Text};
use super::pod::Pod;
use crate::time::Time;

/// By the exporter's names for resources, in order.
pub type Amounts = Vec<(String, f64)>;

pub type Requests<'a> = Pairs<'a, Quantity>;

#[derive(Clone, Copy)]
pub struct Quantity(f64);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Requirements<'a> {
    pub requests: Requests<'a>,
}

pub struct Size {
    pub amounts: Amounts,
    /// It also holds something whose amount nothing tells.
    pub is_partial: bool,
    /// When a resize was last asked for, or answered.
    pub resized: Option<Time>,
    /// The kubelet has refused the size in the spec for good.
    pub is_infeasible: bool,
}

pub fn add(amounts: &mut Amounts, name: &str, amount: f64) {
    match amounts.binary_search_by(|(known, _)| known.as_str().cmp(name)) {
        Ok(position) => amounts[position].1 += amount,
        Err(position) => amounts.insert(position, (name.to_owned(), amount)),
    }
}

/// Amounts by Kubernetes' names for resources.
#[derive(Default)]
struct Sums<'a>(BTreeMap<&'a str, f64>);

impl<'a> Sums<'a> {
    fn of(&mut self, name: &'a str) -> &mut f64 {
        self.0.entry(name).or_default()
    }

    /// During a resize the scheduler reserves the largest of what is asked for, what the kubelet
    /// has allocated and what is in effect. It ignores a request that is infeasible.
    fn reserved(asked: &'a Requests, granted: [&'a Requests; 2], is_infeasible: bool) -> Sums<'a> {
        let is_ignored = is_infeasible && granted.iter().any(|granted| !granted.0.is_empty());
        let mut largest = Sums::default();
        for requests in granted.into_iter().chain((!is_ignored).then_some(asked)) {
            for (name, amount) in &requests.0 {
                let largest = largest.of(name);
                *largest = largest.max(amount.0);
            }
        }
        largest
    }
}

impl Pod<'_> {
    pub(super) fn size(&self) -> Size {
        let Pod { spec, status, .. } = self;
        let pending = status.conditions.if_true("PodResizePending");
        // Before 1.33 this was a field, and not a condition.
        let is_infeasible = pending.map_or(&*status.resize, |it| &*it.reason) == "Infeasible";
        let nothing = Requests::default();

        // Sidecars start in turn with the other init containers, and then run to the end.
        let (mut running, mut peak) = (Sums::default(), Sums::default());
        let init = spec.init_containers.iter().map(|it| (it, &*it.restart_policy == "Always"));
        for (container, stays) in init.chain(spec.containers.iter().map(|main| (main, true))) {
            let mut statuses =
                status.container_statuses.iter().chain(&status.init_container_statuses);
            let granted = statuses.find(|found| stays && found.name == container.name);
            let granted = granted
                .map_or([&nothing; 2], |it| [&it.resources.requests, &it.allocated_resources]);
            for (name, amount) in
                Sums::reserved(&container.resources.requests, granted, is_infeasible).0
            {
                let (together, peak) = (*running.of(name) + amount, peak.of(name));
                *peak = peak.max(together);
                if stays {
                    *running.of(name) = together;
                }
            }
        }

        let granted = [&status.resources.requests, &status.allocated_resources];
        let mut own = Sums::reserved(&spec.resources.requests, granted, is_infeasible);
        for (name, _) in &spec.resources.requests.0 {
            *peak.of(name) = *own.of(name);
        }
        let overhead = spec.overhead.0.iter().map(|(name, amount)| (&**name, amount.0));
        let mut amounts = Amounts::new();
        for (name, amount) in peak.0.into_iter().chain(overhead).filter(|found| found.1 > 0.0) {
            add(&mut amounts, usual_name(name).unwrap_or(name), amount);
        }
        let answers = [pending, status.conditions.if_true("PodResizeInProgress")];
        let answered = answers.into_iter().flatten().filter_map(|answer| answer.since()).max();
        Size {
            amounts,
            is_partial: false,
            resized: answered.max(self.resize_asked()),
            is_infeasible,
        }
    }

    /// Only the record of who wrote which field keeps the time of a resize that is over.
    fn resize_asked(&self) -> Option<Time> {
        #[derive(Default, Deserialize)]
        #[serde(default, bound = "'de: 'a")]
        struct Writer<'a> {
            subresource: Text<'a>,
            time: Stamp,
        }
        let json = self.metadata.managed_fields?.get();
        memchr::memmem::find(json.as_bytes(), br#""resize""#)?;
        let writers: Vec<Writer> = serde_json::from_str(json).ok()?;
        writers.iter().filter(|it| &*it.subresource == "resize").filter_map(|it| it.time.0).max()
    }
}

pub fn usual_name(resource: &str) -> Option<&'static str> {
    match resource {
        "cpu" => Some("cpu"),
        "memory" => Some("memory_bytes"),
        "ephemeral-storage" => Some("disk_bytes"),
        "gpu.intel.com/i915" | "gpu.intel.com/xe" => Some("gpu"),
        _ => resource.ends_with("/gpu").then_some("gpu"),
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Quantity, D::Error> {
        let amount = quantity(&Text::deserialize(json)?);
        amount.map(Quantity).ok_or_else(|| de::Error::custom("not a quantity"))
    }
}

fn quantity(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let (amount, suffix) = (number.parse::<f64>().ok()?, &text[number.len()..]);
    let power = |suffixes: &[&str]| Some(suffixes.iter().position(|it| *it == suffix)? as i32);
    let amount = if let Some(power) = power(&["", "m", "u", "n"]) {
        amount / 1000f64.powi(power)
    } else if let Some(power) = power(&["", "k", "M", "G", "T", "P", "E"]) {
        amount * 1000f64.powi(power)
    } else {
        amount * 1024f64.powi(power(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])?)
    };
    (0.0..=f64::MAX).contains(&amount).then_some(amount)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn quantities_read_in_every_form() {
        for (text, expected) in [
            ("2", 2.0),
            ("0.5", 0.5),
            ("1500m", 1.5),
            ("250u", 0.00025),
            ("1e3", 1e3),
            ("12E9", 12e9),
            ("1E", 1e18),
            ("3k", 3e3),
            ("129M", 129e6),
            ("1536Mi", 1_610_612_736.0),
        ] {
            assert_eq!(quantity(text), Some(expected), "{text}");
        }
        for text in ["", "Mi", "1K", "1 Gi", "-1", "1e999", "inf", "NaN", "1é"] {
            assert_eq!(quantity(text), None, "{text}");
        }
    }

    fn requests(spec: Value) -> Value {
        let json = json!({"metadata": {"uid": "1", "name": "pod"}, "spec": spec}).to_string();
        serde_json::from_str::<Pod>(&json).unwrap().size().amounts.into_iter().collect()
    }

    fn container(requests: Value) -> Value {
        json!({"resources": {"requests": requests}})
    }

    #[test]
    fn an_init_container_runs_beside_the_sidecars_before_it() {
        let sidecar = |cpu| json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": cpu, "memory": "1"}}});
        let init = [sidecar("1"), container(json!({"cpu": "8", "memory": "2"})), sidecar("2")];
        let main = container(json!({"cpu": "1", "memory": "10"}));
        assert_eq!(
            requests(json!({"initContainers": init, "containers": [main, main]})),
            json!({"cpu": 9.0, "memory_bytes": 22.0})
        );
    }

    #[test]
    fn the_pods_own_requests_replace_those_it_names_and_overhead_is_added() {
        let spec = json!({
            "containers": [container(json!({"cpu": "1", "memory": "10"}))],
            "resources": {"requests": {"cpu": "4"}},
            "overhead": {"cpu": "250m", "memory": "5"},
        });
        assert_eq!(requests(spec), json!({"cpu": 4.25, "memory_bytes": 15.0}));
    }

    #[test]
    fn gpus_of_all_vendors_are_one_resource() {
        let asked = json!({
            "nvidia.com/gpu": "1", "amd.com/gpu": "2", "gpu.intel.com/i915": "4",
            "nvidia.com/mig-1g.5gb": "1", "ephemeral-storage": "1Ki", "cpu": "0",
        });
        assert_eq!(
            requests(json!({"containers": [container(asked)]})),
            json!({"gpu": 7.0, "nvidia.com/mig-1g.5gb": 1.0, "disk_bytes": 1024.0})
        );
    }
}
