//! Turns a chunk of records into rows.

use std::ops::Range;

use super::cells;
use super::chunks::Chunk;
use super::comments::Comments;
use super::number::{self, Decimal};
use super::skipped::{Skipped, marks_total};
use crate::data::columns::Names;
use crate::data::conversion::{Conversion, Number};
use crate::data::options::LastLine;
use crate::data::stream::Batch;
use crate::data::words::{self, Words};
use crate::error::{Error, Result};
use crate::launch::{Scalar, little_endian};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CellUse {
    /// With its place in a row.
    Value(usize),
    /// The same for a one-hot column, which may hold words.
    Category(usize),
    Unused,
    /// It was left out for being empty, so it must stay empty.
    Blank,
}

pub enum Fault<'a> {
    Cell(usize, &'a [u8]),
    Width,
    MayBeComment,
}

pub struct Parser {
    pub delimiter: u8,
    pub decimal: Decimal,
    /// A chunk is read by the first that takes all its numbers.
    pub conversions: Vec<Conversion>,
    pub dims: usize,
    /// Of each cell of a record.
    pub roles: Vec<CellUse>,
    pub id: Option<usize>,
    /// What the file's folders give to every row: values with their places, and perhaps the id.
    pub constants: Vec<(usize, Number)>,
    pub constant_id: Option<Vec<u8>>,
    pub names: Names,
    pub comments: Comments,
    /// The title and names, which files that were joined repeat.
    pub above: Vec<String>,
    /// Such a line that would pass for a row.
    pub numbered_header: Option<Vec<u8>>,
    pub first_line: u64,
    pub last_line: Option<LastLine>,
    /// Whether a missing cell is read as NaN.
    pub allows_missing: bool,
    /// Whether the rows are for a clustering, which has flags for missing cells and for words.
    pub can_prepare: bool,
    pub words: Words,
}

pub struct Parsed {
    pub batch: Batch,
    pub element: Scalar,
    pub skipped: Skipped,
}

impl Parser {
    pub fn parse(&self, chunk: &Chunk) -> Result<Parsed> {
        let (last, earlier) = self.conversions.split_last().expect("there is a way to decode");
        let parsed = earlier.iter().find_map(|conversion| self.parse_as(*conversion, chunk).ok());
        parsed.map_or_else(|| self.parse_as(*last, chunk), Ok)
    }

    fn parse_as(&self, conversion: Conversion, chunk: &Chunk) -> Result<Parsed> {
        // Room that the rows leave unused would stay with them, beyond the budget.
        let most_rows = chunk.lines().min(chunk.bytes.len() / self.roles.len());
        let values = Vec::with_capacity(most_rows * self.dims * conversion.element().bytes());
        let mut batch = Batch { values, ids: Vec::new() };
        let (mut row, mut skipped, element) = (vec![0; self.dims], Skipped::default(), conversion.element());
        for (place, number) in &self.constants {
            let refusal = || Error::input(format!("the {number} of its folder cannot be read as {element}"));
            row[*place] = conversion.bits(*number).ok_or_else(refusal)?;
        }
        // The last row's record, and how many bytes of ids come before it.
        let mut last = None;
        for place in chunk.records() {
            let record = &chunk.bytes[place.clone()];
            let parsed = match self.comments.is_comment(record) {
                Some(true) => continue,
                Some(false) if self.is_numbered_header(record) => continue,
                Some(false) => {
                    let plain = self.parse_plain(record, conversion, &mut row);
                    plain.map_or_else(|| self.parse_record(record, conversion, &mut row), Ok)
                }
                None => Err(Fault::MayBeComment),
            };
            match parsed {
                Ok(id) => {
                    if self.allows_missing && record.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
                    {
                        skipped.note_empty(|| chunk.line_at(place.start));
                    }
                    last = Some((place, batch.ids.len()));
                    append(&row, element, &mut batch.values);
                    if let Some(id) = id.map(cells::unescaped).as_deref().or(self.constant_id.as_deref()) {
                        id.split(|byte| *byte == 0).for_each(|part| batch.ids.extend_from_slice(part));
                        batch.ids.push(0);
                    }
                }
                Err(_) if cells::is_blank(record) => {}
                Err(_) if self.is_above(record) => {}
                Err(_) if cells::split(record, self.delimiter).all(cells::is_empty) => {
                    skipped.note_empty(|| chunk.line_at(place.start));
                }
                Err(fault) => return Err(self.explain(fault, record, chunk.line_at(place.start), element)),
            }
        }
        let mut parsed = Parsed { batch, element, skipped };
        let has_words = self.roles.iter().any(|role| matches!(role, CellUse::Unused | CellUse::Category(_)));
        if has_words && self.last_line != Some(LastLine::Row) {
            self.set_total_aside(chunk, last, &mut parsed);
        }
        Ok(parsed)
    }

    #[inline]
    fn is_numbered_header(&self, record: &[u8]) -> bool {
        self.numbered_header
            .as_ref()
            .is_some_and(|header| record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record) == header)
    }

    /// Takes the file's last row off if it is marked as a total, and sums the others.
    fn set_total_aside(&self, chunk: &Chunk, last: Option<(Range<usize>, usize)>, parsed: &mut Parsed) {
        let Parsed { batch, element, skipped } = parsed;
        let row_bytes = self.dims * element.bytes();
        let value = |bytes: &[u8]| element.decode(little_endian(bytes));
        if let Some((place, id_bytes)) = last.filter(|_| chunk.is_last)
            && cells::split(&chunk.bytes[place.clone()], self.delimiter).any(|cell| marks_total(&cells::text(cell)))
        {
            let total = batch.values.split_off(batch.values.len() - row_bytes);
            skipped.total =
                Some((chunk.line_at(place.start), total.chunks(element.bytes()).map(value).map(summand).collect()));
            batch.ids.truncate(id_bytes);
        }
        skipped.sums = vec![0.0; self.dims];
        let (rows, sums) = (batch.values.chunks_exact(row_bytes), &mut skipped.sums);
        match element {
            Scalar::F64 => rows.for_each(|row| add(sums, row.as_chunks().0.iter().copied().map(f64::from_le_bytes))),
            Scalar::F32 => rows.for_each(|row| add(sums, row.as_chunks().0.iter().copied().map(f32::from_le_bytes))),
            _ => rows.for_each(|row| add(sums, row.chunks(element.bytes()).map(value))),
        }
    }

    /// As `parse_record`, for a record as programs write it. A number shows where it ends, which saves a search.
    #[inline]
    fn parse_plain<'a>(&self, mut rest: &'a [u8], conversion: Conversion, row: &mut [u64]) -> Option<Option<&'a [u8]>> {
        let mut id = None;
        if self.decimal == Decimal::Comma || (self.decimal == Decimal::Either && rest.contains(&b'.')) {
            return None;
        }
        for (column, role) in self.roles.iter().enumerate() {
            if column > 0 {
                rest = rest.strip_prefix(&[self.delimiter])?;
            }
            let length = match role {
                CellUse::Value(place) => {
                    let (value, length) = fast_float2::parse_partial(rest).ok()?;
                    row[*place] = self.bits(value, &rest[..length], conversion)?;
                    length
                }
                CellUse::Unused if rest.first()?.is_ascii_alphanumeric() => {
                    cells::split(rest, self.delimiter).next()?.len()
                }
                _ => return None,
            };
            id = if self.id == Some(column) { Some(&rest[..length]) } else { id };
            rest = &rest[length..];
        }
        rest.is_empty().then_some(id)
    }

    /// Fills `row`, and gives the id.
    fn parse_record<'a>(
        &self,
        record: &'a [u8],
        conversion: Conversion,
        row: &mut [u64],
    ) -> Result<Option<&'a [u8]>, Fault<'a>> {
        let (mut cells, mut id, mut has_number) = (cells::split(record, self.delimiter), None, false);
        for (column, role) in self.roles.iter().enumerate() {
            let cell = cells.next().or((*role == CellUse::Blank).then_some(b"")).ok_or(Fault::Width)?;
            match role {
                CellUse::Value(place) => {
                    let bits = number::parse(cell, self.decimal).and_then(|value| self.bits(value, cell, conversion));
                    has_number |= bits.is_some();
                    row[*place] = bits.or_else(|| self.missing(cell, conversion)).ok_or(Fault::Cell(column, cell))?;
                }
                CellUse::Category(place) => {
                    let code = number::parse_digits(cell, self.decimal).and_then(words::code_of_number);
                    let code = code.unwrap_or_else(|| self.words.code(cells::trimmed(&cells::text(cell))));
                    let bits = (self.allows_missing || !code.is_nan()).then_some(code.to_bits());
                    row[*place] = bits.ok_or(Fault::Cell(column, cell))?;
                }
                CellUse::Blank if !cells::is_empty(cell) => return Err(Fault::Width),
                _ => {}
            }
            if self.id == Some(column) {
                id = Some(cell);
            }
        }
        // A blank line or a repeated header could pass for a row that has only words and missing cells.
        let is_row = has_number || !(cells::is_blank(record) || self.is_above(record));
        if is_row && cells.all(cells::is_empty) { Ok(id) } else { Err(Fault::Width) }
    }

    fn is_above(&self, record: &[u8]) -> bool {
        self.above.iter().any(|line| line == cells::trimmed(&cells::text(record)))
    }

    #[cold]
    fn missing(&self, cell: &[u8], conversion: Conversion) -> Option<u64> {
        (self.allows_missing && number::stands_for_nothing(cell)).then(|| conversion.element().encode(f64::NAN))
    }

    /// Of a cell whose nearest float is `value`. Nothing if the conversion refuses it, or it comes out infinite.
    #[inline(always)]
    fn bits(&self, value: f64, cell: &[u8], conversion: Conversion) -> Option<u64> {
        match conversion {
            Conversion::Rounded(Scalar::F64) => value.is_finite().then_some(value.to_bits()),
            Conversion::Rounded(Scalar::F32) => (value as f32).is_finite().then_some((value as f32).to_bits().into()),
            _ => {
                let bits = conversion.bits(number::as_written(value, cell, self.decimal));
                bits.filter(|bits| conversion.element().decode(*bits).is_finite())
            }
        }
    }
}

fn add(sums: &mut [f64], row: impl Iterator<Item: Into<f64>>) {
    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += summand(value.into()));
}

/// Missing cells and words add nothing to a total.
fn summand(value: f64) -> f64 {
    if value < words::FIRST_CODE { value } else { 0.0 }
}

#[inline]
fn append(row: &[u64], element: Scalar, values: &mut Vec<u8>) {
    match element.bytes() {
        8 => values.extend_from_slice(bytemuck::cast_slice(row)),
        4 => row.iter().for_each(|bits| values.extend_from_slice(&(*bits as u32).to_le_bytes())),
        size => row.iter().for_each(|bits| values.extend_from_slice(&bits.to_le_bytes()[..size])),
    }
}
