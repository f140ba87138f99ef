//! Tables. On a phone a `list` shows each row as a card, so no row's name can scroll out of view.

use askama::Template;
use jiff::Timestamp;

use super::{Badge, Label, UNKNOWN_FIGURE, length};
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::link::{Choice, Link};
use crate::report::words::Number;

#[derive(Template)]
#[template(path = "parts/table.html", config = "src/http/reports/page/askama.toml")]
pub struct Table {
    class: &'static str,
    headings: Vec<Heading>,
    /// Each row has a class too.
    pub rows: Vec<(&'static str, Vec<Cell>)>,
}

pub struct Heading {
    class: &'static str,
    title: String,
    /// The link that sorts by this column, and whether the table is so sorted.
    sort: Option<(Link, bool)>,
}

#[derive(Template)]
#[template(path = "parts/cell.html", config = "src/http/reports/page/askama.toml")]
pub enum Cell {
    Empty,
    Labels(Vec<Label>),
    Figure(String, Option<Link>),
    /// Its share of the full length.
    Bar(f64, Option<Link>),
    Badges(Vec<Badge>),
    Text(String),
    Time(Timestamp, String, Option<Link>),
}

impl Table {
    pub fn list(headings: impl IntoIterator<Item = Heading>) -> Table {
        Table { class: "list", headings: Vec::from_iter(headings), rows: Vec::new() }
    }

    /// It has few enough columns to stay a table on a phone.
    pub fn narrow(headings: impl IntoIterator<Item = Heading>) -> Table {
        Table { class: "narrow", ..Table::list(headings) }
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.push_as("", cells);
    }

    pub fn push_as(&mut self, class: &'static str, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push((class, Vec::from_iter(cells)));
    }
}

impl Heading {
    fn new(class: &'static str, title: impl ToString) -> Heading {
        Heading { class, title: title.to_string(), sort: None }
    }

    pub fn names(title: impl ToString) -> Heading {
        Heading::new("names", title)
    }

    pub fn number(title: impl ToString) -> Heading {
        Heading::new("number", title)
    }

    pub fn word(title: impl ToString) -> Heading {
        Heading::new("word", title)
    }

    pub fn prose(title: impl ToString) -> Heading {
        Heading::new("prose", title)
    }

    pub fn plot() -> Heading {
        Heading::new("plot", "")
    }

    pub fn sorting(self, link: Link, is_sorted: bool) -> Heading {
        Heading { sort: Some((link, is_sorted)), ..self }
    }
}

impl Cell {
    pub fn figure(figure: Option<String>) -> Cell {
        Cell::Figure(figure.unwrap_or(UNKNOWN_FIGURE.into()), None)
    }

    pub fn count(count: impl Number) -> Cell {
        Cell::Figure(count.figure(), None)
    }
}

impl From<Label> for Cell {
    fn from(label: Label) -> Cell {
        Cell::Labels(vec![label])
    }
}

/// Says how much of a list is shown, and leads to the rest.
#[derive(Template)]
#[template(path = "parts/pager.html", config = "src/http/reports/page/askama.toml")]
pub struct Pager {
    text: String,
    choices: Vec<Choice>,
}

impl Pager {
    /// Of the page's own list.
    pub fn new(
        frame: &Frame<'_>,
        shown: usize,
        all: u64,
        noun: &str,
        next: Option<&String>,
    ) -> Pager {
        let first =
            frame.query.cursor.as_ref().map(|_| Choice::new("First page", frame.here.clone()));
        let next = next.map(|cursor| Choice::new("Next page", frame.here.with("cursor", cursor)));
        Pager {
            text: Pager::text(shown, all, noun),
            choices: first.into_iter().chain(next).collect(),
        }
    }

    /// Of the start of a list that has a page of its own.
    pub fn excerpt(shown: usize, all: u64, noun: &str, link: Link) -> Pager {
        Pager { text: Pager::text(shown, all, noun), choices: vec![Choice::new("See all", link)] }
    }

    fn text(shown: usize, all: u64, noun: &str) -> String {
        let part =
            if (shown as u64) < all { format!("{} of ", shown.figure()) } else { String::new() };
        format!("{part}{}", all.with_noun(noun))
    }
}
