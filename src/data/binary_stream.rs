//! Binary rows from a pipe.

use super::binary::{Binary, Counts, check_options, partial_row, vecs_layout};
use super::columns::{Names, Selection};
use super::conversion::Conversion;
use super::inflow::Inflow;
use super::layout::Layout;
use super::stream::{Batch, Batches};
use super::{Precision, ReadOptions, npy};
use crate::error::{Error, Result};

pub struct BinaryStream {
    inflow: Inflow,
    format: Binary,
    layout: Layout,
    pub selection: Selection,
    rows_read: u64,
    /// Where a header counts them. After a `.npy` array another may follow.
    rows_left: Option<u64>,
}

impl BinaryStream {
    pub fn new(mut inflow: Inflow, format: Binary, options: &ReadOptions) -> Result<Self> {
        let (layout, rows_left) = match format {
            Binary::Npy => next_array(&mut inflow).map(|(layout, rows)| (layout, Some(rows)))?,
            Binary::Vecs(element) => (vecs_layout(element, inflow.peek(4)?)?, None),
            Binary::Raw | Binary::Counted(_) => {
                let counts = format.sure_counts(inflow.peek(Counts::BYTES)?, options);
                inflow.consume(counts.map_or(0, |_| Counts::BYTES));
                (format.raw_layout(options)?, counts.map(|counts| counts.rows))
            }
        };
        check_options(layout, options)?;
        Ok(Self {
            inflow,
            format,
            layout,
            selection: Names::none(layout.dims).select(options)?,
            rows_read: 0,
            rows_left,
        })
    }
}

fn next_array(inflow: &mut Inflow) -> Result<(Layout, u64)> {
    match npy::Header::read(inflow)?.rows()? {
        (layout, _) if layout.columns_first => {
            Err(Error::input("an array in Fortran order has no whole row until its end; give the file's name"))
        }
        rows => Ok(rows),
    }
}

impl Batches for BinaryStream {
    fn row(&self) -> (usize, Precision) {
        (self.selection.values.len(), Precision::holding(self.layout.element))
    }

    fn next(&mut self) -> Result<Option<Batch>> {
        let (layout, (dims, precision)) = (self.layout, self.row());
        while self.rows_left == Some(0) {
            match self.inflow.peek(npy::MAGIC.len())? {
                [] => return Ok(None),
                head if self.format == Binary::Npy && head.starts_with(npy::MAGIC) => {}
                _ => return Err(npy::left_over("bytes")),
            }
            let (next, rows) = next_array(&mut self.inflow)?;
            if next != layout {
                return Err(Error::input(format!("the array after row {} has another width or type", self.rows_read)));
            }
            self.rows_left = Some(rows);
        }
        let arrived = self.inflow.peek(layout.row_bytes())?;
        let rows = (arrived.len() / layout.row_bytes()).min(self.rows_left.unwrap_or(u64::MAX) as usize);
        if rows == 0 {
            layout.check_lengths(arrived, self.rows_read)?;
            return match (self.rows_left, arrived.len()) {
                (None, 0) => Ok(None),
                (None, left) => Err(partial_row(layout, self.rows_read, left as u64)),
                (Some(left), _) => Err(Error::input(format!("the array is truncated: {left} rows are missing"))),
            };
        }
        let (block, mut values) = (&arrived[..rows * layout.row_bytes()], vec![0; rows * dims * precision.bytes()]);
        layout.decode(
            block,
            self.rows_read,
            &self.selection.values,
            Conversion::Rounded(precision.scalar()),
            &mut values,
        )?;
        let ids = self.selection.id.map(|column| layout.ids(block, column)).unwrap_or_default();
        self.inflow.consume(rows * layout.row_bytes());
        self.rows_read += rows as u64;
        self.rows_left = self.rows_left.map(|left| left - rows as u64);
        Ok(Some(Batch { values, ids }))
    }
}
