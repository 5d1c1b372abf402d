//! The evidence that new rows give against a mixture, as a log-likelihood. Rows like the earlier ones rarely give any.

use nalgebra::DMatrix;

use super::cell::Cell;
use super::density::{Posterior, root_of};
use crate::workload::gmm::Component;

/// The log-likelihood lost on cells that lie far from all components, as those of a new cluster do.
pub fn of_strays(cells: &[Cell], posteriors: &[Posterior], earlier_rows: f64) -> f64 {
    let dims = cells[0].mean.len() as f64;
    let strays = cells.iter().zip(posteriors).filter(|(_, far)| far.squared_distance > reach(dims, earlier_rows));
    strays.map(|(cell, far)| cell.weight * (far.squared_distance - dims) / 2.0).sum()
}

/// What a component's new rows would gain from a mean of their own, if that is more than chance explains. Sorted or
/// drifting data gains.
pub fn of_shift(component: &Component, new: &Component) -> f64 {
    let dims = new.mean.len();
    let shift = DMatrix::from_fn(dims, 1, |column, _| new.mean[column] - component.mean[column]);
    let squared: f64 = root_of(component).whiten(&shift).iter().map(|white| white * white).sum();
    let statistic = squared / (new.weight.recip() + component.weight.recip());
    if statistic > reach(dims as f64, component.weight) { (statistic - dims as f64) / 2.0 } else { 0.0 }
}

/// Chi-squared with `dims` degrees of freedom exceeds this at most once in `tries`, by Laurent and Massart's bound.
pub fn reach(dims: f64, tries: f64) -> f64 {
    let rarity = libm::log1p(tries);
    dims + 2.0 * (dims * rarity).sqrt() + 2.0 * rarity
}
