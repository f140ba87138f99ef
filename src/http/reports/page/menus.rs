//! The controls above a view. A menu is a list of links, so it needs no script, and any name can be
//! chosen exactly.

use jiff::ToSpan;

use super::calendar::WINDOWS;
use super::frame::Frame;
use super::link::{Choice, Link};
use crate::report::words::{Name, Number, Unit};
use crate::report::{Names, Status};

const LISTED_MONTHS: usize = 14;
const LISTED_RESOURCES: usize = 32;

pub struct Menu {
    pub title: &'static str,
    pub current: String,
    pub choices: Vec<Choice>,
    /// The period's menu ends in a form.
    pub range: Option<Range>,
}

pub struct Range {
    pub action: Link,
    pub from: String,
    pub to: String,
}

impl Menu {
    pub fn new(title: &'static str, choices: Vec<Choice>) -> Menu {
        let current = choices.iter().find(|choice| choice.is_current).map(|it| it.text.clone());
        Menu { title, current: current.unwrap_or_default(), choices, range: None }
    }
}

impl Frame<'_> {
    /// A resource that the reader did not choose is left out, so that GPUs can still come first.
    fn page(&self) -> Link {
        self.asked.without("cursor")
    }

    pub fn period_menu(&self) -> Menu {
        let (page, period) = (self.page(), &self.statement.period);
        let months = period.history.iter().flat_map(|history| {
            let [first, last] =
                [history.from, history.to].map(|it| self.calendar.day(it).first_of_month());
            last.series(-1.month()).take_while(move |month| *month >= first).take(LISTED_MONTHS)
        });
        let months = months.map(|month| month.strftime("%Y-%m").to_string());
        let choices =
            WINDOWS.iter().map(|(name, _)| name.to_string()).chain(months).map(|window| {
                let link = page.in_window(&window);
                Choice::new(self.calendar.title(&link), link)
                    .current_if(page.window() == Some(&window))
            });
        let field = |time| self.calendar.local(time).strftime("%Y-%m-%dT%H:%M").to_string();
        // The form has only minutes, and must not cut off the last of them.
        let end = period
            .to
            .saturating_add(jiff::SignedDuration::from_millis(59_999))
            .unwrap_or(period.to);
        let range = Range {
            action: page.without_period(),
            from: period.from.map(field).unwrap_or_default(),
            to: field(end),
        };
        let current = self.calendar.title(&page);
        Menu { title: "Period", current, choices: choices.collect(), range: Some(range) }
    }

    pub fn scheduler_menu(&self) -> Option<Menu> {
        let (page, names) = (self.page(), &self.directory.schedulers);
        let menu =
            || self.names_menu("Scheduler", "scheduler", names, &page, page.without("scheduler"));
        (self.has_schedulers() || self.carried().get("scheduler").is_some()).then(menu)
    }

    pub fn tenant_menu(&self, parameter: &'static str) -> Menu {
        let page = self.page();
        let title = if parameter == "tenant" { "Tenant" } else { "Victim" };
        self.names_menu(title, parameter, &self.directory.tenants, &page, page.without(parameter))
    }

    /// On the overview and a tenant's view, where choosing a tenant goes from one to the other.
    pub fn tenants_menu(&self) -> Menu {
        let page = self.page().at("tenant");
        self.names_menu("Tenant", "tenant", &self.directory.tenants, &page, page.onward("./"))
    }

    fn names_menu(
        &self,
        title: &'static str,
        parameter: &'static str,
        names: &Names,
        page: &Link,
        all: Link,
    ) -> Menu {
        let chosen = page.get(parameter);
        let mut choices = vec![Choice::new("All", all)];
        choices[0].is_current = chosen.is_none();
        choices.extend(names.first.iter().map(|name| {
            Choice::new(name.shown(), page.with(parameter, name)).current_if(chosen == Some(name))
        }));
        if names.has_more {
            let text =
                format!("These are the first {}. See all by work lost", names.first.len().figure());
            let by = parameter.trim_start_matches("victim_");
            choices.push(Choice::new(text, self.link("losses").without(by).and("by", by)));
        }
        Menu {
            current: chosen.map_or("All".into(), |name| name.shown().into()),
            ..Menu::new(title, choices)
        }
    }

    pub fn status_menu(&self) -> Menu {
        let (page, chosen) = (self.page(), self.query.status);
        let statuses = [Status::NotPlaced, Status::Placed, Status::Withdrawn, Status::Unknown];
        let choices =
            statuses.into_iter().chain(chosen.filter(|it| !statuses.contains(it))).map(|status| {
                Choice::new(status.name().replace('_', " "), page.with("status", status.name()))
                    .current_if(chosen == Some(status))
            });
        let any = Choice::new("Any", page.without("status")).current_if(chosen.is_none());
        Menu::new("Status", std::iter::once(any).chain(choices).collect())
    }

    pub fn resource_menu(&self) -> Option<Menu> {
        let page = self.page();
        let others = self.resources.iter().any(|resource| *resource != self.resource);
        let choices = self.resources.iter().take(LISTED_RESOURCES).map(|resource| {
            Choice::new(Unit::title(resource), page.with("resource", resource))
                .current_if(*resource == self.resource)
        });
        let all = Choice::new("See all in the statement", self.link("statement"));
        let choices = choices.chain((self.resources.len() > LISTED_RESOURCES).then_some(all));
        let current = Unit::title(&self.resource);
        others.then(|| Menu { current, ..Menu::new("Resource", choices.collect()) })
    }

    /// The filters that no menu shows, each with a link that takes it away.
    pub fn filters(&self, shown: &[&str]) -> Vec<Choice> {
        let page = self.page();
        let is_filter = |name: &str| {
            let common =
                ["window", "from", "to", "tz", "scheduler", "resource", "limit", "sort", "by"];
            !common.contains(&name) && !shown.contains(&name)
        };
        let mut names =
            Vec::from_iter(page.parameters.iter().map(|it| it.0).filter(|it| is_filter(it)));
        names.dedup();
        let filter = |name: &str| {
            let values = page.parameters.iter().filter(|(known, _)| *known == name);
            let values = Vec::from_iter(values.map(|(_, value)| value.shown())).join(", ");
            Choice::new(format!("{}: {values}", name.replace('_', " ")), page.without(name))
        };
        names.into_iter().map(filter).collect()
    }
}
