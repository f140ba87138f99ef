//! The `[[token]]` tables of the file: ingest tokens that open only part of the exporter.

use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::ensure;
use ipnet::IpNet;
use serde::{Deserialize, Deserializer};

use super::values::like_a_flag;
use crate::event::MAX_NAME_BYTES;

/// A key that is left out sets no limit.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScopedToken {
    pub file: PathBuf,
    pub routes: Option<Vec<PostRoute>>,
    pub scheduler: Option<String>,
    pub from: Option<Vec<AddressRange>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PostRoute {
    Events,
    Import,
    Otlp,
    Slurm,
    Aurora,
}

impl ScopedToken {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        let file = self.file.display();
        for (key, length) in [
            ("routes", self.routes.as_ref().map(Vec::len)),
            ("scheduler", self.scheduler.as_ref().map(String::len)),
            ("from", self.from.as_ref().map(Vec::len)),
        ] {
            ensure!(
                length != Some(0),
                "the token {file} has an empty `{key}`; leave it out to allow any"
            );
        }
        ensure!(
            self.scheduler.as_ref().is_none_or(|name| name.len() <= MAX_NAME_BYTES),
            "the token {file} has a `scheduler` of over {MAX_NAME_BYTES} bytes"
        );
        Ok(())
    }
}

/// One address, or a range in CIDR notation.
#[derive(Clone, Copy, Debug)]
pub struct AddressRange(IpNet);

impl AddressRange {
    /// A socket that listens on IPv6 shows an IPv4 client as `::ffff:a.b.c.d`. Both forms match.
    pub fn contains(self, address: IpAddr) -> bool {
        self.0.contains(&address) || self.0.contains(&address.to_canonical())
    }
}

impl FromStr for AddressRange {
    type Err = String;

    fn from_str(text: &str) -> Result<AddressRange, String> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(AddressRange).map_err(|_| {
            format!("`{text}` is not an address or a range, such as 10.0.0.5 or 10.0.0.0/24")
        })
    }
}

impl<'de> Deserialize<'de> for AddressRange {
    fn deserialize<D: Deserializer<'de>>(toml: D) -> Result<Self, D::Error> {
        like_a_flag(toml)
    }
}
