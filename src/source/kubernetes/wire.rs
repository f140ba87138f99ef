//! The bodies of answers, whole or line by line, within bounds.

use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use kube::client::Body;

use super::api::describe;

/// Room for a page of the largest objects that etcd takes.
const MAX_BODY_BYTES: usize = 512 << 20;
pub const MAX_LINE_BYTES: usize = 16 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

async fn next_chunk(body: &mut Body) -> anyhow::Result<Option<Bytes>> {
    let frame = body.frame().await.transpose().map_err(describe)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into())
}

pub async fn whole(mut body: Body) -> anyhow::Result<String> {
    let read = async {
        let mut bytes = Vec::new();
        while let Some(chunk) = next_chunk(&mut body).await? {
            bytes.extend_from_slice(&chunk);
            ensure!(
                bytes.len() <= MAX_BODY_BYTES,
                "an answer is over {} MiB",
                MAX_BODY_BYTES >> 20
            );
        }
        Ok(text(bytes))
    };
    tokio::time::timeout(BODY_TIMEOUT, read).await.ok().context("an answer has stalled")?
}

pub enum Line {
    Text(String),
    TooLong,
    End,
}

pub struct Lines {
    body: Body,
    buffer: BytesMut,
    /// This much of the buffer holds no newline.
    searched: usize,
    is_too_long: bool,
}

impl Lines {
    pub fn new(body: Body) -> Lines {
        Lines { body, buffer: BytesMut::new(), searched: 0, is_too_long: false }
    }

    /// Loses nothing if it is cancelled. A last line with no newline was cut off, and is left out.
    pub async fn next(&mut self) -> anyhow::Result<Line> {
        loop {
            if let Some(at) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
                let line = self.buffer.split_to(std::mem::take(&mut self.searched) + at + 1);
                return Ok(match std::mem::take(&mut self.is_too_long) {
                    true => Line::TooLong,
                    false => Line::Text(text(line.into())),
                });
            }
            if self.buffer.len() > MAX_LINE_BYTES {
                (self.buffer, self.is_too_long) = (BytesMut::new(), true);
            }
            self.searched = self.buffer.len();
            match next_chunk(&mut self.body).await? {
                Some(chunk) => self.buffer.extend_from_slice(&chunk),
                None => return Ok(Line::End),
            }
        }
    }
}
