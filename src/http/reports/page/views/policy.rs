//! Where and when work is lost, and what another policy would have saved.

use std::time::Duration;

use askama::Template;

use super::{VICTIM_JOBS, downloads};
use crate::http::reports::page::Visit;
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::layout::Page;
use crate::http::reports::page::link::Link;
use crate::http::reports::page::parts::{Cell, Columns, Heading, Label, Ranking, Table, Timeline};
use crate::http::reports::page::stop::Result;
use crate::http::reports::parameters::Parameters;
use crate::report::words::Number;
use crate::report::{self, Key, Loss};

#[derive(Template)]
#[template(path = "views/policy.html", config = "src/http/reports/page/askama.toml")]
struct Body<'f> {
    frame: &'f Frame<'f>,
    timeline: Timeline,
    what_ifs: [(&'static WhatIf, Table); 2],
    /// Each with its id and its question.
    rankings: [(&'static str, &'static str, Ranking); 4],
    hours: Columns,
}

struct WhatIf {
    parameter: &'static str,
    question: &'static str,
    heading: &'static str,
    note: &'static str,
    minutes: [u64; 4],
}

const CHECKPOINTS: WhatIf = WhatIf {
    parameter: "checkpoint_every",
    question: "What would checkpoints have saved?",
    heading: "Every",
    note: "A victim would have lost only the time since its last one. What checkpoints cost is left out.",
    minutes: [10, 30, 60, 240],
};
const MINIMUM_RUNTIME: WhatIf = WhatIf {
    parameter: "runtime_below",
    question: "What would a minimum runtime have saved?",
    heading: "Minimum",
    note: "This is the work of victims that had run for less. Other tasks might have been preempted instead.",
    minutes: [5, 10, 30, 60],
};

pub fn view(frame: &mut Frame<'_>, _: &Visit) -> Result<Page> {
    let (frame, victims) = (&*frame, frame.victims().without("runtime_below"));
    let timeline = Timeline::of(frame, &victims)?;
    let total = timeline.total.loss;
    let body = Body {
        frame,
        what_ifs: [
            (
                &CHECKPOINTS,
                savings(frame, &victims, total, &CHECKPOINTS, frame.query.checkpoint_every)?,
            ),
            (
                &MINIMUM_RUNTIME,
                savings(frame, &victims, total, &MINIMUM_RUNTIME, frame.query.runtime_below)?,
            ),
        ],
        rankings: [
            ("nodes", "Which nodes lose the most?", Ranking::top(frame, &victims, "node")?),
            ("tiers", "Which tiers lose the most?", Ranking::top(frame, &victims, "tier")?),
            ("causes", "Why is work lost?", Ranking::top(frame, &victims, "cause")?),
            (
                "preempting-tiers",
                "Which tiers destroy the most?",
                Ranking::top(frame, &victims, "preemptor_tier")?,
            ),
        ],
        hours: hours(frame, &victims)?,
        timeline,
    };
    Ok(Page {
        menus: frame
            .scheduler_menu()
            .into_iter()
            .chain([frame.tenant_menu("victim_tenant")])
            .collect(),
        filters: frame.filters(&[
            "victim_tenant",
            CHECKPOINTS.parameter,
            MINIMUM_RUNTIME.parameter,
        ]),
        downloads: downloads(
            &victims.with("by", "node,tier,cause"),
            "api/v1/losses",
            &Parameters::LOSSES,
        ),
        notices: Vec::from_iter(if total.is_nothing() { frame.elsewhere(&victims)? } else { None }),
        ..Page::new("Policy", body)
    })
}

/// A row for each usual length of time, and for the reader's own.
fn savings(
    frame: &Frame<'_>,
    victims: &Link,
    total: Loss,
    what_if: &WhatIf,
    own: Option<Duration>,
) -> Result<Table> {
    let mut lengths =
        Vec::from_iter(what_if.minutes.map(Duration::from_mins).into_iter().chain(own));
    lengths.sort();
    lengths.dedup();
    let mut headings = vec![Heading::word(what_if.heading), Heading::plot()];
    headings.extend([frame.unit.name.as_str(), "Share"].map(Heading::number));
    headings.extend(frame.price(0.0).map(|_| Heading::number("Worth")));
    let mut table = Table::narrow(headings);
    for length in lengths {
        let link = victims.with(what_if.parameter, humantime::format_duration(length));
        let work =
            report::losses(frame.context, &link.query(&Parameters::LOSSES)?)?.total.loss.work;
        let (saved, link) = match what_if.parameter == CHECKPOINTS.parameter {
            true => {
                (total.less(Loss { work, ..total }).work, link.at("losses").and("by", VICTIM_JOBS))
            }
            false => (work, link),
        };
        let saved = total.known_work().map(|_| saved);
        let mut cells = vec![
            Label::new(&length.as_secs_f64().duration()).into(),
            Cell::Bar(saved.unwrap_or(0.0).per(total.work), Some(link.clone())),
            Cell::Figure(frame.figure(saved), Some(link)),
            Cell::figure(saved.map(|saved| saved.percent_of(total.work))),
        ];
        cells.extend(
            frame.price(0.0).map(|_| Cell::figure(saved.and_then(|saved| frame.price(saved)))),
        );
        table.push_as(if Some(length) == own { "chosen" } else { "" }, cells);
    }
    Ok(table)
}

fn hours(frame: &Frame<'_>, victims: &Link) -> Result<Columns> {
    let losses =
        report::losses(frame.context, &victims.with("by", "hour").query(&Parameters::LOSSES)?)?;
    let column = |hour: u8| {
        let row = losses.rows.iter().find(|row| row.key(Key::Hour) == hour.to_string());
        let label = format!("{hour:02}:00");
        (
            label.clone(),
            label,
            row.map(|row| row.sum.loss).unwrap_or_default(),
            victims.with("hour", hour),
        )
    };
    Ok(Columns::of_losses(frame, (0..24).map(column).collect()))
}
