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
}

impl Default for Kubernetes {
    fn default() -> Kubernetes {
        Kubernetes {
            scheduler: String::new(),
            kubeconfig: None,
            context: None,
            event_wait: Interval(Duration::from_secs(30)),
        }
    }
}
