//! How the commands reach an exporter: its URL, the token, TLS, proxies and retries.

mod failure;
mod options;

use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use tokio_util::sync::CancellationToken;

pub use failure::{Failure, may_have_arrived};
pub use options::{DEFAULT_URL, Options, URL_VARIABLE, exit_for_bad_flag};

use crate::config::{INGEST_TOKEN_VARIABLE, Interval, READ_TOKEN_VARIABLE, Secret};
use crate::tls::{self, ClientFiles};

/// Jitter adds up to as much again, so pauses grow to 5 s.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_millis(2500))
    .with_jitter()
    .without_max_times();

/// Which of the exporter's tokens a command needs.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Ingest,
    Read,
}

impl Role {
    fn variable(self) -> &'static str {
        match self {
            Role::Ingest => INGEST_TOKEN_VARIABLE,
            Role::Read => READ_TOKEN_VARIABLE,
        }
    }
}

/// One route of one exporter.
pub struct Client {
    http: reqwest::Client,
    pub url: Url,
    role: Role,
    token: Option<Secret>,
    retry_for: Interval,
    pub timeout: Duration,
    /// Ends a pause between tries.
    pub stopping: CancellationToken,
}

/// A reply, with as much of its body as was wanted.
pub struct Received {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Received {
    /// What an exporter's refusal says.
    pub fn error(&self) -> Option<String> {
        let json = serde_json::from_slice::<serde_json::Value>(&self.body).ok()?;
        Some(json["error"].as_str()?.into())
    }
}

impl Client {
    pub fn new(options: &Options, url: &str, route: &str, role: Role) -> anyhow::Result<Client> {
        let mut url =
            options.root(url, role.variable()).unwrap_or_else(|fault| exit_for_bad_flag(fault));
        url.set_path(&format!("{}{route}", url.path().trim_end_matches('/')));
        let files = ClientFiles {
            authorities: options.tls_ca_file.as_deref(),
            identity: options.tls_cert_file.as_deref().zip(options.tls_key_file.as_deref()),
        };
        let timeout = options.timeout.0;
        let builder = tls::client(files, url.scheme() == "https")?.read_timeout(timeout);
        let builder = if is_loopback(&url) { builder.no_proxy() } else { builder };
        Ok(Client {
            http: builder.build().context("cannot set up TLS")?,
            url,
            role,
            token: Secret::load(role.variable(), options.token_file.as_deref())?,
            retry_for: options.retry_for,
            timeout,
            stopping: CancellationToken::new(),
        })
    }

    pub fn request(&self, method: Method) -> RequestBuilder {
        let request = self.http.request(method, self.url.clone());
        match &self.token {
            Some(token) => request.bearer_auth(token.expose()),
            None => request,
        }
    }

    /// Tries until there is an answer, a lasting failure, or no time left. `warn` is told of the
    /// first retry.
    pub async fn retry<T>(
        &self,
        mut try_once: impl AsyncFnMut() -> Result<T, Failure>,
        warn: impl FnOnce(&str),
    ) -> anyhow::Result<T> {
        let (started, mut pauses, mut warn) = (Instant::now(), PAUSES.build(), Some(warn));
        loop {
            let (cause, retry_after) = match try_once().await {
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
            let pause = tokio::time::sleep(pauses.next().unwrap_or(left).clamp(retry_after, left));
            self.stopping.run_until_cancelled(pause).await.context("interrupted")?;
        }
    }
}

/// Stops reading after `max_bytes`, since whatever answers at the URL may be no exporter.
pub async fn receive(mut response: Response, max_bytes: usize) -> reqwest::Result<Received> {
    let mut body = Vec::new();
    while body.len() < max_bytes
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    let headers = std::mem::take(response.headers_mut());
    Ok(Received { status: response.status(), headers, body })
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
