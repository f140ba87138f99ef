//! The fields that are used of a ResourceManager's list of applications.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::totals::{CPU, MEMORY, Total, Totals};
use crate::event::MAX_RESOURCE_NAMES;
use crate::source::{Sink, Unreadable, label};
use crate::time::Time;

#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow)]
    apps: &'a RawValue,
}

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    app: Option<Vec<&'a RawValue>>,
}

/// Times are in milliseconds, on the ResourceManager's clock. A total of -1 is withheld.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Application {
    pub id: String,
    pub name: Option<String>,
    pub queue: Option<String>,
    state: String,
    #[serde(default, rename = "diagnostics", deserialize_with = "tells_of_a_limit")]
    pub is_over_limit: bool,
    running_containers: Option<i64>,
    started_time: Option<i64>,
    launch_time: Option<i64>,
    elapsed_time: Option<i64>,
    #[serde(default)]
    finished_time: u64,
    #[serde(rename = "numNonAMContainerPreempted")]
    workers_lost: Option<i64>,
    #[serde(rename = "numAMContainerPreempted")]
    masters_lost: Option<i64>,
    #[serde(rename = "preemptedResourceMB")]
    victims_mebibytes: Option<i64>,
    preempted_vcore_seconds: Option<i64>,
    preempted_memory_seconds: Option<i64>,
    vcore_seconds: Option<i64>,
    memory_seconds: Option<i64>,
    #[serde(default)]
    preempted_resource_seconds_map: OtherResources,
    #[serde(default)]
    resource_seconds_map: OtherResources,
}

/// An application that cannot be read is dropped alone. Anything but a list is an error, and is
/// never taken for an empty one.
pub fn parse(reply: &str, sink: &Sink) -> Result<Vec<Application>, Unreadable> {
    let list = match Unreadable::parse::<Reply>(reply)?.apps.get() {
        "null" | "\"\"" => None,
        apps => Unreadable::parse::<List>(apps)?.app,
    };
    Ok(list.into_iter().flatten().filter_map(|json| sink.read(json.get())).collect())
}

impl Application {
    /// One that is winding up has a finishing time already, but is still listed as running.
    pub fn ended_at(&self) -> Option<u64> {
        matches!(&*self.state, "FINISHED" | "FAILED" | "KILLED").then_some(self.finished_time)
    }

    /// The moment that its totals are of: its end, or else when the ResourceManager answered.
    pub fn as_of(&self) -> Option<Time> {
        let started = told(self.started_time).filter(|started| *started > 0);
        let answered = || started?.checked_add(told(self.elapsed_time)?);
        self.ended_at().or_else(answered).map(Time)
    }

    /// Whether it waits for its master's container.
    pub fn is_waiting(&self) -> bool {
        self.state == "ACCEPTED" && told(self.running_containers).unwrap_or(0) == 0
    }

    /// When it was submitted, unless it has run since: a master that failed waits a second time.
    pub fn waiting_since(&self) -> Option<Time> {
        let has_run = [self.launch_time, self.memory_seconds].iter().any(|it| *it > Some(0));
        told(self.started_time).filter(|started| *started > 0 && !has_run).map(Time)
    }

    pub fn totals(&self) -> Totals {
        let plain = [
            (Total::Workers, self.workers_lost),
            (Total::Masters, self.masters_lost),
            (Total::VictimsMebibytes, self.victims_mebibytes),
            (Total::Lost(CPU.into()), self.preempted_vcore_seconds),
            (Total::Lost(MEMORY.into()), self.preempted_memory_seconds),
            (Total::Used(CPU.into()), self.vcore_seconds),
            (Total::Used(MEMORY.into()), self.memory_seconds),
        ];
        let plain = plain.into_iter().filter_map(|(total, value)| Some((total, told(value)?)));
        let lost = self.preempted_resource_seconds_map.as_totals(Total::Lost);
        lost.chain(self.resource_seconds_map.as_totals(Total::Used)).chain(plain).collect()
    }
}

/// The text can hold command lines, so nothing of it is kept.
fn tells_of_a_limit<'de, D: Deserializer<'de>>(json: D) -> Result<bool, D::Error> {
    let text = Option::<String>::deserialize(json)?.unwrap_or_default();
    Ok(text.contains("AM resource limit exceeded"))
}

fn told(value: Option<i64>) -> Option<u64> {
    value?.try_into().ok()
}

/// Resource-seconds by our names for them, but for cores and memory, which have plain fields.
///
/// Hadoop writes such a map as `{"entry": {"key": NAME, "value": "1"}, "entry": …}`, with the key
/// repeated. A proxy that parses it on the way makes a list of the entries.
#[derive(Default)]
struct OtherResources(Vec<(String, u64)>);

impl OtherResources {
    fn add(&mut self, name: &str, seconds: &Value) {
        let seconds = seconds.as_u64().or_else(|| seconds.as_str()?.parse().ok());
        let name = name.strip_prefix("yarn.io/").unwrap_or(name);
        let is_other = !matches!(name, "" | "vcores" | "memory-mb" | "memory");
        if let Some(seconds) = seconds.filter(|_| is_other && self.0.len() < MAX_RESOURCE_NAMES / 2)
        {
            self.0.push((label(name).into(), seconds));
        }
    }

    fn as_totals(&self, total: fn(String) -> Total) -> impl Iterator<Item = (Total, u64)> {
        self.0.iter().map(move |(name, seconds)| (total(name.clone()), *seconds))
    }
}

impl<'de> Deserialize<'de> for OtherResources {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<OtherResources, D::Error> {
        json.deserialize_any(OtherResources::default())
    }
}

impl<'de> Visitor<'de> for OtherResources {
    type Value = OtherResources;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of resource-seconds")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<OtherResources, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, Value>()? {
            if key != "entry" {
                self.add(&key, &value);
                continue;
            }
            for entry in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
                self.add(entry["key"].as_str().unwrap_or_default(), &entry["value"]);
            }
        }
        Ok(self)
    }

    /// An empty map may be `null` or `""`, as an empty list of applications may.
    fn visit_unit<E>(self) -> Result<OtherResources, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<OtherResources, E> {
        Ok(self)
    }
}
