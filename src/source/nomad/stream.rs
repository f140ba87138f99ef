//! The connection to `/v1/event/stream`, cut into frames.

use std::time::Duration;

use anyhow::{Context, bail};
use tokio::task::block_in_place;

use super::frame::Frame;
use crate::source::Sink;
use crate::source::body::Lines;
use crate::source::client::{self, MAX_BYTES};

/// Nomad greets an accepted reader at once. To a refused one it says 200, and then nothing.
const GREETING_WITHIN: Duration = Duration::from_secs(5);

pub struct Stream(Lines);

impl Stream {
    pub async fn accept(response: reqwest::Response) -> anyhow::Result<Stream> {
        let mut lines = Lines::new(client::body(response), MAX_BYTES);
        match tokio::time::timeout(GREETING_WITHIN, lines.peek()).await {
            Ok(Ok(Some(b'{'))) => Ok(Stream(lines)),
            Ok(Ok(Some(_))) => bail!("the reply is not Nomad's event stream"),
            _ => bail!(
                "Nomad sent an empty reply, which is how it refuses a token; \
                 the token needs read-job in namespace \"*\""
            ),
        }
    }

    /// Waits for a line, and reads all that came with it. It has no end that is not an error.
    pub async fn frames(&mut self, sink: &Sink) -> anyhow::Result<Vec<Frame>> {
        let first = (self.0.next().await?)
            .context("Nomad ended the stream, as it does when it stops or the token is revoked")?;
        let lines = std::iter::successors(Some(first), |_| self.0.next_at_hand());
        let lines = lines.filter_map(|line| line.map_err(|why| sink.drop_document(why)).ok());
        Ok(block_in_place(|| lines.filter_map(|line| Frame::parse(&line, sink)).collect()))
    }
}
