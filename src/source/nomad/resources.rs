//! What the scheduler sets aside for an allocation.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::event::Resources;
use crate::source::{MIB, label};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Allocated {
    tasks: Option<BTreeMap<String, Task>>,
    task_lifecycles: Option<BTreeMap<String, Option<Lifecycle>>>,
    shared: Option<Shared>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Task {
    cpu: Cpu,
    memory: Memory,
    devices: Option<Vec<Device>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Cpu {
    cpu_shares: f64,
    reserved_cores: Option<Vec<IgnoredAny>>,
}

#[derive(Default, Deserialize)]
struct Memory {
    #[serde(rename = "MemoryMB")]
    mebibytes: f64,
}

#[derive(Deserialize)]
struct Device {
    #[serde(rename = "Type")]
    r#type: String,
    #[serde(rename = "DeviceIDs")]
    ids: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
struct Shared {
    #[serde(rename = "DiskMB")]
    disk_mebibytes: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Lifecycle {
    hook: String,
    sidecar: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Prestart,
    Main,
    Poststop,
}

impl Allocated {
    pub fn resources(&self) -> Resources<'_> {
        // Whole cores and devices are not handed on from one phase to the next.
        let has_cores = |task: &Task| task.cpu.reserved_cores.iter().any(|it| !it.is_empty());
        let cpu = self.total(|task| if has_cores(task) { task.cpu.cpu_shares } else { 0.0 })
            + self.largest_phase(|task| if has_cores(task) { 0.0 } else { task.cpu.cpu_shares });
        let disk = self.shared.as_ref().and_then(|shared| shared.disk_mebibytes).unwrap_or(0.0);
        let mut amounts = BTreeMap::from([
            ("cpu_mhz", cpu),
            ("memory_bytes", self.largest_phase(|task| task.memory.mebibytes) * MIB),
            ("disk_bytes", disk * MIB),
        ]);
        let devices =
            self.tasks.iter().flatten().flat_map(|(_, task)| task.devices.iter().flatten());
        for device in devices.filter(|device| !device.r#type.is_empty()) {
            *amounts.entry(&device.r#type).or_default() +=
                device.ids.iter().flatten().count() as f64;
        }
        let held = amounts.into_iter().filter(|(_, amount)| *amount > 0.0);
        held.map(|(name, amount)| (label(name), amount)).collect()
    }

    fn total(&self, amount: impl Fn(&Task) -> f64) -> f64 {
        self.tasks.iter().flatten().map(|(_, task)| amount(task)).sum()
    }

    fn largest_phase(&self, amount: impl Fn(&Task) -> f64) -> f64 {
        let of_phase = |phase| {
            let tasks = self.tasks.iter().flatten().filter(|(name, _)| self.runs_in(name, phase));
            tasks.map(|(_, task)| amount(task)).sum::<f64>()
        };
        [Phase::Prestart, Phase::Main, Phase::Poststop]
            .map(of_phase)
            .into_iter()
            .fold(0.0, f64::max)
    }

    fn runs_in(&self, task: &str, phase: Phase) -> bool {
        let lifecycle = self.task_lifecycles.as_ref().and_then(|all| all.get(task)?.as_ref());
        match lifecycle.map(|lifecycle| (lifecycle.hook.as_str(), lifecycle.sidecar)) {
            Some(("prestart", true)) => phase != Phase::Poststop,
            Some(("prestart", false)) => phase == Phase::Prestart,
            Some(("poststop", _)) => phase == Phase::Poststop,
            _ => phase == Phase::Main,
        }
    }
}
