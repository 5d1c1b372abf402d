//! The buffers that a pass names. Each has a lifetime, a distribution, first contents and a rule for meeting.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use bytes::Bytes;

use super::Carried;
use crate::data::Source;
use crate::launch::{Arg, Buffer, little_endian};

/// A heap is made of these. The first counts the others that are in use, and more than there are means an overflow.
pub const HEAP_UNIT: u64 = 16;

#[derive(Clone)]
pub struct PassBuffer {
    /// What an error calls it. Buffers of one name, in any of a workload's passes, share their memory on a card.
    pub name: Arc<str>,
    pub lifetime: Lifetime,
    pub distribution: Distribution,
    pub initial: Initial,
    pub meeting: Meeting,
    /// If no launch writes to it, rows that are on the card already need no copy.
    pub is_read_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lifetime {
    Chunk,
    /// It serves all of a device's chunks, in all steps of a loop.
    Pass,
    /// It stays on the card with the resident rows. Rows that stream get one that lasts for their chunk, or for the
    /// pass if it is not split.
    Resident,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Distribution {
    /// It has a chunk's rows and their halo.
    Split { row_bytes: u64 },
    /// Whoever has it has all of it, as of a broadcast.
    Whole { bytes: u64 },
}

/// What a buffer holds before the first launch.
#[derive(Clone)]
pub enum Initial {
    Undefined,
    Zeros,
    /// Only its first unit is zeros.
    EmptyHeap,
    /// Zeros when the resident rows arrive, and then what each pass leaves there, so that the next need only add what
    /// has changed. For rows that stream, a split memo is a null pointer.
    Memo,
    Rows(Arc<dyn Source>),
    Bytes(Bytes),
    /// What the last step left.
    Carried(Arc<Carried>),
    /// The contents of an earlier buffer, by its index.
    CopyOf(usize),
    /// An input that a plan only describes. Its values are made up as they are read.
    Described(Buffer),
}

/// How what the devices leave in a buffer comes together.
#[derive(Clone)]
pub enum Meeting {
    None,
    /// Each chunk's goes to the collector, without any halo. A common one is part of [`Swept::state`](super::Swept).
    Collect,
    /// It goes to the collector as far as it is used. A chunk whose heap overflows is made again with a larger one.
    /// Launches do without a heap of the whole pass once it is full.
    Heap,
    /// Its integers are added.
    Add,
    /// It is what the next step starts from.
    Carry(Arc<Carried>),
}

impl PassBuffer {
    /// Like the next, it lasts for a chunk, starts with anything and is not returned.
    pub fn split(name: &str, row_bytes: u64) -> Self {
        Self { distribution: Distribution::Split { row_bytes }, ..Self::whole(name, 0) }
    }

    pub fn whole(name: &str, bytes: u64) -> Self {
        Self {
            name: name.into(),
            lifetime: Lifetime::Chunk,
            distribution: Distribution::Whole { bytes },
            initial: Initial::Undefined,
            meeting: Meeting::None,
            is_read_only: false,
        }
    }

    pub fn rows_of(name: &str, source: &Arc<dyn Source>) -> Self {
        Self::split(name, source.shape().row_bytes()).starting(Initial::Rows(source.clone()))
    }

    /// Rows that are only read, and may stay on a card.
    pub fn kept_rows(name: &str, source: &Arc<dyn Source>) -> Self {
        Self { is_read_only: true, ..Self::rows_of(name, source).lasting(Lifetime::Resident) }
    }

    pub fn holding(name: &str, bytes: Bytes) -> Self {
        Self::whole(name, bytes.len() as u64).starting(Initial::Bytes(bytes))
    }

    pub fn lasting(self, lifetime: Lifetime) -> Self {
        Self { lifetime, ..self }
    }

    pub fn starting(self, initial: Initial) -> Self {
        Self { initial, ..self }
    }

    /// As a [memo](Initial::Memo) of the resident rows.
    pub fn remembered(self) -> Self {
        self.lasting(Lifetime::Resident).starting(Initial::Memo)
    }

    pub fn meeting(self, meeting: Meeting) -> Self {
        Self { meeting, ..self }
    }

    /// None unless it is split.
    pub fn row_bytes(&self) -> Option<u64> {
        if let Distribution::Split { row_bytes } = self.distribution { Some(row_bytes) } else { None }
    }

    /// For a chunk that sees so many rows.
    pub fn bytes(&self, rows: u64) -> u64 {
        match self.distribution {
            Distribution::Split { row_bytes } => row_bytes.saturating_mul(rows),
            Distribution::Whole { bytes } => bytes,
        }
    }

    /// Whether all chunks share one.
    pub fn is_common(&self) -> bool {
        self.lifetime != Lifetime::Chunk && self.row_bytes().is_none()
    }

    pub fn is_memo(&self) -> bool {
        matches!(self.initial, Initial::Memo)
    }

    /// The source of its first contents, if those are rows.
    pub fn source(&self) -> Option<Arc<dyn Source>> {
        match &self.initial {
            Initial::Rows(source) => Some(source.clone()),
            Initial::Carried(carried) => Some(carried.clone()),
            _ => None,
        }
    }

    /// Which bytes of a heap are in use, by its first unit. `None` if some did not fit.
    pub fn used(&self, first_unit: &[u8]) -> Option<Range<u64>> {
        let (end, bytes) = ((1 + little_endian(&first_unit[..size_of::<u32>()])) * HEAP_UNIT, self.bytes(0));
        (end <= bytes || self.is_common()).then_some(HEAP_UNIT..end.min(bytes))
    }
}

/// Launches refer to them by their place.
#[derive(Clone, Default)]
pub struct Buffers(Vec<PassBuffer>);

impl Buffers {
    /// Returns the argument that points to it.
    pub fn add(&mut self, buffer: PassBuffer) -> Arg {
        self.0.push(buffer);
        Arg::Buffer(self.0.len() - 1)
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|buffer| *buffer.name == *name)
    }

    /// A null pointer if there is none of this name.
    pub fn arg(&self, name: &str) -> Arg {
        self.index_of(name).map_or(Arg::value(0u64), Arg::Buffer)
    }

    /// The index of the input that starts each step with what the last one left in `carried`.
    pub fn input_of(&self, carried: &Arc<Carried>) -> Option<usize> {
        self.0.iter().position(|buffer| matches!(&buffer.initial, Initial::Carried(from) if Arc::ptr_eq(from, carried)))
    }
}

impl Deref for Buffers {
    type Target = [PassBuffer];
    fn deref(&self) -> &[PassBuffer] {
        &self.0
    }
}

impl DerefMut for Buffers {
    fn deref_mut(&mut self) -> &mut [PassBuffer] {
        &mut self.0
    }
}
