//! The host's side of a buffer that each step of a loop leaves for the next.
//!
//! A step reads the previous generation and writes the next. Of rows that stay on a card, the host gets only what other
//! devices need as their halo, until all rows are saved. After a fault the loop starts again from the last saved ones.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use rayon::prelude::*;

use crate::data::{Room, Shape, Source, SpillArray};
use crate::error::{Error, Result};
use crate::units::MIB;

/// Memory is taken a block at a time, so rows that never leave a card take none.
const LEAST_BLOCK_BYTES: u64 = 4 * MIB;
const MOST_BLOCKS: u64 = 4096;

/// As a source, it gives the previous generation.
pub struct Carried {
    shape: Shape,
    /// False if every device has all of it.
    pub is_split: bool,
    room: Arc<Room>,
    generations: RwLock<Generations>,
}

struct Generations {
    saved: Arc<dyn Source>,
    previous: Arc<dyn Source>,
    next: Arc<Generation>,
    /// Those that were ever written to. One that nothing else refers to can be used again.
    all: Vec<Arc<Generation>>,
}

impl Carried {
    pub fn new(first: Arc<dyn Source>, is_split: bool, room: &Arc<Room>) -> Arc<Self> {
        let (shape, next) = (first.shape(), Generation::new(first.shape(), room));
        let generations = Generations { saved: first.clone(), previous: first, next, all: Vec::new() };
        Arc::new(Self { shape, is_split, room: room.clone(), generations: generations.into() })
    }

    /// To the next generation.
    pub fn write(&self, first_row: u64, bytes: &[u8]) -> Result<()> {
        self.next().write(first_row * self.shape.row_bytes(), bytes)
    }

    /// The generation that is being written.
    pub fn next(&self) -> Arc<Generation> {
        self.generations.read().next.clone()
    }

    /// The next generation becomes the previous one.
    pub fn advance(&self) {
        let Generations { previous, next, all, .. } = &mut *self.generations.write();
        all.push(next.clone());
        *previous = next.clone();
        let unused = all.iter().position(|generation| Arc::strong_count(generation) == 1);
        *next = unused.map_or_else(|| Generation::new(self.shape, &self.room), |place| all.swap_remove(place));
    }

    /// The previous generation is whole, and is the one to go back to.
    pub fn mark_saved(&self) {
        let generations = &mut *self.generations.write();
        generations.saved = generations.previous.clone();
    }

    pub fn saved(&self) -> Arc<dyn Source> {
        self.generations.read().saved.clone()
    }

    /// Goes back to the saved generation.
    pub fn rewind(&self) {
        let generations = &mut *self.generations.write();
        generations.previous = generations.saved.clone();
    }
}

impl Source for Carried {
    fn name(&self) -> String {
        self.saved().name()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        let previous = self.generations.read().previous.clone();
        previous.read(rows, bytes)
    }
}

/// Rows that many threads write, in memory while the room has space and then in scratch.
pub struct Generation {
    shape: Shape,
    block_bytes: u64,
    blocks: Vec<RwLock<Option<SpillArray<u8>>>>,
    room: Arc<Room>,
}

impl Generation {
    fn new(shape: Shape, room: &Arc<Room>) -> Arc<Self> {
        let block_bytes = (shape.bytes() / MOST_BLOCKS).max(LEAST_BLOCK_BYTES).min(shape.bytes().max(1));
        let blocks = (0..shape.bytes().div_ceil(block_bytes)).map(|_| RwLock::default()).collect();
        Arc::new(Self { shape, block_bytes, blocks, room: room.clone() })
    }

    /// The blocks that hold so many bytes from `start` on, each with the range of them that it has.
    fn parts(&self, start: u64, len: usize) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
        let (end, each) = (start + len as u64, self.block_bytes);
        (start / each..end.div_ceil(each)).map(move |block| {
            let (from, to) = (start.max(block * each), end.min((block + 1) * each));
            (block as usize, (from % each) as usize, (from - start) as usize..(to - start) as usize)
        })
    }

    fn write(&self, start: u64, bytes: &[u8]) -> Result<()> {
        let write = |(index, offset, part): (usize, usize, Range<usize>)| {
            let block = &mut *self.blocks[index].write();
            let block = match block {
                Some(block) => block,
                None => block.insert(SpillArray::zeroed(self.block_bytes as usize, &self.room)?),
            };
            block[offset..][..part.len()].copy_from_slice(&bytes[part]);
            Ok(())
        };
        match bytes.len() as u64 > self.block_bytes {
            true => Vec::from_iter(self.parts(start, bytes.len())).into_par_iter().try_for_each(write),
            false => self.parts(start, bytes.len()).try_for_each(write),
        }
    }
}

impl Source for Generation {
    fn name(&self) -> String {
        "the result of a step".to_owned()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        for (index, offset, part) in self.parts(rows.start * self.shape.row_bytes(), bytes.len()) {
            let block = self.blocks[index].read();
            let block =
                block.as_ref().ok_or_else(|| Error::failure(format!("rows {rows:?} never reached the host")))?;
            bytes[part.clone()].copy_from_slice(&block[offset..][..part.len()]);
        }
        Ok(())
    }
}
