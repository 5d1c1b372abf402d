//! The launches that stand for a pass, each with all that the estimator needs.

use super::batching::first_batch;
use crate::data::Table;
use crate::error::Result;
use crate::launch::{Arg, Buffer, Dim3, Launch};
use crate::model::GpuModel;
use crate::timing::{self, Estimate, Options};
use crate::workload::{Allowance, Batch, Batches, Bench, Slot, Stage, broadcast_of};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    Resident,
    Streamed,
}

pub struct SampleLaunch {
    pub launch: Launch,
    pub buffers: Vec<Buffer>,
    pub options: Options,
    pub miniature: Option<Miniature>,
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

    /// A stage's launches for this many rows, on buffers that repeat the stage's sample.
    pub fn of_stage(stage: &dyn Stage, gpu: &GpuModel, rows: u64, residence: Residence) -> Result<Vec<Self>> {
        let (results, sample) = (stage.results(), stage.source().shape());
        let has_memo = residence == Residence::Resident && results.memo_bytes > 0;
        let memo = if has_memo { stage.typical_memo()? } else { vec![0] };
        let mut buffers = vec![
            Buffer::repeating(
                "rows",
                rows * sample.row_bytes(),
                broadcast_of(Table::read(&**stage.source())?, Table::bytes),
            ),
            Buffer::repeating("memo", rows * results.memo_bytes, memo),
            Buffer::repeating("sums", results.sum_bytes(), [0]),
        ];
        buffers.extend(results.outputs.iter().map(|bytes| Buffer::repeating("output", rows * bytes, [0])));
        let inputs = stage.broadcasts(gpu).into_iter();
        buffers.extend(inputs.map(|bytes| Buffer::repeating("input", bytes.len() as u64, bytes)));

        let mut launches = stage.launches(gpu, 0..rows);
        if !has_memo {
            let args = launches.iter_mut().flat_map(|launch| &mut launch.args);
            args.filter(|arg| **arg == results.arg(Slot::Memo)).for_each(|arg| *arg = Arg::value(0u64));
        }
        let mut samples = Self::at_full_size(launches, &buffers);
        samples[0].options.repeats = Some(stage.repeats()).filter(|repeats| *repeats > 1.0);
        if rows > sample.rows {
            samples[0].options.rare_paths = stage.rare_paths(gpu, rows, has_memo)?;
        }
        Ok(samples)
    }

    /// The launches of a batch that has this many rows of its own.
    pub fn of_batch(stage: &dyn Batches, allowance: Allowance, batch: &Batch, rows: u64) -> Result<Vec<Self>> {
        match stage.rehearsal_rows() {
            Some(fewer) => Self::in_miniature(stage, allowance, batch, [fewer.next_multiple_of(stage.granule()), rows]),
            None => Ok(Self::at_full_size(batch.launches.clone(), &batch.sampled_buffers()?)),
        }
    }

    fn at_full_size(launches: Vec<Launch>, buffers: &[Buffer]) -> Vec<Self> {
        launches
            .into_iter()
            .map(|launch| Self { launch, buffers: buffers.to_vec(), options: Options::default(), miniature: None })
            .collect()
    }

    /// Runs a few rows whole, so that each launch is priced on what those before it have left.
    fn in_miniature(stage: &dyn Batches, card: Allowance, real: &Batch, [fewer, rows]: [u64; 2]) -> Result<Vec<Self>> {
        let (one, sms) = (card.gpu.partition(1)?, u64::from(card.gpu.sms()));
        let (small, fewer) = first_batch(stage, Allowance { gpu: &one, ..card }, 0..fewer.min(rows))?;
        let (mut bench, mut samples) = (Bench::new(&small)?, Vec::new());
        for (launch, real) in small.launches.iter().zip(&real.launches) {
            let blocks = real.grid.count();
            let work = if launch.args == real.args { 1.0 } else { rows as f64 / fewer as f64 };
            let time = work * blocks.div_ceil(sms) as f64 / blocks as f64;
            let model = card.gpu.slice(blocks.min(sms), 1.0 / work);
            let miniature = Some(Miniature { model, grid: real.grid, time, work });
            samples.push(Self {
                launch: launch.clone(),
                buffers: bench.buffers()?,
                options: Options::default(),
                miniature,
            });
            bench.run(launch)?;
        }
        Ok(samples)
    }
}
