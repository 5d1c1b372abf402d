//! How the rows of a binary file lie, and how they become the numbers that are asked for.

use std::borrow::Cow;

use super::conversion::{Conversion, Number};
use super::{Precision, Shape};
use crate::error::{Error, Result};
use crate::launch::Scalar;

/// The length that starts each row of `.fvecs` and its kin.
const PREFIX_BYTES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Layout {
    pub element: Scalar,
    pub dims: usize,
    pub big_endian: bool,
    pub columns_first: bool,
    /// Each row starts with its length.
    pub prefixed: bool,
}

impl Layout {
    pub fn plain(element: Scalar, dims: usize) -> Self {
        Self { element, dims, big_endian: false, columns_first: false, prefixed: false }
    }

    /// An array with axes of these lengths as rows, and their number.
    pub fn of_array(element: Scalar, lengths: &[u64]) -> Result<(Self, u64)> {
        match *lengths {
            [rows] => Ok((Self::plain(element, 1), rows)),
            [rows, dims] => Ok((Self::plain(element, Shape::checked_dims(dims)?), rows)),
            _ => Err(Error::input(format!("the array has shape {lengths:?}; reshape it to rows x columns"))),
        }
    }

    pub fn row_bytes(self) -> usize {
        self.dims * self.element.bytes() + self.prefix_bytes()
    }

    fn prefix_bytes(self) -> usize {
        if self.prefixed { PREFIX_BYTES } else { 0 }
    }

    /// Where a value starts in a block of `rows` whole rows.
    #[inline(always)]
    fn place(self, rows: usize, row: usize, column: usize) -> usize {
        match self.columns_first {
            true => (column * rows + row) * self.element.bytes(),
            false => row * self.row_bytes() + self.prefix_bytes() + column * self.element.bytes(),
        }
    }

    /// The bits of one value of `block`, which is whole rows in this layout.
    #[inline(always)]
    pub fn bits(self, block: &[u8], rows: usize, row: usize, column: usize) -> u64 {
        let (size, value) = (self.element.bytes(), &block[self.place(rows, row, column)..]);
        let bits = match size {
            1 => value[0].into(),
            2 => bytemuck::pod_read_unaligned::<u16>(&value[..2]).into(),
            4 => bytemuck::pod_read_unaligned::<u32>(&value[..4]).into(),
            _ => bytemuck::pod_read_unaligned::<u64>(&value[..8]),
        };
        if self.big_endian { bits.swap_bytes() >> (64 - 8 * size) } else { bits }
    }

    /// Fills `bytes` with these columns of `block`, whose first row is `first_row` of its file.
    pub fn decode(
        self,
        block: &[u8],
        first_row: u64,
        columns: &[usize],
        conversion: Conversion,
        bytes: &mut [u8],
    ) -> Result<()> {
        let to = conversion.element();
        self.check_lengths(block, first_row)?;
        if to == self.element {
            self.pack(block, columns, bytes);
            return Ok(());
        }
        if matches!(conversion, Conversion::Rounded(Scalar::F32 | Scalar::F64)) {
            Precision::holding(to).convert(self.element, &self.packed(block, columns), bytes);
            return Ok(());
        }
        let rows = block.len() / self.row_bytes();
        for (row, bytes) in bytes.chunks_mut(columns.len() * to.bytes()).enumerate() {
            let stored = columns.iter().map(|column| self.bits(block, rows, row, *column));
            for (bits, bytes) in stored.zip(bytes.chunks_mut(to.bytes())) {
                let refusal = || {
                    let number = format!("the {} {}", self.element, Number::of(self.element, bits));
                    Error::input(format!(
                        "row {} (counted from 0): {number} cannot be read as {to}",
                        first_row + row as u64
                    ))
                };
                let bits = conversion.convert(self.element, bits).ok_or_else(refusal)?;
                bytes.copy_from_slice(&bits.to_le_bytes()[..to.bytes()]);
            }
        }
        Ok(())
    }

    /// Whether these columns of its rows lie together, in order and little-endian.
    pub fn is_packed(self, columns: &[usize]) -> bool {
        self == Self::plain(self.element, self.dims) && columns.iter().copied().eq(0..self.dims)
    }

    fn packed<'a>(self, block: &'a [u8], columns: &[usize]) -> Cow<'a, [u8]> {
        if self.is_packed(columns) {
            return block.into();
        }
        let mut bytes = vec![0; block.len() / self.row_bytes() * columns.len() * self.element.bytes()];
        self.pack(block, columns, &mut bytes);
        bytes.into()
    }

    /// `decode` with no conversion.
    fn pack(self, block: &[u8], columns: &[usize], bytes: &mut [u8]) {
        match self.element.bytes() {
            1 => self.copy::<1>(block, columns, bytes),
            2 => self.copy::<2>(block, columns, bytes),
            4 => self.copy::<4>(block, columns, bytes),
            _ => self.copy::<8>(block, columns, bytes),
        }
    }

    /// With the size a constant, a value takes a move and not a call.
    fn copy<const SIZE: usize>(self, block: &[u8], columns: &[usize], bytes: &mut [u8]) {
        let rows = block.len() / self.row_bytes();
        let is_run = !self.columns_first && columns.len() > 4 && columns.is_sorted_by(|a, b| a + 1 == *b);
        let values = bytes.as_chunks_mut::<SIZE>().0;
        for (row, values) in values.chunks_exact_mut(columns.len()).enumerate() {
            let from = |column: usize| &block[self.place(rows, row, column)..];
            if is_run {
                values.as_flattened_mut().copy_from_slice(&from(columns[0])[..columns.len() * SIZE]);
            } else {
                values
                    .iter_mut()
                    .zip(columns)
                    .for_each(|(value, column)| value.copy_from_slice(&from(*column)[..SIZE]));
            }
        }
        if self.big_endian {
            values.iter_mut().for_each(|value| value.reverse());
        }
    }

    /// `block` may end within a row.
    pub fn check_lengths(self, block: &[u8], first_row: u64) -> Result<()> {
        if !self.prefixed {
            return Ok(());
        }
        let lengths =
            block.chunks(self.row_bytes()).filter_map(|row| row.first_chunk().map(|x| i32::from_le_bytes(*x)));
        match (first_row..).zip(lengths).find(|(_, length)| *length as usize != self.dims) {
            Some((row, length)) => Err(ragged(row, length.into(), self.dims)),
            None => Ok(()),
        }
    }

    /// One column of `block` as text, with every digit of a 64-bit integer.
    pub fn ids(self, block: &[u8], column: usize) -> Vec<u8> {
        let rows = block.len() / self.row_bytes();
        let id = |row| format!("{}\0", Number::of(self.element, self.bits(block, rows, row, column)));
        (0..rows).map(id).collect::<String>().into()
    }
}

pub fn ragged(row: u64, length: i64, dims: usize) -> Error {
    Error::input(format!("row {row} (counted from 0) has {length} values, and the first has {dims}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_the_wanted_type_keep_their_bits_in_every_layout() {
        let (rows, dims) = (3, 7);
        let layouts = [Scalar::U8, Scalar::F16, Scalar::F32, Scalar::I64]
            .map(|element| Layout::plain(element, dims))
            .into_iter()
            .flat_map(|plain| [plain, Layout { columns_first: true, ..plain }, Layout { prefixed: true, ..plain }])
            .flat_map(|little| [little, Layout { big_endian: true, ..little }]);
        for layout @ Layout { element, prefixed, .. } in layouts {
            let mut block = Vec::from_iter((0..rows * layout.row_bytes()).map(|byte| byte as u8));
            for row in block.chunks_mut(layout.row_bytes()).filter(|_| prefixed) {
                row[..PREFIX_BYTES].copy_from_slice(&(dims as i32).to_le_bytes());
            }
            for columns in [&[0, 1, 2, 3, 4, 5, 6][..], &[1, 2, 3, 4, 5], &[0, 1, 2, 4, 5, 6], &[6, 0], &[3]] {
                let mut bytes = vec![0; rows * columns.len() * element.bytes()];
                layout.decode(&block, 0, columns, Conversion::Exact(element), &mut bytes).unwrap();
                let places = (0..rows).flat_map(|row| columns.iter().map(move |column| (row, *column)));
                let expected = places.map(|(row, column)| layout.bits(&block, rows, row, column));
                let found = bytes.chunks(element.bytes()).map(crate::launch::little_endian);
                assert!(found.eq(expected), "{layout:?} {columns:?}");
            }
        }
    }
}
