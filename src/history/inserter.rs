//! Puts rows into `victims`. That is the dearest part of filing, so it spares SQLite what it can.

use std::sync::LazyLock;

use rusqlite::{CachedStatement, Connection, ToSql};

use super::Result;
use crate::key;

const COLUMNS: usize = 28;
/// A statement takes as long to start and end as a row takes to insert.
const ROWS_AT_A_TIME: usize = 16;

static SQL: LazyLock<[String; 2]> = LazyLock::new(|| [1, ROWS_AT_A_TIME].map(sql));

/// The values of a row, each kind in the order of the table's columns.
#[derive(Default)]
pub(super) struct NewRow {
    pub integers: [Option<i64>; 19],
    pub floats: [Option<f64>; 7],
    pub texts: [Option<String>; 2],
}

/// `FAIL` spares SQLite a journal for the statement. Any error rolls the transaction back.
fn sql(rows: usize) -> String {
    // Where each column is in a `NewRow`.
    let columns = || (1..=14).chain([27]).chain(15..=18).chain(20..=26).chain([28, 19]);
    let row = |row| Vec::from_iter(columns().map(|column| format!("?{}", row * COLUMNS + column)));
    let rows = Vec::from_iter((0..rows).map(|number| row(number).join(",")));
    format!("INSERT OR FAIL INTO victims VALUES ({})", rows.join("),("))
}

pub(super) struct Inserter<'c> {
    one: Insert<'c>,
    many: Insert<'c>,
    waiting: Vec<NewRow>,
}

impl<'c> Inserter<'c> {
    pub fn new(database: &'c Connection) -> Result<Inserter<'c>> {
        let insert = |sql, rows| -> Result<Insert<'c>> {
            // A statement from the cache has NULL bound to each parameter.
            let bound = Vec::from_iter((0..rows).map(|_| NewRow::default()));
            Ok(Insert { statement: database.prepare_cached(sql)?, bound })
        };
        let (one, many) = (insert(&SQL[0], 1)?, insert(&SQL[1], ROWS_AT_A_TIME)?);
        Ok(Inserter { one, many, waiting: Vec::new() })
    }

    /// The row may wait until [`Inserter::finish`].
    pub fn push(&mut self, row: NewRow) -> Result<()> {
        self.waiting.push(row);
        if self.waiting.len() == ROWS_AT_A_TIME {
            self.many.execute(&mut self.waiting)?;
            self.waiting.clear();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.waiting.chunks_mut(1).try_for_each(|row| self.one.execute(row))
    }
}

/// A value stays bound from one execution to the next. Binding is slow, and most are as they were.
struct Insert<'c> {
    statement: CachedStatement<'c>,
    bound: Vec<NewRow>,
}

impl Insert<'_> {
    fn execute(&mut self, rows: &mut [NewRow]) -> Result<()> {
        let statement = &mut self.statement;
        for ((first, row), bound) in (1..).step_by(COLUMNS).zip(rows).zip(&mut self.bound) {
            let next = bind_changed(statement, first, &row.integers, &bound.integers, i64::eq)?;
            let next = bind_changed(statement, next, &row.floats, &bound.floats, f64::eq)?;
            let is_same = |a: &String, b: &String| key::same(a.as_bytes(), b.as_bytes());
            bind_changed(statement, next, &row.texts, &bound.texts, is_same)?;
            std::mem::swap(row, bound);
        }
        statement.raw_execute()?;
        Ok(())
    }
}

/// Binds values to the parameters from `first` on, and returns the one after them.
#[inline(always)]
fn bind_changed<T: ToSql, const N: usize>(
    statement: &mut CachedStatement<'_>,
    first: usize,
    values: &[Option<T>; N],
    bound: &[Option<T>; N],
    is_same: impl Fn(&T, &T) -> bool,
) -> Result<usize> {
    for (parameter, (value, bound)) in (first..).zip(values.iter().zip(bound)) {
        match (value, bound) {
            (None, None) => {}
            (Some(value), Some(bound)) if is_same(value, bound) => {}
            _ => statement.raw_bind_parameter(parameter, value)?,
        }
    }
    Ok(first + N)
}
