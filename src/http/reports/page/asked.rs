//! What a page was asked for. Browsers, forms and other sites write addresses more loosely than the
//! API allows, and this puts them in the API's form.

use axum::http::Uri;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::link::Link;
use crate::config::Zone;
use crate::http::reports::parameters::{Parameter, Parameters};

pub struct Asked {
    pub here: Link,
    /// Parameters that the view does not take, and that may be slips of the hand.
    pub ignored: Vec<String>,
}

impl Asked {
    pub fn read(path: &'static str, parameters: &Parameters, uri: &Uri, zone: &TimeZone) -> Asked {
        let mut asked = Asked { here: Link::to(path), ignored: Vec::new() };
        let taken = parameters.taken().chain([Parameter::Resource]);
        let taken = taken.filter(|parameter| *parameter != Parameter::Format).map(Parameter::name);
        let pairs: Vec<(String, String)> =
            serde_urlencoded::from_str(uri.query().unwrap_or("")).unwrap_or_default();
        for (name, value) in pairs {
            match taken.clone().find(|known| *known == name) {
                Some(name) if value.trim().is_empty() && is_form_field(name) => {}
                Some(name) => asked.here.parameters.push((name, value)),
                None if is_for_others(&name) => {}
                None => asked.ignored.push(name),
            }
        }

        let chosen = asked.here.get("tz").and_then(|name| name.parse::<Zone>().ok());
        let zone = chosen.as_ref().map_or(zone, |chosen| &chosen.0);
        for (name, value) in &mut asked.here.parameters {
            if matches!(*name, "from" | "to")
                && let Some(time) = loose_time(value, zone)
            {
                *value = time.to_string();
            }
        }
        asked
    }
}

/// A form sends these even if they were left blank.
fn is_form_field(name: &str) -> bool {
    matches!(
        name,
        "window" | "from" | "to" | "search" | "resource" | "runtime_below" | "checkpoint_every"
    )
}

/// Mail, chat and advertising sites add these to links, and the empty page adds the last.
fn is_for_others(name: &str) -> bool {
    name.starts_with("utm_") || name.ends_with("clid") || name == super::address::MARK
}

/// A form's local time, or Unix milliseconds as Grafana writes them.
fn loose_time(text: &str, zone: &TimeZone) -> Option<jiff::Timestamp> {
    match text.parse::<i64>() {
        Ok(millis) => jiff::Timestamp::from_millisecond(millis).ok().filter(|_| text.len() == 13),
        Err(_) => {
            let formats = ["%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"];
            let local = formats.iter().find_map(|format| DateTime::strptime(format, text).ok())?;
            zone.to_timestamp(local).ok()
        }
    }
}
