//! One column of one batch, as numbers or as text.

use super::batch::{Batch, damaged};
use super::cells::{Bits, Cells, Offsets};
use super::file::Dictionaries;
use super::schema::{Encoding, Field, Lengths, Values};
use crate::data::columnar::{ColumnReader, Fault, Wanted};
use crate::error::{Error, Result};
use crate::launch::little_endian;

pub struct Reader<'a> {
    /// Of the structs and the list around the values.
    present: Vec<Bits>,
    offsets: Option<Offsets>,
    /// Of each row, unless there are offsets.
    length: usize,
    values: Values,
    cells: Cells<'a>,
    /// Its parts, in order.
    dictionary: Vec<&'a [Option<Vec<u8>>]>,
}

impl<'a> Reader<'a> {
    pub fn open(batch: &'a Batch, dictionaries: &'a Dictionaries, field: &Field) -> Result<Self> {
        let values = field.values.map_err(|what| Error::input(format!("{what} are not read")))?;
        let around = field.parents.iter().copied().chain(field.list.map(|(place, _)| place));
        let (offsets, length) = match field.list {
            Some((place, Lengths::Offsets(bytes))) => (Some(Offsets::open(batch, place, bytes)?), 0),
            Some((_, Lengths::Fixed(length))) => (None, length),
            None => (None, 1),
        };
        let parts = values.dictionary.and_then(|(id, _)| dictionaries.get(&id)).into_iter().flatten();
        let stored = values.dictionary.map_or(values.encoding, |(_, index)| Encoding::Fixed(index.bytes()));
        let mut cells = Cells::open(batch, values.place, stored)?;
        cells.visit(offsets.as_ref().map_or(0, |offsets| offsets.start as usize), |_| Ok(()))?;
        Ok(Self {
            present: around.map(|place| Bits::present(batch, place)).collect::<Result<_>>()?,
            dictionary: parts.map(|part| part.values(values.encoding)).collect::<Result<_>>()?,
            offsets,
            length,
            values,
            cells,
        })
    }

    /// For each of the next rows, how many cells it has and whether it is there. A null may have cells too.
    fn next_rows(&mut self, rows: usize) -> Result<Vec<(usize, bool)>> {
        let lengths = self.offsets.as_mut().map_or(Ok(vec![self.length; rows]), |offsets| offsets.lengths(rows))?;
        let mut found = Vec::from_iter(lengths.into_iter().map(|length| (length, true)));
        for bits in &mut self.present {
            found.iter_mut().zip(bits.next(rows)?).for_each(|((_, is_there), bit)| *is_there &= bit);
        }
        Ok(found)
    }

    #[inline]
    fn visit(&mut self, count: usize, mut visit: impl FnMut(Option<&[u8]>)) -> Result<()> {
        self.cells.visit(count, |cell| {
            let (Some((_, element)), Some(bytes)) = (self.values.dictionary, cell) else {
                visit(cell);
                return Ok(());
            };
            let mut index = element.integer(little_endian(bytes)) as usize;
            for part in &self.dictionary {
                match part.get(index) {
                    Some(value) => return Ok(value.as_deref()).map(&mut visit),
                    None => index -= part.len(),
                }
            }
            Err(damaged("an index lies outside its dictionary"))
        })
    }
}

impl ColumnReader for Reader<'_> {
    fn width(&mut self) -> Result<Option<usize>, Fault> {
        let (length, is_there) = self.next_rows(1)?[0];
        Ok(is_there.then_some(length))
    }

    fn numbers(&mut self, rows: usize, Wanted { width, conversion, null }: Wanted) -> Result<Vec<u64>, Fault> {
        let (mut bits, meaning, mut fault) = (Vec::with_capacity(rows * width), self.values.meaning, None);
        for run in self.next_rows(rows)?.chunk_by(|a, b| a == b) {
            let ((length, is_there), row) = (run[0], bits.len() / width);
            if !is_there {
                bits.resize(bits.len() + run.len() * width, null.ok_or(Fault::Null(row))?);
                self.visit(length.saturating_mul(run.len()), |_| {})?;
                continue;
            } else if length != width {
                return Err(Fault::misfit(row, Some(length), width));
            }
            self.visit(run.len() * width, |cell| {
                let converted = cell.map_or(null, |bytes| meaning.converted(bytes, conversion));
                if converted.is_none() && fault.is_none() {
                    let (row, to) = (bits.len() / width, conversion.element());
                    let refusal =
                        |bytes| Fault::Row(row, format!("has {}, which cannot be read as {to}", meaning.text(bytes)));
                    fault = Some(cell.map_or(Fault::Null(row), refusal));
                }
                bits.push(converted.unwrap_or(0));
            })?;
            fault.take().map_or(Ok(()), Err)?;
        }
        Ok(bits)
    }

    fn texts(&mut self, rows: usize) -> Result<Vec<u8>> {
        let (mut present, meaning, mut texts) = (self.next_rows(rows)?.into_iter(), self.values.meaning, Vec::new());
        self.visit(rows, |cell| {
            let is_there = present.next().is_some_and(|(_, is_there)| is_there);
            texts.extend(
                cell.filter(|_| is_there).map(|bytes| meaning.text(bytes)).unwrap_or_default().bytes().chain([0]),
            );
        })?;
        Ok(texts)
    }
}
