//! The chosen columns of a file, decoded into rows.

use rayon::prelude::*;

use super::file::{ColumnFile, ColumnReader, Fault, Wanted};
use super::schema::{Kind, Schema};
use crate::data::columns::Selection;
use crate::data::conversion::Conversion;
use crate::data::partition::Partition;
use crate::data::reader::Reading;
use crate::data::spool::{Piece, Spool};
use crate::data::stored::unreadable;
use crate::data::words::Words;
use crate::data::workspace::Workspace;
use crate::data::{Form, Missing};
use crate::error::{Error, Result};

const BATCH_VALUES: usize = 1 << 17;
const BATCH_IDS: usize = 1 << 13;
/// What the buffers of one batch take.
const BATCH_BYTES: u64 = Workspace::LEAST / 2;

/// A column in use, with how many values it gives to a row.
pub type Chosen = (usize, usize);

pub struct Table<'a> {
    pub file: &'a dyn ColumnFile,
    pub schema: &'a Schema,
    /// Those that are read. None is empty.
    pub groups: &'a [usize],
    pub columns: &'a [Chosen],
    pub selection: &'a Selection,
    pub words: &'a Words,
    pub reading: Reading<'a>,
}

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
    pub fn values(&self, conversion: Conversion) -> Result<Spool> {
        let columns = Vec::from_iter(self.columns.iter().map(|(column, _)| *column));
        self.of_each_group(&columns, |group, workspace| self.rows(group, conversion, workspace))
    }

    pub fn ids(&self) -> Result<Spool> {
        let Some(column) = self.selection.id else { return Ok(Spool::default()) };
        self.of_each_group(&[column], |group, _| {
            let (mut reader, mut ids) = (open(self.file, self.schema, group.index, column)?, Spool::default());
            for (_, count) in group.batches(BATCH_IDS) {
                ids.push(self.reading.room.keep(reader.texts(count)?)?);
            }
            Ok(ids)
        })
    }

    /// What `decode` makes of these columns, joined in order.
    fn of_each_group(
        &self,
        columns: &[usize],
        decode: impl Fn(Group, Workspace) -> Result<Spool> + Sync,
    ) -> Result<Spool> {
        let groups = Vec::from_iter(self.groups.iter().scan(0, |end: &mut u64, &index| {
            let rows = self.file.rows(index);
            Some(Group { index, first_row: std::mem::replace(end, end.saturating_add(rows)), rows })
        }));
        let need = |group: &Group| {
            columns.iter().map(|column| self.need(*group, *column)).fold(BATCH_BYTES, u64::saturating_add)
        };
        let (need, mut whole) = (groups.iter().map(need).fold(1, u64::max), Spool::default());
        self.reading.workspace.map(need, groups.into_iter(), decode)?.into_iter().for_each(|part| whole.append(part));
        Ok(whole)
    }

    fn need(&self, group: Group, column: usize) -> u64 {
        if let Kind::Partition(_) = self.schema.kinds[column] { 0 } else { self.file.need(group.index, column) }
    }

    /// Columns that cannot all be open at once are decoded in bands, which meet again by way of the scratch file.
    fn rows(&self, group: Group, conversion: Conversion, workspace: Workspace) -> Result<Spool> {
        let mut held = BATCH_BYTES + self.need(group, self.columns[0].0);
        let bands = Vec::from_iter(self.columns.chunk_by(|_, (column, _)| {
            let need = self.need(group, *column);
            let fits = held + need <= workspace.bytes;
            held = need + if fits { held } else { BATCH_BYTES };
            fits
        }));
        if let [all] = bands[..] {
            return self.band(group, all, conversion, |batch| self.reading.room.keep(batch));
        }
        let spill = |band: &[Chosen]| {
            Ok((
                self.band(group, band, conversion, |batch| self.reading.room.spill(&batch))?,
                row_bytes(band, conversion),
            ))
        };
        let bands = bands.into_iter().map(spill).collect::<Result<Vec<_>>>()?;
        let (row_bytes, mut rows, mut part) = (row_bytes(self.columns, conversion), Spool::default(), Vec::new());
        for (start, count) in group.batches(BATCH_VALUES.div_ceil(width(self.columns))) {
            let (mut batch, mut offset) = (vec![0; count * row_bytes], 0);
            for (band, band_bytes) in &bands {
                part.resize(count * band_bytes, 0);
                band.read_at(start * *band_bytes as u64, &mut part).map_err(unreadable)?;
                let pairs = batch.chunks_mut(row_bytes).zip(part.chunks(*band_bytes));
                pairs.for_each(|(row, values)| row[offset..][..values.len()].copy_from_slice(values));
                offset += band_bytes;
            }
            rows.push(self.reading.room.keep(batch)?);
        }
        Ok(rows)
    }

    /// The rows as they would be if they had only these columns.
    fn band(
        &self,
        group: Group,
        columns: &[Chosen],
        conversion: Conversion,
        keep: impl Fn(Vec<u8>) -> Result<Piece>,
    ) -> Result<Spool> {
        let open = |(column, _): &Chosen| open(self.file, self.schema, group.index, *column);
        let (mut readers, mut rows) = (columns.iter().map(open).collect::<Result<Vec<_>>>()?, Spool::default());
        let (row_bytes, size) = (row_bytes(columns, conversion), conversion.element().bytes());
        let null = self.reading.options.allow_missing().then(|| conversion.element().encode(f64::NAN));
        let share = width(columns) as f64 / width(self.columns) as f64 / group.rows as f64;
        for (start, count) in group.batches(BATCH_VALUES.div_ceil(width(columns))) {
            let each = readers.par_iter_mut().zip(columns);
            let read: Vec<_> = each
                .map(|(reader, &(column, width))| {
                    self.read(&mut **reader, column, count, Wanted { width, conversion, null })
                })
                .collect();
            let (mut batch, mut offset) = (vec![0; count * row_bytes], 0);
            for (bits, &(column, width)) in read.into_iter().zip(columns) {
                let bits = bits
                    .map_err(|fault| explain(fault, self.schema, column, group.first_row + start, self.reading.form))?;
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
            let file_bytes = self.file.stored_bytes(group.index);
            self.reading.monitor.proceed((file_bytes as f64 * share * count as f64) as u64)?;
        }
        Ok(rows)
    }

    /// The next rows of a column. Those of a one-hot column are the codes of its values.
    fn read(
        &self,
        reader: &mut dyn ColumnReader,
        column: usize,
        rows: usize,
        wanted: Wanted,
    ) -> Result<Vec<u64>, Fault> {
        if !self.selection.categories.contains(&column) {
            return reader.numbers(rows, wanted);
        }
        let code = |(row, text): (usize, &[u8])| match self.words.code(String::from_utf8_lossy(text).trim()) {
            code if code.is_nan() => wanted.null.ok_or(Fault::Null(row)),
            code => Ok(code.to_bits()),
        };
        reader.texts(rows)?.split(|byte| *byte == 0).take(rows).enumerate().map(code).collect()
    }
}

pub fn open<'a>(
    file: &'a dyn ColumnFile,
    schema: &Schema,
    group: usize,
    column: usize,
) -> Result<Box<dyn ColumnReader + 'a>> {
    match &schema.kinds[column] {
        Kind::Partition(partition) => Ok(Box::new(partition.clone())),
        _ => file.open(group, column),
    }
}

impl ColumnReader for Partition {
    fn width(&mut self) -> Result<Option<usize>, Fault> {
        Ok(Some(1))
    }

    fn numbers(&mut self, rows: usize, Wanted { conversion, null, .. }: Wanted) -> Result<Vec<u64>, Fault> {
        match self.cell(None, null.is_some()).and_then(|number| conversion.bits(number)) {
            Some(bits) => Ok(vec![bits; rows]),
            None => Err(Fault::Row(0, format!("cannot be read as {}", conversion.element()))),
        }
    }

    fn texts(&mut self, rows: usize) -> Result<Vec<u8>> {
        Ok([&self.value[..], &[0]].concat().repeat(rows))
    }
}

fn row_bytes(columns: &[Chosen], conversion: Conversion) -> usize {
    width(columns) * conversion.element().bytes()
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
pub fn explain(fault: Fault, schema: &Schema, column: usize, first_row: u64, form: Form) -> Error {
    let (row, fault) = match fault {
        Fault::File(error) => return error,
        Fault::Row(row, fault) => (row, fault),
        Fault::Null(row) if form == Form::Floats => (row, format!("is null; {}", Missing::ADVICE)),
        Fault::Null(row) => (row, "is null".to_owned()),
    };
    Error::input(format!("row {} (counted from 0), {}, {fault}", first_row + row as u64, schema.names.describe(column)))
}
