//! One batch's request, tried until it gets an answer.

use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use bytes::Bytes;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Response, StatusCode, Url};
use tokio_util::sync::CancellationToken;

use super::{Options, connection};
use crate::config::{INGEST_TOKEN_VARIABLE, Interval, Secret};
use crate::http::Reply;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 1 << 20;

pub(super) enum Answer {
    /// Each event was counted or rejected.
    Judged(Reply),
    /// Nothing was counted, because of the body's size or of something in it.
    BadBody(String),
}

enum Failure {
    Lasting(anyhow::Error),
    Passing { cause: anyhow::Error, retry_after: Duration },
}

pub(super) struct Client {
    http: reqwest::Client,
    url: Url,
    token: Option<Secret>,
    retry_for: Interval,
    stopping: CancellationToken,
    /// Keeps this run's idempotency keys apart from any other's.
    run: u128,
    batches: u64,
    /// Whether the latest batch may have been counted without our hearing of it.
    pub is_in_doubt: bool,
}

impl Client {
    pub fn new(options: &Options, url: Url, stopping: CancellationToken) -> anyhow::Result<Client> {
        // Not from fastrand, which seeds itself from a clock that two runs can share.
        let mut run = [0; 16];
        let random = rustls::crypto::aws_lc_rs::default_provider().secure_random;
        random.fill(&mut run).map_err(|_| anyhow!("the system gives no random numbers"))?;
        Ok(Client {
            http: connection::client(options, &url)?,
            url,
            token: Secret::load(INGEST_TOKEN_VARIABLE, options.token_file.as_deref())?,
            retry_for: options.retry_for,
            stopping,
            run: u128::from_le_bytes(run),
            batches: 0,
            is_in_doubt: false,
        })
    }

    /// Every try carries the same key, so the batch counts once. `warn` hears of the first retry.
    pub async fn post(&mut self, body: Bytes, warn: impl FnOnce(&str)) -> anyhow::Result<Answer> {
        self.batches += 1;
        let key = format!("{:032x}-{}", self.run, self.batches);
        let (started, mut pause, mut warn) = (Instant::now(), FIRST_PAUSE, Some(warn));
        loop {
            let (cause, retry_after) = match self.try_once(&key, body.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(Failure::Lasting(cause)) => return Err(cause),
                Err(Failure::Passing { cause, retry_after }) => (cause, retry_after),
            };
            let (limit, left) =
                (self.retry_for, self.retry_for.0.saturating_sub(started.elapsed()));
            if left.is_zero() || retry_after > left {
                bail!("gave up, as --retry-for is {limit}: {cause:#}");
            }
            if let Some(warn) = warn.take() {
                warn(&format!("{cause:#}; trying again for up to {limit}"));
            }
            let jittered = pause.mul_f64(0.5 + fastrand::f64() / 2.0);
            let sleep = tokio::time::sleep(jittered.clamp(retry_after, left));
            self.stopping.run_until_cancelled(sleep).await.context("interrupted")?;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn try_once(&mut self, key: &str, body: Bytes) -> Result<Answer, Failure> {
        let mut request = self.http.post(self.url.clone()).body(body);
        request = request.header(CONTENT_TYPE, "application/json").header("Idempotency-Key", key);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        // Doubt from an earlier try lasts until the exporter itself judges the batch.
        let was_in_doubt = self.is_in_doubt;
        // Set before sending, since Ctrl-C can drop this future while it waits.
        self.is_in_doubt = true;
        let exchange = async { receive(request.send().await?).await };
        let (status, headers, body) = match exchange.await {
            Ok(received) => received,
            Err(error) => {
                let is_bad_handshake = connection::is_bad_handshake(&error);
                let may_have_arrived = !error.is_connect() && !is_bad_handshake;
                self.is_in_doubt = was_in_doubt || may_have_arrived;
                let root = anyhow::Error::new(error).root_cause().to_string();
                let cause = anyhow!("cannot post to {}: {root}", self.url);
                return Err(match is_bad_handshake {
                    true => Failure::Lasting(anyhow!("{cause}; check --url and the --tls flags")),
                    false => Failure::Passing { cause, retry_after: Duration::ZERO },
                });
            }
        };
        let reply = serde_json::from_slice::<Reply>(&body).ok();
        // A proxy's own error says nothing of what the exporter behind it did.
        let may_be_proxy_error = status.is_server_error() && reply.is_none();
        self.is_in_doubt = was_in_doubt || may_be_proxy_error;
        match (status, reply) {
            (StatusCode::OK | StatusCode::BAD_REQUEST, Some(mut reply)) => {
                self.is_in_doubt = false;
                Ok(reply.error.take().map_or(Answer::Judged(reply), Answer::BadBody))
            }
            (StatusCode::PAYLOAD_TOO_LARGE, _) if !was_in_doubt => {
                Ok(Answer::BadBody(format!("the event is too large: {status}")))
            }
            _ => Err(self.refusal(status, &headers, &body)),
        }
    }

    fn refusal(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Failure {
        let json = serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default();
        let location = headers.get(LOCATION).and_then(|location| location.to_str().ok());
        let why = match (status.as_u16(), json["error"].as_str(), location) {
            (401, ..) if self.token.is_some() => ": the ingest token is wrong".into(),
            (401, ..) => format!(": set {INGEST_TOKEN_VARIABLE} or give --token-file"),
            (200..300, ..) => ", but not as an exporter does; check --url".into(),
            (_, Some(error), _) => format!(": {error}"),
            (_, _, Some(location)) => format!(", which points to {location}; check --url"),
            _ => String::new(),
        };
        let cause = anyhow!("{} answered {status}{why}", self.url);
        match status.as_u16() {
            408 | 429 | 500 | 502..=504 => {
                Failure::Passing { cause, retry_after: retry_after(headers).unwrap_or_default() }
            }
            _ => Failure::Lasting(cause),
        }
    }
}

async fn receive(mut response: Response) -> reqwest::Result<(StatusCode, HeaderMap, Vec<u8>)> {
    let mut body = Vec::new();
    while body.len() < MAX_REPLY_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok((response.status(), std::mem::take(response.headers_mut()), body))
}

/// In seconds, or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(value).ok()?;
        date.duration_since(Timestamp::now()).try_into().ok()
    })
}
