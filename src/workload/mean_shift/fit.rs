//! A whole run: shift the seeds, keep the distinct modes, and label each row with the nearest.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bandwidth::Scales;
use super::modes::{distinct_modes, seeds};
use super::nearest::Nearest;
use super::options::Options;
use super::shift::{Landscape, Shift};
use crate::data::{Matrix, Shape, Source, Survey, Table};
use crate::error::{Error, Result};
use crate::packed::Packed;
use crate::random::Draws;
use crate::units::Seconds;
use crate::workload::kmeans::CENTRES;
use crate::workload::{Forecast, Input, LABEL_BYTES, LabelFile, Phase, Setting, Summary, Sweep, Workload};

/// Every device holds all rows, and the host a few copies of them.
const MOST_VALUES: u64 = 1 << 28;

pub struct MeanShift {
    source: Arc<dyn Source>,
    scales: Scales,
    landscape: Arc<Landscape>,
    seeds: Matrix,
    most_moves: u32,
    setting: Setting,
    state: State,
}

#[derive(Serialize, Deserialize)]
enum State {
    Shifting,
    Writing { centres: Matrix, summary: Summary },
    Finished(Summary),
}

/// The cost lies in how the rows crowd, so all of them are read. A shape alone stands for noise.
pub fn forecast(options: &Options, input: &Input) -> Result<Forecast> {
    check_size(input.shape())?;
    let source = match input {
        Input::Rows(source) => source.clone(),
        Input::Shape(shape) => Arc::new(Table::blobs(*shape, 1, 0.0, Draws::new(0))),
    };
    MeanShift::new(options, source, &Setting::alone(Path::new("")))?.forecast()
}

fn check_size(shape: Shape) -> Result<()> {
    match shape.rows * shape.dims as u64 <= MOST_VALUES {
        true => Ok(()),
        false => Err(Error::input(format!(
            "mean-shift holds all rows at once, and {shape} is more than its 2^28 values; mg takes any number"
        ))),
    }
}

impl MeanShift {
    pub fn new(options: &Options, source: Arc<dyn Source>, setting: &Setting) -> Result<Self> {
        let scales = options.scales(source.shape().dims)?;
        check_size(source.shape())?;
        let table = Table::read(&*source)?;
        setting.depend_on(&Survey::of(&table)?.digest.to_le_bytes());
        let points = scales.apply(table.to_matrix())?;
        let (landscape, seeds) = rayon::join(|| Landscape::new(&points, points.len() as u64), || seeds(&points));
        let (most_moves, setting) = (options.max_iter, setting.clone());
        Ok(Self { source, scales, landscape, seeds, most_moves, setting, state: State::Shifting })
    }

    fn shift(&self, devices: &mut dyn Sweep) -> Result<State> {
        let ends = Shift::new(&self.landscape, &self.seeds, self.most_moves).run(devices)?;
        let iterations = ends.iter().map(|end| end.moves).max().unwrap_or(0);
        let restless = ends.iter().filter(|end| end.moves == self.most_moves).count();
        let warning = (restless > 0).then(|| format!("{restless} of the {} seeds reached --max-iter", ends.len()));
        let centres = self.scales.undo(distinct_modes(&ends, self.seeds.dims));
        let (converged, clusters, warnings) = (restless == 0, centres.len(), Vec::from_iter(warning));
        Ok(State::Writing {
            centres,
            summary: Summary { iterations, converged, clusters, warnings, ..Summary::default() },
        })
    }

    fn write(&self, centres: &Matrix, devices: &mut dyn Sweep) -> Result<()> {
        self.setting.save_matrix(CENTRES, centres)?;
        let file = LabelFile::create(&self.setting, self.source.shape().rows)?;
        devices.sweep(Nearest::new(&self.source, &self.scales, centres.clone(), None)?, Arc::new(file)).map(drop)
    }
}

impl Workload for MeanShift {
    fn forecast(&self) -> Result<Forecast> {
        // There are never more modes than seeds, so these bound the memory.
        let labelling =
            Nearest::expected(&Input::Rows(self.source.clone()), &self.scales, self.scales.undo(self.seeds.clone()))?;
        Ok(Forecast {
            passes: vec![Shift::expected(&self.landscape, &self.seeds, self.most_moves, 1), labelling],
            items: "seeds",
            host_seconds: Seconds(0.0),
            written_bytes: self.source.shape().rows * LABEL_BYTES,
        })
    }

    fn phase(&self) -> Option<Phase> {
        match self.state {
            State::Shifting => Some(Phase::Iterating),
            State::Writing { .. } => Some(Phase::Writing),
            State::Finished(_) => None,
        }
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        self.state = match &self.state {
            State::Shifting => self.shift(devices)?,
            State::Writing { centres, summary } => {
                self.write(centres, devices).map(|()| State::Finished(summary.clone()))?
            }
            State::Finished(_) => return Ok(()),
        };
        Ok(())
    }

    fn summary(&self) -> Summary {
        match &self.state {
            State::Finished(summary) => summary.clone(),
            _ => Summary::default(),
        }
    }

    fn snapshot(&self) -> Result<Option<Packed>> {
        Packed::of(&self.state).map(Some)
    }

    fn restore(&mut self, snapshot: &Packed) -> Result<()> {
        snapshot.unpack().map(|state| self.state = state)
    }
}
