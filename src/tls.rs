//! PEM files, and the TLS settings of every HTTP client.

use std::path::Path;

use anyhow::{Context, ensure};
use reqwest::{Certificate, Client, ClientBuilder, Identity, redirect};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::encoding::without_bom;

/// What a client trusts, and what it shows.
pub struct ClientFiles<'a> {
    /// A PEM file or a folder of them, to trust instead of the system's authorities.
    pub authorities: Option<&'a Path>,
    /// A certificate chain and its key.
    pub identity: Option<(&'a Path, &'a Path)>,
}

/// A client that follows no redirects, since they could carry its token to another host.
pub fn client(files: ClientFiles<'_>, uses_https: bool) -> anyhow::Result<ClientBuilder> {
    let mut builder = Client::builder()
        .user_agent(concat!("sched-exporter/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none());
    if let Some(path) = files.authorities {
        let found = certificates(path)?.into_iter().map(|der| Certificate::from_der(&der));
        builder = builder.tls_certs_only(found.collect::<Result<Vec<_>, _>>()?);
    } else if !uses_https {
        // The system's authorities are slow to load, and a container may have none.
        builder = builder.tls_certs_only([]);
    }
    if let Some((cert, key)) = files.identity {
        let identity = Identity::from_pem([read(cert)?, read(key)?].join("\n").as_bytes());
        builder = builder.identity(identity.with_context(|| {
            format!("cannot use {} with the key {}", cert.display(), key.display())
        })?);
    }
    Ok(builder)
}

/// All the certificates in a file, or in the files of a folder. There is at least one.
pub fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let files = match path.read_dir() {
        Ok(folder) => folder.flatten().map(|it| it.path()).filter(|it| it.is_file()).collect(),
        Err(_) => vec![path.to_owned()],
    };
    let mut found = Vec::new();
    for file in files {
        for certificate in CertificateDer::pem_slice_iter(read(&file)?.as_bytes()) {
            found.push(
                certificate.with_context(|| format!("bad certificate in {}", file.display()))?,
            );
        }
    }
    ensure!(!found.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(found)
}

pub fn private_key(file: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(read(file)?.as_bytes())
        .with_context(|| format!("cannot read a PEM private key from {}", file.display()))
}

/// The comments between a file's PEM blocks may be in any encoding.
fn read(file: &Path) -> anyhow::Result<String> {
    let pem = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(without_bom(&String::from_utf8_lossy(&pem)).to_owned())
}
