//! Reports on a long history, beside DuckDB on the same victims in Parquet.
//! docs/performance.md gives the method.

mod duckdb;
mod exporter;
mod load;
mod questions;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use jiff::Timestamp;

use self::duckdb::DuckDb;
use self::exporter::Exporter;
use self::load::Load;

const MOST_BYTES_A_VICTIM: f64 = 150.0;

#[derive(Parser)]
struct Options {
    /// DuckDB's command line program
    duckdb: PathBuf,
    /// How far back the history goes. It must hold all of last month
    #[arg(long, default_value_t = 400)]
    days: u64,
    /// How many victims to spread over those days
    #[arg(long, default_value_t = 10_000_000)]
    victims: u64,
    /// How many new job names there are each day. With 0 there are the same 4,000 jobs throughout
    #[arg(long, default_value_t = 0)]
    new_jobs: u64,
    /// Keep the data in this folder, or use what it holds from the last run
    #[arg(long)]
    folder: Option<PathBuf>,
    /// The exporter to measure, if not the one that was just built
    #[arg(long, default_value = env!("CARGO_BIN_EXE_sched-exporter"))]
    binary: PathBuf,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let scratch = tempfile::TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
    let folder = options.folder.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder)?;
    let duckdb = DuckDb::new(&options.duckdb, folder)?;
    let mut missed = Vec::new();

    if !folder.join("victims.parquet").exists() {
        let exporter = Exporter::start(&options.binary, folder)?;
        println!(
            "Empty, it starts in {:.0} ms with {:.0} MB.",
            exporter.start_ms,
            exporter.peak_mb()?
        );
        let mut load = Load::new(Timestamp::now(), &options, folder);
        let (cpu, victims) = (exporter.cpu_seconds()?, load.post_victims(&exporter)? as f64);
        exporter.get("statement")?;
        let micros = (exporter.cpu_seconds()? - cpu) * 1e6 / victims;
        println!("Posting took {micros:.1} µs of CPU a victim and {:.0} MB.", exporter.peak_mb()?);
        let bytes = exporter.history_bytes()? as f64 / victims;
        println!("A victim takes {bytes:.0} bytes.");
        missed.extend((bytes > MOST_BYTES_A_VICTIM).then(|| "the size of a victim".to_owned()));
        load.post_finished_tasks(&exporter)?;
        exporter.get("statement")?;
        duckdb.convert_to_parquet()?;
    }

    let exporter = Exporter::start(&options.binary, folder)?;
    println!(
        "Full, it starts in {:.0} ms with {:.0} MB.\n",
        exporter.start_ms,
        exporter.peak_mb()?
    );
    let leader: serde_json::Value = exporter.get("losses?by=job&tenant=team-50&limit=1")?.json()?;
    let job = leader["rows"][0]["job"].as_str().context("team-50 lost nothing")?;
    println!("| Report | sched-exporter | DuckDB | Ratio |\n|---|---|---|---|");
    for question in questions::all(Timestamp::now(), job)? {
        let (our_ms, reply) = exporter.time(&question.route)?;
        let (their_ms, expected) = duckdb.time(&question.sql)?;
        let reply: serde_json::Value = serde_json::from_str(&reply)?;
        let found = reply.pointer(question.figure).and_then(|it| it.as_f64()).unwrap_or(f64::NAN);
        let (name, ratio) = (&question.name, our_ms / their_ms);
        ensure!(
            (found / expected - 1.0).abs() < 1e-9,
            "{name}: {found}, but DuckDB has {expected}"
        );
        println!("| {name} | {our_ms:.1} ms | {their_ms:.1} ms | {ratio:.2} |");
        missed.extend((ratio > question.most_ratio).then_some(question.name));
    }
    println!("\nThe reports took it to {:.0} MB.", exporter.peak_mb()?);

    let exporter = exporter.restart()?;
    let cpu = exporter.cpu_seconds()?;
    let lines = exporter.count_lines("preemptions?format=csv")?;
    let (seconds, peak) = (exporter.cpu_seconds()? - cpu, exporter.peak_mb()?);
    println!("A CSV of {lines} lines took {seconds:.1} s of CPU and {peak:.0} MB.");

    println!("\n| Route | CPU |\n|---|---|");
    for route in questions::without_a_peer(job) {
        println!("| `{route}` | {:.0} ms |", exporter.time(&route)?.0);
    }
    println!("\nThose took it to {:.0} MB.", exporter.peak_mb()?);
    // The targets are for the 4,000 jobs.
    ensure!(
        missed.is_empty() || options.new_jobs > 0,
        "missed the target for: {}",
        missed.join("; ")
    );
    Ok(())
}
