//! The HTTP interface: its routes, and what they share.

mod access;
mod body;
mod connections;
mod events;
mod hangup;
mod otlp;
mod refusal;
mod replies;
mod reports;
mod schedulers;
mod scrape;
mod server;
mod signal;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use parking_lot::RwLock;
use strum::VariantArray;
use tokio::sync::Semaphore;

pub use access::Access;
pub use body::MAX_BODY_BYTES;
pub use events::Reply;
use refusal::{Reason, Refusal};
pub use server::{listen, serve};

use crate::config::Config;
use crate::health::SourceHealth;
use crate::ingest::{Budget, Ingest, Readers};
use crate::report;

const ROUTES: &str =
    "POST /api/v1/events, GET /metrics, GET / or a route of GET /api/v1/openapi.json";

/// A handler says who may call it with [`access::MayPost`] or [`access::MayRead`].
fn router(app: App) -> Router {
    Router::new()
        // The server itself routes posts to this path, since the router is slow for a single event.
        .route(
            events::PATH,
            any(async |method, uri| ([(header::ALLOW, "POST")], wrong_method(method, uri).await)),
        )
        .route("/api/v1/import", post(events::import))
        .route("/v1/logs", post(otlp::post))
        .route("/metrics", get(scrape::get))
        .merge(schedulers::routes(&app))
        .merge(reports::routes())
        .route("/-/healthy", get(async || "healthy\n"))
        .route("/-/ready", get(ready))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .with_state(app)
}

async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    Reason::WrongMethod.because(format!("{} does not take {method}; try {ROUTES}", uri.path()))
}

/// A browser gets a page, and a program JSON.
async fn not_found(State(app): State<App>, uri: Uri, headers: HeaderMap) -> Response {
    let refusal =
        Reason::NotFound.because(format!("there is nothing at {}; try {ROUTES}", uri.path()));
    match headers
        .get(header::ACCEPT)
        .is_some_and(|types| types.as_bytes().starts_with(b"text/html"))
    {
        true => reports::no_such_page(&app, refusal, &uri).await,
        false => refusal.into_response(),
    }
}

async fn ready(State(app): State<App>) -> (axum::http::StatusCode, String) {
    match app.readers.health.why_not_ready() {
        None => (axum::http::StatusCode::OK, "ready\n".to_owned()),
        Some(why) => (axum::http::StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n")),
    }
}

#[derive(Clone)]
pub struct App(Arc<AppState>);

pub struct AppState {
    pub ingest: Ingest,
    pub readers: Readers,
    access: RwLock<Arc<Access>>,
    report_settings: RwLock<Arc<report::Settings>>,
    /// How long a connection may stay idle, or a sender or a reader may stall.
    timeout: Duration,
    budget: Budget,
    /// A permit for each core. A large or compressed body takes one, and is decoded on a thread.
    decoders: Arc<Semaphore>,
    scrape_buffers: Arc<Semaphore>,
    api_health: Arc<SourceHealth>,
    otlp_health: Arc<SourceHealth>,
}

impl std::ops::Deref for App {
    type Target = AppState;

    fn deref(&self) -> &AppState {
        &self.0
    }
}

impl App {
    pub fn new(ingest: Ingest, readers: Readers, access: Access, config: &Config) -> App {
        // They start at 0, so that increase() sees the first refusal.
        for reason in Reason::VARIANTS {
            readers.telemetry.refused_requests.with_label_values(&[reason.name()]);
        }
        let source = |name, route: &str| {
            let source = readers.source(name);
            source.update(|status| status.address = Some(route.to_owned()));
            source
        };
        App(Arc::new(AppState {
            api_health: source("api", events::PATH),
            otlp_health: source("otlp", "/v1/logs"),
            ingest,
            readers,
            access: RwLock::new(Arc::new(access)),
            report_settings: RwLock::new(Arc::new(report::Settings::of(config))),
            timeout: config.web.timeout.0,
            budget: Budget::default(),
            decoders: Arc::new(Semaphore::new(
                std::thread::available_parallelism().map_or(1, usize::from),
            )),
            scrape_buffers: Arc::new(Semaphore::new(scrape::BUFFERED_SCRAPES)),
        }))
    }

    pub fn access(&self) -> Arc<Access> {
        self.access.read().clone()
    }

    pub fn replace_report_settings(&self, config: &Config) {
        *self.report_settings.write() = Arc::new(report::Settings::of(config));
    }

    pub fn replace_access(&self, access: Access) -> anyhow::Result<()> {
        anyhow::ensure!(
            access.scheme() == self.access().scheme(),
            "turning TLS on or off needs a restart"
        );
        *self.access.write() = Arc::new(access);
        Ok(())
    }
}
