//! Every number that describes a card. Cycles are those of a multiprocessor, and rates are for one multiprocessor.

use serde::{Deserialize, Serialize};

use super::architecture::Architecture;
use super::quantity::{ComputeCapability, Hertz, IfPresent, PerCycle, Quantity, Ratio};
use crate::error::{Error, Result};
use crate::units::{Bytes, BytesPerSecond, Cycles, Seconds};

macro_rules! figures {
    ($($(#[$doc:meta])* $name:ident: $kind:ty,)*) => {
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Figures {
            $($(#[$doc])* pub $name: $kind,)*
        }

        impl Figures {
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];

            pub fn set(&mut self, name: &str, text: &str) -> Result<()> {
                match name {
                    $(stringify!($name) => self.$name = Quantity::parse(text).map_err(|error| error.at(name))?,)*
                    _ => return Err(Error::input(format!("`{name}` is not a figure of a model; see docs/models.md"))),
                }
                Ok(())
            }

            /// Each figure's name and value, as a model file spells them.
            pub fn spelled(&self) -> Vec<(&'static str, String)> {
                vec![$((stringify!($name), self.$name.spell())),*]
            }
        }
    };
}

figures! {
    compute_capability: ComputeCapability,
    multiprocessors: u32,
    clock: Hertz,
    /// The clock while tensor cores work.
    tensor_clock: Hertz,
    memory: Bytes,
    l2_size: Bytes,
    /// The storage that L1 and shared memory divide between them.
    l1_and_shared_size: Bytes,
    shared_per_multiprocessor: Bytes,
    /// The most that a block can opt in to.
    shared_per_block: Bytes,
    shared_reserved_per_block: Bytes,
    threads_per_multiprocessor: u32,
    blocks_per_multiprocessor: u32,
    registers_per_multiprocessor: u32,
    host_to_device: BytesPerSecond,
    device_to_host: BytesPerSecond,
    /// The time of an empty kernel, between two CUDA events.
    launch_overhead: Seconds,
    /// Between two blocks' starts, on the whole card.
    block_interval: Cycles,
    block_interval_per_multiprocessor: Cycles,
    /// From a block's end to the start of the one that takes its place.
    block_turnaround: Cycles,
    /// Between the starts of a block's warps.
    warp_interval: Cycles,

    fp32_rate: PerCycle,
    fp32_latency: Cycles,
    /// Operations on pairs of halves.
    fp16_rate: PerCycle,
    fp16_latency: Cycles,
    fp64_rate: PerCycle,
    fp64_latency: Cycles,
    /// Logic, shifts, comparisons and selections.
    integer_rate: PerCycle,
    integer_latency: Cycles,
    multiply_rate: PerCycle,
    /// Integer products of 64 bits, or their upper half.
    wide_multiply_rate: PerCycle,
    wide_multiply_latency: Cycles,
    special_rate: PerCycle,
    special_latency: Cycles,
    /// Words read from the register file.
    operand_rate: PerCycle,
    /// The extra latency when a result is used by a different pipe.
    forwarding_latency: Cycles,
    /// From a comparison to an instruction that it guards.
    guard_latency: Cycles,
    /// From a taken branch to the instruction at its target.
    branch_latency: Cycles,
    barrier_latency: Cycles,
    /// Between two warps' arrivals at barriers.
    barrier_interval: Cycles,
    fence_latency: Cycles,
    shuffle_latency: Cycles,

    /// Multiply-adds, by `mma` and `wmma`.
    tensor_f16_rate: IfPresent,
    tensor_tf32_rate: IfPresent,
    tensor_int8_rate: IfPresent,
    tensor_fp64_rate: IfPresent,
    /// Multiply-adds of halves, by `wgmma`.
    tensor_warpgroup_rate: IfPresent,
    /// What a matrix instruction takes beyond its time in the pipe.
    tensor_latency: Cycles,

    constant_latency: Cycles,
    /// For each different address in a warp.
    constant_interval: Cycles,
    /// What each further address adds to the latency.
    constant_replay_latency: Cycles,
    shared_latency: Cycles,
    /// Between two passes over the 32 banks of L1 and shared memory.
    wavefront_interval: Cycles,
    /// What each further pass adds to the latency.
    wavefront_latency: Cycles,
    /// One round of the compare-and-swap loop that replaces an atomic which shared memory lacks.
    shared_swap_latency: Cycles,
    l1_latency: Cycles,
    /// The lines that L1 looks up in a cycle.
    l1_tag_rate: PerCycle,

    /// Between two requests that a multiprocessor sends to L2. A request is for one line.
    link_request_interval: Cycles,
    /// For each sector that comes from L2.
    link_read_interval: Cycles,
    /// For each sector that goes to L2.
    link_write_interval: Cycles,
    /// The memory whose addresses a multiprocessor translates at full speed.
    tlb_reach: Bytes,
    tlb_miss_interval: Cycles,

    l2_latency: Cycles,
    /// The share of `l2_size` that data read by every multiprocessor can fill.
    l2_usable: Ratio,
    l2_bandwidth: BytesPerSecond,
    /// The least cost of a read request. This and the next three are in units of one sector of a streaming read.
    l2_request_cost: Ratio,
    l2_write_cost: Ratio,
    /// An atomic on one word, and on every word of a line.
    l2_atomic_cost: Ratio,
    l2_atomic_line_cost: Ratio,
    /// Between two atomics on sectors that one slice of L2 holds.
    atomic_interval: Cycles,
    /// Between two floating-point atomics on one word.
    float_atomic_interval: Cycles,

    /// The mean latency when DRAM is idle.
    dram_latency: Cycles,
    /// The mean of the part that differs from one access to the next.
    dram_latency_spread: Cycles,
    /// The mean wait when reads keep DRAM half busy.
    dram_read_queueing: Cycles,
    /// The same, when half of the traffic is writes.
    dram_copy_queueing: Cycles,
    /// The theoretical peak, at the pins.
    dram_bandwidth: BytesPerSecond,
    /// The share of `dram_bandwidth` that streaming reads reach.
    dram_read_efficiency: Ratio,
    dram_copy_efficiency: Ratio,
    /// The streamed bytes that take as long as one access at a random place.
    dram_access_cost: Bytes,
}

impl Figures {
    pub fn architecture(&self) -> &'static Architecture {
        Architecture::of(self.compute_capability)
    }

    /// The bandwidth of L1 and shared memory, summed over the whole card.
    pub fn on_chip_bandwidth(&self) -> BytesPerSecond {
        BytesPerSecond(128.0 / self.wavefront_interval.0 * self.clock.0 * f64::from(self.multiprocessors))
    }

    pub fn dram_read_bandwidth(&self) -> BytesPerSecond {
        self.dram_bandwidth * self.dram_read_efficiency.0
    }

    /// Refuses figures that are each plausible but contradict one another.
    pub fn check(&self) -> Result<()> {
        let rules = [
            (self.memory.0 > 0, "memory must be above zero"),
            (self.l2_size.0 >= 1 << 16, "l2_size must be at least 64KiB"),
            (self.threads_per_multiprocessor >= 32, "threads_per_multiprocessor must be at least one warp of 32"),
            (self.threads_per_multiprocessor <= 8192, "threads_per_multiprocessor must be at most 8192"),
            (self.blocks_per_multiprocessor <= 256, "blocks_per_multiprocessor must be at most 256"),
            (self.multiprocessors <= 4096, "multiprocessors must be at most 4096"),
            (self.l2_usable.0 <= 1.0, "l2_usable must be at most 1"),
            (self.dram_latency_spread <= self.dram_latency, "dram_latency_spread must be at most dram_latency"),
            (self.shared_per_block.0 > 0, "shared_per_block must be above zero"),
            (
                self.shared_per_block.0 + self.shared_reserved_per_block.0 <= self.shared_per_multiprocessor.0,
                "shared_per_block and shared_reserved_per_block must fit in shared_per_multiprocessor",
            ),
            (
                self.shared_per_multiprocessor < self.l1_and_shared_size,
                "shared_per_multiprocessor must be less than l1_and_shared_size",
            ),
            (self.l1_and_shared_size.0 <= 1 << 26, "l1_and_shared_size must be at most 64MiB"),
        ];
        rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(Error::input(rule)))
    }
}
