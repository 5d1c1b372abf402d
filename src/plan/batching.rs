//! How many rows a card takes in one batch.

use std::ops::Range;

use super::chunks::{STREAM_LANES, memory_for, too_small, usable, wanted_rows};
use crate::error::Result;
use crate::units::Bytes;
use crate::workload::{Allowance, Batch, Batches};

/// Counts within a batch fit 30 bits.
const MOST_ROWS: u64 = 1 << 29;

/// The bytes that each lane has beside the common parts.
pub fn lane_room(batch: &Batch, allowance: Allowance) -> u64 {
    usable(allowance.memory).saturating_sub(batch.common_bytes()) / STREAM_LANES as u64
}

/// The longest batch at the start of `rows` that suits the card, and where it ends.
pub fn first_batch(stage: &dyn Batches, allowance: Allowance, rows: Range<u64>) -> Result<(Batch, u64)> {
    let (granule, traffic) = (stage.granule(), stage.traffic());
    let (row_bytes, enough) = (traffic.input.max(traffic.output).ceil() as u64, stage.enough_rows(allowance)?);
    let usual = || wanted_rows(row_bytes, enough, allowance.gpu);
    let mut count = stage.wanted_rows().unwrap_or_else(usual).clamp(1, MOST_ROWS).next_multiple_of(granule);
    loop {
        count = count.min(rows.end - rows.start);
        let batch = stage.batch(allowance, rows.start..rows.start + count)?;
        let crowding = batch.own_bytes() as f64 / lane_room(&batch, allowance) as f64;
        let excess = batch.launches.iter().map(|launch| launch.grid_excess()).fold(crowding, f64::max);
        if excess <= 1.0 || (count <= granule && crowding <= 1.0) {
            return Ok((batch, rows.start + count));
        }
        if count <= granule {
            return Err(too_small(allowance.memory, least_memory(stage, allowance, rows.start..rows.start + count)?));
        }
        count = ((count as f64 / excess.max(1.03)) as u64 / granule).max(1) * granule;
    }
}

/// A batch that stands for those of a card with so many rows, and how many it has of its own.
pub fn typical_batch(stage: &dyn Batches, allowance: Allowance, rows: u64) -> Result<(Batch, u64)> {
    let (all, (first, length)) = (stage.shape().rows, first_batch(stage, allowance, 0..rows)?);
    match stage.halo_before().next_multiple_of(stage.granule()) {
        start if start == 0 || start + length > all => Ok((first, length)),
        start => first_batch(stage, allowance, start..all.min(start + rows)).map(|(batch, end)| (batch, end - start)),
    }
}

/// What these rows need, or the allowance if that is more. A batch may ask for more once it is offered more.
pub fn least_memory(stage: &dyn Batches, mut allowance: Allowance, rows: Range<u64>) -> Result<Bytes> {
    loop {
        let batch = stage.batch(allowance, rows.clone())?;
        match memory_for(batch.own_bytes().saturating_mul(STREAM_LANES as u64).saturating_add(batch.common_bytes())) {
            needed if needed <= allowance.memory => return Ok(allowance.memory),
            needed => allowance.memory = needed,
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
    fn wide_rows_with_many_threads_go_in_batches_of_the_usual_bytes_unless_their_halo_is_large() {
        let gpu = GpuModel::built_in("h100").unwrap();
        let image = Input::Shape(Shape { rows: 1 << 16, dims: 1 << 14, element: Scalar::F32 });
        for (radius, rows) in [(1, 4 * 132), (32, 2048), (500, 4096)] {
            let smooth = Request::Job(job::Options::new("smooth", &[format!("radius={radius}")]).unwrap());
            let forecast = smooth.forecast(&image).unwrap();
            let allowance = Allowance { gpu: &gpu, memory: Bytes(64 * GIB), growth: 1 };
            let (batch, own) = typical_batch(forecast.passes[0].work.batches().unwrap(), allowance, 1 << 16).unwrap();
            assert_eq!((own, batch.parts[0].bytes >> 16), (rows, rows + 2 * radius));
        }
    }
}
