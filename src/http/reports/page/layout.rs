//! What surrounds every view: the navigation, the heading, the controls and the notices.

use askama::Template;

use super::calendar::Calendar;
use super::frame::Frame;
use super::link::{Choice, Link};
use super::menus::Menu;
use super::notices;
use super::parts::{Badge, Notice};
use crate::report::MissingCause;

const VIEWS: [(&str, &str); 6] = [
    ("./", "Overview"),
    ("jobs", "Jobs"),
    ("pending", "Pending"),
    ("preemptions", "Preemptions"),
    ("statement", "Statement"),
    ("policy", "Policy"),
];

/// What a view makes.
#[derive(Default)]
pub struct Page {
    pub title: String,
    pub badges: Vec<Badge>,
    /// What the subject belongs to, such as a job's tenant.
    pub owners: Vec<Choice>,
    pub menus: Vec<Menu>,
    pub filters: Vec<Choice>,
    pub downloads: Vec<Choice>,
    pub notices: Vec<Notice>,
    /// HTML that a template has made.
    pub body: String,
    /// The page has no figures, so it has no period and no controls.
    pub is_bare: bool,
    /// Where the browser goes on to at once.
    pub refresh: Option<String>,
}

impl Page {
    pub fn new(title: impl ToString, body: impl Template) -> Page {
        Page { title: title.to_string(), body: body.to_string(), ..Page::default() }
    }
}

#[derive(Template)]
#[template(path = "layout.html", config = "src/http/reports/page/askama.toml")]
pub struct Layout {
    pub page: Page,
    pub here: Link,
    /// What tells this tab from others of the same view.
    pub scope: Vec<String>,
    /// The period's exact ends.
    pub period: String,
    pub now: String,
    /// The way back to the root, from an address that is below it.
    pub root: String,
}

impl Layout {
    /// For a page that has no reports behind it.
    pub fn bare(page: Page, here: Link, calendar: &Calendar) -> Layout {
        let (scope, period, root) = Default::default();
        Layout { page, here, scope, period, now: calendar.minute(calendar.now), root }
    }

    /// Adds the controls and the notices that all views share. `first` are the notices to lead with.
    pub fn of_view(mut page: Page, frame: &Frame<'_>, mut first: Vec<Notice>) -> Layout {
        if !page.is_bare {
            first.extend(notices::of_period(frame));
            page.menus.insert(0, frame.period_menu());
            page.menus.extend(frame.resource_menu());
        }
        page.notices.splice(..0, first);
        let named = page.owners.iter().chain(&page.filters).map(|choice| &choice.text);
        let chosen = page.menus.iter().map(|menu| &menu.current);
        let chosen =
            chosen.filter(|it| !matches!(it.as_str(), "All" | "Any") && **it != page.title);
        let scope = named.chain(chosen).cloned().collect();
        let period = if page.is_bare { String::new() } else { ends(frame) };
        Layout { scope, period, ..Layout::bare(page, frame.carried(), &frame.calendar) }
    }

    fn views(&self) -> impl Iterator<Item = Choice> {
        let choice = |(path, text)| {
            Choice::new(text, self.here.onward(path)).current_if(path == self.here.path)
        };
        VIEWS.into_iter().map(choice)
    }

    /// A search within the list of jobs keeps that list's other filters.
    fn search(&self) -> Link {
        if self.here.path == "jobs" {
            self.here.without("search")
        } else {
            self.here.onward("jobs")
        }
    }
}

/// When the period begins and ends, and when the history begins if that is later.
fn ends(frame: &Frame<'_>) -> String {
    let (period, calendar) = (&frame.statement.period, &frame.calendar);
    let ends = period
        .from
        .map(|from| format!("{} to {}.", calendar.minute(from), calendar.minute(period.to)));
    let start = period.missing.iter().find(|missing| missing.cause == MissingCause::Start);
    Vec::from_iter(ends.into_iter().chain(start.map(|start| start.message.clone()))).join(" ")
}
