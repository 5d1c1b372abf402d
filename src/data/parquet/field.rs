//! A column as users see it, which may be several leaves of the schema, or none.

use std::ops::Range;

use super::column::{Column, Numbers};
use super::file::File;
use crate::data::columnar::{ColumnReader, Fault, Wanted};
use crate::data::conversion::Conversion;
use crate::error::Result;
use crate::launch::Scalar;

/// The leaves of a vector of Spark's ML library. A sparse one is of type 0, and a dense one has only its values.
pub const SPARK_LEAVES: [&str; 4] = ["type", "size", "indices", "values"];

pub enum Field {
    Value(usize),
    List(usize),
    /// With its first leaf.
    SparkVector(usize),
    /// Maps and the like, by name.
    Nested(&'static str),
}

impl Field {
    /// The values are in the last.
    pub fn leaves(&self) -> Range<usize> {
        match *self {
            Self::Value(leaf) | Self::List(leaf) => leaf..leaf + 1,
            Self::SparkVector(first) => first..first + SPARK_LEAVES.len(),
            Self::Nested(_) => 0..0,
        }
    }

    pub fn open(&self, file: &File, group: usize) -> Result<FieldReader> {
        let columns = self.leaves().map(|leaf| Column::open(file, group, leaf)).collect::<Result<_>>()?;
        Ok(FieldReader(columns))
    }
}

/// The field's leaves.
pub struct FieldReader(Vec<Column>);

impl ColumnReader for FieldReader {
    fn width(&mut self) -> Result<Option<usize>, Fault> {
        let any = Conversion::Rounded(Scalar::F64);
        Ok(match &mut self.0[..] {
            [list] => list.numbers(1, any)?.lengths.first().copied().unwrap_or(Some(1)),
            [kind, size, _, values] => match (whole(kind, 1)?[0], whole(size, 1)?[0], values.numbers(1, any)?) {
                (Some(0), size, _) => size,
                (.., values) => values.lengths[0],
            },
            _ => None,
        })
    }

    fn numbers(&mut self, rows: usize, wanted: Wanted) -> Result<Vec<u64>, Fault> {
        match &mut self.0[..] {
            [column] => {
                let Numbers { bits, lengths } = column.numbers(rows, wanted.conversion)?;
                wanted.filled(bits, &lengths)
            }
            [kind, size, indices, values] => {
                let (kinds, sizes) = (whole(kind, rows)?, whole(size, rows)?);
                let indices = indices.numbers(rows, Conversion::Exact(Scalar::U64))?;
                dense(kinds.into_iter().zip(sizes), indices, values.numbers(rows, wanted.conversion)?, wanted)
            }
            _ => Err(Fault::Null(0)),
        }
    }

    fn texts(&mut self, rows: usize) -> Result<Vec<u8>> {
        self.0[0].ids(rows)
    }
}

/// A count or a null for each row.
fn whole(column: &mut Column, rows: usize) -> Result<Vec<Option<usize>>, Fault> {
    let Numbers { bits, lengths } = column.numbers(rows, Conversion::Exact(Scalar::U64))?;
    let mut counts = bits.into_iter().map(|count| count as usize);
    Ok((0..rows).map(|row| if lengths.get(row) == Some(&None) { None } else { counts.next() }).collect())
}

/// Spark's vectors with their zeros. `heads` are the type and the size of each.
fn dense(
    heads: impl ExactSizeIterator<Item = (Option<usize>, Option<usize>)>,
    indices: Numbers,
    values: Numbers,
    Wanted { width, null, .. }: Wanted,
) -> Result<Vec<u64>, Fault> {
    let (mut bits, mut unread) = (vec![0; heads.len() * width], (&indices.bits[..], &values.bits[..]));
    for (row, ((kind, size), vector)) in heads.zip(bits.chunks_mut(width)).enumerate() {
        let places = unread.0.split_off(..indices.lengths[row].unwrap_or(0)).unwrap_or_default();
        let numbers = unread.1.split_off(..values.lengths[row].unwrap_or(0)).unwrap_or_default();
        match (kind, if kind == Some(0) { size } else { values.lengths[row] }) {
            (None, _) => vector.fill(null.ok_or(Fault::Null(row))?),
            (_, length) if length != Some(width) => return Err(Fault::misfit(row, length, width)),
            (Some(1), _) => vector.copy_from_slice(numbers),
            (Some(0), _)
                if places.len() == numbers.len()
                    && places.iter().all(|place| *place < width as u64)
                    && places.is_sorted_by(|a, b| a < b) =>
            {
                places.iter().zip(numbers).for_each(|(place, number)| vector[*place as usize] = *number);
            }
            _ => return Err(Fault::Row(row, "is no valid vector of Spark".into())),
        }
    }
    Ok(bits)
}
