//! `GET /metrics`, streamed in pieces so that it never holds the lock or a thread for long.

use std::io::{self, Write};
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::GzEncoder;
use tokio::sync::OwnedSemaphorePermit;

use super::App;
use super::access::MayRead;
use crate::background;
use crate::metrics::{Format, Scrape};

/// So many scrapes at once get buffers and a compressor, up to 500 kB each. Any more are sent plain
/// and in tiny pieces, so that scrapers which stop reading neither fill memory nor shut others out.
pub(super) const BUFFERED_SCRAPES: usize = 64;
const PIECE_BYTES: usize = 60 << 10;
/// A post may wait for several pieces, one for each time that its task is polled.
const PIECE_BYTES_BESIDE_POSTS: usize = 16 << 10;
const TINY_PIECE_BYTES: usize = 1 << 10;
/// A scrape goes ahead after this long, even if a stalled disk has not stored its hold.
const STORE_PATIENCE: Duration = Duration::from_secs(1);

pub(super) async fn get(
    _: MayRead,
    State(app): State<App>,
    method: Method,
    headers: HeaderMap,
) -> Response {
    let is_scraper = method == Method::GET && is_from_scraper(&headers);
    if is_scraper {
        update_holds(&app).await;
    }
    let buffers = app.scrape_buffers.clone().try_acquire_owned().ok();
    let is_gzipped = buffers.is_some() && weight(&headers, header::ACCEPT_ENCODING, "gzip") > 0.0;
    let format = preferred_format(&headers);
    let mut response = [
        (header::CONTENT_TYPE, format.content_type()),
        (header::VARY, "accept, accept-encoding"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ]
    .into_response();
    if is_gzipped {
        response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    let pieces = Pieces {
        scrape: begin(&app, format, is_scraper),
        format,
        gzip: is_gzipped.then(|| GzEncoder::new(Vec::new(), Compression::fast())),
        buffers,
        app,
    };
    *response.body_mut() =
        Body::from_stream(futures_util::stream::try_unfold(Some(pieces), async |pieces| {
            let Some(mut pieces) = pieces else { return io::Result::Ok(None) };
            // Posts on this thread go between the pieces.
            tokio::task::yield_now().await;
            background::give_way_to_commit();
            let (piece, has_more) = pieces.next()?;
            Ok(Some((piece, has_more.then_some(pieces))))
        }));
    response
}

/// Waits only if a hold is to start or end, so that most scrapes never queue behind a commit.
async fn update_holds(app: &App) {
    let is_due = {
        let (table, now) = (&app.readers.state.read().table, app.readers.clock.now().steady);
        table.holds.needed_start(table.published_below(), now).is_some()
            || table.holds.due_release(now).is_some()
    };
    let stored = app.ingest.note_scrape();
    if is_due {
        let _ = tokio::time::timeout(STORE_PATIENCE, stored).await;
    }
}

fn begin(app: &App, format: Format, is_scraper: bool) -> Scrape {
    let telemetry = &app.readers.telemetry;
    telemetry.history_lag.set(app.readers.history.lag().as_secs() as i64);
    let state = app.readers.state.read();
    telemetry.copy_state(&state, app.readers.clock.now());
    telemetry.request_bytes.set(app.budget.used() as i64);
    Scrape::new(&state.table, format, is_scraper)
}

/// Prometheus and vmagent send their timeout. Telegraf does not, and is known by its name.
fn is_from_scraper(headers: &HeaderMap) -> bool {
    let agent = headers.get(header::USER_AGENT).map(HeaderValue::as_bytes).unwrap_or_default();
    headers.contains_key("x-prometheus-scrape-timeout-seconds") || agent.starts_with(b"Telegraf/")
}

struct Pieces {
    app: App,
    scrape: Scrape,
    format: Format,
    gzip: Option<GzEncoder<Vec<u8>>>,
    buffers: Option<OwnedSemaphorePermit>,
}

impl Pieces {
    /// Also returns whether more are to come.
    fn next(&mut self) -> io::Result<(Vec<u8>, bool)> {
        let size = match self.buffers {
            None => TINY_PIECE_BYTES,
            Some(_) if background::are_posts_expected() => PIECE_BYTES_BESIDE_POSTS,
            Some(_) => PIECE_BYTES,
        };
        let mut text = Vec::with_capacity(size + size / 16 + 256);
        let readers = &self.app.readers;
        let state = readers.state.read();
        let has_more = self.scrape.write(&state.table, &state.pending, &mut text, size);
        drop(state);
        if !has_more {
            readers.telemetry.write(&readers.health, self.format, &mut text);
            self.format.write_end(&mut text);
        }
        let Some(gzip) = &mut self.gzip else { return Ok((text, has_more)) };
        gzip.write_all(&text)?;
        if !has_more {
            gzip.try_finish()?;
        }
        Ok((std::mem::take(gzip.get_mut()), has_more))
    }
}

/// OpenMetrics only for a client that names it, and likes it no less than plain text.
fn preferred_format(headers: &HeaderMap) -> Format {
    let open_metrics = weight(headers, header::ACCEPT, "application/openmetrics-text");
    match open_metrics > 0.0 && open_metrics >= weight(headers, header::ACCEPT, "text/plain") {
        true => Format::OpenMetrics,
        false => Format::Prometheus,
    }
}

/// The highest `q` that a header of offers gives this one, or 0 if it does not list it.
fn weight(headers: &HeaderMap, header: HeaderName, wanted: &str) -> f32 {
    let lists = headers.get_all(header).into_iter().filter_map(|value| value.to_str().ok());
    let weights = lists.flat_map(|list| list.split(',')).filter_map(|offer| {
        let mut parts = offer.split(';').map(str::trim);
        parts.next().filter(|name| name.eq_ignore_ascii_case(wanted))?;
        Some(parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0))
    });
    weights.fold(0.0, f32::max)
}
