//! Names and their losses, as bars. A name leads to its own page, and a figure to its preemptions.

use askama::Template;
use jiff::civil::Date;

use super::{Cell, Heading, Label, Pager, Scale, Table};
use crate::http::reports::page::frame::{Frame, Side};
use crate::http::reports::page::link::Link;
use crate::http::reports::page::stop::Result;
use crate::http::reports::parameters::Parameters;
use crate::report::words::Name;
use crate::report::{self, JobName, JobTotals, Key, Loss, LossRow, Losses};

const LISTED: usize = 8;

#[derive(Template)]
#[template(path = "parts/ranking.html", config = "src/http/reports/page/askama.toml")]
pub struct Ranking {
    table: Table,
    pager: Option<Pager>,
}

impl Ranking {
    pub fn new(
        frame: &Frame<'_>,
        title: &str,
        rows: Vec<(Label, Loss, Link)>,
        pager: Option<Pager>,
    ) -> Ranking {
        let scale = Scale::of(rows.iter().map(|(_, loss, _)| loss));
        let figures = [Heading::number(&frame.unit.name), Heading::number("Tasks")];
        let mut table =
            Table::narrow([Heading::names(title), Heading::plot()].into_iter().chain(figures));
        for (label, loss, link) in rows {
            let figures = frame.cells(&loss, &link);
            table.push(
                [label.into(), Cell::Bar(scale.share(&loss), Some(link))]
                    .into_iter()
                    .chain(figures),
            );
        }
        Ranking { table, pager }
    }

    pub fn of_jobs(frame: &Frame<'_>, jobs: &[JobTotals], side: Side) -> Ranking {
        let row = |job: &JobTotals| {
            let loss = if matches!(side, Side::Victim) { job.lost } else { job.caused };
            (frame.job(&job.name), loss, frame.preemptions_of(&job.name, side))
        };
        Ranking::new(frame, "Job", jobs.iter().map(row).collect(), None)
    }

    /// The largest few, with a link to them all. `by` is as the parameter of that name.
    pub fn top(frame: &Frame<'_>, victims: &Link, by: &str) -> Result<Ranking> {
        let all = victims.at("losses").with("by", by);
        let query = all.with("limit", LISTED).query(&Parameters::LOSSES)?;
        let losses = report::losses(frame.context, &query)?;
        let noun = losses.by.last().map_or("row", |key| key_title(*key)).to_lowercase();
        let pager =
            losses.next.is_some().then(|| Pager::excerpt(LISTED, losses.matched, &noun, all));
        Ok(Ranking::of_losses(frame, victims, &losses, pager))
    }

    pub fn of_losses(
        frame: &Frame<'_>,
        victims: &Link,
        losses: &Losses,
        pager: Option<Pager>,
    ) -> Ranking {
        let row = |row: &LossRow| {
            let link = losses
                .by
                .iter()
                .fold(victims.clone(), |link, key| narrowed(frame, link, *key, &row.key(*key)));
            (label(frame, &losses.by, row, &link), row.sum.loss, link)
        };
        let title = losses.by.last().map_or("", |key| key_title(*key));
        Ranking::new(frame, title, losses.rows.iter().map(row).collect(), pager)
    }
}

pub fn key_title(key: Key) -> &'static str {
    match key {
        Key::Scheduler => "Scheduler",
        Key::Tenant => "Tenant",
        Key::Job => "Job",
        Key::Tier => "Tier",
        Key::Node => "Node",
        Key::Cause => "Cause",
        Key::PreemptorTenant => "Preempting tenant",
        Key::PreemptorJob => "Preempting job",
        Key::PreemptorTier => "Preempting tier",
        Key::Day => "Day",
        Key::Hour => "Hour",
    }
}

/// The link, for the victims that have this value of the key.
fn narrowed(frame: &Frame<'_>, link: Link, key: Key, value: &str) -> Link {
    match key {
        Key::Tenant => link.with("victim_tenant", value),
        Key::Job => link.with("victim_job", value),
        Key::Day => {
            let midnight = |day: Option<Date>| frame.calendar.zone.to_timestamp(day?.into()).ok();
            let day = value.parse::<Date>().ok();
            let ends = midnight(day).zip(midnight(day.and_then(|day| day.tomorrow().ok())));
            ends.map(|(from, to)| frame.narrowed(&link, from, to)).unwrap_or(link)
        }
        _ => link.with(key.name(), value),
    }
}

/// The last key names the row, and the others are its details.
fn label(frame: &Frame<'_>, by: &[Key], row: &LossRow, behind: &Link) -> Label {
    let text = |key: Key| match key {
        Key::Hour => format!("{:0>2}:00", row.key(key)),
        _ => row.key(key),
    };
    match *by {
        [Key::Scheduler, tenant @ Key::Tenant, job @ Key::Job]
        | [Key::Scheduler, tenant @ Key::PreemptorTenant, job @ Key::PreemptorJob] => {
            let [scheduler, tenant, job] = [Key::Scheduler, tenant, job].map(text);
            frame.job(&JobName::from([&scheduler, report::listed_tenant(&tenant, &job), &job]))
        }
        [key @ (Key::Tenant | Key::PreemptorTenant)] => frame.tenant(&text(key)),
        [ref others @ .., last] => {
            let detail =
                |key: &Key| format!("{} {}", key_title(*key).to_lowercase(), text(*key).shown());
            let label = Label::new(&text(last)).to(behind.clone());
            others.iter().rev().fold(label, |label, key| label.detail(&detail(key)))
        }
        [] => Label::new("All").to(behind.clone()),
    }
}
