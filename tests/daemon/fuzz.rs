//! Seeded mutations of bodies and of stores. `FUZZ_ROUNDS` runs more than the quick default.

use fastrand::Rng;
use sched_exporter::config::Config;
use sched_exporter::metrics::{Format, Scrape as Exposition};
use sched_exporter::state::State;
use sched_exporter::store::Store;
use sched_exporter::time::Now;

use crate::support::events::{EXAMPLE, validation, with};
use crate::support::store::{framed, frames};
use crate::support::{Daemon, Scrape, Setup};

const TOKENS: [&str; 20] = [
    "null",
    "true",
    "-0",
    "-0.0",
    "1e308",
    "1e999",
    "5e-324",
    "315576000",
    "1000000000",
    "18446744073709551616",
    "[]",
    "{}",
    "[[]]",
    "\"\"",
    "\"\\ud800\"",
    "\"\\u0000\\n\\\"\"",
    "\"İ\"",
    "\"(other)\"",
    "\"preemption\"",
    "{\"job\":1}",
];

fn rounds(quick: u64) -> std::ops::Range<u64> {
    0..std::env::var("FUZZ_ROUNDS").map_or(quick, |rounds| rounds.parse().unwrap())
}

fn mutate_bytes(random: &mut Rng, bytes: &mut Vec<u8>) {
    let (at, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
    let length = random.usize(..40).min(bytes.len() - at.max(from) - 1);
    match random.u8(..5) {
        0 => bytes[at] = random.u8(..),
        1 => bytes[at] ^= 1 << random.u8(..8),
        2 => bytes[at..at + length.min(9)].fill(0xFF),
        3 => drop(bytes.drain(at..at + length)),
        _ => drop(bytes.splice(at..at, bytes[from..from + length].to_vec())),
    }
}

/// Swaps a plain value for another, so that the body is mostly still JSON.
fn mutate_value(random: &mut Rng, body: &mut Vec<u8>) {
    let colons: Vec<usize> = memchr::memchr_iter(b':', body).collect();
    let start = colons[random.usize(..colons.len())] + 1;
    let end = start + body[start..].iter().position(|byte| b",}{[".contains(byte)).unwrap_or(0);
    if end > start {
        body.splice(start..end, TOKENS[random.usize(..TOKENS.len())].bytes());
    }
}

#[test]
fn no_body_panics_the_daemon_or_spoils_a_scrape() {
    let daemon = Setup::new().flag("--limits.max-series", 1000).start();
    for seed in rounds(1000) {
        let (random, mut body) = (&mut Rng::with_seed(seed), EXAMPLE.as_bytes().to_vec());
        (0..random.u8(..12)).for_each(|_| mutate_value(random, &mut body));
        (0..random.u8(..3)).for_each(|_| mutate_bytes(random, &mut body));
        let values = str::from_utf8(&body).ok().and_then(|text| {
            serde_json::Deserializer::from_str(text)
                .into_iter::<serde_json::Value>()
                .collect::<Result<Vec<_>, _>>()
                .ok()
        });
        let response = daemon.post_with(&[], body);
        let reply = response.json();
        assert!(matches!(response.status, 200 | 400), "seed {seed}: {reply}");
        if let Some(values) = values.filter(|values| values.iter().all(|value| !value.is_array())) {
            let taken =
                ["accepted", "duplicates", "rejected"].map(|name| reply[name].as_u64().unwrap());
            assert_eq!(taken.iter().sum::<u64>(), values.len() as u64, "seed {seed}: {reply}");
        }
    }
    let scrape = daemon.scrape().of_schedulers();
    assert!(
        scrape.samples.len() > 500
            && scrape.samples.values().all(|value| value.is_finite() && value.is_sign_positive())
    );
    assert_eq!(daemon.crash_and_restart().scrape().of_schedulers(), scrape);
}

/// The checksums are mended, or they would catch everything. It runs in this process, for speed.
#[test]
fn no_store_panics_recovery_or_spoils_a_scrape() {
    let daemon = Daemon::start();
    for id in 0..3 {
        daemon.post_with(
            &[("Idempotency-Key", &id.to_string())],
            format!("{EXAMPLE}{}", with(validation(id), "id", id)),
        );
        daemon.scrape_as_prometheus();
    }
    let setup = daemon.stop();
    let (path, file) = setup.newest_file();
    let (header, mut whole) = frames(&file);
    whole.retain(|payload| !payload.is_empty());

    let settings = Config::default().state_settings();
    let (mut opened, mut refused) = (0, 0);
    for seed in rounds(300) {
        let (random, mut payloads) = (&mut Rng::with_seed(seed), whole.clone());
        for _ in 0..random.u8(1..3) {
            let at = random.usize(..payloads.len());
            match random.u8(..8) {
                0 => payloads.swap(at, random.usize(..whole.len())),
                1 => payloads.push(payloads[at].clone()),
                _ => mutate_bytes(random, &mut payloads[at]),
            }
        }
        std::fs::write(&path, framed(header, &payloads)).unwrap();
        let mut state = State::new(&settings);
        if Store::open(&setup.storage(), &mut state).is_err()
            || state.finish_replay(&settings, Now::default()).is_err()
        {
            refused += 1;
            continue;
        }
        let (table, mut text) = (&state.table, Vec::new());
        Exposition::new(table, Format::Prometheus, false).write(
            table,
            &state.pending,
            &mut text,
            usize::MAX,
        );
        assert_eq!(
            Scrape::parse(str::from_utf8(&text).unwrap()).samples.len(),
            table.lines() + state.pending.lines(),
            "seed {seed}"
        );
        opened += 1;
    }
    assert!(opened > 0 && refused > 0, "{opened} opened, {refused} refused");
}
