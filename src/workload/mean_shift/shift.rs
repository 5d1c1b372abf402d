//! The stage that moves seeds to their modes. The seeds are split between the devices, and each gets all points.

use std::ops::Range;
use std::sync::Arc;

use super::grid::GROUP;
use super::journeys::Journeys;
use super::landscape::{Landscape, Tally};
use super::modes::End;
use super::seeds::Seeds;
use super::stand_in::stand_in;
use crate::data::{AlignedBytes, Source, Table};
use crate::error::Result;
use crate::interp::vectorised;
use crate::launch::{Arg, Kernel, Launch};
use crate::model::GpuModel;
use crate::timing::Extrapolation;
use crate::workload::{Broadcast, ExpectedPass, Gathered, Results, RowPass, Slot, Sweep};

/// These two mirror kernels/mean_shift/shift.cu.
const SHARED_BYTES_PER_COLUMN: u64 = 36 * 8;
const WIDE_THREADS: u32 = 512;
const WARPS: u64 = 4;
/// What a block can have on any card.
const SHARED_BYTES: u64 = 48 << 10;

/// The pass is priced on at most this many seeds, and at most this many values.
const PRICED_SEEDS: usize = 1024;
const PRICED_VALUES: usize = 1 << 15;

pub struct Shift {
    landscape: Landscape,
    seeds: Arc<dyn Source>,
    most_moves: u32,
    /// In a forecast, the real number of points divided by the number that are priced.
    repeats: f64,
    journeys: Option<Journeys>,
}

/// The seeds' final positions.
pub struct Ends {
    centres: AlignedBytes,
    tallies: AlignedBytes,
    dims: usize,
    were_rows: bool,
}

impl Ends {
    pub fn tallies(&self) -> &[Tally] {
        bytemuck::cast_slice(&self.tallies)
    }

    pub fn of(&self, seeds: Range<usize>) -> impl Iterator<Item = End<'_>> {
        seeds.map(|seed| {
            let centre = &bytemuck::cast_slice(&self.centres)[seed * self.dims..][..self.dims];
            let count = self.tallies()[seed].count;
            // Mean shift never lowers the density, so a row that ends with one point in its window never had another.
            End { centre, count, is_alone: self.were_rows && count == 1 }
        })
    }
}

impl Shift {
    pub fn run(landscape: &Landscape, seeds: &Arc<Seeds>, most_moves: u32, devices: &mut dyn Sweep) -> Result<Ends> {
        let (dims, were_rows) = (landscape.grid.dims(), seeds.are_rows);
        let stage =
            Self { landscape: landscape.clone(), seeds: seeds.clone(), most_moves, repeats: 1.0, journeys: None };
        let [centres, tallies] = Gathered::sweep(Arc::new(stage), devices)?;
        Ok(Ends { centres, tallies, dims, were_rows })
    }

    /// The real data has `repeats` times as many rows as the landscape.
    pub fn expected(landscape: &Landscape, seeds: &Seeds, most_moves: u32, repeats: f64) -> ExpectedPass {
        let sample = seeds.sample((PRICED_VALUES / landscape.grid.dims()).min(PRICED_SEEDS));
        let (grid, thinning) = stand_in(&landscape.grid, &sample, WIDE_THREADS as usize);
        let journeys = Some(Journeys::new(landscape, seeds, most_moves));
        let (landscape, repeats) = (Landscape { grid, ..*landscape }, repeats * thinning);
        let stage = Self { landscape, seeds: Arc::new(Table::of(&sample)), most_moves, repeats, journeys };
        ExpectedPass { work: Arc::new(stage), rows: seeds.len() as u64, times: 1, reads_input: false }
    }

    fn shared_bytes(&self) -> u64 {
        WARPS * SHARED_BYTES_PER_COLUMN * self.landscape.grid.dims() as u64
    }

    /// Whether the sums are too large for shared memory. They then go to an extra output, which is only scratch space.
    fn is_wide(&self) -> bool {
        self.shared_bytes() > SHARED_BYTES
    }

    fn launch(&self, seeds: u64, most_moves: u32) -> Launch {
        let results = self.results();
        let Landscape { grid, scale } = &self.landscape;
        let values = [Arg::value(grid.frame), Arg::value(seeds), Arg::value(most_moves), Arg::value(*scale)];
        let outputs = (0..results.outputs.len()).map(Slot::Output);
        let buffers = [Slot::Rows, Slot::Broadcast(0), Slot::Broadcast(1)].into_iter().chain(outputs);
        let (name, blocks, threads, shared_bytes) = match self.is_wide() {
            true => ("shift_wide", seeds, WIDE_THREADS, 0),
            false => ("shift", seeds.div_ceil(WARPS), 32 * WARPS as u32, self.shared_bytes() as u32),
        };
        Launch {
            kernel: Kernel::built_in("mean_shift/shift", name),
            grid: (blocks as u32).into(),
            block: threads.into(),
            shared_bytes,
            args: values.into_iter().chain(buffers.map(|slot| results.arg(slot))).collect(),
        }
    }
}

impl RowPass for Shift {
    fn kind(&self) -> &'static str {
        "shift"
    }

    fn source(&self) -> &Arc<dyn Source> {
        &self.seeds
    }

    fn results(&self) -> Results {
        let row_bytes = self.seeds.shape().row_bytes();
        let outputs = [row_bytes, size_of::<Tally>() as u64].into_iter().chain(self.is_wide().then_some(row_bytes));
        Results { outputs: outputs.collect(), ..Results::default() }
    }

    fn broadcasts(&self, _: &GpuModel) -> Vec<Broadcast> {
        self.landscape.grid.broadcasts().into()
    }

    fn repeats(&self) -> f64 {
        self.repeats
    }

    fn launches(&self, _: &GpuModel, seeds: Range<u64>) -> Vec<Launch> {
        vec![self.launch(seeds.end - seeds.start, self.most_moves)]
    }

    fn extrapolation(&self, gpu: &GpuModel, seeds: Range<u64>) -> Option<Extrapolation> {
        let one_move = self.launch(seeds.end - seeds.start, 1);
        let threads = f64::from(gpu.sms() * gpu.figures().threads_per_multiprocessor);
        let waves = (one_move.grid.count() * one_move.block.count()) as f64 / threads;
        let rounds = self.repeats * self.journeys.as_ref()?.length(waves);
        Some(Extrapolation { launches: [one_move.clone(), one_move], rounds })
    }

    fn run_on_cpu(&self, _: u64, seeds: &[u8], outputs: &mut [AlignedBytes], _: &mut [i64]) {
        let [centres, tallies, ..] = outputs else { return };
        centres.copy_from_slice(seeds);
        let groups = bytemuck::cast_slice_mut(centres).chunks_mut(GROUP * self.seeds.shape().dims);
        vectorised(
            pulp::Arch::new(),
            #[inline(always)]
            || {
                for (centres, tallies) in groups.zip(bytemuck::cast_slice_mut(tallies).chunks_mut(GROUP)) {
                    self.landscape.climb(centres, tallies, self.most_moves);
                }
            },
        );
    }
}
