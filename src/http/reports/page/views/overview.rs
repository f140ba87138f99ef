//! Every question at once, or a welcome if there are no events yet.

use askama::Template;

use super::downloads;
use super::sources::Sources;
use crate::http::reports::page::frame::{Frame, Side};
use crate::http::reports::page::layout::Page;
use crate::http::reports::page::link::Link;
use crate::http::reports::page::parts::{
    self, Cell, Column, Columns, Decisions, Heading, Label, Matrix, Pager, Ranking, Table, Tile,
    Tiles, Timeline, VetoGroups,
};
use crate::http::reports::page::stop::Result;
use crate::http::reports::page::{Visit, address, notices};
use crate::http::reports::parameters::Parameters;
use crate::report::words::{Name, Number};
use crate::report::{self, Allocator, Bucket, JobName, Offers, Overview};

#[derive(Template)]
#[template(path = "views/overview.html", config = "src/http/reports/page/askama.toml")]
struct Body<'f> {
    frame: &'f Frame<'f>,
    report: &'f Overview,
    tiles: Tiles,
    timeline: Timeline,
    matrix: Matrix,
    costliest: Option<Link>,
    most_lost: Ranking,
    most_caused: Ranking,
    waiting: Table,
    waiting_pager: Pager,
    refused: Table,
    latest: Decisions,
    groups: VetoGroups,
    reasons: Table,
    offers: Columns,
    allocators: Vec<(&'f Allocator, Table)>,
    sources: Sources,
}

#[derive(Template)]
#[template(path = "views/welcome.html", config = "src/http/reports/page/askama.toml")]
struct Welcome<'v> {
    url: &'v str,
    sources: Sources,
}

pub fn view(frame: &mut Frame<'_>, visit: &Visit) -> Result<Page> {
    let (frame, sources) = (&*frame, Sources::of(frame, &visit.health));
    if frame.directory.schedulers.first.is_empty() && frame.statement.period.history.is_none() {
        let page = Page::new("No events yet", Welcome { url: &visit.address.url, sources });
        let refresh = (!visit.address.is_settled).then(|| format!("./?{}", address::MARK));
        return Ok(Page { is_bare: true, refresh, ..page });
    }
    let (report, victims) = (report::overview(frame.context, &frame.query)?, frame.victims());
    let totals = &report.totals;

    let mut tiles = Tiles::of_losses(frame, &frame.statement.total, &victims);
    tiles.0.push(match totals.jobs_waiting {
        0 => Tile::count("Not placed", totals.jobs_not_placed, "job", frame.link("pending"))
            .noting("since their last refusal"),
        jobs => Tile::count("Waiting now", jobs, "job", frame.link("pending"))
            .noting(totals.tasks_waiting.with_noun("task")),
    });
    let timeline = Timeline::of(frame, &victims)?;
    let mut notices = notices::of_series(&visit.health);
    if timeline.is_empty() {
        notices.extend(frame.elsewhere(&victims)?);
    }
    let body = Body {
        frame,
        report: &report,
        tiles,
        timeline,
        matrix: Matrix::of(frame, &report.flows),
        costliest: (report.flows.costliest.as_ref()).map(|pair| {
            victims.with("preemptor_tenant", &pair.preemptor).and("victim_tenant", &pair.victim)
        }),
        most_lost: Ranking::of_jobs(frame, &report.most_lost, Side::Victim),
        most_caused: Ranking::of_jobs(frame, &report.most_caused, Side::Preemptor),
        waiting: parts::wait_list(
            frame,
            report.waiting.iter().map(|job| (&job.name, &job.pending)),
        ),
        waiting_pager: Pager::excerpt(
            report.waiting.len(),
            totals.jobs_waiting,
            "job",
            frame.link("pending"),
        ),
        refused: refused(frame, &report),
        latest: Decisions::latest(frame, &victims)?,
        groups: VetoGroups { offers: totals.vetoed_offers },
        reasons: reasons(&report),
        offers: offers(&report.offers),
        allocators: report.allocators.iter().map(|it| (it, sorters(it))).collect(),
        sources,
    };
    Ok(Page {
        menus: frame.scheduler_menu().into_iter().chain([frame.tenants_menu()]).collect(),
        downloads: downloads(&frame.here, "api/v1/overview", &Parameters::OVERVIEW),
        notices,
        ..Page::new("Overview", body)
    })
}

/// The jobs that were refused last, of schedulers that do not say what waits.
fn refused(frame: &Frame<'_>, report: &Overview) -> Table {
    let mut table = Table::list([
        Heading::names("Job"),
        Heading::prose("Latest reasons"),
        Heading::word("Refused"),
    ]);
    let is_any_unlisted = report.totals.jobs_not_placed > report.totals.jobs_waiting;
    let is_listed = |name: &JobName| report.waiting.iter().any(|job| job.name == *name);
    for job in report.not_placed.iter().filter(|job| is_any_unlisted && !is_listed(&job.name)) {
        let reasons = job.reasons.iter().filter(|veto| !veto.placed_since);
        let labels = Vec::from_iter(reasons.map(|veto| parts::reason(&veto.kind, &veto.reason).0));
        let reasons = if labels.is_empty() {
            Cell::Text("None was given.".into())
        } else {
            Cell::Labels(labels)
        };
        table.push([frame.job(&job.name).into(), reasons, frame.ago(&job.last_refused)]);
    }
    table
}

fn reasons(report: &Overview) -> Table {
    let mut table = Table::narrow([
        Heading::names("Reason"),
        Heading::word("Group"),
        Heading::plot(),
        Heading::number("Vetoes"),
    ]);
    for veto in &report.reasons {
        let (label, group) = parts::reason(&veto.kind, &veto.reason);
        let bar = Cell::Bar(veto.count.per(report.reasons[0].count), None);
        table.push([label.into(), Cell::Badges(vec![group]), bar, Cell::count(veto.count)]);
    }
    table
}

/// Each bucket from the first that is used to the last.
fn offers(offers: &Offers) -> Columns {
    let is_used = |bucket: &Bucket| bucket.attempts > 0;
    let end = offers.spread.iter().rposition(is_used).map_or(0, |last| last + 1);
    let fullest = offers.spread.iter().map(|bucket| bucket.attempts).max().unwrap_or(0);
    let columns = (offers.spread[..end].iter().skip_while(|bucket| !is_used(bucket)))
        .filter(|bucket| bucket.most.is_none_or(|most| most >= bucket.least))
        .map(|bucket| Column {
            label: range(bucket),
            title: format!("{}: {}", range(bucket), bucket.attempts.with_noun("placement")),
            figure: bucket.attempts.percent_of(offers.assigned.attempts),
            share: bucket.attempts.per(fullest),
            link: None,
        });
    Columns::new(columns.collect(), "placements")
}

fn range(bucket: &Bucket) -> String {
    match bucket.most {
        None => format!("{}+", bucket.least.figure()),
        Some(most) if most == bucket.least => most.figure(),
        Some(most) => format!("{}–{}", bucket.least.figure(), most.figure()),
    }
}

fn sorters(allocator: &Allocator) -> Table {
    let figures = ["Share", "Sorts", "Mean"].map(Heading::number);
    let mut table =
        Table::narrow([Heading::names("Sorter"), Heading::plot()].into_iter().chain(figures));
    let cycles = allocator.cycles.seconds;
    for sorter in &allocator.sorters {
        let (seconds, count) = (sorter.sorts.seconds, sorter.sorts.count);
        table.push([
            Label::new(&sorter.sorter).into(),
            Cell::Bar(seconds.per(cycles), None),
            Cell::figure((cycles > 0.0).then(|| seconds.percent_of(cycles))),
            Cell::count(count),
            Cell::figure(Some(seconds.per(count).duration())),
        ]);
    }
    table
}

fn has_more_sorters(allocator: &Allocator) -> bool {
    allocator
        .sorters
        .iter()
        .fold(allocator.sorts.count, |left, it| left.saturating_sub(it.sorts.count))
        > 0
}
