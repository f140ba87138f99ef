//! The exporter's metrics about itself. Their label sets are small and closed.
//!
//! They are only ever written. Those that give a state are copied from it for each scrape.

use parking_lot::Mutex;
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricType;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder,
};

use crate::health::{Health, SourceStatus};
use crate::metrics::Format;
use crate::state::{DedupScope, State};
use crate::time::Now;

/// Builds one kind of metric from its declaration.
trait Declared: Collector + Clone + 'static {
    const KIND: MetricType;

    fn declare(opts: Opts, labels: &[&str]) -> prometheus::Result<Self>;
}

macro_rules! declared {
    ($($metric:ty: $kind:ident, |$opts:ident, $labels:pat_param| $build:expr;)*) => {$(
        impl Declared for $metric {
            const KIND: MetricType = MetricType::$kind;

            fn declare($opts: Opts, $labels: &[&str]) -> prometheus::Result<Self> {
                $build
            }
        }
    )*};
}

declared! {
    IntCounter: COUNTER, |opts, _| IntCounter::with_opts(opts);
    IntGauge: GAUGE, |opts, _| IntGauge::with_opts(opts);
    IntCounterVec: COUNTER, |opts, labels| IntCounterVec::new(opts, labels);
    IntGaugeVec: GAUGE, |opts, labels| IntGaugeVec::new(opts, labels);
    Histogram: HISTOGRAM, |opts, _| {
        Histogram::with_opts(HistogramOpts::from(opts).buckets(prometheus::exponential_buckets(0.00025, 4.0, 8)?))
    };
}

macro_rules! telemetry {
    ($($field:ident: $metric:ident $name:literal $labels:tt $help:literal;)*) => {
        pub struct Telemetry {
            registry: Registry,
            /// Held while the copies are made and gathered, so that no scrape sees half of them.
            rendering: Mutex<()>,
            $(#[doc = $help] pub $field: $metric,)*
        }

        impl Telemetry {
            fn declare() -> prometheus::Result<Telemetry> {
                let registry = Registry::new();
                $(
                    let $field = $metric::declare(Opts::new(concat!("sched_exporter_", $name), $help), &$labels)?;
                    registry.register(Box::new($field.clone()))?;
                )*
                Ok(Telemetry { registry, rendering: Mutex::default(), $($field,)* })
            }

            /// Every family, for the metric reference.
            pub fn families(&self) -> Vec<(&Desc, MetricType)> {
                vec![$((self.$field.desc()[0], $metric::KIND),)*]
            }
        }
    };
}

telemetry! {
    build_info: IntGaugeVec "build_info" ["version"]
        "Always 1. The label gives the exporter's version.";
    events: IntCounterVec "events_total" ["source", "result"]
        "Events received. The result is accepted, duplicate or rejected.";
    skipped_log_records: IntCounter "skipped_log_records_total" []
        "OpenTelemetry log records that were passed over because they are no events.";
    last_event: IntGaugeVec "last_event_timestamp_seconds" ["source"]
        "When an event from this source was last accepted, or 0 if none ever was. It survives a restart.";
    refused_requests: IntCounterVec "refused_requests_total" ["reason"]
        "HTTP requests that were refused as a whole.";
    request_bytes: IntGauge "request_memory_bytes" []
        "The part of the memory budget that requests in flight hold.";
    series: IntGauge "series" []
        "Lines of scheduler metrics in a scrape.";
    series_limit: IntGauge "series_limit" []
        "The value of limits.max-series.";
    held_series: IntGauge "held_series" []
        "Lines that scrapers read as 0 for now, because they are new.";
    overflow_series: IntGauge "overflow_series" []
        "Lines that were made past the series limit.";
    overflow_events: IntCounter "overflow_events_total" []
        "Events that were counted under (other), in whole or in part.";
    expired_series: IntCounter "expired_series_total" []
        "Lines that were dropped after limits.job-ttl without an event.";
    remembered_ids: IntGaugeVec "remembered_ids" ["memory"]
        "Ids or keys that a retry is checked against. The memory is posted_ids, idempotency_keys or source_ids.";
    retry_horizon: IntGaugeVec "retry_horizon_seconds" ["memory"]
        "How far back a retry is recognised: 24 hours, or less once limits.max-ids are remembered.";
    store_up: IntGauge "store_up" []
        "0 from a failed write to the store until it has room for one as large, else 1.";
    store_errors: IntCounter "store_errors_total" []
        "Writes to the store that failed.";
    store_bytes: IntGauge "store_size_bytes" []
        "The size of the journal's files.";
    checkpoints: IntCounter "store_checkpoints_total" []
        "Times that the journal was rewritten to hold only what is alive.";
    commit_duration: Histogram "store_commit_duration_seconds" []
        "Time taken to write and sync one group of requests.";
    history_up: IntGauge "history_up" []
        "0 while the history cannot be written, or after damage was found in it, else 1.";
    history_lag: IntGauge "history_lag_seconds" []
        "How long the oldest acknowledged event that is not in the history yet has waited.";
    history_skipped: IntCounterVec "history_skipped_events_total" ["reason"]
        "Posted or watched events that are in the metrics and not in the history. The reason is duplicate or too_old.";
    reload_succeeded: IntGauge "config_last_reload_successful" []
        "0 if the last SIGHUP met a bad file and left the old settings in force, else 1.";
    panics: IntCounter "panics_total" []
        "Panics of the exporter's own code. Each is a bug, and is in the log.";
    source_up: IntGaugeVec "source_up" ["source"]
        "1 while a watched or polled source is being read, else 0.";
    source_errors: IntCounterVec "source_errors_total" ["source"]
        "Times that a watched or polled source failed and was tried again.";
    source_gaps: IntCounterVec "source_gaps_total" ["source"]
        "Times that a watched or polled source may have missed something.";
    source_shortfall: IntGaugeVec "source_shortfall" ["source", "missing"]
        "1 while some of a source's figures are too low because it cannot read what is missing, else 0.";
    dropped_documents: IntCounterVec "source_dropped_documents_total" ["source"]
        "Documents of a scheduler that could not be read, and were skipped.";
}

impl Telemetry {
    pub fn new() -> prometheus::Result<Telemetry> {
        let telemetry = Telemetry::declare()?;
        #[cfg(target_os = "linux")]
        telemetry
            .registry
            .register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        telemetry.build_info.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        for reason in ["duplicate", "too_old"] {
            telemetry.history_skipped.with_label_values(&[reason]);
        }
        Ok(telemetry)
    }

    pub fn copy_state(&self, state: &State, now: Now) {
        let table = &state.table;
        self.series.set((table.lines() + state.pending.lines()) as i64);
        self.series_limit.set(table.limits().max_series as i64);
        self.held_series.set(table.held_lines() as i64);
        self.overflow_series.set(table.overflow_lines() as i64);
        for scope in DedupScope::ALL {
            let (window, labels) = (&state.dedup[scope], [<&str>::from(scope)]);
            self.remembered_ids.with_label_values(&labels).set(window.remembered() as i64);
            let horizon = window.horizon(now.steady).as_secs();
            self.retry_horizon.with_label_values(&labels).set(horizon as i64);
        }
    }

    pub fn write(&self, health: &Health, format: Format, out: &mut Vec<u8>) {
        let rendering = self.rendering.lock();
        self.store_up.set(health.store.is_ok().into());
        self.history_up.set(health.history_failure().is_none().into());
        self.reload_succeeded.set(health.reload.is_ok().into());
        health.sources().iter().for_each(|source| self.copy_source(&source.status()));
        let families = self.registry.gather();
        drop(rendering);
        for family in families.chunks(1) {
            let kind = format!("{:?}", family[0].get_field_type()).to_lowercase();
            format.write_header(out, family[0].name(), &kind, family[0].help());
            // The crate writes only one format, whose samples are the same in both.
            let text = TextEncoder::new().encode_to_string(family).unwrap_or_default();
            let samples = text.split_inclusive('\n').filter(|line| !line.starts_with('#'));
            samples.for_each(|line| out.extend_from_slice(line.as_bytes()));
        }
    }

    fn copy_source(&self, source: &SourceStatus) {
        let name = source.name.as_str();
        let set = |family: &IntCounterVec, labels: &[&str], value| {
            let counter = family.with_label_values(labels);
            counter.reset();
            counter.inc_by(value);
        };
        set(&self.events, &[name, "accepted"], source.accepted);
        set(&self.events, &[name, "duplicate"], source.duplicates);
        set(&self.events, &[name, "rejected"], source.rejected);
        if let Some(dropped) = source.dropped_documents {
            set(&self.dropped_documents, &[name], dropped);
        }
        if !source.is_unused {
            let seconds = source.last_event.map_or(0, |time| time.as_second());
            self.last_event.with_label_values(&[name]).set(seconds);
        }
        if let Some(is_up) = source.is_up {
            self.source_up.with_label_values(&[name]).set(is_up.into());
            set(&self.source_errors, &[name], source.errors);
            set(&self.source_gaps, &[name], source.gaps);
        }
        for (missing, why) in &source.shortfalls {
            self.source_shortfall.with_label_values(&[name, missing]).set(why.is_some().into());
        }
    }
}
