//! Tokens, which come from a variable or a file and never from a flag.

use std::env::{self, VarError};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use subtle::ConstantTimeEq;

use crate::encoding::without_bom;

pub const INGEST_TOKEN_VARIABLE: &str = "SCHED_EXPORTER_INGEST_TOKEN";
pub const READ_TOKEN_VARIABLE: &str = "SCHED_EXPORTER_READ_TOKEN";

/// It has no `Debug` or `Display`, so it cannot reach a log by accident.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// The variable beats the file.
    pub fn load(variable: &str, file: Option<&Path>) -> anyhow::Result<Option<Secret>> {
        match env::var(variable) {
            Ok(token) => Secret::new(&token, variable).map(Some),
            Err(VarError::NotUnicode(_)) => bail!("{variable} is not UTF-8"),
            Err(VarError::NotPresent) => file.map(Secret::read).transpose(),
        }
    }

    pub fn read(file: &Path) -> anyhow::Result<Secret> {
        let origin = format!("the token file {}", file.display());
        Secret::new(
            &std::fs::read_to_string(file).with_context(|| format!("cannot read {origin}"))?,
            &origin,
        )
    }

    fn new(text: &str, origin: &str) -> anyhow::Result<Secret> {
        let token = without_bom(text).trim();
        // Taking it for "no token" would open what the operator meant to close.
        ensure!(!token.is_empty(), "{origin} is empty");
        ensure!(!token.contains(char::is_control), "{origin} must hold one token, on one line");
        Ok(Secret(token.to_owned()))
    }

    /// Takes the same time wherever the two differ.
    pub fn matches(&self, offered: &[u8]) -> bool {
        self.0.as_bytes().ct_eq(offered).into()
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}
