//! A probe as data: one of the kernels in `microbench/`, and how to launch it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::launch::{Arg, Kernel, Launch};
use crate::units::{Bytes, Cycles, Seconds};

/// The size of `Record` in `microbench/probe.cuh`.
pub const RECORD_BYTES: u64 = 24;

#[derive(Debug, Clone, PartialEq)]
pub struct Probe {
    pub kernel: &'static str,
    /// Run on a few multiprocessors, so that nothing they share is the limit.
    pub on_partition: bool,
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
    pub steps: u32,
    /// The bytes of data in use: a power of two, at most 4 GiB.
    pub region: u64,
    pub shape: u32,
    /// Run once untimed first, so that L2 holds the data and the code.
    pub warm: bool,
    /// Join the region's lines into a chain of pointers first.
    pub linked: bool,
}

/// What a probe measured.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// The time between two CUDA events around the launch.
    pub seconds: Seconds,
    /// A block's mean, by the multiprocessor's own clock. Zero if the probe does not read it.
    pub cycles: Cycles,
}

impl Probe {
    /// One warp, one step, on the whole card.
    pub fn of(kernel: &'static str) -> Self {
        Self {
            kernel,
            on_partition: false,
            blocks: 1,
            threads: 32,
            shared_bytes: 0,
            steps: 1,
            region: 1,
            shape: 1,
            warm: true,
            linked: false,
        }
    }

    /// How much the whole grid does, if a thread does this much in a step.
    pub fn total(&self, per_thread_and_step: u32) -> f64 {
        [self.blocks, self.threads, self.steps, per_thread_and_step].map(f64::from).iter().product()
    }

    /// Its buffers are the data and the record.
    pub fn launch(&self) -> Launch {
        let values = [self.steps, (self.region - 1) as u32, self.shape].map(Arg::value);
        Launch {
            kernel: Kernel::built_in("probes", self.kernel),
            grid: self.blocks.into(),
            block: self.threads.into(),
            shared_bytes: self.shared_bytes,
            args: [Arg::Buffer(0), Arg::Buffer(1)].into_iter().chain(values).collect(),
        }
    }
}

/// Tells probes apart in a record of readings.
impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { kernel, blocks, threads, steps, shape, .. } = self;
        write!(f, "{kernel} {blocks}x{threads} steps={steps} region={} shape={shape}", Bytes(self.region).exact())?;
        let marks = [(self.shared_bytes > 0, " alone"), (!self.warm, " cold"), (self.on_partition, " partition")];
        marks.iter().filter(|(applies, _)| *applies).try_for_each(|(_, mark)| f.write_str(mark))
    }
}
