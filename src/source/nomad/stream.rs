//! The connection to `/v1/event/stream`, cut into frames.

use std::time::Duration;

use anyhow::{Context, bail};
use bytes::Bytes;
use reqwest::Response;
use tokio::task::block_in_place;

use super::frame::Frame;
use crate::source::Sink;
use crate::source::client::{self, MAX_BYTES};

/// Nomad greets an accepted reader at once. To a refused one it says 200, and then nothing.
const GREETING_WITHIN: Duration = Duration::from_secs(5);

pub struct Stream {
    response: Response,
    greeting: Option<Bytes>,
    /// The start of the next line, or `None` while one that is too long is being skipped.
    line: Option<Vec<u8>>,
}

impl Stream {
    pub async fn accept(mut response: Response) -> anyhow::Result<Stream> {
        match tokio::time::timeout(GREETING_WITHIN, client::chunk(&mut response)).await {
            Ok(Ok(Some(greeting))) if greeting.starts_with(b"{") => {
                Ok(Stream { response, greeting: Some(greeting), line: Some(Vec::new()) })
            }
            Ok(Ok(Some(_))) => bail!("the reply is not Nomad's event stream"),
            _ => bail!(
                "Nomad sent an empty reply, which is how it refuses a token; \
                 the token needs read-job in namespace \"*\""
            ),
        }
    }

    /// The frames that the next piece completes. It has no end that is not an error.
    pub async fn frames(&mut self, sink: &Sink) -> anyhow::Result<Vec<Frame>> {
        let piece = match self.greeting.take() {
            Some(greeting) => greeting,
            None => client::chunk(&mut self.response).await?.context(
                "Nomad ended the stream, as it does when it stops or the token is revoked",
            )?,
        };
        let mut frames = Vec::new();
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            match &mut self.line {
                Some(line) if line.len() + part.len() <= MAX_BYTES => line.extend_from_slice(part),
                too_long => *too_long = None,
            }
            if part.ends_with(b"\n") {
                match self.line.replace(Vec::new()) {
                    Some(line) => frames.extend(block_in_place(|| Frame::parse(&line, sink))),
                    None => sink.drop_document(format!("a frame is over {} MiB", MAX_BYTES >> 20)),
                }
            }
        }
        Ok(frames)
    }
}
