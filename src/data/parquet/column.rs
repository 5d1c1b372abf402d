//! One leaf of the schema in one row group, read in batches of rows.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::file::{File, damaged};
use crate::data::columnar::{Fault, Meaning, NANOSECONDS};
use crate::data::conversion::Conversion;
use crate::error::{Error, Result};
use crate::launch::Scalar;

pub struct Column {
    reader: ColumnReader,
    leaf: ColumnDescPtr,
    /// For each value or null of the last batch: how much of its path is there, and 0 if it starts a row.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

/// The numbers of some rows.
pub struct Numbers {
    pub bits: Vec<u64>,
    /// How many each row has, or nothing if it is null. Empty if each has one and the column holds no lists.
    pub lengths: Vec<Option<usize>>,
}

impl Column {
    pub fn open(file: &File, group: usize, leaf: usize) -> Result<Self> {
        let (reader, leaf) = (file.reader(group, leaf)?, file.metadata.file_metadata().schema_descr().column(leaf));
        Ok(Self { reader, leaf, definitions: Vec::new(), repetitions: Vec::new() })
    }

    pub fn numbers(&mut self, rows: usize, conversion: Conversion) -> Result<Numbers, Fault> {
        let (meaning, mut refused) = (meaning_of(&self.leaf), None);
        let bits = self.read(rows, |place, bytes| {
            meaning.converted(bytes, conversion).unwrap_or_else(|| {
                refused.get_or_insert_with(|| (place, meaning.text(bytes)));
                0
            })
        });
        let bits = bits.map_err(Fault::File)?;
        let lengths = if self.leaf.max_rep_level() == 0 && bits.len() == rows { Vec::new() } else { self.lengths()? };
        let Some((place, number)) = refused else { return Ok(Numbers { bits, lengths }) };
        let mut rows_of_values = lengths.iter().enumerate().flat_map(|(row, length)| vec![row; length.unwrap_or(0)]);
        let fault = format!("has {number}, which cannot be read as {}", conversion.element());
        Err(Fault::Row(rows_of_values.nth(place).unwrap_or(place), fault))
    }

    /// Of the last batch.
    fn lengths(&self) -> Result<Vec<Option<usize>>, Fault> {
        let (mut lengths, list_level) = (Vec::new(), self.leaf.repeated_ancestor_def_level());
        for (place, &level) in self.definitions.iter().enumerate() {
            let is_value = level == self.leaf.max_def_level();
            match (self.repetitions.get(place), lengths.last_mut()) {
                (Some(1..), Some(Some(length))) => *length += 1,
                _ if is_value => lengths.push(Some(1)),
                _ => lengths.push((level + 1 == list_level).then_some(0)),
            }
            if !is_value && list_level > 0 && level >= list_level {
                return Err(Fault::Row(lengths.len() - 1, "has a null in its list".into()));
            }
        }
        Ok(lengths)
    }

    /// The next rows as text, each with a zero byte. A null is empty.
    pub fn ids(&mut self, rows: usize) -> Result<Vec<u8>> {
        let meaning = meaning_of(&self.leaf);
        let mut ids = self.read(rows, |_, bytes| meaning.text(bytes))?.into_iter();
        let is_null = |row: usize| self.definitions.get(row).is_some_and(|level| *level < self.leaf.max_def_level());
        let id = |row| if is_null(row) { None } else { ids.next() }.unwrap_or_default() + "\0";
        Ok((0..rows).map(id).collect::<String>().into())
    }

    /// Each value that is not null, made from its place among those and its bytes.
    fn read<V>(&mut self, rows: usize, mut value: impl FnMut(usize, &[u8]) -> V) -> Result<Vec<V>> {
        use ColumnReader::*;
        let levels = [&mut self.definitions, &mut self.repetitions];
        match &mut self.reader {
            BoolColumnReader(reader) => read(reader, rows, levels, |at, x| value(at, &[u8::from(*x)])),
            Int32ColumnReader(reader) => read(reader, rows, levels, |at, x| value(at, &x.to_le_bytes())),
            Int64ColumnReader(reader) => read(reader, rows, levels, |at, x| value(at, &x.to_le_bytes())),
            Int96ColumnReader(reader) => read(reader, rows, levels, |at, x| value(at, &x.to_nanos().to_le_bytes())),
            FloatColumnReader(reader) => read(reader, rows, levels, |at, x| value(at, &x.to_le_bytes())),
            DoubleColumnReader(reader) => read(reader, rows, levels, |at, x| value(at, &x.to_le_bytes())),
            ByteArrayColumnReader(reader) => read(reader, rows, levels, |at, x| value(at, x.as_bytes())),
            FixedLenByteArrayColumnReader(reader) => read(reader, rows, levels, |at, x| value(at, x.as_bytes())),
        }
    }
}

fn read<T: DataType, V>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    [definitions, repetitions]: [&mut Vec<i16>; 2],
    mut value: impl FnMut(usize, &T::T) -> V,
) -> Result<Vec<V>> {
    let mut values = Vec::new();
    definitions.clear();
    repetitions.clear();
    match reader.read_records(rows, Some(definitions), Some(repetitions), &mut values).map_err(damaged)? {
        (found, ..) if found == rows => Ok(values.iter().enumerate().map(|(place, x)| value(place, x)).collect()),
        _ => Err(Error::input("the Parquet file is damaged: a column has fewer rows than its group")),
    }
}

pub fn meaning_of(leaf: &ColumnDescriptor) -> Meaning {
    use ConvertedType::*;
    let is_bytes = matches!(leaf.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
    Meaning::Number(match (leaf.physical_type(), leaf.converted_type(), leaf.logical_type_ref()) {
        (_, DECIMAL, _) => return Meaning::Decimal { scale: leaf.type_scale(), big_endian: is_bytes },
        (.., Some(LogicalType::Uuid)) => return Meaning::Uuid,
        (.., Some(LogicalType::Float16)) => Scalar::F16,
        (.., Some(LogicalType::Timestamp(stamp))) => {
            let per_second = match stamp.unit {
                TimeUnit::MILLIS => 1_000,
                TimeUnit::MICROS => 1_000_000,
                TimeUnit::NANOS => NANOSECONDS,
            };
            return Meaning::Timestamp { per_second, is_utc: stamp.is_adjusted_to_u_t_c };
        }
        (_, TIMESTAMP_MILLIS, _) => return Meaning::Timestamp { per_second: 1_000, is_utc: true },
        (_, TIMESTAMP_MICROS, _) => return Meaning::Timestamp { per_second: 1_000_000, is_utc: true },
        (Type::INT96, ..) => return Meaning::Timestamp { per_second: NANOSECONDS, is_utc: false },
        (_, DATE, _) => return Meaning::Date,
        (_, TIME_MILLIS | TIME_MICROS | INTERVAL, _) | (.., Some(LogicalType::Time(_))) => return Meaning::Time,
        (Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY, ..) => return Meaning::Text,
        (Type::BOOLEAN, ..) => Scalar::Bool,
        (_, UINT_8, _) => Scalar::U8,
        (_, INT_8, _) => Scalar::I8,
        (_, INT_16, _) => Scalar::I16,
        (_, UINT_16, _) => Scalar::U16,
        (_, UINT_32, _) => Scalar::U32,
        (_, UINT_64, _) => Scalar::U64,
        (Type::INT32, ..) => Scalar::I32,
        (Type::INT64, ..) => Scalar::I64,
        (Type::FLOAT, ..) => Scalar::F32,
        (Type::DOUBLE, ..) => Scalar::F64,
    })
}
