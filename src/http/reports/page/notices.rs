//! What a reader must know before trusting a page's figures.

use jiff::SignedDuration;

use super::calendar::Calendar;
use super::frame::Frame;
use super::link::Choice;
use super::parts::Notice;
use crate::health::{Failure, SourceStatus};
use crate::http::reports::parameters::{Parameters, quoted};
use crate::report::words::{Name, Number, Unit};
use crate::report::{Health, MissingCause};

/// A refusal stays in view for this long, even if other posts get through.
const RECENT: SignedDuration = SignedDuration::from_mins(15);
const LISTED_GAPS: usize = 3;

pub fn of_health(health: &Health, calendar: &Calendar) -> Vec<Notice> {
    let said = |failure: &Failure| {
        let message = failure.message.shown();
        format!("At {}: {}.", calendar.minute(failure.at), message.trim_end_matches('.'))
    };
    let faults = [
        (&health.store, "bad", "The store cannot write.", "New events are refused until it can."),
        (&health.history, "bad", "The history is failing.", "Reports need it; metrics do not."),
        (&health.reload, "warn", "The last reload failed.", "The old settings are in force."),
    ];
    let mut notices =
        Vec::from_iter(faults.into_iter().filter_map(|(failure, tone, title, text)| {
            Some(Notice::new(tone, title, format!("{text} {}", said(failure.as_ref()?))))
        }));

    for source in &health.sources {
        let name = source.name.shown();
        let place = source.address.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
        let error = source.last_error.as_ref().map(said);
        if source.is_up == Some(false) {
            let why = error.unwrap_or("It has not answered yet.".into());
            let title = format!("The source {name}{place} is not being read.");
            notices.push(Notice::new("bad", title, format!("These figures may be behind. {why}")));
        } else if is_being_refused(source, calendar) {
            let title = format!("The source {name}{place} refused a post or an event.");
            notices.push(Notice::new("warn", title, error.unwrap_or_default()));
        }
        for why in source.shortfalls.values().flatten() {
            let title = format!("Some figures of the source {name} are too low.");
            notices.push(Notice::new("warn", title, sentence(why)));
        }
    }
    notices
}

fn is_being_refused(source: &SourceStatus, calendar: &Calendar) -> bool {
    let is_recent = |error: &Failure| calendar.now.duration_since(error.at) < RECENT;
    source.is_up.is_none() && source.last_error.as_ref().is_some_and(is_recent)
}

pub fn of_series(health: &Health) -> Vec<Notice> {
    let mut notices = Vec::new();
    if health.overflow_series > 0 {
        let text = "There was no room for their series. Lost work still has every name, but the \
                    metrics, vetoes and attempts do not. Raise --limits.max-series, or rewrite job \
                    names that hold run numbers.";
        notices.push(Notice::new("warn", "Some names are counted under “(other)”.", text));
    }
    if health.held_series > 0 && health.was_scraped {
        let title =
            format!("Prometheus reads {} new series as 0 for now.", health.held_series.figure());
        let text = format!(
            "Each is held for {} from the first scrape that shows it, so that increase() sees its \
             first event. This page always shows true values.",
            health.limits.hold.as_secs_f64().duration()
        );
        notices.push(Notice::new("", title, text));
    }
    notices
}

pub fn of_period(frame: &Frame<'_>) -> Vec<Notice> {
    let missing = frame.statement.period.missing.iter();
    let gaps = Vec::from_iter(missing.filter(|missing| missing.cause != MissingCause::Start));
    let mut notices = Vec::new();
    if !gaps.is_empty() {
        let listed = gaps.iter().take(LISTED_GAPS).map(|missing| missing.message.shown());
        let text = Vec::from_iter(listed).join(" ");
        let notice = Notice::new("warn", "The history covers only part of this period.", text);
        let all = frame.here.for_api("api/v1/statement", &Parameters::STATEMENT);
        notices.push(match gaps.len() > LISTED_GAPS {
            true => notice.offering(Choice::new("More gaps, as JSON", all)),
            false => notice,
        });
    }
    if let Some(first) =
        frame.resources.first().filter(|_| !frame.resources.contains(&frame.resource))
    {
        let title = format!("No {} work was lost in this period.", Unit::title(&frame.resource));
        let link = frame.asked.without("cursor").with("resource", first);
        let other = Choice::new(format!("Measure work in {}", Unit::title(first)), link);
        notices.push(Notice::new("", title, "").offering(other));
    }
    notices
}

pub fn of_ignored(names: &[String]) -> Option<Notice> {
    let names = Vec::from_iter(names.iter().take(5).map(|name| quoted(name))).join(", ");
    let text = format!("This page does not take {names}.");
    (!names.is_empty()).then(|| Notice::new("warn", "Part of the address was ignored.", text))
}

/// The exporter's messages begin in lower case and have no full stop.
pub fn sentence(message: &str) -> String {
    let message = message.shown();
    let mut characters = message.trim_end_matches('.').chars();
    characters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(characters)
        .chain(['.'])
        .collect()
}
