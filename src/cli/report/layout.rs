//! A table as text: aligned columns with no borders, so that `grep` and `less` work on it.

use comfy_table::{CellAlignment, Table, presets};

pub(super) struct Layout<'r, Row> {
    rows: &'r [Row],
    columns: Vec<Column>,
}

struct Column {
    title: String,
    cells: Vec<String>,
    alignment: CellAlignment,
}

impl<'r, Row> Layout<'r, Row> {
    pub fn of(rows: &'r [Row]) -> Self {
        Layout { rows, columns: Vec::new() }
    }

    /// A column whose cells are all empty is left out.
    pub fn text(&mut self, title: &str, cell: impl Fn(&Row) -> String) -> &mut Self {
        self.add(title, cell, CellAlignment::Left)
    }

    pub fn number(&mut self, title: &str, cell: impl Fn(&Row) -> String) -> &mut Self {
        self.add(title, cell, CellAlignment::Right)
    }

    fn add(
        &mut self,
        title: &str,
        cell: impl Fn(&Row) -> String,
        alignment: CellAlignment,
    ) -> &mut Self {
        let cells: Vec<_> = self.rows.iter().map(cell).collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            self.columns.push(Column { title: title.into(), cells, alignment });
        }
        self
    }

    pub fn finish(&self) -> String {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(self.columns.iter().map(|it| &it.title));
        table.add_rows(
            (0..self.rows.len())
                .map(|row| Vec::from_iter(self.columns.iter().map(|column| &column.cells[row]))),
        );
        for (shown, column) in table.column_iter_mut().zip(&self.columns) {
            shown.set_padding((0, 2)).set_cell_alignment(column.alignment);
        }
        table.trim_fmt()
    }
}
