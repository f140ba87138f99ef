//! How the exporter is reached: TLS, proxies and time limits.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use reqwest::{Certificate, Client, ClientBuilder, Identity, Url, redirect};

use super::Options;

pub(super) fn client(options: &Options, url: &Url) -> anyhow::Result<Client> {
    let builder = Client::builder()
        .user_agent(concat!("sched-exporter/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .timeout(options.timeout.0);
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    with_tls(builder, options, url)?.build().context("cannot set up TLS")
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn with_tls(builder: ClientBuilder, options: &Options, url: &Url) -> anyhow::Result<ClientBuilder> {
    let read = |file: &Path| {
        std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
    };
    let builder = match &options.tls_ca_file {
        Some(file) => {
            let authorities = Certificate::from_pem_bundle(&read(file)?).unwrap_or_default();
            ensure!(!authorities.is_empty(), "{} holds no PEM certificate", file.display());
            builder.tls_certs_only(authorities)
        }
        // The system's authorities are slow to load, and a container may have none.
        None if url.scheme() == "http" => builder.tls_certs_only([]),
        None => builder,
    };
    let Some((cert, key)) = options.tls_cert_file.as_ref().zip(options.tls_key_file.as_ref())
    else {
        return Ok(builder);
    };
    let identity = Identity::from_pem(&[read(cert)?, read(key)?].join(&b'\n')).map_err(|_| {
        anyhow!("{} and {} must hold a PEM certificate and its key", cert.display(), key.display())
    })?;
    Ok(builder.identity(identity))
}

/// In TLS 1.3 a client hears that its certificate was refused only once it has connected.
pub(super) fn is_bad_handshake(error: &reqwest::Error) -> bool {
    tls_cause(error)
        .is_some_and(|cause| error.is_connect() || matches!(cause, rustls::Error::AlertReceived(_)))
}

fn tls_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    // An io::Error's `source` skips the error that it wraps.
    let inner = match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    };
    error.downcast_ref().or_else(|| tls_cause(inner?))
}
