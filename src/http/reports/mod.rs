//! The routes that operators read: the reports, the API's description and the web page.

mod api;
mod openapi;
mod page;
mod parameters;
mod turn;

use axum::Router;
use axum::http::{HeaderValue, Uri, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;

use super::{App, Refusal};

/// No script can run and nothing can be fetched from elsewhere, whatever a name may hold.
const CONTENT_POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; \
                              form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/api/v1/overview", get(api::overview))
        .route("/api/v1/statement", get(api::statement))
        .route("/api/v1/losses", get(api::losses))
        .route("/api/v1/jobs", get(api::jobs))
        .route("/api/v1/job", get(api::job))
        .route("/api/v1/preemptions", get(api::preemptions))
        .route("/api/v1/openapi.json", get(api::openapi))
        .merge(page::routes())
        .route_layer(map_response(add_headers))
}

/// For a browser that asks for an address that has no route.
pub(super) async fn no_such_page(app: &App, refusal: Refusal, uri: &Uri) -> Response {
    add_headers(page::refuse(app, refusal, uri)).await
}

async fn add_headers(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
