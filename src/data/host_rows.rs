//! A [`HostArray`] as a source. Its rows are lent where they are just what is asked for, and else converted by blocks.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use super::conversion::{Conversion, Number};
use super::host_array::{Column, HostArray};
use super::layout::Layout;
use super::words::Words;
use super::{Names, Origin, Provenance, ReadOptions, Reader, Shape, Shard, Source};
use crate::error::{Error, Result};
use crate::launch::Scalar;

pub struct HostRows {
    shape: Shape,
    /// Those that were chosen.
    columns: Vec<Column>,
    /// For each column that stands for words, its place and their codes.
    codes: Vec<(usize, Vec<f64>)>,
    conversion: Conversion,
    /// Whether each row lies in one piece, and needs no conversion.
    has_whole_rows: bool,
    stored: Option<Arc<dyn Source>>,
    origin: Origin,
    _array: HostArray,
}

impl HostRows {
    pub fn open(name: String, array: &HostArray, reader: &Reader) -> Result<Self> {
        let options = &reader.options;
        if (ReadOptions { columns: Vec::new(), ..options.clone() }).describe_a_table() {
            return Err(Error::input("of the options for reading a file, only --columns applies to an array"));
        }
        let (all, names) = (array.columns(), &array.names);
        let (_, rows) = Layout::of_array(Scalar::U8, &array.lengths)?;
        let offered = if names.is_empty() { Names::none(all.len()) } else { Names(names.clone()) };
        let (selection, words) = (offered.select(options)?, Words::default());
        let (chosen, mut codes) = (&selection.values, Vec::new());
        for (column, texts) in &array.categories {
            let Some(place) = chosen.iter().position(|chosen| chosen == column) else { continue };
            if !selection.categories.contains(column) {
                let column = offered.describe(*column);
                return Err(Error::input(format!("{column} holds text; leave it out, or name it in --one-hot")));
            }
            codes.push((place, texts.iter().map(|text| words.code(text.trim())).collect()));
        }
        let columns = Vec::from_iter(chosen.iter().map(|column| all[*column]));
        // The code of a word needs all of float64.
        let elements =
            Vec::from_iter(columns.iter().map(|column| column.element).chain(codes.first().map(|_| Scalar::F64)));
        let conversion = reader.form.conversion(&elements);
        let least = u64::from(reader.form.is_sorted());
        let shape = Shape { rows, ..Shape::new(rows.max(least), columns.len() as u64, conversion.element())? };
        reader.form.check_bytes(columns[0].element, shape.dims)?;
        let provenance = Provenance {
            columns: chosen.iter().filter_map(|column| names.get(*column).cloned()).collect(),
            shards: vec![Shard { path: name.clone(), first_row: 0, rows }],
            path: name,
            ..Provenance::default()
        };
        let rows_as = |conversion: Conversion, stored| Self {
            shape: Shape { element: conversion.element(), ..shape },
            columns: columns.clone(),
            conversion,
            codes: codes.clone(),
            has_whole_rows: codes.is_empty()
                && columns[0].element == conversion.element()
                && columns.is_sorted_by(Column::is_followed_by),
            stored,
            origin: Origin {
                categories: selection.category_places(),
                words: words.clone(),
                ..reader.origin(provenance.clone())
            },
            _array: array.clone(),
        };
        let stored = conversion.narrower(&elements).map(|narrow| Arc::new(rows_as(narrow, None)) as _);
        Ok(rows_as(conversion, stored))
    }

    /// Of rows that lie together.
    fn piece(&self, rows: Range<u64>) -> Option<&[u8]> {
        assert!(rows.start <= rows.end && rows.end <= self.shape.rows, "rows beyond the array were asked for");
        let is_dense = self.columns[0].stride == self.shape.row_bytes() as isize || rows.end - rows.start == 1;
        // SAFETY: these are values of the array with no gap between them, and `_array` keeps them.
        let bytes = || unsafe { slice::from_raw_parts(self.columns[0].at(rows.start), self.shape.bytes_of(&rows)) };
        (self.has_whole_rows && is_dense && !rows.is_empty()).then(bytes)
    }

    /// Fills one column of `bytes`, whose values take `TO` bytes where the array's take `FROM`.
    fn convert<const FROM: usize, const TO: usize>(
        &self,
        index: usize,
        rows: Range<u64>,
        bytes: &mut [u8],
    ) -> Result<()> {
        let (column, conversion) = (self.columns[index], self.conversion);
        let places = bytes.as_chunks_mut::<TO>().0.chunks_exact_mut(self.shape.dims);
        for (row, values) in rows.zip(places) {
            let mut stored = [0; 8];
            // SAFETY: `read` has checked the rows, and `_array` keeps them.
            stored[..FROM].copy_from_slice(&unsafe { column.at(row).cast::<[u8; FROM]>().read() });
            let bits = u64::from_le_bytes(stored);
            let Some(bits) = conversion.convert(column.element, bits) else {
                let (number, to) = (Number::of(column.element, bits), self.shape.element);
                return Err(Error::input(format!("row {row} (counted from 0): {number} cannot be read as {to}")));
            };
            values[index].copy_from_slice(&bits.to_le_bytes()[..TO]);
        }
        Ok(())
    }

    fn convert_to<const TO: usize>(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        self.columns.iter().enumerate().try_for_each(|(index, column)| match column.element.bytes() {
            1 => self.convert::<1, TO>(index, rows.clone(), bytes),
            2 => self.convert::<2, TO>(index, rows.clone(), bytes),
            4 => self.convert::<4, TO>(index, rows.clone(), bytes),
            _ => self.convert::<8, TO>(index, rows.clone(), bytes),
        })
    }
}

impl Source for HostRows {
    fn name(&self) -> String {
        self.origin.provenance.path.clone()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        if let Some(piece) = self.piece(rows.clone()) {
            bytes.copy_from_slice(piece);
            return Ok(());
        }
        if let Some((stored, narrow)) =
            self.stored.as_ref().and_then(|all| Some((all.shape(), all.lend(rows.clone())?)))
        {
            self.shape.precision().convert(stored.element, narrow, bytes);
            return Ok(());
        }
        // A block stays in the cache while its columns are filled in turn.
        let step = if self.has_whole_rows { 1 } else { self.shape.block_rows() };
        let blocks = rows.clone().step_by(step as usize).map(|start| start..rows.end.min(start + step));
        let filled = blocks.zip(bytes.chunks_mut(self.shape.bytes_of(&(0..step)))).try_for_each(|(rows, bytes)| {
            match self.shape.element.bytes() {
                _ if self.has_whole_rows => self.read(rows, bytes),
                1 => self.convert_to::<1>(rows, bytes),
                2 => self.convert_to::<2>(rows, bytes),
                4 => self.convert_to::<4>(rows, bytes),
                _ => self.convert_to::<8>(rows, bytes),
            }
        });
        for (place, codes) in &self.codes {
            for value in bytes.as_chunks_mut().0.iter_mut().skip(*place).step_by(self.shape.dims) {
                let index = Some(f64::from_le_bytes(*value)).filter(|index| *index >= 0.0);
                *value = index.and_then(|index| codes.get(index as usize)).unwrap_or(&f64::NAN).to_le_bytes();
            }
        }
        filled.map_err(|error| error.at(self.name()))
    }

    fn lend(&self, rows: Range<u64>) -> Option<&[u8]> {
        self.piece(rows).filter(|bytes| bytes.as_ptr().addr().is_multiple_of(self.shape.element.bytes()))
    }

    fn stored(&self) -> Option<&Arc<dyn Source>> {
        self.stored.as_ref()
    }

    fn origin(&self) -> Option<&Origin> {
        Some(&self.origin)
    }
}
