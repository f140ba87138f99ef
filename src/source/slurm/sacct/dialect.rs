//! How a file's lines are cut into fields. `sacct --delimiter` and spreadsheets do not use `|`.

use std::borrow::Cow;

const SEPARATORS: [char; 4] = ['|', '\t', ';', ','];

pub struct Dialect {
    pub separator: char,
    /// With `-p`, and not `-P`, each line ends in a separator.
    has_closing_separator: bool,
    /// `sacct` never quotes, so in its own output a quote is part of the text.
    may_be_quoted: bool,
}

impl Dialect {
    pub fn of(header: &str) -> Dialect {
        let separator = header.chars().find(|c| SEPARATORS.contains(c)).unwrap_or('|');
        Dialect {
            separator,
            has_closing_separator: header.trim_end_matches(' ').ends_with(separator),
            may_be_quoted: separator != '|' || header.starts_with('"'),
        }
    }

    pub fn split<'a>(&self, line: &'a str) -> Vec<Cow<'a, str>> {
        let open = line.strip_suffix(self.separator).filter(|_| self.has_closing_separator);
        let line = open.unwrap_or(line);
        if !self.may_be_quoted || !line.contains('"') {
            return line.split(self.separator).map(Cow::Borrowed).collect();
        }
        let mut format = csv::ReaderBuilder::new();
        let reader =
            format.has_headers(false).delimiter(self.separator as u8).from_reader(line.as_bytes());
        let record = reader.into_records().flatten().next().unwrap_or_default();
        record.iter().map(|field| field.to_owned().into()).collect()
    }
}

/// Whether the line is empty, or only a rule or a spreadsheet's empty row.
pub fn is_blank(line: &str) -> bool {
    line.chars().all(|c| SEPARATORS.contains(&c) || matches!(c, ' ' | '-' | '"'))
}
