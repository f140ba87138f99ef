//! The history's settings, and the prices that statements use.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use clap::Args;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, de};

use super::Interval;
use super::values::like_a_flag;

#[derive(Args, Clone, Debug, Deserialize)]
#[command(next_help_heading = "History")]
#[serde(default, deny_unknown_fields)]
pub struct History {
    /// How long preemptions stay in the history; 0 means for ever
    #[arg(
        long = "history.retention",
        env = "SCHED_EXPORTER_HISTORY_RETENTION",
        value_name = "DURATION"
    )]
    #[arg(default_value = "400d")]
    pub retention: Interval,

    /// The zone of reports' dates, days and hours, such as Europe/Berlin
    #[arg(long = "history.timezone", env = "SCHED_EXPORTER_HISTORY_TIMEZONE", value_name = "ZONE")]
    #[arg(default_value_t = History::default().timezone)]
    pub timezone: Zone,
}

impl Default for History {
    fn default() -> History {
        History {
            retention: Interval(Duration::from_hours(400 * 24)),
            timezone: Zone(TimeZone::UTC),
        }
    }
}

/// A time zone, by its IANA name.
#[derive(Clone, Debug)]
pub struct Zone(pub TimeZone);

impl FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Zone, String> {
        let found = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
        found.map(Zone).ok_or_else(|| {
            format!("`{name}` is not the IANA name of a time zone, such as UTC or Europe/Berlin")
        })
    }
}

impl<'de> Deserialize<'de> for Zone {
    fn deserialize<D: Deserializer<'de>>(toml: D) -> Result<Self, D::Error> {
        like_a_flag(toml)
    }
}

impl Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.iana_name().unwrap_or("UTC"))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Prices {
    /// Empty if the file names none.
    pub currency: String,
    /// By resource: the price of one for an hour, or of a GiB for an hour if it is in bytes.
    pub hourly: BTreeMap<String, f64>,
}

impl<'de> Deserialize<'de> for Prices {
    fn deserialize<D: Deserializer<'de>>(toml: D) -> Result<Self, D::Error> {
        let mut prices = Prices::default();
        for (key, value) in toml::Table::deserialize(toml)? {
            if key == "currency" {
                prices.currency = String::deserialize(value)
                    .map_err(|_| de::Error::custom("currency must be text, such as \"EUR\""))?;
                continue;
            }
            let price = like_a_flag(value).ok().filter(|price| (0.0..=1e12).contains(price));
            let fault =
                || format!("the price of `{key}` must be a number, 0 or more, such as 2.10");
            let price = price.ok_or_else(|| de::Error::custom(fault()))?;
            prices.hourly.insert(key, price);
        }
        Ok(prices)
    }
}
