//! Parquet, as a file of columns.

mod column;
mod field;
mod file;
mod footer;
mod schema;

use std::panic::{self, AssertUnwindSafe};

use super::columnar::{self, ColumnFile, ColumnReader, Schema};
use super::part::Contents;
use super::reader::Reading;
use super::stored::Stored;
use crate::error::{Error, Result};
use crate::units::KIB;
use field::Field;
use file::File;

/// What a column's decompressor takes.
const READER_BYTES: u64 = 128 * KIB;

pub fn decode(stored: Stored, reading: Reading) -> Result<Contents> {
    let decode = || {
        let file = File::open(stored)?;
        let metadata = file.metadata.file_metadata();
        let (names, fields): (Vec<_>, Vec<_>) = schema::fields(metadata.schema(), "", 0).into_iter().unzip();
        let kinds = fields.iter().map(|field| schema::kind(field, metadata.schema_descr()));
        let pandas = metadata.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "pandas");
        let pandas = pandas.and_then(|entry| entry.value.as_deref());
        let schema = Schema::new(names.into_iter().zip(kinds).collect(), pandas, reading.partitions);
        columnar::decode(&Parquet { file, fields }, &schema, reading)
    };
    // The decoder asserts on some of what a file says.
    panic::catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(Error::input("the Parquet file is damaged")))
}

struct Parquet {
    file: File,
    fields: Vec<Field>,
}

impl ColumnFile for Parquet {
    fn groups(&self) -> usize {
        self.file.metadata.num_row_groups()
    }

    fn rows(&self, group: usize) -> u64 {
        self.file.rows(group)
    }

    fn stored_bytes(&self, group: usize) -> u64 {
        self.file.metadata.row_group(group).compressed_size().max(0) as u64
    }

    /// A dictionary and a page, which may each be most of the chunk.
    fn need(&self, group: usize, column: usize) -> u64 {
        let chunks = self.fields[column].leaves().map(|leaf| self.file.metadata.row_group(group).column(leaf));
        chunks.map(|chunk| 2 * chunk.uncompressed_size().clamp(0, u32::MAX.into()) as u64 + READER_BYTES).sum()
    }

    fn open(&self, group: usize, column: usize) -> Result<Box<dyn ColumnReader + '_>> {
        Ok(Box::new(self.fields[column].open(&self.file, group)?))
    }
}
