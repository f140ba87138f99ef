//! A retry counts once.

use std::thread;

use serde_json::{Value, json};

use crate::support::events::{VALIDATIONS, gzip, lines, validation, with};
use crate::support::{Daemon, Setup, assert_contains, wait_until};

fn numbered(id: usize) -> Value {
    with(validation("j"), "id", id)
}

fn numbers(reply: Value) -> [u64; 3] {
    ["accepted", "duplicates", "rejected"].map(|name| reply[name].as_u64().unwrap())
}

#[test]
fn an_id_is_unique_within_its_scheduler_and_type() {
    let daemon = Daemon::start();
    let events = [
        numbered(1),
        with(numbered(1), "id", "1"),
        with(numbered(1), "job", "another"),
        with(numbered(1), "scheduler", "east"),
        with(numbered(1), "type", "slot_search"),
        with(with(numbered(1), "scheduler", "1"), "id", ""),
        validation("j"),
        validation("j"),
    ];
    assert_eq!(numbers(daemon.post(lines(events)).json()), [6, 2, 0]);
}

#[test]
fn the_id_of_an_invalid_event_is_free_for_the_mended_one() {
    let daemon = Daemon::start();
    assert_eq!(
        numbers(daemon.post(lines([numbered(1), with(numbered(2), "outcome", "?")])).json()),
        [1, 0, 1]
    );
    assert_eq!(
        numbers(daemon.post(lines([numbered(1), numbered(2)])).expect(200).json()),
        [1, 1, 0]
    );
}

#[test]
fn a_key_covers_its_whole_body_and_no_other() {
    let (daemon, key) = (Daemon::start(), ("Idempotency-Key", "batch-1"));
    let body = lines([validation("j"), validation("j"), json!({})]);
    daemon.post_with(&[key], "{broken").expect(400);
    assert_eq!(numbers(daemon.post_with(&[key], body.clone()).expect(200).json()), [2, 0, 1]);
    let daemon = daemon.crash_and_restart();
    assert_eq!(
        numbers(
            daemon.post_with(&[key, ("Content-Encoding", "gzip")], gzip(&body)).expect(200).json()
        ),
        [0, 2, 1]
    );
    assert_contains(
        &daemon.post_with(&[key], lines([validation("j")])).expect(422).error(),
        "another body",
    );
    assert_eq!(
        numbers(daemon.post_with(&[("Idempotency-Key", "batch-2")], body).json()),
        [2, 0, 1]
    );
    assert_eq!(daemon.scrape().one(VALIDATIONS), 4.0);
}

#[test]
fn copies_that_arrive_at_once_in_differently_cut_batches_count_once() {
    let (daemon, ids) = (&Daemon::start(), &(0..3000).collect::<Vec<usize>>());
    let accepted: u64 = thread::scope(|scope| {
        let senders = [17, 50, 64, 333, 1000, 3000].map(|size| {
            scope.spawn(move || {
                let by_id = ids
                    .chunks(size)
                    .map(|ids| daemon.count(lines(ids.iter().copied().map(numbered))))
                    .sum::<u64>();
                let keyed = (0..50).map(|key| {
                    daemon.post_with(
                        &[("Idempotency-Key", &key.to_string())],
                        lines([validation("j")]),
                    )
                });
                by_id + keyed.map(|reply| numbers(reply.expect(200).json())[0]).sum::<u64>()
            })
        });
        senders.into_iter().map(|sender| sender.join().unwrap()).sum()
    });
    assert_eq!((accepted, daemon.scrape().one(VALIDATIONS)), (3050, 3050.0));
}

#[test]
fn the_newest_ids_are_kept_up_to_the_limit_and_a_gauge_says_how_far_back() {
    let daemon = Setup::new().flag("--limits.max-ids", 5000).start();
    let horizon = |daemon: &Daemon| {
        daemon.scrape().one(r#"sched_exporter_retry_horizon_seconds{memory="posted_ids"}"#)
    };
    assert_eq!(horizon(&daemon), 86_400.0);
    let key = [("Idempotency-Key", "outlives the flood")];
    daemon.post_with(&key, lines([validation("j")]));
    (0..12).for_each(|batch| {
        _ = daemon.count(lines((batch * 1000..(batch + 1) * 1000).map(numbered)))
    });
    wait_until("the horizon to shrink", || horizon(&daemon) < 3600.0);

    daemon.force_checkpoint();
    let daemon = daemon.crash_and_restart();
    assert_eq!(daemon.count(lines((7000..12_000).map(numbered))), 0);
    assert!(!daemon.knows_id(6999));
    assert_eq!(numbers(daemon.post_with(&key, lines([validation("j")])).json()), [0, 1, 0]);

    let daemon = daemon.kill().flag("--limits.max-ids", 10).start();
    assert!(daemon.knows_id(11_991) && daemon.knows_id(6999) && !daemon.knows_id(11_990));
}

#[test]
#[ignore = "posts four million events, which is slow without --release"]
fn two_million_ids_are_remembered_across_a_crash_by_default() {
    let batch = |batch: usize| {
        lines((0..10_000).map(|id| {
            format!(r#"{{"type":"allocation_run","duration_seconds":1,"id":"{batch}-{id}"}}"#)
        }))
    };
    let daemon = Daemon::start();
    assert_eq!((0..200).map(|number| daemon.count(batch(number))).sum::<u64>(), 2_000_000);
    let daemon = daemon.crash_and_restart();
    assert_eq!((0..200).map(|number| daemon.count(batch(number))).sum::<u64>(), 0);
}
