//! The fields that are used of a ResourceManager's list of applications.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::source::{Sink, Unreadable};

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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Application {
    pub id: String,
    pub name: Option<String>,
    pub queue: Option<String>,
    state: String,
    #[serde(default)]
    finished_time: u64,
    #[serde(rename = "numNonAMContainerPreempted")]
    workers_lost: Option<i64>,
    #[serde(rename = "numAMContainerPreempted")]
    masters_lost: Option<i64>,
    preempted_vcore_seconds: Option<i64>,
    preempted_memory_seconds: Option<i64>,
    vcore_seconds: Option<i64>,
    memory_seconds: Option<i64>,
}

/// An application's running totals, in pairs. `None` is one that was not told. Stores hold these.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// Workers and masters.
    pub victims: [Option<u64>; 2],
    /// Vcore-seconds and MiB-seconds.
    pub lost: [Option<u64>; 2],
    pub used: [Option<u64>; 2],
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
    /// In milliseconds, on the ResourceManager's clock. One that is winding up has a finishing
    /// time already, but is still listed as running.
    pub fn ended_at(&self) -> Option<u64> {
        matches!(&*self.state, "FINISHED" | "FAILED" | "KILLED").then_some(self.finished_time)
    }

    pub fn totals(&self) -> Totals {
        // -1 means that the figure is withheld.
        let told = |pair: [Option<i64>; 2]| pair.map(|total| total?.try_into().ok());
        Totals {
            victims: told([self.workers_lost, self.masters_lost]),
            lost: told([self.preempted_vcore_seconds, self.preempted_memory_seconds]),
            used: told([self.vcore_seconds, self.memory_seconds]),
        }
    }
}

impl Totals {
    pub const ZERO: Totals =
        Totals { victims: [Some(0); 2], lost: [Some(0); 2], used: [Some(0); 2] };

    /// A total that fell has grown by nothing.
    pub fn growth_since(self, before: Totals) -> Totals {
        self.zip(before, |now, before| Some(now?.saturating_sub(before?)))
    }

    pub fn or(self, before: Totals) -> Totals {
        self.zip(before, Option::or)
    }

    fn zip(self, other: Totals, join: fn(Option<u64>, Option<u64>) -> Option<u64>) -> Totals {
        let pair = |a: [_; 2], b: [_; 2]| [join(a[0], b[0]), join(a[1], b[1])];
        Totals {
            victims: pair(self.victims, other.victims),
            lost: pair(self.lost, other.lost),
            used: pair(self.used, other.used),
        }
    }
}
