//! CSV for spreadsheets: work is in hours, and no cell can be taken for a formula.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use super::work::in_hours;

pub(super) struct Csv<W: Write> {
    writer: csv::Writer<W>,
    cell: String,
}

impl<W: Write> Csv<W> {
    pub fn new(out: W, header: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<Csv<W>> {
        let writer = csv::WriterBuilder::new().buffer_capacity(60 << 10).from_writer(out);
        let mut csv = Csv { writer, cell: String::new() };
        csv.texts(header)?;
        csv.end_line()?;
        Ok(csv)
    }

    /// A spreadsheet runs a cell that begins like a formula, and shows one that begins with an
    /// apostrophe as text. A name's own apostrophe gets one too, so that one can always be dropped.
    pub fn text(&mut self, text: &str) -> io::Result<()> {
        let needs_apostrophe = text.starts_with(['\'', '\t', '\r', '\n'])
            || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        match needs_apostrophe {
            true => self.value(format_args!("'{text}")),
            false => Ok(self.writer.write_field(text)?),
        }
    }

    pub fn texts(&mut self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        texts.into_iter().try_for_each(|text| self.text(text.as_ref()))
    }

    /// For what no sender wrote, such as a number or a time.
    pub fn value(&mut self, value: impl Display) -> io::Result<()> {
        self.cell.clear();
        let _ = write!(self.cell, "{value}");
        Ok(self.writer.write_field(&self.cell)?)
    }

    /// What is not known is left empty.
    pub fn optional(&mut self, value: Option<impl Display>) -> io::Result<()> {
        match value {
            Some(value) => self.value(value),
            None => self.text(""),
        }
    }

    pub fn hours(&mut self, resource: &str, resource_seconds: f64) -> io::Result<()> {
        self.value(in_hours(resource, resource_seconds))
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        Ok(self.writer.write_record(None::<&[u8]>)?)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// The name of a column of work, such as `lost_gpu_hours` or `lost_memory_gib_hours`.
pub(super) fn hours_column(what: &str, resource: &str) -> String {
    match resource.strip_suffix("_bytes") {
        Some(name) => format!("{what}_{name}_gib_hours"),
        None => format!("{what}_{resource}_hours"),
    }
}
