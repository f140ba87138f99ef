//! The reports as JSON.

use std::sync::LazyLock;

use axum::Json;
use axum::extract::State;
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};

use super::parameters::{Parameters, quoted};
use super::{in_turn, openapi};
use crate::http::access::MayRead;
use crate::http::{App, Reason, Refusal};
use crate::report::{self, Query};

type Answer = Result<Response, Refusal>;

pub(super) async fn overview(_: MayRead, State(app): State<App>, uri: Uri) -> Answer {
    let query = Parameters::OVERVIEW.parse(&uri)?;
    in_turn(app, move |readers, now| json(report::overview(&readers.state, &query, now))).await
}

pub(super) async fn jobs(_: MayRead, State(app): State<App>, uri: Uri) -> Answer {
    let query = Parameters::JOBS.parse(&uri)?;
    in_turn(app, move |readers, now| json(report::jobs(&readers.state, &query, now))).await
}

pub(super) async fn job(_: MayRead, State(app): State<App>, uri: Uri) -> Answer {
    let query = Parameters::JOB.parse(&uri)?;
    in_turn(app, move |readers, now| {
        json(report::job(&readers.state, &query, now).ok_or_else(|| no_such_job(&query))?)
    })
    .await
}

pub(super) async fn preemptions(_: MayRead, State(app): State<App>, uri: Uri) -> Answer {
    let query = Parameters::PREEMPTIONS.parse(&uri)?;
    in_turn(app, move |readers, now| json(report::preemptions(&readers.state, &query, now))).await
}

/// It never changes, so it is built once and takes no turn.
pub(super) async fn openapi(_: MayRead) -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| openapi::document().to_string());
    ([(header::CONTENT_TYPE, "application/json")], DOCUMENT.as_str())
}

fn json(report: impl serde::Serialize) -> Answer {
    Ok(Json(report).into_response())
}

pub(super) fn no_such_job(query: &Query) -> Refusal {
    let [scheduler, tenant, job] = [&query.scheduler, &query.tenant, &query.job]
        .map(|name| quoted(name.as_deref().unwrap_or("")));
    Reason::NotFound.because(format_args!(
        "there is no job {job} with tenant {tenant} and scheduler {scheduler}; all three must \
         match, a job leaves after limits.job-ttl without an event, and one past \
         limits.max-series is counted under (other)"
    ))
}
