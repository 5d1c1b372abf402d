//! Arrow's IPC files and streams, also known as Feather, as a file of columns.
//!
//! `polars-arrow-format` reads the metadata. The values are read here, by ranges, so no batch is ever held whole.

mod batch;
mod cells;
mod file;
mod reader;
mod schema;

use super::binary::Extent;
use super::columnar::{self, ColumnFile, ColumnReader, Meaning, Schema};
use super::layout::Layout;
use super::part::{Contents, Part};
use super::reader::Reading;
use super::stored::Stored;
use crate::error::Result;
use file::File;
use reader::Reader;
use schema::{Encoding, Lengths};

pub fn decode(stored: Stored, reading: Reading) -> Result<Contents> {
    let file = File::open(stored)?;
    let columns = file.fields.iter().map(|field| (field.name.clone(), field.kind())).collect();
    columnar::decode(&file, &Schema::new(columns, file.pandas.as_deref(), reading.partitions), reading)
}

impl ColumnFile for File {
    fn groups(&self) -> usize {
        self.batches.len()
    }

    fn rows(&self, group: usize) -> u64 {
        self.batches[group].0.rows
    }

    fn stored_bytes(&self, group: usize) -> u64 {
        self.batches[group].0.bytes
    }

    fn need(&self, group: usize, _: usize) -> u64 {
        self.batches[group].0.reader_bytes()
    }

    fn open(&self, group: usize, column: usize) -> Result<Box<dyn ColumnReader + '_>> {
        let (batch, dictionaries) = &self.batches[group];
        Ok(Box::new(Reader::open(batch, dictionaries, &self.fields[column])?))
    }

    fn in_place(&self, group: usize, column: usize) -> Option<Part> {
        let (field, batch) = (&self.fields[column], &self.batches[group].0);
        let (values, (list, Lengths::Fixed(dims))) = (field.values.as_ref().ok()?, field.list?) else { return None };
        let (Meaning::Number(element), Encoding::Fixed(_), None) = (values.meaning, values.encoding, values.dictionary)
        else {
            return None;
        };
        let (layout, bytes) = (Layout::plain(element, dims), batch.uncompressed(values.place, 1)?);
        let is_whole =
            batch.rows.checked_mul(layout.row_bytes() as u64).is_some_and(|all| all <= bytes.end - bytes.start);
        let has_nulls = field.parents.iter().chain([&list, &values.place]).any(|place| batch.has_nulls(*place));
        let extent = Extent { layout, offset: bytes.start, rows: batch.rows };
        (is_whole && !has_nulls).then(|| Part { stored: batch.stored.clone(), extent, columns: (0..dims).collect() })
    }
}
