//! Keeps scrapes, reports, backups and the history's filing from holding up posts.
//!
//! The kernel lets a thread run for milliseconds before it switches, however low its priority, and
//! a post that needs the same core waits all that time. So long work calls [`give_way`] as it goes.

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How long such work runs between yields.
const TURN: RangeInclusive<Duration> = Duration::from_micros(100)..=Duration::from_millis(10);
/// A turn is at least the last wait divided by this, so the work gets a fifth of even a busy core.
const WAIT_FOR_A_TURN: u32 = 4;
/// Senders that were just answered are likely to post again. With no posts, nothing yields, since
/// a yield also gives the core to other programs.
const POSTS_EXPECTED_FOR: Duration = Duration::from_millis(50);

// These are for the whole process, as its cores are.
static IS_COMMITTING: AtomicBool = AtomicBool::new(false);
static YIELD_UNTIL: Mutex<Option<Instant>> = Mutex::new(None);

thread_local! {
    static TURN_ENDS: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Held while posts are being committed.
pub struct Commit(());

impl Commit {
    pub fn begin() -> Commit {
        IS_COMMITTING.store(true, Relaxed);
        yield_for(POSTS_EXPECTED_FOR);
        Commit(())
    }
}

impl Drop for Commit {
    fn drop(&mut self) {
        IS_COMMITTING.store(false, Relaxed);
    }
}

pub fn are_posts_expected() -> bool {
    Some(Instant::now()) < *YIELD_UNTIL.lock()
}

/// For a command that runs beside the exporter, and cannot see its posts.
pub fn assume_posts() {
    yield_for(Duration::from_hours(365 * 24));
}

fn yield_for(duration: Duration) {
    *YIELD_UNTIL.lock() = Some(Instant::now() + duration);
}

/// It takes some 30 ns if it does not yield. Do not call it while holding the state's lock.
pub fn give_way() {
    let called = Instant::now();
    if Some(called) < TURN_ENDS.get() {
        return;
    }
    if are_posts_expected() {
        std::thread::yield_now();
    }
    let resumed = Instant::now();
    let turn = ((resumed - called) / WAIT_FOR_A_TURN).clamp(*TURN.start(), *TURN.end());
    TURN_ENDS.set(Some(resumed + turn));
}

/// For work on the threads that also read posts. Each yield puts such a thread behind all others,
/// so it yields only when the posts are waiting for another thread.
pub fn give_way_to_commit() {
    if IS_COMMITTING.load(Relaxed) {
        give_way();
    }
}
