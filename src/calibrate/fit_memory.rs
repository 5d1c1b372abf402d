//! The figures of what lies beyond a multiprocessor: its link, L2 and DRAM.

use super::fit_core::BATCH;
use super::fitter::{Fitter, kept_positive};
use super::probe::Probe;
use crate::error::Result;
use crate::model::Ratio;
use crate::units::{Bytes, BytesPerSecond, Cycles, MIB};

const SECTOR: f64 = 32.0;
/// The accesses in a step of the probes in `scatter.cu`.
const SCATTERED: u32 = 4;

/// Each streaming probe with the arrays that it sweeps, 16 bytes a thread in each.
const READ: (&str, u32) = ("stream_read", 4);
const WRITE: (&str, u32) = ("stream_write", 1);
const COPY: (&str, u32) = ("stream_copy", 2);

/// The probes that read and copy a word at a time, with the bytes of a step.
pub const TRICKLES: [(&str, u32); 2] = [("trickle_read", 4), ("trickle_copy", 8)];
pub const TRICKLE_STEPS: u32 = 400;

impl Fitter<'_> {
    pub fn fit_dram(&mut self) -> Result<()> {
        let (read, copy) = (self.stream_once(READ)?, self.stream_once(COPY)?);
        self.figures.dram_read_efficiency = Ratio(read / self.figures.dram_bandwidth);
        self.figures.dram_copy_efficiency = Ratio(copy / self.figures.dram_bandwidth);
        self.figures.dram_read_queueing = self.queueing(TRICKLES[0], read)?;
        self.figures.dram_copy_queueing = self.queueing(TRICKLES[1], copy)?;
        let access = self.scattered(self.filling_card("scatter_read"), self.scale.data_bytes)?;
        let missing = 1.0 - self.figures.l2_size.0 as f64 / 2.0 / self.scale.data_bytes as f64;
        self.figures.dram_access_cost = Bytes((access / missing / self.figures.clock.0 * read.0) as u64);

        let region = self.scale.data_bytes;
        let chase =
            |shape| Probe { blocks: 32, steps: 8, region, shape, warm: false, linked: true, ..Probe::of("chase_l2") };
        let (one, four) = (self.step_cycles(chase(32))? / BATCH, self.step_cycles(chase(8))? / BATCH);
        self.figures.dram_latency = Cycles(one);
        // The largest of four exponential draws exceeds their mean by 1/2 + 1/3 + 1/4 of it.
        let slowest = four - one - 3.0 * self.figures.wavefront_latency.0;
        self.figures.dram_latency_spread = kept_positive(slowest * 12.0 / 13.0);
        Ok(())
    }

    pub fn fit_l2(&mut self) -> Result<()> {
        let (region, blocks) = (self.within_l2(), self.figures.multiprocessors);
        let chase = Probe { blocks, steps: 128, region, shape: 32, linked: true, ..Probe::of("chase_l2") };
        self.figures.l2_latency = Cycles(self.step_cycles(chase)? / BATCH);

        let read = self.stream_in_l2(self.filling_card(READ.0), READ)?;
        self.figures.l2_bandwidth = read;
        self.figures.l2_write_cost = Ratio(read / self.stream_in_l2(self.filling_card(WRITE.0), WRITE)?);
        let sector = SECTOR / read.0 * self.figures.clock.0;
        self.figures.l2_request_cost = Ratio(self.scattered(self.filling_card("scatter_read"), region)? / sector);
        let whole_lines = Probe { shape: 32, ..self.filling_card("scatter_add") };
        self.figures.l2_atomic_cost = Ratio(self.scattered(self.filling_card("scatter_add"), region)? / sector);
        self.figures.l2_atomic_line_cost = Ratio(self.scattered(whole_lines, region)? * 32.0 / sector);

        // At random over a region, the share of reads that hit is the share of the region that L2 holds.
        let (large, huge) = ((2 * self.figures.l2_size.0).next_power_of_two(), self.scale.data_bytes);
        let reads = self.filling_card("scatter_read");
        let ratio = self.scattered(reads.clone(), large)? / self.scattered(reads, huge)?;
        let held = (1.0 - ratio) / (1.0 / large as f64 - ratio / huge as f64);
        self.figures.l2_usable = Ratio((held / self.figures.l2_size.0 as f64).clamp(0.25, 1.0));

        let colliding = |kernel| Probe { blocks, threads: 256, steps: 4, region: 4, ..Probe::of(kernel) };
        let [integers, floats] = ["scatter_add", "scatter_add_float"].map(colliding);
        self.figures.atomic_interval = Cycles(self.cycles(&integers)? / integers.total(SCATTERED));
        self.figures.float_atomic_interval = Cycles(self.cycles(&floats)? / floats.total(SCATTERED));
        Ok(())
    }

    pub fn fit_link(&mut self) -> Result<()> {
        let sms = f64::from(self.scale.partition_sms);
        let sector_cycles = sms * SECTOR * self.figures.clock.0;
        let read = self.stream_in_l2(self.filling_partition(READ.0), READ)?;
        let write = self.stream_in_l2(self.filling_partition(WRITE.0), WRITE)?;
        self.figures.link_read_interval = Cycles(sector_cycles / read.0);
        self.figures.link_write_interval = Cycles(sector_cycles / write.0);
        let reads = self.filling_partition("scatter_read");
        let request = sms * self.scattered(reads.clone(), self.within_l2())?;
        self.figures.link_request_interval = Cycles(request);

        // Address translation is the limit once the partition is slower than its links and DRAM can explain.
        let huge = self.scale.data_bytes;
        let unhindered = request.max(sms * self.scattered(self.filling_card("scatter_read"), huge)?);
        let mut reach = 16 * MIB;
        while reach < huge && sms * self.scattered(reads.clone(), 2 * reach)? < 1.25 * unhindered {
            reach *= 2;
        }
        self.figures.tlb_reach = Bytes(reach);
        let missing = 1.0 - reach as f64 / huge as f64;
        let extra = if reach < huge { (sms * self.scattered(reads, huge)? - request) / missing } else { 0.0 };
        self.figures.tlb_miss_interval = kept_positive(extra);
        Ok(())
    }

    /// Sweeps all the data, a step a block.
    fn stream_once(&mut self, (kernel, arrays): (&'static str, u32)) -> Result<BytesPerSecond> {
        let region = self.scale.data_bytes;
        let shape = (region / u64::from(arrays)) as u32;
        let probe = Probe { blocks: shape / 4096, threads: 256, region, shape, warm: false, ..Probe::of(kernel) };
        // The last writes stay in L2.
        let unwritten = if kernel == COPY.0 { self.figures.l2_size.0 as f64 / 4.0 } else { 0.0 };
        Ok(BytesPerSecond((probe.total(16 * arrays) - unwritten) / self.seconds(&probe)?))
    }

    fn stream_in_l2(&mut self, probe: Probe, (_, arrays): (&str, u32)) -> Result<BytesPerSecond> {
        let region = self.within_l2();
        self.bandwidth(&Probe { steps: 128, region, shape: region as u32 / arrays, ..probe }, 16 * arrays)
    }

    /// The mean cycles between two accesses, counting those of all threads.
    pub fn scattered(&mut self, probe: Probe, region: u64) -> Result<f64> {
        let probe = Probe { steps: 32, region, ..probe };
        Ok(self.cycles(&probe)? / probe.total(SCATTERED))
    }

    /// A probe that runs this many warps on each multiprocessor.
    pub fn trickle(&self, kernel: &'static str, warps: u32) -> Probe {
        let (region, blocks) = (self.scale.data_bytes, self.figures.multiprocessors * warps / 4);
        let shape = (region / 2) as u32;
        Probe { blocks, threads: 128, steps: TRICKLE_STEPS, region, shape, warm: false, ..Probe::of(kernel) }
    }

    /// Fits a wait of `q * load / (1 - load)` to the latency under the heaviest load that is not yet near the peak.
    fn queueing(&mut self, (kernel, bytes_per_step): (&'static str, u32), peak: BytesPerSecond) -> Result<Cycles> {
        let steps = f64::from(TRICKLE_STEPS);
        let idle = self.cycles(&self.trickle(kernel, 4))? / steps;
        let mut found = 0.0;
        for warps in (8..=self.figures.threads_per_multiprocessor / 32).step_by(8) {
            let probe = self.trickle(kernel, warps);
            let cycles = self.cycles(&probe)?;
            let load = probe.total(bytes_per_step) * self.figures.clock.0 / cycles / peak.0;
            if load > 0.75 && warps > 8 {
                break;
            }
            found = (cycles / steps - idle) * (1.0 - load) / load;
        }
        Ok(kept_positive(found))
    }
}
