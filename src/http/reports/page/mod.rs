//! The web page: the reports as HTML, with pictures in SVG and no script.
//!
//! Templates escape all that they print. Every link is relative, and every page lies directly
//! under the root, so that it all works behind a proxy's path prefix.

mod charts;
mod link;
mod words;

use askama::Template;
use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{Html, IntoResponse, Response};

use self::charts::{Bars, Scale, Unit};
use self::link::Link;
use self::words::{Moment, Name, Number};
use super::api::no_such_job;
use super::in_turn;
use super::parameters::Parameters;
use crate::event::Keyword;
use crate::http::access::MayRead;
use crate::http::{App, Reason, Refusal};
use crate::ingest::Readers;
use crate::report::{self, Health, Job, Jobs, Overview, Preemptions, Query, Sort, Status};
use crate::time::Time;

const LISTED_PREEMPTIONS: usize = 8;

#[derive(Template)]
#[template(path = "overview.html", config = "src/http/reports/page/askama.toml")]
struct OverviewPage {
    report: Overview,
    latest: Preemptions,
    health: Health,
    query: Query,
    /// The exporter's address, for the commands that an empty page suggests.
    origin: String,
}

#[derive(Template)]
#[template(path = "jobs.html", config = "src/http/reports/page/askama.toml")]
struct JobsPage {
    report: Jobs,
    query: Query,
}

#[derive(Template)]
#[template(path = "job.html", config = "src/http/reports/page/askama.toml")]
struct JobPage {
    report: Job,
    latest: Preemptions,
    query: Query,
}

#[derive(Template)]
#[template(path = "refusal.html", config = "src/http/reports/page/askama.toml")]
struct RefusalPage {
    refusal: Refusal,
}

// A job's scheduler is named only where it tells jobs apart.

impl OverviewPage {
    fn mixes_schedulers(&self) -> bool {
        self.query.scheduler.is_none() && self.report.schedulers.len() > 1
    }
}

impl JobsPage {
    fn mixes_schedulers(&self) -> bool {
        self.report.jobs.windows(2).any(|two| two[0].name.scheduler != two[1].name.scheduler)
    }
}

impl JobPage {
    fn mixes_schedulers(&self) -> bool {
        false
    }
}

pub(super) async fn overview(
    _: MayRead,
    State(app): State<App>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let origin = format!("{}://{}", app.access().scheme(), host(&headers));
    show(app, Parameters::OVERVIEW.parse(&uri), move |readers, query, now| {
        Ok(OverviewPage {
            report: report::overview(&readers.state, &query, now),
            latest: latest(readers, &query, now),
            health: Health::of(&readers.state, &readers.health),
            query,
            origin,
        })
    })
    .await
}

pub(super) async fn jobs(_: MayRead, State(app): State<App>, uri: Uri) -> Response {
    show(app, Parameters::JOBS.parse(&uri), |readers, query, now| {
        Ok(JobsPage { report: report::jobs(&readers.state, &query, now), query })
    })
    .await
}

pub(super) async fn job(_: MayRead, State(app): State<App>, uri: Uri) -> Response {
    show(app, Parameters::JOB.parse(&uri), |readers, mut query, now| {
        let report = report::job(&readers.state, &query, now).ok_or_else(|| no_such_job(&query))?;
        query.scheduler.get_or_insert_default();
        query.tenant.get_or_insert_default();
        Ok(JobPage { report, latest: latest(readers, &query, now), query })
    })
    .await
}

pub(super) async fn style(_: MayRead) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], include_str!("style.css"))
}

pub(super) async fn icon(_: MayRead) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "image/svg+xml")], include_str!("icon.svg"))
}

fn latest(readers: &Readers, query: &Query, now: Time) -> Preemptions {
    let query = Query { limit: Some(LISTED_PREEMPTIONS), ..query.clone() };
    report::preemptions(&readers.state, &query, now)
}

/// It goes into a command that people paste, so it may hold nothing that a shell would act on.
fn host(headers: &HeaderMap) -> &str {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte);
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    host.filter(|host| host.bytes().all(is_plain)).unwrap_or("HOST:PORT")
}

/// A refusal is shown as a page too.
async fn show<Page: Template>(
    app: App,
    query: Result<Query, Refusal>,
    make: impl FnOnce(&Readers, Query, Time) -> Result<Page, Refusal> + Send + 'static,
) -> Response {
    let shown = match query {
        Ok(query) => in_turn(app, |readers, now| Ok(html(make(readers, query, now)?))).await,
        Err(refusal) => Err(refusal),
    };
    shown.unwrap_or_else(|refusal| refusal.reason.respond(html(RefusalPage { refusal })))
}

fn html(page: impl Template) -> Response {
    Html(page.to_string()).into_response()
}
