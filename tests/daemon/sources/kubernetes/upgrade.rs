//! The cluster's part in the test of a store that 0.1.0 wrote in mid-run.

use super::cluster::{Cluster, EVENTS, PODS};
use super::recordings::{LOG_DELAY, changes, play};
use super::settled;
use super::truth::Truth;
use crate::sources::mock::Mock;
use crate::sources::rig::Server;
use crate::support::{Daemon, repo};

const RECORDING: &str = "tests/fixtures/kubernetes/A";

pub struct Recording(pub Server<Cluster>);

impl Recording {
    pub fn new() -> Recording {
        Recording(Server::up(Mock::plain()))
    }

    /// Plays the lines that 0.1.0 saw, or all the others. It saw two Events ahead of their pods.
    pub fn play(&self, seen: bool) {
        let all = changes(&repo(RECORDING));
        for collection in [PODS, EVENTS] {
            let was_seen = |line| match collection {
                PODS => line <= 57,
                _ => matches!(line, 1..=6 | 17 | 18),
            };
            let lines = (1..).zip(all.iter().filter(|change| change.0 == collection));
            let part = lines.filter(|(line, _)| was_seen(*line) == seen);
            play(&self.0.scheduler, &Vec::from_iter(part.map(|(_, change)| change.clone())));
        }
    }

    pub fn assert_true(&self, daemon: &Daemon, scheduler: &str) {
        let scrape = settled(&self.0.scheduler, daemon).of_scheduler(scheduler);
        Truth::read(&repo(RECORDING)).assert_equals(&scrape, LOG_DELAY);
    }
}
