//! EM on cells, as in Verbeek, Nunnink and Vlassis' accelerated EM: all rows of a cell have the same shares.
//!
//! The likelihood is then a lower bound on that of the rows, and a close one where cells are small or lie within one
//! cluster. So a summary may hide a faint cluster, but cannot invent one.

use rayon::prelude::*;

use super::cell::{Cell, items_per_task, pool};
use super::density::{Densities, Posterior};
use crate::workload::gmm::{Component, Options};

/// The cells in which a component has a share, in order, each with that share as a number of rows.
pub type Members = Vec<(usize, f64)>;

/// A mixture, and how it divides some cells among its components.
pub struct Fit {
    /// Their weights are numbers of rows.
    pub components: Vec<Component>,
    pub members: Vec<Members>,
    /// The log-likelihood of all rows, up to a constant.
    pub log_likelihood: f64,
}

impl Fit {
    pub fn new(cells: &[Cell], components: Vec<Component>) -> Self {
        let posteriors = Densities::of(&components).posteriors(cells, |posterior| posterior);
        Self::from_posteriors(cells, components, &posteriors)
    }

    pub fn from_posteriors(cells: &[Cell], components: Vec<Component>, posteriors: &[Posterior]) -> Self {
        let mut fit = Self { members: vec![Vec::new(); components.len()], components, log_likelihood: 0.0 };
        for (index, (cell, posterior)) in cells.iter().zip(posteriors).enumerate() {
            fit.log_likelihood += cell.weight * posterior.log_likelihood;
            posterior.shares.iter().for_each(|&(owner, share)| fit.members[owner].push((index, share * cell.weight)));
        }
        fit
    }

    pub fn len(&self) -> usize {
        self.components.len()
    }
}

/// A component's part of the cells.
pub fn part<'a>(cells: &[Cell<'a>], members: &Members) -> Vec<Cell<'a>> {
    members.iter().map(|&(index, weight)| Cell { weight, ..cells[index] }).collect()
}

pub struct Em<'a> {
    pub options: &'a Options,
    /// A rough estimate of each column's variance within a cluster.
    variances: &'a [f64],
    regulariser: Vec<f64>,
    /// EM stops once the log-likelihood changes by less than this. It is `--tol` times the rows of the whole model,
    /// even when only a few cells are fitted.
    pub least_change: f64,
}

impl<'a> Em<'a> {
    pub fn new(options: &'a Options, variances: &'a [f64], rows: f64) -> Self {
        Self { options, variances, regulariser: options.regulariser(variances), least_change: options.tol * rows }
    }

    pub fn converge(&self, cells: &[Cell], start: Vec<Component>) -> Fit {
        let mut fit = Fit::new(cells, start);
        for _ in 0..self.options.max_iter.max(1) {
            let members = fit.members.par_iter().with_min_len(items_per_task(cells.len() * self.variances.len()));
            let next = members.filter(|members| !members.is_empty()).map(|members| self.fitted(&part(cells, members)));
            let before = fit.log_likelihood;
            fit = Fit::new(cells, next.collect());
            if (fit.log_likelihood - before).abs() <= self.least_change {
                break;
            }
        }
        fit
    }

    /// A single component fitted to these cells.
    pub fn fitted(&self, cells: &[Cell]) -> Component {
        self.completed(pool(cells, self.options.covariance))
    }

    /// A component with too few rows for a covariance would be singular: likelier than any true cluster, yet unable to
    /// take a new row. So it gets a share of the typical variances that grows with the rows that it lacks.
    pub fn completed(&self, moments: Component) -> Component {
        let lacking = self.options.covariance.collapsed_share(self.variances.len(), moments.weight);
        self.regularised(moments, lacking)
    }

    /// Adds the regulariser to the variances, and the share `usual` of the typical variances.
    pub fn regularised(&self, mut moments: Component, usual: f64) -> Component {
        let (form, dims) = (self.options.covariance, self.variances.len());
        for (column, (variance, added)) in self.variances.iter().zip(&self.regulariser).enumerate() {
            moments.covariance[form.variance_at(dims, column)] += added + usual * variance;
        }
        moments.made_definite(form)
    }
}
