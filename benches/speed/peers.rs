//! The comparisons that have targets.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::client::{self, FRESH_ID, Requests};
use crate::load::Mix;
use crate::server::{GZIP, PLAIN, SERVER_CORE, Server, scratch};
use crate::{Options, median};

pub const JOBS: usize = 4000;
/// Each figure is the median of so many runs, taken in turn with the peer's.
const ROUNDS: usize = 5;

/// The same events for the exporter and for VictoriaMetrics.
struct Work {
    ours: Requests,
    theirs: Requests,
    increments: usize,
}

impl Work {
    fn new(requests: usize, events: usize) -> Work {
        let mut mix = Mix::new(JOBS);
        let (json, text): (Vec<_>, Vec<_>) =
            (0..requests).map(|_| (mix.next(events).json.clone(), mix.increments.clone())).unzip();
        Work {
            increments: text.iter().map(|text| text.lines().count()).sum(),
            ours: Requests::of_events(events, json.into_iter()),
            theirs: Requests::new(
                "/api/v1/import/prometheus",
                "",
                events,
                text.into_iter().map(String::into_bytes),
            ),
        }
    }
}

pub async fn run(options: &Options) -> Result<()> {
    if !["batches", "singles", "scrapes", "latency", "ids"].iter().any(|part| options.wants(part)) {
        return Ok(());
    }
    let (batches, singles) = (Work::new(1000, 1000), Work::new(200_000, 1));
    let exporter = Server::exporter(&options.binary, &[]).await?;
    exporter.counted_cost(&batches.ours, 4, 1000).await?;
    println!("{} series\n", exporter.series().await?);
    println!("| Work | sched-exporter | Peer | Ratio | Target |\n|---|---|---|---|---|");
    if options.wants("batches") {
        ingest(options, &exporter, "batches of 1,000, 4 connections", &batches, 4, 4, 3.0).await?;
    }
    if options.wants("singles") {
        ingest(options, &exporter, "single events, 64 connections", &singles, 64, 1, 2.0).await?;
    }
    if options.wants("scrapes") {
        scrapes(options, &exporter).await?;
    }
    if options.wants("latency") {
        latency(&exporter, "p99 of a single event", &singles.ours, 64).await?;
        latency(&exporter, "p99 of a batch", &batches.ours, 4).await?;
    }
    if options.wants("ids") {
        ids(&exporter, &batches.ours).await?;
    }
    Ok(())
}

fn beats(work: &str, unit: &str, ours: f64, peer: &str, theirs: f64, target: f64) {
    let verdict = if theirs / ours >= target { "met" } else { "MISSED" };
    println!(
        "| {work} | {ours:.0} {unit} | {peer}, {theirs:.0} {unit} | {:.1}x less | {target}x: {verdict} |",
        theirs / ours
    );
}

fn stays_within(work: &str, unit: &str, with: f64, without: f64, target: f64) {
    let verdict = if with / without <= target { "met" } else { "MISSED" };
    println!(
        "| {work} | {with:.0} {unit} | itself without, {without:.0} {unit} | {:.2}x | within {target}x: {verdict} |",
        with / without
    );
}

async fn ingest(
    options: &Options,
    exporter: &Server,
    name: &str,
    work: &Work,
    connections: usize,
    passes: usize,
    target: f64,
) -> Result<()> {
    let folder = scratch()?;
    let rules = folder.path().join("aggregation.yml");
    std::fs::write(&rules, "- interval: 15s\n  outputs: [sum_samples]\n")?;
    let (program, flag) = (
        options.peers.join("usr/bin/victoria-metrics"),
        format!("-streamAggr.config={}", rules.display()),
    );
    let victoria = Server::start(
        &program,
        "-httpListenAddr",
        &[&flag, "-storageDataPath=data"],
        &[SERVER_CORE],
    )
    .await?;
    victoria.post_cost(&work.theirs, connections, work.theirs.count()).await?;

    let (mut ours, mut theirs, count) = (Vec::new(), Vec::new(), passes * work.ours.count());
    for _ in 0..ROUNDS {
        ours.push(exporter.counted_cost(&work.ours, connections, count).await?.cpu_ns);
        theirs.push(victoria.post_cost(&work.theirs, connections, count).await?.cpu_ns);
    }
    // It caches its own metrics for a second.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let (taken, sent) =
        (victoria.sum(&["vm_rows_inserted_total"]).await?, work.increments * (1 + ROUNDS * passes));
    ensure!(taken == sent as f64, "VictoriaMetrics took {taken} of {sent} increments");
    beats(name, "ns an event", median(ours), "VictoriaMetrics", median(theirs), target);
    Ok(())
}

async fn scrapes(options: &Options, exporter: &Server) -> Result<()> {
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
    for (name, headers, target) in
        [("scrape", "", 30.0), ("gzip scrape", "Accept-Encoding: gzip\r\n", 12.0)]
    {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push(exporter.fetch_cost("/metrics", headers, 100, series).await?.cpu_ns);
            theirs.push(gateway.fetch_cost("/metrics", headers, 4, series).await?.cpu_ns);
        }
        beats(name, "ns a series", median(ours), "Pushgateway", median(theirs), target);
    }
    beats(
        "peak memory",
        "MB",
        exporter.peak_megabytes()?,
        "Pushgateway",
        gateway.peak_megabytes()?,
        5.0,
    );
    Ok(())
}

/// Posts while scrapes follow each other without a pause, until a checkpoint has come and gone.
/// Then posts with no scrapes, for less than it takes to cause the next checkpoint.
async fn latency(
    exporter: &Server,
    name: &str,
    requests: &Requests,
    connections: usize,
) -> Result<()> {
    let p99 = |mut latencies: Vec<Duration>| {
        latencies.sort();
        latencies[latencies.len() * 99 / 100].as_secs_f64() * 1e6
    };
    let oldest_file = || -> Result<_> {
        Ok(std::fs::read_dir(exporter.folder.path().join("data"))?
            .flatten()
            .map(|file| file.file_name())
            .min())
    };
    let (mut busy, mut quiet) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let (before, is_done) = (oldest_file()?, Cell::new(false));
        let scraping = async {
            for headers in [PLAIN, GZIP].into_iter().cycle().take(20_000) {
                client::fetch(exporter, "/metrics", headers).await?;
                if oldest_file()? != before {
                    break;
                }
            }
            is_done.set(true);
            anyhow::Ok(())
        };
        let (latencies, ()) = tokio::try_join!(
            client::post(exporter, requests, connections, |_| !is_done.get()),
            scraping
        )?;
        ensure!(oldest_file()? != before, "no checkpoint ran");
        busy.push(p99(latencies));
        let before = oldest_file()?;
        quiet.push(p99(client::post(exporter, requests, connections, |sent| {
            sent * requests.events < 300_000
        })
        .await?));
        ensure!(oldest_file()? == before, "a checkpoint ran while none should");
    }
    stays_within(
        &format!("{name} during scrapes and a checkpoint"),
        "µs",
        median(busy),
        median(quiet),
        2.0,
    );
    Ok(())
}

pub fn with_ids(json: &str) -> String {
    json.replace(r#"{"type":"#, &format!(r#"{{"id":"{FRESH_ID}","type":"#))
}

async fn ids(exporter: &Server, without: &Requests) -> Result<()> {
    let mut mix = Mix::new(JOBS);
    let with =
        Requests::of_events(1000, (0..without.count()).map(|_| with_ids(&mix.next(1000).json)));
    // Fills the memory of ids, so that each new one pushes out an old one.
    exporter.counted_cost(&with, 4, 3000).await?;
    let (mut with_cost, mut without_cost) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        with_cost.push(exporter.counted_cost(&with, 4, 6000).await?.cpu_ns);
        without_cost.push(exporter.counted_cost(without, 4, 6000).await?.cpu_ns);
    }
    stays_within(
        "batches with an id on each event",
        "ns an event",
        median(with_cost),
        median(without_cost),
        1.5,
    );
    Ok(())
}
