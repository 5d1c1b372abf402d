//! A whole run: shift the seeds, keep the distinct modes, and label each row with the nearest.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bandwidth::Scales;
use super::forecast::Start;
use super::limits::{check_memory, check_size};
use super::modes::distinct_modes;
use super::nearest::Nearest;
use super::options::Options;
use super::shift::Shift;
use crate::data::{Matrix, Source, Survey};
use crate::error::{Error, Result};
use crate::packed::Packed;
use crate::workload::Profile;
use crate::workload::census::Averaged;
use crate::workload::distances::Distances;
use crate::workload::kmeans::CENTRES;
use crate::workload::{Forecast, Input, Labels, Phase, Setting, Summary, Sweep, Workload};

pub struct MeanShift {
    source: Arc<dyn Source>,
    scales: Scales,
    /// It holds all rows, so it goes once the seeds have climbed.
    start: Option<Start>,
    most_moves: u32,
    survey: Survey,
    setting: Setting,
    state: State,
}

#[derive(Serialize, Deserialize)]
enum State {
    Shifting,
    Writing { centres: Matrix, summary: Summary },
    Finished(Summary),
}

impl MeanShift {
    pub fn new(options: &Options, source: Arc<dyn Source>, setting: &Setting) -> Result<Self> {
        let scales = options.scales(source.shape().dims)?;
        check_size(source.shape())?;
        check_memory(&*source, None)?;
        let survey = setting.survey(&*source)?;
        let start = Start::new(&scales.of(&*source))?;
        check_memory(&*source, Some(start.seeds.len() as u64))?;
        let (most_moves, setting) = (options.max_iter, setting.clone());
        Ok(Self { source, scales, start: Some(start), most_moves, survey, setting, state: State::Shifting })
    }

    fn start(&self) -> Result<&Start> {
        self.start.as_ref().ok_or_else(|| Error::failure("the seeds have climbed already"))
    }

    fn shift(&mut self, devices: &mut dyn Sweep) -> Result<State> {
        let Start { landscape, seeds } = self.start()?;
        let ends = Shift::run(landscape, seeds, self.most_moves, devices)?;
        self.start = None;
        let tallies = ends.tallies();
        let iterations = tallies.iter().map(|tally| tally.moves).max().unwrap_or(0);
        let restless = tallies.iter().filter(|tally| tally.moves == self.most_moves).count();
        let warning = (restless > 0).then(|| format!("{restless} of the {} seeds reached --max-iter", tallies.len()));
        let centres = self.scales.undo(distinct_modes(ends.of(0..tallies.len())).into_iter());
        let (converged, clusters, warnings) = (restless == 0, centres.len(), Vec::from_iter(warning));
        Ok(State::Writing {
            centres,
            summary: Summary { iterations, converged, clusters, warnings, ..Summary::default() },
        })
    }

    fn write(&self, centres: &Matrix, devices: &mut dyn Sweep) -> Result<Profile> {
        self.setting.save_points(CENTRES, centres)?;
        let centres = Arc::new(self.setting.preparation.read_back(centres).into_owned());
        let labels = Labels::create(&self.setting, &self.source, centres.len(), Averaged::Named)?;
        let labels =
            Arc::new(Labels { distances: Distances::if_asked(&self.setting, &self.source, &centres)?, ..labels });
        devices.sweep(Nearest::new(&self.source, &self.scales, &centres, None)?, labels.clone())?;
        labels.census.finish(&self.setting, Some((&centres, &self.survey)))
    }
}

impl Workload for MeanShift {
    fn forecast(&self) -> Result<Forecast> {
        self.start()?.forecast(&Input::Rows(self.source.clone()), &self.scales, self.most_moves)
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
                self.start = None;
                State::Finished(Summary { profile: Some(self.write(centres, devices)?), ..summary.clone() })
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
