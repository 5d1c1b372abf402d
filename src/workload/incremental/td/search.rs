//! Searches for the mixture of least BIC on a summary, by split-and-merge EM. Fitting every number of components would
//! take the host too long.

use rayon::prelude::*;

use super::bisect::bisect;
use super::cell::{Cell, rows_in};
use super::density::Densities;
use super::em::{Em, Fit, part};
use super::merge::Merges;
use super::overlap::earned_likelihood;
use crate::workload::gmm::{Component, Counts, Options};

/// A component is also tried in this many parts, since two parts may fit a group of clusters no better than one.
const MANY_PARTS: usize = 8;
/// A round can at most double the components. The search gets the rounds that doubling needs, and this many more.
const SPARE_ROUNDS: u32 = 4;

/// The gain in log-likelihood that BIC requires for one more component.
pub fn price(options: &Options, dims: usize, rows: f64) -> f64 {
    options.covariance.features(dims) as f64 * libm::log1p(rows) / 2.0
}

pub struct Search<'a> {
    em: &'a Em<'a>,
    cells: &'a [Cell<'a>],
    counts: Counts,
    price: f64,
}

impl<'a> Search<'a> {
    pub fn new(em: &'a Em, cells: &'a [Cell]) -> Self {
        let price = price(em.options, cells[0].mean.len(), rows_in(cells));
        Self { em, cells, counts: em.options.clusters, price }
    }

    /// Searches from the mixture `start`.
    pub fn improve(&self, start: Vec<Component>) -> Fit {
        let mut fit = self.em.converge(self.cells, start);
        for _ in 0..self.counts.most.ilog2() + SPARE_ROUNDS {
            let Some(next) = self.split_and_merge(&fit) else { break };
            let (gain, is_forced) = (merit(&next, self.price) - merit(&fit, self.price), !self.allows(&fit));
            if is_forced || (gain > 0.0 && self.allows(&next)) {
                fit = next;
            }
            if !is_forced && gain <= self.em.least_change.min(self.price) {
                break;
            }
        }
        fit
    }

    /// Searches again from one component, since early rows may have led `fit` to a poor optimum. Returns the better
    /// fit.
    pub fn challenge(&self, fit: Fit) -> Fit {
        self.better(fit, self.improve(vec![self.em.fitted(self.cells)]))
    }

    /// Merges a pool of too many components down to what `-k` allows. Returns the better of that and `fit`.
    pub fn challenge_with_pool(&self, fit: Fit, pool: Vec<Component>) -> Fit {
        let merged =
            Merges::new(self.em, self.cells, &self.em.converge(self.cells, pool)).reduce(self.counts, self.price);
        self.better(fit, self.em.converge(self.cells, merged))
    }

    fn better(&self, fit: Fit, rival: Fit) -> Fit {
        let lead = merit(&rival, self.price) - merit(&fit, self.price);
        if self.allows(&rival) && lead > self.em.least_change { rival } else { fit }
    }

    fn allows(&self, fit: &Fit) -> bool {
        (self.counts.least..=self.counts.most).contains(&fit.len())
    }

    /// Makes every split that lowers BIC, then every merge that does or that `-k` requires. `None` if nothing changes.
    fn split_and_merge(&self, fit: &Fit) -> Option<Fit> {
        let merges = Merges::new(self.em, self.cells, fit);
        // At either end of the range of `-k`, a split can be paid for by the cheapest merge.
        let (count, cheapest) = (fit.len(), merges.cheapest().map_or(f64::INFINITY, |(loss, ..)| loss));
        let price = match (count <= self.counts.least, count >= self.counts.most) {
            (true, true) => cheapest,
            (true, false) => cheapest.min(self.price),
            (false, true) => cheapest.max(self.price),
            (false, false) => self.price,
        };
        let split = |members| self.split(&part(self.cells, members), price, count);
        let splits: Vec<_> = fit.members.par_iter().map(split).collect();

        let reduced = if splits.iter().all(Option::is_none) {
            Some(merges.reduce(self.counts, self.price)).filter(|reduced| reduced.len() < count)?
        } else {
            let (mut components, mut extra) = (fit.components.clone(), Vec::new());
            for (component, parts) in components.iter_mut().zip(splits) {
                let Some(mut parts) = parts else { continue };
                parts.sort_by(|a, b| b.weight.total_cmp(&a.weight));
                *component = parts.remove(0);
                extra.extend(parts);
            }
            let finer = self.em.converge(self.cells, [components, extra].concat());
            Merges::new(self.em, self.cells, &finer).reduce(self.counts, self.price)
        };
        Some(self.em.converge(self.cells, reduced))
    }

    /// The best split of one component's cells, if each new part gains at least `price`, or if `-k` requires more than
    /// `count` components.
    fn split(&self, cells: &[Cell], price: f64, count: usize) -> Option<Vec<Component>> {
        let is_wanted = count < self.counts.least;
        if cells.len() < 2 || price == f64::INFINITY && !is_wanted {
            return None;
        }
        let (em, form) = (self.em, self.em.options.covariance);
        let whole = Fit::new(cells, vec![em.fitted(cells)]);
        let in_parts = |parts| {
            let groups = bisect(vec![cells.to_vec()], form, parts, cells.len());
            em.converge(cells, groups.iter().map(|group| em.fitted(group)).collect())
        };
        let mut fits = vec![in_parts(2), em.converge(cells, with_stray(cells, &whole.components[0]))];
        let spanned = rows_in(cells) as usize / form.spanning_rows(cells[0].mean.len());
        let many = MANY_PARTS.min(spanned).min(self.counts.most);
        if many > 2 {
            let pruned = Merges::new(em, cells, &in_parts(many)).reduce(Counts { least: 2, most: many }, price);
            fits.push(em.converge(cells, pruned));
        }

        let price = if is_wanted { self.price } else { price };
        let splits = fits.into_iter().filter(|fit| fit.len() > 1).map(|fit| (merit(&fit, price), fit.components));
        let (best, parts) = splits.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (is_wanted || best > whole.log_likelihood - price).then_some(parts)
    }
}

/// The score to maximise. If `price` is BIC's, this is minus half of BIC.
fn merit(fit: &Fit, price: f64) -> f64 {
    earned_likelihood(fit) - price * fit.len() as f64
}

/// A start for a split: the component, and a copy at the cell that it fits worst. Halving would miss a small cluster.
fn with_stray(cells: &[Cell], whole: &Component) -> Vec<Component> {
    let distances = Densities::of(std::slice::from_ref(whole)).posteriors(cells, |cell| cell.squared_distance);
    // Weighted, so that a small fraction of a neighbour's cell is not chosen.
    let weighted = cells.iter().zip(distances).map(|(cell, distance)| (cell, distance * cell.weight.min(1.0)));
    let stray = weighted.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(cells[0], |(cell, _)| *cell);
    vec![whole.clone(), Component { weight: stray.weight, mean: stray.mean.into(), ..whole.clone() }]
}
