//! What waits now, longest first.

use askama::Template;

use super::downloads;
use crate::http::reports::page::Visit;
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::layout::Page;
use crate::http::reports::page::link::Link;
use crate::http::reports::page::parts::{Pager, Table, job_list, wait_list};
use crate::http::reports::page::stop::Result;
use crate::http::reports::parameters::Parameters;
use crate::report::{self, Jobs};

const LISTED_REFUSED: usize = 20;

#[derive(Template)]
#[template(path = "views/pending.html", config = "src/http/reports/page/askama.toml")]
struct Body {
    waiting: Table,
    pager: Pager,
    refused: Table,
    refused_pager: Pager,
}

pub fn view(frame: &mut Frame<'_>, _: &Visit) -> Result<Page> {
    let (waiting, list) = waiting(frame, &frame.asked)?;
    let refused = frame
        .here
        .at("jobs")
        .with("status", "not_placed")
        .with("pending", false)
        .with("sort", "vetoes");
    let others = report::jobs(
        frame.context,
        &refused.with("limit", LISTED_REFUSED).query(&Parameters::JOBS)?,
    )?;
    let body = Body {
        waiting,
        pager: Pager::new(frame, list.jobs.len(), list.matched, "job", list.next.as_ref()),
        refused: job_list(frame, &others.jobs, false),
        refused_pager: Pager::excerpt(others.jobs.len(), others.matched, "job", refused),
    };
    Ok(Page {
        menus: frame.scheduler_menu().into_iter().chain([frame.tenant_menu("tenant")]).collect(),
        filters: frame.filters(&["tenant"]),
        downloads: downloads(&now(&frame.here), "api/v1/jobs", &Parameters::JOBS),
        ..Page::new("Pending", body)
    })
}

/// A job that waits now is in any window that ends now, and a short one is the quickest to read.
fn now(link: &Link) -> Link {
    link.in_window("1m").with("pending", true).with("sort", "waiting")
}

pub fn waiting(frame: &Frame<'_>, link: &Link) -> Result<(Table, Jobs)> {
    let list = report::jobs(frame.context, &now(link).query(&Parameters::JOBS)?)?;
    let waits = list.jobs.iter().filter_map(|job| Some((&job.name, job.pending.as_ref()?)));
    Ok((wait_list(frame, waits), list))
}
