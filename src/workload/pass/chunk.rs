//! A run of rows that a card takes at once, with its buffers and its launches.

use std::ops::Range;
use std::sync::Arc;

use super::buffer::{Buffers, Initial, Meeting, PassBuffer};
use super::outline::Outline;
use crate::data::Room;
use crate::error::Result;
use crate::launch::{Buffer, Launch};
use crate::model::GpuModel;
use crate::units::{Bytes, MIB};

/// A chunk whose heap has overflowed is tried again with this many times the room.
pub const GROWTH: u64 = 4;

/// For pricing, a longer input repeats its start. A small room holds it to less, down to the first of these.
const SAMPLED_BYTES: (u64, u64) = (MIB, 16 * MIB);

/// The card that a pass is described for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub gpu: &'a GpuModel,
    /// What all its buffers may take.
    pub memory: Bytes,
}

/// What all chunks of a pass share.
#[derive(Default)]
pub struct Declared {
    pub buffers: Buffers,
    /// Run once on each device, on the common buffers.
    pub setup: Vec<Launch>,
    pub chunk_rows: ChunkRows,
    /// Of a pass that a card with all rows can repeat without the host.
    pub card_loop: Option<CardLoop>,
    /// Of a resident row's memo, the bytes of any bounds with which later passes skip work.
    pub bound_bytes: u64,
    /// Of a pass that is only priced: the further launches of the real one, whose kernels a card loads ahead too.
    pub unpriced: Vec<Launch>,
}

/// How long a chunk that streams should be.
#[derive(Debug, Clone, Copy, Default)]
pub enum ChunkRows {
    #[default]
    Usual,
    /// Where a row has many threads: so many rows, however wide, keep the card busy and outweigh a halo.
    Enough(u64),
    /// Shorter chunks would cost more later on.
    Exactly(u64),
}

/// Whether a loop ends, given the bytes of a buffer.
pub type Test = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

pub struct CardLoop {
    /// They follow each step's own launches.
    pub update: Vec<Launch>,
    /// A buffer, by its index, and the test on it.
    pub until: Option<(usize, Test)>,
}

pub struct Chunk {
    pub rows: Range<u64>,
    /// The rows that its split buffers have. Those of a mini-batch that streams have indices in the batch.
    pub window: Range<u64>,
    /// Whether its rows cross the link for this pass alone, though the pass keeps rows.
    pub is_streamed: bool,
    /// A factor on the usual size of a heap.
    pub growth: u64,
    pub buffers: Buffers,
    pub launches: Vec<Launch>,
}

impl Chunk {
    /// One with no launches yet.
    pub fn new(outline: &Outline, buffers: &Buffers, rows: Range<u64>) -> Self {
        let (window, buffers) = (outline.window(&rows), buffers.clone());
        Self { window, rows, is_streamed: false, growth: 1, buffers, launches: Vec::new() }
    }

    pub fn len(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    pub fn bytes(&self, buffer: &PassBuffer) -> u64 {
        buffer.bytes(self.window.end - self.window.start)
    }

    /// Of the buffers that `is_counted` picks.
    pub fn total_bytes(&self, is_counted: impl Fn(&PassBuffer) -> bool) -> u64 {
        let counted = self.buffers.iter().filter(|buffer| is_counted(buffer));
        counted.map(|buffer| self.bytes(buffer)).fold(0, u64::saturating_add)
    }

    /// Where these rows lie in a split buffer. Of any other, all of it.
    pub fn bytes_of(&self, buffer: &PassBuffer, rows: &Range<u64>) -> Range<u64> {
        let offset = |row: u64| buffer.bytes(row - self.window.start);
        if buffer.row_bytes().is_some() { offset(rows.start)..offset(rows.end) } else { 0..buffer.bytes(0) }
    }

    /// How many times too large its largest grid is.
    pub fn grid_excess(&self) -> f64 {
        self.launches.iter().map(Launch::grid_excess).fold(0.0, f64::max)
    }

    pub fn has_common_heap(&self) -> bool {
        self.buffers.iter().any(|buffer| buffer.is_common() && matches!(buffer.meeting, Meeting::Heap))
    }

    /// The buffers as they start, for the estimator. A source with too few rows is a sample, and is repeated.
    pub fn sampled_buffers(&self, room: &Room) -> Result<Vec<Buffer>> {
        let most = (room.limit().0 / 4).clamp(SAMPLED_BYTES.0, SAMPLED_BYTES.1);
        let sampled = |buffer: &PassBuffer| {
            let (name, bytes) = (&*buffer.name, self.bytes(buffer));
            Ok(match (&buffer.initial, buffer.source()) {
                (Initial::Bytes(all), _) => Buffer::repeating(name, bytes, all.clone()),
                (Initial::Described(described), _) => described.clone(),
                (_, Some(source)) => {
                    let (shape, Range { start, end }) = (source.shape(), self.window.clone());
                    let is_whole = buffer.row_bytes().is_none() || end > shape.rows;
                    let rows = if is_whole { 0..shape.rows } else { start..end.min(start + most / shape.row_bytes()) };
                    let mut pattern = vec![0; shape.bytes_of(&rows)];
                    source.read_in_parallel(rows, &mut pattern)?;
                    Buffer::repeating(name, bytes, pattern)
                }
                _ => Buffer::repeating(name, bytes, [0]),
            })
        };
        self.buffers.iter().map(sampled).collect()
    }
}
