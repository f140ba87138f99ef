//! Reading a posted body, within the limits on its size, its pace and the shared memory.

use std::fmt::Display;
use std::io::{self, Read};
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::http::{HeaderMap, header};
use futures_util::FutureExt;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use super::{App, Reason, Refusal};
use crate::encoding::Compression;
use crate::ingest::Reservation;

pub const MAX_BODY_BYTES: usize = 64 << 20;
/// Up to this size, decoding takes less time than handing the body to another thread is worth.
const INLINE_BYTES: usize = 256 << 10;
/// A body is charged twice: once for itself, and once for its decoded events or zstd's window.
const COPIES: usize = 2;
/// In bytes a second. A body that falls a whole timeout behind this pace is refused.
const SLOWEST_PACE: f64 = 64e3;

/// Reads and inflates the body, and calls `decode` on it. The reservation covers the body by then,
/// and `decode` grows it to cover what it builds.
pub(super) async fn decode<T: Send + 'static>(
    app: &App,
    headers: &HeaderMap,
    body: impl HttpBody<Data = Bytes, Error: Display> + Unpin,
    decode: impl FnOnce(&[u8], &mut Reservation) -> Result<T, Refusal> + Send + 'static,
) -> Result<(T, Reservation), Refusal> {
    let compression = compression(headers)?;
    let mut reservation = app.budget.reservation();
    let bytes = receive(body, &mut reservation, app.timeout).await?;
    let is_light = compression == Compression::Identity && bytes.len() <= INLINE_BYTES;
    let work = move || {
        let bytes = inflate(bytes, compression, &mut reservation)?;
        Ok((decode(&bytes, &mut reservation)?, reservation))
    };
    if is_light {
        return work();
    }
    let turn = app.decoders.clone().acquire_owned().await;
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    })
    .await;
    done.map_err(|_| Reason::Overloaded.because("decoding was cut short; nothing was counted"))?
}

fn compression(headers: &HeaderMap) -> Result<Compression, Refusal> {
    let Some(name) = headers.get(header::CONTENT_ENCODING) else {
        return Ok(Compression::Identity);
    };
    name.to_str().ok().and_then(|name| name.parse().ok()).ok_or_else(|| {
        Reason::UnknownEncoding
            .because(format_args!("Content-Encoding is {name:?}; it may be gzip or zstd"))
    })
}

fn within_limit(bytes: usize, when: &str) -> Result<usize, Refusal> {
    match bytes {
        ..=MAX_BODY_BYTES => Ok(bytes),
        _ => Err(Reason::TooLarge
            .because(format_args!("the body is over 64 MiB{when}; send it in smaller parts"))),
    }
}

/// A `Vec` that grows is copied, and for a moment takes twice the memory. So a buffer that turns
/// out to be large gets room for the largest body at once.
fn stop_doubling(bytes: &mut Vec<u8>) {
    if bytes.len() > 4 << 20 {
        let _ = bytes.try_reserve_exact((MAX_BODY_BYTES + (1 << 20)).saturating_sub(bytes.len()));
    }
}

async fn receive(
    mut body: impl HttpBody<Data = Bytes, Error: Display> + Unpin,
    reservation: &mut Reservation,
    timeout: Duration,
) -> Result<Bytes, Refusal> {
    let announced = within_limit(body.size_hint().lower().try_into().unwrap_or(usize::MAX), "")?;
    let (mut bytes, mut deadline) = (Vec::new(), None);
    loop {
        // A small body is there already, and needs no timer.
        let frame = match body.frame().now_or_never() {
            Some(frame) => Ok(frame),
            None => {
                let deadline = deadline.get_or_insert_with(|| Instant::now() + timeout);
                timeout_at(*deadline, body.frame()).await
            }
        };
        let Some(frame) = frame.map_err(|_| {
            Reason::TooSlow.because("the body came too slowly; nothing was counted")
        })?
        else {
            break;
        };
        let frame = frame.map_err(|error| {
            Reason::CutShort.because(format_args!("the body was cut short: {error}"))
        })?;
        let data = frame.into_data().unwrap_or_default();
        reservation.grow_to(COPIES * within_limit(bytes.len() + data.len(), "")?)?;
        if bytes.is_empty() {
            if body.is_end_stream() {
                return Ok(data);
            }
            // Memory that is never written to costs nothing, so only what arrives is charged.
            bytes.try_reserve_exact(announced).map_err(|_| crate::ingest::Shortage::Busy)?;
        }
        bytes.extend_from_slice(&data);
        if body.is_end_stream() {
            break;
        }
        if announced == 0 {
            stop_doubling(&mut bytes);
        }
        let earned = Duration::from_secs_f64(data.len() as f64 / SLOWEST_PACE);
        deadline = deadline.map(|deadline| (deadline + earned).min(Instant::now() + timeout));
    }
    Ok(bytes.into())
}

fn inflate(
    packed: Bytes,
    compression: Compression,
    reservation: &mut Reservation,
) -> Result<Bytes, Refusal> {
    const STEP: usize = 256 << 10;
    if compression == Compression::Identity {
        return Ok(packed);
    }
    let broken = |error: io::Error| {
        Reason::BadBody.because(format_args!("the body is not valid {compression}: {error}"))
    };
    let mut reader = compression.inflate(&packed[..]).map_err(broken)?;
    reservation.shrink_to(packed.len());
    let mut bytes = Vec::with_capacity(STEP.min(16 * packed.len()));
    while reader.by_ref().take(STEP as u64).read_to_end(&mut bytes).map_err(broken)? > 0 {
        reservation
            .grow_to(packed.len() + COPIES * within_limit(bytes.len(), " once inflated")?)?;
        stop_doubling(&mut bytes);
    }
    reservation.shrink_to(COPIES * bytes.len());
    Ok(bytes.into())
}
