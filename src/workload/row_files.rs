//! The files of a result that have a row for each of the input's.

use std::ops::Range;

use rayon::prelude::*;

use super::{Collect, Setting};
use crate::data::{ArrayWriter, Shape};
use crate::error::Result;

pub struct RowFiles(Vec<(ArrayWriter, Shape)>);

impl RowFiles {
    /// Each file has a name, a shape, and whether it has two axes even if there is one column.
    pub fn create(setting: &Setting, files: impl Iterator<Item = (String, Shape, bool)>) -> Result<Self> {
        let create = |(name, shape, is_matrix): (String, Shape, bool)| {
            let lengths = [shape.rows, shape.dims as u64];
            Ok((
                setting.share(&name, shape.element, &lengths[..if is_matrix || shape.dims > 1 { 2 } else { 1 }])?,
                shape,
            ))
        };
        files.map(create).collect::<Result<_>>().map(Self)
    }

    /// Rows of the file at this place, on the calling thread.
    pub fn write(&self, file: usize, first_row: u64, bytes: &[u8]) -> Result<()> {
        self.0[file].0.write(first_row, bytes)
    }

    pub fn write_in_parallel(&self, file: usize, first_row: u64, bytes: &[u8]) -> Result<()> {
        let shape = self.0[file].1;
        let blocks = bytes.par_chunks(shape.bytes_of(&(0..shape.block_rows()))).enumerate();
        blocks.try_for_each(|(index, block)| self.write(file, first_row + index as u64 * shape.block_rows(), block))
    }

    pub fn flush(&self) -> Result<()> {
        self.0.iter().try_for_each(|(file, _)| file.flush())
    }
}

impl Collect for RowFiles {
    fn collect(&self, rows: Range<u64>, outputs: &[bytes::Bytes]) -> Result<()> {
        outputs.par_iter().enumerate().try_for_each(|(file, bytes)| self.write_in_parallel(file, rows.start, bytes))
    }
}
