//! The server's side of TLS, from its PEM files.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::config::Web;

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
    let key = PrivateKeyDer::from_pem_file(key_file)
        .with_context(|| format!("cannot read a PEM private key from {}", key_file.display()))?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(certificates(cert_file)?, key)
        .with_context(|| {
            format!("cannot use {} with the key {}", cert_file.display(), key_file.display())
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Some(Arc::new(config).into()))
}

fn certificates(file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read PEM certificates from {}", file.display()))?;
    ensure!(!chain.is_empty(), "{} holds no PEM certificate", file.display());
    Ok(chain)
}
