//! What two components gain by sharing rows, and when that does not count.
//!
//! Two adjacent clusters may share many rows. But a component that another outweighs even at its own mean is only a
//! halo around that core, which EM adds to any cluster with long tails. Such a pair gets no credit for shared rows, and
//! stays separate only if its rows can be told apart.

use std::cmp::Ordering;

use super::cell::Cell;
use super::density::Densities;
use super::em::{Fit, Members};

/// For each component, the likeliest one at its mean.
pub fn cores(fit: &Fit) -> Vec<usize> {
    let means = Vec::from_iter(fit.components.iter().map(|component| Cell::of_row(&component.mean)));
    Densities::of(&fit.components).posteriors(&means, |posterior| posterior.likeliest)
}

/// The log-likelihood, without what halos gain by sharing rows with their cores.
pub fn earned_likelihood(fit: &Fit) -> f64 {
    let halos = cores(fit).into_iter().enumerate().filter(|(halo, core)| halo != core);
    fit.log_likelihood - halos.map(|(halo, core)| entropy(&fit.members[halo], &fit.members[core])).sum::<f64>()
}

/// The entropy of the choice between two components, summed over the rows that they share.
pub fn entropy(first: &Members, second: &Members) -> f64 {
    let (mut i, mut j, mut entropy) = (0, 0, 0.0);
    while let (Some(&(cell, a)), Some(&(other_cell, b))) = (first.get(i), second.get(j)) {
        let order = cell.cmp(&other_cell);
        if order == Ordering::Equal {
            entropy += a * libm::log1p(b / a) + b * libm::log1p(a / b);
        }
        (i, j) = (i + usize::from(order.is_le()), j + usize::from(order.is_ge()));
    }
    entropy
}
