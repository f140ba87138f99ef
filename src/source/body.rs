//! The body of a scheduler's reply, whole or line by line, within bounds.

use anyhow::ensure;
use bytes::{Bytes, BytesMut};
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use tokio_util::codec::{Decoder, LinesCodec, LinesCodecError};

use super::Unreadable;

/// Its errors quote no document and no credential.
pub type Body = BoxStream<'static, anyhow::Result<Bytes>>;

pub async fn text(mut body: Body, max_bytes: usize) -> anyhow::Result<String> {
    let mut text = Vec::new();
    while let Some(chunk) = body.try_next().await? {
        ensure!(text.len() + chunk.len() <= max_bytes, "a reply is over {} MiB", max_bytes >> 20);
        text.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8(text).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into()))
}

/// A last line with no newline was cut off, and is left out. No method loses anything if it is
/// cancelled.
pub struct Lines {
    body: Body,
    buffer: BytesMut,
    codec: LinesCodec,
}

impl Lines {
    pub fn new(body: Body, max_bytes: usize) -> Lines {
        Lines { body, buffer: BytesMut::new(), codec: LinesCodec::new_with_max_length(max_bytes) }
    }

    /// `None` at the end of the body.
    pub async fn next(&mut self) -> anyhow::Result<Option<Result<String, Unreadable>>> {
        loop {
            let line = self.next_at_hand();
            if line.is_some() || !self.read_more().await? {
                return Ok(line);
            }
        }
    }

    /// `None` if the next line has not arrived in full.
    pub fn next_at_hand(&mut self) -> Option<Result<String, Unreadable>> {
        let line = self.codec.decode(&mut self.buffer).map_err(|error| match error {
            LinesCodecError::MaxLineLengthExceeded => {
                Unreadable(format!("a line is over {} MiB", self.codec.max_length() >> 20))
            }
            LinesCodecError::Io(_) => Unreadable("a line is not UTF-8".into()),
        });
        line.transpose()
    }

    /// The first byte of the next line, or `None` at the end of the body.
    pub async fn peek(&mut self) -> anyhow::Result<Option<u8>> {
        while self.buffer.is_empty() && self.read_more().await? {}
        Ok(self.buffer.first().copied())
    }

    async fn read_more(&mut self) -> anyhow::Result<bool> {
        let Some(chunk) = self.body.try_next().await? else { return Ok(false) };
        self.buffer.extend_from_slice(&chunk);
        Ok(true)
    }
}
