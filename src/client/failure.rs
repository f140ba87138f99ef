//! Why a request failed, in words for the user, and whether another try may do better.

use std::error::Error;
use std::io;
use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{HeaderMap, LOCATION, RETRY_AFTER};

use super::{Client, Received, Role};

pub enum Failure {
    Lasting(anyhow::Error),
    Passing { cause: anyhow::Error, retry_after: Duration },
}

impl Client {
    pub fn no_reply(&self, error: reqwest::Error) -> Failure {
        let is_bad_handshake = is_bad_handshake(&error);
        let root = anyhow::Error::new(error).root_cause().to_string();
        let cause = match self.role {
            Role::Ingest => anyhow!("cannot post to {}: {root}", self.url),
            Role::Read => anyhow!("cannot read {}: {root}", self.url),
        };
        match is_bad_handshake {
            true => Failure::Lasting(anyhow!("{cause}; check --url and the --tls flags")),
            false => Failure::Passing { cause, retry_after: Duration::ZERO },
        }
    }

    /// For any reply but the one that was wanted.
    pub fn refusal(&self, received: &Received) -> Failure {
        let Received { status, headers, .. } = received;
        let location = headers.get(LOCATION).and_then(|location| location.to_str().ok());
        let why = match (status.as_u16(), received.error(), location) {
            (401, ..) if self.token.is_some() => format!(": the {} token is wrong", self.role),
            (401, ..) => format!(": set {} or give --token-file", self.role.variable()),
            (200..300, ..) => ", but not as an exporter does; check --url".into(),
            (_, Some(error), _) => format!(": {error}"),
            (_, _, Some(location)) => format!(", which points to {location}; check --url"),
            _ => String::new(),
        };
        let cause = anyhow!("{} answered {status}{why}", self.url);
        match status.as_u16() {
            408 | 429 | 500 | 502..=504 => {
                Failure::Passing { cause, retry_after: retry_after(headers).unwrap_or_default() }
            }
            _ => Failure::Lasting(cause),
        }
    }
}

/// Whether the exporter may have got a request that failed in this way.
pub fn may_have_arrived(error: &reqwest::Error) -> bool {
    !error.is_connect() && !is_bad_handshake(error)
}

/// In TLS 1.3 a client hears that its certificate was refused only once it has connected.
fn is_bad_handshake(error: &reqwest::Error) -> bool {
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

/// The header holds either seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(value).ok()?;
        date.duration_since(Timestamp::now()).try_into().ok()
    })
}
