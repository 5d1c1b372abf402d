//! Turns a chunk of records into rows.

use super::cells;
use super::chunks::Chunk;
use super::number::{self, Decimal};
use super::skipped::Skipped;
use crate::data::Precision;
use crate::data::columns::Names;
use crate::data::stream::Batch;
use crate::error::Result;

const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// With its place in a row.
    Value(usize),
    Unused,
    /// It was left out for being empty, so it must stay empty.
    Blank,
}

pub enum Fault<'a> {
    Cell(usize, &'a [u8]),
    Width,
}

pub struct Parser {
    pub delimiter: u8,
    pub decimal: Decimal,
    pub precision: Precision,
    pub roles: Vec<Role>,
    pub id: Option<usize>,
    pub names: Names,
    /// The columns in use that looked like numbers.
    pub numeric: Vec<usize>,
    /// The title and names, which files that were joined repeat.
    pub above: Vec<String>,
    pub first_line: u64,
}

impl Parser {
    pub fn row(&self) -> (usize, Precision) {
        (self.roles.iter().filter(|role| matches!(role, Role::Value(_))).count(), self.precision)
    }

    pub fn parse(&self, chunk: &Chunk) -> Result<(Batch, Skipped)> {
        let mut batch = Batch { values: Vec::with_capacity(chunk.bytes.len()), ids: Vec::new() };
        let (mut row, mut skipped) = (vec![0.0; self.row().0], Skipped::default());
        for place in chunk.records() {
            let record = &chunk.bytes[place.clone()];
            match self.parse_plain(record, &mut row).map_or_else(|| self.parse_record(record, &mut row), Ok) {
                Ok(_) if record.starts_with(b"# ") => {}
                Ok(_) if chunk.ends_at(place.end) && self.is_total(record) => {
                    skipped.total = Some(chunk.line_at(place.start));
                }
                Ok(id) => {
                    let start = batch.values.len();
                    batch.values.resize(start + row.len() * self.precision.bytes(), 0);
                    self.precision.encode(row.iter().copied(), &mut batch.values[start..]);
                    if let Some(id) = id {
                        batch.ids.extend(cells::text(id).bytes().filter(|byte| *byte != 0).chain([0]));
                    }
                }
                Err(_) if cells::trimmed(&String::from_utf8_lossy(record)).is_empty() || self.is_comment(record) => {}
                Err(_) if self.above.iter().any(|line| line == cells::trimmed(&cells::text(record))) => {}
                Err(_) if cells::split(record, self.delimiter).all(cells::is_empty) => {
                    skipped.note_empty(|| chunk.line_at(place.start));
                }
                Err(fault) => return Err(self.explain(fault, record, chunk.line_at(place.start))),
            }
        }
        Ok((batch, skipped))
    }

    /// Where the first column is no number, `#17` is an id, and a fault in its row must not be passed over.
    fn is_comment(&self, record: &[u8]) -> bool {
        cells::is_comment(record) && !(self.roles[0] == Role::Unused && matches!(record, [b'#', b'0'..=b'9', ..]))
    }

    fn is_total(&self, record: &[u8]) -> bool {
        let is_word = |cell| TOTALS.contains(&cells::text(cell).to_lowercase().trim_end_matches(':'));
        cells::split(record, self.delimiter).any(is_word)
    }

    /// As `parse_record`, for a record as programs write it. A number shows where it ends, which saves a search.
    #[inline]
    fn parse_plain<'a>(&self, mut rest: &'a [u8], row: &mut [f64]) -> Option<Option<&'a [u8]>> {
        let mut id = None;
        if self.decimal == Decimal::Comma {
            return None;
        }
        for (column, role) in self.roles.iter().enumerate() {
            if column > 0 {
                rest = rest.strip_prefix(&[self.delimiter])?;
            }
            let length = match role {
                Role::Value(place) => {
                    let (value, length) = fast_float2::parse_partial(rest).ok()?;
                    row[*place] = Some(value).filter(|value| self.precision.rounded(*value).is_finite())?;
                    length
                }
                Role::Unused if rest.first()?.is_ascii_alphanumeric() => {
                    cells::split(rest, self.delimiter).next()?.len()
                }
                _ => return None,
            };
            id = if self.id == Some(column) { Some(&rest[..length]) } else { id };
            rest = &rest[length..];
        }
        rest.is_empty().then_some(id)
    }

    /// Fills `row`, and gives the id.
    fn parse_record<'a>(&self, record: &'a [u8], row: &mut [f64]) -> Result<Option<&'a [u8]>, Fault<'a>> {
        let (mut cells, mut id) = (cells::split(record, self.delimiter), None);
        for (column, role) in self.roles.iter().enumerate() {
            let cell = cells.next().or((*role == Role::Blank).then_some(b"")).ok_or(Fault::Width)?;
            match role {
                Role::Value(place) => {
                    let value = number::parse(cell, self.decimal).filter(|x| self.precision.rounded(*x).is_finite());
                    row[*place] = value.ok_or(Fault::Cell(column, cell))?;
                }
                Role::Blank if !cells::is_empty(cell) => return Err(Fault::Width),
                _ => {}
            }
            if self.id == Some(column) {
                id = Some(cell);
            }
        }
        if cells.all(cells::is_empty) { Ok(id) } else { Err(Fault::Width) }
    }
}
