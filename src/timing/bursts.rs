//! DRAM moves whole bursts, so sparse data costs more than its bytes.

use rustc_hash::FxHashMap;

use super::lower::{Action, MachineCode};
use super::trace::{BlockTrace, PAIR_BYTES, SECTOR_BYTES, buffer_of};
use crate::model::Figures;

/// The lines that one access to DRAM covers.
pub const BURST_LINES: u64 = 2;

/// For each buffer, the cost of reading and of writing a pair of sectors when these blocks run together.
pub fn pair_costs(blocks: &[&BlockTrace], code: &MachineCode, figures: &Figures) -> FxHashMap<u64, (f64, f64)> {
    // For each burst: its sectors touched, the bytes stored, and the blocks that touch it.
    let mut bursts: FxHashMap<u64, (u8, f64, u32)> = FxHashMap::default();
    for (place, block) in blocks.iter().enumerate() {
        block.each_line(code, |line, op, _| {
            let (sectors, stored, sharers) = bursts.entry(line.number / BURST_LINES).or_default();
            *sectors |= line.sectors << (4 * (line.number % BURST_LINES));
            *stored += if op.action == Action::Store { f64::from(line.bytes) } else { 0.0 };
            *sharers |= 1 << place;
        });
    }
    let least = figures.dram_access_cost.0 as f64;
    let mut totals: FxHashMap<u64, [f64; 3]> = FxHashMap::default();
    for (burst, (sectors, stored, sharers)) in bursts {
        let pairs = f64::from(((sectors | sectors >> 1) & 0x55).count_ones());
        let bytes = f64::from(sectors.count_ones()) * SECTOR_BYTES as f64;
        let read = (pairs * PAIR_BYTES).max(least);
        // A sector that is written in part must be read first, unless other blocks write the rest.
        let fill = if stored > 0.0 && stored < bytes && sharers.count_ones() == 1 { read } else { 0.0 };
        let total = totals.entry(buffer_of(burst * BURST_LINES)).or_default();
        *total = [total[0] + pairs, total[1] + read, total[2] + bytes.max(least) + fill];
    }
    totals.into_iter().map(|(buffer, [pairs, read, write])| (buffer, (read / pairs, write / pairs))).collect()
}
