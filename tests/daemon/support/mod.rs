//! What the tests share: the real binary, a reader of scrapes, and a real Prometheus.

pub mod api_server;
pub mod browser;
mod daemon;
pub mod disk;
pub mod events;
pub mod pki;
pub mod prometheus;
mod scrape;
pub mod socket;
pub mod store;

use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

pub use daemon::{Daemon, Response, Setup, client, program};
pub use scrape::Scrape;

/// Only a bound on a test that has already failed.
const PATIENCE: Duration = Duration::from_secs(60);

/// Asks until there is an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A file of the real data that lies beside the repository. Only ignored tests may ask.
pub fn shared(path: &str) -> PathBuf {
    let path = repo("../shared").join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// Compares a generated file with the one in the repository; `UPDATE=1` rewrites it.
#[track_caller]
pub fn assert_current(path: &str, generated: &str) {
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(repo(path), generated).unwrap();
    }
    let committed = std::fs::read_to_string(repo(path)).unwrap_or_default();
    let difference = committed.lines().zip(generated.lines()).find(|(old, new)| old != new);
    assert!(
        committed == generated,
        "{path} is out of date; run the tests with UPDATE=1\n{difference:#?}"
    );
}

/// A process that ends with the test that started it.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
