//! A request that is refused as a whole: its status, its words and its count.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::ingest::{NotCounted, Shortage};

/// The `reason` of `sched_exporter_refused_requests_total`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Reason {
    BadBody,
    BadParameter,
    BadToken,
    Forbidden,
    NotFound,
    WrongMethod,
    TooSlow,
    CutShort,
    TooLarge,
    UnknownEncoding,
    KeyReused,
    Overloaded,
    StoreFailed,
}

#[derive(Debug)]
pub(super) struct Refusal {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn name(self) -> &'static str {
        self.into()
    }

    fn status(self) -> StatusCode {
        match self {
            Reason::BadBody | Reason::BadParameter | Reason::CutShort => StatusCode::BAD_REQUEST,
            Reason::BadToken => StatusCode::UNAUTHORIZED,
            Reason::Forbidden => StatusCode::FORBIDDEN,
            Reason::NotFound => StatusCode::NOT_FOUND,
            Reason::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Reason::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Reason::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Reason::UnknownEncoding => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Reason::KeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Reason::Overloaded | Reason::StoreFailed => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub fn because(self, message: impl ToString) -> Refusal {
        Refusal { reason: self, message: message.to_string() }
    }

    /// The response carries its reason, which the server counts.
    pub fn respond(self, body: impl IntoResponse) -> Response {
        let mut response = (self.status(), body).into_response();
        let advice = match self.status() {
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, "Basic realm=\"sched-exporter\""))
            }
            _ => None,
        };
        response
            .headers_mut()
            .extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response.extensions_mut().insert(self);
        response
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        self.reason.respond(Json(json!({ "error": self.message })))
    }
}

impl From<Shortage> for Refusal {
    fn from(shortage: Shortage) -> Refusal {
        match shortage {
            Shortage::Busy => Reason::Overloaded
                .because("too much is being posted at once; nothing was counted, so send it again"),
            Shortage::TooLarge => Reason::TooLarge.because(
                "the body lists more than one request has memory for; send it in smaller parts",
            ),
        }
    }
}

impl From<NotCounted> for Refusal {
    fn from(error: NotCounted) -> Refusal {
        let reason = match error {
            NotCounted::KeyReused => Reason::KeyReused,
            NotCounted::StoreFailed(_)
            | NotCounted::HistoryFailed(_)
            | NotCounted::UnreadableState(_) => Reason::StoreFailed,
            NotCounted::Stopping => Reason::Overloaded,
        };
        reason.because(error)
    }
}
