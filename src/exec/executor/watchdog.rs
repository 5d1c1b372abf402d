//! Keeps launches short on a card that drives a display, whose driver kills any that takes a few seconds.

use crate::backend::Member;
use crate::plan::Sweeping;
use crate::workload::MOST_ROWS_A_LAUNCH;

/// Windows allows 2 s. Launches on several lanes slow each other, and an estimate may be too low.
const LAUNCH_SECONDS: f64 = 0.2;

/// The rows that `member`, which is device number `device`, may take in one launch of this pass.
pub fn most_rows(member: &Member, device: usize, pass: &Sweeping) -> u64 {
    if !member.hardware.card.as_ref().is_some_and(|card| card.has_watchdog) {
        return MOST_ROWS_A_LAUNCH;
    }
    let (compute, slab) = (pass.costs.devices[device].compute, pass.slabs().rows_each);
    let rows = (LAUNCH_SECONDS / compute.resident.max(compute.streamed)) as u64;
    (rows.min(MOST_ROWS_A_LAUNCH) / slab).max(1) * slab
}
