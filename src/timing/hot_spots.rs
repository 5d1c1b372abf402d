//! Atomics that land in the same slice of L2 are serialised, whichever multiprocessor they come from.

use rustc_hash::FxHashMap;

use super::lower::MachineCode;
use super::trace::{BlockTrace, buffer_of};
use crate::model::Figures;
use crate::ptx::Program;

/// The consecutive lines that belong to one slice.
const SLICE_LINES: u64 = 4;

/// For each buffer, the busy cycles of its busiest slice divided by all passes of its atomics. If only a few sampled
/// blocks use a slice, we assume that no other block does.
pub fn hottest_slices(
    surveyed: &[BlockTrace],
    grid: f64,
    program: &Program,
    code: &MachineCode,
    figures: &Figures,
) -> FxHashMap<u64, f64> {
    // For each slice: its cycles, the blocks that use it, and the last of those.
    let mut slices: FxHashMap<u64, (f64, usize, usize)> = FxHashMap::default();
    let mut passes: FxHashMap<u64, f64> = FxHashMap::default();
    let mut chains: FxHashMap<(u64, u8), f64> = FxHashMap::default();
    for (place, block) in surveyed.iter().enumerate() {
        block.each_line(code, |line, op, weight| {
            if line.passes == 0 {
                return;
            }
            *passes.entry(buffer_of(line.number)).or_default() += f64::from(line.passes) * weight;
            let (cycles, blocks, last) = slices.entry(line.number / SLICE_LINES).or_insert((0.0, 0, usize::MAX));
            *cycles += f64::from(line.passes) * weight * figures.atomic_interval.0;
            *blocks += usize::from(std::mem::replace(last, place) != place);
            if program.instructions[op.pc as usize].ty().is_float() && line.sectors.count_ones() == 1 {
                *chains.entry((line.number, line.sectors)).or_default() +=
                    f64::from(line.passes) * weight * figures.float_atomic_interval.0;
            }
        });
    }
    for ((line, _), chain) in chains {
        slices.entry(line / SLICE_LINES).and_modify(|(cycles, ..)| *cycles = cycles.max(chain));
    }
    let (surveyed, mut hottest) = (surveyed.len(), FxHashMap::default());
    for (slice, (cycles, blocks, _)) in slices {
        let scale = if 2 * blocks > surveyed { 1.0 } else { surveyed as f64 / blocks as f64 / grid };
        let most: &mut f64 = hottest.entry(buffer_of(slice * SLICE_LINES)).or_default();
        *most = most.max(cycles * scale / passes[&buffer_of(slice * SLICE_LINES)]);
    }
    hottest
}
