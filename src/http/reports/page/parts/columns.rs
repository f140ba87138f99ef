//! A chart of upright bars.

use askama::Template;

use super::{Scale, length};
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::link::Link;
use crate::report::Loss;
use crate::report::words::Number;

/// Labels with more characters than this between them would run into each other on a phone.
const LABELS_WIDTH: usize = 56;
/// With more columns than this, only the tallest has its figure above it.
const MOST_FIGURES: usize = 12;

#[derive(Template)]
#[template(path = "parts/columns.html", config = "src/http/reports/page/askama.toml")]
pub struct Columns {
    columns: Vec<Column>,
    /// What the figures are in.
    pub unit: String,
}

pub struct Column {
    pub label: String,
    /// Says all of it in words.
    pub title: String,
    pub figure: String,
    pub share: f64,
    pub link: Option<Link>,
}

impl Columns {
    pub fn new(mut columns: Vec<Column>, unit: impl ToString) -> Columns {
        let (count, tallest) =
            (columns.len(), columns.iter().position(|column| column.share >= 1.0));
        let longest = columns.iter().map(|column| column.label.chars().count()).max().unwrap_or(0);
        let every = (count * longest.max(7)).div_ceil(LABELS_WIDTH);
        for (position, column) in columns.iter_mut().enumerate() {
            if position % every != 0 {
                column.label.clear();
            }
            if column.share <= 0.0 || count > MOST_FIGURES && Some(position) != tallest {
                column.figure.clear();
            }
        }
        Columns { columns, unit: unit.to_string() }
    }

    /// Each has a short label, a full one, and the link to its preemptions.
    pub fn of_losses(frame: &Frame<'_>, losses: Vec<(String, String, Loss, Link)>) -> Columns {
        let scale = Scale::of(losses.iter().map(|(_, _, loss, _)| loss));
        let columns = losses.into_iter().map(|(label, title, loss, link)| Column {
            label,
            title: format!("{title}: {}", frame.cost(&loss)),
            figure: if scale.has_work() {
                frame.unit.convert(loss.work).brief()
            } else {
                loss.tasks.brief()
            },
            share: scale.share(&loss),
            link: (!loss.is_nothing()).then_some(link),
        });
        Columns::new(columns.collect(), if scale.has_work() { &frame.unit.name } else { "tasks" })
    }
}
