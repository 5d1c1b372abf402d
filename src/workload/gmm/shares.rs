//! The pass that gives each row its log density, and its probability in each component.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use bytes::Bytes;
use pulp::{Simd, WithSimd};

use super::cpu::Tile;
use super::densities::Densities;
use super::launch::THREADS;
use super::mixture::{Covariance, Mixture};
use super::task::TILE_ROWS;
use crate::data::{AlignedBytes, ArrayWriter, PROBABILITIES, Source};
use crate::error::Result;
use crate::launch::{Arg, Kernel, Launch, Scalar};
use crate::model::GpuModel;
use crate::random::Draws;
use crate::ranks::Ranks;
use crate::workload::answers::LOG_DENSITY;
use crate::workload::{Answers, Broadcast, Collect, ExpectedPass, Input, Results, RowPass, Setting, Slot, Sweep};

pub const ANSWERS: &[&str] = &[PROBABILITIES, LOG_DENSITY];
const PRICED_ROWS: u64 = 1024;

pub struct Shares {
    rows: Arc<dyn Source>,
    densities: Densities,
    /// It is taken off each log density, which is then that of the row in the data's own units.
    log_volume: f64,
    has_probabilities: bool,
}

impl Shares {
    /// Writes those that are asked for.
    pub fn write(rows: &Arc<dyn Source>, mixture: &Mixture, setting: &Setting, devices: &mut dyn Sweep) -> Result<()> {
        if !setting.answers.needs_densities() {
            return Ok(());
        }
        let (shape, has_probabilities) = ([rows.shape().rows, mixture.len() as u64], setting.answers.probabilities);
        let mut files = vec![setting.share_by_row(LOG_DENSITY, Scalar::F64, &shape[..1])?];
        files.extend(has_probabilities.then(|| setting.share_by_row(PROBABILITIES, Scalar::F64, &shape)).transpose()?);
        let (densities, log_volume) = (Densities::of(mixture)?, setting.preparation.log_volume());
        let pass = Self { rows: rows.clone(), densities, log_volume, has_probabilities };
        devices.sweep(Arc::new(pass), Arc::new(Files(files))).map(drop)
    }

    /// None unless it is asked for.
    pub fn expected(
        input: &Input,
        count: usize,
        covariance: Covariance,
        answers: Answers,
    ) -> Result<Option<ExpectedPass>> {
        if !answers.needs_densities() {
            return Ok(None);
        }
        let sample = input.sample(PRICED_ROWS.min(input.shape().block_rows()), Draws::new(0))?;
        let means = sample.to_matrix().select((0..count).map(|index| index % sample.shape().rows as usize));
        let densities = Densities::of(&Mixture::spheres(&means, covariance, 1.0))?;
        let work =
            Self { rows: Arc::new(sample), densities, log_volume: 0.0, has_probabilities: answers.probabilities };
        Ok(Some(ExpectedPass { work: Arc::new(work), rows: input.shape().rows, times: 1, reads_input: true }))
    }
}

impl RowPass for Shares {
    fn kind(&self) -> &'static str {
        "shares"
    }

    fn source(&self) -> &Arc<dyn Source> {
        &self.rows
    }

    fn granule(&self) -> u64 {
        TILE_ROWS as u64
    }

    fn results(&self) -> Results {
        let values = [1].into_iter().chain(self.has_probabilities.then_some(self.densities.len()));
        Results { outputs: values.map(|count| (count * size_of::<f64>()) as u64).collect(), ..Results::default() }
    }

    fn broadcasts(&self, _: &GpuModel) -> Vec<Broadcast> {
        vec![Broadcast::copy_from_slice(cast_slice(&self.densities.table))]
    }

    fn launches(&self, _: &GpuModel, rows: Range<u64>) -> Vec<Launch> {
        let (results, rows, densities) = (self.results(), rows.end - rows.start, &self.densities);
        let sizes =
            [densities.dims, densities.len(), densities.record_len, (densities.factors == Covariance::Full).into()];
        let mut args = vec![Arg::value(rows)];
        args.extend(sizes.map(|size| Arg::value(size as u32)));
        args.push(Arg::value(self.log_volume));
        args.extend([Slot::Rows, Slot::Broadcast(0), Slot::Output(0)].map(|slot| results.arg(slot)));
        args.push(if self.has_probabilities { results.arg(Slot::Output(1)) } else { Arg::value(0u64) });
        vec![Launch {
            kernel: Kernel::built_in("gmm/shares", &format!("shares_{}", self.rows.shape().precision())),
            grid: (rows.div_ceil(2 * u64::from(THREADS)) as u32).into(),
            block: THREADS.into(),
            shared_bytes: 0,
            args,
        }]
    }

    fn run_on_cpu(&self, _: u64, rows: &[u8], outputs: &mut [AlignedBytes], _: &mut [i64]) {
        pulp::Arch::new().dispatch(Block(self, &self.rows.shape().precision().widened(rows), outputs));
    }
}

/// One thread's rows and their outputs.
struct Block<'a>(&'a Shares, &'a [f64], &'a mut [AlignedBytes]);

impl WithSimd for Block<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(Shares { densities, log_volume, .. }, rows, [log_densities, probabilities @ ..]) = self else {
            return;
        };
        let probabilities =
            probabilities.iter_mut().flat_map(|all| cast_slice_mut(all).chunks_mut(TILE_ROWS * densities.len()));
        let (mut tile, mut probabilities) = (Tile::default(), probabilities);
        let tiles =
            rows.chunks(TILE_ROWS * densities.dims).zip(cast_slice_mut::<_, f64>(log_densities).chunks_mut(TILE_ROWS));
        for (rows, log_densities) in tiles {
            tile.load(rows, densities.dims);
            let found = tile.shares(simd, densities, probabilities.next().unwrap_or_default());
            log_densities.iter_mut().zip(found).for_each(|(to, found)| *to = found - log_volume);
        }
    }
}

struct Files(Vec<ArrayWriter>);

impl Collect for Files {
    fn collect(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        self.0.iter().zip(outputs).try_for_each(|(file, bytes)| file.write(rows.start, bytes))
    }

    fn meet(&self, _: &Ranks) -> Result<()> {
        self.0.iter().try_for_each(ArrayWriter::flush)
    }
}
