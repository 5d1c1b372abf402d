//! Candidate mixtures that advance together, so that one sweep serves them all. None depends on which others there are.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::block::Block;
use super::densities::Densities;
use super::expect::{Blocked, Expect};
use super::mixture::{Covariance, Mixture};
use super::options::{Options, RELATIVE_REGULARISER};
use super::task::{Extent, Sharing, Task};
use crate::error::Result;
use crate::workload::Sweep;

/// k-means only has to give EM a start, so it stops early.
pub const MOST_PARTITIONS: u32 = 20;
const PARTITION_TOLERANCE: f64 = 1e-3;
/// A sweep takes candidates until their sums have this many cells, or until they fill the second dimension of a grid.
const MOST_CELLS: usize = 1 << 22;
const MOST_TASKS: usize = 1 << 15;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub block: usize,
    /// Which of the block's starts it comes from.
    #[serde(default)]
    pub start: u32,
    pub mixture: Mixture,
    pub next: Step,
    /// The iterations of the current phase, which is k-means and then EM.
    pub iterations: u32,
    pub converged: bool,
    /// The mean log-likelihood of a row, under the mixture as it was before the last step.
    pub log_likelihood: Option<f64>,
    /// How much the last step changed the log-likelihood.
    pub change: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// An iteration of k-means.
    Partition,
    /// The last iteration of k-means, whose clusters become the components.
    Open,
    Expect,
    /// The likelihood of the final mixture, for BIC.
    Score,
    Done,
}

impl Step {
    pub fn sharing(self) -> Sharing {
        if self < Self::Expect { Sharing::Hard } else { Sharing::Soft }
    }
}

impl Candidate {
    pub fn new(block: usize, mixture: Mixture, next: Step) -> Self {
        Self {
            block,
            start: 0,
            mixture,
            next,
            iterations: 0,
            converged: false,
            log_likelihood: None,
            change: f64::INFINITY,
        }
    }

    /// `rows` is their number, or their weight.
    pub fn bic(&self, rows: f64) -> f64 {
        self.mixture.bic(rows, self.log_likelihood.unwrap_or(f64::NEG_INFINITY))
    }

    /// The mean log-likelihood, minus what components with too few rows for a covariance owe to the regulariser.
    fn earned_likelihood(&self, rows: f64) -> f64 {
        let (Mixture { covariance, components }, dims) = (&self.mixture, self.mixture.dims());
        let collapsed =
            components.iter().map(|part| part.weight * covariance.collapsed_share(dims, part.weight * rows));
        let unearned = collapsed.sum::<f64>() * dims as f64 * -libm::log(RELATIVE_REGULARISER) / 2.0;
        self.log_likelihood.unwrap_or(f64::NEG_INFINITY) - unearned
    }

    fn task(&self, block: &Block, options: &Options) -> Result<Task> {
        let (place, mixture) = ((self.block, block.extent), &self.mixture);
        let moments = match self.next {
            Step::Partition => Some(Covariance::Diag),
            Step::Open | Step::Expect => Some(options.covariance),
            Step::Score | Step::Done => None,
        };
        if self.next.sharing() == Sharing::Soft {
            return Task::soft(place, mixture, moments);
        }
        let variances = if options.scaled_start { mixture.pooled_variances() } else { vec![1.0; mixture.dims()] };
        Task::new(place, Densities::nearest_mean(mixture, &variances), Sharing::Hard, moments)
    }

    fn take(&mut self, task: &Task, cells: &[i64], block: &Block, options: &Options) {
        let now = task.mean_log_likelihood(cells);
        self.change = self.log_likelihood.replace(now).map_or(f64::INFINITY, |before| (now - before).abs());
        if let Some(mixture) = task.maximise(cells, &block.regulariser) {
            self.mixture = mixture;
            self.iterations += 1;
        }
        // Half the mean squared distance from a centre. A column in units of its deviation adds 1 to that distance.
        let inertia = if options.scaled_start { self.mixture.dims() as f64 / 2.0 } else { -now };
        let after_em = if options.clusters.is_single() && block.starts == 1 { Step::Done } else { Step::Score };
        self.next = match self.next {
            Step::Partition if self.change > PARTITION_TOLERANCE * inertia && self.iterations < MOST_PARTITIONS => {
                self.next
            }
            Step::Partition => Step::Open,
            Step::Open => {
                (self.iterations, self.log_likelihood) = (0, None);
                if options.max_iter > 0 { Step::Expect } else { after_em }
            }
            Step::Expect => {
                self.converged = self.change < options.tol;
                if self.converged || self.iterations >= options.max_iter { after_em } else { self.next }
            }
            Step::Score | Step::Done => Step::Done,
        };
    }
}

pub struct Search<'a> {
    pub rows: &'a Blocked,
    pub blocks: &'a [Block],
    pub options: &'a Options,
}

impl Search<'_> {
    /// How the next step assigns rows to components, or `None` if all candidates are done. EM starts only when every
    /// candidate has finished k-means.
    pub fn due(candidates: &[Candidate]) -> Option<Sharing> {
        candidates.iter().map(|candidate| candidate.next).min().filter(|next| *next != Step::Done).map(Step::sharing)
    }

    /// The stages that advance these candidates by one step. The candidates must be in the order of their blocks.
    pub fn stages(&self, candidates: &[&Candidate]) -> Result<Vec<(Arc<Expect>, usize)>> {
        let task = |candidate: &&Candidate| candidate.task(&self.blocks[candidate.block], self.options);
        let (mut batches, mut cells) = (Vec::<Vec<Task>>::new(), 0);
        for task in candidates.par_iter().map(task).collect::<Result<Vec<_>>>()? {
            cells += task.cells();
            match batches.last_mut() {
                Some(batch) if cells <= MOST_CELLS && batch.len() < MOST_TASKS => batch.push(task),
                _ => {
                    cells = task.cells();
                    batches.push(vec![task]);
                }
            }
        }
        Ok(batches
            .into_iter()
            .map(|batch| (batch.len(), batch))
            .map(|(len, batch)| (Expect::new(self.rows, batch, false), len))
            .collect())
    }

    pub fn advance(&self, candidates: &mut [Candidate], devices: &mut dyn Sweep) -> Result<()> {
        let due = Self::due(candidates);
        let is_due = |candidate: &&mut Candidate| candidate.next != Step::Done && Some(candidate.next.sharing()) == due;
        let mut waiting: Vec<&mut Candidate> = candidates.iter_mut().filter(is_due).collect();
        for (stage, count) in self.stages(&Vec::from_iter(waiting.iter().map(|candidate| &**candidate)))? {
            let sums = devices.sweep(stage.pass(), Arc::new(()))?;
            waiting.par_drain(..count).enumerate().for_each(|(index, candidate)| {
                let (task, cells) = stage.outcome(index, &sums);
                candidate.take(task, cells, &self.blocks[task.block], self.options);
            });
        }
        Ok(())
    }
}

/// The likeliest of one block's finished candidates for each number of components. Ties go to the first.
pub fn winners(mut candidates: Vec<Candidate>, extent: Extent) -> Vec<Candidate> {
    let rows = extent.weight().max(extent.rows as f64);
    let likelier = |a: &Candidate, b: &Candidate| b.earned_likelihood(rows).total_cmp(&a.earned_likelihood(rows));
    candidates.sort_by(|a, b| a.mixture.len().cmp(&b.mixture.len()).then_with(|| likelier(a, b)));
    candidates.dedup_by_key(|candidate| candidate.mixture.len());
    candidates
}

/// The candidate with the least BIC. Ties go to the first.
pub fn best(candidates: &[Candidate], rows: f64) -> &Candidate {
    let bics = candidates.iter().map(|candidate| candidate.bic(rows)).enumerate();
    &candidates[bics.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)]
}
