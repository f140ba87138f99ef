//! Jobs, ranked.

use std::io::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::census::{Census, Figures, Who};
use super::csv::{Csv, hours_column};
use super::paging::{Page, in_order};
use super::standing::Standing;
use super::work::in_chosen_resource;
use super::{Context, JobTotals, Period, Query, Result, Sort, scan};
use crate::metrics::Scope;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Jobs {
    pub period: Period,
    pub sort: Sort,
    /// The resource that `work` is measured in.
    pub resource: String,
    /// The resources in which these jobs, of any status, lost or destroyed work; at most 16.
    pub resources: Vec<String>,
    /// How many jobs match, listed or not.
    pub matched: u64,
    /// Largest first.
    pub jobs: Vec<JobTotals>,
    /// While there are more jobs: the `cursor` for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

pub fn jobs(context: &Context<'_>, query: &Query) -> Result<Jobs> {
    let census = census(context, query);
    let rank = |resource: &str| {
        let mut page = Page::new(query.sort.name().to_owned(), query)?;
        let resources = census.take(resource, |jobs| {
            jobs.filter(|(_, figures)| is_wanted(query, figures)).try_for_each(|(who, figures)| {
                page.offer(figures.score(query.sort), || who.names(context), figures)
            })
        })?;
        let (matched, (jobs, next)) = (page.matched, page.finish());
        Ok(Jobs {
            period: Period::of(context, query)?,
            sort: query.sort,
            resource: resource.to_owned(),
            resources: resources.names(context)?,
            matched,
            jobs: jobs.into_iter().map(|(names, figures)| figures.named(context, names)).collect(),
            next,
        })
    };
    in_chosen_resource(context, query, rank, |jobs| jobs.resources.first())
}

fn census<'c>(context: &'c Context<'c>, query: &'c Query) -> Census<'c> {
    let mut census = Census::new(context, query);
    scan::each_row(context.state, &[Scope::Job], |row| {
        if census.wants(row.names()) {
            census.add(row.names(), Standing::of(row, |_| ()).0);
        }
    });
    census.add_levels();
    census
}

fn is_wanted(query: &Query, figures: &Figures) -> bool {
    query.status.is_none_or(|status| status == figures.status())
        && query.pending.is_none_or(|pending| pending == figures.wait().is_some())
}

/// If the jobs do not fit in memory they come in parts, each largest first.
pub fn jobs_csv(context: &Context<'_>, query: &Query, out: &mut dyn Write) -> Result<()> {
    let resource = match &query.resource {
        Some(resource) => resource.clone(),
        None => jobs(context, &Query { cursor: None, ..query.clone() })?.resource,
    };
    let [lost, caused] = ["lost", "caused"].map(|what| hours_column(what, &resource));
    let names = ["scheduler", "tenant", "job"];
    let counts = ["lost_tasks", "caused_tasks", "uncosted_tasks", "decisions"];
    let waits = ["pending_tasks", "pending_since", "pending_why"];
    let mut csv = Csv::new(
        out,
        [&names[..], &counts, &[&lost, &caused, "vetoes", "status"], &waits].concat(),
    )?;
    census(context, query).take(&resource, |jobs| {
        let named = |(who, figures): (Who<'_>, Figures)| {
            Ok(((figures.score(query.sort), who.names(context)?), figures))
        };
        let wanted = jobs.filter(|(_, figures)| is_wanted(query, figures));
        let mut jobs = wanted.map(named).collect::<Result<Vec<_>>>()?;
        jobs.sort_unstable_by(|a, b| in_order(&a.0, &b.0));
        for job in jobs.into_iter().map(|((_, names), figures)| figures.named(context, names)) {
            csv.texts([&job.name.scheduler, &job.name.tenant, &job.name.job])?;
            for count in [job.lost.tasks, job.caused.tasks, job.uncosted_tasks, job.decisions] {
                csv.value(count)?;
            }
            csv.hours(&resource, job.lost.work)?;
            csv.hours(&resource, job.caused.work)?;
            csv.optional(job.vetoes)?;
            csv.text(job.status.name())?;
            csv.optional(job.pending.as_ref().map(|it| it.tasks))?;
            csv.optional(job.pending.as_ref().map(|it| it.since))?;
            csv.text(job.pending.as_ref().map_or("", |it| &it.sentence))?;
            csv.end_line()?;
        }
        Ok(())
    })?;
    Ok(csv.finish()?)
}
