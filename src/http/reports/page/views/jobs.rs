//! Jobs, ranked.

use askama::Template;

use super::downloads;
use crate::http::reports::page::Visit;
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::layout::Page;
use crate::http::reports::page::link::{Choice, WHOLE_HISTORY};
use crate::http::reports::page::parts::{Notice, Pager, Table, job_list};
use crate::http::reports::page::stop::Result;
use crate::http::reports::parameters::Parameters;
use crate::report;
use crate::report::words::Number;

#[derive(Template)]
#[template(path = "views/jobs.html", config = "src/http/reports/page/askama.toml")]
struct Body {
    table: Table,
    pager: Pager,
}

pub fn view(frame: &mut Frame<'_>, _: &Visit) -> Result<Page> {
    let list = report::jobs(frame.context, &frame.query)?;
    let mut notices = Vec::new();
    if list.matched == 0 {
        let ever = frame.here.in_window(WHOLE_HISTORY);
        let matched = report::jobs(frame.context, &ever.query(&Parameters::JOBS)?)?.matched;
        let text = format!("The history has {} at other times.", matched.with_noun("such job"));
        let notice = Notice::new("", "No job matches in this period.", text);
        notices.extend((matched > 0).then(|| notice.offering(Choice::new("Show all time", ever))));
    }
    let pager = Pager::new(frame, list.jobs.len(), list.matched, "job", list.next.as_ref());
    Ok(Page {
        menus: frame
            .scheduler_menu()
            .into_iter()
            .chain([frame.tenant_menu("tenant"), frame.status_menu()])
            .collect(),
        filters: frame.filters(&["tenant", "status"]),
        downloads: downloads(&frame.here, "api/v1/jobs", &Parameters::JOBS),
        notices,
        ..Page::new("Jobs", Body { table: job_list(frame, &list.jobs, true), pager })
    })
}
