//! Posts one batch until it gets an answer, under a key that makes it count once.

use anyhow::anyhow;
use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use xxhash_rust::xxh3::xxh3_128;

use crate::client::{self, Client, Failure};
use crate::http::Reply;

const MAX_REPLY_BYTES: usize = 16 << 20;

pub(super) enum Answer {
    /// Each event was counted or rejected.
    Judged(Reply),
    /// Nothing was counted, because of the body's size or of something in it.
    BadBody(String),
}

/// What a batch's `Idempotency-Key` is made from.
#[derive(Clone, Copy)]
pub(super) enum Key {
    /// No other batch has the key, so only this batch's own retries are known as repeats.
    Unique,
    /// The same body has the same key in every run.
    Content,
}

pub(super) struct Poster {
    pub client: Client,
    /// Keeps this run's unique keys apart from any other run's.
    run: u128,
    batches: u64,
    doubt: Doubt,
}

/// Whether the latest batch may have been counted without our hearing of it.
#[derive(Clone, Copy, Default)]
struct Doubt {
    now: bool,
    before_last_try: bool,
}

impl Poster {
    pub fn new(client: Client) -> anyhow::Result<Poster> {
        // Not from fastrand, which seeds itself from a clock that two runs can share.
        let mut run = [0; 16];
        let random = rustls::crypto::aws_lc_rs::default_provider().secure_random;
        random.fill(&mut run).map_err(|_| anyhow!("the system gives no random numbers"))?;
        Ok(Poster { client, run: u128::from_le_bytes(run), batches: 0, doubt: Doubt::default() })
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubt.now
    }

    /// Whether the latest batch had a try that got no answer, and so may have counted it.
    pub fn lost_an_answer(&self) -> bool {
        self.doubt.before_last_try
    }

    /// Every try carries the same key. `warn` is told of the first retry.
    pub async fn post(
        &mut self,
        body: Bytes,
        key: Key,
        warn: impl FnOnce(&str),
    ) -> anyhow::Result<Answer> {
        self.batches += 1;
        let key = match key {
            Key::Unique => format!("{:032x}-{}", self.run, self.batches),
            Key::Content => format!("{:032x}", xxh3_128(&body)),
        };
        let Poster { client, doubt, .. } = self;
        client.retry(async || try_once(client, doubt, &key, body.clone()).await, warn).await
    }
}

async fn try_once(
    client: &Client,
    doubt: &mut Doubt,
    key: &str,
    body: Bytes,
) -> Result<Answer, Failure> {
    let request = client.request(Method::POST).timeout(client.timeout).body(body);
    let request = request.header(CONTENT_TYPE, "application/json").header("Idempotency-Key", key);
    // Doubt from an earlier try lasts until the exporter itself judges the batch.
    let was_in_doubt = doubt.now;
    // It is set before sending, since Ctrl-C can drop this future while it waits.
    *doubt = Doubt { now: true, before_last_try: was_in_doubt };
    let exchange = async { client::receive(request.send().await?, MAX_REPLY_BYTES).await };
    let received = exchange.await.map_err(|error| {
        doubt.now = was_in_doubt || client::may_have_arrived(&error);
        client.no_reply(error)
    })?;
    let reply = serde_json::from_slice::<Reply>(&received.body).ok();
    // A proxy's own error says nothing of what the exporter behind it did.
    let may_be_proxy_error = received.status.is_server_error() && reply.is_none();
    doubt.now = was_in_doubt || may_be_proxy_error;
    match (received.status, reply) {
        (StatusCode::OK | StatusCode::BAD_REQUEST, Some(mut reply)) => {
            doubt.now = false;
            Ok(reply.error.take().map_or(Answer::Judged(reply), Answer::BadBody))
        }
        (status @ StatusCode::PAYLOAD_TOO_LARGE, reply) if !was_in_doubt => {
            let why = reply.and_then(|reply| reply.error).unwrap_or(status.to_string());
            Ok(Answer::BadBody(format!("the event is too large: {why}")))
        }
        _ => Err(client.refusal(&received)),
    }
}
