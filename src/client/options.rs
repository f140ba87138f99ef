//! The flags that say how to reach an exporter.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::Args;
use clap::error::ErrorKind;
use reqwest::Url;

use crate::config::Interval;

pub const URL_VARIABLE: &str = "SCHED_EXPORTER_URL";
pub const DEFAULT_URL: &str = "http://127.0.0.1:10477";

#[derive(Args)]
#[group(id = "connection")]
#[command(next_help_heading = "Connection")]
pub struct Options {
    /// A file with the token. SCHED_EXPORTER_INGEST_TOKEN beats it for posts, and
    /// SCHED_EXPORTER_READ_TOKEN for reports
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

    /// How long to keep trying one request; 0 means one try
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    pub(super) retry_for: Interval,

    /// How long one try may take
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    pub(super) timeout: Interval,
}

/// Ends the program as clap does, with status 2.
pub fn exit_for_bad_flag(fault: impl Display) -> ! {
    clap::Error::raw(ErrorKind::ValueValidation, format!("{fault}\n")).exit()
}

impl Options {
    /// Checks the flags, and returns the URL of the exporter's root. This is not left to clap, whose
    /// errors would quote a URL that may hold a password.
    pub(super) fn root(&self, url: &str, token_variable: &str) -> anyhow::Result<Url> {
        ensure!(!self.timeout.0.is_zero(), "--timeout must be more than 0");
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(mut url) = url else {
            bail!("--url must be such as http://HOST:10477 or https://HOST/PREFIX")
        };
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "--url must hold no user or password; use {token_variable} or --token-file"
        );
        ensure!(
            url.scheme() == "https" || self.tls_ca_file.is_none() && self.tls_cert_file.is_none(),
            "the --tls flags need a --url that starts with https://"
        );
        // People often give the URL that their scheduler posts to.
        let root = url.path().trim_end_matches('/').trim_end_matches("/api/v1/events").to_owned();
        url.set_path(&root);
        Ok(url)
    }
}
