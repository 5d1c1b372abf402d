//! The one change that is most likely to help, given what limits the kernel.

use super::analysis::{Analysis, Simulation};
use super::lower::{Action, MachineCode};
use super::trace::LINE_BYTES;
use super::{Estimate, OccupancyLimit, Resource};
use crate::ptx::{Opcode, Program};
use crate::units::Bytes;

/// An access pattern is worth fixing if it takes this many times the lines or the passes that its bytes need.
const WASTEFUL: f64 = 2.5;

impl Analysis<'_> {
    pub(super) fn advice(&self, estimate: &Estimate, simulation: &Simulation) -> String {
        use Resource::*;
        let (grid, sms) = (self.subject.launch.grid.count(), u64::from(self.model.sms()));
        let pattern = AccessPattern::of(simulation, self.code, self.subject.executable.program());
        let scattered = || {
            format!(
                "A warp's global access touches {:.1} lines on average: let neighbouring lanes use neighbouring addresses, \
                 or stage the data in shared memory.",
                pattern.lines.mean()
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
            Dram | L2 | Atomics => self.shared_resource_advice(estimate, pattern.lines.is_wasteful(), scattered),
            _ if 4 * grid <= 3 * sms => {
                format!("{grid} blocks leave some of the {sms} multiprocessors idle: split the work into more blocks.")
            }
            L1 | Crossbar if pattern.lines.is_wasteful() => scattered(),
            L1 | Crossbar => {
                "Loads and stores are the limit: keep values that are used again in registers, and use wider accesses."
                    .into()
            }
            SharedMemory if pattern.passes.is_wasteful() => format!(
                "A shared-memory access takes {:.1} passes on average: pad or swizzle the array so that lanes use different banks.",
                pattern.passes.mean()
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

/// Of the accesses whose addresses the lanes choose. Those of a bulk copy are as good as can be.
#[derive(Default)]
struct AccessPattern {
    lines: Usage,
    passes: Usage,
}

#[derive(Default)]
struct Usage {
    requests: f64,
    taken: f64,
    needed: f64,
}

impl Usage {
    fn add(&mut self, requests: f64, taken: u16, bytes: f64, weight: f64) {
        if taken > 0 {
            self.requests += weight * requests;
            self.taken += weight * f64::from(taken);
            self.needed += weight * requests.max(bytes / LINE_BYTES as f64);
        }
    }

    fn mean(&self) -> f64 {
        self.taken / self.requests
    }

    fn is_wasteful(&self) -> bool {
        self.taken > WASTEFUL * self.needed
    }
}

impl AccessPattern {
    fn of(simulation: &Simulation, code: &MachineCode, program: &Program) -> Self {
        let mut pattern = Self::default();
        for warp in simulation.blocks.iter().flat_map(|(block, _)| &block.warps) {
            for (region, weight, touches) in warp.each_visit(code) {
                for (touch, &op) in touches.iter().zip(&region.op_of_slot) {
                    let op = &region.ops[op as usize];
                    let instruction = &program.instructions[op.pc as usize];
                    if !instruction.has("bulk")
                        && matches!(op.action, Action::Load | Action::Store | Action::Atomic | Action::Copy)
                    {
                        let global = warp.lines_of(touch).iter().map(|line| f64::from(line.bytes)).sum();
                        let shared = match instruction.opcode {
                            Opcode::Cp => global,
                            Opcode::Ldmatrix | Opcode::Stmatrix => {
                                let registers = instruction
                                    .outputs
                                    .iter()
                                    .chain(&instruction.inputs)
                                    .map(|each| each.elements().len());
                                (LINE_BYTES as usize * registers.max().unwrap_or(1)) as f64
                            }
                            _ => f64::from(4 * instruction.vector * instruction.ty().bits()),
                        };
                        pattern.lines.add(touch.requests.into(), touch.lines, global, weight);
                        pattern.passes.add(touch.requests.into(), touch.shared_wavefronts, shared, weight);
                    }
                }
            }
        }
        pattern
    }
}
