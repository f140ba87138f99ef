//! The fingerprints of one scope that were counted in the last day. Times are on the steady clock.
//!
//! They stand in a queue in order of arrival, and each links to the previous one with the same
//! hash. A chain ends where it leaves the queue, so forgetting an id costs nothing.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::fast::RandomState;
use serde::{Deserialize, Serialize};

use crate::event::batch::Fingerprint;
use crate::time::Time;

const REMEMBERED_FOR: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, PartialEq, Eq)]
pub enum Lookup {
    New,
    Seen,
    /// Only the first eight bytes were seen. For a key, the last four stand for its body.
    SeenWithAnotherTail,
}

/// Consecutive fingerprints that arrived in the same second.
#[derive(Debug, Serialize, Deserialize)]
pub struct Run<'a> {
    /// The number of the first; they are numbered as they arrive.
    pub first: u64,
    pub at: u32,
    #[serde(borrow, with = "serde_bytes")]
    fingerprints: Cow<'a, [u8]>,
}

struct Link {
    fingerprint: Fingerprint,
    /// How far back the previous one with this hash stands; 0 if there is none.
    back: u32,
}

pub struct DedupWindow {
    limit: usize,
    queue: VecDeque<Link>,
    /// The number of the queue's front.
    first: u64,
    /// Those from this number on are staged: inserted, but not stored yet.
    stored_end: u64,
    /// By hash, the low bits of the number after the newest one's. A stale entry does no harm.
    heads: Vec<u32>,
    /// The first number of each second, and that second.
    seconds: VecDeque<(u64, u32)>,
    hasher: RandomState,
}

impl DedupWindow {
    pub fn new(limit: usize) -> DedupWindow {
        let (queue, seconds) = Default::default();
        DedupWindow {
            limit,
            queue,
            first: 0,
            stored_end: 0,
            heads: vec![0],
            seconds,
            hasher: RandomState::default(),
        }
    }

    pub fn remembered(&self) -> usize {
        self.queue.len()
    }

    /// How long ago an event may have been counted, and its retry still be known.
    pub fn horizon(&self, now: Time) -> Duration {
        match self.seconds.front() {
            Some((_, at)) if self.queue.len() >= self.limit => now.since(Time::from_seconds(*at)),
            _ => REMEMBERED_FOR,
        }
    }

    fn end(&self) -> u64 {
        self.first + self.queue.len() as u64
    }

    #[inline]
    fn head_of(&self, fingerprint: &Fingerprint) -> usize {
        let start = fingerprint.first_chunk().map_or(0, |start| u64::from_le_bytes(*start));
        self.hasher.hash_one(start) as usize & (self.heads.len() - 1)
    }

    #[inline]
    fn newest(&self, head: usize) -> usize {
        self.heads[head].wrapping_sub(self.first as u32).wrapping_sub(1) as usize
    }

    #[inline]
    pub fn find(&self, fingerprint: &Fingerprint) -> Lookup {
        let (mut position, mut lookup) = (self.newest(self.head_of(fingerprint)), Lookup::New);
        while let Some(link) = self.queue.get(position) {
            if link.fingerprint == *fingerprint {
                return Lookup::Seen;
            } else if link.fingerprint[..8] == fingerprint[..8] {
                lookup = Lookup::SeenWithAnotherTail;
            }
            position =
                if link.back == 0 { usize::MAX } else { position.wrapping_sub(link.back as usize) };
        }
        lookup
    }

    /// Readies these for `find` and `insert`. In a loop this tight, the cache misses overlap.
    pub fn prepare<'a>(&mut self, fingerprints: impl Iterator<Item = &'a Fingerprint>) {
        let positions: Vec<usize> =
            fingerprints.map(|one| self.newest(self.head_of(one))).collect();
        let links = positions.iter().filter_map(|position| self.queue.get(*position));
        std::hint::black_box(links.fold(0, |any, link| any | link.back));

        let needed = self.queue.len() + positions.len();
        if needed > self.queue.capacity() {
            let capacity = (2 * needed).min(self.usual_capacity()).max(needed + needed / 16);
            self.queue.reserve_exact(capacity - self.queue.len());
        }
        if self.heads.len() < self.most_heads().min(2 * needed) {
            self.link_all(needed);
        }
    }

    /// One commit can bring a million ids, however low the limit.
    fn most_heads(&self) -> usize {
        2 * self.limit.max(1 << 20)
    }

    fn usual_capacity(&self) -> usize {
        self.limit + self.limit / 8
    }

    #[inline]
    pub fn insert(&mut self, fingerprint: Fingerprint) {
        let back = self.link(&fingerprint, self.queue.len());
        self.queue.push_back(Link { fingerprint, back });
    }

    /// Returns whether it was new.
    #[inline]
    pub fn insert_if_new(&mut self, fingerprint: Fingerprint) -> bool {
        let is_new = self.find(&fingerprint) != Lookup::Seen;
        if is_new {
            self.insert(fingerprint);
        }
        is_new
    }

    #[inline]
    fn link(&mut self, fingerprint: &Fingerprint, position: usize) -> u32 {
        let head = self.head_of(fingerprint);
        let back = position.saturating_sub(self.newest(head));
        self.heads[head] = (self.first + position as u64 + 1) as u32;
        back as u32
    }

    fn link_all(&mut self, expected: usize) {
        self.heads =
            vec![self.first as u32; self.most_heads().min(4 * expected).next_power_of_two()];
        for position in 0..self.queue.len() {
            let fingerprint = self.queue[position].fingerprint;
            self.queue[position].back = self.link(&fingerprint, position);
        }
    }

    /// Forgets the inserted ones that the store did not take.
    pub fn clear_staged(&mut self) {
        while self.end() > self.stored_end {
            let Some(link) = self.queue.pop_back() else { break };
            let head = self.head_of(&link.fingerprint);
            self.heads[head] = match link.back {
                0 => self.first as u32,
                back => (self.end() as u32).wrapping_add(1).wrapping_sub(back),
            };
        }
    }

    pub fn expire(&mut self, now: Time) {
        let is_old = |(_, at): &&(u64, u32)| {
            now.since(Time::from_seconds(*at)).as_secs() > REMEMBERED_FOR.as_secs()
        };
        let kept = self.seconds.iter().find(|second| !is_old(second));
        self.forget(
            kept.map_or(self.stored_end, |(first, _)| *first).saturating_sub(self.first) as usize
        );
    }

    fn note_arrival(&mut self, first: u64, at: u32) {
        if self.seconds.back().is_none_or(|(_, last)| *last != at) {
            self.seconds.push_back((first, at));
        }
    }

    fn forget(&mut self, oldest: usize) {
        self.queue.drain(..oldest);
        self.first += oldest as u64;
        let end = self.end();
        while !self.seconds.is_empty()
            && self.seconds.get(1).map_or(end, |next| next.0) <= self.first
        {
            self.seconds.pop_front();
        }
    }
}

/// Storage. A checkpoint saves the queue from its back to its front while new ids arrive, so
/// what is read back grows at both ends and never has a gap.
impl DedupWindow {
    fn run(&self, first: u64, end: u64, at: u32) -> Run<'static> {
        let links = self.queue.range((first - self.first) as usize..(end - self.first) as usize);
        let fingerprints: Vec<Fingerprint> = links.map(|link| link.fingerprint).collect();
        Run { first, at, fingerprints: fingerprints.into_flattened().into() }
    }

    pub(super) fn staged(&self, now: Time) -> Option<Run<'static>> {
        (self.stored_end < self.end()).then(|| self.run(self.stored_end, self.end(), now.seconds()))
    }

    /// An empty run that tells a reader where the two ends start.
    pub(super) fn anchor(&self) -> Run<'static> {
        self.run(self.stored_end, self.stored_end, 0)
    }

    /// Some of those just before the number `end`, if any are left.
    pub(super) fn run_before(&self, end: u64) -> Option<Run<'static>> {
        let second = self.seconds.partition_point(|(first, _)| *first < end).checked_sub(1)?;
        let (first, at) = self.seconds[second];
        let first = first.max(self.first).max(end.saturating_sub(2048));
        (first < end).then(|| self.run(first, end, at))
    }

    /// Those that were not staged are linked only by [`DedupWindow::finish_replay`], all at once.
    pub(super) fn apply(&mut self, run: &Run<'_>) {
        let (fingerprints, _) = run.fingerprints.as_chunks();
        let links =
            fingerprints.iter().map(|fingerprint| Link { fingerprint: *fingerprint, back: 0 });
        let first = run.first.min(1 << 62);
        if first > self.end() {
            self.forget(self.queue.len());
            (self.first, self.stored_end) = (first, first);
        }
        if first == self.stored_end && !fingerprints.is_empty() {
            self.note_arrival(first, run.at);
            if self.end() == self.stored_end {
                self.queue.extend(links);
            }
            self.stored_end = self.end();
            self.forget(self.queue.len().saturating_sub(self.limit));
            self.queue.shrink_to(self.usual_capacity());
        } else if first < self.first && self.first - first <= fingerprints.len() as u64 {
            let missing = links.take((self.first - first) as usize).rev();
            for link in missing.take(self.limit - self.queue.len()) {
                self.queue.push_front(link);
                self.first -= 1;
                self.seconds.pop_front_if(|(_, at)| *at == run.at);
                self.seconds.push_front((self.first, run.at));
            }
        }
    }

    pub(super) fn finish_replay(&mut self, now: Time) {
        // A store of format 1 may have times from a clock that was ahead.
        self.seconds.iter_mut().for_each(|(_, at)| *at = now.seconds().min(*at));
        self.queue.shrink_to(self.usual_capacity());
        self.link_all(self.queue.len());
    }
}
