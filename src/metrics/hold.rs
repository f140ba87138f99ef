//! The hold on new series. `increase()` cannot see a counter that is born at 1, so scrapers read
//! a new series as 0 for a while, counted from the first scrape that shows it.
//!
//! Series are numbered as they are born, and a scrape shows all that exist. So the held ones are
//! always those from some serial on, and a series needs no state of its own.
//!
//! A release is stored before any scraper sees it, or a restart could put a series back to 0.
//! All times here are on the steady clock.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Time;

/// A scrape that was the first to show some series.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HoldStart {
    /// It showed the serials below this one.
    pub below: u64,
    pub release_at: Time,
}

pub struct Holds {
    hold: Duration,
    /// Oldest first.
    running: VecDeque<HoldStart>,
    released_below: u64,
    /// Releases that scrapers may not have read yet, oldest first: the first serial of each, and
    /// the time by which they will have.
    unread: VecDeque<(u64, Time)>,
    last_scrape: Time,
}

impl Holds {
    pub(super) fn new(hold: Duration) -> Holds {
        let (running, unread, last_scrape) = Default::default();
        Holds { hold, running, released_below: 0, unread, last_scrape }
    }

    pub fn is_off(&self) -> bool {
        self.hold.is_zero()
    }

    /// The first serial that scrapers read as 0.
    pub fn held_from(&self) -> u64 {
        if self.is_off() { u64::MAX } else { self.released_below }
    }

    pub(super) fn released_below(&self) -> u64 {
        self.released_below
    }

    pub(super) fn running(&self) -> impl Iterator<Item = HoldStart> {
        self.running.iter().copied()
    }

    /// The serial after that of the newest series that a scraper has seen.
    pub fn shown_below(&self) -> u64 {
        self.running.back().map_or(self.released_below, |start| start.below)
    }

    /// What must be stored before a scraper is shown the series below this serial, if anything.
    pub fn needed_start(&self, below: u64, now: Time) -> Option<HoldStart> {
        let is_first = !self.is_off() && below > self.shown_below();
        is_first.then(|| HoldStart { below, release_at: now.plus(self.hold) })
    }

    /// The serial below which series are due to be released, if any are.
    pub fn due_release(&self, now: Time) -> Option<u64> {
        self.running().take_while(|start| start.release_at <= now).last().map(|start| start.below)
    }

    pub fn note_scrape(&mut self, now: Time) {
        self.last_scrape = now;
    }

    pub(super) fn start(&mut self, start: HoldStart) {
        if start.below > self.shown_below() {
            self.running.push_back(start);
        }
    }

    pub(super) fn release(&mut self, below: u64, now: Time) {
        while self.running.pop_front_if(|start| start.below <= below).is_some() {}
        while self.unread.pop_front_if(|(_, read_by)| *read_by <= now).is_some() {}
        if below > self.released_below {
            self.unread.push_back((self.released_below, now.plus(self.hold)));
            self.released_below = below;
        }
    }

    /// Scrapers that came before a restart are expected back, and get one hold to return in.
    pub(super) fn restart(&mut self, now: Time) {
        let latest = now.plus(self.hold);
        // The hold may have been longer in the last run.
        self.running.iter_mut().for_each(|start| start.release_at = start.release_at.min(latest));
        self.unread = [(0, latest)].into();
        if self.shown_below() > 0 {
            self.last_scrape = now;
        }
    }

    /// Whether scrapers still wait for this series' true value. They get one more hold after its
    /// release to read it. One that was never shown is awaited only if scrapers are about.
    pub(super) fn is_awaited(&self, serial: u64, now: Time) -> bool {
        let oldest_unread = self.unread.iter().find(|(_, read_by)| *read_by > now);
        !self.is_off()
            && serial >= oldest_unread.map_or(self.released_below, |(first, _)| *first)
            && (serial < self.shown_below() || now.since(self.last_scrape) < self.hold)
    }
}
