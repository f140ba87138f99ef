//! Reads format 1, by turning each of its frames into one of today's.

mod opening;

use std::borrow::Cow;

use serde::Deserialize;

pub use opening::OldReports;

use super::frame::Payload;
use crate::key;
use crate::metrics::{
    Activity, Attempt, AttemptOutcome, BadChange, Family, HoldStart, JobStatus, Label, RowView,
    SavedSeries, Scope, Table, TableChange,
};
use crate::state::{Changes, DedupChange, SourceChange, SourceTimes};
use crate::time::{Now, Time};

/// A payload is a run of these.
#[derive(Deserialize)]
enum Entry<'a> {
    Catalogue(#[serde(borrow)] Vec<(&'a str, Cow<'a, [f64]>)>),
    /// The key of the row that the next `Series` entries belong to.
    Row(&'a [u8]),
    Series(#[serde(borrow)] Series<'a>),
    Additions {
        at: Time,
        packed: &'a [u8],
    },
    Expired(u32),
    HoldStarted(HoldStart),
    Released(u64),
    Ids(#[serde(borrow)] DedupChange<'a>),
    /// The key is the source's name and then its own key. With no name, it is a time of last event.
    SourceValue {
        key: &'a [u8],
        value: Option<&'a [u8]>,
    },
    Preemption {
        number: u64,
        encoded: &'a [u8],
    },
    CheckpointComplete(u64),
    Padding(#[expect(dead_code, reason = "it is only skipped")] &'a [u8]),
}

#[derive(Deserialize)]
struct Series<'a> {
    id: u32,
    serial: u64,
    enums: [&'a str; 2],
    suffix_key: &'a [u8],
    overflow: bool,
    created: u32,
    /// Seconds from `created` to the last addition.
    lived: i64,
    cells: Cow<'a, [f64]>,
}

/// Format 1 had only the system clock, so the steady clock starts from the latest time in it.
pub(super) struct Reader {
    /// Any later time in the store is from a clock that was ahead.
    opened_at: Time,
    latest: Time,
    changes: Changes,
    /// `None` until a frame has been read.
    pub old_reports: Option<OldReports>,
}

impl Reader {
    pub fn new(opened_at: Time) -> Reader {
        Reader { opened_at, latest: Time(0), changes: Changes::default(), old_reports: None }
    }

    pub fn upgrade(&mut self, mut bytes: &[u8]) -> Result<Payload<'_>, BadChange> {
        self.changes.0.clear();
        let (mut row_key, mut completed_checkpoint_bytes): (&[u8], _) = (&[], None);
        while !bytes.is_empty() {
            let mut entry;
            (entry, bytes) = postcard::take_from_bytes(bytes)
                .map_err(|_| BadChange::Damaged("an entry is unreadable"))?;
            self.old_reports.get_or_insert_default().read(&mut entry, row_key)?;
            match entry {
                Entry::Catalogue(families) => self.changes.push(TableChange::Catalogue(families)),
                Entry::Row(key) => row_key = key,
                Entry::Series(series) => self.series(row_key, series),
                Entry::Additions { at, packed } => {
                    self.note_time(at);
                    self.changes.push(TableChange::Additions(packed));
                }
                Entry::Expired(id) => self.changes.push(TableChange::Expired(vec![id])),
                Entry::HoldStarted(start) => self.changes.push(TableChange::HoldStarted(start)),
                Entry::Released(below) => self.changes.push(TableChange::Released(below)),
                Entry::Ids(ids) => {
                    self.note_time(Time::from_seconds(ids.1.at));
                    self.changes.push(ids);
                }
                Entry::SourceValue { key, value } => self.source_value(key, value),
                Entry::CheckpointComplete(size) => {
                    completed_checkpoint_bytes = Some(size.min(1 << 48));
                }
                Entry::Preemption { .. } | Entry::Padding(_) => {}
            }
        }
        let now = Now::at(self.latest);
        Ok(Payload { now, completed_checkpoint_bytes, changes: &self.changes.0 })
    }

    fn note_time(&mut self, time: Time) {
        if time <= self.opened_at {
            self.latest = self.latest.max(time);
        }
    }

    fn series(&mut self, row_key: &[u8], series: Series<'_>) {
        let Series { id, serial, enums, suffix_key, overflow, created, lived, cells } = series;
        let touched = created.wrapping_add(lived as u32);
        self.note_time(Time::from_seconds(touched));
        let activity = Activity { touched, last_event: touched.min(self.opened_at.seconds()) };
        let series =
            vec![SavedSeries { id, serial, enums, suffix_key, overflow, created, activity, cells }];
        self.changes.push(TableChange::Series { row_key, status: JobStatus::default(), series });
    }

    fn source_value(&mut self, key: &[u8], value: Option<&[u8]>) {
        let mut parts = key.splitn(2, |byte| *byte == key::SEPARATOR);
        let (source, key) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        if source.is_empty() {
            let seconds = value.and_then(<[u8]>::first_chunk).copied().map(u32::from_le_bytes);
            let last_event = seconds.map(Time::from_seconds);
            let source = key::split(key).last().map_or("", key::text);
            let times =
                SourceTimes { last_event, last_read: last_event, last_configured: self.opened_at };
            self.changes.push(SourceChange::Times(source, times));
        } else {
            // Every value was of its type's first version.
            let value = value.map(|value| [&[1], value].concat());
            let (source, value) = (key::text(source), value.as_deref());
            self.changes.push(SourceChange::Value { source, key, value });
        }
    }
}

/// Format 1 kept no statuses, so each job's is worked out from the times of its series.
pub(super) fn infer_statuses(table: &mut Table) {
    let jobs = table.rows_from(0).map(|(row, _)| row).filter(|row| row.scope() == Scope::Job);
    let status_of = |job: RowView<'_>| {
        let any = job.series().next()?;
        let has_folded =
            table.may_have_folded(job.label(Label::Scheduler), job.label(Label::Tenant));
        let last_folded = if has_folded { any.last_event().seconds() } else { 0 };
        Some((any.id(), JobStatus { last_attempt: last_attempt(job), last_folded }))
    };
    for (id, status) in jobs.filter_map(status_of).collect::<Vec<_>>() {
        table.set_status(id, status);
    }
}

fn last_attempt(job: RowView<'_>) -> Option<Attempt> {
    let last = |family, outcome| {
        let of_family = job.series().filter(|series| series.family() == family);
        let matching = of_family.filter(|series| {
            series.label(Label::Phase) == "scheduling" && series.label(Label::Outcome) == outcome
        });
        matching.map(|series| series.last_event()).max()
    };
    let placed = last(Family::PlacementAttempts, "assigned");
    let failed = last(Family::PlacementAttempts, "unassigned");
    let latest = placed.max(failed).max(last(Family::VetoedOffers, ""));
    // Within one second, a veto was taken for that of an offer which the placement passed over.
    let outcome = match (placed == latest, failed == latest) {
        (true, true) => AttemptOutcome::Mixed,
        (true, false) => AttemptOutcome::Placed,
        (false, _) => AttemptOutcome::Refused,
    };
    Some(Attempt { time: latest?, outcome })
}
