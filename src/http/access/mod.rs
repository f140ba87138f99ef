//! Who may post and who may read.

mod browser;
mod token;

use std::net::IpAddr;

use anyhow::ensure;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use tokio_rustls::TlsAcceptor;

use super::{App, Reason, Refusal, tls};
use crate::config::{Config, INGEST_TOKEN_VARIABLE, READ_TOKEN_VARIABLE, Secret};
use token::IngestToken;

/// The settings that SIGHUP replaces, with their files read.
pub struct Access {
    ingest_tokens: Vec<IngestToken>,
    read_token: Option<Secret>,
    allows_anonymous_posts: bool,
    allowed_hosts: Vec<String>,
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
    pub fn load(config: &Config) -> anyhow::Result<Access> {
        let web = &config.web;
        let main = Secret::load(INGEST_TOKEN_VARIABLE, web.ingest_token_file.as_deref())?;
        let read_token = Secret::load(READ_TOKEN_VARIABLE, web.read_token_file.as_deref())?;
        let mut ingest_tokens =
            Vec::from_iter(main.map(|secret| IngestToken { secret, scope: None }));
        for scope in &config.token {
            let secret = Secret::read(&scope.file)?;
            let mut others = ingest_tokens.iter().map(|token| &token.secret).chain(&read_token);
            ensure!(
                !others.any(|other| other.matches(secret.expose().as_bytes())),
                "{} holds the same secret as another token, so its limits would not hold",
                scope.file.display()
            );
            ingest_tokens.push(IngestToken { secret, scope: Some(scope.clone()) });
        }
        Ok(Access {
            ingest_tokens,
            read_token,
            allows_anonymous_posts: web.allow_anonymous_posts == Some(true),
            allowed_hosts: web.allowed_hosts.clone(),
            needs_certificate: web.tls_client_ca_file.is_some(),
            tls: tls::acceptor(web)?,
        })
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    fn check_certificate(&self, peer: Option<&Peer>) -> Result<(), Refusal> {
        if self.needs_certificate && !peer.is_some_and(|peer| peer.has_certificate) {
            return Err(Reason::Forbidden.because("this needs a TLS client certificate"));
        }
        Ok(())
    }

    fn check_read(&self, request: &Parts) -> Result<MayRead, Refusal> {
        self.check_certificate(peer(request))?;
        if let Some(secret) = &self.read_token {
            let is_right = token::offered(&request.headers).is_some_and(|it| secret.matches(&it));
            return is_right.then_some(MayRead).ok_or_else(|| bad_token("read"));
        }
        // Under TLS, a browser itself refuses a name that the certificate does not have.
        if self.tls.is_none()
            && peer(request).is_some_and(|peer| is_loopback(peer.address))
            && let Some(host) = browser::foreign_host(&request.headers, &self.allowed_hosts)
        {
            return Err(Reason::Forbidden.because(format_args!(
                "the name {host} could be another site's; if it is the exporter's, add it to \
                 --web.allowed-hosts, or set {READ_TOKEN_VARIABLE}"
            )));
        }
        Ok(MayRead)
    }

    fn check_post(&self, request: &Parts, peer: Option<&Peer>) -> Result<MayPost, Refusal> {
        if browser::is_post_for_foreign_page(&request.headers) {
            return Err(Reason::Forbidden
                .because("a post that a browser makes for another site's page is refused"));
        }
        self.check_certificate(peer)?;
        if self.ingest_tokens.is_empty() {
            if self.allows_anonymous_posts || sender(request, peer).is_some_and(is_loopback) {
                return Ok(MayPost { scheduler: None });
            }
            return Err(Reason::Forbidden.because(format_args!(
                "with no ingest token, posts are taken only from loopback, and not through a proxy; \
                 set {INGEST_TOKEN_VARIABLE} and send that token, or start the exporter with \
                 --web.allow-anonymous-posts"
            )));
        }
        let token = token::offered(&request.headers)
            .and_then(|offered| self.ingest_tokens.iter().find(|it| it.secret.matches(&offered)))
            .ok_or_else(|| bad_token("ingest"))?;
        token
            .check(request.uri.path(), sender(request, peer))
            .map_err(|why| Reason::Forbidden.because(why))?;
        Ok(MayPost { scheduler: token.scope.as_ref().and_then(|scope| scope.scheduler.clone()) })
    }
}

fn bad_token(role: &str) -> Refusal {
    Reason::BadToken.because(format_args!(
        "this needs the {role} token, as `Authorization: Bearer TOKEN` or as the password of Basic"
    ))
}

fn peer(request: &Parts) -> Option<&Peer> {
    request.extensions.get()
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// The sender's address is not known if a proxy relayed the request. The proxy's own must not stand
/// in for it, or the whole network would look like one trusted host.
fn sender(request: &Parts, peer: Option<&Peer>) -> Option<IpAddr> {
    let is_relayed = request
        .headers
        .keys()
        .any(|name| matches!(name.as_str(), "forwarded" | "x-forwarded-for" | "x-real-ip"));
    peer.filter(|_| !is_relayed).map(|peer| peer.address)
}

/// Proof that the caller may post to this route.
pub(super) struct MayPost {
    /// The only scheduler that it may post for, if its token has that limit.
    pub scheduler: Option<String>,
}

impl MayPost {
    pub fn check(app: &App, request: &Parts, peer: Option<&Peer>) -> Result<MayPost, Refusal> {
        app.access.read().check_post(request, peer)
    }

    /// The scheduler of a scheduler's own document, given the name in its path, which may be empty.
    pub fn scheduler_for(self, named: String) -> Result<String, Refusal> {
        match self.scheduler {
            Some(only) if !named.is_empty() && named != only => Err(Reason::Forbidden
                .because(format_args!("this token is only for the scheduler {only:?}"))),
            only => Ok(only.unwrap_or(named)),
        }
    }
}

impl FromRequestParts<App> for MayPost {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<MayPost, Refusal> {
        MayPost::check(app, request, peer(request))
    }
}

/// Proof that the caller may read metrics and reports.
pub(super) struct MayRead;

impl FromRequestParts<App> for MayRead {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<MayRead, Refusal> {
        app.access.read().check_read(request)
    }
}
