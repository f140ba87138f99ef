//! Rules that rewrite job names, so that a job's runs share one name.

use std::borrow::Cow;
use std::sync::Arc;

use regex::Regex;

use super::MAX_NAME_BYTES;

#[derive(Clone, Debug)]
pub struct RewriteRule {
    pub pattern: Regex,
    pub replacement: String,
}

#[derive(Clone, Debug, Default)]
pub struct Rewriter(Option<Arc<[RewriteRule]>>);

impl Rewriter {
    pub fn new(rules: Vec<RewriteRule>) -> Rewriter {
        Rewriter((!rules.is_empty()).then(|| rules.into()))
    }

    /// Applies each rule in turn, but for one that would leave the name empty or too long.
    #[inline]
    pub fn apply<'a>(&self, job: &'a str) -> Cow<'a, str> {
        let mut job = Cow::Borrowed(job);
        for rule in self.0.as_deref().unwrap_or_default() {
            if !job.is_empty()
                && let Cow::Owned(new) = rule.pattern.replace_all(&job, &rule.replacement)
                && (1..=MAX_NAME_BYTES).contains(&new.len())
            {
                job = Cow::Owned(new);
            }
        }
        job
    }
}
