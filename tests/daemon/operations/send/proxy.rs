//! A proxy in front of the daemon that misbehaves on cue.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::support::{Daemon, Response};

pub enum Cue {
    Forward,
    /// The daemon gets the request, but the connection is closed with no reply.
    LoseReply,
    /// The daemon gets the request, and the connection stays open with no reply.
    Stall,
    /// A status line's end and any headers. The daemon gets nothing.
    Answer(&'static str),
}

pub struct Proxy {
    pub url: String,
    keys: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// `cue` is given each request's number, from 0, and the size of its body.
    pub fn start(daemon: &Daemon, cue: impl Fn(usize, usize) -> Cue + Send + 'static) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (upstream, keys) = (daemon.post_request("/api/v1/events"), Arc::default());
        let proxy = Proxy { url, keys: Arc::clone(&keys) };
        std::thread::spawn(move || {
            let mut stalled = Vec::new();
            for (number, mut stream) in listener.incoming().flatten().enumerate() {
                let Some((key, body)) = read_request(&stream) else { continue };
                let cue = cue(number, body.len());
                let (head, text) = if let Cue::Answer(head) = cue {
                    (head.to_owned(), String::new())
                } else {
                    let request = upstream.try_clone().unwrap().header("Idempotency-Key", &key);
                    let response = Response::of(request.body(body));
                    (format!("{} Relayed", response.status), response.text)
                };
                keys.lock().unwrap().push(key);
                match cue {
                    Cue::LoseReply => {}
                    Cue::Stall => stalled.push(stream),
                    Cue::Forward | Cue::Answer(_) => {
                        let framing =
                            format!("Connection: close\r\nContent-Length: {}", text.len());
                        let _ = write!(stream, "HTTP/1.1 {head}\r\n{framing}\r\n\r\n{text}");
                    }
                }
            }
        });
        proxy
    }

    /// The idempotency key of each request so far.
    pub fn keys(&self) -> Vec<String> {
        self.keys.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Option<(String, Vec<u8>)> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some((header("idempotency-key: ")?.to_owned(), body))
}
