//! How many of a CPU's threads the host's memory has room for.

use crate::units::Bytes;
use crate::workload::{ExpectedPass, Forecast, Work};

/// Half of the memory keeps decoded rows and sorted runs, and the allocator needs some slack.
const PART_FOR_BUFFERS: f64 = 0.25;

/// At least one. Shorter batches would not do instead, since a sort pays the square of their number.
pub fn working_threads(forecast: &Forecast, threads: usize, host_allowance: Option<Bytes>) -> usize {
    let room = host_allowance.map_or(f64::INFINITY, |allowance| allowance.0 as f64 * PART_FOR_BUFFERS);
    let fits = |threads: &usize| forecast.passes.iter().all(|pass| buffer_bytes(pass, *threads as u64) <= room);
    (1..=threads).rev().find(fits).unwrap_or(1)
}

fn buffer_bytes(pass: &ExpectedPass, threads: u64) -> f64 {
    let rows = match &pass.work {
        Work::Rows(_) => pass.shape().block_rows(),
        Work::Batches(stage) => stage.cpu_rows(pass.rows, threads),
    };
    let traffic = pass.work.traffic();
    threads as f64 * (rows as f64 * (traffic.input + traffic.output) + pass.work.results().sum_bytes() as f64)
}
