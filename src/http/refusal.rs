//! A request that is refused as a whole: its status, its words and its count.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::ingest::{NotCounted, Shortage};

macro_rules! reasons {
    ($($reason:ident $name:literal $status:ident,)*) => {
        /// The `reason` of `sched_exporter_refused_requests_total`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Reason { $($reason,)* }

        impl Reason {
            pub const ALL: &[Reason] = &[$(Reason::$reason,)*];

            pub fn name(self) -> &'static str {
                match self { $(Reason::$reason => $name,)* }
            }

            fn status(self) -> StatusCode {
                match self { $(Reason::$reason => StatusCode::$status,)* }
            }
        }
    };
}

reasons! {
    BadBody "bad_body" BAD_REQUEST,
    BadParameter "bad_parameter" BAD_REQUEST,
    BadToken "bad_token" UNAUTHORIZED,
    Forbidden "forbidden" FORBIDDEN,
    NotFound "not_found" NOT_FOUND,
    WrongMethod "wrong_method" METHOD_NOT_ALLOWED,
    TooSlow "too_slow" REQUEST_TIMEOUT,
    TooLarge "too_large" PAYLOAD_TOO_LARGE,
    UnknownEncoding "unknown_encoding" UNSUPPORTED_MEDIA_TYPE,
    KeyReused "key_reused" UNPROCESSABLE_ENTITY,
    Overloaded "overloaded" SERVICE_UNAVAILABLE,
    StoreFailed "store_failed" SERVICE_UNAVAILABLE,
}

#[derive(Debug)]
pub(super) struct Refusal {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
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
            NotCounted::StoreFailed(_) | NotCounted::UnreadableState(_) => Reason::StoreFailed,
            NotCounted::Stopping => Reason::Overloaded,
        };
        reason.because(error)
    }
}
