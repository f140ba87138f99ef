//! Each other interface at two sizes. At ten times the size, a unit of work must cost no more.

use std::fmt::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::Options;
use crate::client::Requests;
use crate::load::Mix;
use crate::peers::JOBS;
use crate::server::{Server, scratch};
use crate::verdicts::Verdicts;

/// Allows for noise and for larger tables missing the cache. Anything quadratic gives 10.
const MOST_GROWTH: f64 = 2.0;

pub async fn run(options: &Options, verdicts: &mut Verdicts) -> Result<()> {
    println!("\n| Interface | Size | Cost | At ten times the size |\n|---|---|---|---|");
    let mut row = |name: &str, size: &str, unit: &str, [small, large]: [f64; 2]| {
        println!("| {name} | {size} | {small:.0} {unit} | {large:.0} {unit} |");
        verdicts
            .require(large <= MOST_GROWTH * small, || format!("{name} grows faster than its job"));
    };
    let posts = async |path, headers, mix: fn(usize) -> Mix, encode: fn(&str) -> Vec<u8>| {
        let mut costs = [0.0; 2];
        for (cost, events) in costs.iter_mut().zip([5000, 50_000]) {
            let (exporter, mut mix) = (Server::exporter(&options.binary, &[]).await?, mix(JOBS));
            let bodies = (0..200_000 / events).map(|_| encode(&mix.next(events).json));
            let requests = Requests::new(path, headers, events, bodies);
            exporter.counted_cost(&requests, 1, requests.count()).await?;
            *cost = exporter.counted_cost(&requests, 1, 3 * requests.count()).await?.cpu_ns;
        }
        anyhow::Ok(costs)
    };
    let (body, each) = ("5,000 a body", "ns an event");
    let as_is = |json: &str| json.into();
    row(
        "nothing but preemptions",
        body,
        each,
        posts("/api/v1/events", "", Mix::of_preemptions, as_is).await?,
    );
    let headers = "Content-Type: application/json\r\n";
    row("OTLP as JSON", body, each, posts("/v1/logs", headers, Mix::new, otlp_json).await?);
    let headers = "Content-Type: application/x-protobuf\r\n";
    row("OTLP as protobuf", body, each, posts("/v1/logs", headers, Mix::new, otlp_protobuf).await?);

    let [small, large] =
        [year_of_sacct(options, 100_000).await?, year_of_sacct(options, 1_000_000).await?];
    let year = "100,000 runs";
    row("`import` of a year of `sacct`, by the clock", year, "ns a run", [small[0], large[0]]);
    row("`backup` after it, by the clock", year, "ns a run", [small[1], large[1]]);
    row("start-up after it, by the clock", year, "µs", [small[2], large[2]]);
    Ok(())
}

/// Each event as the JSON text of a log record's body.
fn otlp_json(events: &str) -> Vec<u8> {
    let records: Value =
        events.lines().map(|event| json!({"body": {"stringValue": event}})).collect();
    json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).to_string().into()
}

fn otlp_protobuf(events: &str) -> Vec<u8> {
    let field = |number: u32, content: &[u8]| {
        let mut encoded = Vec::new();
        prost::encoding::bytes::encode(number, &content.to_vec(), &mut encoded);
        encoded
    };
    let record = |event: &str| field(2, &field(5, &field(1, event.as_bytes())));
    field(1, &field(2, &events.lines().flat_map(record).collect::<Vec<u8>>()))
}

/// Returns the times of the import and of a backup in ns a run, and that of a start in µs.
async fn year_of_sacct(options: &Options, runs: u64) -> Result<[f64; 3]> {
    let mut text = "Cluster|JobIDRaw|User|Account|Partition|QOS|State|Submit|Start|End|ElapsedRaw|AllocTRES|NodeList|JobName\n".to_owned();
    let (mut random, now) =
        (fastrand::Rng::with_seed(2), jiff::Timestamp::now().as_second() as u64);
    for run in 0..runs {
        let (end, elapsed) = (now - 365 * 86_400 * (runs - run) / runs - 60, random.u64(1..86_400));
        let (start, job, node) = (end - elapsed, random.usize(..JOBS), random.u32(..500));
        let state = if run % 5 == 0 { "PREEMPTED" } else { "COMPLETED" };
        let (team, held) = (job % 40, "billing=8,cpu=8,gres/gpu=2,mem=64G,node=1");
        writeln!(
            text,
            "lab|{run}|u|team-{team}|gpu|low|{state}|{start}|{start}|{end}|{elapsed}|{held}|n{node}|job-{job}"
        )?;
    }
    let (folder, mut exporter) = (scratch()?, Server::exporter(&options.binary, &[]).await?);
    let [file, copy] =
        ["sacct.txt", "copy"].map(|name| folder.path().join(name).to_string_lossy().into_owned());
    std::fs::write(&file, text)?;
    let (http, url) = exporter.http()?;

    let mut times = [0.0; 2];
    let commands = [&["import", "--format", "sacct", "--url", &url, &file][..], &["backup", &copy]];
    for (time, command) in times.iter_mut().zip(commands) {
        let started = Instant::now();
        exporter.run(command).await?;
        *time = started.elapsed().as_secs_f64() * 1e9 / runs as f64;
    }
    let statement: Value = http.get(format!("{url}/api/v1/statement")).send().await?.json().await?;
    ensure!(statement["total"]["lost_tasks"] == runs / 5, "the import lost victims");
    let mut starts = Vec::new();
    for _ in 0..5 {
        starts.push(exporter.restart().await?.as_secs_f64() * 1e6);
    }
    Ok([times[0], times[1], crate::median(starts)])
}
