//! How the exporter and its sources are.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use prometheus::core::Collector;
use prometheus::proto::Metric;

use crate::metrics::Limits;
use crate::state::Shared;
use crate::telemetry::Telemetry;

const LISTED_SOURCES: usize = 32;

#[derive(Debug)]
pub struct Health {
    /// Those that are down come first.
    pub sources: Vec<Source>,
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

/// The counts start again with the process.
#[derive(Debug, Default)]
pub struct Source {
    pub name: String,
    /// `None` for one that posts to us.
    pub is_up: Option<bool>,
    pub last_event: Option<Timestamp>,
    pub accepted: u64,
    pub duplicates: u64,
    pub rejected: u64,
    pub dropped_documents: u64,
    pub errors: u64,
    pub gaps: u64,
}

impl Health {
    pub fn of(state: &Shared, telemetry: &Telemetry) -> Health {
        let mut sources = sources(telemetry);
        sources.sort_by_key(|source| (source.is_up != Some(false), source.last_event.is_none()));
        let sources_not_listed = sources.len().saturating_sub(LISTED_SOURCES);
        sources.truncate(LISTED_SOURCES);
        let table = &state.read().table;
        Health {
            sources,
            sources_not_listed,
            is_store_up: telemetry.store_up.get() != 0,
            has_failed_reload: telemetry.reload_succeeded.get() == 0,
            limits: table.limits(),
            series: table.lines(),
            overflow_series: table.overflow_lines(),
            held_series: table.held_lines(),
            was_scraped: table.holds.released_below() > 0 || table.holds.showings().count() > 0,
        }
    }

    /// `None` if jobs are kept for good.
    pub fn job_ttl(&self) -> Option<Duration> {
        Some(self.limits.job_ttl).filter(|ttl| !ttl.is_zero())
    }
}

/// Reads what is collected, since asking a metric for a source would make a series for it.
fn sources(telemetry: &Telemetry) -> Vec<Source> {
    let mut sources = BTreeMap::<String, Source>::new();
    let mut read = |family: &dyn Collector, set: fn(&mut Source, &Metric)| {
        for metric in family.collect().iter().flat_map(|family| family.get_metric()) {
            set(sources.entry(label(metric, "source").to_owned()).or_default(), metric);
        }
    };
    read(&telemetry.events, |source, metric| match label(metric, "result") {
        "accepted" => source.accepted = counted(metric),
        "duplicate" => source.duplicates = counted(metric),
        _ => source.rejected = counted(metric),
    });
    read(&telemetry.last_event, |source, metric| {
        let seconds = Some(metric.get_gauge().get_value() as i64).filter(|seconds| *seconds > 0);
        source.last_event = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
    });
    read(&telemetry.source_up, |source, metric| {
        source.is_up = Some(metric.get_gauge().get_value() > 0.0);
    });
    read(&telemetry.source_errors, |source, metric| source.errors = counted(metric));
    read(&telemetry.source_gaps, |source, metric| source.gaps = counted(metric));
    read(&telemetry.dropped_documents, |source, metric| source.dropped_documents = counted(metric));
    sources.into_iter().map(|(name, source)| Source { name, ..source }).collect()
}

fn label<'m>(metric: &'m Metric, name: &str) -> &'m str {
    metric.get_label().iter().find(|pair| pair.name() == name).map_or("", |pair| pair.value())
}

fn counted(metric: &Metric) -> u64 {
    metric.get_counter().get_value() as u64
}
