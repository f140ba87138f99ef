//! Times as a reader sees them, in the page's zone.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::link::{Link, WHOLE_HISTORY};

/// The windows that have a name of their own, in the order in which they are offered.
pub const WINDOWS: [(&str, &str); 8] = [
    ("24h", "Last 24 hours"),
    ("7d", "Last 7 days"),
    ("30d", "Last 30 days"),
    ("today", "Today"),
    ("yesterday", "Yesterday"),
    ("month", "This month"),
    ("lastmonth", "Last month"),
    (WHOLE_HISTORY, "All time"),
];

#[derive(Clone)]
pub struct Calendar {
    pub zone: TimeZone,
    pub now: Timestamp,
}

impl Calendar {
    pub fn new(zone: TimeZone, now: Timestamp) -> Calendar {
        Calendar { zone, now }
    }

    pub fn local(&self, time: Timestamp) -> DateTime {
        self.zone.to_datetime(time)
    }

    pub fn day(&self, time: Timestamp) -> Date {
        self.local(time).date()
    }

    /// With its zone, for a sentence.
    pub fn minute(&self, time: Timestamp) -> String {
        time.to_zoned(self.zone.clone()).strftime("%Y-%m-%d %H:%M %Z").to_string()
    }

    /// Without its zone, for a table.
    pub fn second(&self, time: Timestamp) -> String {
        self.local(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
    }

    pub fn ago(&self, time: Timestamp) -> String {
        match self.now.duration_since(time).as_secs() {
            -5..5 => "just now".into(),
            seconds @ 5..60 => format!("{seconds} s ago"),
            seconds @ 60..7200 => format!("{} min ago", seconds / 60),
            seconds @ 7200..172_800 => format!("{} h ago", seconds / 3600),
            seconds @ 172_800..2_592_000 => format!("{} days ago", seconds / 86400),
            _ => self.minute(time),
        }
    }

    /// The name of a link's period: `Last 7 days`, `December 2026`, `24 Dec 18:00 to 19:00`.
    pub fn title(&self, link: &Link) -> String {
        let Some(window) = link.window() else { return self.title_of_ends(link) };
        let date = |text: &str| Date::strptime("%Y-%m-%d", text).ok();
        let named = WINDOWS.iter().find(|(name, _)| name.eq_ignore_ascii_case(window));
        match (named, date(window), date(&format!("{window}-01"))) {
            (Some((_, title)), ..) => (*title).into(),
            (_, Some(day), _) => day.strftime("%-d %B %Y").to_string(),
            (_, _, Some(month)) => month.strftime("%B %Y").to_string(),
            _ => format!("Last {window}"),
        }
    }

    fn title_of_ends(&self, link: &Link) -> String {
        let end = |name| {
            let time =
                self.local(crate::report::parse_time(link.get(name)?, &self.zone)?.timestamp());
            let format =
                if time.time() == jiff::civil::Time::MIN { "%-d %b %Y" } else { "%-d %b %H:%M" };
            Some(time.strftime(format).to_string())
        };
        match (end("from"), end("to")) {
            (Some(from), Some(to)) => format!("{from} until {to}"),
            (Some(from), None) => format!("Since {from}"),
            (None, to) => format!("Until {}", to.unwrap_or_default()),
        }
    }
}
