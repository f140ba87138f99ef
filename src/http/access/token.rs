//! The token that a request offers, and what an ingest token allows.

use std::net::IpAddr;

use axum::http::{HeaderMap, HeaderValue};
use headers::authorization::{Basic, Credentials};
use headers::{Authorization, HeaderMapExt};

use crate::config::{PostRoute, ScopedToken, Secret};

pub(super) struct IngestToken {
    pub secret: Secret,
    /// The main ingest token has none.
    pub scope: Option<ScopedToken>,
}

impl IngestToken {
    /// Says why, if the token is not for this post. `sender` is `None` behind a proxy.
    pub fn check(&self, path: &str, sender: Option<IpAddr>) -> Result<(), String> {
        let Some(ScopedToken { routes, from, .. }) = &self.scope else { return Ok(()) };
        if let Some(routes) = routes
            && !route_of(path).is_some_and(|route| routes.contains(&route))
        {
            let names: Vec<_> = routes.iter().map(PostRoute::to_string).collect();
            return Err(format!("this token is only for these routes: {}", names.join(", ")));
        }
        match (from, sender) {
            (Some(_), None) => {
                Err("this token is only for certain addresses, and a proxy hides the sender's"
                    .into())
            }
            (Some(ranges), Some(sender)) if !ranges.iter().any(|range| range.contains(sender)) => {
                Err(format!("this token is not for posts from {}", sender.to_canonical()))
            }
            _ => Ok(()),
        }
    }
}

fn route_of(path: &str) -> Option<PostRoute> {
    match path {
        "/v1/logs" => Some(PostRoute::Otlp),
        _ => path.strip_prefix("/api/v1/")?.split('/').next()?.parse().ok(),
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

pub(super) fn offered(headers: &HeaderMap) -> Option<Vec<u8>> {
    match headers.typed_get() {
        Some(Authorization(Bearer(value))) => {
            Some(value.as_bytes()[Bearer::SCHEME.len()..].trim_ascii().into())
        }
        None => Some(headers.typed_get::<Authorization<Basic>>()?.password().into()),
    }
}
