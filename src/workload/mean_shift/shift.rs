//! The stage that moves seeds to their modes. The seeds are split between the devices, and each gets all points.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::grid::Grid;
use super::modes::Mode;
use crate::data::{AlignedBytes, Matrix, Source, Table};
use crate::error::Result;
use crate::interp::vectorised;
use crate::launch::{Arg, Launch};
use crate::model::GpuModel;
use crate::workload::distance::distance;
use crate::workload::entry::entry;
use crate::workload::{Broadcast, ExpectedPass, Gathered, Results, Slot, Stage, Sweep, Work};

/// A seed rests once its squared move is this small: a thousandth of a bandwidth, as in scikit-learn.
const RESTING: f64 = 1e-6;
/// These two mirror kernels/mean_shift/shift.cu.
const SHARED_BYTES_A_COLUMN: u64 = 36 * 8;
const MOST_WARPS: u64 = 4;

/// What a block can have on any card.
const SHARED_BYTES: u64 = 48 << 10;
const PRICED_SEEDS: usize = 1024;

/// The points that seeds climb through.
pub struct Landscape {
    grid: Grid,
    /// Offsets times this are added as integers.
    scale: f64,
    inputs: OnceLock<[Arc<[u8]>; 2]>,
}

impl Landscape {
    /// No window holds more than `most_within` points.
    pub fn new(points: &Matrix, most_within: u64) -> Arc<Self> {
        let bits = (61 - most_within.next_power_of_two().ilog2()).min(49);
        Arc::new(Self { grid: Grid::new(points), scale: (1u64 << bits) as f64, inputs: OnceLock::new() })
    }

    /// Moves the centre, and returns the points in its last window and the moves that it made.
    #[inline(always)]
    fn climb(&self, centre: &mut [f64], most_moves: u32) -> [u32; 2] {
        let (mut sums, mut corner) = (vec![0i64; centre.len()], centre.to_vec());
        let mut moves = 0;
        loop {
            let mut count = 0;
            sums.fill(0);
            corner.iter_mut().zip(&*centre).for_each(|(corner, centre)| *corner = centre.floor());
            self.grid.around(centre, 1, |_, point| {
                if distance(point, centre) <= 1.0 {
                    count += 1;
                    for ((sum, value), corner) in sums.iter_mut().zip(point).zip(&corner) {
                        *sum += ((value - corner) * self.scale).round_ties_even() as i64;
                    }
                }
            });
            if count == 0 {
                return [count, moves];
            }
            corner.iter_mut().zip(&sums).for_each(|(mean, sum)| *mean += *sum as f64 / (f64::from(count) * self.scale));
            let rests = distance(&corner, centre) <= RESTING;
            centre.copy_from_slice(&corner);
            moves += 1;
            if rests || moves == most_moves {
                return [count, moves];
            }
        }
    }
}

pub struct Shift {
    landscape: Arc<Landscape>,
    seeds: Arc<dyn Source>,
    most_moves: u32,
}

impl Shift {
    pub fn new(landscape: &Arc<Landscape>, seeds: &Matrix, most_moves: u32) -> Arc<Self> {
        Arc::new(Self { landscape: landscape.clone(), seeds: Arc::new(Table::of(seeds)), most_moves })
    }

    pub fn expected(landscape: &Arc<Landscape>, seeds: &Matrix, most_moves: u32, times: u64) -> ExpectedPass {
        let sample = seeds.select((0..seeds.len()).step_by(seeds.len().div_ceil(PRICED_SEEDS)));
        ExpectedPass {
            work: Work::Rows(Self::new(landscape, &sample, most_moves)),
            rows: seeds.len() as u64,
            times,
            reads_input: false,
        }
    }

    /// Where each seed ends.
    pub fn run(self: Arc<Self>, devices: &mut dyn Sweep) -> Result<Vec<Mode>> {
        let dims = self.seeds.shape().dims;
        let [centres, tallies] = Gathered::sweep(self, devices)?;
        let ends = bytemuck::cast_slice(&centres).chunks(dims).zip(bytemuck::cast_slice::<_, [u32; 2]>(&tallies));
        Ok(ends.map(|(centre, &[count, moves])| Mode { centre: centre.into(), count, moves }).collect())
    }
}

impl Stage for Shift {
    fn kind(&self) -> &'static str {
        "shift"
    }

    fn source(&self) -> &Arc<dyn Source> {
        &self.seeds
    }

    fn results(&self) -> Results {
        Results { outputs: vec![self.seeds.shape().row_bytes(), size_of::<[u32; 2]>() as u64], ..Results::default() }
    }

    fn broadcasts(&self, _: &GpuModel) -> Vec<Broadcast> {
        self.landscape.inputs.get_or_init(|| self.landscape.grid.inputs()).clone().map(Broadcast::from_owner).into()
    }

    fn launches(&self, _: &GpuModel, seeds: Range<u64>) -> Vec<Launch> {
        let (results, seeds) = (self.results(), seeds.end - seeds.start);
        let warp_bytes = self.seeds.shape().dims as u64 * SHARED_BYTES_A_COLUMN;
        let warps = (SHARED_BYTES / warp_bytes).min(MOST_WARPS);
        let Landscape { grid, scale, .. } = &*self.landscape;
        let values = [Arg::value(grid.frame), Arg::value(seeds), Arg::value(self.most_moves), Arg::value(*scale)];
        let buffers = [Slot::Rows, Slot::Broadcast(0), Slot::Broadcast(1), Slot::Output(0), Slot::Output(1)];
        vec![Launch {
            kernel: entry(include_str!("../../../kernels/mean_shift/shift.ptx"), "shift".into()),
            grid: (seeds.div_ceil(warps) as u32).into(),
            block: (32 * warps as u32).into(),
            shared_bytes: (warps * warp_bytes) as u32,
            args: values.into_iter().chain(buffers.map(|slot| results.arg(slot))).collect(),
        }]
    }

    fn run_on_cpu(&self, _: u64, seeds: &[u8], outputs: &mut [AlignedBytes], _: &mut [i64]) {
        let [centres, tallies] = outputs else { return };
        centres.copy_from_slice(seeds);
        let centres = bytemuck::cast_slice_mut(centres).chunks_mut(self.seeds.shape().dims);
        vectorised(
            pulp::Arch::new(),
            #[inline(always)]
            || {
                for (centre, tally) in centres.zip(bytemuck::cast_slice_mut(tallies)) {
                    *tally = self.landscape.climb(centre, self.most_moves);
                }
            },
        );
    }
}
