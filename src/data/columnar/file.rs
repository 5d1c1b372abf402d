//! What the decoder asks of a file of columns, whatever its format.

use crate::data::conversion::Conversion;
use crate::data::part::Part;
use crate::error::{Error, Result};

/// Its rows come in groups, each of which can be read alone. Columns are counted as in its schema.
pub trait ColumnFile: Sync {
    fn groups(&self) -> usize;

    fn rows(&self, group: usize) -> u64;

    /// What a group takes in the file.
    fn stored_bytes(&self, group: usize) -> u64;

    /// The most that a column's reader holds.
    fn need(&self, group: usize, column: usize) -> u64;

    fn open(&self, group: usize, column: usize) -> Result<Box<dyn ColumnReader + '_>>;

    /// A column's values where they lie, if they are plain rows with no null.
    fn in_place(&self, _group: usize, _column: usize) -> Option<Part> {
        None
    }
}

/// Reads one column of one group from its start, a batch of rows at a time.
pub trait ColumnReader: Send {
    /// How many values the next row has, or nothing if it is null.
    fn width(&mut self) -> Result<Option<usize>, Fault>;

    /// The bits of so many numbers for each of the next rows.
    fn numbers(&mut self, rows: usize, wanted: Wanted) -> Result<Vec<u64>, Fault>;

    /// The next rows as text, each with a zero byte. A null is empty.
    fn texts(&mut self, rows: usize) -> Result<Vec<u8>>;
}

#[derive(Clone, Copy)]
pub struct Wanted {
    pub width: usize,
    pub conversion: Conversion,
    /// The bits that stand for a null. Without them it is refused.
    pub null: Option<u64>,
}

/// Why a batch could not be read.
pub enum Fault {
    File(Error),
    /// A row of the batch, and what is wrong with it.
    Row(usize, String),
    Null(usize),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::File(error)
    }
}

impl Fault {
    /// Of a row with this many values, or a null, where `width` are expected.
    pub fn misfit(row: usize, length: Option<usize>, width: usize) -> Self {
        match length {
            None => Self::Null(row),
            Some(0) => Self::Row(row, "is an empty list".into()),
            Some(length) => Self::Row(row, format!("has {length} values, and the first has {width}")),
        }
    }
}

impl Wanted {
    /// Whole rows, from the values of those that are not null and the lengths of all.
    pub fn filled(self, bits: Vec<u64>, lengths: &[Option<usize>]) -> Result<Vec<u64>, Fault> {
        let fits = |length: &Option<usize>| length.map_or(self.null.is_some(), |length| length == self.width);
        if let Some(row) = lengths.iter().position(|length| !fits(length)) {
            return Err(Fault::misfit(row, lengths[row], self.width));
        }
        let Some(null) = self.null.filter(|_| lengths.contains(&None)) else { return Ok(bits) };
        let mut all = vec![null; lengths.len() * self.width];
        let present = all.chunks_mut(self.width).zip(lengths).filter(|(_, length)| length.is_some());
        present.zip(bits.chunks_exact(self.width)).for_each(|((row, _), values)| row.copy_from_slice(values));
        Ok(all)
    }
}
