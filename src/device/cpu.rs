//! The CPU as a device: its threads take blocks of rows as they become free.

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{BatchJob, Device, Job, Outcome, pieces};
use crate::data::AlignedBytes;
use crate::error::{Error, Result};
use crate::units::Bytes;
use crate::workload::Sums;

/// Small jobs are cut finer, so that the threads still finish together.
const FEWEST_BLOCKS_A_THREAD: u64 = 8;
const FEWEST_BLOCK_ROWS: u64 = 64;

pub struct Cpu {
    threads: ThreadPool,
    peak_memory: Bytes,
}

impl Cpu {
    pub fn new(threads: usize) -> Result<Self> {
        let threads = ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::failure)?;
        Ok(Self { threads, peak_memory: Bytes(0) })
    }
}

impl Device for Cpu {
    fn run(&mut self, job: &Job) -> Result<Outcome> {
        let (shape, results) = (job.stage.source().shape(), job.stage.results());
        let threads = self.threads.current_num_threads() as u64;
        let fine = pieces::count(&job.rows) / threads / FEWEST_BLOCKS_A_THREAD;
        let block_rows =
            fine.min(shape.block_rows()).max(1).next_multiple_of(job.stage.granule().max(FEWEST_BLOCK_ROWS));

        let mut sums = Sums::default();
        for part in job.watch.on_host(|| Ok(self.threads.broadcast(|_| work(job, block_rows))))? {
            sums = sums.plus(Sums::Owned(part?));
        }
        let each = block_rows * (shape.row_bytes() + results.output_bytes_per_row()) + results.sum_bytes();
        self.peak_memory = self.peak_memory.max(Bytes(threads * each));
        Ok(Outcome { sums, steady: true, peak_memory: self.peak_memory, ..Outcome::default() })
    }

    fn run_batches(&mut self, job: &BatchJob) -> Result<Outcome> {
        let (threads, traffic) = (self.threads.current_num_threads() as u64, job.stage.traffic());
        let block_rows = job.stage.cpu_rows(pieces::count(&job.rows), threads);
        let work = || {
            std::iter::from_fn(|| job.claims.take(block_rows, threads)).try_for_each(|block| {
                job.watch.check()?;
                job.stage.run_on_cpu(block.clone(), &*job.collector).map(|()| job.finish_batch(&block))
            })
        };
        job.watch.on_host(|| self.threads.broadcast(|_| work()).into_iter().collect::<Result<()>>())?;
        let held = (threads * block_rows) as f64 * (traffic.input + traffic.output);
        self.peak_memory = self.peak_memory.max(Bytes(held as u64));
        Ok(Outcome { rows: Some(job.claims.finished_rows()), peak_memory: self.peak_memory, ..Outcome::default() })
    }
}

/// One thread's part. Returns its sums.
fn work(job: &Job, block_rows: u64) -> Result<Vec<i64>> {
    let (source, results) = (job.stage.source(), job.stage.results());
    let (mut rows, mut outputs) = (AlignedBytes::default(), vec![AlignedBytes::default(); results.outputs.len()]);
    let mut sums = Vec::new();
    while let Some(block) = job.claims.take(block_rows, 1) {
        job.watch.check()?;
        sums.resize(results.sum_cells, 0);
        source.read(block.clone(), rows.resized(source.shape().bytes_of(&block)))?;
        for (output, size) in outputs.iter_mut().zip(&results.outputs) {
            output.resized(((block.end - block.start) * size) as usize);
        }
        job.stage.run_on_cpu(block.start, &rows, &mut outputs, &mut sums);
        job.collector.collect(block.start, &Vec::from_iter(outputs.iter().map(|output| &**output)))?;
        job.show_progress(&block);
    }
    Ok(sums)
}
