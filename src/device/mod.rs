//! Where work runs: real cards, emulated cards and the CPU, behind one trait.

mod backlog;
mod cpu;
pub mod cuda;
mod emulated;
mod gpu;
pub mod host;
mod kernels;
mod pieces;
mod pipeline;
mod real;
mod spans;
mod spin_wait;
mod storage;
pub mod trial;
mod watch;

use std::ops::Range;
use std::sync::Arc;

pub use backlog::Claims;
pub use cpu::Cpu;
pub use emulated::EmulatedGpu;
pub use gpu::Gpu;
pub use pipeline::Pipeline;
pub use real::{FileAccess, RealGpu};
pub use spans::{Activity, Span};
pub use spin_wait::SpinWait;
pub use watch::Watch;

use crate::error::Result;
use crate::monitor::Monitor;
use crate::units::Bytes;
use crate::workload::{Batches, Collect, Gather, MOST_ROWS_A_LAUNCH, Stage, Sums};

pub trait Device: Send {
    fn run(&mut self, job: &Job) -> Result<Outcome>;

    /// Comes before `run_batches`, and is not timed.
    fn prepare_batches(&mut self, _job: &BatchJob) -> Result<Outcome> {
        Ok(Outcome::default())
    }

    fn run_batches(&mut self, job: &BatchJob) -> Result<Outcome>;
}

/// One device's part of a pass.
pub struct Job<S: ?Sized = dyn Stage, C: ?Sized = dyn Collect> {
    pub stage: Arc<S>,
    /// A card that runs out of memory starts over, and so may hand it a row twice.
    pub collector: Arc<C>,
    /// Runs of rows. A card reloads only what follows the first difference from its last job's.
    pub rows: Vec<Range<u64>>,
    /// Where batches come from: those rows, or more or fewer if devices share their backlog.
    pub claims: Claims,
    /// Whether later passes will sweep the same rows, so that they are worth keeping.
    pub recurring: bool,
    pub watch: Arc<Watch>,
    /// Whether the outcome is to have spans.
    pub traced: bool,
    pub monitor: Monitor,
    /// How far a row moves the progress bar.
    pub progress_per_row: f64,
    /// The share of the outputs that the gatherer may hold at the same time.
    pub held_share: f64,
    /// In one launch on a card.
    pub most_rows: u64,
}

pub type BatchJob = Job<dyn Batches, dyn Gather>;

impl<S: ?Sized, C: ?Sized> Job<S, C> {
    pub fn new(stage: Arc<S>, collector: Arc<C>, rows: Vec<Range<u64>>, recurring: bool) -> Self {
        let (watch, claims) = (Arc::default(), Claims::alone(rows.clone()));
        Self {
            stage,
            collector,
            rows,
            claims,
            recurring,
            watch,
            traced: false,
            monitor: Monitor::default(),
            progress_per_row: 0.0,
            held_share: 0.0,
            most_rows: MOST_ROWS_A_LAUNCH,
        }
    }

    fn finish_batch(&self, rows: &Range<u64>) {
        self.claims.finish(rows);
        self.show_progress(rows);
    }

    fn show_progress(&self, rows: &Range<u64>) {
        self.monitor.advance(((rows.end - rows.start) as f64 * self.progress_per_row) as u64);
    }
}

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub sums: Sums,
    /// False if the pass also loaded rows, compiled kernels or rebuilt its memo, so that its time is not typical.
    pub steady: bool,
    /// Those that it did, of a job of batches.
    pub rows: Option<u64>,
    pub peak_memory: Bytes,
    /// The rows that a card can keep from now on, if it has just found less memory than was planned.
    pub reduced_capacity: Option<u64>,
    pub spans: Vec<Span>,
}

#[cfg(test)]
mod conformance;
#[cfg(test)]
pub mod faulty;
