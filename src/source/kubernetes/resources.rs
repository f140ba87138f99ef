//! What a pod holds on its node: its requests, added up as the scheduler does.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};

/// By the exporter's names for resources.
pub type Amounts = Vec<(String, f64)>;

type Requests<'a> = BTreeMap<Name<'a>, Quantity>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Clone, Copy, Default)]
struct Quantity(f64);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Spec<'a> {
    pub node_name: String,
    pub priority_class_name: String,
    containers: Vec<Container<'a>>,
    init_containers: Vec<Container<'a>>,
    resources: Requirements<'a>,
    overhead: Requests<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Container<'a> {
    resources: Requirements<'a>,
    restart_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Requirements<'a> {
    requests: Requests<'a>,
}

impl Spec<'_> {
    pub fn requests(&self) -> Amounts {
        // Sidecars start in turn with the other init containers, and then run to the end.
        let (mut running, mut peak) = (Requests::new(), Requests::new());
        let init = self.init_containers.iter().map(|init| (init, init.restart_policy == "Always"));
        for (container, stays) in init.chain(self.containers.iter().map(|main| (main, true))) {
            for (name, amount) in &container.resources.requests {
                let running = running.entry(name.clone()).or_default();
                let (peak, now) = (peak.entry(name.clone()).or_default(), running.0 + amount.0);
                peak.0 = peak.0.max(now);
                if stays {
                    running.0 = now;
                }
            }
        }
        peak.extend(self.resources.requests.clone());
        let mut sums = BTreeMap::<&str, f64>::new();
        for (name, amount) in peak.iter().chain(&self.overhead).filter(|found| found.1.0 > 0.0) {
            *sums.entry(usual_name(&name.0).unwrap_or(&name.0)).or_default() += amount.0;
        }
        sums.into_iter().map(|(name, amount)| (name.to_owned(), amount)).collect()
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
        let amount = quantity(&Name::deserialize(json)?.0);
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
        let json = spec.to_string();
        serde_json::from_str::<Spec>(&json).unwrap().requests().into_iter().collect()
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
