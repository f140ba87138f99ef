//! The two text formats of `/metrics`: Prometheus 0.0.4 and OpenMetrics 1.0.
//!
//! A series has the same name and label values in both. Labels are escaped once, when they are
//! first seen, and each ends in a comma.

use std::io::Write;

use crate::history::DecisionId;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Prometheus,
    OpenMetrics,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Format::Prometheus => "text/plain; version=0.0.4; charset=utf-8",
            Format::OpenMetrics => "application/openmetrics-text; version=1.0.0; charset=utf-8",
        }
    }

    /// `kind` is `counter`, `gauge` or `histogram`.
    pub fn write_header(self, out: &mut Vec<u8>, name: &str, kind: &str, help: &str) {
        // OpenMetrics names a counter's family without the suffix that its samples have.
        let is_shortened = self == Format::OpenMetrics && kind == "counter";
        let name = name.strip_suffix("_total").filter(|_| is_shortened).unwrap_or(name);
        let _ = write!(out, "# HELP {name} {help}\n# TYPE {name} {kind}\n");
    }

    pub fn write_end(self, out: &mut Vec<u8>) {
        if self == Format::OpenMetrics {
            out.extend_from_slice(b"# EOF\n");
        }
    }
}

/// One series, which takes one line or, for a histogram, several.
pub(super) struct Sample<'a> {
    pub name: &'a str,
    pub labels: [&'a [u8]; 2],
    /// All of its values are written as 0.
    pub is_held: bool,
}

impl Sample<'_> {
    /// `exemplar` is empty, or from [`exemplar`].
    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>, value: f64, exemplar: &[u8]) {
        self.write_line(out, b"{", b"", value);
        if !exemplar.is_empty() && !self.is_held {
            out.extend_from_slice(exemplar);
        }
        out.push(b'\n');
    }

    /// `buckets` are not cumulative, and have the labels from [`bucket_labels`].
    pub fn write_histogram(&self, out: &mut Vec<u8>, labels: &[String], buckets: &[f64], sum: f64) {
        let mut write = |opening: &[u8], last_label: &[u8], value| {
            self.write_line(out, opening, last_label, value);
            out.push(b'\n');
        };
        let mut count = 0.0;
        for (label, observations) in labels.iter().zip(buckets) {
            count += observations;
            write(b"_bucket{", label.as_bytes(), count);
        }
        write(b"_sum{", b"", sum);
        write(b"_count{", b"", count);
    }

    #[inline(always)]
    fn write_line(&self, out: &mut Vec<u8>, opening: &[u8], last_label: &[u8], value: f64) {
        for part in [self.name.as_bytes(), opening, self.labels[0], self.labels[1], last_label] {
            out.extend_from_slice(part);
        }
        // This drops the last label's comma or, with no labels, the opening brace.
        if out.pop() == Some(b',') {
            out.push(b'}');
        }
        out.push(b' ');
        write_value(out, if self.is_held { 0.0 } else { value });
    }
}

pub(super) fn bucket_labels(bounds: &[f64]) -> Vec<String> {
    let finite = bounds.iter().map(|bound| format!("le=\"{bound}\","));
    finite.chain(["le=\"+Inf\",".to_owned()]).collect()
}

/// What follows a counter's value in OpenMetrics. Its time is the arrival, since Prometheus
/// refuses an exemplar that is older than the series' last.
pub(super) fn exemplar(preemption: DecisionId, added: f64, arrival: Time) -> Box<[u8]> {
    let mut out = format!(" # {{preemption_id=\"{preemption}\"}} ").into_bytes();
    write_value(&mut out, added);
    let _ = write!(out, " {}.{:03}", arrival.0 / 1000, arrival.0 % 1000);
    out.into()
}

#[inline]
fn write_value(out: &mut Vec<u8>, value: f64) {
    let whole = value as i64;
    if whole as f64 == value && whole < i64::MAX {
        out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    } else {
        out.extend_from_slice(zmij::Buffer::new().format(value).as_bytes());
    }
}

/// Writes `name="value",`, or nothing if the value is empty.
pub(super) fn write_label(out: &mut Vec<u8>, name: &str, mut value: &[u8]) {
    if value.is_empty() {
        return;
    }
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"=\"");
    while let Some(at) = memchr::memchr3(b'\\', b'"', b'\n', value) {
        out.extend_from_slice(&value[..at]);
        out.extend_from_slice(&[b'\\', if value[at] == b'\n' { b'n' } else { value[at] }]);
        value = &value[at + 1..];
    }
    out.extend_from_slice(value);
    out.extend_from_slice(b"\",");
}
