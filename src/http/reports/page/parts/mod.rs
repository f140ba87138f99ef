//! The pieces that views are made of. Each is laid out here, and printed by a template of its own.

mod columns;
mod decisions;
mod jobs;
mod matrix;
mod ranking;
mod table;
mod tiles;
mod timeline;

use askama::Template;

pub use self::columns::{Column, Columns};
pub use self::decisions::Decisions;
pub use self::jobs::{badges, job_list, reason, wait_list};
pub use self::matrix::Matrix;
pub use self::ranking::{Ranking, key_title};
pub use self::table::{Cell, Heading, Pager, Table};
pub use self::tiles::{Tile, Tiles, share_of_ended};
pub use self::timeline::Timeline;
use super::link::{Choice, Link};
use crate::report::Loss;
use crate::report::words::{Name, Number};

/// Stands where a 0 would be a guess.
pub const UNKNOWN_FIGURE: &str = "–";

/// One template prints another as it is, since that one has escaped its own text.
macro_rules! html {
    ($($part:ty),*) => {$( impl askama::filters::HtmlSafe for $part {} )*};
}

html!(
    Badge, Cell, Columns, Decisions, Label, Matrix, Pager, Ranking, Table, Tiles, Timeline,
    VetoGroups
);

/// A sender's name, with what tells it from others of that name. It wraps, and is never cut.
#[derive(Template)]
#[template(path = "parts/label.html", config = "src/http/reports/page/askama.toml")]
pub struct Label {
    name: String,
    details: Vec<String>,
    link: Option<Link>,
}

impl Label {
    pub fn new(name: &str) -> Label {
        Label { name: name.shown().into(), details: Vec::new(), link: None }
    }

    pub fn detail(mut self, detail: &str) -> Label {
        self.details.push(detail.shown().into());
        self
    }

    pub fn to(self, link: Link) -> Label {
        Label { link: Some(link), ..self }
    }
}

#[derive(Template)]
#[template(source = r#"<span class="badge {{ tone }}">{{ text }}</span>"#, ext = "html")]
pub struct Badge {
    pub tone: &'static str,
    pub text: &'static str,
}

pub struct Notice {
    /// Empty, `warn` or `bad`.
    pub tone: &'static str,
    pub title: String,
    pub text: String,
    pub choices: Vec<Choice>,
}

impl Notice {
    pub fn new(tone: &'static str, title: impl ToString, text: impl ToString) -> Notice {
        Notice { tone, title: title.to_string(), text: text.to_string(), choices: Vec::new() }
    }

    pub fn offering(mut self, choice: Choice) -> Notice {
        self.choices.push(choice);
        self
    }
}

#[derive(Template)]
#[template(path = "parts/veto_groups.html", config = "src/http/reports/page/askama.toml")]
pub struct VetoGroups {
    pub offers: crate::report::VetoedOffers,
}

/// The scale of a chart of losses. It measures work, or tasks if no work is known.
struct Scale(Loss);

impl Scale {
    fn of<'l>(losses: impl IntoIterator<Item = &'l Loss>) -> Scale {
        Scale(losses.into_iter().fold(Loss::default(), |most, loss| Loss {
            work: most.work.max(loss.work),
            tasks: most.tasks.max(loss.tasks),
            ..most
        }))
    }

    fn has_work(&self) -> bool {
        self.0.work > 0.0
    }

    /// From 0 to 1.
    fn share(&self, loss: &Loss) -> f64 {
        if self.has_work() { loss.work.per(self.0.work) } else { loss.tasks.per(self.0.tasks) }
    }
}

/// A bar's length in percent, in which nothing that is there is too short to see.
fn length(share: impl Number) -> f64 {
    let least = if share.float() > 0.0 { 1.0 } else { 0.0 };
    ((1000.0 * share.float()).round() / 10.0).clamp(least, 100.0)
}
