//! The web page: the reports as HTML, with pictures in SVG and no script.
//!
//! Templates escape all that they print. Every link is relative, and every page lies directly
//! under the root, so that it all works behind a proxy's path prefix.

mod charts;
mod link;

use askama::Template;
use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{Html, IntoResponse, Response};

use self::charts::{Bars, Scale};
use self::link::Link;
use super::api::no_such_job;
use super::parameters::Parameters;
use super::turn::{Failure, in_turn};
use crate::http::access::MayRead;
use crate::http::{App, Reason, Refusal};
use crate::report::words::{Moment, Name, Number, Unit};
use crate::report::{self, Context, Health, Job, Jobs, Overview, Preemptions, Query, Sort, Status};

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
    let health = app.readers.health.clone();
    show(app, Parameters::OVERVIEW.parse(&uri), move |context, query| {
        Ok(OverviewPage {
            report: report::overview(context, &query)?,
            latest: latest(context, &query)?,
            health: Health::of(context.state, &health),
            query,
            origin,
        })
    })
    .await
}

pub(super) async fn jobs(_: MayRead, State(app): State<App>, uri: Uri) -> Response {
    show(app, Parameters::JOBS.parse(&uri), |context, query| {
        Ok(JobsPage { report: report::jobs(context, &query)?, query })
    })
    .await
}

pub(super) async fn job(_: MayRead, State(app): State<App>, uri: Uri) -> Response {
    show(app, Parameters::JOB.parse(&uri).map(Query::of_one_job), |context, query| {
        let report = report::job(context, &query)?.ok_or_else(|| no_such_job(&query))?;
        Ok(JobPage { report, latest: latest(context, &query)?, query })
    })
    .await
}

pub(super) async fn style(_: MayRead) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], include_str!("style.css"))
}

pub(super) async fn icon(_: MayRead) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "image/svg+xml")], include_str!("icon.svg"))
}

fn latest(context: &Context<'_>, query: &Query) -> report::Result<Preemptions> {
    report::preemptions(context, &Query { limit: Some(LISTED_PREEMPTIONS), ..query.clone() })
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
    make: impl FnOnce(&Context<'_>, Query) -> Result<Page, Failure> + Send + 'static,
) -> Response {
    let shown = match query {
        Ok(query) => in_turn(app, |context| Ok(html(make(context, query)?))).await,
        Err(refusal) => Err(refusal),
    };
    shown.unwrap_or_else(|refusal| refusal.reason.respond(html(RefusalPage { refusal })))
}

fn html(page: impl Template) -> Response {
    Html(page.to_string()).into_response()
}
