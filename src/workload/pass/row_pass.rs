//! Shorthand for the commonest pass: it reads one source, whose rows may stay on the cards, and yields integer sums and
//! outputs by row. Every `RowPass` is a [`Pass`], and nothing but a workload knows the difference.

use std::ops::Range;
use std::sync::Arc;

use super::{
    Buffers, Chunk, Collect, CpuThread, Declared, Initial, Lifetime, Meeting, Outline, Pass, PassBuffer, Retry, Target,
};
use crate::data::{AlignedBytes, Room, Source};
use crate::error::Result;
use crate::launch::{Arg, Launch};
use crate::model::GpuModel;
use crate::timing::Extrapolation;
use crate::workload::input::room_of;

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

/// The methods that have no comment are as in [`Outline`] and [`Pass`].
pub trait RowPass: Send + Sync {
    fn kind(&self) -> &'static str;

    /// The rows, which are split between devices.
    fn source(&self) -> &Arc<dyn Source>;

    fn granule(&self) -> u64 {
        1
    }

    fn results(&self) -> Results;

    /// The inputs of which every card gets a whole copy.
    fn broadcasts(&self, gpu: &GpuModel) -> Vec<Broadcast>;

    /// The launches, in order, that process these rows. Their buffers are [`Slot`]s, which start at the first of them.
    fn launches(&self, gpu: &GpuModel, rows: Range<u64>) -> Vec<Launch>;

    /// The same work on one thread: fills `outputs` and adds to `sums`.
    fn run_on_cpu(&self, first_row: u64, rows: &[u8], outputs: &mut [AlignedBytes], sums: &mut [i64]);

    /// As [`Pass::scale`].
    fn repeats(&self) -> f64 {
        1.0
    }

    /// As [`Pass::extrapolation`], for the one launch on these rows.
    fn extrapolation(&self, _gpu: &GpuModel, _rows: Range<u64>) -> Option<Extrapolation> {
        None
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Results {
    /// The bytes a row of each output that goes to the [`Collect`].
    pub outputs: Vec<u64>,
    /// Those of further outputs, which only a chunk's own launches read.
    pub scratch: Vec<u64>,
    pub sum_cells: usize,
    /// The bytes a row of the [memo](Initial::Memo). With one, the sums of the resident rows are a memo too.
    pub memo_bytes: u64,
}

/// A launch's buffers, in this order.
#[derive(Debug, Clone, Copy)]
pub enum Slot {
    Rows,
    Sums,
    Output(usize),
    Broadcast(usize),
}

impl Results {
    pub fn outline(&self, kind: &'static str, source: &dyn Source) -> Outline {
        let (shape, output_bytes) = (source.shape(), self.outputs.iter().sum::<u64>());
        let stored_bytes = shape.dims * source.stored_element().bytes();
        Outline {
            resident_bytes: shape.row_bytes() + self.memo_bytes,
            sum_cells: self.sum_cells,
            retry: Retry::KeepRows,
            ..Outline::streaming(kind, shape, stored_bytes as f64, output_bytes as f64)
        }
    }

    /// All but the broadcasts.
    pub fn buffers(&self, rows: &Arc<dyn Source>) -> Buffers {
        let (mut buffers, sums) =
            (Buffers::default(), PassBuffer::whole("sums", (self.sum_cells * size_of::<i64>()) as u64));
        buffers.add(PassBuffer::kept_rows("rows", rows));
        buffers.add(PassBuffer::split("memo", self.memo_bytes).remembered());
        let sums =
            if self.memo_bytes > 0 { sums.remembered() } else { sums.lasting(Lifetime::Pass).starting(Initial::Zeros) };
        buffers.add(sums.meeting(Meeting::Add));
        for (index, row_bytes) in self.outputs.iter().chain(&self.scratch).enumerate() {
            let meeting = if index < self.outputs.len() { Meeting::Collect } else { Meeting::None };
            buffers.add(PassBuffer::split(&format!("output {index}"), *row_bytes).meeting(meeting));
        }
        buffers
    }

    pub fn arg(&self, slot: Slot) -> Arg {
        Arg::Buffer(match slot {
            Slot::Rows => 0,
            Slot::Sums => 2,
            Slot::Output(index) => 3 + index,
            Slot::Broadcast(index) => 3 + self.outputs.len() + self.scratch.len() + index,
        })
    }
}

impl<T: RowPass> Pass for T {
    fn outline(&self) -> Outline {
        Outline { granule: self.granule(), ..self.results().outline(self.kind(), &**self.source()) }
    }

    fn room(&self) -> Arc<Room> {
        room_of(&**self.source())
    }

    fn declare(&self, target: Target) -> Result<Declared> {
        let mut declared = Declared { buffers: self.results().buffers(self.source()), ..Declared::default() };
        for (index, bytes) in self.broadcasts(target.gpu).into_iter().enumerate() {
            declared.buffers.add(PassBuffer::holding(&format!("input {index}"), bytes).lasting(Lifetime::Pass));
        }
        Ok(declared)
    }

    fn complete(&self, target: Target, chunk: &mut Chunk) -> Result<()> {
        chunk.launches = self.launches(target.gpu, chunk.rows.clone());
        Ok(())
    }

    fn run_on_cpu(&self, rows: Range<u64>, thread: &mut CpuThread, collector: &dyn Collect) -> Result<()> {
        thread.take_block((self.source(), rows.clone()), &self.results(), collector, |block, outputs, sums| {
            RowPass::run_on_cpu(self, rows.start, block, outputs, sums);
        })
    }

    fn scale(&self) -> f64 {
        self.repeats()
    }

    fn extrapolation(&self, target: Target, chunk: &Chunk, _: &Launch, _: u64) -> Result<Option<Extrapolation>> {
        Ok(RowPass::extrapolation(self, target.gpu, chunk.rows.clone()))
    }
}
