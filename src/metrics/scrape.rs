//! Walking the series for a scrape, a piece at a time. [`encode`] writes them.

use super::encode::{self, Format, Sample};
use super::pending::{self, PendingLevels};
use super::{Family, Scope, Table};
use crate::key;

/// One scrape's progress. The table may change between pieces.
pub struct Scrape {
    format: Format,
    /// Series born later are left out, or one that expired and came back could be written twice.
    visible_below: u64,
    /// The first serial that is written as 0.
    held_from: u64,
    /// The families that are left, and the next slot in the first of them.
    families: &'static [Family],
    slot: usize,
    /// The gauges that are left, and the key of the last job written for the first of them.
    gauges: &'static [pending::Gauge],
    last_job: Option<Vec<u8>>,
    has_header: bool,
}

impl Scrape {
    pub fn new(table: &Table, format: Format, honour_holds: bool) -> Scrape {
        Scrape {
            format,
            visible_below: table.published_below,
            held_from: if honour_holds { table.holds.held_from() } else { u64::MAX },
            families: Family::ALL,
            slot: 0,
            gauges: &pending::GAUGES,
            last_job: None,
            has_header: false,
        }
    }

    /// Writes until `out` has `size` bytes or a little more, and returns whether any series are left.
    pub fn write(
        &mut self,
        table: &Table,
        pending: &PendingLevels,
        out: &mut Vec<u8>,
        size: usize,
    ) -> bool {
        self.write_table(table, out, size) || self.write_gauges(pending, out, size)
    }

    fn write_table(&mut self, table: &Table, out: &mut Vec<u8>, size: usize) -> bool {
        while let &[family, ref rest @ ..] = self.families {
            let (spec, column) = (family.spec(), table.column(family));
            let bucket_labels = encode::bucket_labels(&column.bounds);
            let exemplars =
                if self.format == Format::OpenMetrics { &column.exemplars[..] } else { &[] };
            while let Some(series) = column.series.get(self.slot) {
                if out.len() >= size {
                    return true;
                }
                let slot = self.slot;
                self.slot += 1;
                if series.serial >= self.visible_below {
                    continue;
                }
                self.write_header_once(out, spec.name, spec.kind(), spec.help);
                let labels =
                    [table.rows[series.row].rendered(), table.suffixes[series.suffix].rendered()];
                let sample =
                    Sample { name: spec.name, labels, is_held: series.serial >= self.held_from };
                match column.cells(slot) {
                    [value] => sample.write(out, *value, exemplars.get(slot).map_or(&[], |it| it)),
                    [buckets @ .., sum] => {
                        sample.write_histogram(out, &bucket_labels, buckets, *sum)
                    }
                    [] => {}
                }
            }
            (self.families, self.slot, self.has_header) = (rest, 0, false);
        }
        false
    }

    fn write_gauges(&mut self, pending: &PendingLevels, out: &mut Vec<u8>, size: usize) -> bool {
        let mut labels = Vec::new();
        while let [gauge, rest @ ..] = self.gauges {
            for job in pending.waiting_after(self.last_job.take().as_deref()) {
                labels.clear();
                for (label, value) in Scope::Job.labels().iter().zip(key::split(job.key)) {
                    encode::write_label(&mut labels, label.name(), value);
                }
                self.write_header_once(out, gauge.name, "gauge", gauge.help);
                let sample = Sample { name: gauge.name, labels: [&labels, b""], is_held: false };
                sample.write(out, (gauge.value)(&job), b"");
                if out.len() >= size {
                    self.last_job = Some(job.key.to_vec());
                    return true;
                }
            }
            (self.gauges, self.has_header) = (rest, false);
        }
        false
    }

    #[inline]
    fn write_header_once(&mut self, out: &mut Vec<u8>, name: &str, kind: &str, help: &str) {
        if !std::mem::replace(&mut self.has_header, true) {
            self.format.write_header(out, name, kind, help);
        }
    }
}
