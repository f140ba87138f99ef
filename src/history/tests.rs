//! The file by itself. tests/daemon/reports compares its reports with a model.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::window::DAY_MS;
use super::*;
use crate::event::{Batch, decode};
use crate::time::Time;

const START: u64 = 20_000 * DAY_MS;
const NOW: Time = Time(START + 100 * DAY_MS);
const FOR_EVER: Time = Time(0);

fn facts(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    let mut batch = Batch::default();
    decode(Value::from_iter(events).to_string().as_bytes(), &mut batch, &mut |_| true).unwrap();
    assert_eq!(batch.rejected, 0, "{:?}", batch.errors);
    let mut facts = Facts::new(NOW);
    for event in batch.events() {
        facts.push(&batch, event, event.time.unwrap_or(NOW));
    }
    facts.into_bytes()
}

/// It loses 2 GPUs for 10 s.
fn preemption(scheduler: &str, job: &str, millis: u64) -> Value {
    let victim = json!({"tenant": "lab", "job": job, "task": format!("{job}-0"),
        "resources": {"gpu": 2, "fpga": 1}, "runtime_seconds": 10});
    json!({"type": "preemption", "scheduler": scheduler, "tenant": "web", "job": "front",
        "time": (START + millis) as f64 / 1e3, "victims": [victim]})
}

/// It used 1 GPU for 5 s.
fn finished(scheduler: &str, millis: u64) -> Value {
    json!({"type": "task_finished", "scheduler": scheduler, "tenant": "lab", "job": "a",
        "time": (START + millis) as f64 / 1e3, "resources": {"gpu": 1}, "runtime_seconds": 5})
}

fn with_id(mut event: Value, id: &str) -> Value {
    event["id"] = id.into();
    event
}

fn new_history() -> (TempDir, Writer) {
    let folder = tempdir().unwrap();
    let writer = Writer::create(folder.path(), 7, 0, Time(START)).unwrap();
    (folder, writer)
}

/// Lost tasks, lost GPU-seconds and ended GPU-seconds, on which sums, packs and rows must agree.
fn totals(folder: &Path, window: Window) -> Result<(u64, f64, f64)> {
    let snapshot = Snapshot::open(folder, FOR_EVER, Cancel::default())?;
    let (gpu, mut sums) = (snapshot.find("gpu")?, TenantSums::default());
    snapshot.tenant_sums(window)?.iter().for_each(|(_, more)| sums.add(more));
    let work = gpu.map(|gpu| *sums.of(gpu)).unwrap_or_default();
    let mut listed = (0, 0.0);
    snapshot.scan(window, |pack, indexes| -> Result<()> {
        for index in indexes {
            let victim = snapshot.victim(pack.number(*index))?;
            let job = snapshot.name(victim.name(Dimension::Job))?;
            assert_eq!(snapshot.find(&job)?, Some(pack.name(Dimension::Job, *index)));
            listed.0 += victim.figures.tasks;
            listed.1 += victim.lost_work().find(|it| it.0 == "gpu").map_or(0.0, |it| it.1);
        }
        Ok(())
    })?;
    assert_eq!((sums.lost_tasks, work.lost), listed);
    assert_eq!((sums.caused_tasks, work.caused), listed);
    Ok((sums.lost_tasks, work.lost, work.ended()))
}

fn rows(folder: &Path, table: &str) -> u32 {
    let outsider = rusqlite::Connection::open(folder.join(FILE)).unwrap();
    outsider.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

#[test]
fn facts_are_filed_once_under_their_numbers() {
    assert!(Writer::open(tempdir().unwrap().path()).unwrap().is_none());
    let (folder, mut writer) = new_history();
    let one = facts([preemption("east", "a", 0), finished("east", 0)]);
    writer.apply([(1, &*one), (2, &[][..])], FOR_EVER).unwrap();
    drop(writer);
    let mut writer = Writer::open(folder.path()).unwrap().unwrap();
    assert_eq!((writer.store_id(), writer.applied()), (7, 2));
    writer.apply([(1, &*one), (3, &*one)], FOR_EVER).unwrap();
    assert_eq!(totals(folder.path(), Window::ALL), Ok((2, 40.0, 50.0)));

    let destination = tempdir().unwrap();
    assert_eq!(copy(folder.path(), destination.path(), 8), Ok(3));
    assert_eq!(Writer::open(destination.path()).unwrap().unwrap().store_id(), 8);
    assert_eq!(totals(destination.path(), Window::ALL), Ok((2, 40.0, 50.0)));
}

/// Journals hold these bytes. If this fails, the facts need a new version.
#[test]
fn the_encoding_of_facts_does_not_change() {
    let bytes = facts([with_id(preemption("east", "a", 0), "1"), finished("east", 0)]);
    assert_eq!((bytes.len(), xxhash_rust::xxh3::xxh3_64(&bytes)), (181, 10898247611301105439));
}

#[test]
fn an_import_adds_only_what_the_history_lacks() {
    let (folder, mut writer) = new_history();
    let (twin, named) = (preemption("east", "a", 5), with_id(finished("east", 5), "run"));
    writer.apply([(1, &*facts([twin.clone(), named.clone(), named.clone()]))], FOR_EVER).unwrap();
    let file = facts([twin.clone(), twin, named, finished("east", 6), finished("east", 0)]);
    let oldest = Time(START + 1);
    let filed = |accepted, duplicates| Ok(Filed { accepted, duplicates, too_old: vec![4] });
    assert_eq!(writer.import(&file, oldest), filed(2, 2));
    assert_eq!(writer.import(&file, oldest), filed(0, 4));
    assert_eq!(totals(folder.path(), Window::ALL), Ok((2, 40.0, 50.0)));

    let triplets = facts(["x", "y", "z"].map(|id| with_id(preemption("east", "a", 5), id)));
    assert_eq!(writer.import(&triplets, oldest).unwrap().accepted, 1);
    assert_eq!(writer.import(&triplets, oldest).unwrap().accepted, 0);
}

#[test]
fn a_stretch_that_was_forgotten_can_be_imported_again() {
    let (folder, mut writer) = new_history();
    let events = (0..1500).flat_map(|n| {
        let (time, job) = (n * 72_000, format!("job-{}", n % 7));
        [preemption("east", &job, time), preemption("west", &job, time), finished("east", time)]
    });
    let file = facts(events);
    writer.import(&file, FOR_EVER).unwrap();
    let whole = totals(folder.path(), Window::ALL);
    assert_eq!(whole, Ok((3000, 60_000.0, 67_500.0)));

    let (from, to) = (Time(START + 3_600_000 * 20), Time(START + 3_600_000 * 26));
    assert!(matches!(writer.forget("east", from, Time(to.0 + 1)), Err(Error::Refused(_))));
    assert_eq!(writer.forget("east", from, to), Ok(300));
    assert_eq!(totals(folder.path(), Window { from, to }), Ok((300, 6000.0, 6000.0)));
    assert_eq!(totals(folder.path(), Window::ALL), Ok((2700, 54_000.0, 60_000.0)));
    assert_eq!((rows(folder.path(), "preemptions"), rows(folder.path(), "gaps")), (2700, 1));

    assert_eq!(writer.import(&file, FOR_EVER).unwrap().accepted, 600);
    assert_eq!(totals(folder.path(), Window::ALL), whole);
    assert_eq!(rows(folder.path(), "gaps"), 0);
}

#[test]
fn old_days_go_at_once_for_readers_and_leave_nothing_behind() {
    let (folder, mut writer) = new_history();
    let old = facts((0..5000).map(|n| preemption("east", "old", n)).chain([finished("east", 0)]));
    let new = facts([preemption("east", "new", 50 * DAY_MS)]);
    writer.apply([(1, &*old), (2, &*new)], FOR_EVER).unwrap();
    let oldest = Time(START + 40 * DAY_MS);
    let mut steps = 0;
    while writer.expire(oldest).unwrap() {
        assert_eq!(totals(folder.path(), Window::ALL), Ok((1, 20.0, 20.0)));
        (writer, steps) = (Writer::open(folder.path()).unwrap().unwrap(), steps + 1);
    }
    assert!(steps > 3);
    let left = ["victims", "packs", "seen", "finished", "tenant_days", "names WHERE name = 'old'"];
    assert_eq!(left.map(|table| rows(folder.path(), table)), [1, 1, 1, 0, 2, 0]);

    // The retention is made longer, and then again in the middle of a sweep.
    for oldest in [oldest, Time(oldest.0 + DAY_MS)] {
        writer.import(&old, FOR_EVER).unwrap();
        assert_eq!(totals(folder.path(), Window::ALL), Ok((5001, 100_020.0, 100_025.0)));
        assert_eq!(writer.expire(oldest), Ok(true));
    }
}

#[test]
fn damage_is_never_read_as_another_figure() {
    let (folder, mut writer) = new_history();
    let events = (0..12).flat_map(|n| {
        [preemption("east", &format!("job-{n}"), n * DAY_MS / 4), finished("east", n * DAY_MS / 4)]
    });
    writer.import(&facts(events), FOR_EVER).unwrap();
    drop(writer);
    let window = Window { from: Time(START + 1), to: Time(START + 5 * DAY_MS / 2) };
    let (path, expected) = (folder.path().join(FILE), totals(folder.path(), window));
    let whole = std::fs::read(&path).unwrap();
    // Most of the file is empty, and most of the rest is the text of the schema.
    let is_used =
        |at: &usize| whole[*at] != 0 && !whole[at - 8..*at].iter().all(|it| (32..127).contains(it));
    let used: Vec<usize> = (100..whole.len()).filter(is_used).collect();
    let (mut random, mut noticed) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..400 {
        let mut damaged = whole.clone();
        damaged[*random.choice(&used).unwrap()] ^= 1 << random.u8(..8);
        std::fs::write(&path, damaged).unwrap();
        match totals(folder.path(), window) {
            Err(Error::Damaged(_)) => noticed += 1,
            read => assert_eq!(read, expected),
        }
    }
    assert!(noticed > 100, "{noticed}");
}

#[test]
fn opening_balances_reach_every_total_that_was_stored() {
    let mut opening = Opening::new(NOW, FOR_EVER);
    for (account, tasks) in [
        (Account::Lost(["east", "lab", "a"]), 5.0),
        (Account::Lost(["east", "lab", "b"]), 2.0),
        (Account::Caused(["east", "web", "front"]), 4.0),
        (Account::Caused(["east", "", UNKNOWN]), 1.0),
        (Account::Pair(["east", "lab", "a", "web", "front"]), 3.0),
        (Account::Flow(["east", "web", "lab"]), 9.0),
        (Account::Flow(["east", UNKNOWN, "lab"]), 1.0),
    ] {
        opening.total(account, Measure::Tasks, tasks, Time(START));
        opening.total(account, Measure::Work("gpu"), tasks * 20.0, Time(START));
    }
    opening.total(Account::Lost(["east", "lab", "a"]), Measure::Ended("gpu"), 500.0, Time(START));
    let victim = ("lab", "a", "", "a-0", Some(10.0), Some(10.0), vec![("gpu", 20.0)]);
    let listed = (START + 5, None::<f64>, "east", "web", "front", 1_u32, 1_u32, vec![victim]);
    opening.preemption(&postcard::to_stdvec(&listed).unwrap());

    let (folder, mut writer) = new_history();
    writer.apply([(1, &*opening.into_facts().into_bytes())], FOR_EVER).unwrap();
    assert_eq!(totals(folder.path(), Window::ALL), Ok((10, 200.0, 500.0)));
    let outsider = rusqlite::Connection::open(folder.path().join(FILE)).unwrap();
    let tasks_by = |key: &str| -> BTreeMap<String, u32> {
        let query = format!("SELECT {key}, sum(tasks) FROM preemptions GROUP BY 1");
        let mut query = outsider.prepare(&query).unwrap();
        query.query_map([], |row| row.try_into()).unwrap().map(|row| row.unwrap()).collect()
    };
    assert_eq!(json!(tasks_by("job")), json!({"a": 5, "b": 2, "(other)": 3}));
    assert_eq!(json!(tasks_by("preemptor_job")), json!({"front": 4, UNKNOWN: 1, "(other)": 5}));
    assert_eq!(json!(tasks_by("task")), json!({"a-0": 1, "": 9}));
}
