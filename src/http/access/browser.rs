//! Keeps other sites' pages from using an operator's browser to reach the exporter.
//!
//! Such a page can post to any address. It can also point its own name at 127.0.0.1 (DNS
//! rebinding), and the browser then lets it read the replies.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

/// No one can register a name under these in the public DNS.
const PRIVATE_DOMAINS: [&str; 3] = ["localhost", "internal", "local"];

fn is_address(host: &str) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

/// The request's `Host`, if it is a name that another site could own.
pub(super) fn foreign_host(headers: &HeaderMap, allowed: &[String]) -> Option<String> {
    let given = String::from_utf8_lossy(headers.get(header::HOST)?.as_bytes()).to_lowercase();
    let authority = given.parse::<Authority>();
    let host = authority.as_ref().map_or(&*given, Authority::host).trim_end_matches('.');
    let is_ours = is_address(host)
        || host.rsplit_once('.').is_none_or(|(_, domain)| PRIVATE_DOMAINS.contains(&domain))
        || allowed.iter().any(|name| name.trim_end_matches('.').eq_ignore_ascii_case(host));
    (!is_ours).then(|| host.to_owned())
}

/// Browsers send `Origin` with every post. A page is ours only if it came from this very host, and
/// only an address or `localhost` proves that: any other name can be made to resolve to us.
pub(super) fn is_post_for_foreign_page(headers: &HeaderMap) -> bool {
    let Some(origin) = headers.get(header::ORIGIN) else {
        return headers
            .get("sec-fetch-site")
            .is_some_and(|site| site == "cross-site" || site == "same-site");
    };
    let page = origin
        .to_str()
        .ok()
        .and_then(|origin| origin.split_once("://")?.1.parse::<Authority>().ok());
    !page.is_some_and(|page| {
        let is_fixed = page.host() == "localhost" || is_address(page.host());
        is_fixed && headers.get(header::HOST).is_some_and(|host| host == page.as_str())
    })
}
