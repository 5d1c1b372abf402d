//! How many of a CPU's threads the host's memory has room for.

use crate::units::Bytes;
use crate::workload::Forecast;

/// Half of the memory keeps decoded rows and sorted runs, and the allocator needs some slack.
const ALLOWED_BYTES_A_BUFFER_BYTE: u64 = 4;

/// At least one. Shorter batches would not do instead, since a sort pays the square of their number.
pub fn working_threads(forecast: &Forecast, threads: usize, host_allowance: Option<Bytes>) -> usize {
    let room = host_allowance.map_or(u64::MAX, |allowance| allowance.0 / ALLOWED_BYTES_A_BUFFER_BYTE);
    let fits =
        |threads: &usize| forecast.passes.iter().all(|pass| pass.work.cpu_bytes(pass.rows, *threads as u64).0 <= room);
    (1..=threads).rev().find(fits).unwrap_or(1)
}
