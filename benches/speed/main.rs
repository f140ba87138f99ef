//! The release binary beside its peers, and then on inputs of other shapes and sizes.
//! docs/performance.md gives the method. It fails if a target is missed.

mod client;
mod growth;
mod latency;
mod load;
mod peers;
mod server;
mod verdicts;
mod wide;

use std::path::PathBuf;

use clap::Parser;

#[derive(Parser)]
struct Options {
    /// The folder that holds usr/bin/victoria-metrics, usr/bin/prometheus-pushgateway and
    /// newest/usr/bin/victoria-metrics
    peers: PathBuf,
    /// Also time this gzipped file of events
    #[arg(long)]
    trace: Option<PathBuf>,
    /// Run only these parts: batches, singles, scrapes, latency, ids, shapes, sizes, cores, growth
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// The exporter to measure, if not the one that was just built
    #[arg(long, default_value = env!("CARGO_BIN_EXE_sched-exporter"))]
    binary: PathBuf,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn wants(&self, part: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only == part)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    server::pin(&[server::LOAD_CORE])?;
    let mut verdicts = verdicts::Verdicts::default();
    peers::run(&options, &mut verdicts).await?;
    wide::run(&options).await?;
    if options.wants("growth") {
        growth::run(&options, &mut verdicts).await?;
    }
    verdicts.conclude()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
