//! The stage that labels each row with its nearest point. Ties go to the first.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice;
use rayon::prelude::*;

use super::bandwidth::Scales;
use super::grid::{GROUP, Grid, TILE};
use super::stand_in::stand_in;
use crate::data::{AlignedBytes, Matrix, Precision, Real, Source};
use crate::error::Result;
use crate::interp::vectorised;
use crate::launch::{Arg, Kernel, Launch};
use crate::model::GpuModel;
use crate::random::Draws;
use crate::workload::{Broadcast, ExpectedPass, Input, LABEL_BYTES, Results, RowPass, Slot};

const THREADS: u32 = 128;
const PRICED_ROWS: u64 = 2048;
const PRICED_VALUES: u64 = 1 << 18;

pub struct Nearest {
    source: Arc<dyn Source>,
    scales: Scales,
    grid: Arc<Grid>,
    origins: Vec<u32>,
    names: Vec<i32>,
    /// In a forecast, the real number of points divided by the number that are priced.
    repeats: f64,
}

impl Nearest {
    /// The points are in the rows' own units. `names` are their labels; without them, a point's label is its index.
    pub fn new(source: &Arc<dyn Source>, scales: &Scales, points: &Matrix, names: Option<&[i32]>) -> Result<Arc<Self>> {
        let names = names.map_or_else(|| (0..points.len() as i32).collect(), Vec::from);
        Ok(Self::in_grid(source, scales, Grid::new(&scales.of(points))?, names))
    }

    /// The grid's points are in units of the bandwidth.
    pub fn in_grid(source: &Arc<dyn Source>, scales: &Scales, grid: Grid, names: Vec<i32>) -> Arc<Self> {
        let (source, scales, origins) = (source.clone(), scales.clone(), grid.origins());
        Arc::new(Self { source, scales, grid: Arc::new(grid), origins, names, repeats: 1.0 })
    }

    pub fn expected(input: &Input, scales: &Scales, points: &Matrix) -> Result<ExpectedPass> {
        let rows = (PRICED_VALUES / input.shape().dims as u64).min(PRICED_ROWS);
        let source = input.stand_in(rows, Draws::new(0));
        let grid = Arc::new(Grid::new(&scales.of(points))?);
        let centres = grid.gather(&Vec::from_iter((0..points.len() as u32).step_by(points.len().div_ceil(GROUP))));
        let (grid, repeats) = stand_in(&grid, &centres, TILE);
        let (origins, names) = (grid.origins(), vec![0; grid.places.len()]);
        let stage = Arc::new(Self { source, scales: scales.clone(), grid, origins, names, repeats });
        Ok(ExpectedPass { work: stage, rows: input.shape().rows, times: 1, reads_input: true })
    }

    #[inline(always)]
    fn run<T: Real>(&self, rows: &[T], labels: &mut [i32]) {
        let mut group = Matrix { dims: self.grid.dims(), values: Vec::new() };
        for (rows, labels) in rows.chunks(GROUP * group.dims).zip(labels.chunks_mut(GROUP)) {
            group.values.clear();
            for row in rows.chunks(group.dims) {
                group.values.extend(row.iter().zip(&self.scales.0).map(|(x, scale)| (*x).into() * scale));
            }
            labels
                .iter_mut()
                .zip(search(&self.grid, &self.origins, &Vec::from_iter(group.rows())))
                .for_each(|(label, point)| *label = self.names[point as usize]);
        }
    }
}

impl RowPass for Nearest {
    fn kind(&self) -> &'static str {
        "label"
    }

    fn source(&self) -> &Arc<dyn Source> {
        &self.source
    }

    fn results(&self) -> Results {
        Results { outputs: vec![LABEL_BYTES], ..Results::default() }
    }

    fn broadcasts(&self, _: &GpuModel) -> Vec<Broadcast> {
        let own = [cast_slice(&self.scales.0), cast_slice(&self.origins), cast_slice(&self.names)];
        self.grid.broadcasts().into_iter().chain(own.map(Broadcast::copy_from_slice)).collect()
    }

    fn repeats(&self) -> f64 {
        self.repeats
    }

    fn launches(&self, _: &GpuModel, rows: Range<u64>) -> Vec<Launch> {
        let (results, rows) = (self.results(), rows.end - rows.start);
        let buffers = [Slot::Rows].into_iter().chain((0..5).map(Slot::Broadcast)).chain([Slot::Output(0)]);
        let name = format!("nearest_{}", self.source.shape().precision());
        vec![Launch {
            kernel: Kernel::built_in("mean_shift/nearest", &name),
            grid: (rows.div_ceil(THREADS.into()) as u32).into(),
            block: THREADS.into(),
            shared_bytes: 0,
            args: [Arg::value(self.grid.frame), Arg::value(rows)]
                .into_iter()
                .chain(buffers.map(|slot| results.arg(slot)))
                .collect(),
        }]
    }

    fn run_on_cpu(&self, _: u64, rows: &[u8], outputs: &mut [AlignedBytes], _: &mut [i64]) {
        let labels = bytemuck::cast_slice_mut(&mut outputs[0]);
        vectorised(
            pulp::Arch::new(),
            #[inline(always)]
            || match self.source.shape().precision() {
                Precision::F32 => self.run::<f32>(cast_slice(rows), labels),
                Precision::F64 => self.run::<f64>(cast_slice(rows), labels),
            },
        );
    }
}

/// The index of the nearest point to each of these rows, found on the host.
pub fn nearest_points(points: &[&[f64]], rows: &[&[f64]]) -> Vec<usize> {
    let grid = Grid::of(points);
    let origins = grid.origins();
    let of_group = |group: &[&[f64]]| {
        let found = vectorised(
            pulp::Arch::new(),
            #[inline(always)]
            || search(&grid, &origins, group),
        );
        found.into_iter().take(group.len()).map(|point| point as usize)
    };
    rows.par_chunks(GROUP).flat_map_iter(of_group).collect()
}

/// Finds the nearest points for a group of rows, in ever larger cubes of cells until no point outside can be nearer.
#[inline(always)]
fn search(grid: &Grid, origins: &[u32], rows: &[&[f64]]) -> [u32; GROUP] {
    let (mut best, mut unsure, mut reach) = ([(f64::INFINITY, 0); GROUP], Vec::from_iter(0..rows.len()), 1);
    while !unsure.is_empty() {
        grid.search(
            unsure.iter().map(|row| (*row, rows[*row])),
            reach,
            #[inline(always)]
            |row, tile| {
                let Some(distances) = tile.distances(rows[row], best[row].0) else { return };
                for lane in tile.lanes {
                    if distances[lane] <= best[row].0 {
                        let found = (distances[lane], origins[tile.first_place + lane]);
                        best[row] = if found < best[row] { found } else { best[row] };
                    }
                }
            },
        );
        unsure.retain(|row| !grid.frame.is_spanned_by(reach) && best[*row].0 >= f64::from(reach).powi(2));
        reach *= 2;
    }
    best.map(|(_, point)| point)
}
