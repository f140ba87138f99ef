//! Each report for a terminal: a heading, a table, and notes on what the table leaves out.

use std::collections::{BTreeMap, BTreeSet};

use indicatif::HumanCount;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::fetch::Paged;
use super::layout::Layout;
use crate::report::words::{Name, Number, Unit};
use crate::report::{Account, JobTotals, Jobs, Losses, Pending, Period, Preemptions, Statement};

pub(super) fn statement(report: &Statement, only: Option<&str>) -> String {
    let destroyed = report.total.lost.keys().chain(report.total.caused.keys()).map(String::as_str);
    let resources: BTreeSet<&str> = only.map_or_else(|| destroyed.collect(), |it| [it].into());
    let shows_ended = resources.len() == 1 && report.has_finished_tasks;
    let (tenants, untouched): (Vec<_>, Vec<_>) = (report.rows.iter())
        .map(|row| (name(&row.tenant), &row.account))
        .partition(|(_, it)| shows_ended || it.lost_tasks > 0 || it.caused_tasks > 0);
    let rows = [tenants, vec![("Total".into(), &report.total)]].concat();
    let lost = |it: &Account, number| amount_if_known(number, it.uncosted_tasks > 0);
    let caused =
        |it: &Account, number| amount_if_known(number, it.caused_tasks > 0 && it.caused.is_empty());

    let mut layout = Layout::of(&rows);
    layout
        .text("\nTenant", |(tenant, _)| tenant.clone())
        .number("Lost\ntasks", |(_, it)| count(it.lost_tasks))
        .number("Caused\ntasks", |(_, it)| count(it.caused_tasks));
    if report.total.uncosted_tasks > 0 {
        layout.number("Uncosted\ntasks", |(_, it)| count(it.uncosted_tasks));
    }
    for resource in &resources {
        let unit = Unit::hours(resource);
        let of = |work: &BTreeMap<String, f64>| work.get(*resource).copied().unwrap_or(0.0);
        let title = |what| format!("{what}\n{}", name(&unit.name));
        layout
            .number(&title("Lost"), |(_, it)| lost(it, unit.convert(of(&it.lost))))
            .number(&title("Caused"), |(_, it)| caused(it, unit.convert(of(&it.caused))));
        if shows_ended {
            layout
                .number(&title("Ended"), |(_, it)| amount(unit.convert(of(&it.ended))))
                .number("Share\nlost", |(_, it)| share(of(&it.lost), of(&it.ended)));
        }
    }
    let currency =
        report.currency.as_deref().filter(|it| !it.is_empty()).map_or("cost".into(), name);
    layout
        .number(&format!("Lost\n{currency}"), |(_, it)| {
            it.lost_cost.map(|cost| lost(it, cost)).unwrap_or_default()
        })
        .number(&format!("Caused\n{currency}"), |(_, it)| {
            it.caused_cost.map(|cost| caused(it, cost)).unwrap_or_default()
        });

    let mut notes = Vec::from_iter(uncosted(report.total.uncosted_tasks));
    if !untouched.is_empty() {
        let tenants = untouched.len().with_noun("tenant");
        notes.push(format!("Not listed: {tenants} that neither lost nor preempted a task."));
    }
    if !report.unpriced.is_empty() {
        let names = Vec::from_iter(report.unpriced.iter().map(|it| name(it))).join(", ");
        notes.push(format!("The costs leave out what has no price: {names}."));
    }
    let table = (!report.rows.is_empty()).then(|| layout.finish());
    page("Statement", &report.period, table, notes)
}

pub(super) fn losses(report: &Losses) -> String {
    let unit = Unit::hours(&report.resource);
    let (total, mut layout) = (report.total.loss, Layout::of(&report.rows));
    for key in &report.by {
        let title = key.name()[..1].to_uppercase() + &key.name()[1..].replace('_', " ");
        layout.text(&title, |row| {
            let value = row.keys.get(key.name()).unwrap_or_default();
            value.as_str().map_or_else(|| value.to_string(), name)
        });
    }
    layout
        .number(&name(&unit.name), |row| {
            amount_if_known(unit.convert(row.sum.loss.work), row.sum.uncosted_tasks > 0)
        })
        .number("Share", |row| share(row.sum.loss.work, total.work))
        .number("Tasks", |row| count(row.sum.loss.tasks));
    if report.total.uncosted_tasks > 0 {
        layout.number("Uncosted", |row| count(row.sum.uncosted_tasks));
    }

    let spell = |work: f64| format!("{} {}", amount(unit.convert(work)), name(&unit.name));
    let mut notes =
        vec![format!("In all: {} and {}.", spell(total.work), total.tasks.with_noun("task"))];
    notes.extend(report.without_what_ifs.map(|real| {
        let (real, share) = (spell(real.loss.work), share(total.work, real.loss.work));
        format!("That is {share} of the {real} that were lost without the what-ifs.")
    }));
    notes.extend(uncosted(report.total.uncosted_tasks));
    notes.extend(other_resources(&report.resource, &report.resources));
    notes.extend(more(report, report.matched));
    page("Losses", &report.period, (!report.rows.is_empty()).then(|| layout.finish()), notes)
}

pub(super) fn preemptions(report: &Preemptions, resource: Option<&str>) -> String {
    let decisions = report.preemptions.iter();
    let rows: Vec<_> =
        decisions.flat_map(|it| it.victims.iter().map(move |victim| (it, victim))).collect();
    let lost: BTreeSet<_> =
        rows.iter().flat_map(|(_, victim)| victim.lost.keys().cloned()).collect();
    let first = lost.get("gpu").or(lost.first()).map_or("cpu", String::as_str);
    let resource = resource.unwrap_or(first);
    let (unit, zone) = (Unit::hours(resource), zone(&report.period));

    let mut layout = Layout::of(&rows);
    layout
        .text("Time", |(it, _)| zone.to_datetime(it.time).strftime("%F %T").to_string())
        .text("Scheduler", |(it, _)| optional(&it.preemptor.scheduler))
        .text("Preemptor", |(it, _)| job(&it.preemptor.tenant, &it.preemptor.job))
        .text("Victim", |(_, victim)| job(&victim.tenant, &victim.job))
        .text("Node", |(_, victim)| optional(&victim.node))
        .text(
            "Cause",
            |(it, _)| if it.opening_balance { "opening balance".into() } else { name(&it.cause) },
        )
        .number("Times", |(it, _)| if it.count > 1 { count(it.count) } else { String::new() })
        .number("Ran", |(_, victim)| victim.runtime_seconds.map_or("-".into(), |it| it.duration()))
        .number(&format!("Lost {}", name(&unit.name)), |(_, victim)| {
            match victim.lost.is_empty() {
                true => "-".into(),
                false => amount(unit.convert(victim.lost.get(resource).copied().unwrap_or(0.0))),
            }
        });
    let notes = other_resources(resource, &Vec::from_iter(lost.iter().cloned())).into_iter();
    let notes = notes.chain(more(report, report.matched)).collect();
    page("Preemptions", &report.period, (!rows.is_empty()).then(|| layout.finish()), notes)
}

pub(super) fn jobs(report: &Jobs) -> String {
    let unit = Unit::hours(&report.resource);
    let title = |what| format!("{what}\n{}", name(&unit.name));
    let mut layout = job_names(&report.jobs, "\n");
    layout
        .number(&title("Lost"), |job| {
            amount_if_known(unit.convert(job.lost.work), job.uncosted_tasks > 0)
        })
        .number("Lost\ntasks", |job| count(job.lost.tasks))
        .number(&title("Caused"), |job| {
            amount_if_known(unit.convert(job.caused.work), job.caused.tasks > 0)
        })
        .number("Caused\ntasks", |job| count(job.caused.tasks))
        .number("\nVetoes", |job| job.vetoes.map_or("-".into(), count))
        .text("\nStatus", |job| job.status.name().into());
    let notes = uncosted(report.jobs.iter().map(|job| job.uncosted_tasks).sum()).into_iter();
    let notes = notes.chain(other_resources(&report.resource, &report.resources));
    let notes = notes.chain(more(report, report.matched)).collect();
    page("Jobs", &report.period, (!report.jobs.is_empty()).then(|| layout.finish()), notes)
}

pub(super) fn pending(report: &Jobs) -> String {
    if report.jobs.is_empty() {
        return "No job is known to be waiting.".into();
    }
    let waited =
        |since: Timestamp| report.period.to.duration_since(since).as_secs_f64().max(0.0).round();
    let of = |job: &JobTotals, cell: &dyn Fn(&Pending) -> String| {
        job.pending.as_ref().map(cell).unwrap_or_default()
    };
    let mut layout = job_names(&report.jobs, "");
    layout
        .number("Tasks", |job| of(job, &|it| count(it.tasks)))
        .number("Waiting", |job| of(job, &|it| waited(it.since).duration()))
        .text("Reason", |job| of(job, &|it| optional(&it.reason)))
        // The sentence's start repeats the other columns.
        .text("Why", |job| {
            of(job, &|it| optional(it.sentence.split_once(": ").unwrap_or_default().1))
        });
    let paragraphs = [layout.finish()].into_iter().chain(more(report, report.matched));
    Vec::from_iter(paragraphs).join("\n\n")
}

/// `pad` goes before each title, to line it up with titles of two lines.
fn job_names<'r>(jobs: &'r [JobTotals], pad: &str) -> Layout<'r, JobTotals> {
    let mut layout = Layout::of(jobs);
    layout
        .text(&format!("{pad}Scheduler"), |job| optional(&job.name.scheduler))
        .text(&format!("{pad}Tenant"), |job| optional(&job.name.tenant))
        .text(&format!("{pad}Job"), |job| name(&job.name.job));
    layout
}

/// `table` is `None` if it would have no rows.
fn page(title: &str, period: &Period, table: Option<String>, notes: Vec<String>) -> String {
    let zone = zone(period);
    let spell = |time| zone.to_datetime(time).strftime("%F %R").to_string();
    let from = period.from.map(|from| format!(" from {}", spell(from))).unwrap_or_default();
    let heading = format!("{title}{from} to {}, {}", spell(period.to), name(&period.tz));
    let (table, mut notes) = match (table, &period.history) {
        (Some(table), _) => (table, notes),
        (None, None) => ("The history is empty.".into(), Vec::new()),
        (None, Some(kept)) => {
            let [first, last] = [kept.from, kept.to].map(spell);
            (format!("Nothing matches. The history has events from {first} to {last}."), Vec::new())
        }
    };
    notes.extend(period.missing.iter().map(|missing| name(&missing.message)));
    [heading, table, notes.join("\n")].join("\n\n").trim_end().into()
}

fn more(report: &impl Paged, matched: u64) -> Option<String> {
    let (listed, matched) = (count(report.listed() as u64), count(matched));
    report.next().map(|_| format!("These are {listed} of {matched}. Use --limit all for the rest."))
}

fn uncosted(tasks: u64) -> Option<String> {
    let tasks = (tasks > 0).then(|| tasks.with_noun("task"))?;
    Some(format!("The work of {tasks} is not known, for want of resources or a runtime."))
}

fn other_resources(shown: &str, all: &[String]) -> Option<String> {
    let others: Vec<_> = all.iter().filter(|it| *it != shown).map(|it| name(it)).collect();
    (!others.is_empty()).then(|| format!("--resource can also be: {}.", others.join(", ")))
}

fn zone(period: &Period) -> TimeZone {
    TimeZone::get(&period.tz).unwrap_or(TimeZone::UTC)
}

/// Names are users' text, whose control characters must not reach a terminal.
fn name(text: &str) -> String {
    text.shown().into()
}

fn optional(text: &str) -> String {
    if text.is_empty() { String::new() } else { name(text) }
}

fn job(tenant: &str, job: &str) -> String {
    if tenant.is_empty() { name(job) } else { format!("{}/{}", name(tenant), name(job)) }
}

fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

/// It has two decimals, so that a column lines up. Only nothing at all reads as 0.
fn amount(number: f64) -> String {
    match (number * 100.0).round() {
        0.0 if number > 0.0 => "<0.01".into(),
        cents @ ..1e17 => format!("{}.{:02}", count(cents as u64 / 100), cents as u64 % 100),
        _ => number.figure(),
    }
}

/// Tasks whose cost is not known add nothing, and that must not read as a cost of 0.
fn amount_if_known(number: f64, may_be_uncosted: bool) -> String {
    if number == 0.0 && may_be_uncosted { "-".into() } else { amount(number) }
}

fn share(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.1}%", 100.0 * part / whole) } else { "-".into() }
}
