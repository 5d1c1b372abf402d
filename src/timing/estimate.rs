//! The options and the result of an estimate. The serialised fields are its JSON form.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::launch::{Arg, Dim3, Launch};
use crate::sass::Assembly;
use crate::units::{Bytes, Seconds};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    /// The kernel's machine code. If absent, the PTX is lowered.
    pub assembly: Option<Arc<Assembly>>,
    /// The registers of a thread. If absent, they are estimated from liveness.
    pub registers: Option<Registers>,
    pub cache: CacheState,
    /// By buffer: the share of its data that earlier launches have left in L2. It takes the place of `cache`.
    pub resident: Vec<f64>,
    /// Whether other kernels have run since this one, so that its instructions must come from L2.
    pub is_code_cold: bool,
    /// The percentage of the on-chip storage that is shared memory and not L1. By default, the driver's choice.
    pub carveout: Option<u32>,
    /// The blocks of a cluster. If absent, it is what the kernel requires.
    pub cluster: Option<Dim3>,
    /// Whether all blocks are resident at once, so that they can meet at a barrier.
    pub cooperative: bool,
    /// Fill [`Estimate::lines`].
    pub lines: bool,
    /// Treat an instruction that the interpreter or the model does not know as one plain instruction, and report that.
    pub accept_guesses: bool,
    /// Device variables to fill: with a value's bytes, or with a buffer's contents.
    pub symbols: Vec<(String, Arg)>,
    pub rare_paths: Option<RarePaths>,
    pub extrapolation: Option<Extrapolation>,
    /// The real launch does this many times the work of the one that is traced.
    pub repeats: Option<f64>,
}

/// Rare, expensive branches in a loop, which are priced separately. The few traced trips would miss or overcount them.
#[derive(Debug, Clone, PartialEq)]
pub struct RarePaths {
    /// The whole launch, with arguments that keep every trip off the rare paths.
    pub avoiding: Launch,
    /// The same launch, cut down to a single trip.
    pub plain_trip: Launch,
    /// For each rare path: a launch of a single trip that takes it, and how often the real launch takes it.
    pub paths: Vec<(Launch, f64)>,
    /// The bytes that the first buffer is filled with in those single trips.
    pub data: Arc<[u8]>,
}

/// Two short launches that stand for a long one, whose loops cannot be fast-forwarded.
#[derive(Debug, Clone, PartialEq)]
pub struct Extrapolation {
    /// The second has one more round of the work than the first. If they are the same, all rounds take that long.
    pub launches: [Launch; 2],
    /// How many rounds the long one has.
    pub rounds: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Registers {
    pub count: u32,
    pub source: RegisterSource,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RegisterSource {
    Given,
    Ptxas,
    Driver,
    Liveness,
}

/// The best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum PricedFrom {
    #[strum(to_string = "SASS")]
    Sass,
    #[strum(to_string = "PTX")]
    Ptx,
    /// Only for a launch of a recording.
    #[strum(to_string = "measurement")]
    Measurement,
}

/// What L2 holds when the kernel starts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum CacheState {
    /// None of the kernel's data
    #[default]
    Cold,
    /// What an identical launch just left there
    Warm,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Estimate {
    pub device: String,
    /// The device's, such as `9.0`.
    pub compute_capability: String,
    /// The launch overhead plus the kernel's own time, as two CUDA events around the launch would measure it.
    pub seconds: Seconds,
    /// Where the time of most kernels like this one lies: a low and a high figure.
    pub range_seconds: [Seconds; 2],
    pub priced_from: PricedFrom,
    pub launch_overhead_seconds: Seconds,
    pub bottleneck: Resource,
    pub counts: Counts,
    /// Busiest first.
    pub utilisation: Vec<Utilisation>,
    pub occupancy: Occupancy,
    pub registers: Registers,
    /// Commonest first.
    pub instruction_mix: Vec<InstructionShare>,
    pub cache: CacheState,
    pub hit_rates: HitRates,
    /// Whether the model's figures were measured on such a card.
    pub model_measured: bool,
    pub assumptions: Vec<String>,
    pub advice: String,
    /// In the order of the PTX. Empty unless asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<LineCost>,
}

impl Estimate {
    /// The time without the launch overhead.
    pub fn kernel_seconds(&self) -> Seconds {
        self.seconds - self.launch_overhead_seconds
    }

    /// Turns this into the estimate of a similar launch that takes `time` times as long and does `work` times as much.
    pub fn scale(&mut self, time: f64, work: f64) {
        let before = self.seconds;
        self.seconds = self.launch_overhead_seconds + self.kernel_seconds() * time;
        self.range_seconds = self.range_seconds.map(|end| end * (self.seconds / before));
        self.occupancy.waves *= time;
        self.lines.iter_mut().for_each(|line| line.seconds = line.seconds * time);
        let by_line = self.lines.iter_mut().map(|line| &mut line.warp_instructions);
        self.counts.each().into_iter().chain(by_line).for_each(|count| *count = (*count as f64 * work) as u64);
    }

    /// Adds the estimate of a launch that runs before or after this one.
    pub fn add(&mut self, mut other: Self) {
        self.seconds += other.seconds;
        self.priced_from = self.priced_from.max(other.priced_from);
        self.range_seconds = [0, 1].map(|end| self.range_seconds[end] + other.range_seconds[end]);
        self.launch_overhead_seconds += other.launch_overhead_seconds;
        self.counts.each().into_iter().zip(other.counts.each()).for_each(|(count, more)| *count += *more);
    }
}

/// Totals over the whole grid.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub ptx_warp_instructions: u64,
    /// Machine instructions, as Nsight Compute counts them.
    pub warp_instructions: u64,
    pub global_load_sectors: u64,
    pub global_store_sectors: u64,
    pub shared_wavefronts: u64,
    /// Read and written.
    pub dram_bytes: u64,
}

impl Counts {
    fn each(&mut self) -> [&mut u64; 6] {
        [
            &mut self.ptx_warp_instructions,
            &mut self.warp_instructions,
            &mut self.global_load_sectors,
            &mut self.global_store_sectors,
            &mut self.shared_wavefronts,
            &mut self.dram_bytes,
        ]
    }
}

/// Something that can limit a kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Issue,
    Fp32,
    Integer,
    Fp64,
    SpecialFunction,
    Tensor,
    SharedMemory,
    L1,
    /// A multiprocessor's connection to L2.
    Crossbar,
    L2,
    Dram,
    Atomics,
    BlockLaunch,
    /// No unit is near its peak: warps wait for memory.
    MemoryLatency,
    /// No unit is near its peak: warps wait for earlier results and for barriers.
    InstructionLatency,
    LaunchOverhead,
}

impl Resource {
    /// The number of resources that have a peak rate. They are declared first.
    pub(super) const COUNT: usize = Self::MemoryLatency as usize;
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Issue => "instruction issue",
            Self::Fp32 => "multiply-add pipe",
            Self::Integer => "integer pipe",
            Self::Fp64 => "fp64 pipe",
            Self::SpecialFunction => "special-function pipe",
            Self::Tensor => "tensor cores",
            Self::SharedMemory => "shared memory",
            Self::L1 => "L1",
            Self::Crossbar => "link to L2",
            Self::L2 => "L2",
            Self::Dram => "DRAM",
            Self::Atomics => "colliding atomics",
            Self::BlockLaunch => "block launch rate",
            Self::MemoryLatency => "memory latency",
            Self::InstructionLatency => "instruction latency",
            Self::LaunchOverhead => "launch overhead",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Utilisation {
    pub resource: Resource,
    /// Averaged over the kernel's own time and over all multiprocessors of the device.
    pub percent_of_peak: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Occupancy {
    /// The blocks that a multiprocessor holds at once.
    pub blocks: u32,
    pub warps: u32,
    /// `warps` as a percentage of the most that a multiprocessor can hold.
    pub percent: f64,
    pub limit: OccupancyLimit,
    /// The grid's blocks divided by those that the device holds at once.
    pub waves: f64,
    /// Static and dynamic.
    pub shared_bytes_per_block: Bytes,
    /// What the carveout leaves to L1.
    pub l1_bytes: Bytes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OccupancyLimit {
    Threads,
    Blocks,
    Registers,
    SharedMemory,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct InstructionShare {
    /// `fp32`, `integer`, `load` and so on.
    pub class: &'static str,
    pub percent: f64,
}

/// Percentages of the sectors that loads request from each cache. Absent if they request none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct HitRates {
    pub l1: Option<f64>,
    pub l2: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LineCost {
    pub ptx_line: u32,
    /// Where the PTX has line information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
    pub warp_instructions: u64,
    /// The line's share of the kernel's own time: warps issuing it, and warps waiting for its result.
    pub seconds: Seconds,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}
