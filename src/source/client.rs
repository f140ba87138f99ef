//! The HTTP client of the Nomad and YARN sources.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue, LOCATION};
use reqwest::{ClientBuilder, Response, StatusCode, Url};

use super::body::{self, Body};
use crate::config::Secret;
use crate::config::source::Server;
use crate::tls::{self, ClientFiles};

/// The most of a reply, or of one line of a stream, that is held in memory.
pub const MAX_BYTES: usize = 128 << 20;
const MAX_REDIRECTS: usize = 5;
/// Nomad sends a heartbeat every 30 s, so a stream that is silent for this long is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(90);

/// Where a token is looked for, and how it is sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Bearer,
    Nomad,
}

pub struct Client<'a> {
    http: reqwest::Client,
    server: &'a Server,
    /// The server's URLs, the one to ask first. Only their origins get credentials.
    urls: Vec<Url>,
    token: Token,
}

impl<'a> Client<'a> {
    /// Reads the certificates anew. `turn` picks which of the server's URLs is asked.
    pub fn new(server: &'a Server, token: Token, turn: usize) -> anyhow::Result<Client<'a>> {
        let (mut builder, mut urls) = (builder(server)?, server.urls.clone());
        urls.rotate_left(turn % server.urls.len());
        if let Some(name) = server.server_name.as_ref().filter(|_| urls[0].scheme() == "https") {
            // The URL gets the certificate's name, and that name gets the real host's addresses.
            let url = &mut urls[0];
            let addresses = tokio::task::block_in_place(|| url.socket_addrs(|| None))
                .with_context(|| format!("cannot resolve {}", origin(url)))?;
            url.set_host(Some(name)).context("the TLS server name is not a host name")?;
            builder = builder.resolve_to_addrs(name, &addresses);
        }
        Ok(Client { http: builder.build()?, server, urls, token })
    }

    /// Follows redirects, and returns a reply with the status 200.
    pub async fn get(&self, path: &str, query: &[(&str, &str)]) -> anyhow::Result<Response> {
        let mut url = self.urls[0].clone();
        let base = url.path().trim_end_matches('/');
        url.set_path(&format!("{}{path}", base.strip_suffix(path).unwrap_or(base)));
        for _ in 0..=MAX_REDIRECTS {
            let place = format!("{}{}", origin(&url), url.path());
            let response = self.send(&url, query).await.with_context(|| format!("GET {place}"))?;
            let location = response.headers().get(LOCATION).and_then(|to| to.to_str().ok());
            match (response.status(), location) {
                (StatusCode::OK, _) => return Ok(response),
                (status, Some(to)) if status.is_redirection() => {
                    let to =
                        url.join(to).with_context(|| format!("{place} redirects to no URL"))?;
                    ensure!(
                        to.scheme() == "https" || url.scheme() == "http",
                        "{place} redirects away from TLS"
                    );
                    url = to;
                }
                (status, None) if status.is_redirection() => {
                    bail!("{place} is a standby, and knows no active server ({status})")
                }
                (status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN), _) => {
                    bail!("{place} refused the credentials, or got none ({status})")
                }
                (status, _) => bail!("{place} answered {status}"),
            }
        }
        bail!("{} redirects more than {MAX_REDIRECTS} times", origin(&self.urls[0]))
    }

    /// The query is set on each hop, since older YARN drops it from a redirect.
    async fn send(&self, url: &Url, query: &[(&str, &str)]) -> anyhow::Result<Response> {
        let known = self.urls.iter().find(|known| known.origin() == url.origin());
        // A configured URL brings along its user name, password and query.
        let mut target = known.map_or_else(|| origin(url).parse(), |known| Ok(known.clone()))?;
        target.set_path(url.path());
        let mut request = self.http.get(target).query(query).header(ACCEPT, "application/json");
        if known.is_some() {
            request = request.headers(self.token_header()?);
        }
        request.send().await.map_err(without_url)
    }

    /// Completes when the token has changed.
    pub fn token_change(&self) -> impl Future<Output = ()> {
        let now = self.token_header().unwrap_or_default();
        async move {
            // A file that cannot be read may be in the middle of its replacement.
            while !self.token_header().is_ok_and(|token| token != now) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }

    /// The file is read for each request, so a rotated token needs no restart.
    fn token_header(&self) -> anyhow::Result<HeaderMap> {
        const VARIABLE: &str = "NOMAD_TOKEN";
        let is_set = || std::env::var_os(VARIABLE).is_some_and(|token| !token.is_empty());
        let secret = match &self.server.token_file {
            Some(file) => Some(Secret::read(file)?),
            None if self.token == Token::Nomad && is_set() => Secret::load(VARIABLE, None)?,
            None => None,
        };
        let Some(secret) = secret else { return Ok(HeaderMap::new()) };
        let (name, scheme) = match self.token {
            Token::Bearer => (AUTHORIZATION, "Bearer "),
            Token::Nomad => ("x-nomad-token".parse()?, ""),
        };
        let mut value = HeaderValue::try_from(format!("{scheme}{}", secret.expose()))?;
        value.set_sensitive(true);
        Ok(HeaderMap::from_iter([(name, value)]))
    }
}

pub fn body(response: Response) -> Body {
    response.bytes_stream().map_err(|it| without_url(it).context("the connection broke")).boxed()
}

pub async fn text(response: Response) -> anyhow::Result<String> {
    body::text(body(response), MAX_BYTES).await
}

pub fn check_files(server: &Server) -> anyhow::Result<()> {
    server.token_file.as_deref().map(Secret::read).transpose()?;
    builder(server)?.build()?;
    Ok(())
}

fn builder(server: &Server) -> anyhow::Result<ClientBuilder> {
    let files = ClientFiles {
        authorities: server.ca_file.as_deref(),
        identity: server.cert_file.as_deref().zip(server.key_file.as_deref()),
    };
    let builder = tls::client(files, server.urls.iter().any(|url| url.scheme() == "https"))?;
    Ok(builder.no_proxy().connect_timeout(Duration::from_secs(10)).read_timeout(LONGEST_SILENCE))
}

/// Scheme, host and port: the part of a URL that holds no credentials.
fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn without_url(error: reqwest::Error) -> anyhow::Error {
    anyhow!(error.without_url())
}
