//! A pass over rows, described once as buffers and launches. The driver executes that description, the interpreter
//! emulates it and the estimator prices it.

mod bench;
mod buffer;
mod carried;
mod chunk;
mod collect;
mod labelling;
mod outline;
mod pace;
mod row_pass;

use std::ops::Range;
use std::sync::Arc;

pub use bench::{Bench, interpret, reference_card};
pub use buffer::{Buffers, Distribution, HEAP_UNIT, Initial, Lifetime, Meeting, PassBuffer};
pub use carried::Carried;
pub use chunk::{CardLoop, Chunk, ChunkRows, Declared, GROWTH, Target, Test};
pub use collect::Collect;
pub use labelling::Labelling;
pub use outline::{MOST_ROWS_A_LAUNCH, Outline, Retry};
pub use row_pass::{Broadcast, Results, RowPass, Slot, broadcast_of};

use super::Sums;
use crate::data::{AlignedBytes, Room, Source};
use crate::error::Result;
use crate::launch::Launch;
use crate::timing::{Extrapolation, RarePaths};

/// No result may depend on how the rows are divided, or on which device takes them.
pub trait Pass: Send + Sync {
    fn outline(&self) -> Outline;

    /// The host memory that emulating it may take.
    fn room(&self) -> Arc<Room>;

    /// The buffers that all chunks have. A card asks once.
    fn declare(&self, target: Target) -> Result<Declared>;

    /// Gives a chunk its launches, and any buffers whose size only it can tell.
    fn complete(&self, target: Target, chunk: &mut Chunk) -> Result<()>;

    /// On a card that goes on alone: the launches of the step that is so many after the first, if they are others.
    fn further_step(&self, _target: Target, _chunk: &Chunk, _step: u64) -> Option<Vec<Launch>> {
        None
    }

    /// The launch that takes a chunk's rows out of the common [memo](Initial::Memo), as they leave a card. Without
    /// one, the memo of all its rows starts afresh.
    fn withdrawal(&self, _target: Target, _chunk: &Chunk) -> Option<Launch> {
        None
    }

    /// The same work on one thread. A pass with no code of its own for the CPU calls [`interpret`].
    fn run_on_cpu(&self, rows: Range<u64>, thread: &mut CpuThread, collector: &dyn Collect) -> Result<()>;

    /// The same work as one operation, for a device that runs no launches.
    fn as_labelling(&self) -> Option<&dyn Labelling> {
        None
    }

    /// How many of its `rows` each of the CPU's threads should take at a time.
    fn cpu_rows(&self, rows: u64, threads: u64) -> u64 {
        self.outline().usual_cpu_rows(rows, threads)
    }

    /// Whether the pass is needless after one that was a single chunk.
    fn joins_chunks(&self) -> bool {
        false
    }

    /// For pricing: if the launches feed each other, how many rows to run whole.
    fn rehearsal_rows(&self) -> Option<u64> {
        None
    }

    /// For pricing: how many times as large the real pass's broadcasts and its work on a row are.
    fn scale(&self) -> f64 {
        1.0
    }

    /// For pricing: what a buffer holds in a typical pass, if earlier passes or launches have left that there.
    fn typical_contents(&self, _target: Target, _buffer: &str) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// For pricing: shorter launches that stand for one of the chunk's, at its full [scale](Pass::scale), in the
    /// mean of so many passes over resident rows.
    fn extrapolation(&self, _: Target, _: &Chunk, _: &Launch, _passes: u64) -> Result<Option<Extrapolation>> {
        Ok(None)
    }

    /// For pricing: the share of a first pass's time that the CPU takes in the mean of so many, with so many bytes free.
    fn share_left_on_cpu(&self, _passes: u64, _free_bytes: u64) -> Result<f64> {
        Ok(1.0)
    }

    /// For pricing: rare, expensive branches of the chunk's first launch, which are priced separately.
    fn rare_paths(&self, _target: Target, _chunk: &Chunk, _has_memo: bool) -> Result<Option<RarePaths>> {
        Ok(None)
    }
}

/// A pass that is made again and again, each time on what the last step left. It collects the outputs that are not
/// carried.
pub trait Loop: Collect {
    fn pass(&self) -> Arc<dyn Pass>;

    /// What one step leaves for the next.
    fn carried(&self) -> Vec<Arc<Carried>>;

    /// Ends a step whose outputs have met, and says whether the loop has converged. If the card has not made the
    /// update, that is done here.
    fn end_step(&self, sums: &Sums, is_updated: bool) -> Result<bool>;
}

/// How far a loop got. The host then holds all that it carries.
#[derive(Debug, Clone, Default)]
pub struct Steps {
    pub count: u64,
    pub has_converged: bool,
    /// The rows that this rank computed. Once the loop has ended, it holds no others.
    pub own_rows: Vec<Range<u64>>,
}

/// What [`Sweep::sweep_onward`] leaves to the host.
pub struct Swept {
    pub steps: u64,
    /// Of the last step.
    pub sums: Sums,
    /// If there were several: what the last one started from, as the common buffers that are collected have it.
    pub state: Vec<bytes::Bytes>,
}

impl Swept {
    pub fn once(sums: Sums) -> Self {
        Self { steps: 1, sums, state: Vec::new() }
    }
}

/// The devices, as a workload sees them.
pub trait Sweep {
    /// Runs the pass over all its rows, on every rank, and returns the sums.
    fn sweep(&mut self, pass: Arc<dyn Pass>, collector: Arc<dyn Collect>) -> Result<Sums>;

    /// As `sweep`, with no outputs. But a card that has all rows and the pass's [`CardLoop`] may make up to `most` steps.
    fn sweep_onward(&mut self, pass: Arc<dyn Pass>, _most: u64) -> Result<Swept> {
        self.sweep(pass, Arc::new(())).map(Swept::once)
    }

    /// Makes up to `most` steps. It returns sooner if the loop converges, a checkpoint is due or the run is cancelled.
    fn repeat(&mut self, body: Arc<dyn Loop>, most: u64) -> Result<Steps>;
}

/// What one of the CPU's threads keeps from block to block.
#[derive(Default)]
pub struct CpuThread {
    /// Empty until something is added.
    pub sums: Vec<i64>,
    /// While a pass over a sample is timed: the real rows to read in its place, and the first of them.
    pub timed_on: Option<(Arc<dyn Source>, u64)>,
    block: AlignedBytes,
}

impl CpuThread {
    /// Reads these rows, has `work` fill their outputs and add to the sums, and hands the outputs on.
    pub fn take_block(
        &mut self,
        (source, rows): (&Arc<dyn Source>, Range<u64>),
        results: &Results,
        collector: &dyn Collect,
        work: impl FnOnce(&[u8], &mut [AlignedBytes], &mut [i64]),
    ) -> Result<()> {
        let count = rows.end - rows.start;
        let (source, first) = self.timed_on.as_ref().map_or((source, rows.start), |(real, row)| (real, *row));
        let block = source.view(first..first + count, &mut self.block)?;
        let mut outputs =
            Vec::from_iter(results.outputs.iter().map(|size| AlignedBytes::zeroed((count * size) as usize)));
        self.sums.resize(results.sum_cells, 0);
        work(block, &mut outputs, &mut self.sums);
        let outputs = Vec::from_iter(outputs.into_iter().map(Into::into));
        if outputs.is_empty() { Ok(()) } else { collector.collect(rows, &outputs) }
    }
}

/// A pass as it runs on one kind of card.
#[derive(Clone)]
pub struct CardPass<'a> {
    pub pass: &'a dyn Pass,
    pub target: Target<'a>,
    pub outline: Outline,
    pub declared: Arc<Declared>,
}

impl<'a> CardPass<'a> {
    pub fn new(pass: &'a dyn Pass, target: Target<'a>) -> Result<Self> {
        Ok(Self { pass, target, outline: pass.outline(), declared: pass.declare(target)?.into() })
    }

    /// `growth` is a factor on the usual size of a heap.
    pub fn chunk(&self, rows: Range<u64>, growth: u64) -> Result<Chunk> {
        let mut chunk = Chunk { growth, ..Chunk::new(&self.outline, &self.declared.buffers, rows) };
        self.pass.complete(self.target, &mut chunk).map(|()| chunk)
    }

    /// Of a pass that keeps rows, for those that do not stay.
    pub fn streamed_chunk(&self, rows: Range<u64>) -> Result<Chunk> {
        let mut chunk = Chunk { is_streamed: true, ..Chunk::new(&self.outline, &self.declared.buffers, rows) };
        self.pass.complete(self.target, &mut chunk).map(|()| chunk)
    }

    /// For resident rows that leave, if the pass has a [withdrawal](Pass::withdrawal).
    pub fn withdrawing(&self, rows: Range<u64>) -> Option<Chunk> {
        let chunk = Chunk::new(&self.outline, &self.declared.buffers, rows);
        Some(Chunk { launches: vec![self.pass.withdrawal(self.target, &chunk)?], ..chunk })
    }

    /// One for each kernel that it is likely to need.
    pub fn some_launches(&self) -> Result<Vec<Launch>> {
        let update = self.declared.card_loop.iter().flat_map(|card_loop| &card_loop.update);
        let chunk = self.chunk(0..self.outline.one_in, 1)?;
        let own = self.pass.withdrawal(self.target, &chunk).into_iter().chain(chunk.launches);
        Ok(self.declared.setup.iter().chain(update).chain(&self.declared.unpriced).cloned().chain(own).collect())
    }

    /// Whether its chunks have outputs by row for the host.
    pub fn has_outputs(&self) -> bool {
        let is_output =
            |buffer: &PassBuffer| buffer.row_bytes().is_some() && matches!(buffer.meeting, Meeting::Collect);
        self.declared.buffers.iter().any(is_output)
    }

    pub fn resident_row_bytes(&self) -> u64 {
        let resident = self.declared.buffers.iter().filter(|buffer| buffer.lifetime == Lifetime::Resident);
        resident.filter_map(PassBuffer::row_bytes).sum()
    }
}
