//! Keeps reports, scrapes, imports and backups from holding up posts.
//!
//! The kernel lets a thread run for milliseconds before it switches, however low its priority, and
//! a post that needs the same core waits all that time. So long work calls [`give_way`] as it goes.

use std::cell::Cell;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How long such work runs between yields.
const TURN: Duration = Duration::from_micros(100);
/// Senders that were just answered are likely to post again. With no posts, nothing yields, since
/// a yield also gives the core to other programs.
const POSTS_EXPECTED_FOR: Duration = Duration::from_millis(50);

/// One for the whole process, as its cores are.
static YIELD_UNTIL: Mutex<Option<Instant>> = Mutex::new(None);

thread_local! {
    static TURN_ENDS: Cell<Option<Instant>> = const { Cell::new(None) };
}

pub fn note_posts() {
    yield_for(POSTS_EXPECTED_FOR);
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
    let now = Some(Instant::now());
    if now < TURN_ENDS.get() {
        return;
    }
    if now < *YIELD_UNTIL.lock() {
        std::thread::yield_now();
    }
    TURN_ENDS.set(Some(Instant::now() + TURN));
}
