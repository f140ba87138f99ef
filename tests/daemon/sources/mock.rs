//! A scriptable HTTP server on loopback, with or without TLS. A connection serves one request.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use tokio::net::TcpSocket;

use crate::support::pki::Authority;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub query: Vec<(String, String)>,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
}

impl Request {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Whether any header ends with it, as both `Bearer TOKEN` and a bare token do.
    pub fn carries(&self, token: &str) -> bool {
        self.headers.values().any(|value| value.ends_with(token))
    }

    fn read(stream: impl Read) -> Option<Request> {
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        let first = lines.next()?;
        let target = first.split(' ').nth(1)?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers = lines.map_while(|line| {
            line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        });
        let query = serde_urlencoded::from_str(query).ok()?;
        Some(Request { path: path.to_owned(), query, headers: headers.collect() })
    }
}

trait Duplex: Read + Write {}

impl<T: Read + Write> Duplex for T {}

pub struct Reply {
    stream: Box<dyn Duplex>,
    socket: TcpStream,
}

impl Reply {
    /// A whole reply.
    pub fn send(&mut self, status: u16, body: impl AsRef<[u8]>) -> io::Result<()> {
        self.begin(status, &[("Content-Length", &body.as_ref().len().to_string())])?;
        self.write(body)
    }

    /// The head of a reply whose body ends with the connection.
    pub fn begin(&mut self, status: u16, headers: &[(&str, &str)]) -> io::Result<()> {
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        self.write(format!(
            "HTTP/1.1 {status} Mock\r\nContent-Type: application/json\r\nConnection: close\r\n{headers}\r\n"
        ))
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.stream.write_all(bytes.as_ref())?;
        self.stream.flush()
    }

    /// Waits a moment for more to send. It fails once either end has hung up.
    pub fn pause(&mut self) -> io::Result<()> {
        self.socket.set_read_timeout(Some(Duration::from_millis(20)))?;
        match self.socket.peek(&mut [0]) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
            _ => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }
}

#[derive(Default)]
struct Traffic {
    requests: Mutex<Vec<Request>>,
    connections: Mutex<BTreeMap<usize, TcpStream>>,
    has_ended: AtomicBool,
}

/// It holds its port from the start, and refuses connections until [`Mock::serve`].
pub struct Mock {
    pub url: String,
    address: SocketAddr,
    socket: Option<TcpSocket>,
    tls: Option<Arc<ServerConfig>>,
    traffic: Arc<Traffic>,
}

impl Mock {
    pub fn plain() -> Mock {
        Mock::bind("http", None)
    }

    /// With a certificate from `authority`. If `clients` is given, they need one from it.
    pub fn tls(authority: &Authority, clients: Option<&Authority>) -> Mock {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let certificate = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |clients| {
            let mut roots = RootCertStore::empty();
            roots.add(certificate(&clients.pem())).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .unwrap()
        });
        let identity = authority.issue();
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![certificate(&identity.certificate)], key);
        Mock::bind("https", Some(Arc::new(config.unwrap())))
    }

    fn bind(scheme: &str, tls: Option<Arc<ServerConfig>>) -> Mock {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let address = socket.local_addr().unwrap();
        let url = format!("{scheme}://{address}");
        Mock { url, address, socket: Some(socket), tls, traffic: Arc::default() }
    }

    /// Answers each request on a thread of its own. The connection closes when `answer` returns.
    pub fn serve(
        &mut self,
        answer: impl Fn(&Request, &mut Reply) -> io::Result<()> + Send + Sync + 'static,
    ) {
        // The standard library cannot bind now and listen later.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let socket = self.socket.take().expect("it serves already");
        let listener = runtime.block_on(async { socket.listen(64)?.into_std() }).unwrap();
        listener.set_nonblocking(false).unwrap();
        let (tls, traffic, answer) = (self.tls.clone(), self.traffic.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            let accepted = listener.incoming().take_while(|_| !traffic.has_ended.load(SeqCst));
            for (number, socket) in accepted.flatten().enumerate() {
                let (tls, traffic, answer) = (tls.clone(), traffic.clone(), answer.clone());
                traffic.connections.lock().insert(number, socket.try_clone().unwrap());
                std::thread::spawn(move || {
                    let plain = socket.try_clone().unwrap();
                    let mut stream: Box<dyn Duplex> = match tls {
                        Some(tls) => {
                            Box::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), plain))
                        }
                        None => Box::new(plain),
                    };
                    if let Some(request) = Request::read(&mut stream) {
                        traffic.requests.lock().push(request.clone());
                        let _ = answer(&request, &mut Reply { stream, socket });
                    }
                    traffic.connections.lock().remove(&number);
                });
            }
        });
    }

    /// All that it has been asked, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.traffic.requests.lock().clone()
    }

    pub fn drop_connections(&self) {
        for connection in self.traffic.connections.lock().values() {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.traffic.has_ended.store(true, SeqCst);
        self.drop_connections();
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}
