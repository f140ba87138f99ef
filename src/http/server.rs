//! Connections: accepting, timing out and closing them.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

use super::access::Peer;
use super::connections::{Connections, LastUse, MAX_CONNECTIONS};
use super::{App, Reason};
use crate::config::ListenAddress;

/// What one connection may buffer each way, and so the most that a request's head may take.
const BUFFER_BYTES: usize = 64 << 10;
/// How long a closing connection waits for more of a body that was refused unread.
const LINGER: Duration = Duration::from_millis(500);

pub fn listen(address: &ListenAddress) -> io::Result<TcpListener> {
    let mut failure = io::Error::from(io::ErrorKind::AddrNotAvailable);
    for address in address.resolve()? {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
        let listener = socket.and_then(|socket| {
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(MAX_CONNECTIONS as u32)
        });
        match listener {
            // Another of the name's addresses might be free, but it would split the clients.
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => failure = error,
            settled => return settled,
        }
    }
    Err(failure)
}

/// Returns once `stopping` is cancelled and the requests in flight have been answered.
pub async fn serve(listener: TcpListener, app: App, stopping: CancellationToken) {
    let (router, mut connections) = (super::router(app.clone()), Connections::default());
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, address)) => {
                let (app, router, stopping) = (app.clone(), router.clone(), stopping.child_token());
                let serve = async move |last_use| {
                    let peer = Peer { address: address.ip(), has_certificate: false };
                    if let Err(error) =
                        (Connection { app, router, stopping, last_use }).serve(stream, peer).await
                    {
                        tracing::debug!(%address, %error, "a connection failed");
                    }
                };
                connections.add(serve).await;
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
    }
    drop(listener);
    connections.wait_for_all().await;
}

struct Connection {
    app: App,
    router: Router,
    stopping: CancellationToken,
    last_use: LastUse,
}

impl Connection {
    async fn serve(&self, stream: TcpStream, peer: Peer) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut stream = pin!(TimeoutStream::new(stream));
        stream.as_mut().set_write_timeout_pinned(Some(self.app.timeout));
        let Some(tls) = self.app.access().tls.clone() else {
            return self.requests(stream, peer).await;
        };
        // Boxed, so that connections without TLS do not carry its state.
        Box::pin(async {
            let handshake = timeout(self.app.timeout, tls.accept(stream));
            let Some(stream) = self.stopping.run_until_cancelled(handshake).await else {
                return Ok(());
            };
            let stream = stream??;
            let has_certificate = stream.get_ref().1.peer_certificates().is_some();
            self.requests(stream, Peer { has_certificate, ..peer }).await
        })
        .await
    }

    async fn requests(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: Peer,
    ) -> io::Result<()> {
        let service = hyper::service::service_fn(|mut request: Request<Incoming>| {
            *self.last_use.lock() = Instant::now();
            request.extensions_mut().insert(peer);
            let response = self.router.clone().call(request);
            Box::pin(async {
                let Ok(response) = response.await;
                if let Some(reason) = response.extensions().get::<Reason>() {
                    self.app
                        .ingest
                        .telemetry
                        .refused_requests
                        .with_label_values(&[reason.name()])
                        .inc();
                }
                Ok::<_, Infallible>(response)
            })
        });
        let served = {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(self.app.timeout)
                .max_buf_size(BUFFER_BYTES);
            let mut connection =
                pin!(http.half_close(true).serve_connection(TokioIo::new(&mut stream), service));
            match self.stopping.run_until_cancelled(connection.as_mut()).await {
                Some(served) => served,
                None => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            }
        };
        served.map_err(io::Error::other)?;
        timeout(self.app.timeout, linger(stream)).await?
    }
}

/// Closing with bytes unread resets the connection, and the client would lose the reply that
/// says why it was refused. So the rest is read and thrown away.
async fn linger(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    stream.shutdown().await?;
    let mut unread = Vec::with_capacity(BUFFER_BYTES);
    while let Ok(Ok(1..)) = timeout(LINGER, stream.read_buf(&mut unread)).await {
        unread.clear();
    }
    Ok(())
}
