//! The messages of an Arrow file or stream: a schema, dictionaries and batches.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{Endianness, FooterRef, MessageHeaderRef, MessageRef, SchemaRef};

use super::batch::{Batch, Place, count, damaged};
use super::cells::Cells;
use super::schema::{self, Encoding, Field};
use crate::data::stored::Stored;
use crate::error::{Error, Result};

/// A file starts and ends with it. A stream has neither that nor a footer.
const MAGIC: &[u8] = b"ARROW1";
/// It comes before a message's length, except in the oldest files.
const CONTINUATION: i32 = -1;

pub struct File {
    stored: Stored,
    pub fields: Vec<Field>,
    pub pandas: Option<String>,
    /// Each with the dictionaries that hold for it.
    pub batches: Vec<(Batch, Arc<Dictionaries>)>,
    dictionaries: Arc<Dictionaries>,
}

/// By their ids. Each has its first batch, and those that add to it.
pub type Dictionaries = BTreeMap<i64, Vec<Arc<Dictionary>>>;

pub struct Dictionary(Batch, OnceLock<Result<Vec<Option<Vec<u8>>>>>);

impl Dictionary {
    /// They are decoded once, for all batches.
    pub fn values(&self, encoding: Encoding) -> Result<&[Option<Vec<u8>>]> {
        let decode = || {
            let (mut cells, mut values) = (Cells::open(&self.0, Place::default(), encoding)?, Vec::new());
            let keep = |cell: Option<&[u8]>| {
                values.push(cell.map(Vec::from));
                Ok(())
            };
            cells.visit(self.0.rows as usize, keep).map(|()| values)
        };
        self.1.get_or_init(decode).as_deref().map_err(Error::clone)
    }
}

impl File {
    pub fn open(stored: Stored) -> Result<Self> {
        let (fields, pandas, batches, dictionaries) = Default::default();
        let mut file = Self { stored, fields, pandas, batches, dictionaries };
        if file.bytes(0..MAGIC.len() as u64)? == MAGIC { file.read_footer() } else { file.read_stream() }?;
        Ok(file)
    }

    fn bytes(&self, range: Range<u64>) -> Result<Vec<u8>> {
        if range.end > self.stored.len() {
            return Err(damaged("it ends too soon"));
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.stored.read_at(range.start, &mut bytes).map(|()| bytes)
    }

    fn word(&self, offset: u64) -> Result<i32> {
        Ok(bytemuck::pod_read_unaligned(&self.bytes(offset..offset.saturating_add(4))?))
    }

    fn read_footer(&mut self) -> Result<()> {
        let (len, lacking) = (self.stored.len(), || damaged("it does not end with a footer"));
        let end = len.checked_sub(4 + MAGIC.len() as u64).ok_or_else(lacking)?;
        if self.bytes(end + 4..len)? != MAGIC {
            return Err(lacking());
        }
        let bytes = self.bytes(end.checked_sub(count(self.word(end)?)?).ok_or_else(lacking)?..end)?;
        let footer = FooterRef::read_as_root(&bytes).map_err(damaged)?;
        self.take_schema(footer.schema().map_err(damaged)?.ok_or_else(lacking)?)?;
        for blocks in [footer.dictionaries(), footer.record_batches()] {
            for block in blocks.map_err(damaged)?.into_iter().flatten() {
                self.read_message(count(block.offset())?)?.ok_or_else(|| damaged("a batch is missing"))?;
            }
        }
        Ok(())
    }

    fn read_stream(&mut self) -> Result<()> {
        let mut offset = 0;
        while offset < self.stored.len() {
            offset = match self.read_message(offset)? {
                Some(end) => end,
                None if offset + 8 < self.stored.len() => return Err(damaged("bytes are left over after its end")),
                None => break,
            };
        }
        Ok(())
    }

    /// Returns where it ends, or nothing if it is the mark of a stream's end.
    fn read_message(&mut self, offset: u64) -> Result<Option<u64>> {
        let start = offset + if self.word(offset)? == CONTINUATION { 8 } else { 4 };
        let length @ 1.. = count(self.word(start - 4)?)? else { return Ok(None) };
        let bytes = self.bytes(start..start + length)?;
        let message = MessageRef::read_as_root(&bytes).map_err(damaged)?;
        let body = start + length..(start + length).saturating_add(count(message.body_length().map_err(damaged)?)?);
        if body.end > self.stored.len() {
            return Err(damaged("it ends within a batch"));
        }
        match message.header().map_err(damaged)? {
            Some(MessageHeaderRef::Schema(schema)) if offset == 0 => self.take_schema(schema)?,
            Some(MessageHeaderRef::RecordBatch(header)) => {
                self.batches.push((Batch::new(header, &self.stored, body.clone())?, self.dictionaries.clone()));
            }
            Some(MessageHeaderRef::DictionaryBatch(header)) => {
                let values = header.data().map_err(damaged)?.ok_or_else(|| damaged("a dictionary has no values"))?;
                let parts = Arc::make_mut(&mut self.dictionaries).entry(header.id().map_err(damaged)?).or_default();
                if !header.is_delta().map_err(damaged)? {
                    parts.clear();
                }
                parts.push(Dictionary(Batch::new(values, &self.stored, body.clone())?, OnceLock::new()).into());
            }
            _ => return Err(damaged("a message is neither a batch nor a dictionary")),
        }
        Ok(Some(body.end))
    }

    fn take_schema(&mut self, schema: SchemaRef) -> Result<()> {
        if schema.endianness().map_err(damaged)? != Endianness::Little {
            return Err(Error::input("the Arrow file is big-endian; save it as Parquet"));
        }
        let mut next = Place::default();
        for node in schema.fields().map_err(damaged)?.into_iter().flatten() {
            self.fields.extend(schema::fields(node.map_err(damaged)?, &mut next, 0)?);
        }
        let mut entries = schema.custom_metadata().map_err(damaged)?.into_iter().flatten().flatten();
        let pandas = entries.find(|entry| matches!(entry.key(), Ok(Some("pandas"))));
        self.pandas = pandas.and_then(|entry| entry.value().ok()?.map(String::from));
        Ok(())
    }
}
