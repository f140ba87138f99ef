//! Lists of jobs, and how each stands.

use super::{Badge, Cell, Heading, Label, Table};
use crate::event::VetoKind;
use crate::http::reports::page::frame::{Frame, Side};
use crate::report::words::Number;
use crate::report::{JobName, JobTotals, Pending, Sort, Status};

pub fn badges(job: &JobTotals) -> Vec<Badge> {
    let (tone, text) = match job.status {
        _ if job.pending.is_some() => ("warn", "waiting"),
        Status::Placed if job.preempted_since_placed => ("bad", "preempted"),
        Status::Placed => ("good", "placed"),
        Status::NotPlaced => ("warn", "not placed"),
        Status::Withdrawn => ("", "withdrawn"),
        Status::Mixed => ("", "placed and refused"),
        Status::Unknown => return Vec::new(),
    };
    vec![Badge { tone, text }]
}

/// If `is_sortable`, its headings sort the page's own list.
pub fn job_list(frame: &Frame<'_>, jobs: &[JobTotals], is_sortable: bool) -> Table {
    let column = |title: String, sort: Sort| match is_sortable {
        true => Heading::number(title)
            .sorting(frame.here.with("sort", sort.name()), frame.query.sort == sort),
        false => Heading::number(title),
    };
    let mut table = Table::list([
        Heading::names("Job"),
        column(format!("{} lost", frame.unit.name), Sort::Lost),
        column("Tasks lost".into(), Sort::PreemptedTasks),
        column(format!("{} destroyed", frame.unit.name), Sort::Caused),
        column("Vetoed offers".into(), Sort::Vetoes),
        Heading::word("Status"),
        Heading::word("Last event"),
    ]);
    for job in jobs {
        let [lost, tasks] = frame.cells(&job.lost, &frame.preemptions_of(&job.name, Side::Victim));
        let [caused, _] =
            frame.cells(&job.caused, &frame.preemptions_of(&job.name, Side::Preemptor));
        let (vetoes, badges) = (Cell::figure(job.vetoes.map(|it| it.figure())), badges(job));
        let status = if badges.is_empty() { Cell::Empty } else { Cell::Badges(badges) };
        table.push([
            frame.job(&job.name).into(),
            lost,
            tasks,
            caused,
            vetoes,
            status,
            frame.ago(&job.updated),
        ]);
    }
    table
}

pub fn wait_list<'j>(
    frame: &Frame<'_>,
    jobs: impl Iterator<Item = (&'j JobName, &'j Pending)>,
) -> Table {
    let since = format!("Since ({})", frame.statement.period.tz);
    let mut table =
        Table::list([Heading::names("Job"), Heading::prose("Why"), Heading::word(since)]);
    for (name, pending) in jobs {
        let since = Cell::Time(pending.since, frame.calendar.second(pending.since), None);
        table.push([frame.job(name).into(), Cell::Text(format!("{}.", pending.sentence)), since]);
    }
    table
}

/// A veto's reason and kind, and whether that kind is static or dynamic.
pub fn reason(kind: &str, reason: &str) -> (Label, Badge) {
    let label = if reason.is_empty() { Label::new(kind) } else { Label::new(reason).detail(kind) };
    let group = if kind == VetoKind::LimitNotSatisfied.name() { "dynamic" } else { "static" };
    (label, Badge { tone: group, text: group })
}
