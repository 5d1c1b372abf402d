//! The launches that stand for a pass, each with all that the estimator needs.

use rayon::prelude::*;

use crate::device::chunks::first_chunk;
use crate::error::Result;
use crate::launch::{Arg, Buffer, Dim3, Kernel, Launch, is_built_in};
use crate::model::GpuModel;
use crate::timing::{self, Estimate, Options};
use crate::toolkit::{self, SmTarget};
use crate::workload::{Bench, CardPass, Chunk, Target};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    /// The price is that of the mean of so many passes, if bounds make the later ones quicker.
    Resident {
        passes: u64,
    },
    Streamed,
}

impl Residence {
    /// Of the rows of a pass that is made so many `times`. Runs of about the same length share a price.
    pub fn resident(pass: &CardPass, times: u64) -> Self {
        Self::Resident { passes: if pass.declared.bound_bytes > 0 { times.next_power_of_two() } else { 1 } }
    }
}

/// What a price is for, which decides whether it waits for ptxas and nvdisasm.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PricedFor {
    /// A run that is about to start. The tools would take longer than most, and it corrects its split by measuring.
    #[default]
    Run,
    /// `plan` or `estimate`, whose result is the price.
    Prediction,
}

impl PricedFor {
    /// Whether the kernel is priced from its SASS where the tools are found. A user's always is: it may spill.
    pub fn assembles(self, kernel: &Kernel) -> bool {
        self == Self::Prediction || !is_built_in(&kernel.ptx)
    }
}

pub struct SampleLaunch {
    pub launch: Launch,
    pub buffers: Vec<Buffer>,
    pub options: Options,
    pub miniature: Option<Miniature>,
    pub assumptions: Vec<String>,
}

/// The sample is a small launch, for one multiprocessor with its share of the card.
pub struct Miniature {
    pub model: GpuModel,
    /// Of the launch that it stands for.
    pub grid: Dim3,
    /// How many times as long that takes, and how many times as much it does.
    pub time: f64,
    pub work: f64,
}

impl SampleLaunch {
    pub fn estimate(&self, gpu: &GpuModel) -> Result<Estimate> {
        let model = self.miniature.as_ref().map_or(gpu, |miniature| &miniature.model);
        let estimate = timing::estimate(&self.launch, &self.buffers, model, &self.options);
        let mut estimate = estimate.map_err(|error| self.launch.kernel.faulted(error))?;
        self.miniature.iter().for_each(|miniature| estimate.scale(miniature.time, miniature.work));
        Ok(estimate)
    }

    /// The launches of this chunk.
    pub fn of(pass: &CardPass, chunk: &Chunk, residence: Residence, priced_for: PricedFor) -> Result<Vec<Self>> {
        let mut samples = match pass.pass.rehearsal_rows() {
            Some(fewer) => Self::in_miniature(pass, chunk, fewer.next_multiple_of(pass.outline.granule))?,
            None => Self::at_full_size(pass, chunk, residence)?,
        };
        let target = SmTarget::of(pass.target.gpu);
        samples.par_iter_mut().filter(|sample| priced_for.assembles(&sample.launch.kernel)).for_each(|sample| {
            sample.options.assembly = toolkit::machine_code(&sample.launch.kernel, target, &mut sample.assumptions);
        });
        Ok(samples)
    }

    fn new(launch: Launch, buffers: Vec<Buffer>, miniature: Option<Miniature>) -> Self {
        Self { launch, buffers, options: Options::default(), miniature, assumptions: Vec::new() }
    }

    fn at_full_size(on_card: &CardPass, chunk: &Chunk, residence: Residence) -> Result<Vec<Self>> {
        let CardPass { pass, target, outline, .. } = on_card;
        let (mut buffers, mut launches) = (chunk.sampled_buffers(&pass.room())?, chunk.launches.clone());
        for buffer in &mut buffers {
            if let Some(contents) = pass.typical_contents(*target, &buffer.name)? {
                *buffer = Buffer::repeating(&buffer.name, buffer.bytes(), contents);
            }
        }
        let memo = chunk.buffers.iter().position(|buffer| buffer.is_memo() && buffer.row_bytes() > Some(0));
        if let Some(memo) = memo.filter(|_| residence == Residence::Streamed) {
            let args = launches.iter_mut().flat_map(|launch| &mut launch.args);
            args.filter(|arg| **arg == Arg::Buffer(memo)).for_each(|arg| *arg = Arg::value(0u64));
        }
        let mut samples = Vec::from_iter(launches.into_iter().map(|launch| Self::new(launch, buffers.clone(), None)));
        samples[0].options.repeats = Some(pass.scale()).filter(|scale| *scale > 1.0);
        let passes = if let Residence::Resident { passes } = residence { passes } else { 1 };
        for sample in &mut samples {
            sample.options.extrapolation = pass.extrapolation(*target, chunk, &sample.launch, passes)?;
        }
        if chunk.len() > outline.shape.rows {
            let has_memo = memo.is_some() && residence != Residence::Streamed;
            samples[0].options.rare_paths = pass.rare_paths(*target, chunk, has_memo)?;
        }
        Ok(samples)
    }

    /// Runs a few rows whole, so that each launch is priced on what those before it have left.
    fn in_miniature(pass: &CardPass, real: &Chunk, fewer: u64) -> Result<Vec<Self>> {
        let (card, rows) = (pass.target, real.len());
        let (one, sms) = (card.gpu.partition(1)?, u64::from(card.gpu.sms()));
        let on_one = CardPass::new(pass.pass, Target { gpu: &one, ..card })?;
        let small = first_chunk(&on_one, 0..fewer.min(rows), 1)?;
        let (mut bench, mut samples, fewer) = (Bench::new(&on_one, &small)?, Vec::new(), small.len());
        for (launch, real) in small.launches.iter().zip(&real.launches) {
            let blocks = real.grid.count();
            let work = if launch.args == real.args { 1.0 } else { rows as f64 / fewer as f64 };
            let time = work * blocks.div_ceil(sms) as f64 / blocks as f64;
            let model = card.gpu.slice(blocks.min(sms), 1.0 / work);
            let miniature = Some(Miniature { model, grid: real.grid, time, work });
            samples.push(Self::new(launch.clone(), bench.buffers()?, miniature));
            bench.run(launch)?;
        }
        Ok(samples)
    }
}
