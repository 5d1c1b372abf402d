//! Cuts a file, an image or a stream into blocks, and reads them ahead on a thread of its own.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::data::{Picture, Room, Shape, Source, Table, check_values};
use crate::error::{Error, Result};

const USUAL_TILE: u32 = 128;
const MOST_BLOCK_VALUES: u64 = 1 << 26;
/// A window is the group of blocks that share a pass. It has enough of them to fill a card, within these bounds.
const WINDOW_ROWS: u64 = 1 << 18;
const WINDOW_VALUES: u64 = 1 << 22;
const WINDOW_BLOCKS: u64 = 64;
/// Each value of a window is held as it was read, as float64, as a stage's input, and once more in the next window,
/// which is read ahead.
const BYTES_PER_VALUE: u64 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cut {
    Rows(u64),
    /// Squares of an image, this many pixels wide.
    Tile(u32),
}

/// Where the blocks lie. Only those at the end, or at an image's edges, are short.
#[derive(Debug, Clone, Copy)]
pub struct Blocking {
    pub block_rows: u64,
    /// The number of blocks that are clustered in the same passes.
    pub window_blocks: usize,
    /// The width and height of an image. Other data counts as an image of one line.
    size: (u64, u64),
    tile: (u64, u64),
}

impl Blocking {
    /// The model ages all rows of a block together, so by default a block is no longer than `half_life`.
    pub fn new(
        cut: Option<Cut>,
        half_life: Option<u64>,
        shape: Shape,
        picture: Option<Picture>,
        room: &Room,
    ) -> Result<Self> {
        if half_life == Some(0) {
            return Err(Error::input("--half-life must be at least 1"));
        }
        let most = MOST_BLOCK_VALUES / shape.dims as u64;
        let usual_rows = half_life.unwrap_or(u64::MAX).min(USUAL_TILE.pow(2).into()).min(most);
        let usual = if picture.is_some() { Cut::Tile(USUAL_TILE) } else { Cut::Rows(usual_rows) };
        let (size, tile) = match (cut.unwrap_or(usual), picture) {
            (Cut::Rows(rows), _) => ((shape.rows, 1), (rows, 1)),
            (Cut::Tile(side), Some(Picture { width, height })) => {
                ((width.into(), height.into()), (side.into(), side.into()))
            }
            (Cut::Tile(_), None) => {
                return Err(Error::input("--tile is for an image; cut other data with --block-rows"));
            }
        };
        let block_rows = tile.0 * tile.1;
        if !(1..=most).contains(&block_rows) {
            return Err(Error::input(format!("a block must have from 1 to {most} rows, not {block_rows}")));
        }
        let window_blocks = (WINDOW_ROWS.min(WINDOW_VALUES / shape.dims as u64).min(rows_within(room, shape) / 2)
            / block_rows)
            .clamp(1, WINDOW_BLOCKS);
        Ok(Self { block_rows, window_blocks: window_blocks as usize, size, tile })
    }

    /// The bytes that clustering one block takes.
    pub fn block_bytes(self, shape: Shape, is_stream: bool) -> u64 {
        (if is_stream { self.block_rows } else { self.block_rows.min(shape.rows) })
            * shape.dims as u64
            * BYTES_PER_VALUE
    }

    pub fn count(self) -> u64 {
        self.size.0.div_ceil(self.tile.0) * self.size.1.div_ceil(self.tile.1)
    }

    pub fn read(self, source: &dyn Source, block: u64) -> Result<Table> {
        let across = self.size.0.div_ceil(self.tile.0);
        let (left, top) = (block % across * self.tile.0, block / across * self.tile.1);
        let (width, height) = (self.tile.0.min(self.size.0 - left), self.tile.1.min(self.size.1 - top));
        let shape = Shape { rows: width * height, ..source.shape() };
        let mut bytes = vec![0; shape.bytes() as usize];
        for (bytes, line) in bytes.chunks_mut(shape.bytes_of(&(0..width))).zip(top..) {
            let start = line * self.size.0 + left;
            source.read(start..start + width, bytes)?;
        }
        Ok(Table::from_bytes(&source.name(), shape, &bytes))
    }
}

/// The most rows of this shape that a window can have within the memory limit.
pub fn rows_within(room: &Room, shape: Shape) -> u64 {
    room.limit().0 / BYTES_PER_VALUE / shape.dims as u64
}

pub struct Reader {
    blocks: Receiver<Result<Table>>,
    window_blocks: usize,
    is_stream: bool,
    /// An error that the reader met after the blocks that were last returned.
    fault: Option<Error>,
}

pub enum Arrival {
    Blocks(Vec<Table>),
    /// No block arrived before the deadline.
    Nothing,
    End,
}

impl Reader {
    pub fn of_file(source: Arc<dyn Source>, blocking: Blocking, first: u64) -> Self {
        let blocks = (first..blocking.count()).map(move |block| blocking.read(&*source, block));
        Self::start(blocks, false, blocking.window_blocks)
    }

    /// Reads `head` from `row` on, and then the rest of its stream. Each block's values are checked.
    pub fn of_stream(head: Arc<dyn Source>, mut row: u64, blocking: Blocking) -> Self {
        let (shape, mut rest) = (head.shape(), head.continuation());
        let mut next = move || {
            let held = row..shape.rows.clamp(row, row + blocking.block_rows);
            let mut bytes = vec![0; shape.bytes_of(&held)];
            if !held.is_empty() {
                head.read(held.clone(), &mut bytes)?;
            }
            if let Some(rest) = &mut rest {
                bytes.extend(rest.next(row + blocking.block_rows - held.end)?.iter().flat_map(Table::bytes));
            }
            let rows = bytes.len() as u64 / shape.row_bytes();
            let block = Table::from_bytes(&head.name(), Shape { rows, ..shape }, &bytes);
            check_values(&block.to_matrix().values, shape.dims, |index| row + index as u64)
                .map_err(|error| error.at(head.name()))?;
            row += rows;
            Ok((rows > 0).then_some(block))
        };
        Self::start(std::iter::from_fn(move || next().transpose()), true, blocking.window_blocks)
    }

    fn start(
        mut blocks: impl Iterator<Item = Result<Table>> + Send + 'static,
        is_stream: bool,
        window_blocks: usize,
    ) -> Self {
        let (sender, receiver) = mpsc::sync_channel(window_blocks);
        std::thread::spawn(move || {
            let mut send_all = || blocks.any(|block| block.is_err() | sender.send(block).is_err());
            // If the thread just died, that would look like the end of the input.
            if panic::catch_unwind(AssertUnwindSafe(&mut send_all)).is_err() {
                _ = sender.send(Err(Error::failure("the thread that reads the blocks stopped")));
            }
        });
        Self { blocks: receiver, window_blocks, is_stream, fault: None }
    }

    /// The next window of blocks. A stream waits for one block or until `deadline`, and gives those that arrived.
    pub fn take(&mut self, mut deadline: Option<Instant>) -> Result<Arrival> {
        let (mut blocks, mut otherwise) = (Vec::new(), Arrival::End);
        while blocks.len() < self.window_blocks && self.fault.is_none() {
            let received = match deadline {
                Some(deadline) => self.blocks.recv_timeout(deadline.saturating_duration_since(Instant::now())),
                None => self.blocks.recv().map_err(RecvTimeoutError::from),
            };
            match received {
                Ok(Ok(block)) => blocks.push(block),
                Ok(Err(fault)) => self.fault = Some(fault),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    otherwise = Arrival::Nothing;
                    break;
                }
            }
            deadline = self.is_stream.then(Instant::now);
        }
        if blocks.is_empty() { self.fault.take().map_or(Ok(otherwise), Err) } else { Ok(Arrival::Blocks(blocks)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_dies_is_not_the_end_of_the_input() {
        let mut reader = Reader::start(std::iter::from_fn(|| panic!("a fault")), false, 1);
        assert!(reader.take(None).is_err_and(|error| error.to_string().contains("stopped")));
    }
}
