//! One tenant: what it lost and to whom, what it took and from whom, and what of it waits.

use askama::Template;

use super::{PREEMPTOR_JOBS, VICTIM_JOBS, downloads, pending};
use crate::http::reports::page::Visit;
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::layout::Page;
use crate::http::reports::page::link::Choice;
use crate::http::reports::page::parts::{Decisions, Pager, Ranking, Table, Tile, Tiles, Timeline};
use crate::http::reports::page::stop::{Result, Stop};
use crate::http::reports::parameters::Parameters;
use crate::report;
use crate::report::words::Name;

const LISTED_WAITS: usize = 8;

#[derive(Template)]
#[template(path = "views/tenant.html", config = "src/http/reports/page/askama.toml")]
struct Body {
    tiles: Tiles,
    timeline: Timeline,
    /// Each with its id, its tone and its question.
    rankings: [(&'static str, &'static str, &'static str, Ranking); 4],
    waiting: Table,
    waiting_pager: Pager,
    latest: Decisions,
}

pub fn view(frame: &mut Frame<'_>, _: &Visit) -> Result<Page> {
    let Some(tenant) = frame.query.tenant.clone() else {
        let choices = frame.tenants_menu().choices.into_iter().skip(1);
        return Err(Stop::not_found("Which tenant?", "The address names none.").offering(choices));
    };
    let account = report::statement(frame.context, &frame.query)?.total;
    frame.prefer(account.lost.keys().chain(account.caused.keys()).cloned());
    let frame = &*frame;
    let (lost, either) = (frame.victims(), frame.here.at("preemptions"));
    let caused = frame.link("preemptions").and("preemptor_tenant", &tenant);

    let mut tiles = Tiles::of_losses(frame, &account, &lost);
    let evicted = Tile::count("Evicted for it", account.caused_tasks, "task", caused.clone());
    let destroyed = account.caused.get(&frame.resource).map(|work| frame.unit.quantity(work));
    tiles.0.push(evicted.noting(destroyed.unwrap_or_default()));
    let waits = frame.here.at("pending");
    let (waiting, list) = pending::waiting(frame, &waits.with("limit", LISTED_WAITS))?;
    let body = Body {
        tiles,
        timeline: Timeline::of(frame, &lost)?,
        rankings: [
            (
                "preempted-by",
                "hot",
                "Who preempted it?",
                Ranking::top(frame, &lost, "preemptor_tenant")?,
            ),
            ("preempted", "", "Whom did it preempt?", Ranking::top(frame, &caused, "tenant")?),
            (
                "lost",
                "hot",
                "Which of its jobs lost the most?",
                Ranking::top(frame, &lost, VICTIM_JOBS)?,
            ),
            (
                "caused",
                "",
                "Which of its jobs destroyed the most?",
                Ranking::top(frame, &caused, PREEMPTOR_JOBS)?,
            ),
        ],
        waiting,
        waiting_pager: Pager::excerpt(list.jobs.len(), list.matched, "job", waits),
        latest: Decisions::latest(frame, &either)?,
    };
    let mut links = vec![
        Choice::new("Its jobs", frame.here.at("jobs")),
        Choice::new("Its what-ifs", lost.at("policy")),
    ];
    links.extend(downloads(&frame.here, "api/v1/statement", &Parameters::STATEMENT));
    Ok(Page {
        menus: frame.scheduler_menu().into_iter().chain([frame.tenants_menu()]).collect(),
        downloads: links,
        notices: Vec::from_iter(if body.latest.is_empty() {
            frame.elsewhere(&either)?
        } else {
            None
        }),
        ..Page::new(tenant.shown(), body)
    })
}
