//! A stream covers only the namespaces that there were when it began, so they are watched too.

use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until, timeout};

use crate::source::Unreadable;
use crate::source::client::{self, Client};

/// The least time between two lists, where Nomad does not hold the request.
const PAUSE: Duration = Duration::from_secs(1);
/// Where they cannot be listed, only a new connection finds new ones.
const BLIND_FOR: Duration = Duration::from_mins(5);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Namespace {
    pub name: String,
    pub create_index: u64,
}

pub struct Namespaces {
    pub all: Vec<Namespace>,
    /// Given to the next request, it makes Nomad wait for a change.
    version: String,
}

impl Namespaces {
    pub async fn list(client: &Client<'_>, region: &[(&str, &str)]) -> anyhow::Result<Namespaces> {
        timeout(Duration::from_secs(5), ask(client, region, "0")).await.context("no reply")?
    }

    /// The index at which the newest was made.
    pub fn newest(&self) -> u64 {
        self.all.iter().map(|namespace| namespace.create_index).max().unwrap_or(0)
    }

    /// Returns when there may be a namespace that `known` lacks.
    pub async fn outdated(
        known: Option<&Namespaces>,
        client: &Client<'_>,
        region: &[(&str, &str)],
    ) {
        let mut version = known.map_or("0".into(), |known| known.version.clone());
        let mut last_seen = Instant::now();
        let Some(known) = known else { return sleep_until(last_seen + BLIND_FOR).await };
        while last_seen.elapsed() < BLIND_FOR {
            let asked = Instant::now();
            match ask(client, region, &version).await {
                Ok(listed) if listed.newest() > known.newest() => return,
                Ok(listed) => (version, last_seen) = (listed.version, Instant::now()),
                // If it lasts, the stream fails too and says why.
                Err(_) => {}
            }
            sleep_until(asked + PAUSE).await;
        }
    }
}

async fn ask(
    client: &Client<'_>,
    region: &[(&str, &str)],
    version: &str,
) -> anyhow::Result<Namespaces> {
    // With `stale`, the server that feeds the stream answers, and not the leader.
    let query = [&[("stale", "true"), ("wait", "60s"), ("index", version)], region].concat();
    let response = client.get("/v1/namespaces", &query).await?;
    let version = response.headers().get("x-nomad-index").and_then(|index| index.to_str().ok());
    let version = version.unwrap_or("0").to_owned();
    Ok(Namespaces { all: Unreadable::parse(&client::text(response).await?)?, version })
}
