//! The Prometheus text format 0.0.4, written a piece at a time from labels that were escaped once.

use std::io::Write;

use super::column::Column;
use super::{Family, Table};

/// One scrape's progress. The table may change between pieces.
pub struct Scrape {
    /// Series born later are left out, or one that expired and came back could be written twice.
    visible_below: u64,
    /// The first serial that is written as 0.
    held_from: u64,
    /// The families that are left, last first.
    families: Vec<Family>,
    slot: usize,
    has_header: bool,
}

impl Scrape {
    pub fn new(table: &Table, honour_holds: bool) -> Scrape {
        let mut families: Vec<Family> = Family::exposed().collect();
        families.reverse();
        Scrape {
            visible_below: table.published_below,
            held_from: if honour_holds { table.holds.held_from() } else { u64::MAX },
            families,
            slot: 0,
            has_header: false,
        }
    }

    /// Writes until `out` has `size` bytes or a little more, and returns whether any series are left.
    pub fn write(&mut self, table: &Table, out: &mut Vec<u8>, size: usize) -> bool {
        while let Some(&family) = self.families.last() {
            let (spec, column) = (family.spec(), table.column(family));
            let bucket_labels = bucket_labels(column);
            while let Some(series) = column.series.get(self.slot) {
                if out.len() >= size {
                    return true;
                }
                let cells = column.cells(self.slot);
                self.slot += 1;
                if series.serial >= self.visible_below {
                    continue;
                }
                if !std::mem::replace(&mut self.has_header, true) {
                    let (name, help, kind) = (spec.name, spec.help, spec.kind());
                    let _ = write!(out, "# HELP {name} {help}\n# TYPE {name} {kind}\n");
                }
                let line = Line {
                    name: spec.name,
                    labels: [
                        table.rows[series.row].rendered(),
                        table.suffixes[series.suffix].rendered(),
                    ],
                    is_held: series.serial >= self.held_from,
                };
                match cells {
                    [value] => line.write(out, b"{", b"", *value),
                    [buckets @ .., sum] => line.write_histogram(out, &bucket_labels, buckets, *sum),
                    [] => {}
                }
            }
            self.families.pop();
            (self.slot, self.has_header) = (0, false);
        }
        false
    }
}

struct Line<'a> {
    name: &'a str,
    labels: [&'a [u8]; 2],
    is_held: bool,
}

impl Line<'_> {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>, opening: &[u8], last_label: &[u8], value: f64) {
        for part in [self.name.as_bytes(), opening, self.labels[0], self.labels[1], last_label] {
            out.extend_from_slice(part);
        }
        // Each label ends in a comma. With no labels, the byte to drop is the brace.
        if out.pop() == Some(b',') {
            out.push(b'}');
        }
        out.push(b' ');
        write_value(out, if self.is_held { 0.0 } else { value });
        out.push(b'\n');
    }

    fn write_histogram(&self, out: &mut Vec<u8>, labels: &[String], buckets: &[f64], sum: f64) {
        let mut count = 0.0;
        for (label, observations) in labels.iter().zip(buckets) {
            count += observations;
            self.write(out, b"_bucket{", label.as_bytes(), count);
        }
        self.write(out, b"_sum{", b"", sum);
        self.write(out, b"_count{", b"", count);
    }
}

fn bucket_labels(column: &Column) -> Vec<String> {
    let finite = column.bounds.iter().map(|bound| format!("le=\"{bound}\","));
    finite.chain(["le=\"+Inf\",".to_owned()]).collect()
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
