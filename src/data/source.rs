//! Where rows come from.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::on_card::convert;
use super::{AlignedBytes, Batch, CardMemory, Origin, Picture, Shape, Table, Weights};
use crate::error::Result;
use crate::launch::Scalar;
use crate::units::Seconds;

pub trait Source: Send + Sync {
    /// What an error calls it.
    fn name(&self) -> String;

    fn shape(&self) -> Shape;

    /// Fills `bytes` with these rows, row-major, as the shape's elements.
    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()>;

    /// The same, as one of very many short reads from all over the rows.
    fn read_scattered(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        self.read(rows, bytes)
    }

    /// These rows where they lie, if they are in memory just as `read` gives them, and aligned for their elements.
    fn lend(&self, _rows: Range<u64>) -> Option<&[u8]> {
        None
    }

    /// These rows: lent if they can be, and else read into `buffer`.
    fn view<'a>(&'a self, rows: Range<u64>, buffer: &'a mut AlignedBytes) -> Result<&'a [u8]> {
        if let Some(lent) = self.lend(rows.clone()) {
            return Ok(lent);
        }
        let bytes = buffer.resized(self.shape().bytes_of(&rows));
        self.read(rows, bytes).map(|()| &*bytes)
    }

    /// These bytes of all rows as a mapping of the file, if it stores them just as `read` gives them. It is only for
    /// copying from: the bytes may change, and a page that the file has lost raises a signal.
    fn map(&self, _bytes: Range<u64>) -> Option<memmap2::Mmap> {
        None
    }

    /// The memory that holds all rows, one after another and of the stored type, if that is a card's.
    fn on_card(&self) -> Option<&Arc<dyn CardMemory>> {
        None
    }

    /// The same rows in the type in which they are stored, if that is narrower. Cards are sent these.
    fn stored(&self) -> Option<&Arc<dyn Source>> {
        None
    }

    /// The type in which the rows cross a link. A sample tells that of the rows that it stands for.
    fn stored_element(&self) -> Scalar {
        self.stored().map_or(self.shape(), |stored| stored.shape()).element
    }

    /// Whether the rows were drawn at random, so that the first few stand for all.
    fn is_sample(&self) -> bool {
        false
    }

    /// The batch that these rows are, and the source of all rows.
    fn batch(&self) -> Option<(&Batch, &Arc<dyn Source>)> {
        None
    }

    /// An error if a file that is read in place was written to since it was opened.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }

    /// Of rows from a user's files.
    fn origin(&self) -> Option<&Origin> {
        None
    }

    /// The time that was spent on the rows before they could be read.
    fn decoding_seconds(&self) -> Seconds {
        self.origin().map_or(Seconds(0.0), |origin| origin.decoding)
    }

    /// The size of the image whose pixels the rows are, in raster order.
    fn picture(&self) -> Option<Picture> {
        self.origin()?.image.as_ref().map(|image| image.size)
    }

    /// The rows that follow these, if they are the start of a stream. It is handed over once.
    fn continuation(&self) -> Option<Box<dyn RowStream>> {
        None
    }

    /// `read` on all cores, since one cannot keep a host link busy.
    fn read_in_parallel(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        read_by_blocks(self, rows, bytes)
    }

    /// Fills `bytes` with these rows, in this order.
    fn read_chosen(&self, rows: &[u64], bytes: &mut [u8]) -> Result<()> {
        let (shape, row_bytes) = (self.shape(), self.shape().row_bytes() as usize);
        match self.on_card().filter(|_| rows.len() > 1 && matches!(shape.element, Scalar::F32 | Scalar::F64)) {
            Some(memory) => convert::gather(&**memory, self.stored_element(), shape, rows, bytes),
            None => bytes.par_chunks_mut(row_bytes).zip(rows).try_for_each(|(to, &row)| self.read(row..row + 1, to)),
        }
    }
}

pub fn read_by_blocks(source: &(impl Source + ?Sized), rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
    let (row_bytes, block_rows) = (source.shape().row_bytes(), source.shape().block_rows());
    bytes.par_chunks_mut((block_rows * row_bytes) as usize).enumerate().try_for_each(|(index, block)| {
        let start = rows.start + index as u64 * block_rows;
        source.read(start..start + block.len() as u64 / row_bytes, block)
    })
}

pub trait RowStream: Send {
    /// Waits for exactly this many rows, or for the end and what is left. After that, `None`.
    fn next(&mut self, rows: u64) -> Result<Option<Table>>;
}

impl Table {
    pub fn read(source: &dyn Source) -> Result<Self> {
        let shape = source.shape();
        let mut bytes = AlignedBytes::zeroed(shape.bytes() as usize);
        source.read_in_parallel(0..shape.rows, &mut bytes)?;
        Ok(Self { name: source.name(), shape, bytes })
    }

    pub fn gather(source: &dyn Source, rows: &[u64]) -> Result<Self> {
        let shape = Shape { rows: rows.len() as u64, ..source.shape() };
        let mut bytes = AlignedBytes::zeroed_in_parallel(shape.bytes() as usize);
        source.read_chosen(rows, &mut bytes)?;
        Ok(Self { name: source.name(), shape, bytes })
    }
}

impl Source for Table {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&self.bytes[self.shape.bytes_of(&(0..rows.start))..][..bytes.len()]);
        Ok(())
    }

    fn lend(&self, rows: Range<u64>) -> Option<&[u8]> {
        Some(&self.bytes[self.shape.bytes_of(&(0..rows.start))..][..self.shape.bytes_of(&rows)])
    }
}

impl Source for Weights {
    fn name(&self) -> String {
        "the weights".to_owned()
    }

    fn shape(&self) -> Shape {
        Shape { rows: self.all().len() as u64, dims: 1, element: Scalar::F64 }
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(bytemuck::cast_slice(self.of(rows)));
        Ok(())
    }

    fn lend(&self, rows: Range<u64>) -> Option<&[u8]> {
        Some(bytemuck::cast_slice(self.of(rows)))
    }
}
