//! How large a chunk should be, and the memory that those in flight need.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::units::{Bytes, KIB, MIB};
use crate::workload::{CardPass, Chunk, ChunkRows, Pass, PassBuffer, Target};

/// Streamed chunks in flight: one being read, one copied and one computed.
pub const STREAM_LANES: usize = 3;
/// Those, and two lanes for resident rows, which need room only for their outputs.
pub const OUTPUT_LANES: usize = STREAM_LANES + 2;

/// A chunk's part for each multiprocessor: enough to hide a launch, and for wide rows enough to give it work.
const CHUNK_BYTES_AN_SM: u64 = 256 * KIB;
const CHUNK_ROWS_AN_SM: u64 = 512;
const LARGEST_CHUNK_BYTES: u64 = 256 * MIB;
/// Counts within a chunk fit 30 bits.
const MOST_ROWS: u64 = 1 << 29;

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
pub fn wanted_rows(CardPass { target: Target { gpu, .. }, outline, declared, .. }: &CardPass) -> u64 {
    let outputs = if outline.keeps_rows() { 0.0 } else { outline.output_bytes };
    let row_bytes = outline.held_input_bytes().max(outputs).ceil() as u64;
    let usual = |enough: u64| {
        let by_bytes = CHUNK_BYTES_AN_SM / row_bytes * u64::from(gpu.figures().multiprocessors);
        by_bytes.max(enough.min(CHUNK_ROWS_AN_SM * u64::from(gpu.sms()))).min(LARGEST_CHUNK_BYTES / row_bytes)
    };
    let wanted = match declared.chunk_rows {
        ChunkRows::Usual => usual(u64::MAX),
        ChunkRows::Enough(rows) => usual(rows),
        ChunkRows::Exactly(rows) => rows,
    };
    wanted.clamp(1, MOST_ROWS.min(outline.most_rows))
}

/// What one lane needs for this chunk.
pub fn own_bytes(chunk: &Chunk) -> u64 {
    chunk.total_bytes(|buffer| !buffer.is_common())
}

/// The bytes that each lane has beside the common buffers.
pub fn lane_room(chunk: &Chunk, memory: Bytes) -> u64 {
    usable(memory).saturating_sub(chunk.total_bytes(PassBuffer::is_common)) / STREAM_LANES as u64
}

/// The longest chunk at the start of `rows` that suits the card.
pub fn first_chunk(pass: &CardPass, rows: Range<u64>, growth: u64) -> Result<Chunk> {
    let (granule, memory) = (pass.outline.granule, pass.target.memory);
    let mut count = wanted_rows(pass).next_multiple_of(granule);
    loop {
        let chunk = pass.chunk(rows.start..rows.end.min(rows.start + count), growth)?;
        let crowding = own_bytes(&chunk) as f64 / lane_room(&chunk, memory) as f64;
        let excess = chunk.grid_excess().max(crowding);
        if excess <= 1.0 || (chunk.len() <= granule && crowding <= 1.0) {
            return Ok(chunk);
        }
        if chunk.len() <= granule {
            return Err(too_small(memory, least_memory(pass.pass, pass.target, chunk.rows, growth)?));
        }
        count = ((chunk.len() as f64 / excess.max(1.03)) as u64 / granule).max(1) * granule;
    }
}

/// A chunk of so many rows that is like most, which have a halo on both sides.
pub fn inner_chunk(pass: &CardPass, rows: u64) -> Result<Chunk> {
    let start = pass.outline.halo[0].next_multiple_of(pass.outline.granule);
    pass.chunk(if start + rows > pass.outline.shape.rows { 0..rows } else { start..start + rows }, 1)
}

/// A chunk that stands for those that a card claims, of so many rows in all.
pub fn typical_chunk(pass: &CardPass, rows: u64) -> Result<Chunk> {
    // It has a halo more than the first, so it may have room for fewer rows.
    let inner = inner_chunk(pass, first_chunk(pass, 0..rows, 1)?.len())?;
    if inner.grid_excess() <= 1.0 { Ok(inner) } else { first_chunk(pass, inner.rows, 1) }
}

/// What these rows need, or the target's memory if that is more. A chunk may ask for more once it is offered more.
pub fn least_memory(pass: &dyn Pass, mut target: Target, rows: Range<u64>, growth: u64) -> Result<Bytes> {
    loop {
        let chunk = CardPass::new(pass, target)?.chunk(rows.clone(), growth)?;
        let lanes = own_bytes(&chunk).saturating_mul(STREAM_LANES as u64);
        match memory_for(lanes.saturating_add(chunk.total_bytes(PassBuffer::is_common))) {
            needed if needed <= target.memory => return Ok(target.memory),
            needed => target.memory = needed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;
    use crate::launch::Scalar;
    use crate::model::GpuModel;
    use crate::units::GIB;
    use crate::workload::{Input, Request, job};

    #[test]
    fn wide_rows_with_many_threads_go_in_chunks_of_the_usual_bytes_unless_their_halo_is_large() {
        let gpu = GpuModel::built_in("h100").unwrap();
        let image = Input::described(Shape { rows: 1 << 16, dims: 1 << 14, element: Scalar::F32 });
        for (radius, rows) in [(1, 4 * 132), (32, 2048), (500, 4096)] {
            let smooth = Request::Job(job::Options::new("smooth", &[format!("radius={radius}")]).unwrap());
            let forecast = smooth.forecast(&image).unwrap();
            let pass = CardPass::new(&*forecast.passes[0].work, Target { gpu: &gpu, memory: Bytes(64 * GIB) }).unwrap();
            let chunk = typical_chunk(&pass, 1 << 16).unwrap();
            assert_eq!((chunk.len(), chunk.bytes(&chunk.buffers[0]) >> 16), (rows, rows + 2 * radius));
        }
    }

    #[test]
    fn a_typical_chunk_fits_the_grid_with_both_of_its_halos() {
        let gpu = GpuModel::built_in("h100").unwrap();
        let column = Input::described(Shape { rows: 30_000_000, dims: 1, element: Scalar::F32 });
        let forecast = Request::Job(job::Options::new("smooth", &[]).unwrap()).forecast(&column).unwrap();
        let pass = CardPass::new(&*forecast.passes[0].work, Target { gpu: &gpu, memory: Bytes(64 * GIB) }).unwrap();
        let chunk = typical_chunk(&pass, 30_000_000).unwrap();
        assert!(chunk.rows.start > 0 && (0.9..=1.0).contains(&chunk.grid_excess()), "{:?}", chunk.rows);
    }
}
