//! Keeps scrapes, reports, backups and the history's filing from holding up posts.
//!
//! The kernel lets a thread run for milliseconds before it switches, however low its priority, and
//! a post that needs the same core waits all that time. So long work calls [`give_way`] as it goes.

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How long such work runs between yields.
const TURN: RangeInclusive<Duration> = Duration::from_micros(100)..=Duration::from_millis(10);
/// A turn is at least the last wait divided by this, so the work gets a fifth of even a busy core.
const WAIT_FOR_A_TURN: u32 = 4;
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
    let called = Instant::now();
    if Some(called) < TURN_ENDS.get() {
        return;
    }
    if Some(called) < *YIELD_UNTIL.lock() {
        std::thread::yield_now();
    }
    let resumed = Instant::now();
    let turn = ((resumed - called) / WAIT_FOR_A_TURN).clamp(*TURN.start(), *TURN.end());
    TURN_ENDS.set(Some(resumed + turn));
}
