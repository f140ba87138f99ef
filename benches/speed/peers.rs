//! The comparisons with VictoriaMetrics and the Pushgateway.

use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::client::{FRESH_ID, Requests};
use crate::latency::{self, Burden};
use crate::load::Mix;
use crate::server::{SERVER_CORE, Server, scratch};
use crate::verdicts::Verdicts;
use crate::{Options, median};

pub const JOBS: usize = 4000;
/// Each figure is the median of so many runs, taken in turn with the peer's.
const ROUNDS: usize = 5;

/// The same events for the exporter and for VictoriaMetrics.
struct Work {
    ours: Requests,
    full: Feed,
    lean: Feed,
    connections: usize,
    /// How often a round sends all of the requests.
    passes: usize,
}

/// The events as increments in the Prometheus text format.
struct Feed {
    requests: Requests,
    increments: usize,
}

impl Work {
    fn new(requests: usize, events: usize, connections: usize, passes: usize) -> Work {
        let bodies = |text: fn(&Mix) -> &String| {
            let mut mix = Mix::new(JOBS);
            (0..requests).map(move |_| text(mix.next(events)).clone())
        };
        let feed = |text| Feed {
            requests: Requests::new(
                "/api/v1/import/prometheus",
                "",
                events,
                bodies(text).map(String::into_bytes),
            ),
            increments: bodies(text).map(|body| body.lines().count()).sum(),
        };
        let ours = Requests::of_events(events, bodies(|mix| &mix.json));
        Work { ours, full: feed(|mix| &mix.full), lean: feed(|mix| &mix.lean), connections, passes }
    }
}

pub async fn run(options: &Options, verdicts: &mut Verdicts) -> Result<()> {
    if !["batches", "singles", "scrapes", "latency", "ids"].iter().any(|part| options.wants(part)) {
        return Ok(());
    }
    let (batches, singles) = (Work::new(1000, 1000, 4, 2), Work::new(100_000, 1, 64, 1));
    let exporter = Server::exporter(&options.binary, &[]).await?;
    exporter.counted_cost(&batches.ours, 4, 1000).await?;
    println!("{} series\n", exporter.series().await?);
    println!("| Work | sched-exporter | Peer | Ratio |\n|---|---|---|---|");
    for (part, name, work, feed, target) in [
        ("batches", "batches of 1,000, beside the lean feed", &batches, &batches.lean, 3.0),
        ("batches", "batches of 1,000, beside the full feed", &batches, &batches.full, 5.0),
        ("singles", "single events, beside the lean feed", &singles, &singles.lean, 4.0),
    ] {
        if options.wants(part) {
            let (ours, theirs) = ingest(options, &exporter, work, feed).await?;
            verdicts.beats(name, "ns an event", ours, ("VictoriaMetrics", theirs), target);
        }
    }
    if options.wants("scrapes") {
        scrapes(options, verdicts, &exporter).await?;
    }
    if options.wants("latency") {
        for burden in [Burden::Scrapes, Burden::Reports, Burden::Import, Burden::Backup] {
            latency::measure(verdicts, &exporter, ("a single event", &singles.ours, 64), burden)
                .await?;
        }
        latency::measure(verdicts, &exporter, ("a batch", &batches.ours, 4), Burden::Scrapes)
            .await?;
    }
    if options.wants("ids") {
        ids(verdicts, &exporter, &batches.ours).await?;
    }
    Ok(())
}

/// Returns our CPU an event, and that of the faster VictoriaMetrics.
async fn ingest(
    options: &Options,
    exporter: &Server,
    work: &Work,
    feed: &Feed,
) -> Result<(f64, f64)> {
    let (folder, count) = (scratch()?, work.passes * work.ours.count());
    let mut peers = Vec::new();
    for release in ["", "newest"] {
        let victoria = victoria_metrics(options, release, &folder).await?;
        victoria.post_cost(&feed.requests, work.connections, feed.requests.count()).await?;
        peers.push((victoria, Vec::new()));
    }
    let mut ours = Vec::new();
    for _ in 0..ROUNDS {
        ours.push(exporter.counted_cost(&work.ours, work.connections, count).await?.cpu_ns);
        for (victoria, costs) in &mut peers {
            costs.push(victoria.post_cost(&feed.requests, work.connections, count).await?.cpu_ns);
        }
    }
    // It caches its own metrics for a second.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let mut fastest = f64::INFINITY;
    for (victoria, costs) in peers {
        let taken = victoria.sum(&["vm_rows_inserted_total"]).await?;
        let sent = feed.increments * (1 + ROUNDS * work.passes);
        ensure!(taken == sent as f64, "VictoriaMetrics took {taken} of {sent} increments");
        fastest = median(costs).min(fastest);
    }
    Ok((median(ours), fastest))
}

async fn victoria_metrics(options: &Options, release: &str, folder: &TempDir) -> Result<Server> {
    let rules = folder.path().join("aggregation.yml");
    std::fs::write(&rules, "- interval: 15s\n  outputs: [sum_samples]\n")?;
    let program = options.peers.join(release).join("usr/bin/victoria-metrics");
    let flags = [&format!("-streamAggr.config={}", rules.display()), "-storageDataPath=data"];
    Server::start(&program, "-httpListenAddr", &flags, &[SERVER_CORE]).await
}

async fn scrapes(options: &Options, verdicts: &mut Verdicts, exporter: &Server) -> Result<()> {
    let program = options.peers.join("usr/bin/prometheus-pushgateway");
    let gateway =
        Server::start(&program, "--web.listen-address", &["--persistence.file="], &[SERVER_CORE])
            .await?;
    let scrape = exporter.metrics().await?;
    let ours: String =
        scrape.split_inclusive('\n').filter(|line| !line.contains("process_")).collect();
    let (http, url) = gateway.http()?;
    http.put(format!("{url}/metrics/job/scheduler")).body(ours).send().await?.error_for_status()?;
    let vetoes = ["sched_vetoes_total"];
    ensure!(
        gateway.sum(&vetoes).await? == exporter.sum(&vetoes).await?,
        "the Pushgateway serves other values"
    );

    let series = exporter.series().await?;
    // Without the scraper's header, so that true values are written and not the zeros of the hold.
    let in_turn = async |headers, other: &Server, other_headers, times| {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push(exporter.fetch_cost("/metrics", headers, 100, series).await?.cpu_ns);
            theirs.push(other.fetch_cost("/metrics", other_headers, times, series).await?.cpu_ns);
        }
        anyhow::Ok((median(ours), median(theirs)))
    };
    for (name, headers, target) in
        [("scrape", "", 47.0), ("gzip scrape", "Accept-Encoding: gzip\r\n", 21.0)]
    {
        let (ours, theirs) = in_turn(headers, &gateway, headers, 4).await?;
        verdicts.beats(name, "ns a series", ours, ("Pushgateway", theirs), target);
    }
    let (open, plain) =
        in_turn("Accept: application/openmetrics-text\r\n", exporter, "", 100).await?;
    verdicts.stays_within(
        "OpenMetrics scrape",
        "ns a series",
        open,
        ("itself in plain text", plain),
        1.2,
    );
    verdicts.beats(
        "peak memory",
        "MB",
        exporter.peak_megabytes()?,
        ("Pushgateway", gateway.peak_megabytes()?),
        5.0,
    );
    Ok(())
}

pub fn with_ids(json: &str) -> String {
    json.replace(r#"{"type":"#, &format!(r#"{{"id":"{FRESH_ID}","type":"#))
}

async fn ids(verdicts: &mut Verdicts, exporter: &Server, without: &Requests) -> Result<()> {
    let mut mix = Mix::new(JOBS);
    let with =
        Requests::of_events(1000, (0..without.count()).map(|_| with_ids(&mix.next(1000).json)));
    // Fills the memory of ids, so that each new one pushes out an old one.
    exporter.counted_cost(&with, 4, 3000).await?;
    let (mut with_cost, mut without_cost) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        with_cost.push(exporter.counted_cost(&with, 4, 3000).await?.cpu_ns);
        without_cost.push(exporter.counted_cost(without, 4, 3000).await?.cpu_ns);
    }
    let without = ("itself without", median(without_cost));
    verdicts.stays_within(
        "batches with an id on each event",
        "ns an event",
        median(with_cost),
        without,
        1.5,
    );
    Ok(())
}
