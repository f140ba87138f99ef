//! What a report is asked for.

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Serialize;

use super::Status;
use crate::event::Keyword;

/// A report reads the parts that apply to it. A name that is `None` matches any.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub scheduler: Option<String>,
    pub tenant: Option<String>,
    pub job: Option<String>,
    pub search: Option<String>,
    pub status: Option<Status>,
    pub sort: Sort,
    pub resource: Option<String>,
    pub limit: Option<usize>,
}

impl Query {
    pub const DEFAULT_LIMIT: usize = 50;
    pub const MAX_LIMIT: usize = 1000;

    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(Query::DEFAULT_LIMIT)
    }

    pub(super) fn matches_scheduler(&self, scheduler: &str) -> bool {
        self.scheduler.as_ref().is_none_or(|wanted| wanted == scheduler)
    }

    pub fn matches_job(&self, [scheduler, tenant, job]: [&str; 3]) -> bool {
        self.matches_scheduler(scheduler)
            && self.tenant.as_ref().is_none_or(|wanted| wanted == tenant)
            && self.job.as_ref().is_none_or(|wanted| wanted == job)
    }

    /// Finds `search` as plain text, in any letter case.
    pub(super) fn searcher(&self) -> Option<Regex> {
        let text = self.search.as_deref().map(str::trim).filter(|text| !text.is_empty())?;
        RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().ok()
    }
}

/// What jobs are ranked by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    #[default]
    Lost,
    Caused,
    PreemptedTasks,
    Vetoes,
}

impl Keyword for Sort {
    const WORDS: &[(&str, Self)] = &[
        ("lost", Sort::Lost),
        ("caused", Sort::Caused),
        ("preempted_tasks", Sort::PreemptedTasks),
        ("vetoes", Sort::Vetoes),
    ];
}
