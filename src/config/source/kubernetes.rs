//! A `[[source.kubernetes]]` table of the file.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Kubernetes {
    /// The `scheduler` label of its series.
    pub scheduler: String,
    /// By default `KUBECONFIG`, `~/.kube/config`, or the pod's own service account.
    pub kubeconfig: Option<PathBuf>,
    /// By default the kubeconfig's current one.
    pub context: Option<String>,
}
