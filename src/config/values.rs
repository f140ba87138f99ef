//! Values that read the same from a flag, a variable and the file.

use std::fmt::{self, Display};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Deserializer, de};

/// Reads a value of the file as its flag would be read, so that `0` and `"0"` are the same.
pub(super) fn like_a_flag<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    toml: D,
) -> Result<T, D::Error> {
    let text = match toml::Value::deserialize(toml)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    text.trim().parse().map_err(de::Error::custom)
}

pub(super) fn choice<'de, D: Deserializer<'de>, T: ValueEnum>(toml: D) -> Result<T, D::Error> {
    let word: String = like_a_flag(toml)?;
    T::from_str(&word, true).map_err(|_| {
        let choices = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<String> = choices.map(|choice| choice.get_name().to_owned()).collect();
        de::Error::custom(format!("unknown value `{word}`, expected one of {}", names.join(", ")))
    })
}

/// A duration with its unit, such as `90s` or `1h30m`.
#[derive(Clone, Copy, Debug)]
pub struct Interval(pub Duration);

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(toml: D) -> Result<Self, D::Error> {
        like_a_flag(toml)
    }
}

impl FromStr for Interval {
    type Err = String;

    fn from_str(text: &str) -> Result<Interval, String> {
        const TEN_YEARS: Duration = Duration::from_hours(24 * 3653);
        match humantime::parse_duration(text) {
            // To humantime `2M` is two months, but whoever types it may well mean minutes.
            Ok(duration) if duration <= TEN_YEARS && !text.contains('M') => Ok(Interval(duration)),
            _ => Err(format!(
                "`{text}` is not a duration of at most ten years, such as 30s, 2m, 24h or 7d"
            )),
        }
    }
}

impl Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            seconds @ 3600.. if seconds % 3600 == 0 => write!(f, "{}h", seconds / 3600),
            _ => humantime::format_duration(self.0).fmt(f),
        }
    }
}

/// A whole number from 1 to `MAX`.
#[derive(Clone, Copy, Debug)]
pub struct Bounded<const MAX: usize>(pub usize);

impl<const MAX: usize> FromStr for Bounded<MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.parse().ok().filter(|number| (1..=MAX).contains(number));
        number.map(Bounded).ok_or_else(|| format!("`{text}` is not a whole number from 1 to {MAX}"))
    }
}

impl<'de, const MAX: usize> Deserialize<'de> for Bounded<MAX> {
    fn deserialize<D: Deserializer<'de>>(toml: D) -> Result<Self, D::Error> {
        like_a_flag(toml)
    }
}

impl<const MAX: usize> Display for Bounded<MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `HOST:PORT`, or `:PORT` for every interface.
#[derive(Clone, Debug)]
pub struct ListenAddress {
    host: String,
    port: u16,
}

impl ListenAddress {
    pub(super) fn loopback(port: u16) -> ListenAddress {
        ListenAddress { host: Ipv4Addr::LOCALHOST.to_string(), port }
    }

    /// The addresses to try, in turn.
    pub fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        match self.host.as_str() {
            "" => Ok(vec![
                (Ipv6Addr::UNSPECIFIED, self.port).into(),
                (Ipv4Addr::UNSPECIFIED, self.port).into(),
            ]),
            _ => Ok(self.to_string().to_socket_addrs()?.collect()),
        }
    }
}

impl FromStr for ListenAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<ListenAddress, String> {
        let parts = text.rsplit_once(':').filter(|(host, _)| !host.contains(['/', ' ']));
        parts
            .and_then(|(host, port)| {
                Some(ListenAddress { host: host.to_owned(), port: port.parse().ok()? })
            })
            .ok_or_else(|| {
                format!("`{text}` is not an address such as 127.0.0.1:10477, [::1]:10477 or :10477")
            })
    }
}

impl<'de> Deserialize<'de> for ListenAddress {
    fn deserialize<D: Deserializer<'de>>(toml: D) -> Result<Self, D::Error> {
        like_a_flag(toml)
    }
}

impl Display for ListenAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
