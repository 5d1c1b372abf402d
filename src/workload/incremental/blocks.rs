//! Cuts a file, an image or a stream into blocks, and reads them ahead on a thread of its own.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use serde::{Deserialize, Serialize};

use crate::data::{Picture, RowStream, Shape, Source, Table};
use crate::error::{Error, Result};

const USUAL_TILE: u32 = 128;
const MOST_BLOCK_VALUES: u64 = 1 << 26;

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
    /// Other data is one line, of which a tile is a run.
    size: (u64, u64),
    tile: (u64, u64),
}

impl Blocking {
    pub fn new(cut: Option<Cut>, shape: Shape, picture: Option<Picture>) -> Result<Self> {
        let usual = if picture.is_some() { Cut::Tile(USUAL_TILE) } else { Cut::Rows(USUAL_TILE.pow(2).into()) };
        let (size, tile) = match (cut.unwrap_or(usual), picture) {
            (Cut::Rows(rows), _) => ((shape.rows, 1), (rows, 1)),
            (Cut::Tile(side), Some(Picture { width, height })) => {
                ((width.into(), height.into()), (side.into(), side.into()))
            }
            (Cut::Tile(_), None) => {
                return Err(Error::input("--tile is for an image; cut other data with --block-rows"));
            }
        };
        let (block_rows, most) = (tile.0 * tile.1, MOST_BLOCK_VALUES / shape.dims as u64);
        if !(1..=most).contains(&block_rows) {
            return Err(Error::input(format!("a block must have from 1 to {most} rows, not {block_rows}")));
        }
        Ok(Self { block_rows, size, tile })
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

pub struct Reader {
    blocks: Receiver<Result<Table>>,
    is_stream: bool,
    /// What went wrong after the blocks that were last handed out.
    fault: Option<Error>,
}

impl Reader {
    pub fn of_file(source: Arc<dyn Source>, blocking: Blocking, first: u64, ahead: usize) -> Self {
        Self::start((first..blocking.count()).map(move |block| blocking.read(&*source, block)), false, ahead)
    }

    /// `head` has the stream's first rows.
    pub fn of_stream(head: Table, mut rest: Box<dyn RowStream>, block_rows: u64, ahead: usize) -> Self {
        let (name, shape, mut pending) = (head.name(), head.shape(), head.bytes().to_vec());
        let mut next = move || {
            let missing = block_rows.saturating_sub(pending.len() as u64 / shape.row_bytes());
            pending.extend(rest.next(missing)?.iter().flat_map(Table::bytes));
            let shape = Shape { rows: block_rows.min(pending.len() as u64 / shape.row_bytes()), ..shape };
            let block = pending.drain(..shape.bytes() as usize);
            Ok((shape.rows > 0).then(|| Table::from_bytes(&name, shape, block.as_slice())))
        };
        Self::start(std::iter::from_fn(move || next().transpose()), true, ahead)
    }

    fn start(mut blocks: impl Iterator<Item = Result<Table>> + Send + 'static, is_stream: bool, ahead: usize) -> Self {
        let (sender, receiver) = mpsc::sync_channel(ahead);
        std::thread::spawn(move || {
            // A thread that only ended would pass for the end of the input.
            if panic::catch_unwind(AssertUnwindSafe(|| blocks.try_for_each(|block| sender.send(block)))).is_err() {
                _ = sender.send(Err(Error::failure("the thread that reads the blocks stopped")));
            }
        });
        Self { blocks: receiver, is_stream, fault: None }
    }

    /// Up to `most` blocks, and none at the end. A stream gives those that have arrived, once there is one.
    pub fn take(&mut self, most: usize) -> Result<Vec<Table>> {
        let mut blocks = Vec::new();
        while blocks.len() < most && self.fault.is_none() {
            let waits = !self.is_stream || blocks.is_empty();
            match if waits { self.blocks.recv().ok() } else { self.blocks.try_recv().ok() } {
                Some(Ok(block)) => blocks.push(block),
                Some(Err(fault)) => self.fault = Some(fault),
                None => break,
            }
        }
        self.fault.take_if(|_| blocks.is_empty()).map_or(Ok(blocks), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_dies_is_not_the_end_of_the_input() {
        let mut reader = Reader::start(std::iter::from_fn(|| panic!("a fault")), false, 1);
        assert!(reader.take(1).is_err_and(|error| error.to_string().contains("stopped")));
    }
}
