//! The schedulers to watch or poll.

mod kubernetes;
mod server;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;
use serde::Deserialize;

pub use kubernetes::Kubernetes;
pub use server::{Nomad, Server, Yarn};
use server::{NomadTable, YarnTable};

use super::Interval;
use crate::event::MAX_NAME_BYTES;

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

    // The URLs are parsed later, since clap's errors would repeat a password.
    /// Follow the event stream of this Nomad agent; NOMAD_TOKEN, NOMAD_CACERT and their kin apply
    #[arg(long = "source.nomad", env = "SCHED_EXPORTER_SOURCE_NOMAD")]
    #[arg(value_name = "URL", hide_env_values = true)]
    #[serde(skip)]
    nomad_flag: Option<String>,
    #[arg(skip)]
    nomad: Vec<NomadTable>,

    /// Poll this YARN ResourceManager
    #[arg(long = "source.yarn", env = "SCHED_EXPORTER_SOURCE_YARN")]
    #[arg(value_name = "URL", hide_env_values = true)]
    #[serde(skip)]
    yarn_flag: Option<String>,
    /// How often to poll YARN [default: 15s]
    #[arg(long = "source.yarn-interval", env = "SCHED_EXPORTER_SOURCE_YARN_INTERVAL")]
    #[arg(value_name = "DURATION")]
    #[serde(skip)]
    yarn_interval_flag: Option<Interval>,
    #[arg(skip)]
    yarn: Vec<YarnTable>,
}

impl Sources {
    pub fn kubernetes(&self) -> Vec<Kubernetes> {
        match self.kubernetes_flag {
            Some(false) => Vec::new(),
            Some(true) if self.kubernetes.is_empty() => vec![Kubernetes::default()],
            _ => self.kubernetes.clone(),
        }
    }

    pub fn nomad(&self) -> anyhow::Result<Vec<Nomad>> {
        let tables = NomadTable::overridden(&self.nomad, self.nomad_flag.as_deref());
        tables.into_iter().map(|table| table.settings().context("source.nomad")).collect()
    }

    pub fn yarn(&self) -> anyhow::Result<Vec<Yarn>> {
        let tables = YarnTable::overridden(&self.yarn, self.yarn_flag.as_deref());
        let settings = |table: YarnTable| table.settings(self.yarn_interval_flag);
        tables.into_iter().map(|table| settings(table).context("source.yarn")).collect()
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        check_names("kubernetes", self.kubernetes().iter().map(|source| &source.scheduler))?;
        check_names("nomad", self.nomad()?.iter().map(|source| &source.server.scheduler))?;
        check_names("yarn", self.yarn()?.iter().map(|source| &source.server.scheduler))
    }

    pub(super) fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let kubeconfigs = self.kubernetes.iter_mut().flat_map(|source| &mut source.kubeconfig);
        kubeconfigs
            .chain(self.nomad.iter_mut().flat_map(NomadTable::paths))
            .chain(self.yarn.iter_mut().flat_map(YarnTable::paths))
    }
}

/// Two sources with one name would share a position, and each would skip what the other has read.
fn check_names<'a>(kind: &str, names: impl Iterator<Item = &'a String>) -> anyhow::Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        ensure!(
            name.len() <= MAX_NAME_BYTES,
            "source.{kind}: a scheduler's name is over {MAX_NAME_BYTES} bytes long"
        );
        ensure!(
            seen.insert(name),
            "two [[source.{kind}]] tables have scheduler = {name:?}; give each a name of its own"
        );
    }
    Ok(())
}
