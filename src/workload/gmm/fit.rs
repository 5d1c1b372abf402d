//! A whole run as a state machine: seed, advance all candidates to their end, then label with the best.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::expect::{Blocked, Expect};
use super::forecast::forecast;
use super::mixture::Component;
use super::mixture::Mixture;
use super::options::Options;
use super::search::{self, Candidate, Search, Step};
use super::task::{Extent, Sharing, Task};
use crate::data::Source;
use crate::error::Result;
use crate::packed::Packed;
use crate::random::Draws;
use crate::workload::kmeans::seeding::{self, Method};
use crate::workload::{Forecast, Gauge, Input, LabelFile, Phase, Setting, Summary, Sweep, Workload};

pub struct Gmm {
    options: Options,
    rows: Blocked,
    extent: Extent,
    mean_variance: f64,
    setting: Setting,
    state: State,
}

#[derive(Clone, Serialize, Deserialize)]
enum State {
    Seeding,
    Searching(Vec<Candidate>),
    Finished(Summary),
}

impl Gmm {
    pub fn new(options: &Options, source: Arc<dyn Source>, setting: &Setting) -> Result<Self> {
        let shape = source.shape();
        let state = match options.given_start(shape)? {
            Some(mixture) => {
                for Component { weight, mean, covariance } in &mixture.components {
                    setting.depend_on(bytemuck::cast_slice(&[&[*weight], &mean[..], covariance].concat()));
                }
                let next = if options.max_iter > 0 { Step::Expect } else { Step::Done };
                State::Searching(vec![Candidate::new(0, mixture, next)])
            }
            None => State::Seeding,
        };
        let survey = setting.survey(&*source)?;
        Ok(Self {
            options: options.clone(),
            rows: Blocked::whole(&source, shape.rows),
            extent: Extent::new(shape.rows, &survey, options.reg_covar),
            mean_variance: survey.mean_variance(),
            setting: setting.clone(),
            state,
        })
    }

    fn seed(&self, devices: &mut dyn Sweep) -> Result<Vec<Candidate>> {
        let (source, shape) = (&self.rows.source, self.rows.source.shape());
        let most = self.options.clusters.most.min(shape.rows as usize);
        let centres =
            seeding::plus_plus(source, most, Method::of(shape, most), Draws::new(self.options.seed), devices)?;
        Ok(Candidate::seeded(0, &centres, &self.options))
    }

    fn write(&self, candidates: &[Candidate], devices: &mut dyn Sweep) -> Result<Summary> {
        let rows = self.extent.rows;
        let Candidate { mixture, iterations, converged, .. } = search::best(candidates, rows);
        mixture.save(&self.setting)?;
        let file = LabelFile::create(&self.setting, rows)?;
        let log_likelihood = label(&self.rows.source, self.extent, mixture, file, devices)?;

        let mut warnings = Vec::new();
        if !converged && self.options.max_iter > 0 {
            warnings.push(format!("the likelihood was still changing at --max-iter {iterations}"));
        }
        let empty = mixture.components.iter().filter(|component| component.weight * (rows as f64) < 1e-9).count();
        if empty > 0 && self.options.max_iter > 0 {
            warnings.push(format!("{empty} of the {} components have no rows; lower -k", mixture.len()));
        }
        let (variance, added) = (self.mean_variance, self.options.reg_covar);
        if variance > 0.0 && variance < 10.0 * added && self.options.max_iter > 0 {
            warnings
                .push(format!("the columns' variance of {variance:.0e} drowns in --reg-covar {added:e}; lower that"));
        }
        let compared = if self.options.clusters.is_single() { &[] } else { candidates };
        Ok(Summary {
            iterations: *iterations,
            converged: *converged,
            clusters: mixture.len(),
            log_likelihood: Some(log_likelihood),
            bic: Some(mixture.bic(rows, log_likelihood)),
            candidates: compared.iter().map(|candidate| candidate.tried(rows)).collect(),
            warnings,
            ..Summary::default()
        })
    }
}

/// Writes each row's likeliest component, and returns the mean log-likelihood.
pub fn label(
    source: &Arc<dyn Source>,
    extent: Extent,
    mixture: &Mixture,
    file: LabelFile,
    devices: &mut dyn Sweep,
) -> Result<f64> {
    let task = Task::new((0, extent), mixture, Sharing::Soft, None)?;
    let stage = Expect::new(&Blocked::whole(source, extent.rows), vec![task], true);
    let sums = devices.sweep(stage.clone(), Arc::new(file))?;
    let (task, cells) = stage.outcome(0, &sums);
    Ok(task.mean_log_likelihood(cells))
}

impl Workload for Gmm {
    fn forecast(&self) -> Result<Forecast> {
        forecast(&self.options, &Input::Rows(self.rows.source.clone()), Some(self.extent))
    }

    fn phase(&self) -> Option<Phase> {
        match &self.state {
            State::Seeding => Some(Phase::Seeding),
            State::Searching(candidates) => Some(match Search::due(candidates) {
                Some(Sharing::Hard) => Phase::Seeding,
                Some(Sharing::Soft) => Phase::Iterating,
                None => Phase::Writing,
            }),
            State::Finished(_) => None,
        }
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        self.state = match self.state.clone() {
            State::Seeding => State::Searching(self.seed(devices)?),
            State::Searching(mut candidates) if Search::due(&candidates).is_some() => {
                let search = Search { rows: &self.rows, extents: &[self.extent], options: &self.options };
                search.advance(&mut candidates, devices)?;
                State::Searching(candidates)
            }
            State::Searching(candidates) => State::Finished(self.write(&candidates, devices)?),
            finished @ State::Finished(_) => finished,
        };
        Ok(())
    }

    fn summary(&self) -> Summary {
        match &self.state {
            State::Finished(summary) => summary.clone(),
            _ => Summary::default(),
        }
    }

    fn gauge(&self) -> Option<Gauge> {
        let State::Searching(candidates) = &self.state else { return None };
        let changes =
            candidates.iter().filter(|candidate| candidate.next >= Step::Expect).map(|candidate| candidate.change);
        let value = changes.reduce(f64::max).filter(|change| change.is_finite())?;
        Some(Gauge { name: "change of the mean log-likelihood", value, limit: self.options.tol })
    }

    fn snapshot(&self) -> Result<Option<Packed>> {
        Packed::of(&self.state).map(Some)
    }

    fn restore(&mut self, snapshot: &Packed) -> Result<()> {
        snapshot.unpack().map(|state| self.state = state)
    }

    fn spans_ranks(&self) -> bool {
        true
    }
}
