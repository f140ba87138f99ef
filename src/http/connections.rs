//! The open connections and what each is doing. Those that stay idle are closed, and when places or
//! reply memory run short, so are those that do nothing with theirs.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::signal::Signal;

pub(super) const MAX_CONNECTIONS: usize = 4096;
/// File descriptors that connections leave to the store, the history and the sources.
const RESERVED_FILES: usize = 256;
/// A connection is never closed to make way until it has made no progress for this long.
const GRACE: Duration = Duration::from_secs(1);
/// So much traffic counts as progress. A client that trickles single bytes makes none.
const PROGRESS_BYTES: usize = 16 << 10;

pub(super) struct Connections {
    limit: usize,
    places: Arc<Semaphore>,
    open: Mutex<HashMap<u64, Arc<Activity>>>,
    next_id: AtomicU64,
}

/// What one connection is doing.
pub(super) struct Activity {
    last_progress: Mutex<Instant>,
    traffic: AtomicUsize,
    /// The number of [`Hold`]s. A connection with none is idle.
    holds: AtomicUsize,
    reply_bytes: AtomicUsize,
    /// To close at once.
    pub close: Signal,
    /// To close once the request in hand is answered.
    pub stop: Signal,
}

/// Marks a connection as busy with a request, or with so many bytes of a reply.
pub(super) struct Hold {
    activity: Arc<Activity>,
    reply_bytes: usize,
}

/// A connection's place, which it gives up when this is dropped.
pub(super) struct Admitted {
    pub activity: Arc<Activity>,
    connections: Arc<Connections>,
    id: u64,
    _place: OwnedSemaphorePermit,
}

impl Connections {
    pub fn new() -> Arc<Connections> {
        let files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize);
        let limit = MAX_CONNECTIONS.min(files - RESERVED_FILES.min(files / 2));
        if limit < MAX_CONNECTIONS {
            tracing::info!(files, limit, "the limit on open files lowers the limit on connections");
        }
        let places = Arc::new(Semaphore::new(limit));
        Arc::new(Connections { limit, places, open: Mutex::default(), next_id: AtomicU64::new(0) })
    }

    /// Waits for a place, and closes another connection if there is none.
    pub async fn admit(self: &Arc<Self>) -> Admitted {
        let place = loop {
            if self.places.available_permits() == 0 {
                self.close_least_useful();
            }
            let place = self.places.clone().acquire_owned();
            if let Ok(Ok(place)) = tokio::time::timeout(GRACE / 10, place).await {
                break place;
            }
        };
        let activity = Arc::new(Activity {
            last_progress: Mutex::new(Instant::now()),
            traffic: AtomicUsize::new(0),
            holds: AtomicUsize::new(0),
            reply_bytes: AtomicUsize::new(0),
            close: Signal::default(),
            stop: Signal::default(),
        });
        let id = self.next_id.fetch_add(1, Relaxed);
        self.open.lock().insert(id, activity.clone());
        Admitted { activity, connections: self.clone(), id, _place: place }
    }

    /// Closes each connection that has had no request for `timeout`, or has not finished its
    /// handshake or the head of one. That is cheaper than a timer which each request resets.
    pub async fn close_idle(&self, timeout: Duration) -> Infallible {
        loop {
            let now = Instant::now();
            let mut next_due = now + timeout;
            for one in self.open.lock().values().filter(|one| !one.is_busy()) {
                // Held, so that no request can begin between the look and the signal.
                let last_progress = one.last_progress.lock();
                match *last_progress + timeout {
                    due if due <= now => one.close.give(),
                    due => next_due = next_due.min(due),
                }
            }
            tokio::time::sleep_until(next_due.max(now + timeout / 20).into()).await;
        }
    }

    /// That is the one that has been idle longest. A request that has stalled is cut only if
    /// requests take most of the places, so no number of idle connections can cut an upload.
    fn close_least_useful(&self) {
        let (open, now) = (self.open.lock(), Instant::now());
        let is_mostly_busy = 2 * open.values().filter(|one| one.is_busy()).count() > self.limit;
        let candidates = open.values().filter(|one| is_mostly_busy || !one.is_busy());
        let stale = candidates.filter_map(|one| Some((one, one.stalled_since(now)?)));
        if let Some((one, _)) = stale.min_by_key(|(one, since)| (one.is_busy(), *since)) {
            one.close.give();
        }
    }

    /// Closes clients that have stopped reading, until unread replies take less than `limit`
    /// bytes. Returns whether they now do.
    pub fn make_room_for_reply(&self, limit: usize) -> bool {
        let (open, now) = (self.open.lock(), Instant::now());
        let holders: Vec<_> = (open.values().map(|one| (one, one.reply_bytes.load(Relaxed))))
            .filter(|(one, bytes)| *bytes > 0 && !one.close.is_given())
            .collect();
        let mut held: usize = holders.iter().map(|(_, bytes)| bytes).sum();
        let mut stalled: Vec<_> = (holders.into_iter())
            .filter_map(|(one, bytes)| Some((one.stalled_since(now)?, one, bytes)))
            .collect();
        stalled.sort_by_key(|(since, ..)| *since);
        for (_, one, bytes) in stalled {
            if held >= limit {
                one.close.give();
                held -= bytes;
            }
        }
        held < limit
    }

    /// Returns once the requests in flight have been answered.
    pub async fn stop_all(&self) {
        self.open.lock().values().for_each(|one| one.stop.give());
        let _ = self.places.acquire_many(self.limit as u32).await;
    }
}

impl Activity {
    pub fn hold(self: &Arc<Self>, reply_bytes: usize) -> Hold {
        self.note_progress();
        self.holds.fetch_add(1, Relaxed);
        self.reply_bytes.fetch_add(reply_bytes, Relaxed);
        Hold { activity: self.clone(), reply_bytes }
    }

    /// Bytes were read or written. Those of a request's head do not count.
    #[inline]
    pub fn note_traffic(&self, bytes: usize) {
        if self.is_busy() && self.traffic.fetch_add(bytes, Relaxed) + bytes >= PROGRESS_BYTES {
            self.traffic.store(0, Relaxed);
            self.note_progress();
        }
    }

    fn note_progress(&self) {
        *self.last_progress.lock() = Instant::now();
    }

    fn is_busy(&self) -> bool {
        self.holds.load(Relaxed) > 0
    }

    /// Its last progress, if that is longer ago than the grace period.
    fn stalled_since(&self, now: Instant) -> Option<Instant> {
        Some(*self.last_progress.lock()).filter(|last| now.duration_since(*last) > GRACE)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.activity.note_progress();
        self.activity.holds.fetch_sub(1, Relaxed);
        self.activity.reply_bytes.fetch_sub(self.reply_bytes, Relaxed);
    }
}

impl Admitted {
    /// Serves the connection. Returns `None` if it was closed for being idle or to make way.
    pub async fn run<T>(self, serve: impl Future<Output = T>) -> Option<T> {
        self.activity.close.unless_given(serve).await
    }
}

impl Drop for Admitted {
    fn drop(&mut self) {
        self.connections.open.lock().remove(&self.id);
    }
}
