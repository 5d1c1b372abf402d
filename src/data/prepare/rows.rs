//! The prepared rows as a source. Nothing is stored: each block is prepared as it is read.

use std::ops::Range;
use std::sync::Arc;

use super::rules::Rules;
use crate::data::{AlignedBytes, Dropped, Origin, Picture, RowStream, Shape, Source, Table};
use crate::error::{Error, Result};

pub struct Prepared {
    pub raw: Arc<dyn Source>,
    pub shape: Shape,
    pub rules: Arc<Rules>,
    pub origin: Origin,
}

impl Source for Prepared {
    fn name(&self) -> String {
        self.raw.name()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, rows: Range<u64>, mut bytes: &mut [u8]) -> Result<()> {
        let (raw, mut buffer) = (self.raw.shape(), AlignedBytes::default());
        let mut next = self.origin.place_of(rows.start)?;
        while !bytes.is_empty() {
            let count = (bytes.len() as u64 / self.shape.row_bytes()).min(raw.block_rows());
            if next + count > raw.rows {
                return Err(Error::input(format!("{} changed while it was being read", self.name())));
            }
            let block = self.raw.view(next..next + count, &mut buffer)?;
            let places = &mut bytes[..self.shape.bytes_of(&(0..count))];
            let kept = self.rules.apply(block, self.shape.precision(), places, &mut |_| {});
            (next, bytes) = (next + count, &mut bytes[self.shape.bytes_of(&(0..kept as u64))..]);
        }
        Ok(())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.raw.check_unchanged()
    }

    fn origin(&self) -> Option<&Origin> {
        Some(&self.origin)
    }

    fn picture(&self) -> Option<Picture> {
        self.raw.picture().filter(|_| self.shape.rows == self.raw.shape().rows)
    }

    fn continuation(&self) -> Option<Box<dyn RowStream>> {
        Some(Box::new(Rest {
            raw: self.raw.continuation()?,
            name: self.name(),
            shape: self.shape,
            rules: self.rules.clone(),
            dropped: self.origin.dropped.clone(),
            next_row: self.raw.shape().rows,
        }))
    }
}

/// The rows of a stream that follow its head.
struct Rest {
    raw: Box<dyn RowStream>,
    name: String,
    shape: Shape,
    rules: Arc<Rules>,
    dropped: Option<Arc<Dropped>>,
    /// Of the raw stream.
    next_row: u64,
}

impl RowStream for Rest {
    fn next(&mut self, rows: u64) -> Result<Option<Table>> {
        let (mut bytes, mut shape) = (Vec::new(), Shape { rows: 0, ..self.shape });
        while shape.rows < rows
            && let Some(table) = self.raw.next(rows - shape.rows)?
        {
            let (count, mut dropped) = (table.shape().rows, Vec::new());
            bytes.resize(shape.bytes_of(&(0..shape.rows + count)), 0);
            let drop = &mut |index| dropped.push(self.next_row + index as u64);
            shape.rows +=
                self.rules.apply(table.bytes(), shape.precision(), &mut bytes[shape.bytes() as usize..], drop) as u64;
            self.dropped.iter().try_for_each(|all| all.add(&dropped))?;
            self.next_row += count;
        }
        Ok((shape.rows > 0 || rows == 0)
            .then(|| Table::from_bytes(&self.name, shape, &bytes[..shape.bytes() as usize])))
    }
}
