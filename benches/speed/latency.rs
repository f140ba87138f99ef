//! How much other work holds up posts.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::client::{self, Requests};
use crate::load::{Mix, dated};
use crate::median;
use crate::server::{GZIP, PLAIN, Server, scratch};
use crate::verdicts::Verdicts;

#[derive(Clone, Copy)]
pub enum Burden {
    /// Scrapes follow each other without a pause, until a checkpoint has come and gone.
    Scrapes,
    Reports,
    Import,
    Backup,
}

impl Burden {
    fn name(self) -> &'static str {
        ["scrapes and a checkpoint", "reports", "an import", "a backup"][self as usize]
    }

    /// Does what must not be timed, and returns the work.
    fn prepare(self, exporter: &Server, round: usize) -> impl Future<Output = Result<()>> {
        let imports = matches!(self, Burden::Import).then(|| {
            let (mut mix, mut second) = (Mix::of_preemptions(4000), 200_000 * round as u64);
            let bodies = (0..40).map(|_| dated(&mix.next(5000).json, &mut second).into_bytes());
            Requests::new("/api/v1/import", "", 5000, bodies)
        });
        async move {
            match self {
                Burden::Scrapes => scrape_through_a_checkpoint(exporter).await,
                Burden::Reports => {
                    let paths =
                        ["/", "/api/v1/statement", "/api/v1/losses?by=job,day", "/api/v1/jobs"];
                    for path in paths.into_iter().cycle().take(20) {
                        client::fetch(exporter, path, "").await?;
                    }
                    Ok(())
                }
                Burden::Import => {
                    let imports = imports.as_ref().expect("they were made above");
                    client::post(exporter, imports, 1, |sent| sent < imports.count())
                        .await
                        .map(drop)
                }
                Burden::Backup => {
                    let copy = scratch()?;
                    exporter.run(&["backup", &copy.path().to_string_lossy()]).await
                }
            }
        }
    }
}

async fn scrape_through_a_checkpoint(exporter: &Server) -> Result<()> {
    let before = exporter.oldest_journal()?;
    for headers in [PLAIN, GZIP].into_iter().cycle().take(20_000) {
        client::fetch(exporter, "/metrics", headers).await?;
        if exporter.oldest_journal()? != before {
            break;
        }
    }
    ensure!(exporter.oldest_journal()? != before, "no checkpoint ran");
    Ok(())
}

fn p99_micros(mut latencies: Vec<Duration>) -> f64 {
    latencies.sort();
    latencies[latencies.len() * 99 / 100].as_secs_f64() * 1e6
}

/// Posts for as long as the burden lasts, and then without it and without a checkpoint.
pub async fn measure(
    verdicts: &mut Verdicts,
    exporter: &Server,
    (name, requests, connections): (&str, &Requests, usize),
    burden: Burden,
) -> Result<()> {
    let (mut busy, mut quiet) = (Vec::new(), Vec::new());
    for round in 0..3 {
        let (work, is_done) = (burden.prepare(exporter, round), Cell::new(false));
        let work = async { work.await.inspect(|()| is_done.set(true)) };
        let posts = client::post(exporter, requests, connections, |_| !is_done.get());
        busy.push(p99_micros(tokio::try_join!(posts, work)?.0));
        // A p99 of fewer posts would be one of their two or three slowest.
        let mut latencies = Vec::new();
        while latencies.len() < 1000 {
            let before = exporter.oldest_journal()?;
            let goes_on = |sent| sent * requests.events < 200_000;
            let more = client::post(exporter, requests, connections, goes_on).await?;
            if exporter.oldest_journal()? == before {
                latencies.extend(more);
            }
        }
        quiet.push(p99_micros(latencies));
    }
    let work = format!("p99 of {name} during {}", burden.name());
    verdicts.stays_within(&work, "µs", median(busy), ("itself without", median(quiet)), 2.0);
    Ok(())
}
