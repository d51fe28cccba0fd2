//! Tables and numbers, for a terminal or for Markdown.

use comfy_table::{CellAlignment, presets};

use crate::measurement::Spread;

pub struct Table {
    title: String,
    /// The first is the heading.
    rows: Vec<Vec<String>>,
}

/// With commas between thousands, and a decimal only below 100.
pub fn number(value: f64) -> String {
    if value < 99.95 {
        return format!("{value:.1}");
    }
    let mut digits = format!("{value:.0}");
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

pub fn ratio(it: Spread) -> String {
    format!("{:.2} ({:.2}–{:.2})", it.median, it.low, it.high)
}

/// A few allocations in many operations must not be rounded to none.
pub fn allocations(each: f64) -> String {
    match each {
        0.0 => "0".into(),
        ..0.01 => "under 0.01".into(),
        _ => ((each * 100.0).round() / 100.0).to_string(),
    }
}

impl Table {
    pub fn new(title: impl ToString, heading: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            title: title.to_string(),
            rows: vec![heading.into_iter().map(|it| it.to_string()).collect()],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(Vec::from_iter(cells));
    }

    /// Leaves out the columns that are empty, and a table with no rows.
    pub fn print(&self, markdown: bool) {
        let (heading, body) = self.rows.split_first().expect("it has a heading");
        let is_used = |&column: &usize| body.iter().any(|row| !row[column].is_empty());
        let columns = Vec::from_iter((0..heading.len()).filter(is_used));
        if columns.is_empty() {
            return;
        }
        let cells = |row: &Vec<String>| Vec::from_iter(columns.iter().map(|&it| row[it].clone()));
        let mut table = comfy_table::Table::new();
        table
            .set_header(cells(heading))
            .add_rows(body.iter().map(cells));
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        match markdown {
            true => println!(
                "\n### {}\n\n{}",
                self.title,
                table.load_style(presets::ASCII_MARKDOWN)
            ),
            false => println!(
                "\n{}\n{}",
                self.title,
                table.load_style(presets::NOTHING).trim_fmt()
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_have_commas_between_thousands() {
        let shown = [7.25, 99.96, 1234.0, 123456.0, 1234567.0].map(super::number);
        assert_eq!(shown, ["7.2", "100", "1,234", "123,456", "1,234,567"]);
    }

    #[test]
    fn a_rare_allocation_is_not_shown_as_none() {
        let shown = [0.0, 0.0001, 4.0].map(super::allocations);
        assert_eq!(shown, ["0", "under 0.01", "4"]);
    }
}
