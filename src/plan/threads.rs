//! How many of a CPU's threads the host's memory has room for.

use crate::units::Bytes;
use crate::workload::{ExpectedPass, Forecast};

/// Half of the memory keeps decoded rows and sorted runs, and the allocator needs some slack.
const ALLOWED_BYTES_A_BUFFER_BYTE: u64 = 4;

/// At least one. Shorter chunks would not do instead, since a sort pays the square of their number.
pub fn working_threads(forecast: &Forecast, threads: usize, host_allowance: Option<Bytes>) -> usize {
    let room = host_allowance.map_or(u64::MAX, |allowance| allowance.0 / ALLOWED_BYTES_A_BUFFER_BYTE);
    let bytes =
        |pass: &ExpectedPass, threads| pass.outline().cpu_bytes(pass.work.cpu_rows(pass.rows, threads), threads);
    let fits = |threads: &usize| forecast.passes.iter().all(|pass| bytes(pass, *threads as u64).0 <= room);
    (1..=threads).rev().find(fits).unwrap_or(1)
}
