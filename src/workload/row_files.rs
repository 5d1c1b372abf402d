//! The files of a result that have a row for each of the input's.

use std::ops::Range;

use rayon::prelude::*;

use super::{Gather, Setting};
use crate::data::{NpyWriter, Shape};
use crate::error::Result;

pub struct RowFiles(Vec<(NpyWriter, Shape)>);

/// Some rows of one of the files.
pub struct Block<B> {
    file: usize,
    first_row: u64,
    pub bytes: B,
}

impl Block<&[u8]> {
    pub fn copied(&self) -> Block<Vec<u8>> {
        Block { file: self.file, first_row: self.first_row, bytes: self.bytes.into() }
    }
}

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

    /// On all cores.
    pub fn for_each_block(
        &self,
        rows: Range<u64>,
        outputs: &[&[u8]],
        work: impl Fn(Block<&[u8]>) -> Result<()> + Sync,
    ) -> Result<()> {
        self.0.par_iter().zip(outputs).enumerate().try_for_each(|(file, ((_, shape), bytes))| {
            let blocks = bytes.par_chunks(shape.bytes_of(&(0..shape.block_rows()))).enumerate();
            let first_row = |index: usize| rows.start + index as u64 * shape.block_rows();
            blocks.try_for_each(|(index, bytes)| work(Block { file, first_row: first_row(index), bytes }))
        })
    }

    pub fn write(&self, block: &Block<impl AsRef<[u8]>>) -> Result<()> {
        self.0[block.file].0.write(block.first_row, block.bytes.as_ref())
    }

    pub fn flush(&self) -> Result<()> {
        self.0.iter().try_for_each(|(file, _)| file.flush())
    }
}

impl Gather for RowFiles {
    fn gather(&self, rows: Range<u64>, outputs: &[&[u8]]) -> Result<()> {
        self.for_each_block(rows, outputs, |block| self.write(&block))
    }
}
