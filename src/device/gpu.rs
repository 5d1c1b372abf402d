//! What the pipeline needs of a card, real or emulated.

use std::ops::Range;
use std::sync::Arc;

use crate::data::Source;
use crate::error::Result;
use crate::launch::Launch;
use crate::units::Seconds;

/// Fewer bytes than this are quicker to copy than to hand to another core.
pub const COPIED_A_TASK: usize = 1 << 19;

/// Work on a lane runs in order, and lanes overlap. No call need wait for its work, except `finish`.
pub trait Gpu: Send {
    /// Whether a launch is the host's work, and so may take any time.
    const IS_EMULATED: bool = false;

    fn allocate(&mut self, name: &str, bytes: u64) -> Result<u64>;

    fn free(&mut self, address: u64);

    fn zero(&mut self, lane: usize, address: u64, bytes: u64) -> Result<()>;

    fn upload(&mut self, lane: usize, address: u64, bytes: &[u8]) -> Result<()>;

    /// `again` says that every pass will upload these rows.
    fn upload_rows(
        &mut self,
        lane: usize,
        address: u64,
        source: &Arc<dyn Source>,
        rows: Range<u64>,
        again: bool,
    ) -> Result<()>;

    fn launch(&mut self, lane: usize, launch: &Launch, addresses: &[u64]) -> Result<()>;

    /// At most once between two `finish`es of the lane. The parts land as [`landed_parts`] says.
    fn download(&mut self, lane: usize, parts: &[Range<u64>]) -> Result<()>;

    /// Readies the lane for these launches, and for copying so many bytes in and out.
    fn prepare(&mut self, _lane: usize, _launches: &[Launch], _staged: u64, _landed: u64) -> Result<()> {
        Ok(())
    }

    /// Waits for the lane. Returns what it downloaded, aligned for any number type.
    fn finish(&mut self, lane: usize) -> Result<&[u8]>;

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
