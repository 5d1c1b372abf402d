//! The chosen columns of a Parquet file, decoded into rows.

use rayon::prelude::*;

use super::column::Fault;
use super::file::File;
use super::schema::Schema;
use crate::data::conversion::Conversion;
use crate::data::spool::{Piece, Room, Spool};
use crate::data::stored::unreadable;
use crate::data::workspace::Workspace;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::units::KIB;

const BATCH_VALUES: usize = 1 << 17;
const BATCH_IDS: usize = 1 << 13;
/// What the buffers of one batch take.
const BATCH_BYTES: u64 = Workspace::LEAST / 2;
/// What a column's decompressor takes.
const READER_BYTES: u64 = 128 * KIB;

/// A column in use, with how many values it gives to a row.
pub type Chosen = (usize, usize);

pub struct Table<'a> {
    pub file: &'a File,
    pub schema: &'a Schema,
    pub columns: &'a [Chosen],
    pub id: Option<usize>,
    pub conversion: Conversion,
    pub room: &'a Room,
    pub monitor: &'a Monitor,
}

/// A row group.
#[derive(Clone, Copy)]
struct Group {
    index: usize,
    first_row: u64,
    rows: u64,
}

impl Group {
    /// The start and the number of rows of each.
    fn batches(self, step: usize) -> impl Iterator<Item = (u64, usize)> {
        (0..self.rows).step_by(step).map(move |start| (start, step.min((self.rows - start) as usize)))
    }
}

impl Table<'_> {
    /// The rows and the ids of its first row groups.
    pub fn decode(&self, workspace: Workspace, most_groups: usize) -> Result<[Spool; 2]> {
        let indices = (0..self.file.metadata.num_row_groups()).filter(|index| self.file.rows(*index) > 0);
        let groups = Vec::from_iter(indices.take(most_groups).scan(0, |end: &mut u64, index| {
            let rows = self.file.rows(index);
            Some(Group { index, first_row: std::mem::replace(end, end.saturating_add(rows)), rows })
        }));
        let need = |group: &Group| {
            self.columns.iter().map(|column| self.need(*group, column.0)).fold(BATCH_BYTES, u64::saturating_add)
        };
        let decode = |group: &Group, workspace| Ok([self.rows(*group, workspace)?, self.ids(*group)?]);
        let mut whole = <[Spool; 2]>::default();
        for parts in workspace.map(groups.iter().map(need).fold(1, u64::max), groups.iter(), decode)? {
            whole.iter_mut().zip(parts).for_each(|(whole, part)| whole.append(part));
        }
        Ok(whole)
    }

    /// The most that a column's reader holds: a dictionary and a page, which may each be most of the chunk.
    fn need(&self, group: Group, column: usize) -> u64 {
        let chunks =
            self.schema.fields[column].leaves().map(|leaf| self.file.metadata.row_group(group.index).column(leaf));
        chunks
            .map(|chunk| 2 * u64::from(chunk.uncompressed_size().clamp(0, u32::MAX.into()) as u32) + READER_BYTES)
            .sum()
    }

    /// Columns that cannot all be open at once are decoded in bands, which meet again by way of the scratch file.
    fn rows(&self, group: Group, workspace: Workspace) -> Result<Spool> {
        let mut held = BATCH_BYTES + self.need(group, self.columns[0].0);
        let bands = Vec::from_iter(self.columns.chunk_by(|_, (column, _)| {
            let need = self.need(group, *column);
            let fits = held + need <= workspace.bytes;
            held = need + if fits { held } else { BATCH_BYTES };
            fits
        }));
        if let [all] = bands[..] {
            return self.band(group, all, |batch| self.room.keep(batch));
        }
        let spill =
            |band: &[Chosen]| Ok((self.band(group, band, |batch| self.room.spill(&batch))?, self.row_bytes(band)));
        let bands = bands.into_iter().map(spill).collect::<Result<Vec<_>>>()?;
        let (row_bytes, mut rows, mut part) = (self.row_bytes(self.columns), Spool::default(), Vec::new());
        for (start, count) in group.batches(BATCH_VALUES.div_ceil(width(self.columns))) {
            let (mut batch, mut offset) = (vec![0; count * row_bytes], 0);
            for (band, band_bytes) in &bands {
                part.resize(count * band_bytes, 0);
                band.read_at(start * *band_bytes as u64, &mut part).map_err(unreadable)?;
                let pairs = batch.chunks_mut(row_bytes).zip(part.chunks(*band_bytes));
                pairs.for_each(|(row, values)| row[offset..][..values.len()].copy_from_slice(values));
                offset += band_bytes;
            }
            rows.push(self.room.keep(batch)?);
        }
        Ok(rows)
    }

    /// The rows as they would be if they had only these columns.
    fn band(&self, group: Group, columns: &[Chosen], keep: impl Fn(Vec<u8>) -> Result<Piece>) -> Result<Spool> {
        let open = |(column, _): &Chosen| self.schema.fields[*column].open(self.file, group.index);
        let (mut readers, mut rows) = (columns.iter().map(open).collect::<Result<Vec<_>>>()?, Spool::default());
        let (row_bytes, size) = (self.row_bytes(columns), self.conversion.element().bytes());
        let share = width(columns) as f64 / width(self.columns) as f64 / group.rows as f64;
        for (start, count) in group.batches(BATCH_VALUES.div_ceil(width(columns))) {
            let each = readers.par_iter_mut().zip(columns);
            let read: Vec<_> =
                each.map(|(reader, (_, width))| reader.numbers(count, *width, self.conversion)).collect();
            let (mut batch, mut offset) = (vec![0; count * row_bytes], 0);
            for (bits, &(column, width)) in read.into_iter().zip(columns) {
                let bits = bits.map_err(|fault| explain(fault, self.schema, column, group.first_row + start))?;
                let places = batch.chunks_mut(row_bytes).map(|row| &mut row[offset..][..width * size]);
                match size {
                    1 => store::<1>(places, &bits),
                    2 => store::<2>(places, &bits),
                    4 => store::<4>(places, &bits),
                    _ => store::<8>(places, &bits),
                }
                offset += width * size;
            }
            rows.push(keep(batch)?);
            let file_bytes = self.file.metadata.row_group(group.index).compressed_size();
            self.monitor.proceed((file_bytes as f64 * share * count as f64) as u64)?;
        }
        Ok(rows)
    }

    fn ids(&self, group: Group) -> Result<Spool> {
        let mut ids = Spool::default();
        if let Some(column) = self.id {
            let mut reader = self.schema.fields[column].open(self.file, group.index)?;
            for (_, count) in group.batches(BATCH_IDS) {
                ids.push(self.room.keep(reader.ids(count)?)?);
            }
        }
        Ok(ids)
    }

    fn row_bytes(&self, columns: &[Chosen]) -> usize {
        width(columns) * self.conversion.element().bytes()
    }
}

pub fn width(columns: &[Chosen]) -> usize {
    columns.iter().map(|(_, width)| *width).fold(0, usize::saturating_add)
}

/// Fills each place in turn with the low bytes of `bits`. With the size a constant, a value takes a move and not a call.
fn store<'a, const SIZE: usize>(places: impl Iterator<Item = &'a mut [u8]>, bits: &[u64]) {
    let mut bits = bits.iter();
    for place in places {
        let values = place.as_chunks_mut::<SIZE>().0.iter_mut();
        values.zip(&mut bits).for_each(|(value, bits)| value.copy_from_slice(&bits.to_le_bytes()[..SIZE]));
    }
}

/// `first_row` is where the faulty batch starts in its file.
pub fn explain(fault: Fault, schema: &Schema, column: usize, first_row: u64) -> Error {
    match fault {
        Fault::File(error) => error,
        Fault::Row(row, fault) => {
            let (row, column) = (first_row + row as u64, schema.names.describe(column));
            Error::input(format!("row {row} (counted from 0), {column}, {fault}"))
        }
    }
}
