//! The reports as JSON and CSV.

use std::io::Write;
use std::sync::LazyLock;

use axum::Json;
use axum::extract::State;
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::openapi;
use super::parameters::{Parameters, quoted};
use super::turn::{download, in_turn};
use crate::http::access::MayRead;
use crate::http::{App, Reason, Refusal};
use crate::report::{self, Context, Key, Query};

type Answer = Result<Response, Refusal>;

pub(super) async fn statement(_: MayRead, State(app): State<App>, uri: Uri) -> Answer {
    let query = Parameters::STATEMENT.parse(&uri)?;
    answer(app, "statement", query, report::statement, |context, query, out| {
        Ok(report::statement(context, query)?.write_csv(out)?)
    })
    .await
}

pub(super) async fn losses(_: MayRead, State(app): State<App>, uri: Uri) -> Answer {
    let query = Parameters::LOSSES.parse(&uri)?;
    answer(app, "losses", query, report::losses, report::losses_csv).await
}

pub(super) async fn preemptions(_: MayRead, State(app): State<App>, uri: Uri) -> Answer {
    let query = Parameters::PREEMPTIONS.parse(&uri)?;
    answer(app, "preemptions", query, report::preemptions, report::preemptions_csv).await
}

pub(super) async fn jobs(_: MayRead, State(app): State<App>, uri: Uri) -> Answer {
    let query = Parameters::JOBS.parse(&uri)?;
    answer(app, "jobs", query, report::jobs, report::jobs_csv).await
}

/// As CSV it is the whole matrix: a line for each pair of tenants.
pub(super) async fn overview(_: MayRead, State(app): State<App>, uri: Uri) -> Answer {
    let query = Parameters::OVERVIEW.parse(&uri)?;
    let query = Query { by: vec![Key::PreemptorTenant, Key::Tenant], ..query };
    answer(app, "overview", query, report::overview, report::losses_csv).await
}

/// As CSV it is the job's preemptions.
pub(super) async fn job(_: MayRead, State(app): State<App>, uri: Uri) -> Answer {
    let query = Parameters::JOB.parse(&uri)?.of_one_job();
    if query.is_csv {
        return download(app, "job", query, report::preemptions_csv).await;
    }
    in_turn(app, move |context| {
        let job = report::job(context, &query)?.ok_or_else(|| no_such_job(&query))?;
        Ok(Json(job).into_response())
    })
    .await
}

/// It never changes, so it is built once and takes no turn.
pub(super) async fn openapi(_: MayRead) -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| openapi::document().to_string());
    ([(header::CONTENT_TYPE, "application/json")], DOCUMENT.as_str())
}

async fn answer<Report: Serialize + 'static>(
    app: App,
    name: &'static str,
    query: Query,
    make: fn(&Context<'_>, &Query) -> report::Result<Report>,
    write_csv: fn(&Context<'_>, &Query, &mut dyn Write) -> report::Result<()>,
) -> Answer {
    match query.is_csv {
        true => download(app, name, query, write_csv).await,
        false => {
            in_turn(app, move |context| Ok(Json(make(context, &query)?).into_response())).await
        }
    }
}

fn no_such_job(query: &Query) -> Refusal {
    let [scheduler, tenant, job] = [&query.scheduler, &query.tenant, &query.job]
        .map(|name| quoted(name.as_deref().unwrap_or("")));
    Reason::NotFound.because(format_args!(
        "there is no job {job} with tenant {tenant} and scheduler {scheduler}; all three must \
         match. A job that was never in a preemption leaves after limits.job-ttl without an \
         event, and is counted under (other) if it is past limits.max-series"
    ))
}
