//! The log, on standard error.

use std::io::IsTerminal;

use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::config::{Log, LogFormat, LogLevel};

/// Dropping the guard writes what is left.
pub fn start(settings: &Log) -> WorkerGuard {
    // A log reader that stalls must not stall commits, so lines are dropped past this many.
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(2048).finish(std::io::stderr());
    let level = match settings.level {
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Info => Level::INFO,
        LogLevel::Warn => Level::WARN,
        LogLevel::Error => Level::ERROR,
    };
    // Libraries stay silent: they would quote schedulers' documents, which hold secrets.
    let ours =
        Targets::new().with_default(LevelFilter::OFF).with_target(env!("CARGO_CRATE_NAME"), level);
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
    let lines = match settings.format {
        LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(ours).init();
    guard
}
