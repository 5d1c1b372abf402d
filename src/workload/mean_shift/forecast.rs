//! The seeds of a run, and the work that they will be.

use std::sync::Arc;

use super::bandwidth::Scales;
use super::grid::Points;
use super::landscape::Landscape;
use super::limits::check_size;
use super::nearest::Nearest;
use super::options::Options;
use super::seeds::Seeds;
use super::shift::Shift;
use crate::data::checked_matrix;
use crate::error::{Error, Result};
use crate::random::Draws;
use crate::workload::{Forecast, HostWork, Input, LABEL_BYTES};

/// More values than this are forecast from a sample.
const SAMPLED_VALUES: u64 = 1 << 20;

/// The rows, and the seeds at their starting positions.
pub struct Start {
    pub landscape: Landscape,
    pub seeds: Arc<Seeds>,
}

impl Start {
    pub fn new(points: &impl Points<Fault = Error>) -> Result<Self> {
        let landscape = Landscape::new(points, points.count() as u64)?;
        let (seeds, _) = Seeds::of(&landscape.grid, &[points.count()], points.dims());
        Ok(Self { landscape, seeds })
    }

    /// These rows may be a sample of the input's.
    pub fn forecast(&self, input: &Input, scales: &Scales, most_moves: u32) -> Result<Forecast> {
        // There are never more modes than seeds, so these bound the cost of labelling.
        let modes = self.seeds.unscaled(scales);
        let repeats = input.shape().rows as f64 / self.landscape.grid.places.len() as f64;
        Ok(Forecast {
            passes: vec![
                Shift::expected(&self.landscape, &self.seeds, most_moves, repeats),
                Nearest::expected(input, scales, &modes)?,
            ],
            items: "seeds",
            host: HostWork::default(),
            written_bytes: vec![input.shape().rows * LABEL_BYTES],
        })
    }
}

/// The cost depends on how densely the rows lie, which a sample shows. Given only a shape, we assume random noise.
pub fn forecast(options: &Options, input: &Input) -> Result<Forecast> {
    let shape = input.shape();
    let scales = options.scales(shape.dims)?;
    check_size(shape)?;
    let sampled = SAMPLED_VALUES / shape.dims as u64;
    if shape.rows <= sampled {
        let start = match input {
            Input::Rows(source) => Start::new(&scales.of(&checked_matrix(&**source)?))?,
            Input::Shape(..) => Start::new(&scales.of(&input.sample(shape.rows, Draws::new(0))?.to_matrix()))?,
        };
        return start.forecast(input, &scales, options.max_iter);
    }

    let sample = input.sample(sampled, Draws::new(0))?.to_matrix();
    let start = Start::new(&scales.of(&sample))?;
    let (_, in_half) = Seeds::of(&start.landscape.grid, &[sample.len() / 2], shape.dims);
    // We assume that the number of seeds keeps growing at the rate seen between half of the sample and all of it.
    let growth = (start.seeds.len() as f64 / in_half[0] as f64).clamp(1.0, 2.0);
    let seeds = start.seeds.len() as f64 * growth.powf((shape.rows as f64 / sampled as f64).log2());
    let mut forecast = start.forecast(input, &scales, options.max_iter)?;
    forecast.passes[0].rows = (seeds as u64).min(shape.rows);
    Ok(forecast)
}
