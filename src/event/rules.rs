//! The operator's rules, which change events from every source as they are packed.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;

use super::MAX_NAME_BYTES;

/// Gives several jobs or tenants one name.
#[derive(Clone, Debug)]
pub struct RewriteRule {
    pub field: RewrittenField,
    pub pattern: Regex,
    pub replacement: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RewrittenField {
    #[default]
    Job,
    Tenant,
}

/// Says how often some jobs save their work. A missing pattern matches every name.
#[derive(Clone, Debug)]
pub struct CheckpointRule {
    pub tenant: Option<Regex>,
    pub job: Option<Regex>,
    /// More than zero.
    pub every: Duration,
}

/// Every batch takes a copy. With no rules, that touches no shared memory.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    rewrites: Option<Arc<[RewriteRule]>>,
    checkpoints: Option<Arc<[CheckpointRule]>>,
}

impl Rules {
    pub fn new(rewrites: Vec<RewriteRule>, checkpoints: Vec<CheckpointRule>) -> Rules {
        Rules {
            rewrites: (!rewrites.is_empty()).then(|| rewrites.into()),
            checkpoints: (!checkpoints.is_empty()).then(|| checkpoints.into()),
        }
    }

    /// Applies each rule in turn, but for one that would leave the name empty or too long.
    #[inline(always)]
    pub(super) fn rewrite<'a>(&self, field: RewrittenField, name: &'a str) -> Cow<'a, str> {
        match self.rewrites.as_deref() {
            None => Cow::Borrowed(name),
            Some(rules) => Rules::apply(rules, field, name),
        }
    }

    fn apply<'a>(rules: &[RewriteRule], field: RewrittenField, name: &'a str) -> Cow<'a, str> {
        let mut name = Cow::Borrowed(name);
        for rule in rules {
            if rule.field == field
                && !name.is_empty()
                && let Cow::Owned(new) = rule.pattern.replace_all(&name, &rule.replacement)
                && (1..=MAX_NAME_BYTES).contains(&new.len())
            {
                name = Cow::Owned(new);
            }
        }
        name
    }

    /// How much of its runtime a victim had not saved, by the first rule that matches its names.
    #[inline]
    pub(super) fn unsaved_seconds(&self, tenant: &str, job: &str, runtime: f64) -> f64 {
        let fits = |pattern: &Option<Regex>, name| pattern.iter().all(|it| it.is_match(name));
        let mut rules = self.checkpoints.as_deref().unwrap_or_default().iter();
        let rule = rules.find(|rule| fits(&rule.tenant, tenant) && fits(&rule.job, job));
        rule.map_or(runtime, |rule| runtime % rule.every.as_secs_f64())
    }
}
