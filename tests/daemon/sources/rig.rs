//! A played scheduler, connected to the real binary.

use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;

use super::conformance::{Endpoint, Posted, SECRET, Watched};
use super::mock::Mock;
use crate::support::{Daemon, Response, Setup, wait_until};

/// What the shared tests do to a scheduler, whichever way its documents travel.
pub trait Rig: Sized {
    const SOURCE: &str;

    /// Returns once the daemon would see whatever happens next.
    fn start(setup: Setup) -> (Self, Daemon);
    fn preempt(&self, daemon: &Daemon, number: u32);
    fn repeat(&self, daemon: &Daemon, number: u32);
    fn garble(&self, daemon: &Daemon);
}

/// A selector for one of the exporter's metrics about a source.
pub fn about(source: &str, metric: &str) -> String {
    format!("sched_exporter_{metric}{{source=\"{source}\"}}")
}

/// Waits until that metric is above 0.
#[track_caller]
pub fn wait_for_some(daemon: &Daemon, source: &str, metric: &str) {
    let selector = about(source, metric);
    wait_until(&format!("{selector} to rise"), || daemon.scrape().sum(&selector) > 0.0);
}

/// Posts a scheduler's document to `/api/v1/ROUTE`, and expects the only status that it accepts.
#[track_caller]
pub fn deliver(daemon: &Daemon, route: &str, document: impl Into<Vec<u8>>) -> Response {
    let request = daemon.post_request(&format!("/api/v1/{route}")).body(document.into());
    let response = Response::of(request).expect(200);
    assert!(!response.text.contains(SECRET), "{}", response.text);
    response
}

pub struct Poster<P>(PhantomData<P>);

impl<P: Posted> Rig for Poster<P> {
    const SOURCE: &str = P::SOURCE;

    fn start(setup: Setup) -> (Self, Daemon) {
        (Poster(PhantomData), setup.start())
    }

    fn preempt(&self, daemon: &Daemon, number: u32) {
        for document in P::preemption(number) {
            deliver(daemon, P::SOURCE, document);
        }
    }

    fn repeat(&self, daemon: &Daemon, number: u32) {
        self.preempt(daemon, number);
    }

    fn garble(&self, daemon: &Daemon) {
        deliver(daemon, P::SOURCE, P::unreadable());
    }
}

/// A watched or polled scheduler behind a mock server.
pub struct Server<W> {
    pub scheduler: Arc<W>,
    pub mock: Mock,
    /// The token that requests need, if any.
    pub token: Arc<Mutex<Option<String>>>,
    /// So many of the next connections are closed with no reply.
    pub hang_ups: Arc<Mutex<u32>>,
}

impl<W: Watched> Server<W> {
    /// It refuses connections until [`Server::come_up`].
    pub fn down(mock: Mock) -> Server<W> {
        Server { scheduler: Arc::default(), mock, token: Arc::default(), hang_ups: Arc::default() }
    }

    pub fn up(mock: Mock) -> Server<W> {
        let mut server = Server::down(mock);
        server.come_up();
        server
    }

    pub fn come_up(&mut self) {
        let (scheduler, token, hang_ups) =
            (self.scheduler.clone(), self.token.clone(), self.hang_ups.clone());
        self.mock.serve(move |request, reply| {
            let mut left = hang_ups.lock();
            if *left > 0 {
                *left -= 1;
                return Ok(());
            }
            drop(left);
            let is_allowed = token.lock().as_ref().is_none_or(|token| request.carries(token));
            if is_allowed { scheduler.answer(request, reply) } else { W::refuse(reply) }
        });
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint { url: self.mock.url.clone(), ..Endpoint::default() }
    }
}

/// Gives the daemon a config file with these sources.
pub fn watching<W: Watched>(setup: Setup, endpoints: &[Endpoint]) -> Setup {
    let tables: Vec<String> = endpoints.iter().map(|one| W::table(&setup, one)).collect();
    setup.config(&tables.join("\n"))
}

impl<W: Watched> Rig for Server<W> {
    const SOURCE: &str = W::SOURCE;

    fn start(setup: Setup) -> (Self, Daemon) {
        let server = Server::up(Mock::plain());
        let daemon = watching::<W>(setup, &[server.endpoint()]).start();
        wait_for_some(&daemon, W::SOURCE, "source_up");
        (server, daemon)
    }

    fn preempt(&self, _: &Daemon, number: u32) {
        self.scheduler.preempt(number);
    }

    fn repeat(&self, _: &Daemon, number: u32) {
        self.scheduler.repeat(number);
    }

    fn garble(&self, _: &Daemon) {
        self.scheduler.garble();
    }
}
