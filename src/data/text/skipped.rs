//! Lines among the rows that get no label, and that the user should hear of.

use crate::data::options::LastLine;
use crate::error::{Error, Result};

const WORDS_OF_TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];
/// A table shows its values rounded, and its totals are those of the values before that.
const TOLERANCE: f64 = 0.01;

#[derive(Default)]
pub struct Skipped {
    /// Lines of delimiters alone: a spreadsheet's empty rows, but also how pandas writes a row of NaN.
    empty: u64,
    first_empty: Option<u64>,
    /// The number and the values of the last line, if it is marked as a total.
    pub total: Option<(u64, Vec<f64>)>,
    /// Of each column of the rows, if a line can be marked so.
    pub sums: Vec<f64>,
}

pub fn marks_total(cell: &str) -> bool {
    WORDS_OF_TOTALS.iter().any(|word| cell.trim_end_matches(':').eq_ignore_ascii_case(word))
}

impl Skipped {
    pub fn note_empty(&mut self, line: impl FnOnce() -> u64) {
        self.empty += 1;
        self.first_empty.get_or_insert_with(line);
    }

    /// Of other lines, in any order.
    pub fn add(&mut self, other: Self) {
        self.empty += other.empty;
        self.first_empty = self.first_empty.into_iter().chain(other.first_empty).min();
        self.total = self.total.take().or(other.total);
        self.sums.resize(other.sums.len(), 0.0);
        self.sums.iter_mut().zip(other.sums).for_each(|(sum, part)| *sum += part);
    }

    /// Once all lines are read. A total that is none may be the row of a firm called Total.
    pub fn notes(self, last_line: Option<LastLine>, allows_missing: bool) -> Result<Vec<String>> {
        let fate = if allows_missing { "are taken for rows in which all is missing" } else { "get no label" };
        let empty = |line| format!("lines of empty cells {fate}: there are {}, from line {line}", self.empty);
        let mut notes = Vec::from_iter(self.first_empty.map(empty));
        if let Some((line, totals)) = self.total.filter(|_| last_line.is_none()) {
            let pairs = || totals.iter().zip(&self.sums).filter(|(total, sum)| **total != 0.0 || **sum != 0.0);
            let adding_up = pairs().filter(|(total, sum)| (*total - *sum).abs() <= TOLERANCE * total.abs()).count();
            if 2 * adding_up < pairs().count() {
                return Err(Error::input(format!(
                    "line {line} is marked as a total, and is not the sum of the rows; say --last-line total or \
                     --last-line row"
                )));
            }
            notes.push(format!("line {line} is taken for a total, and gets no label"));
        }
        Ok(notes)
    }
}
