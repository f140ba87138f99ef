//! Other shapes of input, other sizes, and more cores.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;

use crate::Options;
use crate::client::Requests;
use crate::load::Mix;
use crate::peers::{JOBS, with_ids};
use crate::server::{Cost, LOAD_CORE, SERVER_CORE, Server, scratch};

pub async fn run(options: &Options) -> Result<()> {
    if ["shapes", "cores"].iter().any(|part| options.wants(part)) {
        println!("\n| Input | CPU an event | Events a second |\n|---|---|---|");
    }
    if options.wants("shapes") {
        shapes(options).await?;
    }
    if options.wants("cores") {
        cores(options).await?;
    }
    if options.wants("sizes") {
        println!(
            "\n| Store | Series | CPU an event | CPU a scraped series | Slowest report | Peak memory | Journal | Start-up |"
        );
        println!("|---|---|---|---|---|---|---|---|");
        size(options, "small", 8, "200000", false).await?;
        size(options, "the mix", JOBS, "200000", false).await?;
        size(
            options,
            "at the default limits, with ids, most jobs in overflow",
            100_000,
            "200000",
            true,
        )
        .await?;
        size(options, "large", 125_000, "3000000", false).await?;
    }
    Ok(())
}

fn report(name: &str, cost: Cost) {
    println!("| {name} | {:.0} ns | {:.0} |", cost.cpu_ns, 1e9 / cost.wall_ns);
}

/// 500,000 events of the mix, in bodies of this many.
fn bodies(mut mix: Mix, events: usize) -> impl Iterator<Item = String> {
    (0..500_000 / events).map(move |_| mix.next(events).json.clone())
}

fn packed(encoding: &str, events: usize, bodies: impl Iterator<Item = Vec<u8>>) -> Requests {
    Requests::new("/api/v1/events", &format!("Content-Encoding: {encoding}\r\n"), events, bodies)
}

fn gzip(text: String) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap_or_default()
}

/// After one pass to create the series.
async fn steady(
    exporter: &Server,
    name: &str,
    requests: &Requests,
    connections: usize,
    count: usize,
) -> Result<()> {
    exporter.counted_cost(requests, connections, count.min(requests.count())).await?;
    report(name, exporter.counted_cost(requests, connections, count).await?);
    Ok(())
}

async fn shapes(options: &Options) -> Result<()> {
    let mix = |events| bodies(Mix::new(JOBS), events);
    let named = |prefix: String| {
        let mut mix = Mix::new(JOBS);
        mix.name_prefix = prefix;
        Requests::of_events(1000, bodies(mix, 1000))
    };
    let array = |lines: String| format!("[{}]", lines.trim_end().replace('\n', ","));
    let sorted = |lines: String| {
        let events = lines.lines().flat_map(serde_json::from_str::<serde_json::Value>);
        events.map(|event| format!("{event}\n").replace(':', ": ").replace(',', ", ")).collect()
    };
    let zstd = |text: String| zstd::encode_all(text.as_bytes(), 3).unwrap_or_default();
    let shapes: [(&str, &dyn Fn() -> Requests, usize, usize); 10] = [
        ("JSON Lines, 1,000 a body", &|| Requests::of_events(1000, mix(1000)), 4, 3000),
        ("JSON arrays", &|| Requests::of_events(1000, mix(1000).map(array)), 4, 3000),
        ("sorted keys, with spaces", &|| Requests::of_events(1000, mix(1000).map(sorted)), 4, 3000),
        ("gzip", &|| packed("gzip", 1000, mix(1000).map(gzip)), 4, 3000),
        ("zstd", &|| packed("zstd", 1000, mix(1000).map(zstd)), 4, 3000),
        ("names of 250 bytes", &|| named("long-name/".repeat(24)), 4, 3000),
        ("names with escapes", &|| named(r#"\"\u65e5\u672c\"\/\\"#.into()), 4, 3000),
        ("250,000 a body", &|| Requests::of_events(250_000, mix(250_000)), 1, 12),
        ("20 a body", &|| Requests::of_events(20, mix(20)), 16, 50_000),
        ("single events, one connection", &|| Requests::of_events(1, mix(1)), 1, 10_000),
    ];
    for (name, requests, connections, count) in shapes {
        steady(
            &Server::exporter(&options.binary, &[]).await?,
            name,
            &requests(),
            connections,
            count,
        )
        .await?;
    }
    let exporter = with_tls(options).await?;
    steady(&exporter, "TLS, 1,000 a body", &Requests::of_events(1000, mix(1000)), 4, 3000).await?;
    steady(
        &exporter,
        "TLS, single events, 64 connections",
        &Requests::of_events(1, mix(1)),
        64,
        200_000,
    )
    .await?;
    trace(options).await
}

async fn with_tls(options: &Options) -> Result<Server> {
    let identity =
        rcgen::generate_simple_self_signed(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
    let folder = scratch()?;
    let file = folder.path().join("identity.pem");
    std::fs::write(&file, identity.cert.pem() + &identity.signing_key.serialize_pem())?;
    let file = file.to_string_lossy();
    let mut exporter = Server::exporter(
        &options.binary,
        &["--web.tls-cert-file", &file, "--web.tls-key-file", &file],
    )
    .await?;
    let mut roots = rustls::RootCertStore::empty();
    roots.add(identity.cert.der().clone())?;
    let client = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    let client = client
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    exporter.tls = Some(Arc::new(client));
    Ok(exporter)
}

/// Each time into an empty store, so that every series and id is new.
async fn trace(options: &Options) -> Result<()> {
    let Some(path) = &options.trace else { return Ok(()) };
    let body = std::fs::read(path)?;
    let events =
        std::io::read_to_string(flate2::read::MultiGzDecoder::new(&body[..]))?.lines().count();
    let (requests, mut total) =
        (packed("gzip", events, [body].into_iter()), Cost { cpu_ns: 0.0, wall_ns: 0.0 });
    for _ in 0..10 {
        let exporter = Server::exporter(&options.binary, &[]).await?;
        let cost = exporter.post_cost(&requests, 1, 1).await?;
        anyhow::ensure!(
            exporter.sum(&["sched_exporter_events_total"]).await? == events as f64,
            "events are missing"
        );
        total = Cost {
            cpu_ns: total.cpu_ns + cost.cpu_ns / 10.0,
            wall_ns: total.wall_ns + cost.wall_ns / 10.0,
        };
    }
    report("the trace, gzipped, in one body", total);
    Ok(())
}

/// Compressed bodies, so that the load takes little of the core that it now shares.
async fn cores(options: &Options) -> Result<()> {
    let requests = packed("gzip", 5000, bodies(Mix::new(JOBS), 5000).map(gzip));
    for (name, cores) in
        [("on one core", &[SERVER_CORE][..]), ("on two cores", &[SERVER_CORE, LOAD_CORE])]
    {
        let exporter = Server::start(&options.binary, "--web.listen-address", &[], cores).await?;
        steady(
            &exporter,
            &format!("gzip, 5,000 a body, 8 connections, {name}"),
            &requests,
            8,
            1500,
        )
        .await?;
    }
    Ok(())
}

async fn size(
    options: &Options,
    name: &str,
    jobs: usize,
    limit: &str,
    has_ids: bool,
) -> Result<()> {
    let mut exporter = Server::exporter(&options.binary, &["--limits.max-series", limit]).await?;
    let (mut mix, count) = (Mix::new(jobs), 3000);
    let mut body =
        || if has_ids { with_ids(&mix.next(1000).json) } else { mix.next(1000).json.clone() };
    let requests = Requests::of_events(1000, (0..count).map(|_| body()));
    exporter.counted_cost(&requests, 4, count).await?;
    let event = exporter.counted_cost(&requests, 4, 2 * count).await?.cpu_ns;
    let series = exporter.series().await?;
    let scraped =
        exporter.fetch_cost("/metrics", "", (20_000_000 / series).min(3000), series).await?.cpu_ns;
    let first: serde_json::Value = serde_json::from_str(&Mix::new(jobs).next(1).json)?;
    let [tenant, job] = ["tenant", "job"].map(|name| first[name].as_str().unwrap_or_default());
    let mut slowest = (0.0, String::new());
    for path in [
        "/api/v1/jobs?sort=lost&resource=cpu",
        "/api/v1/jobs?sort=vetoes",
        &format!("/api/v1/job?scheduler=east&tenant={tenant}&job={job}"),
        "/api/v1/preemptions",
        "/",
    ] {
        let milliseconds = exporter.fetch_cost(path, "", 5, 1).await?.wall_ns / 1e6;
        slowest = if milliseconds > slowest.0 { (milliseconds, path.to_owned()) } else { slowest };
    }
    let (memory, start_up) = (exporter.peak_megabytes()?, exporter.restart().await?.as_millis());
    let disk = exporter.sum(&["sched_exporter_store_size_bytes"]).await? / 1e6;
    println!(
        "| {name} | {series} | {event:.0} ns | {scraped:.0} ns | {:.1} ms, `{}` | {memory:.0} MB | {disk:.0} MB | {start_up} ms |",
        slowest.0, slowest.1
    );
    Ok(())
}
