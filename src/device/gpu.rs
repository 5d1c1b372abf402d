//! What the pipeline needs of a card, real or emulated.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::watch::Watch;
use crate::data::{CardMemory, Room, Source};
use crate::error::Result;
use crate::launch::Launch;
use crate::units::Seconds;

pub struct RowCopy<'a> {
    pub source: &'a Arc<dyn Source>,
    pub rows: Range<u64>,
    /// It is told when the host reads, and so knows when it waits for the card.
    pub watch: &'a Watch,
}

/// Work on a lane runs in order, and lanes overlap. No call need wait for its work, except `finish`.
pub trait Gpu: Send {
    /// Whether a launch is the host's work, and so may take any time.
    const IS_EMULATED: bool = false;

    /// A card whose memory is the host's keeps its next buffers within this room.
    fn keep_within(&mut self, _room: &Arc<Room>) {}

    /// Where this card's kernels find `memory`, if it is this card's.
    fn address_of(&self, _memory: &dyn CardMemory) -> Option<u64> {
        None
    }

    fn allocate(&mut self, name: &str, bytes: u64) -> Result<u64>;

    fn free(&mut self, address: u64);

    fn zero(&mut self, lane: usize, address: u64, bytes: u64) -> Result<()>;

    /// Within the card.
    fn copy(&mut self, lane: usize, to: u64, from: u64, bytes: u64) -> Result<()>;

    fn upload(&mut self, lane: usize, address: u64, bytes: &[u8]) -> Result<()>;

    fn upload_rows(&mut self, lane: usize, address: u64, copy: RowCopy) -> Result<()>;

    fn launch(&mut self, lane: usize, launch: &Launch, addresses: &[u64]) -> Result<()>;

    /// At most once between two `finish`es of the lane. The parts land as [`landed_parts`] says.
    fn download(&mut self, lane: usize, parts: &[Range<u64>]) -> Result<()>;

    /// This and the next four do beforehand what the first use would.
    fn prepare_launches(&mut self, _launches: &[Launch]) -> Result<()> {
        Ok(())
    }

    /// For runs of rows that will be uploaded once.
    fn prepare_rows(&mut self, _source: &Arc<dyn Source>, _runs: &[Range<u64>]) {}

    /// For runs of rows that every pass will upload.
    fn pin_rows(&mut self, _source: &Arc<dyn Source>, _runs: &[Range<u64>]) {}

    /// For uploads of so many bytes `at_once`.
    fn prepare_uploads(&mut self, _source: &Arc<dyn Source>, _at_once: u64) -> Result<()> {
        Ok(())
    }

    /// For so many downloads to be held at the same time.
    fn prepare_landings(&mut self, _count: u64, _bytes: u64) -> Result<()> {
        Ok(())
    }

    /// Waits for the lane. Gives away what it has downloaded since, aligned for any number type.
    fn finish(&mut self, lane: usize) -> Result<Bytes>;

    /// Has the card note the time at which the lane's work so far is done.
    fn mark(&mut self, lane: usize) -> Result<()>;

    /// Waits for the marks since the last call, and gives each one's time since the first.
    fn take_marks(&mut self) -> Result<Vec<Seconds>>;

    /// Whether anything was done since the last call that later passes will not repeat.
    fn take_unsteadiness(&mut self) -> bool;
}

/// Where each part of a download lies: after the one before it, aligned for any number.
pub fn landed_parts(parts: &[Range<u64>]) -> impl Iterator<Item = Range<usize>> {
    parts.iter().scan(0, |end: &mut usize, part| {
        let start = end.next_multiple_of(align_of::<u64>());
        *end = start + (part.end - part.start) as usize;
        Some(start..*end)
    })
}
