//! The one change that is most likely to help, given what limits the kernel.

use super::analysis::{Analysis, Simulation};
use super::trace::Touch;
use super::{Estimate, OccupancyLimit, Resource};
use crate::units::Bytes;

/// An access pattern is worth fixing if a request takes more than this many passes or sectors.
const WASTEFUL: f64 = 2.0;

impl Analysis<'_> {
    pub(super) fn advice(&self, estimate: &Estimate, simulation: &Simulation) -> String {
        use Resource::*;
        let (grid, sms) = (self.subject.launch.grid.count(), u64::from(self.model.sms()));
        let pattern = AccessPattern::of(simulation);
        let scattered = || {
            format!(
                "A warp's global access touches {:.1} lines on average: let neighbouring lanes use neighbouring addresses, \
                 or stage the data in shared memory.",
                pattern.lines_per_request
            )
        };
        match estimate.bottleneck {
            LaunchOverhead => {
                "The launch takes longer than the kernel: give each launch more work, or fuse it with its neighbours."
                    .into()
            }
            BlockLaunch => {
                "Blocks end faster than the card can start them: use larger blocks, or more work for each thread."
                    .into()
            }
            Dram | L2 | Atomics => {
                self.shared_resource_advice(estimate, pattern.lines_per_request > 2.0 * WASTEFUL, scattered)
            }
            _ if 4 * grid <= 3 * sms => {
                format!("{grid} blocks leave some of the {sms} multiprocessors idle: split the work into more blocks.")
            }
            L1 | Crossbar if pattern.lines_per_request > 2.0 * WASTEFUL => scattered(),
            L1 | Crossbar => {
                "Loads and stores are the limit: keep values that are used again in registers, and use wider accesses."
                    .into()
            }
            SharedMemory if pattern.passes_per_request > 1.25 * WASTEFUL => format!(
                "A shared-memory access takes {:.1} passes on average: pad or swizzle the array so that lanes use different banks.",
                pattern.passes_per_request
            ),
            SharedMemory => {
                "Shared memory is the limit: let each thread compute more results from each value that it loads.".into()
            }
            MemoryLatency | InstructionLatency => self.latency_advice(estimate),
            Issue => "The schedulers are full: only fewer instructions help. --lines shows where they are.".into(),
            Fp32 => {
                "The multiply-add pipe is near its peak: only less arithmetic, half precision or tensor cores help."
                    .into()
            }
            Integer => {
                "Integer work is the limit: hoist index arithmetic out of loops, and prefer 32-bit indices.".into()
            }
            Fp64 => "Double precision is the limit: use single precision where it is enough.".into(),
            SpecialFunction => {
                "Special functions and conversions are the limit: compute fewer, or hoist them out of loops.".into()
            }
            Tensor => "The tensor cores are near their peak: only narrower types or fewer products help.".into(),
        }
    }

    fn shared_resource_advice(
        &self,
        estimate: &Estimate,
        is_scattered: bool,
        scattered: impl Fn() -> String,
    ) -> String {
        match estimate.bottleneck {
            Resource::Atomics => {
                "Atomics queue for the same few addresses: add up within each warp or block first.".into()
            }
            _ if is_scattered => scattered(),
            Resource::L2 => {
                "L2 is near its peak: reuse data within a block, through shared memory or larger tiles.".into()
            }
            _ => format!(
                "DRAM is near its peak, moving {}: only fewer bytes help, by narrower types or by fusing kernels.",
                Bytes(estimate.counts.dram_bytes)
            ),
        }
    }

    fn latency_advice(&self, estimate: &Estimate) -> String {
        let occupancy = estimate.occupancy;
        let remedy = match occupancy.limit {
            _ if occupancy.waves < 0.75 => "launch more blocks, since the grid does not fill the card",
            _ if self.survey.is_unequal() && occupancy.waves < 8.0 => "spread the heavy blocks' work over more blocks",
            OccupancyLimit::Registers if occupancy.percent < 75.0 => {
                "use fewer registers, so that more warps are resident"
            }
            OccupancyLimit::SharedMemory if occupancy.percent < 75.0 => {
                "use less shared memory, so that more blocks are resident"
            }
            OccupancyLimit::Blocks if occupancy.percent < 75.0 => "use larger blocks, so that more warps are resident",
            _ if estimate.bottleneck == Resource::MemoryLatency => {
                "give each thread several independent or wider loads"
            }
            _ => "give each thread independent work, and use fewer barriers",
        };
        let cause = if estimate.bottleneck == Resource::MemoryLatency { "memory" } else { "earlier results" };
        format!("Warps mostly wait for {cause}: {remedy}.")
    }
}

struct AccessPattern {
    lines_per_request: f64,
    passes_per_request: f64,
}

impl AccessPattern {
    fn of(simulation: &Simulation) -> Self {
        let touches = || simulation.blocks.iter().flat_map(|(block, _)| &block.warps).flat_map(|warp| &warp.touches);
        let mean = |of: fn(&Touch) -> u16| {
            let (sum, requests) = touches().filter(|touch| of(touch) > 0).fold((0.0, 0.0), |(sum, requests), touch| {
                (sum + f64::from(of(touch)), requests + f64::from(touch.requests))
            });
            sum / f64::max(requests, 1.0)
        };
        Self { lines_per_request: mean(|touch| touch.lines), passes_per_request: mean(|touch| touch.shared_wavefronts) }
    }
}
