//! A `[[source.kubernetes]]` table of the file.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::config::Interval;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Kubernetes {
    /// The `scheduler` label of its series.
    pub scheduler: String,
    /// By default `KUBECONFIG`, `~/.kube/config`, or the pod's own service account.
    pub kubeconfig: Option<PathBuf>,
    /// By default the kubeconfig's current one.
    pub context: Option<String>,
    /// How long a victim waits for the Event that names its preemptor, and an Event for its pod.
    pub event_wait: Interval,
    /// A pod that stops within this time after a victim of its run has gone is a victim too.
    pub gang_window: Interval,
    /// The label of a pod, or else of its namespace, that names the tenant.
    pub tenant_label: Option<LabelKey>,
    /// The same for the job.
    pub job_label: Option<LabelKey>,
}

impl Kubernetes {
    pub fn uses_labels(&self) -> bool {
        self.tenant_label.is_some() || self.job_label.is_some()
    }
}

/// The key of a Kubernetes label. One that no object can have would silently name nothing.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct LabelKey(pub String);

impl TryFrom<String> for LabelKey {
    type Error = String;

    fn try_from(text: String) -> Result<LabelKey, String> {
        let key = text.trim();
        let is_name = |part: &str| {
            !part.is_empty()
                && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
        };
        match key.splitn(2, '/').all(is_name) {
            true => Ok(LabelKey(key.to_owned())),
            false => {
                Err(format!("`{text}` is not the key of a label, such as team or example.com/team"))
            }
        }
    }
}

impl Default for Kubernetes {
    fn default() -> Kubernetes {
        Kubernetes {
            scheduler: String::new(),
            kubeconfig: None,
            context: None,
            event_wait: Interval(Duration::from_secs(30)),
            gang_window: Interval(Duration::from_secs(10)),
            tenant_label: None,
            job_label: None,
        }
    }
}
