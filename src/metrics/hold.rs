//! The hold on new series. `increase()` cannot see a counter that is born at 1, so scrapers read
//! a new series as 0 for a while, counted from the first scrape that shows it.
//!
//! Series are numbered as they are born, and a scrape shows all that exist. So the held ones are
//! always those from some serial on, and a series needs no state of its own.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Time;

/// A scrape that was the first to show some series.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Showing {
    /// It showed the serials below this one.
    pub below: u64,
    pub release_at: Time,
}

pub struct Holds {
    hold: Duration,
    /// Oldest first. Each is stored, so that no restart can take its release back.
    showings: VecDeque<Showing>,
    released_below: u64,
    /// Released series that scrapers may not have read yet: serials below a bound, until a time.
    settling: VecDeque<(u64, Time)>,
    settled_below: u64,
    last_scrape: Time,
}

impl Holds {
    pub(super) fn new(hold: Duration) -> Holds {
        Holds {
            hold,
            showings: VecDeque::new(),
            released_below: 0,
            settling: VecDeque::new(),
            settled_below: 0,
            last_scrape: Time::default(),
        }
    }

    pub fn is_off(&self) -> bool {
        self.hold.is_zero()
    }

    /// The first serial that scrapers read as 0.
    pub fn held_from(&self) -> u64 {
        if self.is_off() { u64::MAX } else { self.released_below }
    }

    pub fn released_below(&self) -> u64 {
        self.released_below
    }

    pub fn showings(&self) -> impl Iterator<Item = Showing> {
        self.showings.iter().copied()
    }

    pub(super) fn shown_below(&self) -> u64 {
        self.showings.back().map_or(self.released_below, |showing| showing.below)
    }

    /// What must be stored before a scraper is shown the series below this serial, if anything.
    pub fn showing(&self, below: u64, now: Time) -> Option<Showing> {
        let is_first = !self.is_off() && below > self.shown_below();
        is_first.then(|| Showing { below, release_at: now.plus(self.hold) })
    }

    pub fn show(&mut self, showing: Showing) {
        if showing.below > self.shown_below() {
            self.showings.push_back(showing);
        }
    }

    pub fn note_scrape(&mut self, now: Time) {
        self.last_scrape = now;
        self.advance(now);
    }

    /// Scrapers that came before a restart are expected back.
    pub fn note_start(&mut self, now: Time) {
        if self.shown_below() > 0 {
            self.last_scrape = now;
        }
    }

    pub fn release(&mut self, below: u64) {
        self.released_below = self.released_below.max(below);
        while self.showings.pop_front_if(|showing| showing.below <= below).is_some() {}
    }

    /// Releases the series whose time has come.
    pub fn advance(&mut self, now: Time) {
        // Also ends a wait that a longer hold began, or a clock that has since been set back.
        let latest = now.plus(self.hold);
        self.showings
            .iter_mut()
            .for_each(|showing| showing.release_at = showing.release_at.min(latest));
        while let Some(showing) = self.showings.pop_front_if(|showing| showing.release_at <= now) {
            self.released_below = showing.below;
        }
        if self.released_below
            > self.settling.back().map_or(self.settled_below, |(below, _)| *below)
        {
            self.settling.push_back((self.released_below, latest));
        }
        while let Some((below, _)) = self.settling.pop_front_if(|(_, until)| *until <= now) {
            self.settled_below = below;
        }
    }

    /// Whether scrapers still wait for this series' true value. They get one more hold after its
    /// release to read it. One that was never shown is awaited only if scrapers are about.
    pub(super) fn is_awaited(&self, serial: u64, now: Time) -> bool {
        !self.is_off()
            && serial >= self.settled_below
            && (serial < self.shown_below() || now.since(self.last_scrape) < self.hold)
    }
}
