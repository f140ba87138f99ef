//! What every view of the reports starts from: its period, its scheduler and its unit of work.

use jiff::Timestamp;

use super::calendar::Calendar;
use super::link::{Choice, Link, WHOLE_HISTORY};
use super::parts::{Cell, Label, Notice, UNKNOWN_FIGURE};
use super::stop::{Result, Stop};
use crate::event::USUAL_RESOURCES;
use crate::http::reports::parameters::Parameters;
use crate::report::words::{Name, Number, Unit};
use crate::report::{self, Context, Directory, JobName, Loss, Query, Statement};

pub struct Frame<'c> {
    pub context: &'c Context<'c>,
    /// The page's address as it was asked for.
    pub asked: Link,
    /// Its first page, with the resource named, so that a link from it leads to the same unit.
    pub here: Link,
    pub query: Query,
    pub calendar: Calendar,
    pub directory: Directory,
    /// Of all the tenants of the period and the scheduler.
    pub statement: Statement,
    /// Those in which any of them lost work, with GPUs first.
    pub resources: Vec<String>,
    pub resource: String,
    pub unit: Unit,
}

impl<'c> Frame<'c> {
    pub fn new(
        context: &'c Context<'c>,
        asked: Link,
        parameters: &Parameters,
    ) -> Result<Frame<'c>> {
        let query = asked.query(parameters)?;
        let whole = asked.onward("./").query(&Parameters::OVERVIEW)?;
        let tenant = query.tenant.as_ref().or(query.victim_tenant.as_ref());
        let tenant = tenant
            .map(|it| report::filed_tenant(it, query.job.as_deref().unwrap_or("")).to_owned());
        let directory = report::directory(context, &Query { tenant, ..whole.clone() })?;
        let statement = report::statement(context, &whole)?;
        let resources = gpus_first(statement.total.lost.keys().cloned());
        let mut frame = Frame {
            calendar: Calendar::new(context.zone(&query).clone(), context.now.timestamp()),
            here: asked.without("cursor"),
            resource: USUAL_RESOURCES[0].to_owned(),
            unit: Unit::fitting(USUAL_RESOURCES[0], 0.0),
            context,
            asked,
            query,
            directory,
            statement,
            resources,
        };
        if let Some(resource) = whole.resource.or(frame.resources.first().cloned()) {
            frame.measure_in(resource);
        }
        frame.check_names()?;
        Ok(frame)
    }

    fn measure_in(&mut self, resource: String) {
        let lost = self.statement.total.lost.get(&resource).copied().unwrap_or(0.0);
        self.unit = Unit::fitting(&resource, lost);
        self.here = self.here.with("resource", &resource);
        self.query.resource = Some(resource.clone());
        self.resource = resource;
    }

    /// Unless the reader chose a resource, takes the first of these. Says whether that is a change.
    pub fn prefer(&mut self, resources: impl IntoIterator<Item = String>) -> bool {
        let first = gpus_first(resources).into_iter().next();
        let first = first.filter(|it| self.asked.get("resource").is_none() && *it != self.resource);
        first.map(|resource| self.measure_in(resource)).is_some()
    }

    /// A name that nothing has would give a page of zeros, which looks like good news.
    fn check_names(&self) -> Result<()> {
        let unknown = |name: &'static str, known: &mut dyn Iterator<Item = &String>| {
            let given = self.asked.get(name).unwrap_or_default().shown();
            let noun = name.trim_start_matches("victim_");
            let choices = known.map(|it| Choice::new(it.shown(), self.asked.with(name, it)));
            Err(Stop::not_found(
                format!("No such {noun}"),
                format!("No {noun} named “{given}” is known."),
            )
            .offering(choices))
        };
        if !self.directory.has_scheduler {
            return unknown("scheduler", &mut self.directory.schedulers.first.iter());
        }
        if !self.directory.has_tenant {
            let name = if self.query.tenant.is_some() { "tenant" } else { "victim_tenant" };
            return unknown(name, &mut self.directory.tenants.first.iter());
        }
        let resource = self.resource.as_str();
        if !self.resources.contains(&self.resource) && !USUAL_RESOURCES.contains(&resource) {
            let ever = report::statement(self.context, &Query::default())?.total;
            if !ever.ended.contains_key(resource) && !ever.lost.contains_key(resource) {
                return unknown("resource", &mut gpus_first(ever.lost.into_keys()).iter());
            }
        }
        Ok(())
    }

    pub fn link(&self, path: &'static str) -> Link {
        self.carried().onward(path)
    }

    /// A job's link names its scheduler even if no event ever named one. That is no choice of the
    /// reader's, so it is not carried on.
    pub fn carried(&self) -> Link {
        let is_choice = self.has_schedulers() || self.here.get("scheduler") != Some("");
        self.here.keeping(|name| is_choice || name != "scheduler")
    }

    pub fn has_schedulers(&self) -> bool {
        self.directory.schedulers.first.len() > 1
    }

    /// The preemptions behind the page's figures of lost work.
    pub fn victims(&self) -> Link {
        let is_filter = |name: &str| !matches!(name, "by" | "checkpoint_every" | "limit");
        let mut link = self.here.keeping(is_filter).at("preemptions");
        for (name, _) in &mut link.parameters {
            match *name {
                "tenant" if self.query.victim_tenant.is_none() => *name = "victim_tenant",
                "job" if self.query.victim_job.is_none() => *name = "victim_job",
                _ => {}
            }
        }
        link
    }

    /// The preemptions of which the job was the `victim` or the `preemptor`.
    pub fn preemptions_of(&self, name: &JobName, side: Side) -> Link {
        let link = self.link("preemptions").with("scheduler", &name.scheduler);
        let (tenant, job) = match side {
            Side::Victim => ("victim_tenant", "victim_job"),
            Side::Preemptor => ("preemptor_tenant", "preemptor_job"),
        };
        link.and(tenant, report::filed_tenant(&name.tenant, &name.job)).and(job, &name.job)
    }

    /// A job's scheduler is shown only where it tells jobs apart.
    pub fn job(&self, name: &JobName) -> Label {
        let link = self.link("job").with("scheduler", &name.scheduler);
        let label =
            Label::new(&name.job).to(link.and("tenant", &name.tenant).and("job", &name.job));
        let label = if name.tenant.is_empty() { label } else { label.detail(&name.tenant) };
        match self.has_schedulers() && self.query.scheduler.is_none() {
            true => label.detail(&format!("on {}", name.scheduler.shown())),
            false => label,
        }
    }

    pub fn tenant(&self, name: &str) -> Label {
        Label::new(name).to(self.link("tenant").and("tenant", name))
    }

    /// In the page's unit.
    pub fn figure(&self, work: Option<f64>) -> String {
        work.map_or(UNKNOWN_FIGURE.into(), |work| self.unit.convert(work).figure())
    }

    /// `12 GPU-hours in 3 tasks`, or just the tasks.
    pub fn cost(&self, loss: &Loss) -> String {
        match loss.tasks.with_noun("task") {
            tasks if loss.work > 0.0 => format!("{} in {tasks}", self.unit.quantity(loss.work)),
            tasks => tasks,
        }
    }

    /// Its work and its tasks, which lead to `behind` if there are any.
    pub fn cells(&self, loss: &Loss, behind: &Link) -> [Cell; 2] {
        let link = (!loss.is_nothing()).then_some(behind);
        [self.figure(loss.known_work()), loss.tasks.figure()]
            .map(|it| Cell::Figure(it, link.cloned()))
    }

    /// What so much of the page's resource costs, if it has a price.
    pub fn price(&self, work: f64) -> Option<String> {
        let price = self.context.settings.prices.hourly.get(&self.resource)?;
        Some(self.money(price * report::in_hours(&self.resource, work)))
    }

    pub fn money(&self, amount: f64) -> String {
        let currency = &self.context.settings.prices.currency;
        format!("{} {currency}", amount.money()).trim_end().to_owned()
    }

    pub fn ago(&self, time: &Timestamp) -> Cell {
        Cell::Time(*time, self.calendar.ago(*time), None)
    }

    /// For a page that found none of these preemptions in its period: says where they are.
    pub fn elsewhere(&self, preemptions: &Link) -> Result<Option<Notice>> {
        let ever = preemptions.in_window(WHOLE_HISTORY).with("limit", 1);
        let found = report::preemptions(self.context, &ever.query(&Parameters::PREEMPTIONS)?)?;
        Ok(found.preemptions.first().map(|latest| {
            let (page, day) = (self.asked.without("cursor"), self.calendar.day(latest.time));
            let text = format!(
                "The history has {} at other times, and the latest was at {}.",
                found.matched.with_noun("preemption"),
                self.calendar.minute(latest.time),
            );
            Notice::new("", "There was no preemption in this period.", text)
                .offering(Choice::new(format!("Show {day}"), page.in_window(day)))
                .offering(Choice::new("Show all time", page.in_window(WHOLE_HISTORY)))
        }))
    }
}

#[derive(Clone, Copy)]
pub enum Side {
    Victim,
    Preemptor,
}

/// GPUs cost the most, so they are what a reader wants to see first.
pub fn gpus_first(resources: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut resources = Vec::from_iter(resources);
    resources.sort_by(|a, b| (a != "gpu", report::order(a)).cmp(&(b != "gpu", report::order(b))));
    resources.dedup();
    resources
}
