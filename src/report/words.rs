//! Numbers and names as people read them. They are methods, since templates borrow freely.

use std::borrow::Cow;

use indicatif::HumanCount;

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
        // 999.5 thousand would round to 1,000k, so it is a million.
        match scales.into_iter().find(|(scale, _)| self.float() >= 0.9995 * scale) {
            None | Some((_, "")) => self.figure(),
            Some((scale, suffix)) => (self.float() / scale).max(1.0).figure() + suffix,
        }
    }

    /// With two decimals, as on a bill.
    fn money(&self) -> String {
        match (self.float() * 100.0).round() {
            0.0 if self.float() > 0.0 => "<0.01".into(),
            cents @ ..1e17 => {
                format!("{}.{:02}", HumanCount(cents as u64 / 100), cents as u64 % 100)
            }
            _ => self.figure(),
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
        if seconds == 0.0 {
            return "0 s".into();
        }
        // Each has the figure at which the next takes over. Rounding comes first, or 59.97 min
        // would read 60 min.
        let units = [
            (1e-6, 1e3, "µs"),
            (1e-3, 1e3, "ms"),
            (1.0, 60.0, "s"),
            (60.0, 60.0, "min"),
            (3600.0, 48.0, "h"),
        ];
        let rounded = |length: f64| match seconds / length {
            large @ 100.0.. => large.round(),
            small => (small * 10.0).round() / 10.0,
        };
        let fitting = units.into_iter().find(|(length, most, _)| rounded(*length) < *most);
        let (length, _, unit) = fitting.unwrap_or((86400.0, 0.0, "days"));
        format!("{} {unit}", rounded(length).figure())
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

    /// Its name after this much work: `GPU-hour` or `GPU-hours`.
    pub fn name_for(&self, work: impl Number) -> &str {
        let is_one = self.convert(work).figure() == "1";
        self.name.strip_suffix('s').filter(|_| is_one).unwrap_or(&self.name)
    }

    /// `16 GPU-hours`.
    pub fn quantity(&self, work: impl Number) -> String {
        format!("{} {}", self.convert(&work).figure(), self.name_for(&work))
    }

    /// What a task holds: `8 GPU`, `64 GiB memory`.
    pub fn amount(resource: &str, amount: f64) -> String {
        match resource {
            "cpu_mhz" => format!("{} GHz", (amount / 1e3).figure()),
            _ if resource.ends_with("_bytes") => {
                format!("{} GiB {}", (amount / f64::from(1 << 30)).figure(), Unit::title(resource))
            }
            _ => format!("{} {}", amount.figure(), Unit::title(resource)),
        }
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

    #[test]
    fn what_rounds_up_takes_the_next_unit() {
        let durations = [0.000_999_7, 0.9996, 59.97, 3599.0, 172_799.0].map(|it| it.duration());
        assert_eq!(durations, ["1 ms", "1 s", "1 min", "1 h", "2 days"]);
        assert_eq!([999.7, 999_700.0].map(|number| number.brief()), ["1k", "1M"]);
        let hours = [3599.0, 5400.0].map(|work| Unit::fitting("cpu", work).quantity(work));
        assert_eq!(hours, ["1 CPU-hour", "1.5 CPU-hours"]);
        assert_eq!([0.0, 0.004, 999.999].map(|sum| sum.money()), ["0.00", "<0.01", "1,000.00"]);
    }
}
