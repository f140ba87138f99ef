//! `POST /v1/logs`: OpenTelemetry's log records over HTTP, with that protocol's replies.

mod envelope;
mod messages;
mod records;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};

use super::access::MayPost;
use super::{App, Reason, Refusal, body, events};
use crate::event::{Admission, Batch};
use crate::ingest::Submission;
use crate::state::DedupScope;
use envelope::Encoding;
use messages::{ExportLogsPartialSuccess, ExportLogsServiceResponse, Status};
use records::Events;

pub(super) async fn post(
    may_post: Result<MayPost, Refusal>,
    State(app): State<App>,
    request: Request,
) -> Response {
    let encoding = encoding(request.headers());
    let reply_in = encoding.as_ref().map_or(Encoding::Json, |encoding| *encoding);
    let content_type = [(header::CONTENT_TYPE, <&str>::from(reply_in))];
    let reply = async { take(&app, may_post?, encoding?, request).await }.await;
    match reply.inspect_err(|refusal| events::note_refusal(&app.otlp_health, refusal)) {
        Ok(reply) => (content_type, reply_in.encode(&reply)).into_response(),
        Err(Refusal { reason, message }) => {
            // OTLP's clients send again after a 503, but drop what got a 408.
            let reason = if reason == Reason::TooSlow { Reason::Overloaded } else { reason };
            reason.respond((content_type, reply_in.encode(&Status { message })))
        }
    }
}

fn encoding(headers: &HeaderMap) -> Result<Encoding, Refusal> {
    let given = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    given.and_then(|given| given.split(';').next()?.trim().parse().ok()).ok_or_else(|| {
        Reason::UnknownEncoding
            .because("Content-Type must be application/x-protobuf or application/json")
    })
}

async fn take(
    app: &App,
    MayPost { scheduler }: MayPost,
    encoding: Encoding,
    request: Request,
) -> Result<ExportLogsServiceResponse, Refusal> {
    let (head, body) = request.into_parts();
    let mut batch = app.ingest.batch(Admission { scheduler, period: None });
    let decoded = body::decode(app, &head.headers, body, move |request, reservation| {
        let mut records = records::read(request, encoding, reservation)?;
        let json = std::mem::take(&mut records.json);
        if !json.is_empty() {
            events::decode(&json, request.len() + json.len(), &mut batch, reservation)?;
        }
        batch.rejected += records.unreadable;
        Ok((batch, records))
    });
    let ((batch, records), mut reservation) = decoded.await?;
    drop(head);
    reservation.shrink_to(batch.bytes());

    let (skipped, rejected) = (records.skipped, batch.rejected);
    events::note_invalid(&app.otlp_health, &batch.errors);
    let error_message = complaints(records, &batch);
    let submission = Submission::new(batch, app.otlp_health.clone(), DedupScope::PostedIds);
    app.ingest.submit(Submission { reservation: Some(reservation), ..submission }).await?;
    app.readers.telemetry.skipped_log_records.inc_by(skipped);
    // With no record rejected, a partial success is the protocol's way to give a warning.
    let partial_success = (!error_message.is_empty()).then_some(ExportLogsPartialSuccess {
        rejected_log_records: rejected as i64,
        error_message,
    });
    Ok(ExportLogsServiceResponse { partial_success })
}

/// Why the first few records were rejected, and which fields meant nothing.
fn complaints(records: Events, batch: &Batch) -> String {
    let invalid = batch.errors.iter().filter_map(|error| {
        Some((*records.positions.get(error.index as usize)?, error.message.clone()))
    });
    let rejected = records.first_unreadable.clone().into_iter().chain(invalid).take(3);
    let mut complaints: Vec<_> = rejected.map(|(at, why)| format!("record {at}: {why}")).collect();
    if !batch.ignored_fields.is_empty() {
        complaints.push(format!("ignored fields: {}", batch.ignored_fields.join(", ")));
    }
    complaints.join(". ")
}
