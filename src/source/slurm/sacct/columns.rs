//! The header of `sacct`'s output, and which field of a line belongs to which column.
//!
//! `sacct` does not escape a `|` in a name or a command. A line with too many fields is mended by
//! finding the one way to give the extra fields to columns of free text that leaves times, ids and
//! states where such things belong.

use std::borrow::Cow;

use strum::{EnumString, IntoStaticStr};

use super::super::tres;
use super::dialect::Dialect;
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

    /// Of what [`Column::may_hold`] accepts.
    fn example(self) -> &'static str {
        match self {
            Column::Submit | Column::Start | Column::End => "1798908345 or 2027-01-02T11:45:45",
            Column::Elapsed | Column::ElapsedRaw => "93784 or 1-02:03:04",
            Column::State => "PREEMPTED",
            Column::AllocTRES => "cpu=4,mem=16G",
            _ => "1234",
        }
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
    dialect: Dialect,
}

impl Header {
    /// Files that were joined have a header in the middle. A run's line has digits, and a pasted
    /// command, which names the columns too, has options.
    pub fn is_one(line: &str) -> bool {
        let words = || line.split(|c: char| !c.is_ascii_alphabetic());
        let has = |column| words().any(|word| word.parse() == Ok(column));
        !line.contains(|c: char| c.is_ascii_digit() || c == '-')
            && has(Column::State)
            && has(Column::Submit)
    }

    pub fn parse(line: &str) -> Result<Header, Error> {
        if line.contains('\r') {
            return Err(Error::Unusable(
                "its lines end in CR alone; save it with LF or CRLF".into(),
            ));
        }
        let dialect = Dialect::of(line);
        let names = dialect.split(line);
        let columns =
            Vec::from_iter(names.iter().map(|it| it.trim().parse().unwrap_or(Column::Unused)));
        let missing = NEEDED.iter().filter(|any| !any.iter().any(|it| columns.contains(it)));
        let missing = Vec::from_iter(missing.map(|any| any[0].name()));
        let problem = match missing.len() {
            0 => return Ok(Header { columns, dialect }),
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
        let fields = self.dialect.split(line);
        let (found, wanted) = (fields.len(), self.columns.len());
        let miscount = || format!("the header has {wanted} fields, but this line has {found}");
        if found == wanted {
            let mut cells = self.columns.iter().zip(&fields);
            return match cells.find(|(column, field)| !column.may_hold(field)) {
                Some((column, _)) => {
                    Err(format!("its {} is not like {}", column.name(), column.example()))
                }
                None => Ok(Row { header: self, fields, shifts: vec![Some(0); wanted + 1] }),
            };
        }
        // AllocTRES has commas of its own, which would pass for the start of the next column.
        let may_mend = |extra: &usize| *extra <= MAX_EXTRA_FIELDS && self.dialect.separator != ',';
        let extra = found.checked_sub(wanted).filter(may_mend);
        let shifts = extra.and_then(|extra| self.shifts(&fields, extra)).ok_or_else(miscount)?;
        Ok(Row { header: self, fields, shifts })
    }

    /// A column's shift is the number of extra fields before it. This finds the shifts that fit
    /// all columns to the left, then those that also fit all to the right.
    fn shifts(&self, fields: &[Cow<'_, str>], extra: usize) -> Option<Vec<Option<usize>>> {
        let holds = |at: usize, shift: usize| self.columns[at].may_hold(&fields[at + shift]);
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
    fields: Vec<Cow<'a, str>>,
    /// For each column and for the line's end, unless it could be one of several.
    shifts: Vec<Option<usize>>,
}

impl Row<'_> {
    /// Empty if there is no such column.
    pub fn get(&self, column: Column) -> Result<&str, String> {
        Ok(self.fields_of(column)?.first().map_or("", |field| field.trim()))
    }

    /// The first of the two that is not empty.
    pub fn get_or(&self, column: Column, other: Column) -> Result<&str, String> {
        match self.get(column)? {
            "" => self.get(other),
            value => Ok(value),
        }
    }

    pub fn job_name(&self) -> Result<String, String> {
        Ok(self.fields_of(Column::JobName)?.join(&self.header.dialect.separator.to_string()))
    }

    fn fields_of(&self, column: Column) -> Result<&[Cow<'_, str>], String> {
        let Some(at) = self.header.columns.iter().position(|it| *it == column) else {
            return Ok(&[]);
        };
        let (before, after) = self.shifts[at].zip(self.shifts[at + 1]).ok_or_else(|| {
            let name = column.name();
            format!(
                "a separator in its text makes its {name} ambiguous; make the file with: {COMMAND}"
            )
        })?;
        Ok(&self.fields[at + before..=at + after])
    }
}
