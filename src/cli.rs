//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::{Config, Origin};
use crate::daemon;
use crate::http::Access;

const AFTER_HELP: &str = "\
A flag beats its variable, which beats the config file. The file also holds rewrite rules and buckets.
Tokens come from SCHED_EXPORTER_INGEST_TOKEN and SCHED_EXPORTER_READ_TOKEN, or from their files.
SIGHUP reloads tokens, certificates and rewrite rules. SIGTERM finishes the requests in flight.";

/// Takes a cluster scheduler's events and serves Prometheus metrics. With no command it serves.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    /// A TOML file of settings
    #[arg(
        long = "config.file",
        env = "SCHED_EXPORTER_CONFIG_FILE",
        value_name = "FILE",
        global = true
    )]
    config_file: Option<PathBuf>,
    #[command(flatten)]
    _settings: Config,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Check a config file, and the tokens and certificates that it names
    CheckConfig {
        /// The file; by default, that of --config.file
        file: Option<PathBuf>,
    },
}

pub fn run() -> anyhow::Result<ExitCode> {
    // Fails only if there is one already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches)?;
    match cli.command {
        None => daemon::run(Origin::new(cli.config_file, matches))?,
        Some(Command::CheckConfig { file }) => {
            let file =
                file.or(cli.config_file).context("name the file to check: check-config FILE")?;
            let config = Origin::new(Some(file.clone()), matches).load()?;
            Access::load(&config.web)?;
            println!("{} is valid", file.display());
        }
    }
    Ok(ExitCode::SUCCESS)
}
