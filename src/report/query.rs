//! What a report is asked for.

use std::time::Duration;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Key, Status, When};
use crate::history::DecisionId;

/// A report reads the parts that apply to it. A name that is `None` matches any.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub when: When,
    pub scheduler: Option<String>,
    /// In a list of preemptions these two match either side, and in losses the victim's.
    pub tenant: Option<String>,
    pub job: Option<String>,
    pub victim_tenant: Option<String>,
    pub victim_job: Option<String>,
    pub tier: Option<String>,
    pub node: Option<String>,
    pub cause: Option<String>,
    pub preemptor_tenant: Option<String>,
    pub preemptor_job: Option<String>,
    pub preemptor_tier: Option<String>,
    pub except_victim_tenants: Vec<String>,
    pub except_preemptor_tenants: Vec<String>,
    /// Of the day, in the query's zone.
    pub hour: Option<i8>,
    pub id: Option<DecisionId>,
    pub runtime_below: Option<Duration>,
    pub checkpoint_every: Option<Duration>,
    pub by: Vec<Key>,
    pub search: Option<String>,
    pub status: Option<Status>,
    /// Whether any of a job's tasks wait now.
    pub pending: Option<bool>,
    pub sort: Sort,
    pub resource: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
    pub is_csv: bool,
}

impl Query {
    pub const DEFAULT_LIMIT: usize = 50;
    pub const MAX_LIMIT: usize = 1000;

    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(Query::DEFAULT_LIMIT)
    }

    /// For one job, where a name that is left out is the empty one.
    pub fn of_one_job(mut self) -> Query {
        self.scheduler.get_or_insert_default();
        self.tenant.get_or_insert_default();
        self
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
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Sort {
    #[default]
    Lost,
    Caused,
    PreemptedTasks,
    Vetoes,
    Waiting,
}

impl Sort {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
