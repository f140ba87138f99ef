//! The exporter's address as its reader sees it, for the commands that an empty page suggests.
//!
//! A proxy need not say what path it adds. So the empty page loads itself once more, and the
//! browser then names the page's real address in `Referer`.

use axum::http::{HeaderMap, Uri};

/// The parameter of that second request.
pub const MARK: &str = "here";

pub struct Address {
    /// With no slash at its end.
    pub url: String,
    /// Whether the browser has been asked for it already.
    pub is_settled: bool,
}

impl Address {
    pub fn of(scheme: &str, uri: &Uri, headers: &HeaderMap) -> Address {
        // A chain of proxies lists the outermost first.
        let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.split(',').next()?.trim());
        let host = header("x-forwarded-host").or(header("host")).unwrap_or_default();
        let is_settled = uri.query().is_some_and(|query| query == MARK);

        // Another site could link here too, and must not get its own address into the commands.
        let is_own = |page: &Uri| {
            header("sec-fetch-site") == Some("same-origin")
                || page.host() == host.parse::<Uri>().ok().as_ref().and_then(Uri::host)
        };
        let page = header("referer").filter(|_| is_settled).and_then(|it| it.parse::<Uri>().ok());
        let url = page.filter(is_own).and_then(|page| {
            let folder = page.path().rsplit_once('/')?.0;
            Some(format!("{}://{}{folder}", page.scheme_str()?, page.authority()?))
        });
        let url = url.unwrap_or_else(|| {
            let prefix = header("x-forwarded-prefix").unwrap_or_default().trim_end_matches('/');
            format!("{}://{host}{prefix}", header("x-forwarded-proto").unwrap_or(scheme))
        });

        // People paste it, so it may hold nothing that a shell would act on.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]/%~".contains(&byte);
        match !host.is_empty() && url.bytes().all(is_plain) {
            true => Address { url, is_settled },
            false => Address { url: format!("{scheme}://HOST:PORT"), is_settled },
        }
    }
}
