//! Prometheus metrics for cluster schedulers. The product is the binary; this library has no
//! stable interface. docs/architecture.md follows an event through the modules.

mod admin;
mod background;
pub mod cli;
mod client;
pub mod config;
mod daemon;
mod encoding;
pub mod event;
pub mod health;
pub mod history;
pub mod http;
pub mod ingest;
mod key;
mod logging;
pub mod metrics;
mod record;
pub mod report;
mod send;
pub mod source;
pub mod state;
pub mod store;
pub mod telemetry;
pub mod time;
mod tls;
