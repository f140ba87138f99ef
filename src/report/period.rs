//! The time that a report covers, and what the history lacks of it.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Context, Query, Result};
use crate::history::{Coverage, Gap, Window};
use crate::time::Time;

const LISTED_GAPS: usize = 20;

/// The window that the figures of preemptions and lost work are for. It ends just before `to`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Period {
    /// If none was asked for, the start of the history. Null if that is empty.
    pub from: Option<Timestamp>,
    /// If none was asked for, when the report was made.
    pub to: Timestamp,
    /// The zone that dates, days and hours are in.
    pub tz: String,
    /// Whether the history covers only part of the window.
    pub partial: bool,
    /// Why it does. Of gaps, the latest 20 are listed.
    pub missing: Vec<Missing>,
    /// From the first event of the whole history to its last. Null if it is empty.
    pub history: Option<Stretch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stretch {
    pub from: Timestamp,
    pub to: Timestamp,
}

/// A stretch for which the figures may be too low.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Missing {
    pub cause: MissingCause,
    #[serde(flatten)]
    pub stretch: Stretch,
    /// Says it in a sentence.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MissingCause {
    /// The history had not begun.
    Start,
    /// It is older than `history.retention`.
    Retention,
    /// A source missed events, they were taken out with `forget`, or an import left that time out.
    Gap,
    /// Much of it is known only as totals, from before the upgrade that began the history.
    OpeningBalance,
}

impl Period {
    pub fn of(context: &Context<'_>, query: &Query) -> Result<Period> {
        let (window, zone) = (context.window(query)?, context.zone(query));
        let coverage = context.history.coverage()?;
        let has_start = query.when.window.is_some() || query.when.from.is_some();
        let first_event = coverage.events.map(|events| events.from);
        let from = has_start.then_some(window.from).or(first_event.filter(|it| *it < window.to));
        let after_now = Window::spanning(window.from, context.now.max(window.from));
        let to = if window.to == Window::ALL.to { after_now.to } else { window.to };

        let is_before_all = query.when.to.is_some() && from.is_none();
        let mut missing = Vec::from_iter(
            too_early(&coverage, window, zone).filter(|_| has_start || is_before_all),
        );
        missing.extend(opening_balance(&coverage, window, zone));
        let concerns = |gap: &&Gap| {
            gap.window().overlaps(window.within(Window { from: coverage.oldest, ..window }))
                && (gap.scheduler.is_empty() || query.matches_scheduler(&gap.scheduler))
        };
        let gaps = coverage.gaps.iter().rev().filter(concerns).take(LISTED_GAPS);
        missing.extend(gaps.map(|gap| missed(gap, zone)));
        Ok(Period {
            from: from.map(Time::timestamp),
            to: to.timestamp(),
            tz: zone.iana_name().unwrap_or("UTC").to_owned(),
            partial: !missing.is_empty(),
            missing,
            history: coverage.events.map(Stretch::from),
        })
    }

    /// Adds that of another exporter, for the same window.
    pub(super) fn add(&mut self, other: Period) {
        self.from = self.from.into_iter().chain(other.from).min();
        self.to = self.to.max(other.to);
        self.partial |= other.partial;
        let more =
            Vec::from_iter(other.missing.into_iter().filter(|it| !self.missing.contains(it)));
        self.missing.extend(more);
        let joined =
            |a: Stretch, b: Stretch| Stretch { from: a.from.min(b.from), to: a.to.max(b.to) };
        self.history = self.history.take().into_iter().chain(other.history).reduce(joined);
    }

    /// For a file's name: its first and last days, such as `2026-12-01_2026-12-31`.
    pub fn label(&self) -> String {
        let zone = TimeZone::get(&self.tz).unwrap_or(TimeZone::UTC);
        let last = self.to.saturating_sub(jiff::SignedDuration::from_millis(1)).unwrap_or(self.to);
        let [first, last] = [self.from.unwrap_or(last), last].map(|it| zone.to_datetime(it).date());
        format!("{first}_{last}{}", if self.partial { "_partial" } else { "" })
    }
}

impl From<Window> for Stretch {
    fn from(window: Window) -> Stretch {
        Stretch { from: window.from.timestamp(), to: window.to.timestamp() }
    }
}

fn too_early(coverage: &Coverage, window: Window, zone: &TimeZone) -> Option<Missing> {
    let start = coverage.kept_since.max(coverage.oldest);
    let date = spell(start, zone);
    let (cause, message) = match coverage.oldest < start {
        true => (
            MissingCause::Start,
            format!(
                "The history begins at {date}. Earlier events are there only if they came late."
            ),
        ),
        false => {
            (MissingCause::Retention, format!("Events before {date} are past history.retention."))
        }
    };
    let stretch = Window { to: start, ..window }.within(window);
    (!stretch.is_empty()).then(|| Missing { cause, stretch: stretch.into(), message })
}

fn opening_balance(coverage: &Coverage, window: Window, zone: &TimeZone) -> Option<Missing> {
    let opening = coverage.opening.filter(|it| it.overlaps(window) && !window.covers(*it))?;
    let [from, to] = [opening.from, opening.to].map(|time| spell(time, zone));
    let message = format!(
        "From {from} to {to} there was no history yet. The totals of that time are filed under \
         the day on which each began, so a window that cuts through it is not exact."
    );
    Some(Missing { cause: MissingCause::OpeningBalance, stretch: opening.into(), message })
}

fn missed(gap: &Gap, zone: &TimeZone) -> Missing {
    let [from, to] = [gap.from, gap.to].map(|time| spell(time, zone));
    let whose = if gap.scheduler.is_empty() { &gap.source } else { &gap.scheduler };
    let reason = gap.reason.trim_end_matches('.');
    let message = format!("Events of {whose} may be missing from {from} to {to}: {reason}.");
    Missing { cause: MissingCause::Gap, stretch: gap.window().into(), message }
}

fn spell(time: Time, zone: &TimeZone) -> String {
    time.timestamp().to_zoned(zone.clone()).strftime("%Y-%m-%d %H:%M %Z").to_string()
}
