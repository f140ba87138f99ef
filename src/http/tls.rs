//! The server's side of TLS, from its PEM files.

use std::sync::Arc;

use anyhow::Context;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::config::Web;
use crate::tls::{certificates, private_key};

pub(super) fn acceptor(web: &Web) -> anyhow::Result<Option<TlsAcceptor>> {
    let Some((cert_file, key_file)) = web.tls_cert_file.as_ref().zip(web.tls_key_file.as_ref())
    else {
        return Ok(None);
    };
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = match &web.tls_client_ca_file {
        Some(file) => {
            let mut authorities = RootCertStore::empty();
            for certificate in certificates(file)? {
                authorities
                    .add(certificate)
                    .with_context(|| format!("bad certificate in {}", file.display()))?;
            }
            // Probes have no certificate, so it is the routes that insist on one.
            WebPkiClientVerifier::builder_with_provider(authorities.into(), provider.clone())
                .allow_unauthenticated()
                .build()?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(certificates(cert_file)?, private_key(key_file)?)
        .with_context(|| {
            format!("cannot use {} with the key {}", cert_file.display(), key_file.display())
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Some(Arc::new(config).into()))
}
