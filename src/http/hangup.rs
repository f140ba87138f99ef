//! Noticing that a client has gone while its reply is still being made.
//!
//! hyper could do this, but then a sender that closes its side after a post would get no reply.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;

/// A client that has only closed its side looks just like one that has gone. It still gets any
/// reply that takes less than this.
const PATIENCE: Duration = Duration::from_millis(500);

/// A socket that can be looked at while hyper uses it. Both happen in one task, so the lock is
/// never contended.
pub(super) struct Socket(Mutex<TcpStream>);

impl Socket {
    pub fn new(stream: TcpStream) -> Socket {
        Socket(Mutex::new(stream))
    }

    /// Returns once the client has closed the connection.
    pub async fn hung_up(&self) {
        loop {
            tokio::time::sleep(PATIENCE).await;
            let readiness = self.0.lock().ready(Interest::READABLE).now_or_never();
            if readiness.is_some_and(|it| it.is_err() || it.is_ok_and(|it| it.is_read_closed())) {
                return;
            }
        }
    }
}

impl AsyncRead for &Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_read(task, buffer)
    }
}

impl AsyncWrite for &Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.lock()).poll_write(task, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // The reply to a post is a head and a body, which the kernel sends quicker as one piece.
        if let [head, body] = slices
            && let Some(joined) = [0; 256].get_mut(..head.len() + body.len())
        {
            joined[..head.len()].copy_from_slice(head);
            joined[head.len()..].copy_from_slice(body);
            return self.poll_write(task, joined);
        }
        Pin::new(&mut *self.0.lock()).poll_write_vectored(task, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_flush(task)
    }

    fn poll_shutdown(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0.lock()).poll_shutdown(task)
    }
}
