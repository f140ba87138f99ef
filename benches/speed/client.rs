//! A load generator that does as little as it can, so that one core can keep a server busy.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::server::Server;

/// Whole HTTP requests, which are sent in turn, over and over.
pub struct Requests {
    requests: Vec<Vec<u8>>,
    /// In each request.
    pub events: usize,
    /// In each request, where a 12-digit id is to be written before it is sent.
    id_offsets: Vec<Vec<usize>>,
    next_id: Cell<u64>,
}

/// Stands in a body for an id that is never the same twice.
pub const FRESH_ID: &str = "############";

impl Requests {
    pub fn new(
        path: &str,
        headers: &str,
        events: usize,
        bodies: impl Iterator<Item = Vec<u8>>,
    ) -> Requests {
        let request = |body: Vec<u8>| {
            let head = format!(
                "POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {}\r\n\r\n",
                body.len()
            );
            [head.into_bytes(), body].concat()
        };
        let requests: Vec<Vec<u8>> = bodies.map(request).collect();
        let id_offsets = requests
            .iter()
            .map(|request| memchr::memmem::find_iter(request, FRESH_ID).collect())
            .collect();
        Requests { requests, events, id_offsets, next_id: Cell::new(100_000_000_000) }
    }

    pub fn of_events(events: usize, bodies: impl Iterator<Item = String>) -> Requests {
        Requests::new("/api/v1/events", "", events, bodies.map(String::into_bytes))
    }

    pub fn count(&self) -> usize {
        self.requests.len()
    }

    fn get<'a>(&'a self, number: usize, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        let (request, offsets) =
            (&self.requests[number % self.count()], &self.id_offsets[number % self.count()]);
        if offsets.is_empty() {
            return request;
        }
        buffer.clone_from(request);
        for offset in offsets {
            let id = self.next_id.replace(self.next_id.get() + 1);
            buffer[*offset..][..FRESH_ID.len()]
                .copy_from_slice(itoa::Buffer::new().format(id).as_bytes());
        }
        buffer
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<S: AsyncRead + AsyncWrite + Unpin> Stream for S {}

async fn connect(server: &Server) -> Result<Box<dyn Stream>> {
    let stream = TcpStream::connect(&server.address).await?;
    stream.set_nodelay(true)?;
    Ok(match &server.tls {
        Some(tls) => Box::new(
            TlsConnector::from(Arc::clone(tls)).connect("localhost".try_into()?, stream).await?,
        ),
        None => Box::new(stream),
    })
}

/// Each connection sends its next request when the last is answered, while `goes_on` says so of
/// the number sent. Returns how long each took.
pub async fn post(
    server: &Server,
    requests: &Requests,
    connections: usize,
    goes_on: impl Fn(usize) -> bool,
) -> Result<Vec<Duration>> {
    let sent = Cell::new(0);
    let connection = async || {
        let (mut stream, mut latencies) = (connect(server).await?, Vec::new());
        let (mut buffer, mut reply) = (Vec::new(), Vec::with_capacity(1024));
        while goes_on(sent.get()) {
            let request = requests.get(sent.replace(sent.get() + 1), &mut buffer);
            let started = Instant::now();
            stream.write_all(request).await?;
            stream.flush().await?;
            reply.clear();
            while !is_whole(&reply) {
                let read = stream.read_buf(&mut reply).await?;
                ensure!(
                    read > 0 && reply.starts_with(b"HTTP/1.1 20"),
                    "bad reply: {}",
                    String::from_utf8_lossy(&reply)
                );
            }
            latencies.push(started.elapsed());
        }
        Ok(latencies)
    };
    Ok(try_join_all((0..connections).map(|_| connection())).await?.concat())
}

/// Replies to posts have a length, or no body.
fn is_whole(reply: &[u8]) -> bool {
    let Some(head) = memchr::memmem::find(reply, b"\r\n\r\n") else { return false };
    let length = memchr::memmem::find(&reply[..head], b"content-length: ").map_or(0, |at| {
        let digits = reply[at + 16..].iter().take_while(|byte| byte.is_ascii_digit());
        digits.fold(0, |length, digit| 10 * length + usize::from(digit - b'0'))
    });
    reply.len() >= head + 4 + length
}

/// Reads a page to its end, and throws it away.
pub async fn fetch(server: &Server, path: &str, headers: &str) -> Result<()> {
    let mut stream = connect(server).await?;
    stream
        .write_all(
            format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n")
                .as_bytes(),
        )
        .await?;
    let mut piece = Vec::with_capacity(128 << 10);
    stream.read_buf(&mut piece).await?;
    ensure!(piece.starts_with(b"HTTP/1.1 200"), "{path}: {}", String::from_utf8_lossy(&piece));
    while !piece.is_empty() {
        piece.clear();
        stream.read_buf(&mut piece).await?;
    }
    Ok(())
}
