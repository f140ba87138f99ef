//! HTTP by hand, for clients that misbehave.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use super::Daemon;

pub const HELD_BYTES: &str = "sched_exporter_request_memory_bytes";

pub fn connect(daemon: &Daemon, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(daemon.address()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

pub fn start_post(daemon: &Daemon, headers: &str, length: usize) -> TcpStream {
    connect(
        daemon,
        &format!(
            "POST /api/v1/events HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n"
        ),
    )
}

/// Like many clients, it sends all of its body before it looks for a reply.
pub fn post_whole(daemon: &Daemon, headers: &str, body: &[u8]) -> String {
    let mut stream = start_post(daemon, headers, body.len());
    stream.write_all(body).unwrap();
    std::io::read_to_string(stream).unwrap()
}
