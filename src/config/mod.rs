//! Settings. Each is declared once, as a flag, its variable and its key in the file.

mod file;
mod history;
mod rules;
mod secret;
pub mod source;
mod token;
mod values;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, FromArgMatches, ValueEnum};
use serde::Deserialize;

pub use history::{History, Prices, Zone};
pub use secret::{INGEST_TOKEN_VARIABLE, READ_TOKEN_VARIABLE, Secret};
pub use token::{PostRoute, ScopedToken};
pub use values::{Bounded, Interval, ListenAddress};

use crate::event::Rules;
use crate::metrics::{self, Buckets};
use crate::state;

#[derive(Args, Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[command(flatten)]
    pub web: Web,
    #[command(flatten)]
    pub storage: Storage,
    #[command(flatten)]
    pub history: History,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub log: Log,
    #[command(flatten)]
    pub source: source::Sources,
    #[arg(skip)]
    pub buckets: Buckets,
    #[arg(skip)]
    pub prices: Prices,
    #[arg(skip)]
    pub token: Vec<ScopedToken>,
    #[arg(skip)]
    rewrite: Vec<rules::Rewrite>,
    #[arg(skip)]
    checkpoint: Vec<rules::Checkpoint>,
}

#[derive(Args, Clone, Debug, Deserialize)]
#[command(next_help_heading = "Web")]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Web {
    /// Where to listen; ":10477" means every interface
    #[arg(
        long = "web.listen-address",
        env = "SCHED_EXPORTER_WEB_LISTEN_ADDRESS",
        value_name = "HOST:PORT"
    )]
    #[arg(default_value_t = Web::default().listen_address)]
    pub listen_address: ListenAddress,

    /// How long scrapers read a new series as 0, so that increase() sees its first increment.
    /// Make it twice the slowest scrape interval; 0 turns it off
    #[arg(
        long = "web.new-series-hold",
        env = "SCHED_EXPORTER_WEB_NEW_SERIES_HOLD",
        value_name = "DURATION"
    )]
    #[arg(default_value_t = Web::default().new_series_hold)]
    pub new_series_hold: Interval,

    /// How long a connection may stay idle or stalled, and a stop may wait for requests
    #[arg(long = "web.timeout", env = "SCHED_EXPORTER_WEB_TIMEOUT", value_name = "DURATION")]
    #[arg(default_value_t = Web::default().timeout)]
    pub timeout: Interval,

    /// A file with the token that posts must carry; SCHED_EXPORTER_INGEST_TOKEN beats it
    #[arg(
        long = "web.ingest-token-file",
        env = "SCHED_EXPORTER_WEB_INGEST_TOKEN_FILE",
        value_name = "FILE"
    )]
    pub ingest_token_file: Option<PathBuf>,

    /// A file with the token for /metrics, reports and the page; SCHED_EXPORTER_READ_TOKEN beats it
    #[arg(
        long = "web.read-token-file",
        env = "SCHED_EXPORTER_WEB_READ_TOKEN_FILE",
        value_name = "FILE"
    )]
    pub read_token_file: Option<PathBuf>,

    /// With no ingest token, take posts from any address, not just from loopback
    #[arg(long = "web.allow-anonymous-posts", env = "SCHED_EXPORTER_WEB_ALLOW_ANONYMOUS_POSTS")]
    #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    pub allow_anonymous_posts: Option<bool>,

    /// With no read token, the full domain names under which loopback clients may read
    #[arg(long = "web.allowed-hosts", env = "SCHED_EXPORTER_WEB_ALLOWED_HOSTS")]
    #[arg(value_name = "NAMES", value_delimiter = ',')]
    pub allowed_hosts: Vec<String>,

    /// Serve HTTPS with this PEM certificate chain
    #[arg(
        long = "web.tls-cert-file",
        env = "SCHED_EXPORTER_WEB_TLS_CERT_FILE",
        value_name = "FILE"
    )]
    pub tls_cert_file: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long = "web.tls-key-file", env = "SCHED_EXPORTER_WEB_TLS_KEY_FILE", value_name = "FILE")]
    pub tls_key_file: Option<PathBuf>,

    /// Require a client certificate from one of these PEM authorities, except for the probes
    #[arg(
        long = "web.tls-client-ca-file",
        env = "SCHED_EXPORTER_WEB_TLS_CLIENT_CA_FILE",
        value_name = "FILE"
    )]
    pub tls_client_ca_file: Option<PathBuf>,
}

impl Default for Web {
    fn default() -> Web {
        Web {
            listen_address: ListenAddress::loopback(10477),
            new_series_hold: Interval(Duration::from_mins(2)),
            timeout: Interval(Duration::from_secs(30)),
            ingest_token_file: None,
            read_token_file: None,
            allow_anonymous_posts: None,
            allowed_hosts: Vec::new(),
            tls_cert_file: None,
            tls_key_file: None,
            tls_client_ca_file: None,
        }
    }
}

#[derive(Args, Clone, Debug, Default, Deserialize)]
#[command(next_help_heading = "Storage")]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    /// The folder that keeps the counts; one exporter to a folder [default: data]
    #[arg(long = "storage.path", env = "SCHED_EXPORTER_STORAGE_PATH", value_name = "FOLDER")]
    path: Option<PathBuf>,
}

impl Storage {
    pub fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new("data"))
    }
}

#[derive(Args, Clone, Debug, Deserialize)]
#[command(next_help_heading = "Limits")]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    /// The most lines of scheduler metrics; past it, new names are counted as "(other)"
    #[arg(
        long = "limits.max-series",
        env = "SCHED_EXPORTER_LIMITS_MAX_SERIES",
        value_name = "NUMBER"
    )]
    #[arg(default_value_t = Limits::default().max_series)]
    pub max_series: Bounded<20_000_000>,

    /// Drop a job's series after so long without an event; 0 means never
    #[arg(long = "limits.job-ttl", env = "SCHED_EXPORTER_LIMITS_JOB_TTL", value_name = "DURATION")]
    #[arg(default_value_t = Limits::default().job_ttl)]
    pub job_ttl: Interval,

    /// The most event ids, and the most idempotency keys, that a retry is checked against
    #[arg(long = "limits.max-ids", env = "SCHED_EXPORTER_LIMITS_MAX_IDS", value_name = "NUMBER")]
    #[arg(default_value_t = Limits::default().max_ids)]
    pub max_ids: Bounded<500_000_000>,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            max_series: Bounded(200_000),
            job_ttl: Interval(Duration::from_hours(24)),
            max_ids: Bounded(2_000_000),
        }
    }
}

#[derive(Args, Clone, Debug, Default, Deserialize)]
#[command(next_help_heading = "Log")]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    /// The least severe messages to log
    #[arg(
        long = "log.level",
        env = "SCHED_EXPORTER_LOG_LEVEL",
        value_enum,
        ignore_case = true,
        default_value_t
    )]
    #[serde(deserialize_with = "values::choice")]
    pub level: LogLevel,

    /// How to write the log, which goes to standard error
    #[arg(
        long = "log.format",
        env = "SCHED_EXPORTER_LOG_FORMAT",
        value_enum,
        ignore_case = true,
        default_value_t
    )]
    #[serde(deserialize_with = "values::choice")]
    pub format: LogFormat,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub enum LogLevel {
    Debug,
    #[default]
    Info,
    Warn,
    Error,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Where settings come from. It is kept, so that a reload reads the same places again.
#[derive(Clone)]
pub struct Origin {
    file: Option<PathBuf>,
    /// The flags and variables that were really given.
    given: ArgMatches,
}

impl Origin {
    pub fn new(file: Option<PathBuf>, mut given: ArgMatches) -> Origin {
        let is_default =
            |id: &&clap::Id| given.value_source(id.as_str()) == Some(ValueSource::DefaultValue);
        for id in given.ids().filter(is_default).cloned().collect::<Vec<_>>() {
            let _ = given.try_clear_id(id.as_str());
        }
        Origin { file, given }
    }

    /// A flag beats its variable, which beats the file.
    pub fn load(&self) -> anyhow::Result<Config> {
        let mut config = match &self.file {
            Some(path) => file::read(path)?,
            None => Config::default(),
        };
        config.update_from_arg_matches(&self.given)?;
        config.check()?;
        Ok(config)
    }
}

impl Config {
    fn check(&self) -> anyhow::Result<()> {
        let web = &self.web;
        ensure!(!web.timeout.0.is_zero(), "web.timeout must be more than 0");
        ensure!(
            web.tls_cert_file.is_some() == web.tls_key_file.is_some(),
            "web.tls-cert-file and web.tls-key-file must be given together"
        );
        ensure!(
            web.tls_client_ca_file.is_none() || web.tls_cert_file.is_some(),
            "web.tls-client-ca-file needs web.tls-cert-file and web.tls-key-file"
        );
        if let Some(name) =
            web.allowed_hosts.iter().find(|name| name.contains([':', '/', '*', ' ']))
        {
            anyhow::bail!(
                "web.allowed-hosts takes plain names such as metrics.example.com, not `{name}`"
            );
        }
        self.token.iter().try_for_each(ScopedToken::check)?;
        self.source.check()
    }

    /// Every setting that names a file or a folder.
    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let Web {
            ingest_token_file,
            read_token_file,
            tls_cert_file,
            tls_key_file,
            tls_client_ca_file,
            ..
        } = &mut self.web;
        [
            &mut self.storage.path,
            ingest_token_file,
            read_token_file,
            tls_cert_file,
            tls_key_file,
            tls_client_ca_file,
        ]
        .into_iter()
        .flatten()
        .chain(self.token.iter_mut().map(|token| &mut token.file))
        .chain(self.source.paths())
    }

    pub fn rules(&self) -> Rules {
        Rules::new(
            self.rewrite.iter().map(|rule| rule.0.clone()).collect(),
            self.checkpoint.iter().map(|rule| rule.0.clone()).collect(),
        )
    }

    pub fn state_settings(&self) -> state::Settings {
        let limits = metrics::Limits {
            max_series: self.limits.max_series.0,
            job_ttl: self.limits.job_ttl.0,
            hold: self.web.new_series_hold.0,
        };
        state::Settings { limits, max_ids: self.limits.max_ids.0, buckets: self.buckets.clone() }
    }
}
