//! What sources keep across restarts: their positions, the tasks that they follow, and when each
//! was last heard from.

use std::collections::BTreeMap;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use serde::{Deserialize, Serialize};

use super::{Changes, Component, Settings};
use crate::metrics::BadChange;
use crate::time::{Now, Time};

/// By the source's name.
#[derive(Default)]
pub struct SourceStates(BTreeMap<String, SourceState>);

#[derive(Default)]
struct SourceState {
    times: SourceTimes,
    /// Each is a [`Stored`](crate::source::Stored) value, which only its source can read.
    values: BTreeMap<Box<[u8]>, Box<[u8]>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceTimes {
    /// When an event was last accepted from it.
    pub last_event: Option<Time>,
    /// When it was last known to be missing nothing. A gap starts here.
    pub last_read: Option<Time>,
    /// When the exporter last ran with it, on the steady clock.
    pub last_configured: Time,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum SourceChange<'a> {
    /// `None` removes the key.
    Value {
        source: &'a str,
        #[serde(with = "serde_bytes")]
        key: &'a [u8],
        #[serde(with = "serde_bytes")]
        value: Option<&'a [u8]>,
    },
    Times(&'a str, SourceTimes),
    /// The source is gone, and all of its state with it.
    Swept(&'a str),
}

impl SourceStates {
    pub fn get(&self, source: &str, key: &[u8]) -> Option<&[u8]> {
        self.0.get(source)?.values.get(key).map(|value| &**value)
    }

    /// The first key from a bound on, with its value.
    pub fn next(&self, source: &str, from: Bound<&[u8]>) -> Option<(&[u8], &[u8])> {
        let (key, value) = self.0.get(source)?.values.range::<[u8], _>((from, Unbounded)).next()?;
        Some((key, value))
    }

    pub fn times(&self, source: &str) -> SourceTimes {
        self.0.get(source).map(|state| state.times).unwrap_or_default()
    }

    pub fn all_times(&self) -> impl Iterator<Item = (&str, SourceTimes)> {
        self.0.iter().map(|(name, state)| (&**name, state.times))
    }

    fn update(&mut self, source: &str, now: Now, update: impl FnOnce(&mut SourceState)) {
        match self.0.get_mut(source) {
            Some(state) => update(state),
            None => {
                let state = self.0.entry(source.to_owned()).or_default();
                state.times.last_configured = now.steady;
                update(state);
            }
        }
    }
}

impl Component for SourceStates {
    type Change<'a> = SourceChange<'a>;
    /// The source that is being saved, and the last of its keys that was.
    type Cursor = (String, Option<Vec<u8>>);

    fn new(_: &Settings) -> SourceStates {
        SourceStates::default()
    }

    fn apply(&mut self, change: SourceChange<'_>, now: Now) -> Result<(), BadChange> {
        match change {
            SourceChange::Value { source, key, value } => self.update(source, now, |state| {
                match value {
                    Some(value) => state.values.insert(key.into(), value.into()),
                    None => state.values.remove(key),
                };
            }),
            SourceChange::Times(source, times) => {
                self.update(source, now, |state| state.times = times);
            }
            SourceChange::Swept(source) => _ = self.0.remove(source),
        }
        Ok(())
    }

    fn save_first(&self, _: &mut Self::Cursor, out: &mut Changes) {
        self.all_times().for_each(|(source, times)| out.push(SourceChange::Times(source, times)));
    }

    fn save_next(&self, cursor: &mut Self::Cursor, out: &mut Changes) -> bool {
        let mut sources = self.0.range::<str, _>((Included(&*cursor.0), Unbounded));
        let next = sources.find_map(|(source, _)| {
            let last_key = cursor.1.as_deref().filter(|_| *source == cursor.0);
            Some((source, self.next(source, last_key.map_or(Unbounded, Excluded))?))
        });
        let Some((source, (key, value))) = next else { return false };
        out.push(SourceChange::Value { source, key, value: Some(value) });
        *cursor = (source.clone(), Some(key.to_vec()));
        true
    }
}
