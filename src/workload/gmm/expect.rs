//! The one stage of EM: any number of mixtures, each on its own block of the rows, in one sweep.

use std::ops::Range;
use std::sync::Arc;

use pulp::{Simd, WithSimd};

use super::cpu::Tile;
use super::launch;
use super::task::{Sharing, TILE_ROWS, Task};
use crate::data::{AlignedBytes, Precision, Real, Shape, Source, Weights};
use crate::launch::{Arg, Launch};
use crate::model::GpuModel;
use crate::workload::weighted::with_weights;
use crate::workload::{Broadcast, LABEL_BYTES, Pass, Results, RowPass, Slot};

/// Rows divided into blocks that start every `block_rows` rows. A block may end before the next begins.
#[derive(Clone)]
pub struct Blocked {
    pub source: Arc<dyn Source>,
    /// A multiple of the tile's rows.
    pub block_rows: u64,
    pub blocks: usize,
    pub weights: Option<Arc<Weights>>,
}

impl Blocked {
    /// All rows as one block. `source` may be only a sample of those rows.
    pub fn whole(source: &Arc<dyn Source>, rows: u64) -> Self {
        Self { source: source.clone(), block_rows: rows.next_multiple_of(TILE_ROWS as u64), blocks: 1, weights: None }
    }
}

pub struct Expect {
    rows: Blocked,
    /// The tasks in the order of their blocks, each with the index of its first cell in the sums.
    tasks: Vec<(Task, usize)>,
    cells: usize,
    /// Whether the stage also outputs each row's likeliest component. If so, it has one task.
    labels: bool,
}

impl Expect {
    pub fn new(rows: &Blocked, tasks: Vec<Task>, labels: bool) -> Arc<Self> {
        let mut cells = 0;
        let place = |task: Task| {
            let first = cells;
            cells += task.cells();
            (task, first)
        };
        let tasks = tasks.into_iter().map(place).collect();
        Arc::new(Self { rows: rows.clone(), tasks, cells, labels })
    }

    pub fn pass(self: &Arc<Self>) -> Arc<dyn Pass> {
        with_weights(self.clone(), self.rows.weights.as_ref())
    }

    /// A task, and its part of the sums.
    pub fn outcome<'a>(&self, index: usize, sums: &'a [i64]) -> (&Task, &'a [i64]) {
        let (task, first) = &self.tasks[index];
        (task, &sums[*first..][..task.cells()])
    }

    fn tasks_of(&self, block: usize) -> &[(Task, usize)] {
        let [start, end] = [block, block + 1].map(|block| self.tasks.partition_point(|(task, _)| task.block < block));
        &self.tasks[start..end]
    }

    fn by_block(&self) -> Vec<&[(Task, usize)]> {
        (0..self.rows.blocks).map(|block| self.tasks_of(block)).collect()
    }

    #[inline(always)]
    fn run<S: Simd, T: Real>(&self, simd: S, first_row: u64, rows: &[T], labels: &mut [i32], sums: &mut [i64]) {
        let (dims, mut tile) = (self.rows.source.shape().dims, Tile::default());
        for (index, rows) in rows.chunks(TILE_ROWS * dims).enumerate() {
            let row = first_row + (index * TILE_ROWS) as u64;
            let tasks = self.tasks_of((row / self.rows.block_rows) as usize);
            let left = tasks.first().map_or(0, |(task, _)| task.rows.saturating_sub(row % self.rows.block_rows));
            if left == 0 {
                continue;
            }
            tile.load(&rows[..rows.len().min(left as usize * dims)], dims);
            let weights = self.rows.weights.as_ref().map_or(&[][..], |weights| &weights.all()[row as usize..]);
            for (task, first) in tasks {
                let found = tile.expect(simd, task, weights, &mut sums[*first..]);
                labels.iter_mut().skip(index * TILE_ROWS).zip(found).for_each(|(label, found)| *label = found as i32);
            }
        }
    }
}

impl RowPass for Expect {
    fn kind(&self) -> &'static str {
        match self.tasks[0].0.sharing {
            _ if self.labels => "label",
            Sharing::Hard => "partition",
            Sharing::Soft => "expect",
        }
    }

    fn source(&self) -> &Arc<dyn Source> {
        &self.rows.source
    }

    fn granule(&self) -> u64 {
        TILE_ROWS as u64
    }

    fn results(&self) -> Results {
        Results {
            outputs: Vec::from_iter(self.labels.then_some(LABEL_BYTES)),
            sum_cells: self.cells,
            ..Results::default()
        }
    }

    fn broadcasts(&self, _: &GpuModel) -> Vec<Broadcast> {
        launch::inputs(&self.by_block()).map(Broadcast::from_owner).into()
    }

    fn launches(&self, gpu: &GpuModel, rows: Range<u64>) -> Vec<Launch> {
        let (results, shape) = (self.results(), Shape { rows: rows.end - rows.start, ..self.rows.source.shape() });
        let [data, tasks, tables, cells] =
            [Slot::Rows, Slot::Broadcast(0), Slot::Broadcast(1), Slot::Sums].map(|slot| results.arg(slot));
        let labels = if self.labels { results.arg(Slot::Output(0)) } else { Arg::value(0u64) };
        let place = launch::Place { first_row: rows.start, block_rows: self.rows.block_rows, shape };
        let weights = self.rows.weights.as_ref().map(|_| results.arg(Slot::Broadcast(2)));
        vec![launch::expect(gpu, place, &self.by_block(), [data, tasks, tables, cells, labels], weights)]
    }

    fn run_on_cpu(&self, first_row: u64, rows: &[u8], outputs: &mut [AlignedBytes], sums: &mut [i64]) {
        let labels = outputs.first_mut().map_or(&mut [][..], |labels| bytemuck::cast_slice_mut(labels));
        pulp::Arch::new().dispatch(Block { stage: self, first_row, rows, labels, sums });
    }
}

/// One thread's rows, to be processed with the widest SIMD that the CPU has.
struct Block<'a> {
    stage: &'a Expect,
    first_row: u64,
    rows: &'a [u8],
    labels: &'a mut [i32],
    sums: &'a mut [i64],
}

impl WithSimd for Block<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { stage, first_row, rows, labels, sums } = self;
        match stage.rows.source.shape().precision() {
            Precision::F32 => stage.run::<S, f32>(simd, first_row, bytemuck::cast_slice(rows), labels, sums),
            Precision::F64 => stage.run::<S, f64>(simd, first_row, bytemuck::cast_slice(rows), labels, sums),
        }
    }
}
