//! One job: what it lost and took, and why it waits.

use askama::Template;

use super::{PREEMPTOR_JOBS, VICTIM_JOBS, downloads};
use crate::http::reports::page::Visit;
use crate::http::reports::page::frame::{Frame, Side};
use crate::http::reports::page::layout::Page;
use crate::http::reports::page::link::{Choice, Link, WHOLE_HISTORY};
use crate::http::reports::page::parts::{
    self, Badge, Cell, Decisions, Heading, Label, Notice, Pager, Ranking, Table, Tile, Tiles,
    Timeline, VetoGroups,
};
use crate::http::reports::page::stop::{Result, Stop};
use crate::http::reports::parameters::Parameters;
use crate::metrics::{OTHER, UNKNOWN};
use crate::report::words::{Name, Number};
use crate::report::{self, Account, Counterparts, Job, JobName, Jobs, Query, Status};

/// Of its counterparts and its reasons, unless `limit` asks for more.
const LISTED: usize = 10;

#[derive(Template)]
#[template(path = "views/job.html", config = "src/http/reports/page/askama.toml")]
struct Body<'f> {
    frame: &'f Frame<'f>,
    report: &'f Job,
    tiles: Tiles,
    timeline: Timeline,
    preempted_by: Ranking,
    preempted: Ranking,
    /// What the two rankings leave out, with the link to it all.
    not_listed: [Option<Choice>; 2],
    latest: Decisions,
    reasons: Table,
    groups: VetoGroups,
    attempts: Table,
}

#[derive(Template)]
#[template(path = "views/jobs.html", config = "src/http/reports/page/askama.toml")]
struct Choices {
    table: Table,
    pager: Pager,
}

pub fn view(frame: &mut Frame<'_>, _: &Visit) -> Result<Page> {
    if frame.query.scheduler.is_none() || frame.query.tenant.is_none() {
        let ever = frame.here.in_window(WHOLE_HISTORY).without("limit").at("jobs");
        let mut list = report::jobs(frame.context, &ever.query(&Parameters::JOBS)?)?;
        if list.matched > 1 {
            return Ok(choices(frame, &list, ever));
        }
        let name = list.jobs.pop().ok_or_else(|| no_such_job(frame))?.name;
        frame.here = frame.here.with("scheduler", &name.scheduler).with("tenant", &name.tenant);
        (frame.query.scheduler, frame.query.tenant) = (Some(name.scheduler), Some(name.tenant));
    }
    let read = |frame: &Frame<'_>| {
        let query = Query { limit: frame.query.limit.or(Some(LISTED)), ..frame.query.clone() };
        report::job(frame.context, &query)?.ok_or_else(|| no_such_job(frame))
    };
    let mut job = read(frame)?;
    if frame.prefer(job.resources.clone()) {
        job = read(frame)?;
    }
    let (frame, totals) = (&*frame, &job.totals);
    let [lost, caused] =
        [Side::Victim, Side::Preemptor].map(|side| frame.preemptions_of(&totals.name, side));
    let either = frame.here.without("limit").at("preemptions");

    let mut tiles = Tiles::of_losses(frame, &account(frame, &job), &lost);
    let evicted = Tile::count("Evicted for it", totals.caused.tasks, "task", caused.clone());
    tiles.0.push(match totals.decisions {
        0 => evicted,
        decisions => evicted.noting(format!("in {}", decisions.with_noun("decision"))),
    });
    let latest = Decisions::latest(frame, &either)?;
    let mut notices = Vec::from_iter(stand_in(&totals.name.job));
    if latest.is_empty() {
        notices.extend(frame.elsewhere(&either)?);
    }
    let rest = |others: &Counterparts, link: &Link, by| {
        let text = format!("{} more. See all", frame.cost(&others.not_listed));
        (!others.not_listed.is_nothing())
            .then(|| Choice::new(text, link.at("losses").and("by", by)))
    };
    let body = Body {
        frame,
        report: &job,
        tiles,
        timeline: Timeline::of(frame, &lost)?,
        preempted_by: counterparts(frame, &job.preempted_by, &lost, Side::Preemptor),
        preempted: counterparts(frame, &job.preempted, &caused, Side::Victim),
        not_listed: [
            rest(&job.preempted_by, &lost, PREEMPTOR_JOBS),
            rest(&job.preempted, &caused, VICTIM_JOBS),
        ],
        latest,
        reasons: reasons(frame, &job),
        groups: VetoGroups { offers: job.placement.vetoed_offers },
        attempts: attempts(frame, &job),
    };
    let JobName { scheduler, tenant, job: name } = &totals.name;
    let owners = [
        ("Tenant", tenant, frame.link("tenant").and("tenant", tenant)),
        ("Scheduler", scheduler, frame.link("./").with("scheduler", scheduler)),
    ];
    let owners = owners.into_iter().filter(|(_, name, _)| !name.is_empty());
    Ok(Page {
        badges: parts::badges(totals),
        owners: owners
            .map(|(what, name, link)| Choice::new(format!("{what} {}", name.shown()), link))
            .collect(),
        downloads: downloads(&frame.here, "api/v1/job", &Parameters::JOB),
        notices,
        ..Page::new(name.shown(), body)
    })
}

/// For an address that leaves out a name, and fits several jobs. `all` leads to their whole list.
fn choices(frame: &Frame<'_>, list: &Jobs, all: Link) -> Page {
    let mut table = Table::list([Heading::names("Job"), Heading::word("Last event")]);
    for job in &list.jobs {
        table.push([frame.job(&job.name).into(), frame.ago(&job.updated)]);
    }
    let pager = Pager::excerpt(list.jobs.len(), list.matched, "job", all);
    let title = format!("Which “{}”?", frame.query.job.as_deref().unwrap_or_default().shown());
    Page { is_bare: true, ..Page::new(title, Choices { table, pager }) }
}

fn no_such_job(frame: &Frame<'_>) -> Stop {
    let name = frame.query.job.as_deref().unwrap_or_default();
    let text = format!(
        "No job named “{}” is known there. A job that was never in a preemption is forgotten after \
         limits.job-ttl without an event.",
        name.shown()
    );
    let search = Link::to("jobs").in_window(WHOLE_HISTORY).and("search", name);
    Stop::not_found("No such job", text).offering([Choice::new("Search all jobs for it", search)])
}

fn stand_in(job: &str) -> Option<Notice> {
    let text = match job {
        UNKNOWN => "It stands for the preemptors that the scheduler did not name.",
        OTHER => "It stands for those that --limits.max-series had no room for.",
        _ => return None,
    };
    Some(Notice::new("", "This is not one job.", text))
}

fn account(frame: &Frame<'_>, job: &Job) -> Account {
    let by_name =
        |work: &report::Work| work.iter().map(|(name, work)| (name.to_owned(), work)).collect();
    let lost = by_name(&job.by_resource.lost);
    Account {
        lost_tasks: job.totals.lost.tasks,
        uncosted_tasks: job.totals.uncosted_tasks,
        lost_cost: report::cost(&lost, &frame.context.settings.prices),
        lost,
        ended: job.by_resource.ended.as_ref().map(by_name).unwrap_or_default(),
        ..Account::default()
    }
}

/// `own` are the job's preemptions, and `side` is the one that the others were on.
fn counterparts(frame: &Frame<'_>, others: &Counterparts, own: &Link, side: Side) -> Ranking {
    let rows = others.jobs.iter().map(|other| {
        let theirs = frame.preemptions_of(&other.name, side).parameters;
        let between =
            theirs.into_iter().fold(own.clone(), |link, (name, value)| link.with(name, value));
        (frame.job(&other.name), other.loss, between)
    });
    Ranking::new(frame, "Job", rows.collect(), None)
}

fn reasons(frame: &Frame<'_>, job: &Job) -> Table {
    let mut table = Table::list([
        Heading::names("Reason"),
        Heading::word("Group"),
        Heading::number("Vetoes"),
        Heading::word("Last"),
    ]);
    for veto in &job.reasons {
        let (label, group) = parts::reason(&veto.kind, &veto.reason);
        let remark = match veto.phase.as_str() {
            "preemption" => Some(Badge { tone: "", text: "planning a preemption" }),
            _ => veto.placed_since.then_some(Badge { tone: "good", text: "placed since" }),
        };
        let badges = Cell::Badges([group].into_iter().chain(remark).collect());
        table.push([label.into(), badges, Cell::count(veto.count), frame.ago(&veto.last)]);
    }
    table
}

fn attempts(frame: &Frame<'_>, job: &Job) -> Table {
    let mut table =
        Table::narrow([Heading::names(""), Heading::word("Succeeded"), Heading::word("Failed")]);
    for (title, outcomes) in [
        ("Attempts to place a task", job.placement.attempts),
        ("Searches for a slot to preempt", job.placement.slot_searches),
        ("Rechecks of a slot", job.placement.slot_validations),
    ] {
        let cells = [outcomes.success, outcomes.failed].map(|outcome| match outcome.last {
            Some(last) => Label::new(&outcome.count.figure())
                .detail(&format!("last {}", frame.calendar.ago(last)))
                .into(),
            None => Cell::figure(None),
        });
        table.push([Cell::Text(title.into())].into_iter().chain(cells));
    }
    table
}
