//! How the exporter and its sources are.

use std::time::Duration;

use crate::health::{self, SourceStatus};
use crate::metrics::Limits;
use crate::state::Reader;

const LISTED_SOURCES: usize = 32;

#[derive(Debug)]
pub struct Health {
    /// Those that are down come first.
    pub sources: Vec<SourceStatus>,
    pub sources_not_listed: usize,
    pub is_store_up: bool,
    pub has_failed_reload: bool,
    pub limits: Limits,
    pub series: usize,
    pub overflow_series: usize,
    pub held_series: usize,
    /// Whether a scraper has ever begun a hold.
    pub was_scraped: bool,
}

impl Health {
    pub fn of(state: &Reader, health: &health::Health) -> Health {
        let mut sources = Vec::from_iter(health.sources().iter().map(|source| source.status()));
        sources.sort_by_key(|source| (source.is_up != Some(false), source.last_event.is_none()));
        let sources_not_listed = sources.len().saturating_sub(LISTED_SOURCES);
        sources.truncate(LISTED_SOURCES);
        let table = &state.read().table;
        Health {
            sources,
            sources_not_listed,
            is_store_up: health.store.is_ok(),
            has_failed_reload: !health.reload.is_ok(),
            limits: table.limits(),
            series: table.lines(),
            overflow_series: table.overflow_lines(),
            held_series: table.held_lines(),
            was_scraped: table.holds.shown_below() > 0,
        }
    }

    /// `None` if jobs are kept for good.
    pub fn job_ttl(&self) -> Option<Duration> {
        Some(self.limits.job_ttl).filter(|ttl| !ttl.is_zero())
    }
}
