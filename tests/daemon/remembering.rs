//! The decoder remembers how earlier events were written, and that must change no result.

use serde_json::{Value, json};

use crate::support::events::{EXAMPLE, lines};
use crate::support::{Daemon, assert_contains};

fn veto_event(vetoes: &str) -> String {
    format!(r#"{{"type":"veto","job":"j","vetoes":{vetoes}}}"#)
}

#[test]
fn events_of_many_layouts_count_the_same() {
    fn scramble(value: &Value, random: &mut fastrand::Rng) -> String {
        let mut each = |value| scramble(value, random);
        match value {
            Value::Array(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(each)).join(","))
            }
            Value::Object(fields) => {
                let mut fields = Vec::from_iter(fields.iter().map(|(key, it)| (&**key, each(it))));
                let extra = ["jobs", "typ", "tier", "count"][random.usize(..4)];
                fields.extend((random.u8(..4) == 0).then(|| (extra, "null".into())));
                if random.bool() {
                    random.shuffle(&mut fields);
                }
                let space = if random.bool() { " " } else { "" };
                let fields = fields.iter().map(|(key, value)| format!("\"{key}\":{space}{value}"));
                format!("{{{}}}", Vec::from_iter(fields).join(&format!(",{space}")))
            }
            scalar => scalar.to_string(),
        }
    }
    let (mut random, plain, scrambled) =
        (fastrand::Rng::with_seed(1), Daemon::start(), Daemon::start());
    let examples = EXAMPLE.lines().map(|line| serde_json::from_str(line).unwrap());
    let events = examples.cycle().take(220).map(|event| scramble(&event, &mut random));
    let events: Vec<String> = events.collect();
    assert_eq!(scrambled.count(lines(&events)), 220);
    assert_eq!(plain.count(EXAMPLE.repeat(20)), 220);
    let counts = |daemon: &Daemon| {
        let samples = daemon.scrape().of_schedulers().samples.into_iter();
        // Sums of floats differ in their last digit with the order of adding.
        Vec::from_iter(samples.map(|(series, value)| (series, value as f32)))
    };
    assert_eq!(counts(&scrambled), counts(&plain));
}

#[test]
fn a_list_of_vetoes_counts_the_same_each_time() {
    let lists = [
        r#"[{"kind":"A","reason":"x"},{"kind":"a","reason":"y","dynamic":true}]"#,
        // These two are the same up to their first bracket.
        r#"[{"kind":"b","reason":"[1] x"}]"#,
        r#"[{"kind":"b","reason":"[1] y"}]"#,
    ];
    let daemon = Daemon::start();
    for _ in 0..2 {
        assert_eq!(daemon.count(lines(lists.map(veto_event)).repeat(3)), 9);
    }
    let sums = |metric, by: &[&str]| json!(daemon.scrape().sum_by(metric, by));
    assert_eq!(
        sums("sched_veto_reasons_total", &["kind", "reason"]),
        json!({"a/x": 6.0, "a/y": 6.0, "b/[1] x": 6.0, "b/[1] y": 6.0})
    );
    assert_eq!(sums("sched_vetoes_total", &["kind"]), json!({"a": 6.0, "b": 12.0}));
    assert_eq!(
        sums("sched_vetoed_offers_total", &["group"]),
        json!({"mixed": 6.0, "static": 12.0})
    );
}

#[test]
fn what_is_wrong_with_a_list_of_vetoes_is_said_each_time() {
    let daemon = Daemon::start();
    for (list, said) in [
        (r#"[{"kind":"k","why":1}]"#, r#""ignored_fields":["vetoes.why"]"#),
        (r#"[{"kind":"k","dynamic":1}]"#, "vetoes[0].dynamic is 1"),
        (r#"[{"kind":"k"},{"reason":"r"}]"#, "vetoes[1].kind is missing"),
        (r#"[{"kind":"k"},7]"#, "vetoes[1] is a number"),
        ("[]", "vetoes is missing or empty"),
    ] {
        for _ in 0..5 {
            assert_contains(&daemon.post(veto_event(list)).text, said);
        }
    }
}

#[test]
fn known_lists_count_towards_the_limit_of_a_body() {
    let event = veto_event(&json!(vec![json!({"kind": 1}); 20]).to_string());
    assert_contains(
        &Daemon::start().post(event.repeat(50_001)).expect(413).error(),
        "over 1000000",
    );
}
