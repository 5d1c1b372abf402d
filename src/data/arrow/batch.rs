//! One record batch: where its buffers lie, and readers that decompress them as they go.

use std::fmt::Display;
use std::io::{BufReader, Read};
use std::ops::Range;

use polars_arrow_format::ipc::{CompressionType, RecordBatchRef};

use crate::data::stored::Stored;
use crate::error::{Error, Result};
use crate::units::{KIB, MIB};

/// A compressed buffer starts with its length before compression, or with this if it was left as it was.
const NOT_COMPRESSED: i64 = -1;

pub struct Batch {
    pub stored: Stored,
    pub rows: u64,
    /// Of its body.
    pub bytes: u64,
    /// Of each node of the schema.
    null_counts: Vec<i64>,
    buffers: Vec<Range<u64>>,
    /// For each column of views, how many buffers of text follow them.
    text_buffers: Vec<usize>,
    compression: Option<CompressionType>,
}

/// Where a node of the schema has its entries in a batch.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub node: usize,
    /// Its first buffer, not counting those of the views' text.
    pub buffer: usize,
    pub views_before: usize,
}

pub struct Buffer(Box<dyn Read + Send>);

pub fn damaged(cause: impl Display) -> Error {
    Error::input(format!("the Arrow file is damaged or truncated: {cause}"))
}

pub fn count(number: impl Into<i64>) -> Result<u64> {
    u64::try_from(number.into()).map_err(|_| damaged("a length or an offset is negative"))
}

impl Batch {
    pub fn new(header: RecordBatchRef, stored: &Stored, body: Range<u64>) -> Result<Self> {
        let mut buffers = Vec::new();
        for buffer in header.buffers().map_err(damaged)?.into_iter().flatten() {
            let start = body.start.saturating_add(count(buffer.offset())?);
            buffers.push(start..start.saturating_add(count(buffer.length())?));
        }
        if buffers.iter().any(|buffer| buffer.end > body.end) {
            return Err(damaged("a buffer lies outside its batch"));
        }
        let counts = header.variadic_buffer_counts().map_err(damaged)?.into_iter().flatten();
        let compression = header.compression().map_err(damaged)?.map(|compression| compression.codec());
        Ok(Self {
            stored: stored.clone(),
            rows: count(header.length().map_err(damaged)?)?,
            bytes: body.end - body.start,
            null_counts: header.nodes().map_err(damaged)?.into_iter().flatten().map(|node| node.null_count()).collect(),
            text_buffers: counts.map(|count| (count as usize).min(buffers.len())).collect(),
            buffers,
            compression: compression.transpose().map_err(damaged)?,
        })
    }

    pub fn has_nulls(&self, place: Place) -> bool {
        self.null_counts.get(place.node) != Some(&0)
    }

    /// What the readers of one column take, with a decompressor's window.
    pub fn reader_bytes(&self) -> u64 {
        if self.compression.is_some() { 4 * MIB } else { 64 * KIB }
    }

    fn range(&self, place: Place, index: usize) -> Option<Range<u64>> {
        let texts: usize = self.text_buffers.get(..place.views_before)?.iter().sum();
        self.buffers.get(place.buffer + texts + index).cloned()
    }

    pub fn uncompressed(&self, place: Place, index: usize) -> Option<Range<u64>> {
        self.range(place, index).filter(|_| self.compression.is_none())
    }

    /// A node's buffer with this index. The first tells its nulls.
    pub fn open(&self, place: Place, index: usize) -> Result<Buffer> {
        let range = self.range(place, index).ok_or_else(|| damaged("a batch has too few buffers"))?;
        let (mut bytes, mut length) = (self.stored.reader(range.start).take(range.end - range.start), [0; 8]);
        let Some(compression) = self.compression.filter(|_| !range.is_empty()) else { return Ok(Buffer::of(bytes)) };
        bytes.read_exact(&mut length).map_err(damaged)?;
        Ok(match compression {
            _ if i64::from_le_bytes(length) == NOT_COMPRESSED => Buffer::of(bytes),
            CompressionType::Lz4Frame => Buffer::of(lz4_flex::frame::FrameDecoder::new(bytes)),
            CompressionType::Zstd => Buffer::of(zstd::Decoder::new(bytes).map_err(damaged)?),
        })
    }
}

impl Buffer {
    fn of(bytes: impl Read + Send + 'static) -> Self {
        Self(Box::new(BufReader::new(bytes)))
    }

    /// The memory grows only as the bytes come, since a damaged file may promise any number.
    pub fn next(&mut self, bytes: u64) -> Result<Vec<u8>> {
        let found = self.at_most(bytes)?;
        if found.len() as u64 == bytes { Ok(found) } else { Err(damaged("a column has fewer rows than its batch")) }
    }

    pub fn at_most(&mut self, bytes: u64) -> Result<Vec<u8>> {
        let mut found = Vec::with_capacity(bytes.min(MIB) as usize);
        self.0.by_ref().take(bytes).read_to_end(&mut found).map(|_| found).map_err(damaged)
    }
}
