//! Lost work over time.

use std::collections::BTreeMap;

use askama::Template;
use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, Span, Timestamp, ToSpan};

use super::Columns;
use crate::http::reports::page::frame::Frame;
use crate::http::reports::page::link::Link;
use crate::http::reports::page::stop::Result;
use crate::http::reports::parameters::Parameters;
use crate::report::words::Number;
use crate::report::{self, Key, Loss, Query, Sum};

/// The chart leaves out the time before the history's first event, but shows this much at least.
const LEAST_SHOWN: SignedDuration = SignedDuration::from_hours(24);
/// It leaves out the future too, if the period has more of that than this.
const MOST_FUTURE: SignedDuration = SignedDuration::from_hours(24 * 31);

#[derive(Template)]
#[template(path = "parts/timeline.html", config = "src/http/reports/page/askama.toml")]
pub struct Timeline {
    pub total: Sum,
    cost: String,
    step: Step,
    columns: Columns,
    victims: Link,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Step {
    Hour,
    Day,
    Month,
    Year,
}

impl Step {
    fn fitting(length: SignedDuration) -> Step {
        match length.as_hours() {
            ..=72 => Step::Hour,
            hours if hours <= 24 * 92 => Step::Day,
            hours if hours <= 24 * 366 * 6 => Step::Month,
            _ => Step::Year,
        }
    }

    fn start(self, time: DateTime) -> DateTime {
        match self {
            Step::Hour => time.date().at(time.hour(), 0, 0, 0),
            Step::Day => time.start_of_day(),
            Step::Month => time.first_of_month().start_of_day(),
            Step::Year => time.first_of_year().start_of_day(),
        }
    }

    /// Its length, the format of its label and that of its title.
    fn shape(self) -> (Span, &'static str, &'static str) {
        match self {
            Step::Hour => (1.hour(), "%a %H:00", "%Y-%m-%d %H:00"),
            Step::Day => (1.day(), "%-d %b", "%Y-%m-%d"),
            Step::Month => (1.month(), "%b %y", "%Y-%m"),
            Step::Year => (1.year(), "%Y", "%Y"),
        }
    }
}

impl Timeline {
    pub fn of(frame: &Frame<'_>, victims: &Link) -> Result<Timeline> {
        let period = &frame.statement.period;
        let (mut from, mut to) = (period.from.unwrap_or(period.to), period.to);
        if to.duration_since(frame.calendar.now) > MOST_FUTURE {
            to = frame.calendar.now;
        }
        let first_event = period.history.as_ref().map_or(to, |history| history.from);
        from = from.max(first_event.min(to.saturating_sub(LEAST_SHOWN).unwrap_or(to)));
        let step = Step::fitting(to.duration_since(from));
        let by = if step == Step::Hour { vec![Key::Day, Key::Hour] } else { vec![Key::Day] };
        // The calendar bounds the rows, so all of them fit on one page.
        let query =
            Query { by, limit: Some(u16::MAX.into()), ..victims.query(&Parameters::LOSSES)? };
        let losses = report::losses(frame.context, &query)?;

        let mut sums = BTreeMap::<DateTime, Loss>::new();
        for row in &losses.rows {
            let hour = row.key(Key::Hour).parse().unwrap_or(0);
            if let Ok(day) = row.key(Key::Day).parse::<Date>() {
                *sums.entry(step.start(day.at(hour, 0, 0, 0))).or_default() += row.sum.loss;
            }
        }
        let (length, label, title) = step.shape();
        let starts = step.start(frame.calendar.local(from)).series(length);
        let columns = starts.map_while(|start| {
            let [begins, ends] = [start, start.checked_add(length).ok()?]
                .map(|it| frame.calendar.zone.to_timestamp(it).ok());
            let link = frame.narrowed(victims, begins.filter(|begins| *begins < to)?, ends?);
            let loss = sums.get(&start).copied().unwrap_or_default();
            Some((start.strftime(label).to_string(), start.strftime(title).to_string(), loss, link))
        });
        Ok(Timeline {
            cost: frame.cost(&losses.total.loss),
            total: losses.total,
            step,
            columns: Columns::of_losses(frame, columns.collect()),
            victims: victims.clone(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.total.loss.is_nothing()
    }
}

impl Frame<'_> {
    /// The link, for the part of the page's period that lies between these times.
    pub(super) fn narrowed(&self, link: &Link, from: Timestamp, to: Timestamp) -> Link {
        let (period, day) = (&self.statement.period, self.calendar.day(from));
        let ends = (from.max(period.from.unwrap_or(from)), to.min(period.to));
        let midnight = |day: Date| self.calendar.zone.to_timestamp(day.into()).ok();
        // Nothing has happened after now, so a day that is cut off there is still whole.
        let is_day = Some(ends.0) == midnight(day)
            && Some(to) == day.tomorrow().ok().and_then(midnight)
            && ends.1 >= to.min(self.calendar.now);
        if is_day { link.in_window(day) } else { link.between(ends.0, ends.1) }
    }
}
