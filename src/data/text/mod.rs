//! Tables as text: a sample tells how the file is written, and then its chunks are parsed on all cores.

mod cells;
mod chunks;
mod comments;
mod dialect;
mod fault;
mod fitting;
mod heading;
mod number;
mod numbered;
mod parser;
mod sample;
mod skipped;
#[cfg(test)]
mod tests;
mod top;

use parking_lot::Mutex;

use super::Precision;
use super::inflow::Inflow;
use super::part::{Contents, Part};
use super::reader::Reading;
use super::spool::Spool;
use super::stream::{Batch, Batches};
use super::workspace::Workspace;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use chunks::{Chunk, Chunks};
use parser::{Parsed, Parser};
use skipped::Skipped;

const CHUNK_BYTES: usize = 1 << 20;

pub fn decode(inflow: Inflow, reading: Reading) -> Result<Contents> {
    let mut chunks = Chunks::new(inflow, reading.options)?;
    let mut first = chunks.sample(CHUNK_BYTES)?;
    let Some((parser, mut contents)) = fitting::parser_for(&mut first, reading)? else {
        return fitting::without_rows(&first, reading);
    };
    let (room, skipped) = (reading.room, Mutex::new(Skipped::default()));
    let keep = |chunk: Result<Chunk>, _| {
        let Parsed { batch, element, skipped: also_skipped } = parser.parse(&chunk?)?;
        skipped.lock().add(also_skipped);
        Ok((element, room.keep(batch.values)?, room.keep(batch.ids)?))
    };
    let all = [Ok(first)].into_iter().chain(std::iter::from_fn(|| chunks.next(CHUNK_BYTES).transpose()));
    contents.is_cut = reading.head_only;
    let all = all.take(if reading.head_only { 1 } else { usize::MAX });
    let mut pieces = reading.workspace.map(Workspace::LEAST, all, keep)?.into_iter().peekable();
    // The keys of a sort may be integers in one chunk and floats in the next.
    while let Some(&(element, ..)) = pieces.peek() {
        let mut values = Spool::default();
        while let Some((_, rows, ids)) = pieces.next_if(|piece| piece.0 == element) {
            values.push(rows);
            contents.ids.push(ids);
        }
        contents.parts.push(Part::decoded(values, parser.dims, element));
    }
    contents.notes.extend(skipped.into_inner().notes(parser.last_line, parser.allows_missing)?);
    Ok(contents)
}

pub fn stream(inflow: Inflow, reading: Reading) -> Result<(Box<dyn Batches>, Contents)> {
    let mut chunks = Chunks::new(inflow, reading.options)?;
    let mut first = chunks.sample(1)?;
    let (parser, contents) =
        fitting::parser_for(&mut first, reading)?.ok_or_else(|| Error::input("it holds no rows"))?;
    let (skipped, monitor) = (Skipped::default(), reading.monitor.clone());
    Ok((Box::new(TextStream { first: Some(first), chunks, parser, skipped, monitor }), contents))
}

struct TextStream {
    first: Option<Chunk>,
    chunks: Chunks,
    parser: Parser,
    skipped: Skipped,
    monitor: Monitor,
}

impl Batches for TextStream {
    fn row(&self) -> (usize, Precision) {
        (self.parser.dims, Precision::holding(self.parser.conversions[0].element()))
    }

    fn next(&mut self) -> Result<Option<Batch>> {
        let Some(chunk) = self.first.take().map_or_else(|| self.chunks.next(1), |first| Ok(Some(first)))? else {
            std::mem::take(&mut self.skipped)
                .notes(self.parser.last_line, self.parser.allows_missing)?
                .iter()
                .for_each(|note| self.monitor.warn(note));
            return Ok(None);
        };
        let Parsed { batch, skipped, .. } = self.parser.parse(&chunk)?;
        self.skipped.add(skipped);
        Ok(Some(batch))
    }
}
