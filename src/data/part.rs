//! One file's rows, ready to be read by range: where they lie, or decoded into a spool.

use std::ops::Range;
use std::sync::Arc;

use super::ReadOptions;
use super::binary::{Extent, check_options};
use super::columns::{Names, Selection};
use super::conversion::Conversion;
use super::layout::Layout;
use super::picture::{Pixels, Raster};
use super::spool::{Room, Spool};
use super::stored::Stored;
use super::words::Words;
use crate::error::Result;
use crate::launch::Scalar;

pub struct Part {
    pub stored: Stored,
    pub extent: Extent,
    /// Those of the layout that make a row.
    pub columns: Arc<[usize]>,
}

/// All that was found in one file.
#[derive(Default)]
pub struct Contents {
    pub parts: Vec<Part>,
    /// Of the columns in use; empty where there are none.
    pub names: Arc<[String]>,
    /// Each row's id and a zero byte.
    pub ids: Spool,
    pub id_name: Vec<u8>,
    /// What was decided on the user's behalf.
    pub notes: Vec<String>,
    pub image: Option<Raster>,
    /// There may be more rows than were read.
    pub is_cut: bool,
    /// The places of the one-hot columns in a row, and their words.
    pub categories: Vec<usize>,
    pub words: Words,
}

impl Contents {
    /// With no rows yet.
    pub fn named(names: &Names, selection: &Selection, notes: Vec<String>) -> Self {
        let name = |column: &usize| names.0[*column].clone();
        let id_name = selection.id.as_ref().map(name).unwrap_or_default().into_bytes();
        let categories = selection.category_places();
        Self { names: selection.values.iter().map(name).collect(), id_name, notes, categories, ..Self::default() }
    }

    /// A row for each pixel.
    pub fn of_image(image: Raster, options: &ReadOptions, room: &Room) -> Result<Self> {
        let Pixels { names, selection, precision, values, notes } = image.pixels(options, room)?;
        let parts = vec![Part::plain(values, Layout::plain(precision.scalar(), selection.values.len()))];
        Ok(Self { parts, image: Some(image), ..Self::named(&names, &selection, notes) })
    }

    pub fn in_place(stored: &Stored, extents: Vec<Extent>, options: &ReadOptions, room: &Room) -> Result<Self> {
        let mut contents = Self::default();
        for extent in extents {
            check_options(extent.layout, options)?;
            let selection = Names::none(extent.layout.dims).select(options)?;
            contents.categories = selection.category_places();
            let same = contents.parts.last().map(|last| last.columns.clone()).filter(|last| **last == selection.values);
            let part =
                Part { stored: stored.clone(), extent, columns: same.unwrap_or_else(|| selection.values.into()) };
            if let Some(column) = selection.id {
                let step = (1 << 20) / extent.layout.row_bytes() + 1;
                for start in (0..extent.rows).step_by(step) {
                    let block = part.block(start..extent.rows.min(start + step as u64))?;
                    contents.ids.push(room.keep(extent.layout.ids(&block, column))?);
                }
            }
            contents.parts.push(part);
        }
        Ok(contents)
    }
}

impl Part {
    pub fn decoded(values: Spool, dims: usize, element: Scalar) -> Self {
        Self::plain(Stored::Spool(values.into()), Layout::plain(element, dims))
    }

    /// Of bytes that are all rows.
    pub fn plain(stored: Stored, layout: Layout) -> Self {
        let extent = Extent { layout, offset: 0, rows: stored.len() / layout.row_bytes() as u64 };
        Self { stored, extent, columns: (0..layout.dims).collect() }
    }

    /// Whether the rows are stored just as `read` gives them.
    pub fn is_native(&self, element: Scalar) -> bool {
        self.extent.layout.element == element && self.extent.layout.is_packed(&self.columns)
    }

    /// `first_row` is where the part starts in its file.
    pub fn read(&self, rows: Range<u64>, first_row: u64, conversion: Conversion, bytes: &mut [u8]) -> Result<()> {
        let Extent { layout, offset, .. } = self.extent;
        match self.is_native(conversion.element()) {
            true => self.stored.read_at(offset + rows.start * layout.row_bytes() as u64, bytes),
            false => {
                layout.decode(&self.block(rows.clone())?, first_row + rows.start, &self.columns, conversion, bytes)
            }
        }
    }

    /// These rows as the file would be if it had no others.
    fn block(&self, rows: Range<u64>) -> Result<Vec<u8>> {
        let Extent { layout, offset, rows: all } = self.extent;
        let (count, size) = ((rows.end - rows.start) as usize, layout.element.bytes());
        let mut block = vec![0; count * layout.row_bytes()];
        if layout.columns_first && count > 0 {
            for (column, values) in block.chunks_mut(count * size).enumerate() {
                self.stored.read_at(offset + (column as u64 * all + rows.start) * size as u64, values)?;
            }
        } else {
            self.stored.read_at(offset + rows.start * layout.row_bytes() as u64, &mut block)?;
        }
        Ok(block)
    }
}
