//! How each source is.

use askama::Template;

use crate::health::SourceStatus;
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::notices::sentence;
use crate::http::reports::page::parts::{Badge, Cell, Heading, Label, Table};
use crate::report::Health;
use crate::report::words::Number;

#[derive(Template)]
#[template(path = "views/sources.html", config = "src/http/reports/page/askama.toml")]
pub struct Sources {
    table: Table,
    /// The routes that nothing has posted to.
    unused: Vec<String>,
    series: String,
}

impl askama::filters::HtmlSafe for Sources {}

impl Sources {
    pub fn of(frame: &Frame<'_>, health: &Health) -> Sources {
        let counts = ["Accepted", "Duplicates", "Invalid", "Unreadable", "Failures", "Gaps"];
        let names = [Heading::names("Source"), Heading::word("State"), Heading::word("Last event")];
        let mut table = Table::list(names.into_iter().chain(counts.map(Heading::number)));
        let is_unused = |it: &&SourceStatus| {
            it.is_up.is_none() && it.last_event.is_none() && it.last_error.is_none()
        };
        let (unused, used): (Vec<_>, Vec<_>) = health.sources.iter().partition(is_unused);
        for source in used {
            let (tone, text) = match source.is_up {
                Some(true) => ("good", "reading"),
                Some(false) => ("bad", "down"),
                None => ("", "takes posts"),
            };
            let label = source
                .address
                .iter()
                .fold(Label::new(&source.name), |it, address| it.detail(address));
            let last_event =
                source.last_event.map_or(Cell::Text("never".into()), |time| frame.ago(&time));
            let dropped = source.dropped_documents.unwrap_or(0);
            let counts = [
                source.accepted,
                source.duplicates,
                source.rejected,
                dropped,
                source.errors,
                source.gaps,
            ];
            let state = Cell::Badges(vec![Badge { tone, text }]);
            table
                .push([label.into(), state, last_event].into_iter().chain(counts.map(Cell::count)));
            if let Some(error) = &source.last_error {
                let at = frame.calendar.minute(error.at);
                table.push_as(
                    "remark",
                    [Cell::Text(format!("Last error, at {at}: {}", sentence(&error.message)))],
                );
            }
        }
        Sources {
            table,
            unused: unused.into_iter().map(|source| source.name.clone()).collect(),
            series: format!("{} of {}", health.series.figure(), health.limits.max_series.figure()),
        }
    }
}
