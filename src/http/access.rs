//! Who may post and who may read.

use std::net::IpAddr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};
use headers::authorization::{Basic, Credentials};
use headers::{Authorization, HeaderMapExt};
use tokio_rustls::TlsAcceptor;

use super::{App, Reason, Refusal, tls};
use crate::config::{INGEST_TOKEN_VARIABLE, READ_TOKEN_VARIABLE, Secret, Web};

/// The settings that SIGHUP replaces, with their files read.
pub struct Access {
    ingest_token: Option<Secret>,
    read_token: Option<Secret>,
    allows_anonymous_posts: bool,
    needs_certificate: bool,
    pub(super) tls: Option<TlsAcceptor>,
}

/// The other end of a connection.
#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub address: IpAddr,
    /// Whether it showed a client certificate, which the handshake has verified.
    pub has_certificate: bool,
}

impl Access {
    pub fn load(web: &Web) -> anyhow::Result<Access> {
        Ok(Access {
            ingest_token: Secret::load(INGEST_TOKEN_VARIABLE, web.ingest_token_file.as_deref())?,
            read_token: Secret::load(READ_TOKEN_VARIABLE, web.read_token_file.as_deref())?,
            allows_anonymous_posts: web.allow_anonymous_posts == Some(true),
            needs_certificate: web.tls_client_ca_file.is_some(),
            tls: tls::acceptor(web)?,
        })
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    fn check(&self, request: &Parts, token: Option<&Secret>, role: &str) -> Result<(), Refusal> {
        if self.needs_certificate
            && !request.extensions.get::<Peer>().is_some_and(|peer| peer.has_certificate)
        {
            return Err(Reason::Forbidden.because("this needs a TLS client certificate"));
        }
        match token {
            Some(token) if !offered_token(&request.headers).is_some_and(|offered| token.matches(&offered)) => {
                Err(Reason::BadToken.because(format_args!(
                    "this needs the {role} token, as `Authorization: Bearer TOKEN` or as the password of Basic"
                )))
            }
            _ => Ok(()),
        }
    }

    fn check_post(&self, request: &Parts) -> Result<(), Refusal> {
        if is_for_foreign_page(&request.headers) {
            return Err(Reason::Forbidden
                .because("a post that a browser makes for another site's page is refused"));
        }
        self.check(request, self.ingest_token.as_ref(), "ingest")?;
        if self.ingest_token.is_none() && !self.allows_anonymous_posts && !is_local(request) {
            return Err(Reason::Forbidden.because(format_args!(
                "with no ingest token, posts are taken only from loopback, and not through a proxy; \
                 set {INGEST_TOKEN_VARIABLE} and send that token, or start the exporter with \
                 --web.allow-anonymous-posts"
            )));
        }
        Ok(())
    }
}

/// The crate's own `Bearer` takes only ASCII, and a token may be any text.
struct Bearer(HeaderValue);

impl Credentials for Bearer {
    const SCHEME: &str = "Bearer";

    fn decode(value: &HeaderValue) -> Option<Bearer> {
        Some(Bearer(value.clone()))
    }

    fn encode(&self) -> HeaderValue {
        self.0.clone()
    }
}

fn offered_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    match headers.typed_get() {
        Some(Authorization(Bearer(value))) => {
            Some(value.as_bytes()[Bearer::SCHEME.len()..].trim_ascii().into())
        }
        None => Some(headers.typed_get::<Authorization<Basic>>()?.password().into()),
    }
}

/// A proxy on this machine would otherwise make the whole network look like loopback.
fn is_local(request: &Parts) -> bool {
    let is_relayed = request
        .headers
        .keys()
        .any(|name| matches!(name.as_str(), "forwarded" | "x-forwarded-for" | "x-real-ip"));
    !is_relayed
        && request
            .extensions
            .get::<Peer>()
            .is_some_and(|peer| peer.address.to_canonical().is_loopback())
}

/// Browsers send `Origin` with every post. A page is ours only if it came from this very host, and
/// only an address or `localhost` proves that: any other name can be made to resolve to us.
fn is_for_foreign_page(headers: &HeaderMap) -> bool {
    let Some(origin) = headers.get(header::ORIGIN) else {
        return headers
            .get("sec-fetch-site")
            .is_some_and(|site| site == "cross-site" || site == "same-site");
    };
    let page = origin
        .to_str()
        .ok()
        .and_then(|origin| origin.split_once("://")?.1.parse::<Authority>().ok());
    !page.is_some_and(|page| {
        let is_fixed = page.host() == "localhost"
            || page.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        is_fixed && headers.get(header::HOST).is_some_and(|host| host == page.as_str())
    })
}

/// Proof that the caller may post events.
pub(super) struct MayPost;

impl FromRequestParts<App> for MayPost {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<MayPost, Refusal> {
        app.access.read().check_post(request).map(|()| MayPost)
    }
}

/// Proof that the caller may read metrics and reports.
pub(super) struct MayRead;

impl FromRequestParts<App> for MayRead {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<MayRead, Refusal> {
        let access = app.access.read();
        access.check(request, access.read_token.as_ref(), "read").map(|()| MayRead)
    }
}
