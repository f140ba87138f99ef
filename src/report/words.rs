//! Numbers, times and names as people read them. They are methods, since templates borrow freely.

use std::borrow::Cow;

use indicatif::HumanCount;
use jiff::Timestamp;

pub trait Number {
    fn float(&self) -> f64;

    /// Whole from 100 up, and to three digits below that.
    fn figure(&self) -> String {
        match self.float() {
            0.0 => "0".into(),
            ..0.001 => "<0.001".into(),
            small @ ..100.0 => {
                let decimals = (2.0 - small.log10().floor()).min(3.0) as usize;
                format!("{small:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
            }
            large @ ..1e15 => HumanCount(large.round_ties_even() as u64).to_string(),
            huge => format!("{huge:.2e}"),
        }
    }

    /// Four or five characters, for a cell.
    fn brief(&self) -> String {
        let scales = [(1e15, ""), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
        match scales.into_iter().find(|(scale, _)| self.float() >= *scale) {
            None | Some((_, "")) => self.figure(),
            Some((scale, suffix)) => (self.float() / scale).figure() + suffix,
        }
    }

    /// `1 task`, `2 tasks`.
    fn with_noun(&self, noun: &str) -> String {
        let figure = self.figure();
        format!("{figure} {noun}{}", if figure == "1" { "" } else { "s" })
    }

    /// Zero if the divisor is.
    fn per(&self, divisor: impl Number) -> f64 {
        if divisor.float() > 0.0 { self.float() / divisor.float() } else { 0.0 }
    }

    /// Never rounds a part to none or to all.
    fn percent_of(&self, whole: impl Number) -> String {
        match 100.0 * self.per(whole) {
            percent if percent > 0.0 && percent < 1.0 => "<1%".into(),
            percent if percent > 99.0 && percent < 100.0 => ">99%".into(),
            percent => percent.round().figure() + "%",
        }
    }

    /// Takes the number as seconds.
    fn duration(&self) -> String {
        let seconds = self.float();
        let (length, unit) = match seconds {
            0.0 => (1.0, "s"),
            ..1e-3 => (1e-6, "µs"),
            ..1.0 => (1e-3, "ms"),
            ..60.0 => (1.0, "s"),
            ..3600.0 => (60.0, "min"),
            ..172_800.0 => (3600.0, "h"),
            _ => (86400.0, "days"),
        };
        format!("{} {unit}", ((seconds / length * 10.0).round() / 10.0).figure())
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Number for $number {
            fn float(&self) -> f64 {
                *self as f64
            }
        }
    )*};
}

numbers!(f64, u64, u32, usize);

impl<N: Number> Number for &N {
    fn float(&self) -> f64 {
        N::float(self)
    }
}

pub trait Moment {
    fn ago(&self) -> String;
    fn date(&self) -> String;
}

impl Moment for Timestamp {
    /// A time that a sender's clock put in the future is given as it stands.
    fn ago(&self) -> String {
        match Timestamp::now().duration_since(*self).as_secs() {
            ..-5 => self.date(),
            -5..5 => "just now".into(),
            seconds @ 5..60 => format!("{seconds} s ago"),
            seconds @ 60..7200 => format!("{} min ago", seconds / 60),
            seconds @ 7200..172_800 => format!("{} h ago", seconds / 3600),
            seconds @ 172_800..2_592_000 => format!("{} days ago", seconds / 86400),
            _ => self.date(),
        }
    }

    fn date(&self) -> String {
        self.strftime("%Y-%m-%d %H:%M UTC").to_string()
    }
}

pub trait Name {
    /// Spells out the characters that would vanish, or would reorder the text around them.
    fn shown(&self) -> Cow<'_, str>;
}

impl Name for str {
    fn shown(&self) -> Cow<'_, str> {
        let is_hidden = |character: char| {
            character.is_control()
                || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
        };
        let spell = |character: char| match is_hidden(character) {
            true => character.escape_default().to_string(),
            false => character.to_string(),
        };
        match self {
            "" => "(none)".into(),
            name if name.contains(is_hidden) => name.chars().map(spell).collect(),
            name => name.into(),
        }
    }
}

/// What work is shown in, such as GPU-hours. All the figures of one chart share theirs.
pub struct Unit {
    pub name: String,
    resource_seconds: f64,
}

impl Unit {
    /// Hours, unless even the largest figure would be less than a tenth of one.
    pub fn fitting(resource: &str, largest: impl Number) -> Unit {
        let (amount, size) = match resource {
            "cpu_mhz" => ("GHz".into(), 1e3),
            _ if resource.ends_with("_bytes") => ("GiB".into(), f64::from(1 << 30)),
            // Without a vendor's prefix, as in example.com/widget.
            _ => (Unit::title(resource.rsplit_once('/').map_or(resource, |(_, name)| name)), 1.0),
        };
        let (time, seconds) = match largest.float() / size {
            0.0 | 360.0.. => ("hours", 3600.0),
            _ => ("seconds", 1.0),
        };
        Unit { name: format!("{amount}-{time}"), resource_seconds: size * seconds }
    }

    /// Always hours, with a name that tells memory from disk.
    pub fn hours(resource: &str) -> Unit {
        let mut unit = Unit::fitting(resource, 0.0);
        if resource.ends_with("_bytes") {
            unit.name = format!("{} {}", Unit::title(resource), unit.name);
        }
        unit
    }

    /// The resource's name in a sentence.
    pub fn title(resource: &str) -> String {
        match resource {
            "cpu" => "CPU".into(),
            "gpu" => "GPU".into(),
            "cpu_mhz" => "CPU clock".into(),
            "memory_bytes" => "memory".into(),
            "disk_bytes" => "disk".into(),
            _ => resource.shown().into(),
        }
    }

    pub fn convert(&self, work: impl Number) -> f64 {
        work.per(self.resource_seconds)
    }

    /// A figure with a unit of its own.
    pub fn spell(resource: &str, work: impl Number) -> String {
        let unit = Unit::fitting(resource, &work);
        format!("{} {}", unit.convert(work).figure(), unit.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_people_write_them() {
        let figures =
            [0.0, 0.0004, 0.0123, 1.0, 9.999, 10.0, 12.34, 99.99, 1234.5, 123_456.0, 1e22];
        let expected = "0 <0.001 0.012 1 10 10 12.3 100 1,234 123,456 1.00e22";
        assert_eq!(figures.map(|number| number.figure()).join(" "), expected);
        assert_eq!([999.0, 12_345.0, 2e6].map(|number| number.brief()), ["999", "12.3k", "2M"]);
        let shares = [0u32, 1, 500, 999, 1000].map(|part| part.percent_of(1000u32));
        assert_eq!(shares, ["0%", "<1%", "50%", ">99%", "100%"]);
        let durations = [0.0, 0.00018, 12.5, 240.0, 259_200.0].map(|seconds| seconds.duration());
        assert_eq!(durations, ["0 s", "180 µs", "12.5 s", "4 min", "3 days"]);
    }
}
