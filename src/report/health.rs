//! How the exporter and its sources are.

use crate::health::{self, Failure, SourceStatus};
use crate::metrics::Limits;
use crate::state::Reader;

#[derive(Debug)]
pub struct Health {
    /// Those that are down come first.
    pub sources: Vec<SourceStatus>,
    pub store: Option<Failure>,
    pub history: Option<Failure>,
    pub reload: Option<Failure>,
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
        let table = &state.read().table;
        Health {
            sources,
            store: health.store.failure(),
            history: health.history_failure(),
            reload: health.reload.failure(),
            limits: table.limits(),
            series: table.lines(),
            overflow_series: table.overflow_lines(),
            held_series: table.held_lines(),
            was_scraped: table.holds.shown_below() > 0,
        }
    }
}
