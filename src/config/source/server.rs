//! The `[[source.nomad]]` and `[[source.yarn]]` tables of the file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::Url;
use serde::Deserialize;

use crate::config::Interval;

/// How to reach a scheduler's HTTP API. It has no `Debug`, since a URL can hold a password.
#[derive(Clone)]
pub struct Server {
    /// The `scheduler` label of its series.
    pub scheduler: String,
    /// One or more, which are tried in turn.
    pub urls: Vec<Url>,
    pub token_file: Option<PathBuf>,
    /// A PEM file, or a folder of them.
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    /// The name in the server's certificate, if it is not the URL's host.
    pub server_name: Option<String>,
}

/// Serde cannot both flatten shared keys and refuse unknown ones.
macro_rules! table {
    ($name:ident { $($field:ident: $type:ty),* }) => {
        #[derive(Clone, Debug, Default, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        pub(super) struct $name {
            scheduler: String,
            url: String,
            token_file: Option<PathBuf>,
            tls_ca_file: Option<PathBuf>,
            tls_cert_file: Option<PathBuf>,
            tls_key_file: Option<PathBuf>,
            tls_server_name: Option<String>,
            $($field: $type,)*
        }

        impl $name {
            /// A flag's URL replaces that of a lone table, and stands in for none or several.
            pub fn overridden(tables: &[$name], flag: Option<&str>) -> Vec<$name> {
                match (flag.filter(|url| !url.is_empty()), tables) {
                    (None, _) => tables.to_vec(),
                    (Some(url), [table]) => vec![$name { url: url.into(), ..table.clone() }],
                    (Some(url), _) => vec![$name { url: url.into(), ..$name::default() }],
                }
            }

            pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
                let $name { token_file, tls_ca_file, tls_cert_file, tls_key_file, .. } = self;
                [token_file, tls_ca_file, tls_cert_file, tls_key_file].into_iter().flatten()
            }

            fn server(&self) -> anyhow::Result<Server> {
                Ok(Server {
                    scheduler: self.scheduler.clone(),
                    urls: vec![parse_url(&self.url)?],
                    token_file: self.token_file.clone(),
                    ca_file: self.tls_ca_file.clone(),
                    cert_file: self.tls_cert_file.clone(),
                    key_file: self.tls_key_file.clone(),
                    server_name: self.tls_server_name.clone(),
                })
            }
        }
    };
}

table!(NomadTable { region: Option<String> });
table!(YarnTable { standby_urls: Vec<String>, interval: Option<Interval> });

pub struct Nomad {
    pub server: Server,
    pub region: Option<String>,
}

pub struct Yarn {
    pub server: Server,
    pub interval: Duration,
}

impl NomadTable {
    /// What the table leaves out comes from the variables of Nomad's own command line.
    pub fn settings(self) -> anyhow::Result<Nomad> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        let mut server = self.server()?;
        server.ca_file = server.ca_file.or(path("NOMAD_CACERT")).or(path("NOMAD_CAPATH"));
        server.server_name = server.server_name.or(variable("NOMAD_TLS_SERVER_NAME"));
        if server.cert_file.is_none() && server.key_file.is_none() {
            server.cert_file = path("NOMAD_CLIENT_CERT");
            server.key_file = path("NOMAD_CLIENT_KEY");
        }
        Ok(Nomad { server: server.checked()?, region: self.region.or(variable("NOMAD_REGION")) })
    }
}

impl YarnTable {
    pub fn settings(self, interval_flag: Option<Interval>) -> anyhow::Result<Yarn> {
        let mut server = self.server()?;
        for url in &self.standby_urls {
            server.urls.push(parse_url(url).context("standby-urls")?);
        }
        let interval = interval_flag.or(self.interval).map_or(Duration::from_secs(15), |it| it.0);
        ensure!(!interval.is_zero(), "the interval must be more than 0");
        Ok(Yarn { server: server.checked()?, interval })
    }
}

impl Server {
    /// The scheme, host and port of the URL whose turn it is, which hold no secret.
    pub fn address(&self, turn: usize) -> String {
        self.urls[turn % self.urls.len()].origin().ascii_serialization()
    }

    fn checked(self) -> anyhow::Result<Server> {
        ensure!(
            self.cert_file.is_some() == self.key_file.is_some(),
            "a client certificate and its key must be given together"
        );
        ensure!(
            self.server_name.is_none() || self.urls.len() == 1,
            "tls-server-name cannot be used with standby-urls"
        );
        Ok(self)
    }
}

/// Its errors never repeat the text.
fn parse_url(text: &str) -> anyhow::Result<Url> {
    const WANTED: &str = "the URL must look like http://HOST:PORT or https://HOST:PORT";
    ensure!(!text.is_empty(), "the url is missing");
    let url = Url::parse(text).context(WANTED)?;
    ensure!(matches!(url.scheme(), "http" | "https"), WANTED);
    // Part of such a password would be taken for the host, which is logged.
    ensure!(
        !url.path().contains('@')
            && url.fragment().is_none()
            && !url.query().is_some_and(|query| query.contains('@')),
        "in the URL, write @ / ? and # of a name or a password as %40 %2F %3F and %23"
    );
    Ok(url)
}
