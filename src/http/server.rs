//! Connections: accepting, timing out and closing them.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutStream;
use tokio_util::io::{InspectReader, InspectWriter};
use tokio_util::sync::CancellationToken;
use tower_service::Service;

use super::access::Peer;
use super::connections::{Activity, Connections, MAX_CONNECTIONS};
use super::hangup::Socket;
use super::{App, Reason, events, replies};
use crate::config::ListenAddress;

/// What one connection may buffer each way, and so the most that a request's head may take.
const BUFFER_BYTES: usize = 64 << 10;
/// What the kernel may hold of a reply that the client is not taking. By default it is megabytes,
/// which count against a container's limit on memory.
#[cfg(target_os = "linux")]
const UNSENT_BYTES: u32 = 128 << 10;
/// How long a closing connection waits for more of a body that was refused unread.
const LINGER: Duration = Duration::from_millis(500);
const ABANDONED: &str = "the client closed its side of the connection, so the report was stopped";

pub fn listen(address: &ListenAddress) -> io::Result<TcpListener> {
    let mut failure = io::Error::from(io::ErrorKind::AddrNotAvailable);
    for address in address.resolve()? {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
        let listener = socket.and_then(|socket| {
            socket.set_reuseaddr(true)?;
            #[cfg(target_os = "linux")]
            socket2::SockRef::from(&socket).set_tcp_notsent_lowat(UNSENT_BYTES)?;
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
    let connections = Connections::new();
    let serve_all = async {
        accept_all(listener, &app, &connections, stopping).await;
        connections.stop_all().await;
    };
    tokio::select! {
        () = serve_all => {}
        _ = connections.close_idle(app.timeout) => {}
    }
}

async fn accept_all(
    listener: TcpListener,
    app: &App,
    connections: &Arc<Connections>,
    stopping: CancellationToken,
) {
    let router = super::router(app.clone());
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, address)) => {
                let Some(admitted) = stopping.run_until_cancelled(connections.admit()).await else {
                    break;
                };
                let connection = Connection {
                    app: app.clone(),
                    router: router.clone(),
                    connections: connections.clone(),
                    activity: admitted.activity.clone(),
                };
                tokio::spawn(async move {
                    let peer = Peer { address: address.ip(), has_certificate: false };
                    if let Some(Err(error)) = admitted.run(connection.serve(stream, peer)).await {
                        tracing::debug!(%address, %error, "a connection failed");
                    }
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

struct Connection {
    app: App,
    router: Router,
    connections: Arc<Connections>,
    activity: Arc<Activity>,
}

impl Connection {
    async fn serve(&self, stream: TcpStream, peer: Peer) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let socket = &Socket::new(stream);
        let mut stream = pin!(TimeoutStream::new(socket));
        stream.as_mut().set_write_timeout_pinned(Some(self.app.timeout));
        let note = |bytes: &[u8]| self.activity.note_traffic(bytes.len());
        let stream = InspectWriter::new(InspectReader::new(stream, note), note);
        let Some(tls) = self.app.access().tls.clone() else {
            return self.requests(stream, socket, peer).await;
        };
        // Boxed, so that connections without TLS do not carry its state.
        Box::pin(async {
            let Some(stream) = self.activity.stop.unless_given(tls.accept(stream)).await else {
                return Ok(());
            };
            let stream = stream?;
            let has_certificate = stream.get_ref().1.peer_certificates().is_some();
            self.requests(stream, socket, Peer { has_certificate, ..peer }).await
        })
        .await
    }

    async fn requests(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        socket: &Socket,
        peer: Peer,
    ) -> io::Result<()> {
        let service = hyper::service::service_fn(|request| self.answer(request, socket, peer));
        let served = {
            let mut http = http1::Builder::new();
            http.header_read_timeout(None)
                .max_buf_size(BUFFER_BYTES)
                // Otherwise hyper may copy a reply, and the copy would not be metered.
                .writev(true);
            let mut connection =
                pin!(http.half_close(true).serve_connection(TokioIo::new(&mut stream), service));
            match self.activity.stop.unless_given(connection.as_mut()).await {
                Some(served) => served,
                None => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            }
        };
        served.map_err(io::Error::other)?;
        let _busy = self.activity.hold(0);
        timeout(self.app.timeout, linger(stream)).await?
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        socket: &Socket,
        peer: Peer,
    ) -> Result<Response, Infallible> {
        let (_busy, method) = (self.activity.hold(0), request.method().clone());
        // It came just as its idle connection was closed. It would get no reply, so it must not count.
        if self.activity.close.is_given() {
            return std::future::pending().await;
        }
        let response = if method == Method::POST && request.uri().path() == events::PATH {
            events::post(&self.app, peer, request).await
        } else {
            // Boxed, so that the future of a post stays small.
            Box::pin(self.route(request, socket, peer)).await
        };
        let response = replies::meter(response, &method, &self.activity, &self.connections);
        if let Some(reason) = response.extensions().get::<Reason>() {
            self.app.readers.telemetry.refused_requests.with_label_values(&[reason.name()]).inc();
        }
        Ok(response)
    }

    async fn route(&self, mut request: Request<Incoming>, socket: &Socket, peer: Peer) -> Response {
        // A post is counted whether or not its sender waits, but a report can stop.
        let can_stop = request.method() == Method::GET;
        request.extensions_mut().insert(peer);
        tokio::select! {
            biased;
            Ok(response) = self.router.clone().call(request) => response,
            () = socket.hung_up(), if can_stop => Reason::Overloaded.because(ABANDONED).into_response(),
        }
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
