//! The rows of `victims`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use rusqlite::Connection;
use serde::Serialize;
use strum::EnumCount;

use super::database::checksum;
use super::inserter::NewRow;
use super::{Dimension, Error, Kind, NameId, Result, facts};
use crate::key;
use crate::time::Time;

/// These have columns of their own, so the list is part of the stored format. The rest share one
/// column, as JSON.
const COLUMN_RESOURCES: [&str; 5] = ["cpu", "cpu_mhz", "gpu", "memory_bytes", "disk_bytes"];

/// Names one decision for as long as it is in the history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecisionId {
    pub time: Time,
    pub(super) tag: i64,
}

impl DecisionId {
    /// Of the fact at `position` among those that are filed under `number`. So a commit knows the
    /// id before the history has the decision.
    pub fn new(time: Time, number: u64, position: u32) -> DecisionId {
        DecisionId { time, tag: ((number << 24) + u64::from(position)) as i64 }
    }

    /// Imported facts have no number, so they go by the row of their first victim.
    pub(super) fn imported(time: Time, first_row: u64) -> DecisionId {
        DecisionId { time, tag: -(first_row as i64) }
    }
}

impl fmt::Display for DecisionId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}_{}", self.time.0, self.tag)
    }
}

impl FromStr for DecisionId {
    type Err = ();

    fn from_str(text: &str) -> Result<DecisionId, ()> {
        let (time, tag) = text.split_once('_').ok_or(())?;
        Ok(DecisionId { time: Time(time.parse().map_err(drop)?), tag: tag.parse().map_err(drop)? })
    }
}

impl Kind {
    /// What amounts are multiplied by to give lost work, if that is known.
    #[inline]
    pub(super) fn lost_factor(self, lost: Option<f64>, tasks: u64) -> Option<f64> {
        match self {
            Kind::Task => lost.map(|seconds| seconds * tasks as f64),
            _ => Some(1.0),
        }
    }
}

/// What a victim's row and its pack both hold.
#[derive(Debug, Serialize)]
pub struct Figures {
    pub number: u64,
    pub time: Time,
    pub names: [NameId; Dimension::COUNT],
    pub kind: Kind,
    pub tasks: u64,
    pub decisions: u64,
    pub is_uncosted: bool,
    pub runtime: Option<f64>,
    pub lost: Option<f64>,
}

/// What only its row holds, or holds in another form.
#[derive(Serialize)]
struct Details<'a> {
    /// From its time to its arrival, in milliseconds.
    delay: i64,
    decision: i64,
    /// A task's name often begins with its job's, which is then left out.
    task_follows_job: bool,
    task: &'a str,
    amounts: [Option<f64>; COLUMN_RESOURCES.len()],
    other_resources: Option<&'a str>,
}

/// Makes a victim's row.
pub(super) fn row(
    figures: &Figures,
    victim: &facts::Victim<'_>,
    decision: DecisionId,
    received: Time,
) -> NewRow {
    let (mut amounts, mut others) = ([None; COLUMN_RESOURCES.len()], BTreeMap::new());
    for &(resource, amount) in &victim.amounts {
        match COLUMN_RESOURCES.iter().position(|usual| facts::raw(usual) == resource) {
            Some(column) => amounts[column] = Some(stored(amount)),
            None => drop(others.insert(key::text(resource), amount)),
        }
    }
    let others = (!others.is_empty()).then(|| serde_json::to_string(&others).ok()).flatten();
    let rest_of_task = victim.task.strip_prefix(&**victim.job);
    let details = Details {
        delay: received.0 as i64 - figures.time.0 as i64,
        decision: decision.tag,
        task_follows_job: rest_of_task.is_some(),
        task: key::text(rest_of_task.unwrap_or(victim.task)),
        amounts,
        other_resources: others.as_deref(),
    };
    let (names, checksum) = (figures.names.map(i64::from), checksum(&(figures, &details)));
    #[rustfmt::skip]
    let integers = [
        figures.number as i64, figures.time.0 as i64, details.delay, details.decision,
        names[0], names[1], names[2], names[3], names[4], names[5], names[6], names[7], names[8],
        details.task_follows_job.into(), figures.kind as i64, figures.tasks as i64,
        figures.decisions as i64, figures.is_uncosted.into(), checksum.into(),
    ];
    let lost = figures.lost.filter(|_| figures.lost != figures.runtime);
    let [cpu, cpu_mhz, gpu, memory, disk] = amounts;
    NewRow {
        integers: integers.map(Some),
        floats: [figures.runtime, lost, cpu, cpu_mhz, gpu, memory, disk],
        texts: [Some(details.task.to_owned()), others],
    }
}

/// The float as it will read back: SQLite keeps no negative zero.
pub(super) fn stored(value: f64) -> f64 {
    value + 0.0
}

/// One victim, whole.
#[derive(Debug)]
pub struct Victim {
    pub figures: Figures,
    pub received: Time,
    pub decision: DecisionId,
    task_follows_job: bool,
    task: String,
    amounts: BTreeMap<String, f64>,
}

impl Victim {
    pub(super) fn read(database: &Connection, number: u64) -> Result<Victim> {
        let damaged = || Error::damaged("a victim's row");
        let mut query = database.prepare_cached("SELECT * FROM victims WHERE number = ?")?;
        let mut rows = query.query([number as i64])?;
        let row = rows.next()?.ok_or_else(damaged)?;
        let whole = |column: usize| row.get::<_, i64>(column).map(|value| value as u64);
        let text = |column: usize| row.get_ref(column)?.as_str_or_null().map_err(|_| damaged());
        let runtime = row.get(19)?;
        let mut figures = Figures {
            number,
            time: Time(whole(1)?),
            names: [0; _],
            kind: Kind::from_repr(row.get(15)?).ok_or_else(damaged)?,
            tasks: whole(16)?,
            decisions: whole(17)?,
            is_uncosted: row.get(18)?,
            runtime,
            lost: row.get::<_, Option<f64>>(20)?.or(runtime),
        };
        let mut details = Details {
            delay: row.get(2)?,
            decision: row.get(3)?,
            task_follows_job: row.get(13)?,
            task: text(14)?.unwrap_or_default(),
            amounts: [None; _],
            other_resources: text(26)?,
        };
        for (column, name) in (4..).zip(&mut figures.names) {
            *name = row.get(column)?;
        }
        for (column, amount) in (21..).zip(&mut details.amounts) {
            *amount = row.get(column)?;
        }
        if row.get::<_, i32>(27)? != checksum(&(&figures, &details)) {
            return Err(damaged());
        }

        let others = details.other_resources.map(serde_json::from_str).transpose();
        let mut amounts: BTreeMap<_, _> = others.map_err(|_| damaged())?.unwrap_or_default();
        let in_columns = COLUMN_RESOURCES.into_iter().zip(details.amounts);
        amounts.extend(in_columns.filter_map(|(name, amount)| Some((name.to_owned(), amount?))));
        Ok(Victim {
            received: Time(figures.time.0.saturating_add_signed(details.delay)),
            decision: DecisionId { time: figures.time, tag: details.decision },
            task_follows_job: details.task_follows_job,
            task: details.task.to_owned(),
            amounts,
            figures,
        })
    }

    pub fn name(&self, dimension: Dimension) -> NameId {
        self.figures.names[dimension as usize]
    }

    /// `job` is the name of its job.
    pub fn task(&self, job: &str) -> String {
        [if self.task_follows_job { job } else { "" }, &self.task].concat()
    }

    /// What each of its tasks held. Nothing if only its work is known.
    pub fn resources(&self) -> impl Iterator<Item = (&str, f64)> {
        let amounts = self.amounts.iter().filter(|_| self.figures.kind == Kind::Task);
        amounts.map(|(resource, amount)| (resource.as_str(), *amount))
    }

    /// Resource-seconds, over all its tasks. Nothing if they are not known.
    pub fn lost_work(&self) -> impl Iterator<Item = (&str, f64)> {
        let factor = self.figures.kind.lost_factor(self.figures.lost, self.figures.tasks);
        self.amounts
            .iter()
            .filter_map(move |(name, amount)| Some((name.as_str(), amount * factor?)))
    }
}
