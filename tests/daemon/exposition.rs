//! The text of a scrape, judged by the `prometheus` crate's encoder and by promtool.

use std::collections::BTreeMap;
use std::io::Read;

use fastrand::Rng;
use prometheus::TextEncoder;
use prometheus::proto::{Bucket, Counter, Histogram, LabelPair, Metric, MetricFamily, MetricType};
use serde_json::json;

use crate::support::events::{EXAMPLE, VALIDATIONS, lines, validation, with};
use crate::support::prometheus::{Prometheus, Version};
use crate::support::{Daemon, Scrape, Setup, wait_for};

/// Few enough that the same text is often cut between two labels in different places.
const PIECES: [&str; 18] = [
    "", "a", "b", "ab", "c", "bc", "\"", "\\", "\n", "\\n", "\r", "\0", "ÿ", "日本", "ع", "🚀",
    "\",x=\"", "} 1 #",
];
const BOUNDS: [f64; 3] = [0.000001, 0.5, 300.0];

fn name(random: &mut Rng) -> String {
    (0..random.usize(1..=2)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

fn metric(labels: &[&str], values: &[String]) -> Metric {
    let pairs =
        labels.iter().zip(values).filter(|(_, value)| !value.is_empty()).map(|(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.to_string());
            pair.set_value(value.clone());
            pair
        });
    Metric::from_label(pairs.collect())
}

fn family(name: &str, kind: MetricType, metrics: Vec<Metric>) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(name.into());
    family.set_field_type(kind);
    family.set_metric(metrics);
    family
}

fn histogram(observations: &[f64]) -> Histogram {
    let buckets = BOUNDS.map(|bound| {
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound);
        bucket.set_cumulative_count(
            observations.iter().filter(|value| **value <= bound).count() as u64
        );
        bucket
    });
    let mut histogram = Histogram::default();
    histogram.set_bucket(buckets.into());
    histogram.set_sample_count(observations.len() as u64);
    histogram.set_sample_sum(observations.iter().sum());
    histogram
}

/// Each series' text, byte for byte, and its value. The two write large and tiny numbers differently.
fn samples(text: &str) -> Vec<(String, f64)> {
    let lines = text
        .split_terminator('\n')
        .filter(|line| line.starts_with("sched_") && !line.starts_with("sched_exporter_"));
    let mut samples: Vec<(String, f64)> = lines
        .map(|line| line.rsplit_once(' ').unwrap())
        .map(|(series, value)| (series.into(), value.parse().unwrap()))
        .collect();
    samples.sort_by(|a, b| a.0.cmp(&b.0));
    samples
}

#[test]
fn any_names_are_written_as_the_reference_encoder_writes_them() {
    for seed in 0..4 {
        let random = &mut Rng::with_seed(seed);
        let (mut events, mut ended, mut sorts) =
            (Vec::new(), BTreeMap::new(), BTreeMap::<_, Vec<f64>>::new());
        for _ in 0..2000 {
            let [scheduler, tenant, job, resource] = [(); 4].map(|()| name(random));
            let (amount, seconds) = (
                random.f64() * 10f64.powi(random.i32(-9..18)),
                random.f64() * 10f64.powi(random.i32(-7..4)),
            );
            if !job.is_empty() && !resource.is_empty() {
                events.push(json!({"type": "sort", "scheduler": scheduler, "sorter": job, "duration_seconds": seconds}));
                events.push(json!({"type": "task_finished", "scheduler": scheduler, "tenant": tenant, "job": job,
                                   "resources": {&resource: amount}, "runtime_seconds": seconds}));
                sorts
                    .entry([scheduler.clone(), job.clone(), "true".into()])
                    .or_default()
                    .push(seconds);
                *ended.entry([scheduler, tenant, job, resource]).or_insert(0.0) += amount * seconds;
            }
        }
        let counters = ended.iter().map(|(values, total)| {
            let (mut metric, mut counter) = (
                metric(&["scheduler", "tenant", "job_name", "resource"], values),
                Counter::default(),
            );
            counter.set_value(*total);
            metric.set_counter(counter);
            metric
        });
        let histograms = sorts.iter().map(|(values, observations)| {
            let mut metric = metric(&["scheduler", "sorter", "dirty"], values);
            metric.set_histogram(histogram(observations));
            metric
        });
        let families = [
            family("sched_ended_resource_seconds_total", MetricType::COUNTER, counters.collect()),
            family("sched_sort_duration_seconds", MetricType::HISTOGRAM, histograms.collect()),
        ];

        let daemon = Setup::new()
            .config(&format!("buckets.sched_sort_duration_seconds = {BOUNDS:?}"))
            .start();
        daemon.count(lines(events));
        let expected = samples(&TextEncoder::new().encode_to_string(&families).unwrap());
        assert_eq!(samples(&daemon.get("/metrics").text), expected, "seed {seed}");
        assert_eq!(
            samples(&daemon.crash_and_restart().get("/metrics").text),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn label_sets_that_run_together_stay_apart() {
    let daemon = Daemon::start();
    let sets = [
        ("ab", "", "c"),
        ("a", "", "bc"),
        ("a", "b", "c"),
        ("", "ab", "c"),
        ("gpu", "", "j"),
        ("", "gpu", "j"),
    ];
    daemon.count(lines(sets.map(|(scheduler, tenant, job)| {
        with(with(validation(job), "scheduler", scheduler), "tenant", tenant)
    })));
    assert_eq!(
        daemon.scrape().select(VALIDATIONS).map(|(_, value)| value).collect::<Vec<_>>(),
        [1.0; 6]
    );
}

#[test]
fn a_scrape_is_gzipped_only_on_request() {
    let daemon = Daemon::start();
    daemon.count(lines((0..5000).map(validation)));
    let client = crate::support::client().no_gzip().build().unwrap();
    for (accepted, is_gzipped) in
        [("gzip", true), ("br, GZIP;q=0.5", true), ("gzip;q=0", false), ("identity", false)]
    {
        let response = client
            .get(format!("{}/metrics", daemon.url))
            .header("Accept-Encoding", accepted)
            .send()
            .unwrap();
        assert_eq!(response.headers()["content-type"], "text/plain; version=0.0.4; charset=utf-8");
        assert_eq!(response.headers().contains_key("content-encoding"), is_gzipped, "{accepted}");
        let body: Box<dyn Read> = if is_gzipped {
            Box::new(flate2::read::GzDecoder::new(response))
        } else {
            Box::new(response)
        };
        assert_eq!(Scrape::parse(&std::io::read_to_string(body).unwrap()).sum(VALIDATIONS), 5000.0);
    }
}

#[test]
fn the_exporter_tells_no_data_from_no_preemptions() {
    let daemon = Daemon::start();
    let last_event = r#"sched_exporter_last_event_timestamp_seconds{source="api"}"#;
    assert_eq!(daemon.scrape().one(last_event), 0.0);
    let twice = with(validation("j"), "id", 1);
    daemon.post(lines([twice.clone(), twice, json!({})]));
    daemon.post("{}");

    let scrape = daemon.scrape();
    let results = scrape.sum_by(r#"sched_exporter_events_total{source="api"}"#, &["result"]);
    assert_eq!(json!(results), json!({"accepted": 1.0, "duplicate": 1.0, "rejected": 2.0}));
    assert_eq!(scrape.one("sched_exporter_series"), 1.0);
    assert_eq!(
        scrape.one(&format!(
            r#"sched_exporter_build_info{{version="{}"}}"#,
            env!("CARGO_PKG_VERSION")
        )),
        1.0
    );
    assert!(scrape.one(last_event) >= scrape.one("process_start_time_seconds") - 2.0);
    assert_eq!(daemon.crash_and_restart().scrape().one(last_event), scrape.one(last_event));
}

#[test]
#[ignore = "needs Debian's Prometheus, and the newer ones and vmagent in PEERS"]
fn scrapers_read_every_family_and_any_name_and_promtool_is_silent() {
    let daemon = Setup::new().flag("--web.new-series-hold", 0).start();
    daemon.count(EXAMPLE);
    daemon.count(json!({"type": "preemption", "victims": [{"job": "uncosted"}]}));
    let names = PIECES.map(|piece| format!("x{piece}"));
    daemon.count(lines(names.iter().map(|name| with(validation(name), "tenant", "odd"))));
    let text = daemon.get("/metrics").text;
    assert_eq!(
        text.matches("# TYPE sched_").count() - text.matches("# TYPE sched_exporter_").count(),
        sched_exporter::metrics::Family::ALL.len() + sched_exporter::metrics::GAUGES.len()
    );
    let file = daemon.setup.write("scrape", &text);

    for version in Version::ALL {
        let lint = version
            .program("promtool")
            .args(["check", "metrics"])
            .stdin(std::fs::File::open(&file).unwrap())
            .output()
            .unwrap();
        assert!(
            lint.status.success() && lint.stdout.is_empty() && lint.stderr.is_empty(),
            "{lint:?}"
        );
    }

    let config = Prometheus::scraping("1s", daemon.address());
    let servers = Version::ALL.map(|version| Prometheus::start(version, &config));
    for prometheus in servers.into_iter().chain([Prometheus::fed_by_vmagent(&config)]) {
        assert_eq!(wait_for("a scrape", || prometheus.value("up")), 1.0);
        let stored =
            prometheus.value(r#"count({__name__=~"sched_.*",__name__!~"sched_exporter_.*"})"#);
        assert_eq!(stored, Some(daemon.scrape().one("sched_exporter_series")));
        assert!(!prometheus.api("labels", &[]).to_string().contains("exported_"));
        let odd = prometheus.query(r#"{tenant="odd"}"#);
        assert!(
            names.iter().all(|name| odd.iter().any(|series| series["metric"]["job_name"] == *name)),
            "{odd:?}"
        );
    }
}
