//! The window that a report is asked for.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::config::Interval;
use crate::history::Window;
use crate::time::Time;

/// 9999-01-01, well short of the last day that a calendar can work with.
const LAST_SECOND: f64 = 253_370_764_800.0;

/// The parameters as they were given, since what they mean depends on the zone and the day.
#[derive(Clone, Debug, Default)]
pub struct When {
    pub window: Option<String>,
    pub from: Option<String>,
    pub to: Option<String>,
    pub tz: Option<TimeZone>,
}

impl When {
    pub const WINDOWS: &str = "a duration such as 24h or 7d, a month such as 2026-12, a day such \
                               as 2026-12-24, or one of: today, yesterday, month, lastmonth";
    pub const TIMES: &str = "a time with its zone such as 2026-12-24T18:00:00Z, a date such as 2026-12-24, or Unix seconds";

    pub fn is_window(text: &str) -> bool {
        parse_window(text, Time(1 << 40), &TimeZone::UTC).is_some()
    }

    /// An end that is not given is open.
    pub(super) fn resolve(&self, now: Time, zone: &TimeZone) -> Result<Window, String> {
        if let Some(text) = &self.window {
            if self.from.is_some() || self.to.is_some() {
                return Err("give either window, or from and to".into());
            }
            return parse_window(text, now, zone)
                .ok_or_else(|| format!("window must be {}", When::WINDOWS));
        }
        let end = |text: &Option<String>, open| match text {
            Some(text) => parse_time(text, zone)
                .ok_or_else(|| format!("from and to must each be {}", When::TIMES)),
            None => Ok(open),
        };
        let window =
            Window { from: end(&self.from, Window::ALL.from)?, to: end(&self.to, Window::ALL.to)? };
        if window.is_empty() {
            return Err("from must be before to, since the window ends just before to".into());
        }
        Ok(window)
    }
}

fn parse_window(text: &str, now: Time, zone: &TimeZone) -> Option<Window> {
    let today = zone.to_datetime(now.timestamp()).date();
    let (first, length) = match text.trim().to_ascii_lowercase().as_str() {
        "today" => (today, 1.day()),
        "yesterday" => (today.yesterday().ok()?, 1.day()),
        "month" => (today.first_of_month(), 1.month()),
        "lastmonth" => (today.first_of_month().yesterday().ok()?.first_of_month(), 1.month()),
        date => match (parse_date(date), parse_date(&format!("{date}-01"))) {
            (Some(day), _) => (day, 1.day()),
            (_, Some(month)) => (month, 1.month()),
            _ => {
                let Interval(length) = text.trim().parse().ok()?;
                return (!length.is_zero()).then(|| Window::spanning(now.minus(length), now));
            }
        },
    };
    Some(Window {
        from: start_of(first, zone)?,
        to: start_of(first.checked_add(length).ok()?, zone)?,
    })
}

/// Reads RFC 3339, a date in the zone, or Unix seconds.
pub fn parse_time(text: &str, zone: &TimeZone) -> Option<Time> {
    let text = text.trim();
    if let Some(date) = parse_date(text) {
        return start_of(date, zone);
    }
    if let Ok(seconds) = text.parse::<f64>() {
        // 2026 and 20261224 are far more likely to be dates than moments of 1970.
        let is_time = seconds == 0.0 || (1e8..=LAST_SECOND).contains(&seconds);
        return is_time.then(|| Time((seconds * 1e3).round() as u64));
    }
    // In a URL, the plus sign of an offset reads as a space unless it was escaped.
    let with_plus = || {
        let (time, offset) = text.rsplit_once(' ')?;
        time.parse::<DateTime>().ok()?;
        format!("{time}+{offset}").parse().ok()
    };
    text.parse().ok().or_else(with_plus).map(time_of)
}

/// Only `YYYY-MM-DD`. The usual parser would take a whole time too, and drop its hours.
fn parse_date(text: &str) -> Option<Date> {
    Date::strptime("%Y-%m-%d", text).ok().filter(|date| (1000..9999).contains(&date.year()))
}

/// Where clocks skip midnight, the day begins when they have changed.
fn start_of(date: Date, zone: &TimeZone) -> Option<Time> {
    Some(time_of(date.to_zoned(zone.clone()).ok()?.timestamp()))
}

fn time_of(timestamp: Timestamp) -> Time {
    Time(timestamp.as_millisecond().try_into().unwrap_or(0))
}
