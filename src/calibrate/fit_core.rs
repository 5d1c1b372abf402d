//! The figures of launching and of one multiprocessor: its pipes, its control flow and its on-chip memories.

use super::fitter::{Fitter, kept_positive};
use super::probe::Probe;
use crate::error::Result;
use crate::model::{Hertz, MmaShape, PerCycle};
use crate::units::{Cycles, Seconds};

/// `Unroll` in `microbench/probe.cuh`.
const CHAIN: f64 = 64.0;
/// The instructions in a step of the probes in `on_chip.cu`, `latency.cu` and the tensor files.
pub const BATCH: f64 = 16.0;
/// Two halves, each 1.0.
pub const HALF_ONES: u32 = 0x3c00_3c00;

fn one_warp(kernel: &'static str) -> Probe {
    Probe { steps: 100, ..Probe::of(kernel) }
}

fn many_warps(kernel: &'static str) -> Probe {
    Probe { threads: 1024, ..one_warp(kernel) }
}

impl Fitter<'_> {
    pub fn fit_clock_and_launches(&mut self) -> Result<()> {
        let sms = self.figures.multiprocessors;
        // Long enough to bring an idle card up to speed.
        let busy = Probe { blocks: sms, steps: 20_000, ..many_warps("fp32") };
        let reading = (self.instrument)(&busy)?;
        self.figures.clock = Hertz(reading.cycles.0 / reading.seconds.0);
        self.figures.launch_overhead = (self.instrument)(&Probe { warm: false, ..Probe::of("nothing") })?.seconds;

        let crowd = Probe { blocks: 1000 * sms, threads: 128, ..Probe::of("nothing") };
        self.figures.block_interval = Cycles(self.cycles(&crowd)? / f64::from(crowd.blocks));
        // Blocks that end at once start more slowly than blocks that wait for a load, as real ones do.
        let region = self.scale.data_bytes;
        let (blocks, shape) = (1000 * self.scale.partition_sms, (region / 2) as u32);
        let brief = Probe { blocks, threads: 64, region, shape, warm: false, ..self.filling_partition("trickle_copy") };
        self.figures.block_interval_per_multiprocessor = Cycles(self.cycles(&brief)? / 1000.0);

        let shared_bytes = self.figures.shared_per_block.0 as u32;
        let alone = |threads| Probe { blocks: 300 * sms, threads, shared_bytes, ..Probe::of("nothing") };
        let (narrow, wide) = (self.cycles(&alone(32))? / 300.0, self.cycles(&alone(1024))? / 300.0);
        self.figures.warp_interval = kept_positive((wide - narrow) / 31.0);
        self.figures.block_turnaround = kept_positive(narrow);
        Ok(())
    }

    pub fn fit_pipes(&mut self) -> Result<()> {
        (self.figures.fp32_latency, self.figures.fp32_rate) = self.pipe("fp32")?;
        (self.figures.fp16_latency, self.figures.fp16_rate) = self.pipe("fp16")?;
        (self.figures.fp64_latency, self.figures.fp64_rate) = self.pipe("fp64")?;
        (self.figures.integer_latency, self.figures.integer_rate) = self.pipe("integer")?;
        (self.figures.wide_multiply_latency, self.figures.wide_multiply_rate) = self.pipe("multiply_high")?;
        (self.figures.special_latency, self.figures.special_rate) = self.pipe("special")?;
        let (multiply_latency, multiply_rate) = self.pipe("multiply")?;
        self.figures.multiply_rate = multiply_rate;
        let both = self.latency("two_pipes")? - multiply_latency - self.figures.integer_latency;
        self.figures.forwarding_latency = kept_positive(both.0 / 2.0);
        // The loop's own three instructions read one register between them, and take an issue slot each.
        let operands = Probe { threads: 512, ..one_warp("operands") };
        self.figures.operand_rate = PerCycle(512.0 * 3.0 * CHAIN / (self.step_cycles(operands)? - 4.0 * 3.0));
        Ok(())
    }

    pub fn fit_control(&mut self) -> Result<()> {
        // A chain's step is its instructions and one taken branch; `branch` adds an addition and a guard to that.
        let taken = self.step_cycles(one_warp("fp32"))? - CHAIN * self.figures.fp32_latency.0;
        self.figures.branch_latency = kept_positive(taken);
        let bare_loop = self.step_cycles(Probe { steps: 10_000, ..Probe::of("branch") })?;
        self.figures.guard_latency = kept_positive(bare_loop - taken - self.figures.integer_latency.0);

        let (one, many) = (self.latency("barrier")?, self.step_cycles(many_warps("barrier"))? / CHAIN);
        self.figures.barrier_latency = one;
        self.figures.barrier_interval = kept_positive((many - one.0) / 31.0);
        self.figures.fence_latency = Cycles(self.step_cycles(Probe { steps: 10, ..Probe::of("fence") })? / 8.0);
        self.figures.shuffle_latency = self.latency("shuffle")?;
        Ok(())
    }

    pub fn fit_on_chip_memory(&mut self) -> Result<()> {
        self.figures.constant_latency = self.latency("chase_constant")?;
        let four_words = self.step_cycles(Probe { shape: 4, ..one_warp("chase_constant") })? / CHAIN;
        self.figures.constant_replay_latency = kept_positive((four_words - self.figures.constant_latency.0) / 3.0);
        self.figures.constant_interval = Cycles(self.step_cycles(many_warps("chase_constant"))? / CHAIN / 32.0);

        self.figures.shared_latency = self.latency("chase_shared")?;
        let mut each_access = |kernel, shape| -> Result<f64> {
            Ok(self.step_cycles(Probe { shape, region: 1024, ..many_warps(kernel) })? / BATCH / 32.0)
        };
        // Lanes 132 bytes apart are in 32 lines and 32 banks, so only the tags hold them up.
        let (wavefront, tags) = (each_access("read_shared", 4)?, each_access("read_l1", 132)?);
        self.figures.wavefront_interval = Cycles(wavefront);
        self.figures.l1_tag_rate = PerCycle((32.0 / tags).round().max(1.0));
        let one_word = Probe { steps: 10, shape: 0, ..Probe::of("add_shared_float") };
        self.figures.shared_swap_latency = Cycles(self.step_cycles(one_word)? / BATCH / 32.0);

        let chase = |shape| Probe { shape, region: 8192, linked: true, ..one_warp("chase_l1") };
        let (together, apart) = (self.step_cycles(chase(32))? / BATCH, self.step_cycles(chase(1))? / BATCH);
        self.figures.l1_latency = Cycles(together);
        self.figures.wavefront_latency = kept_positive((apart - together) / 31.0);
        Ok(())
    }

    /// Last, because a card may lower its clock for tensor cores.
    pub fn fit_tensor_cores(&mut self) -> Result<()> {
        let architecture = self.figures.architecture();
        let has_mma = architecture.largest_mma == MmaShape::M16n8k16;
        let (halves, products) = if has_mma { ("tensor_f16", 16 * 8 * 16) } else { ("tensor_wmma", 16 * 16 * 16) };
        let rate = self.tensor_rate(halves, HALF_ONES, products)?;
        self.figures.tensor_f16_rate = Some(rate);
        let alone = self.step_cycles(Probe { shape: HALF_ONES, ..one_warp(halves) })? / BATCH;
        self.figures.tensor_latency = kept_positive(alone - 4.0 * f64::from(products) / rate.0);
        if has_mma {
            self.figures.tensor_tf32_rate = Some(self.tensor_rate("tensor_tf32", 1f32.to_bits(), 16 * 8 * 8)?);
            self.figures.tensor_int8_rate = Some(self.tensor_rate("tensor_int8", 0x0101_0101, 16 * 8 * 32)?);
            self.figures.tensor_fp64_rate = Some(self.tensor_rate("tensor_fp64", 1, 8 * 8 * 4)?);
        } else if architecture.largest_mma == MmaShape::M16n8k8 {
            // Turing multiplies bytes twice as fast as halves, by an instruction that no later card has.
            self.figures.tensor_int8_rate = Some(PerCycle(2.0 * rate.0));
        }
        if architecture.has_wgmma {
            self.figures.tensor_warpgroup_rate = Some(self.tensor_rate("tensor_warpgroup", HALF_ONES, 16 * 64 * 16)?);
        }
        let blocks = self.figures.multiprocessors;
        let busy = Probe { blocks, steps: 10_000, shape: HALF_ONES, ..many_warps(halves) };
        let reading = (self.instrument)(&busy)?;
        let Seconds(seconds) = reading.seconds - self.figures.launch_overhead;
        self.figures.tensor_clock = Hertz((reading.cycles.0 / seconds).min(self.figures.clock.0));
        Ok(())
    }

    fn tensor_rate(&mut self, kernel: &'static str, shape: u32, products_per_warp: u32) -> Result<PerCycle> {
        let cycles = self.step_cycles(Probe { threads: 512, shape, ..one_warp(kernel) })?;
        Ok(PerCycle(16.0 * BATCH * f64::from(products_per_warp) / cycles))
    }

    /// A pipe's latency is a whole number of cycles. The fraction in a chain's time comes from its loop.
    fn latency(&mut self, kernel: &'static str) -> Result<Cycles> {
        Ok(Cycles((self.step_cycles(one_warp(kernel))? / CHAIN).round()))
    }

    fn pipe(&mut self, kernel: &'static str) -> Result<(Cycles, PerCycle)> {
        let rate = 1024.0 * CHAIN / self.step_cycles(many_warps(kernel))?;
        // A pipe has a power of two of lanes. The probe falls a little short, since its loop needs issue slots too.
        Ok((self.latency(kernel)?, PerCycle(rate.log2().round().exp2())))
    }
}
