//! The runs in `sacct`'s output, as the JSON of events.

use std::io::{self, BufRead};

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::event::{Event, Resources, Victim};
use crate::send::outbox::Outbox;
use crate::send::split::Item;
use crate::send::window::Place;
use crate::source::sacct::{Error, Line, Options, Reader};

pub(super) fn starts_with_header(text: &[u8]) -> bool {
    let line = text.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
    !line.contains(&b'{') && memchr::memmem::find(line, b"JobID").is_some()
}

/// Returns the reader's warnings about the file as a whole.
pub(super) fn read(
    text: impl BufRead,
    scheduler: Option<String>,
    timezone: Option<TimeZone>,
    outbox: &Outbox,
) -> io::Result<Vec<String>> {
    let fault = |error| match error {
        Error::Io(error) => error,
        other => io::Error::new(io::ErrorKind::InvalidInput, other),
    };
    let mut reader = Reader::new(text, Options { scheduler, timezone }).map_err(fault)?;
    for line in &mut reader {
        let Line { number, events } = line.map_err(fault)?;
        let [start, next] = [number, number + 1].map(|line| Place { line, column: 1 });
        let put = |content: Result<&[u8], String>| outbox.put(Item { content, start, next });
        let flow = match events {
            Ok(events) => {
                events.iter().try_for_each(|it| put(Ok(json_of(it).to_string().as_bytes())))
            }
            Err(why) => put(Err(why)),
        };
        if flow.is_break() {
            break;
        }
    }
    Ok(reader.notes())
}

/// A run is a preemption or a finished task. The other type's fields are left `null`.
fn json_of(event: &Event<'_>) -> Value {
    let name = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let amounts = |resources: &Resources<'_>| -> Value { resources.iter().cloned().collect() };
    let victim = |victim: &Victim<'_>| {
        json!({
            "tenant": victim.tenant,
            "job": victim.job,
            "tier": victim.tier,
            "task": victim.task,
            "node": victim.node,
            "resources": amounts(&victim.resources),
            "runtime_seconds": victim.runtime_seconds,
            "lost_seconds": victim.lost_seconds,
        })
    };
    json!({
        "type": event.r#type.map(|r#type| r#type.name()),
        "id": event.id,
        "time": event.time.map(|time| time.timestamp()),
        "scheduler": event.scheduler,
        "tenant": event.tenant,
        "job": event.job,
        "tier": name(&event.tier),
        "cause": name(&event.cause),
        "victims": (!event.victims.is_empty()).then(|| Value::from_iter(event.victims.iter().map(victim))),
        "resources": event.resources.as_ref().map(amounts),
        "runtime_seconds": event.runtime_seconds,
    })
}
