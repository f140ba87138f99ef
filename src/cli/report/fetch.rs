//! Gets a report from its route: whole, page by page, or as a stream of CSV.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Context;
use reqwest::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use reqwest::{Method, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::options::Paging;
use super::warn;
use crate::client::{self, Client, Failure, exit_for_bad_flag};
use crate::report::{Jobs, Losses, Period, Preemptions, Query};

/// No page of a report comes near it.
const MAX_REPLY_BYTES: usize = 1 << 30;

#[derive(Serialize)]
pub(super) struct Parameters(BTreeMap<String, String>);

impl Parameters {
    /// From the flags that were given.
    pub fn of(flags: &impl Serialize) -> anyhow::Result<Parameters> {
        Ok(Parameters(serde_urlencoded::from_str(&serde_urlencoded::to_string(flags)?)?))
    }

    fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.into(), value.to_string());
    }

    /// A window such as `24h` moves with the clock, and later pages must have the first one's.
    fn pin_window(&mut self, period: &Period) {
        if let Some(from) = period.from
            && self.0.remove("window").is_some()
        {
            self.set("from", from);
            self.set("to", period.to);
        }
    }
}

/// A report with a list that may go on in further pages.
pub(super) trait Paged: Serialize + DeserializeOwned {
    fn period(&self) -> &Period;
    fn listed(&self) -> usize;
    fn next(&self) -> Option<&str>;
    fn append(&mut self, page: Self);
}

macro_rules! paged {
    ($($report:ident.$list:ident),*) => {$(
        impl Paged for $report {
            fn period(&self) -> &Period {
                &self.period
            }

            fn listed(&self) -> usize {
                self.$list.len()
            }

            fn next(&self) -> Option<&str> {
                self.next.as_deref()
            }

            fn append(&mut self, page: Self) {
                // An empty page ends the list, whatever it says.
                self.next = page.next.filter(|_| !page.$list.is_empty());
                self.$list.extend(page.$list);
            }
        }
    )*};
}

paged!(Losses.rows, Preemptions.preemptions, Jobs.jobs);

pub(super) async fn pages<Report: Paged>(
    client: &Client,
    mut parameters: Parameters,
    Paging { limit, cursor }: &Paging,
) -> anyhow::Result<Report> {
    let limit = limit.map_or(Query::DEFAULT_LIMIT, |limit| limit.0);
    cursor.iter().for_each(|cursor| parameters.set("cursor", cursor));
    parameters.set("limit", limit.min(Query::MAX_LIMIT));
    let mut report: Report = json(client, &parameters).await?;
    parameters.pin_window(report.period());
    while let Some(next) = report.next().filter(|_| report.listed() < limit) {
        parameters.set("cursor", next);
        parameters.set("limit", (limit - report.listed()).min(Query::MAX_LIMIT));
        report.append(json(client, &parameters).await?);
    }
    Ok(report)
}

pub(super) async fn json<Report: DeserializeOwned>(
    client: &Client,
    parameters: &Parameters,
) -> anyhow::Result<Report> {
    let try_once = async || {
        let response = get(client, parameters, "application/json").await?;
        let received = client::receive(response, MAX_REPLY_BYTES).await;
        let received = received.map_err(|error| client.no_reply(error))?;
        serde_json::from_slice(&received.body).map_err(|_| client.refusal(&received))
    };
    client.retry(try_once, warn).await
}

/// Copies the lines as they come, so that their number does not matter.
pub(super) async fn csv(
    client: &Client,
    mut parameters: Parameters,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    parameters.set("format", "csv");
    let mut response =
        client.retry(async || get(client, &parameters, "text/csv").await, warn).await?;
    let file_name = response.headers().get(CONTENT_DISPOSITION).and_then(|it| it.to_str().ok());
    if file_name.is_some_and(|name| name.contains("_partial")) {
        warn("the history covers only part of this window; --format table says which");
    }
    let cut_short = || format!("the CSV from {} was cut short, so it lacks rows", client.url);
    while let Some(chunk) = response.chunk().await.with_context(cut_short)? {
        out.write_all(&chunk)?;
    }
    Ok(out.flush()?)
}

async fn get(client: &Client, parameters: &Parameters, wanted: &str) -> Result<Response, Failure> {
    let response = client.request(Method::GET).query(parameters).send().await;
    let response = response.map_err(|error| client.no_reply(error))?;
    let content_type = response.headers().get(CONTENT_TYPE);
    let is_wanted = content_type.is_some_and(|it| it.as_bytes().starts_with(wanted.as_bytes()));
    if response.status() == StatusCode::OK && is_wanted {
        return Ok(response);
    }
    let received =
        client::receive(response, 1 << 20).await.map_err(|error| client.no_reply(error))?;
    match received.error() {
        Some(fault) if received.status == StatusCode::BAD_REQUEST => exit_for_bad_flag(fault),
        _ => Err(client.refusal(&received)),
    }
}
