//! The stage that gives each row the name of its nearest point, and of equally near ones the least name.

use std::ops::Range;
use std::sync::Arc;

use super::bandwidth::Scales;
use super::grid::Grid;
use crate::data::{AlignedBytes, Matrix, Precision, Real, Source};
use crate::error::Result;
use crate::interp::vectorised;
use crate::launch::{Arg, Launch};
use crate::model::GpuModel;
use crate::random::Draws;
use crate::workload::distance::distance;
use crate::workload::entry::entry;
use crate::workload::{Broadcast, ExpectedPass, Input, LABEL_BYTES, Results, Slot, Stage, Work};

const THREADS: u32 = 128;
const PRICED_ROWS: u64 = 2048;

pub struct Nearest {
    source: Arc<dyn Source>,
    scales: Scales,
    grid: Grid,
    /// In the grid's order.
    names: Vec<i32>,
}

impl Nearest {
    /// The points are in the rows' own units. Without `names`, their places are their names.
    pub fn new(source: &Arc<dyn Source>, scales: &Scales, points: Matrix, names: Option<&[i32]>) -> Result<Arc<Self>> {
        let grid = Grid::new(&scales.apply(points)?);
        let name = |origin: &u32| names.map_or(*origin as i32, |names| names[*origin as usize]);
        let names = grid.origins.iter().map(name).collect();
        Ok(Arc::new(Self { source: source.clone(), scales: scales.clone(), grid, names }))
    }

    pub fn expected(input: &Input, scales: &Scales, points: Matrix) -> Result<ExpectedPass> {
        let sample: Arc<dyn Source> = Arc::new(input.sample(PRICED_ROWS, Draws::new(0))?);
        let stage = Self::new(&sample, scales, points, None)?;
        Ok(ExpectedPass { work: Work::Rows(stage), rows: input.shape().rows, times: 1, reads_input: true })
    }

    #[inline(always)]
    fn run<T: Real>(&self, rows: &[T], labels: &mut [i32]) {
        let mut scaled = self.scales.0.clone();
        for (row, label) in rows.chunks(scaled.len()).zip(labels) {
            scaled.iter_mut().zip(row).zip(&self.scales.0).for_each(|((to, x), scale)| *to = (*x).into() * scale);
            let (mut best, mut reach) = ((f64::INFINITY, i32::MAX), 1);
            loop {
                let is_everything = self.grid.around(&scaled, reach, |place, point| {
                    let found = (distance(point, &scaled), self.names[place]);
                    best = if found < best { found } else { best };
                });
                if is_everything || best.0 < f64::from(reach).powi(2) {
                    break;
                }
                reach *= 2;
            }
            *label = best.1;
        }
    }
}

impl Stage for Nearest {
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
        let own = [bytemuck::cast_slice(&self.scales.0).into(), bytemuck::cast_slice(&self.names).into()];
        self.grid.inputs().into_iter().chain(own).map(Broadcast::from_owner).collect()
    }

    fn launches(&self, _: &GpuModel, rows: Range<u64>) -> Vec<Launch> {
        let (results, rows) = (self.results(), rows.end - rows.start);
        let buffers = [Slot::Rows].into_iter().chain((0..4).map(Slot::Broadcast)).chain([Slot::Output(0)]);
        let name = format!("nearest_{}", self.source.shape().precision());
        vec![Launch {
            kernel: entry(include_str!("../../../kernels/mean_shift/nearest.ptx"), name),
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
                Precision::F32 => self.run::<f32>(bytemuck::cast_slice(rows), labels),
                Precision::F64 => self.run::<f64>(bytemuck::cast_slice(rows), labels),
            },
        );
    }
}
