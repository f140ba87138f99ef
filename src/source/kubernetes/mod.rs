//! Kubernetes: lists and watches pods and events.

use super::Sink;
use super::watcher::{Health, Watcher};
use crate::config::source::Kubernetes;

pub struct Cluster(pub Kubernetes);

impl Watcher for Cluster {
    async fn watch(&self, _sink: &Sink, _health: &Health) -> anyhow::Result<()> {
        anyhow::bail!("cannot watch {:?} yet", self.0.context)
    }
}
