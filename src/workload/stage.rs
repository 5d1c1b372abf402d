//! One sweep over all rows, described once for the driver, the interpreter, the estimator and the CPU.

use std::ops::Range;
use std::sync::Arc;

use super::{Batches, Gather, Sums};
use crate::data::{AlignedBytes, Source};
use crate::error::Result;
use crate::launch::{Arg, Launch};
use crate::model::GpuModel;
use crate::ranks::Ranks;
use crate::timing::RarePaths;

/// More rows than this are cut into several launches, so that no grid outgrows its limits.
pub const MOST_ROWS_A_LAUNCH: u64 = 1 << 30;

/// An input that every card gets whole. It shares the memory of whatever it was made from.
pub type Broadcast = bytes::Bytes;

/// The values that `view` finds in `owner`, with no copy.
pub fn broadcast_of<O: Send + 'static, T: bytemuck::NoUninit>(owner: O, view: fn(&O) -> &[T]) -> Broadcast {
    struct Viewed<O, T>(O, fn(&O) -> &[T]);
    impl<O, T: bytemuck::NoUninit> AsRef<[u8]> for Viewed<O, T> {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(self.1(&self.0))
        }
    }
    Broadcast::from_owner(Viewed(owner, view))
}

/// No result may depend on how the rows are divided, or on which device takes them.
pub trait Stage: Send + Sync {
    /// Tells it from the workload's other stages, and so which of the forecast's passes it is like.
    fn kind(&self) -> &'static str;

    /// The rows, which are split between devices.
    fn source(&self) -> &Arc<dyn Source>;

    /// Rows are divided only at multiples of this power of two, so floats may be added within one in a fixed order.
    fn granule(&self) -> u64 {
        1
    }

    fn results(&self) -> Results;

    /// The inputs of which every card gets a whole copy.
    fn broadcasts(&self, gpu: &GpuModel) -> Vec<Broadcast>;

    /// The launches, in order, that process these rows. Their buffers are [`Slot`]s, which start at the first of them.
    fn launches(&self, gpu: &GpuModel, rows: Range<u64>) -> Vec<Launch>;

    /// How many times as large the real stage's broadcasts and its work on a row are. For pricing.
    fn repeats(&self) -> f64 {
        1.0
    }

    /// What the memo of the source's rows holds in a typical pass. For pricing.
    fn typical_memo(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// If a few of so many rows like the source's send the first launch down dear paths. For pricing.
    fn rare_paths(&self, _gpu: &GpuModel, _rows: u64, _has_memo: bool) -> Result<Option<RarePaths>> {
        Ok(None)
    }

    /// The same work on one thread: fills `outputs` and adds to `sums`.
    fn run_on_cpu(&self, first_row: u64, rows: &[u8], outputs: &mut [AlignedBytes], sums: &mut [i64]);
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Results {
    /// The bytes a row of each output that goes to the [`Collect`].
    pub outputs: Vec<u64>,
    /// Integers that are added up over all rows and devices, so that their order cannot matter.
    pub sum_cells: usize,
    /// Bytes that a card keeps beside each resident row, so that a pass need only add what has changed.
    ///
    /// The memo and the sums of resident rows start as zeros, and then pass together from each stage that has a memo
    /// to the next. For streamed rows the memo is a null pointer and the sums always start from zero.
    pub memo_bytes: u64,
}

/// A launch's buffers, in this order.
#[derive(Debug, Clone, Copy)]
pub enum Slot {
    Rows,
    Memo,
    Sums,
    Output(usize),
    Broadcast(usize),
}

impl Results {
    pub fn arg(&self, slot: Slot) -> Arg {
        Arg::Buffer(match slot {
            Slot::Rows => 0,
            Slot::Memo => 1,
            Slot::Sums => 2,
            Slot::Output(index) => 3 + index,
            Slot::Broadcast(index) => 3 + self.outputs.len() + index,
        })
    }

    pub fn output_bytes_per_row(&self) -> u64 {
        self.outputs.iter().sum()
    }

    pub fn sum_bytes(&self) -> u64 {
        (self.sum_cells * size_of::<i64>()) as u64
    }
}

/// Receives every row's outputs once, in runs of any length and order, from several threads.
pub trait Collect: Send + Sync {
    fn collect(&self, first_row: u64, outputs: &[&[u8]]) -> Result<()>;

    /// Ends a pass on several ranks, each of which has collected its own rows. Afterwards all must hold the same.
    fn meet(&self, _ranks: &Ranks) -> Result<()> {
        Ok(())
    }
}

/// For a stage with no outputs.
impl Collect for () {
    fn collect(&self, _: u64, _: &[&[u8]]) -> Result<()> {
        Ok(())
    }
}

/// The devices, as a workload sees them.
pub trait Sweep {
    /// Runs the stage over all its rows, on every rank, and returns the sums.
    fn sweep(&mut self, stage: Arc<dyn Stage>, collector: Arc<dyn Collect>) -> Result<Sums>;

    fn run_batches(&mut self, stage: Arc<dyn Batches>, gatherer: Arc<dyn Gather>) -> Result<()>;
}
