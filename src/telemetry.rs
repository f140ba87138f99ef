//! The exporter's metrics about itself. Their label sets are small and closed.

use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricType;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder,
};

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
            $(#[doc = $help] pub $field: $metric,)*
        }

        impl Telemetry {
            fn declare() -> prometheus::Result<Telemetry> {
                let registry = Registry::new();
                $(
                    let $field = $metric::declare(Opts::new(concat!("sched_exporter_", $name), $help), &$labels)?;
                    registry.register(Box::new($field.clone()))?;
                )*
                Ok(Telemetry { registry, $($field,)* })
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
        "1 if the last write to the store succeeded, else 0.";
    store_errors: IntCounter "store_errors_total" []
        "Writes to the store that failed.";
    store_bytes: IntGauge "store_size_bytes" []
        "The size of the store's files.";
    checkpoints: IntCounter "store_checkpoints_total" []
        "Times that the journal was rewritten to hold only what is alive.";
    commit_duration: Histogram "store_commit_duration_seconds" []
        "Time taken to write and sync one group of requests.";
    reload_succeeded: IntGauge "config_last_reload_successful" []
        "0 if the last SIGHUP met a bad file and left the old settings in force, else 1.";
    source_up: IntGaugeVec "source_up" ["source"]
        "1 while a watched or polled source is being read, else 0.";
    source_errors: IntCounterVec "source_errors_total" ["source"]
        "Times that a watched or polled source failed and was tried again.";
    source_gaps: IntCounterVec "source_gaps_total" ["source"]
        "Times that a watched or polled source may have missed something.";
    dropped_documents: IntCounterVec "source_dropped_documents_total" ["source"]
        "Documents of a scheduler that could not be read, and were skipped.";
}

/// What every source has, the API included.
pub struct SourceMetrics {
    pub name: String,
    pub accepted: IntCounter,
    pub duplicates: IntCounter,
    pub rejected: IntCounter,
    pub last_event: IntGauge,
}

impl Telemetry {
    pub fn new() -> prometheus::Result<Telemetry> {
        let telemetry = Telemetry::declare()?;
        #[cfg(target_os = "linux")]
        telemetry
            .registry
            .register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        telemetry.build_info.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        telemetry.reload_succeeded.set(1);
        Ok(telemetry)
    }

    pub fn source(&self, name: &str) -> SourceMetrics {
        let [accepted, duplicates, rejected] = ["accepted", "duplicate", "rejected"]
            .map(|result| self.events.with_label_values(&[name, result]));
        let last_event = self.last_event.with_label_values(&[name]);
        SourceMetrics { name: name.to_owned(), accepted, duplicates, rejected, last_event }
    }

    pub fn render(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}
