//! The flags of `send`.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::Args;
use reqwest::Url;

use crate::config::Interval;

const ROUTE: &str = "/api/v1/events";

const AFTER_HELP: &str = "\
Each line that is refused is named on standard error, and the other lines are still counted.
The exit status is 0 if every event was counted, 1 if not, and 2 for a bad flag.

Examples:
  sched-exporter send events.jsonl.gz
  tail -F scheduler.jsonl | sched-exporter send --url https://exporter.example.com:10477 -";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// JSON Lines, an array or a run of objects; plain, gzip or zstd. "-" is standard input
    pub(super) file: PathBuf,

    /// The exporter
    #[arg(long, env = "SCHED_EXPORTER_URL", hide_env_values = true)]
    #[arg(default_value = "http://127.0.0.1:10477")]
    url: String,

    /// A file with the ingest token; SCHED_EXPORTER_INGEST_TOKEN beats it
    #[arg(long, value_name = "FILE")]
    pub(super) token_file: Option<PathBuf>,

    /// Trust these PEM authorities instead of the system's
    #[arg(long, value_name = "FILE")]
    pub(super) tls_ca_file: Option<PathBuf>,

    /// Show this PEM client certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key_file")]
    pub(super) tls_cert_file: Option<PathBuf>,

    /// The client certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    pub(super) tls_key_file: Option<PathBuf>,

    /// How long to keep trying one batch; 0 means one try
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    pub(super) retry_for: Interval,

    /// How long one try may take
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    pub(super) timeout: Interval,
}

impl Options {
    /// Checks the flags, and returns where to post. This is not left to clap, whose errors would
    /// quote a URL that may hold a password.
    pub(super) fn check(&self) -> anyhow::Result<Url> {
        ensure!(!self.timeout.0.is_zero(), "--timeout must be more than 0");
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(mut url) = url else {
            bail!("--url must be such as http://HOST:10477 or https://HOST/PREFIX")
        };
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "--url must hold no user or password; use SCHED_EXPORTER_INGEST_TOKEN or --token-file"
        );
        ensure!(
            url.scheme() == "https" || self.tls_ca_file.is_none() && self.tls_cert_file.is_none(),
            "the --tls flags need a --url that starts with https://"
        );
        let prefix = url.path().trim_end_matches('/').trim_end_matches(ROUTE);
        url.set_path(&format!("{prefix}{ROUTE}"));
        Ok(url)
    }
}
