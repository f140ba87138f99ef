//! The preemptions behind a figure, or all the victims of one.

use askama::Template;

use super::{breakdowns, downloads};
use crate::http::reports::page::Visit;
use crate::http::reports::page::frame::{Frame, gpus_first};
use crate::http::reports::page::layout::Page;
use crate::http::reports::page::link::{Choice, WHOLE_HISTORY};
use crate::http::reports::page::parts::{Cell, Decisions, Heading, Label, Pager, Table, Timeline};
use crate::http::reports::page::stop::{Result, Stop};
use crate::http::reports::parameters::Parameters;
use crate::report::words::{Name, Number, Unit};
use crate::report::{self, JobName, Loss, Preemption};

/// Of one decision. Its CSV has them all.
const LISTED_VICTIMS: usize = 1000;

#[derive(Template)]
#[template(path = "views/preemptions.html", config = "src/http/reports/page/askama.toml")]
struct List {
    /// A list of both sides has no one figure of lost work.
    timeline: Option<Timeline>,
    breakdowns: Vec<Choice>,
    decisions: Decisions,
}

#[derive(Template)]
#[template(path = "views/preemption.html", config = "src/http/reports/page/askama.toml")]
struct One<'f> {
    frame: &'f Frame<'f>,
    preemption: &'f Preemption,
    preemptor: Label,
    total: Loss,
    victims: Table,
}

pub fn view(frame: &mut Frame<'_>, _: &Visit) -> Result<Page> {
    if frame.query.id.is_some() {
        return one(frame);
    }
    let list = report::preemptions(frame.context, &frame.query)?;
    let is_one_sided = frame.query.tenant.is_none() && frame.query.job.is_none();
    let pager =
        Pager::new(frame, list.preemptions.len(), list.matched, "preemption", list.next.as_ref());
    let body = List {
        timeline: is_one_sided.then(|| Timeline::of(frame, &frame.victims())).transpose()?,
        breakdowns: breakdowns(&frame.victims(), None),
        decisions: Decisions::new(frame, &list, pager),
    };
    Ok(Page {
        menus: frame
            .scheduler_menu()
            .into_iter()
            .chain([frame.tenant_menu("victim_tenant")])
            .collect(),
        filters: frame.filters(&["victim_tenant"]),
        downloads: downloads(&frame.here, "api/v1/preemptions", &Parameters::PREEMPTIONS),
        notices: Vec::from_iter(if list.matched == 0 {
            frame.elsewhere(&frame.here)?
        } else {
            None
        }),
        ..Page::new("Preemptions", body)
    })
}

fn one(frame: &mut Frame<'_>) -> Result<Page> {
    let ever = frame.here.in_window(WHOLE_HISTORY);
    let found = report::preemptions(frame.context, &ever.query(&Parameters::PREEMPTIONS)?)?;
    let Some(preemption) = found.preemptions.first() else {
        let text = "The history has no preemption with this id. It may be past history.retention.";
        let latest = Choice::new("See the latest preemptions", frame.link("preemptions"));
        return Err(Stop::not_found("No such preemption", text).offering([latest]));
    };
    frame.prefer(preemption.victims.iter().flat_map(|victim| victim.lost.keys().cloned()));
    let frame = &*frame;

    let names = ["Victim", "Task", "Node", "Held"].map(Heading::names);
    let figures = ["Ran for", "Lost", &frame.unit.name].map(Heading::number);
    let (mut victims, mut total) = (Table::list(names.into_iter().chain(figures)), Loss::default());
    for victim in &preemption.victims {
        let loss = victim.loss(&frame.resource, preemption.count);
        total += loss;
        if victims.rows.len() == LISTED_VICTIMS {
            continue;
        }
        let name = JobName::from(
            [&preemption.preemptor.scheduler, &victim.tenant, &victim.job].map(String::as_str),
        );
        let given = |name: &str, label: Label| {
            if name.is_empty() { Cell::figure(None) } else { label.into() }
        };
        let node = Label::new(&victim.node).to(frame.link("preemptions").and("node", &victim.node));
        let held = gpus_first(victim.resources.keys().cloned());
        let held = held.iter().map(|resource| Unit::amount(resource, victim.resources[resource]));
        let held = Vec::from_iter(held).join(", ");
        let job = frame.job(&name);
        victims.push([
            if victim.tier.is_empty() { job } else { job.detail(&format!("tier {}", victim.tier)) }
                .into(),
            given(&victim.task, Label::new(&victim.task)),
            given(&victim.node, node),
            given(&held, Label::new(&held)),
            Cell::figure(victim.runtime_seconds.map(|seconds| seconds.duration())),
            Cell::figure(victim.lost_seconds.map(|seconds| seconds.duration())),
            Cell::Figure(frame.figure(loss.known_work()), None),
        ]);
    }
    let (time, preemptor) =
        (preemption.time.to_zoned(frame.calendar.zone.clone()), frame.job(&preemption.preemptor));
    Ok(Page {
        is_bare: true,
        downloads: downloads(&ever, "api/v1/preemptions", &Parameters::PREEMPTIONS),
        ..Page::new(
            time.strftime("Preemption at %Y-%m-%d %H:%M:%S%.f %Z"),
            One { frame, preemption, preemptor, total, victims },
        )
    })
}
