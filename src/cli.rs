//! The command line.

mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::{Config, Origin};
use crate::http::Access;
use crate::{admin, daemon, send, source};

/// The commands that talk to a running exporter.
const CLIENT_COMMANDS: [&str; 3] = ["send", "import", "report"];

const AFTER_HELP: &str = "\
A flag beats its variable, which beats the config file. The file also holds rewrite rules and buckets.
Tokens come from SCHED_EXPORTER_INGEST_TOKEN and SCHED_EXPORTER_READ_TOKEN, or from their files.
SIGHUP reloads tokens, certificates and rewrite rules. SIGTERM finishes the requests in flight.";

/// Takes a cluster scheduler's events and serves Prometheus metrics. With no command it serves.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    /// A TOML file of settings
    #[arg(long = "config.file", env = "SCHED_EXPORTER_CONFIG_FILE", value_name = "FILE")]
    config_file: Option<PathBuf>,
    #[command(flatten)]
    _settings: Config,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Post a file or a pipe of events to an exporter
    Send(send::Options),
    /// File past events, or the output of Slurm's sacct, in an exporter's history
    Import(send::import::Options),
    /// Print one of an exporter's reports
    #[command(subcommand)]
    Report(Box<report::Report>),
    /// Copy a store, which may be in use, to a new folder on which an exporter can start
    Backup(admin::backup::Options),
    /// Take a stretch out of a stopped store's history, so that it can be imported again
    Forget(admin::forget::Options),
    /// Check a config file, and the tokens and certificates that it names
    CheckConfig {
        /// The file; by default, that of --config.file
        file: Option<PathBuf>,
        /// So that the daemon's own flag can follow the command too.
        #[arg(long = "config.file", hide = true, conflicts_with = "file")]
        flag: Option<PathBuf>,
    },
}

pub fn run() -> anyhow::Result<ExitCode> {
    // Fails only if there is one already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let first_word = std::env::args_os().nth(1).unwrap_or_default();
    let is_client = CLIENT_COMMANDS.iter().any(|name| first_word == *name);
    // The daemon's variables, good or bad, mean nothing to a client on the same host.
    let command = Cli::command().mut_args(|arg| if is_client { arg.env(None) } else { arg });
    let matches = command.get_matches();
    let cli = Cli::from_arg_matches(&matches)?;
    if let Some(name) = matches.subcommand_name().filter(|name| CLIENT_COMMANDS.contains(name)) {
        ensure!(is_client, "the flags before `{name}` are the daemon's; see {name} --help");
    }
    match cli.command {
        None => daemon::run(Origin::new(cli.config_file, matches))?,
        Some(Command::Send(options)) => return send::run(&options),
        Some(Command::Import(options)) => return send::import::run(options),
        Some(Command::Report(report)) => report::run(&report)?,
        Some(Command::Backup(options)) => admin::backup::run(&options)?,
        Some(Command::Forget(options)) => admin::forget::run(&options)?,
        Some(Command::CheckConfig { file, flag }) => {
            let file = file
                .or(flag)
                .or(cli.config_file)
                .context("name the file to check: check-config FILE")?;
            let config = Origin::new(Some(file.clone()), matches).load()?;
            Access::load(&config)?;
            source::check_files(&config.source)?;
            println!("{} is valid", file.display());
        }
    }
    Ok(ExitCode::SUCCESS)
}
