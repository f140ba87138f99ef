//! The committer with a clock that the tests set, so that days go by in no time.

use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::config::Config;
use crate::metrics::{Format, Scrape};
use crate::state::{Settings, SourceChange};
use crate::time::Now;

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

struct Rig {
    committer: Committer,
    now: Now,
    settings: Settings,
    folder: TempDir,
}

impl Rig {
    fn new(adjust: impl FnOnce(&mut Settings)) -> Rig {
        let mut settings = Config::default().state_settings();
        adjust(&mut settings);
        Rig::open(TempDir::new().unwrap(), settings)
    }

    fn open(folder: TempDir, settings: Settings) -> Rig {
        let telemetry = Telemetry::new().unwrap().into();
        let storage = Storage::open(folder.path(), &settings, Duration::ZERO, telemetry).unwrap();
        Rig { committer: storage.committer, now: storage.readers.clock.now(), settings, folder }
    }

    /// As after kill -9.
    fn restart(self) -> Rig {
        drop(self.committer);
        Rig::open(self.folder, self.settings)
    }

    fn pass(&mut self, time: Duration) {
        self.now = self.now.plus(time);
        while self.committer.maintain(self.now) {}
    }

    fn submission(&self, source: &str, events: impl IntoIterator<Item = Value>) -> Submission {
        let (json, mut batch) = (Value::from_iter(events).to_string(), Batch::default());
        crate::event::decode(json.as_bytes(), &mut batch, &mut |_| true).unwrap();
        Submission::new(batch.into(), self.committer.readers.source(source), DedupScope::PostedIds)
    }

    fn submit(&mut self, submission: Submission) -> Receipt {
        self.committer.commit(&[submission], false, self.now).remove(0).unwrap()
    }

    fn post(&mut self, events: impl IntoIterator<Item = Value>) -> Receipt {
        self.submit(self.submission("api", events))
    }

    /// Posts them, and returns how many went to `(other)`.
    fn overflowed(&mut self, events: impl IntoIterator<Item = Value>) -> u64 {
        let counter = self.committer.readers.telemetry.overflow_events.clone();
        let before = counter.get();
        self.post(events);
        counter.get() - before
    }

    fn text(&self, honour_holds: bool) -> String {
        let (state, mut text) = (self.committer.state.read(), Vec::new());
        let mut scrape = Scrape::new(&state.table, Format::Prometheus, honour_holds);
        scrape.write(&state.table, &state.pending, &mut text, usize::MAX);
        String::from_utf8(text).unwrap()
    }

    /// The value of the first line that has this part, as a person reads it.
    fn value(&self, part: &str) -> Option<f64> {
        value_in(&self.text(false), part)
    }

    /// The same, as Prometheus reads it.
    fn scrape(&mut self, part: &str) -> Option<f64> {
        self.committer.commit(&[], true, self.now);
        value_in(&self.text(true), part)
    }
}

fn value_in(text: &str, part: &str) -> Option<f64> {
    let line = text.lines().find(|line| !line.starts_with('#') && line.contains(part))?;
    line.rsplit(' ').next()?.parse().ok()
}

fn validation(job: impl ToString, outcome: &str) -> Value {
    json!({"type": "slot_validation", "job": job.to_string(), "outcome": outcome})
}

fn success(job: impl ToString) -> Value {
    validation(job, "success")
}

#[test]
fn an_id_is_remembered_for_a_day_across_restarts() {
    let event = || [json!({"type": "allocation_run", "duration_seconds": 1, "id": "a"})];
    let mut rig = Rig::new(|_| {});
    rig.post(event());
    rig.pass(12 * HOUR);
    rig = rig.restart();
    rig.pass(12 * HOUR - MINUTE);
    assert_eq!(rig.post(event()).duplicates, 1);
    rig.pass(2 * MINUTE);
    assert_eq!(rig.post(event()).accepted, 1);
}

#[test]
fn any_event_keeps_all_of_its_job_but_other_series_leave_one_by_one() {
    let sort = |sorter| json!({"type": "sort", "sorter": sorter, "duration_seconds": 0});
    let mut rig = Rig::new(|_| {});
    rig.post([validation("busy", "failed"), success("idle"), sort("unused")]);
    rig.pass(23 * HOUR);
    rig.post([success("busy"), sort("used")]);
    rig.pass(59 * MINUTE);
    assert!(rig.value("\"idle\"").is_some() && rig.value("\"unused\"").is_some());
    rig.pass(2 * MINUTE);
    let rig = rig.restart();
    let values = ["\"idle\"", "\"unused\"", "\"failed\"", "\"used\""].map(|part| rig.value(part));
    assert_eq!(values, [None, None, Some(1.0), Some(1.0)]);
}

#[test]
fn idle_time_is_kept_across_a_restart_and_a_ttl_of_zero_means_never() {
    let mut rig = Rig::new(|settings| settings.limits.job_ttl = Duration::ZERO);
    rig.post([success("old")]);
    rig.pass(1000 * HOUR);
    assert_eq!(rig.value("old"), Some(1.0));
    rig.settings.limits.job_ttl = 999 * HOUR;
    rig = rig.restart();
    rig.pass(Duration::ZERO);
    assert_eq!(rig.value("old"), None);
}

#[test]
fn a_series_stays_until_scrapers_have_had_its_true_value() {
    let mut rig = Rig::new(|settings| settings.limits.job_ttl = Duration::from_secs(1));
    rig.post([success("j")]);
    let mut minutes = Vec::new();
    for _ in 0..5 {
        minutes.push(rig.scrape("\"j\""));
        rig.pass(MINUTE);
    }
    assert_eq!(minutes, [Some(0.0), Some(0.0), Some(1.0), Some(1.0), None]);
}

#[test]
fn a_series_that_scrapers_missed_waits_for_them_after_a_restart() {
    let mut rig = Rig::new(|settings| settings.limits.job_ttl = Duration::from_secs(1));
    rig.post([success("shown")]);
    rig.scrape("shown");
    rig.post([success("missed")]);
    rig = rig.restart();
    rig.pass(MINUTE);
    assert_eq!(rig.value("missed"), Some(1.0));
    rig.pass(2 * MINUTE);
    assert_eq!(rig.value("missed"), None);
}

#[test]
fn expiry_gives_the_room_back_but_a_job_whose_events_fold_is_not_idle() {
    let mut rig = Rig::new(|settings| settings.limits.max_series = 200);
    assert!(rig.overflowed((0..500).map(success)) > 0);
    rig.pass(23 * HOUR);
    assert_eq!(rig.overflowed([validation(0, "failed")]), 1);
    rig = rig.restart();
    rig.pass(2 * HOUR);
    assert_eq!([r#"job_name="0""#, r#"job_name="1""#].map(|job| rig.value(job)), [Some(1.0), None]);
    assert_eq!(rig.overflowed((500..600).map(success)), 0);
}

#[test]
fn the_state_of_a_source_is_swept_a_week_after_it_has_gone() {
    let mut rig = Rig::new(|_| {});
    for source in ["kept", "gone"] {
        let mut submission = rig.submission(source, []);
        submission.changes.push(SourceChange::Value { source, key: b"k", value: Some(b"v") });
        rig.submit(submission);
    }
    rig.pass(30 * 24 * HOUR);
    rig = rig.restart();
    rig.committer.readers.source("kept");
    let has = |rig: &Rig| {
        ["kept", "gone"]
            .map(|source| rig.committer.state.read().sources.get(source, b"k").is_some())
    };
    rig.pass(6 * 24 * HOUR);
    assert_eq!(has(&rig), [true, true]);
    rig.pass(2 * 24 * HOUR);
    assert_eq!(has(&rig.restart()), [true, false]);
}

#[test]
fn a_wait_lasts_while_its_source_is_read_and_a_day_longer() {
    let mut rig = Rig::new(|_| {});
    let waiting = [json!({"type": "pending", "job": "j", "tasks": 3}), success("j")];
    rig.submit(rig.submission("nomad", waiting));
    let source = rig.committer.readers.source("nomad");
    source.reading();
    (0..10).for_each(|_| rig.pass(12 * HOUR));
    source.update(|status| status.is_up = Some(false));
    rig = rig.restart();
    let values =
        |rig: &Rig| ["sched_pending_tasks", "sched_slot_validations"].map(|part| rig.value(part));
    rig.pass(23 * HOUR);
    assert_eq!(values(&rig), [Some(3.0), Some(1.0)]);
    rig.pass(3 * HOUR);
    assert_eq!(values(&rig), [None, None]);
}
