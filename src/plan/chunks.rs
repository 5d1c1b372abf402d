//! How large a chunk should be, and the memory that those in flight need.

use crate::error::Error;
use crate::model::GpuModel;
use crate::units::{Bytes, KIB, MIB};

/// Streamed chunks in flight: one being read, one copied and one computed.
pub const STREAM_LANES: usize = 3;
/// Those, and two lanes for resident rows, which need room only for their outputs.
pub const OUTPUT_LANES: usize = STREAM_LANES + 2;

/// A chunk's part for each multiprocessor: enough to hide a launch, and for wide rows enough to give it work.
const CHUNK_BYTES_AN_SM: u64 = 256 * KIB;
const CHUNK_ROWS_AN_SM: u64 = 512;
const LARGEST_CHUNK_BYTES: u64 = 256 * MIB;

/// The driver rounds large allocations up to whole pages, and the cap must hold for those.
pub fn usable(memory: Bytes) -> u64 {
    memory.0 - (memory.0 / 64).min(32 * MIB)
}

pub fn memory_for(buffers: u64) -> Bytes {
    Bytes(buffers.saturating_mul(64).div_ceil(63).next_multiple_of(1024))
}

pub fn too_small(memory: Bytes, needed: Bytes) -> Error {
    let needed = needed.exact();
    Error::input(format!("{memory} of memory is too small for one chunk: this job needs at least memory={needed}"))
}

/// A card's partitions ask for as many bytes each, so that they get equal turns on its link.
pub fn wanted_rows(row_bytes: u64, enough_rows: Option<u64>, gpu: &GpuModel) -> u64 {
    let by_bytes = CHUNK_BYTES_AN_SM / row_bytes * u64::from(gpu.figures().multiprocessors);
    let by_work = enough_rows.unwrap_or(u64::MAX).min(CHUNK_ROWS_AN_SM * u64::from(gpu.sms()));
    by_bytes.max(by_work).min(LARGEST_CHUNK_BYTES / row_bytes)
}
