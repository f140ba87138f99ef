//! `POST /api/v1/events`, and `POST /api/v1/import`, which takes the same bodies.

use std::mem::take;

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::{MayPost, Peer};
use super::{App, Reason, Refusal, body};
use crate::event::{self, Admission, Batch, DecodeError, Rejection};
use crate::health::SourceHealth;
use crate::history::Filed;
use crate::ingest::{self, Receipt, Reservation, Submission};
use crate::state::DedupScope;
use crate::{background, key};

pub(super) const PATH: &str = "/api/v1/events";
static IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// What became of a post. The numbers count objects, whatever their `count`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    /// Events that were counted and stored.
    pub accepted: u64,
    /// Events that were counted before, by their `id` or the request's `Idempotency-Key`.
    pub duplicates: u64,
    /// In an import, valid events of types that the history does not keep. Left out if there are none.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub skipped: u64,
    /// Invalid events.
    pub rejected: u64,
    /// Why, for the first 20 invalid events, or 10,000 in an import.
    pub errors: Vec<Rejection>,
    /// The first 20 fields that meant nothing where they stood.
    pub ignored_fields: Vec<String>,
    /// Why the request was refused as a whole, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// As axum's `Json` would, in fewer steps, since this is part of the cost of each single event.
impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let mut response = Response::new(serde_json::to_vec(&self).unwrap_or_default().into());
        let json = HeaderValue::from_static("application/json");
        response.headers_mut().insert(header::CONTENT_TYPE, json);
        response
    }
}

impl From<Receipt> for Reply {
    fn from(Receipt { accepted, duplicates, rejected, errors, .. }: Receipt) -> Reply {
        Reply { accepted, duplicates, rejected, errors, ..Reply::default() }
    }
}

pub(super) async fn post(app: &App, peer: Peer, request: Request<Incoming>) -> Response {
    respond(app, count(app, peer, request).await)
}

pub(super) async fn import(
    may_post: Result<MayPost, Refusal>,
    State(app): State<App>,
    request: Request,
) -> Response {
    respond(&app, async { file(&app, may_post?, request).await }.await)
}

fn respond(app: &App, result: Result<Reply, Refusal>) -> Response {
    match &result {
        Ok(reply) => note_invalid(&app.api_health, &reply.errors),
        Err(refusal) => note_refusal(&app.api_health, refusal),
    }
    match result {
        Ok(reply)
            if reply.rejected > 0 && reply.accepted + reply.duplicates + reply.skipped == 0 =>
        {
            Reason::BadBody.respond(reply)
        }
        Ok(reply) => reply.into_response(),
        Err(Refusal { reason, message }) => {
            reason.respond(Reply { error: Some(message), ..Reply::default() })
        }
    }
}

/// Tells the web page, since a sender may show nobody the reply.
pub(super) fn note_refusal(source: &SourceHealth, Refusal { reason, message }: &Refusal) {
    let message = if *reason == Reason::BadBody { unquoted(message) } else { message.clone() };
    source.note_error(format_args!("a post is refused: {message}"));
}

pub(super) fn note_invalid(source: &SourceHealth, errors: &[Rejection]) {
    if let Some(first) = errors.first() {
        source.note_error(format_args!("an event is invalid: {}", unquoted(&first.message)));
    }
}

/// Leaves out what a message quotes of a body, which only its sender should see. A quotation may
/// be cut off, so nothing after its start is kept but the advice that ends the message.
fn unquoted(message: &str) -> String {
    const ADVICE: &str = "; it must be";
    let Some((before, rest)) = message.split_once(['"', '`']) else { return message.to_owned() };
    format!("{before}…{}", rest.rfind(ADVICE).map_or("", |start| &rest[start..]))
}

async fn count(app: &App, peer: Peer, request: Request<Incoming>) -> Result<Reply, Refusal> {
    let (head, body) = request.into_parts();
    let MayPost { scheduler } = MayPost::check(app, &head, Some(&peer))?;
    let key = head.headers.get(&IDEMPOTENCY_KEY).filter(|key| !key.is_empty());
    // The same body means other events under a token for another scheduler.
    let key =
        key.map(|key| key::join(scheduler.iter().map(String::as_bytes).chain([key.as_bytes()])));
    let mut batch = app.ingest.batch(Admission { scheduler, period: None });
    let decoded = body::decode(app, &head.headers, body, move |json, reservation| {
        decode(json, json.len(), &mut batch, reservation)?;
        Ok((batch, key.map(|key| ingest::idempotency_fingerprint(&key, json))))
    });
    let ((mut batch, idempotency_key), mut reservation) = decoded.await?;
    // The headers point into the connection's buffer, which can be reused once they are gone.
    drop(head);
    reservation.shrink_to(batch.bytes());

    let ignored_fields = take(&mut batch.ignored_fields);
    let submission = Submission::new(batch, app.api_health.clone(), DedupScope::PostedIds);
    let submission = Submission { idempotency_key, reservation: Some(reservation), ..submission };
    Ok(Reply { ignored_fields, ..app.ingest.submit(submission).await?.into() })
}

/// The history knows an event again by its id or its content, so it needs no `Idempotency-Key`.
async fn file(
    app: &App,
    MayPost { scheduler }: MayPost,
    request: Request,
) -> Result<Reply, Refusal> {
    let (head, body) = request.into_parts();
    let period = Some((app.readers.history.oldest(), app.readers.clock.now().wall));
    let mut batch = app.ingest.batch(Admission { scheduler, period });
    let decoded = body::decode(app, &head.headers, body, move |json, reservation| {
        decode(json, json.len(), &mut batch, reservation).map(|()| batch)
    });
    let (mut batch, reservation) = decoded.await?;
    let (valid, rejected) = (batch.events().len() as u64, batch.rejected);
    let (errors, ignored_fields) = (take(&mut batch.errors), take(&mut batch.ignored_fields));
    let Filed { accepted, duplicates, too_old } =
        app.ingest.import(batch, Some(reservation)).await?;
    // These passed the retention while the request was under way.
    let too_old = too_old.len() as u64;
    let (skipped, rejected) = (valid - accepted - duplicates - too_old, rejected + too_old);
    Ok(Reply { accepted, duplicates, skipped, rejected, errors, ignored_fields, error: None })
}

/// The reservation must go on covering `held_bytes`, besides the batch.
pub(super) fn decode(
    json: &[u8],
    held_bytes: usize,
    batch: &mut Batch,
    reservation: &mut Reservation,
) -> Result<(), Refusal> {
    let (mut shortage, is_import) = (None, batch.is_import());
    let mut has_room = |bytes| {
        if is_import {
            background::give_way();
        }
        shortage = reservation.grow_to(held_bytes + bytes).err();
        shortage.is_none()
    };
    event::decode(json, batch, &mut has_room).map_err(|error| match (error, shortage) {
        (DecodeError::NoRoom, Some(shortage)) => shortage.into(),
        (error @ DecodeError::TooMuch(_), _) => Reason::TooLarge.because(error),
        (error, _) => Reason::BadBody.because(error),
    })
}
