//! ResourceClaims, through which pods hold GPUs and other devices that are not among their requests.

use serde::Deserialize;

use super::meta::{Metadata, Text};
use super::resources::{Amounts, add};
use crate::source::kubernetes::key::Key;

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub struct Claim<'a> {
    pub metadata: Metadata<'a>,
    #[serde(default)]
    status: Status<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Status<'a> {
    allocation: Option<Allocation<'a>>,
    reserved_for: Vec<Consumer<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Allocation<'a> {
    devices: Devices<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Devices<'a> {
    results: Vec<Device<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Device<'a> {
    driver: Text<'a>,
    device: Text<'a>,
    /// Such access is for monitoring, and keeps the device from nobody.
    admin_access: Option<bool>,
    /// Set where several claims each take a part of the device.
    #[serde(rename = "shareID")]
    share_id: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Consumer<'a> {
    resource: Text<'a>,
    uid: Text<'a>,
}

#[derive(Default)]
pub struct ClaimSnapshot {
    /// The pods that hold it now.
    pub pods: Vec<Key>,
    /// What each of them holds: an equal share of its devices.
    pub share: Amounts,
}

impl Claim<'_> {
    pub fn snapshot(&self) -> ClaimSnapshot {
        let Some(allocation) = &self.status.allocation else { return ClaimSnapshot::default() };
        let consumers = self.status.reserved_for.iter().filter(|it| &*it.resource == "pods");
        let mut pods: Vec<Key> = consumers.map(|pod| Key::of(&*pod.uid)).collect();
        if pods.is_empty() {
            // A claim that was made from a template belongs to its pod, reserved or not.
            pods.extend(
                self.metadata.owner().filter(|it| it.is("Pod")).map(|it| Key::of(&*it.uid)),
            );
        }
        let mut share = Amounts::new();
        for device in allocation.devices.results.iter().filter(|it| it.admin_access != Some(true)) {
            add(&mut share, &device.resource(), 1.0);
        }
        share.iter_mut().for_each(|(_, amount)| *amount /= pods.len().max(1) as f64);
        ClaimSnapshot { pods, share }
    }
}

impl Device<'_> {
    /// A part of a GPU is not a GPU, so it counts under a name of its own.
    fn resource(&self) -> String {
        match &*self.driver {
            driver if self.share_id.is_some() => format!("{driver}/share"),
            driver if self.device.contains("-mig-") => format!("{driver}/mig"),
            driver if driver.starts_with("gpu.") => "gpu".into(),
            "" => "device".into(),
            driver => driver.into(),
        }
    }
}
