//! The header of `sacct`'s output, and which field of a line belongs to which column.
//!
//! `sacct` does not escape a `|` in a name or a command. A line with too many fields is mended by
//! finding the one way to give the extra fields to columns of free text that leaves times, ids and
//! states where such things belong.

use strum::{EnumString, IntoStaticStr};

use super::super::tres;
use super::{COMMAND, Error, values};

/// The columns that are used, or that may hold a `|`. They are named as `sacct` names them.
#[derive(Clone, Copy, Debug, PartialEq, EnumString, IntoStaticStr)]
#[strum(ascii_case_insensitive)]
pub enum Column {
    Cluster,
    JobID,
    JobIDRaw,
    JobName,
    User,
    Account,
    Partition,
    #[strum(serialize = "QOS")]
    Qos,
    State,
    Submit,
    Start,
    End,
    Elapsed,
    ElapsedRaw,
    AllocTRES,
    NodeList,
    #[strum(
        serialize = "AdminComment",
        serialize = "Comment",
        serialize = "Constraints",
        serialize = "Container",
        serialize = "Extra",
        serialize = "Licenses",
        serialize = "StdErr",
        serialize = "StdIn",
        serialize = "StdOut",
        serialize = "SubmitLine",
        serialize = "SystemComment",
        serialize = "WCKey",
        serialize = "WorkDir"
    )]
    FreeText,
    #[strum(serialize = "")]
    Unused,
}

/// One of each group is needed.
const NEEDED: [&[Column]; 8] = {
    use Column::*;
    [
        &[JobIDRaw, JobID],
        &[Account, User],
        &[State],
        &[Submit],
        &[Start],
        &[End],
        &[AllocTRES],
        &[JobName],
    ]
};
/// It bounds the search for a line's columns.
const MAX_EXTRA_FIELDS: usize = 1000;

impl Column {
    pub fn name(self) -> &'static str {
        self.into()
    }

    fn is_free_text(self) -> bool {
        matches!(self, Column::JobName | Column::FreeText)
    }

    fn may_hold(self, field: &str) -> bool {
        let field = field.trim();
        match self {
            Column::JobID | Column::JobIDRaw => field.starts_with(|c: char| c.is_ascii_digit()),
            Column::Submit | Column::Start | Column::End => values::is_time(field),
            Column::Elapsed | Column::ElapsedRaw => values::seconds(field).is_some(),
            Column::State => values::state(field).is_some(),
            Column::AllocTRES => tres::parse(field).is_some(),
            _ => true,
        }
    }
}

pub struct Header {
    columns: Vec<Column>,
    /// With `-p`, and not `-P`, each line ends in a `|`.
    has_closing_bar: bool,
}

impl Header {
    /// Files that were joined have a header in the middle. Every other line has a job id.
    pub fn is_one(line: &str) -> bool {
        let has = |column| line.split('|').any(|name| name.trim().parse() == Ok(column));
        !line.contains(|c: char| c.is_ascii_digit()) && has(Column::State) && has(Column::Submit)
    }

    pub fn parse(line: &str) -> Result<Header, Error> {
        let column = |name: &str| name.trim().parse().unwrap_or(Column::Unused);
        let open = line.trim_end().strip_suffix('|');
        let columns: Vec<Column> = open.unwrap_or(line).split('|').map(column).collect();
        let missing = NEEDED.iter().filter(|any| !any.iter().any(|it| columns.contains(it)));
        let missing = Vec::from_iter(missing.map(|any| any[0].name()));
        let problem = match missing.len() {
            0 => return Ok(Header { columns, has_closing_bar: open.is_some() }),
            _ if columns.len() == 1 => "its columns are not separated by |".to_owned(),
            count if count == NEEDED.len() => "its first line does not name the columns".to_owned(),
            1 => format!("it lacks the column {}", missing[0]),
            _ => format!("it lacks the columns {}", missing.join(", ")),
        };
        Err(Error::Unusable(format!("{problem}; make the file with: {COMMAND}")))
    }

    pub fn has(&self, column: Column) -> bool {
        self.columns.contains(&column)
    }

    /// Its errors quote nothing of the line, since a command in it can hold secrets.
    pub fn split<'a>(&'a self, line: &'a str) -> Result<Row<'a>, String> {
        let closed = line.trim_end().strip_suffix('|').filter(|_| self.has_closing_bar);
        let line = closed.unwrap_or(line);
        let (found, wanted) = (1 + line.matches('|').count(), self.columns.len());
        let miscount = || format!("it has {found} fields, but the header has {wanted}");
        let extra = found.checked_sub(wanted).filter(|extra| *extra <= MAX_EXTRA_FIELDS);
        let extra = extra.ok_or_else(miscount)?;
        let fields: Vec<&str> = line.split('|').collect();
        if extra == 0 {
            let mut cells = self.columns.iter().zip(&fields);
            return match cells.find(|(column, field)| !column.may_hold(field)) {
                Some((column, _)) => {
                    Err(format!("its {} is not as sacct writes it", column.name()))
                }
                None => Ok(Row { header: self, fields, shifts: vec![Some(0); wanted + 1] }),
            };
        }
        let shifts = self.shifts(&fields, extra).ok_or_else(miscount)?;
        Ok(Row { header: self, fields, shifts })
    }

    /// A column's shift is the number of extra fields before it. This finds the shifts that fit
    /// all columns to the left, then those that also fit all to the right.
    fn shifts(&self, fields: &[&str], extra: usize) -> Option<Vec<Option<usize>>> {
        let holds = |at: usize, shift: usize| self.columns[at].may_hold(fields[at + shift]);
        let mut fitting: Vec<Vec<usize>> = vec![vec![0]];
        for (at, column) in self.columns.iter().enumerate() {
            let before = fitting[at].iter().copied();
            fitting.push(match column.is_free_text() {
                true => (before.min()?..=extra).collect(),
                false => before.filter(|shift| holds(at, *shift)).collect(),
            });
        }
        fitting.last_mut()?.retain(|shift| *shift == extra);
        for (at, column) in self.columns.iter().enumerate().rev() {
            let most = *fitting[at + 1].last()?;
            match column.is_free_text() {
                true => fitting[at].retain(|shift| *shift <= most),
                false => fitting[at] = fitting[at + 1].clone(),
            }
        }
        Some(fitting.iter().map(|shifts| (shifts.len() == 1).then(|| shifts[0])).collect())
    }
}

pub struct Row<'a> {
    header: &'a Header,
    fields: Vec<&'a str>,
    /// For each column and for the line's end, unless it could be one of several.
    shifts: Vec<Option<usize>>,
}

impl<'a> Row<'a> {
    /// Empty if there is no such column.
    pub fn get(&self, column: Column) -> Result<&'a str, String> {
        Ok(self.fields_of(column)?.first().map_or("", |field| field.trim()))
    }

    /// The first of the two that is not empty.
    pub fn get_or(&self, column: Column, other: Column) -> Result<&'a str, String> {
        match self.get(column)? {
            "" => self.get(other),
            value => Ok(value),
        }
    }

    pub fn job_name(&self) -> Result<String, String> {
        Ok(self.fields_of(Column::JobName)?.join("|"))
    }

    fn fields_of(&self, column: Column) -> Result<&[&'a str], String> {
        let Some(at) = self.header.columns.iter().position(|it| *it == column) else {
            return Ok(&[]);
        };
        let (before, after) = self.shifts[at].zip(self.shifts[at + 1]).ok_or_else(|| {
            let name = column.name();
            format!("a | in its text makes its {name} ambiguous; make the file with: {COMMAND}")
        })?;
        Ok(&self.fields[at + before..=at + after])
    }
}
