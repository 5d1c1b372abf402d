//! A whole run as a state machine: for each start, seed and advance all candidates to their end; then label with
//! the best.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::block::Block;
use super::expect::{Blocked, Expect};
use super::forecast::forecast;
use super::mixture::{Component, Mixture};
use super::options::Options;
use super::search::{self, Candidate, Search, Step};
use super::shares::Shares;
use super::start::Start;
use super::task::{Extent, Sharing, Task};
use crate::data::{Source, Survey, Table};
use crate::error::Result;
use crate::packed::Packed;
use crate::random::Draws;
use crate::workload::census::Averaged;
use crate::workload::input::{Repeated, room_of, weights_of};
use crate::workload::{self, Forecast, Gauge, Input, Labels, Phase, Setting, Summary, Sweep, Workload};

pub struct Gmm {
    options: Options,
    rows: Blocked,
    block: Block,
    /// The rows that starts are drawn from.
    repeated: Arc<dyn Source>,
    survey: Survey,
    setting: Setting,
    state: State,
}

#[derive(Clone, Serialize, Deserialize)]
enum State {
    Seeding,
    Searching(Vec<Candidate>),
    Finished(Box<Summary>),
}

impl Gmm {
    pub fn new(options: &Options, source: Arc<dyn Source>, setting: &Setting) -> Result<Self> {
        let shape = source.shape();
        let state = match options.checked_start(&*source)? {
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
        let weights = weights_of(&*source);
        let repeated = Repeated::of(&source, weights.as_deref(), options.clusters.most as u64, &room_of(&*source))?;
        let sample = Table::gather(&*repeated, &Block::sampled_rows(repeated.shape().rows, shape.dims))?.to_matrix();
        let block = Block::new(shape.rows, &survey, &sample, options);
        Ok(Self {
            options: options.clone(),
            block: Block { extent: block.extent.weighted(weights.as_deref()), ..block },
            rows: Blocked { weights, ..Blocked::whole(&source, shape.rows) },
            repeated,
            survey,
            setting: setting.clone(),
            state,
        })
    }

    /// The number of the start that follows these candidates', if one is left.
    fn next_start(&self, candidates: &[Candidate]) -> Option<u32> {
        let next = candidates.iter().map(|candidate| candidate.start + 1).max().unwrap_or(0);
        (next < self.block.starts).then_some(next)
    }

    /// What follows once all candidates are done: another start beside the best of them, or the end.
    fn after(&self, candidates: Vec<Candidate>, devices: &mut dyn Sweep) -> Result<State> {
        let next = self.next_start(&candidates);
        let mut kept = search::winners(candidates, self.block.extent);
        let Some(number) = next else {
            return self.write(&kept, devices).map(|summary| State::Finished(summary.into()));
        };
        let start = Start::new(number, &self.block, &kept, &self.options, Draws::new(self.options.seed));
        kept.extend(start.seed(&self.repeated, devices)?);
        Ok(State::Searching(kept))
    }

    fn write(&self, candidates: &[Candidate], devices: &mut dyn Sweep) -> Result<Summary> {
        let (Self { setting, rows: Blocked { source, .. }, .. }, extent) = (self, self.block.extent);
        let (rows, weight) = (extent.rows, extent.weight());
        let Candidate { mixture, iterations, converged, .. } = search::best(candidates, weight);
        mixture.save(setting)?;
        let mixture = &mixture.clone().read_back(&setting.preparation);
        let labels = Labels::create(setting, source, mixture.len(), Averaged::Named)?;
        // Like the mixture, likelihoods are given in the data's own units.
        let log_volume = setting.preparation.log_volume();
        let log_likelihood = label(&self.rows, extent, mixture, labels.clone(), devices)? - log_volume;
        Shares::write(source, mixture, setting, devices)?;

        let mut warnings = Vec::from_iter(self.options.clusters.warning(mixture.len(), rows));
        if !converged && self.options.max_iter > 0 {
            warnings.push(format!("the likelihood was still changing at --max-iter {iterations}"));
        }
        let weighted = || mixture.components.iter().filter(|component| component.weight > 0.0);
        let empty = weighted().filter(|component| component.weight * (rows as f64) < 1e-9).count();
        if empty > 0 && self.options.max_iter > 0 {
            warnings.push(format!("{empty} of the {} components have no rows; lower -k", mixture.len()));
        }
        let (variance, added) = (self.survey.mean_variance(), self.options.reg_covar.unwrap_or(0.0));
        if variance > 0.0 && variance < 10.0 * added && self.options.max_iter > 0 {
            warnings.push(format!(
                "the columns' variance of {variance:.0e} drowns in --reg-covar {added:e}; lower that, or leave it out"
            ));
        }
        let compared = if self.options.clusters.is_single() { &[] } else { candidates };
        let tried = |candidate: &Candidate| workload::Candidate {
            k: candidate.mixture.len(),
            bic: Some(candidate.bic(weight) + 2.0 * weight * log_volume),
            iterations: candidate.iterations,
            converged: candidate.converged,
            ..Default::default()
        };
        Ok(Summary {
            profile: Some(labels.census.finish(setting, Some((&mixture.means(), &self.survey)))?),
            iterations: *iterations,
            converged: *converged,
            clusters: weighted().count(),
            log_likelihood: Some(log_likelihood),
            bic: Some(mixture.bic(weight, log_likelihood)),
            candidates: compared.iter().map(tried).collect(),
            warnings,
            ..Summary::default()
        })
    }
}

/// Writes each row's likeliest component, and returns the mean log-likelihood.
pub fn label(
    rows: &Blocked,
    extent: Extent,
    mixture: &Mixture,
    labels: Labels,
    devices: &mut dyn Sweep,
) -> Result<f64> {
    let task = Task::soft((0, extent), mixture, None)?;
    let stage = Expect::new(rows, vec![task], true);
    let sums = devices.sweep(stage.pass(), Arc::new(labels))?;
    let (task, cells) = stage.outcome(0, &sums);
    Ok(task.mean_log_likelihood(cells))
}

impl Workload for Gmm {
    fn forecast(&self) -> Result<Forecast> {
        let (input, options) = (Input::Rows(self.rows.source.clone()), &self.options);
        let mut forecast = forecast(options, &input, Some(self.block.extent))?;
        forecast.passes.extend(Shares::expected(
            &input,
            options.clusters.most,
            options.covariance,
            self.setting.answers,
        )?);
        Ok(forecast)
    }

    fn phase(&self) -> Option<Phase> {
        match &self.state {
            State::Seeding => Some(Phase::Seeding),
            State::Searching(candidates) => Some(match Search::due(candidates) {
                Some(Sharing::Hard) => Phase::Seeding,
                Some(Sharing::Soft) => Phase::Iterating,
                None if self.next_start(candidates).is_some() => Phase::Seeding,
                None => Phase::Writing,
            }),
            State::Finished(_) => None,
        }
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        self.state = match self.state.clone() {
            State::Seeding => self.after(Vec::new(), devices)?,
            State::Searching(mut candidates) if Search::due(&candidates).is_some() => {
                let search =
                    Search { rows: &self.rows, blocks: std::slice::from_ref(&self.block), options: &self.options };
                search.advance(&mut candidates, devices)?;
                State::Searching(candidates)
            }
            State::Searching(candidates) => self.after(candidates, devices)?,
            finished @ State::Finished(_) => finished,
        };
        Ok(())
    }

    fn summary(&self) -> Summary {
        match &self.state {
            State::Finished(summary) => (**summary).clone(),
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
