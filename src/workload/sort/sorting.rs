//! The pass that sorts each of its chunks.

use std::ops::Range;
use std::sync::Arc;

use super::cpu;
use super::order::Order;
use crate::data::{AlignedBytes, Room, Source};
use crate::error::Result;
use crate::launch::{Arg, Kernel, Launch};
use crate::workload::input::room_of;
use crate::workload::{
    Chunk, ChunkRows, Collect, CpuThread, Declared, Initial, Meeting, Outline, Pass, PassBuffer, Target,
};

/// Few runs are cheap to cut into ranges. Longer ones would take longer to pin than they save.
const WANTED_BYTES: u64 = 128 << 20;
/// Shorter runs would take too long to cut, however little memory there is.
const LEAST_RUN_BYTES: u64 = 2 << 20;
const REHEARSED_TILES: u64 = 6;
const COLUMNS: [[&str; 2]; 2] = [["keys", "sorted keys"], ["values", "sorted values"]];

// These mirror `kernels/sort`.
const RADIX: u64 = 256;
const CONTROL_BYTES: u64 = 8 * (4 * RADIX + 4 + 2);
const COUNTING_THREADS: u64 = 512;
const SCATTERING_THREADS: u64 = 384;

#[derive(Clone)]
pub struct Sorting {
    pub order: Order,
    /// The keys, and their values if there are any.
    pub columns: Vec<Arc<dyn Source>>,
    /// Whether the rows are those of sorted runs, by ranges of keys.
    pub is_final: bool,
}

impl Sorting {
    fn row_bytes(&self) -> u64 {
        self.columns.iter().map(|column| column.shape().row_bytes()).sum()
    }

    /// The bytes that travel with a key: its value, or else its index.
    fn carried_bytes(&self) -> u64 {
        self.columns.get(1).map_or(0, |values| if values.shape().row_bytes() == 8 { 8 } else { 4 })
    }

    fn tile_rows(&self) -> u64 {
        SCATTERING_THREADS * if self.order.key.bytes() == 8 || self.carried_bytes() == 8 { 11 } else { 20 }
    }
}

impl Pass for Sorting {
    fn outline(&self) -> Outline {
        let (kind, bytes) = (if self.is_final { "sort ranges" } else { "sort runs" }, self.row_bytes() as f64);
        Outline::streaming(kind, self.columns[0].shape(), bytes, bytes)
    }

    fn room(&self) -> Arc<Room> {
        room_of(&*self.columns[0])
    }

    fn cpu_rows(&self, rows: u64, threads: u64) -> u64 {
        let row_bytes = self.row_bytes().max(8);
        let wanted = WANTED_BYTES / row_bytes;
        // CPUs prefer smaller chunks, unless that makes very many.
        let quickest = (rows / 1024).clamp(wanted / 16, wanted);
        // Sorting a chunk takes as much again.
        let fitting = (self.room().limit().0 / 2).max(LEAST_RUN_BYTES) / row_bytes;
        (rows / threads / 8).min(quickest).max(self.columns[0].shape().block_rows()).min(fitting)
    }

    fn joins_chunks(&self) -> bool {
        self.is_final
    }

    fn rehearsal_rows(&self) -> Option<u64> {
        Some(REHEARSED_TILES * self.tile_rows())
    }

    fn declare(&self, _: Target) -> Result<Declared> {
        let chunk_rows = ChunkRows::Exactly(WANTED_BYTES / self.row_bytes().max(8));
        let mut declared = Declared { chunk_rows, ..Declared::default() };
        for (column, [input, output]) in self.columns.iter().zip(COLUMNS) {
            declared.buffers.add(PassBuffer::rows_of(input, column));
            declared.buffers.add(PassBuffer::split(output, column.shape().row_bytes()).meeting(Meeting::Collect));
        }
        Ok(declared)
    }

    fn complete(&self, target: Target, chunk: &mut Chunk) -> Result<()> {
        let (count, digits) = (chunk.len(), self.order.key.bytes() as u64);
        let (tiles, carried, null) = (count.div_ceil(self.tile_rows()), self.carried_bytes(), Arg::value(0u64));
        let [[keys, sorted_keys], [values, sorted_values]] =
            COLUMNS.map(|names| names.map(|name| chunk.buffers.arg(name)));
        let [control, words] = [("control", CONTROL_BYTES), ("words", 4 * digits * tiles * RADIX)]
            .map(|(name, bytes)| chunk.buffers.add(PassBuffer::whole(name, bytes).starting(Initial::Zeros)));
        let mut scratch = |name, row_bytes| chunk.buffers.add(PassBuffer::split(name, row_bytes));
        let key_buffers = Arg::Struct(vec![keys.clone(), sorted_keys, scratch("spare keys", digits)]);
        let width = self.row_bytes() - digits;
        let indices = (width != carried).then(|| scratch("indices", carried));
        let [from, to] = indices.clone().map_or([values.clone(), sorted_values.clone()], |indices| [null, indices]);
        let value_buffers = Arg::Struct(vec![from, to, scratch("spare values", carried)]);

        let kind = format!("{}{}", if self.order.key.is_float() { 'f' } else { 'i' }, 8 * digits);
        let [flip, keys_count] = [Arg::value(self.order.flip), Arg::value(count as u32)];
        let prepare = |name: &str| Kernel::built_in("sort/prepare", name);
        let counters = count.div_ceil(16 * COUNTING_THREADS).min(4 * u64::from(target.gpu.sms()));
        let counting = vec![flip.clone(), keys_count.clone(), keys, control.clone()];
        chunk.launches = vec![
            launch(prepare(&format!("count_{kind}")), counters, COUNTING_THREADS, counting),
            launch(prepare("plan_routes"), 1, RADIX, vec![Arg::value(digits as u32), control.clone()]),
        ];
        let scatter = Kernel::built_in("sort/scatter", &format!("scatter_{kind}_{carried}"));
        chunk.launches.extend((0..digits as u32).map(|place| {
            let args = [&flip, &keys_count, &Arg::value(place), &control, &words, &key_buffers, &value_buffers];
            launch(scatter.clone(), tiles, SCATTERING_THREADS, args.map(Arg::clone).into())
        }));
        chunk.launches.extend(indices.map(|indices| {
            let args = vec![Arg::value(count * width), Arg::value(width as u32), indices, values, sorted_values];
            let permute = Kernel::built_in("sort/permute", "permute");
            launch(permute, (count * width).div_ceil(RADIX), RADIX, args)
        }));
        Ok(())
    }

    fn run_on_cpu(&self, rows: Range<u64>, _: &mut CpuThread, collector: &dyn Collect) -> Result<()> {
        let mut sorted = <[AlignedBytes; 2]>::default();
        for (column, bytes) in self.columns.iter().zip(&mut sorted) {
            column.read(rows.clone(), bytes.resized(column.shape().bytes_of(&rows)))?;
        }
        let [keys, values] = &mut sorted;
        cpu::sort(self.order, keys, values);
        collector.collect(rows, &sorted.map(Into::into)[..self.columns.len()])
    }
}

fn launch(kernel: Kernel, blocks: u64, threads: u64, args: Vec<Arg>) -> Launch {
    Launch { kernel, grid: (blocks as u32).into(), block: (threads as u32).into(), shared_bytes: 0, args }
}
