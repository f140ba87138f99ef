//! `sched-exporter report`: asks an exporter for a report, and prints it.

mod fetch;
mod layout;
mod options;
mod tables;

use std::collections::HashSet;
use std::io::{self, Write};

use anyhow::anyhow;
use clap::Args;
use serde::Serialize;

pub(super) use options::Report;

use crate::client::{Client, Role, exit_for_bad_flag};
use crate::report::words::Name;
use crate::report::{Period, Statement};
use fetch::{Paged, Parameters};
use options::{Flags, Format, Paging};

pub(super) fn run(report: &Report) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let printed = runtime.block_on(async {
        match report {
            Report::Statement(flags) => statement(flags).await,
            Report::Losses(flags) => {
                list(flags, "losses", &flags.parameters.paging, tables::losses).await
            }
            Report::Preemptions(flags) => {
                let resource = flags.parameters.resource.as_deref();
                let table = |report: &_| tables::preemptions(report, resource);
                list(flags, "preemptions", &flags.parameters.paging, table).await
            }
            Report::Jobs(flags) => {
                list(flags, "jobs", &flags.parameters.paging, tables::jobs).await
            }
            Report::Pending(flags) => {
                list(flags, "jobs", &flags.parameters.paging, tables::pending).await
            }
        }
    });
    runtime.shutdown_background();
    match printed {
        // A reader such as `head` has had all that it wants.
        Err(error)
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        printed => printed,
    }
}

fn clients(flags: &Flags<impl Args>, route: &str) -> anyhow::Result<Vec<Client>> {
    let route = format!("/api/v1/{route}");
    flags.url.iter().map(|url| Client::new(&flags.connection, url, &route, Role::Read)).collect()
}

/// Prints nothing unless every exporter answers, since a part would pass for the whole.
async fn statement(flags: &Flags<options::Statement>) -> anyhow::Result<()> {
    let clients = clients(flags, "statement")?;
    let mut urls = HashSet::new();
    if !clients.iter().all(|client| urls.insert(&client.url)) {
        exit_for_bad_flag("the same --url is given twice, so its figures would count twice");
    }
    let parameters = Parameters::of(&flags.parameters)?;
    let fetches = clients.iter().map(|client| fetch::json::<Statement>(client, &parameters));
    let mut statements = futures_util::future::try_join_all(fetches).await?.into_iter();
    let Some(mut sum) = statements.next() else { return Ok(()) };
    for statement in statements {
        sum.add(statement).map_err(|why| anyhow!("cannot add up the statements: {why}"))?;
    }
    match flags.format {
        Format::Table => print(&tables::statement(&sum, flags.parameters.resource.as_deref())),
        Format::Json => print_json(&sum, &sum.period),
        Format::Csv => {
            warn_if_partial(&sum.period);
            let mut csv = Vec::new();
            sum.write_csv(&mut csv)?;
            Ok(io::stdout().write_all(&csv)?)
        }
    }
}

async fn list<Report: Paged>(
    flags: &Flags<impl Args + Serialize>,
    route: &str,
    paging: &Paging,
    table: impl FnOnce(&Report) -> String,
) -> anyhow::Result<()> {
    let [client] = &clients(flags, route)?[..] else {
        exit_for_bad_flag("only statements can be added up, so give one --url");
    };
    let parameters = Parameters::of(&flags.parameters)?;
    if flags.format == Format::Csv {
        if paging.limit.is_some_and(|limit| limit.0 < usize::MAX) || paging.cursor.is_some() {
            exit_for_bad_flag("CSV has every row, so it takes no --limit or --cursor");
        }
        return fetch::csv(client, parameters, &mut io::stdout()).await;
    }
    let report: Report = fetch::pages(client, parameters, paging).await?;
    match flags.format {
        Format::Table => print(&table(&report)),
        _ => print_json(&report, report.period()),
    }
}

fn print(text: &str) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

fn print_json(report: &impl Serialize, period: &Period) -> anyhow::Result<()> {
    warn_if_partial(period);
    print(&serde_json::to_string_pretty(report)?)
}

fn warn_if_partial(period: &Period) {
    period.missing.iter().for_each(|missing| warn(&missing.message));
}

fn warn(warning: &str) {
    let _ = writeln!(io::stderr(), "sched-exporter: {}", warning.shown());
}
