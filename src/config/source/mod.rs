//! The schedulers to watch or poll.

mod kubernetes;

use std::path::PathBuf;

use clap::Args;
use serde::Deserialize;

pub use kubernetes::Kubernetes;

#[derive(Args, Clone, Debug, Default, Deserialize)]
#[command(next_help_heading = "Sources")]
#[serde(default, deny_unknown_fields)]
pub struct Sources {
    /// Watch the Kubernetes cluster that this runs in, or that KUBECONFIG names
    #[arg(long = "source.kubernetes", env = "SCHED_EXPORTER_SOURCE_KUBERNETES")]
    #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    #[serde(skip)]
    kubernetes_flag: Option<bool>,
    #[arg(skip)]
    kubernetes: Vec<Kubernetes>,
}

impl Sources {
    pub fn kubernetes(&self) -> Vec<Kubernetes> {
        match self.kubernetes_flag {
            Some(false) => Vec::new(),
            Some(true) if self.kubernetes.is_empty() => vec![Kubernetes::default()],
            _ => self.kubernetes.clone(),
        }
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        Ok(())
    }

    pub(super) fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.kubernetes.iter_mut().flat_map(|source| &mut source.kubeconfig)
    }
}
