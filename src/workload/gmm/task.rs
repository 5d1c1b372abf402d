//! What a pass does for one mixture on one block of rows, and the next mixture that its sums give.
//!
//! The cells are the log-likelihood's limbs, and then for each limb a features x components matrix of moments. Moments
//! are taken about the present means, since those about zero cancel.

use super::densities::Densities;
use super::fixed_point::FixedPoint;
use super::mixture::{Component, Covariance, Mixture};
use crate::data::{Survey, Weights};
use crate::error::{Error, Result};

/// Floats are added in a fixed order within this many rows.
pub const TILE_ROWS: usize = 64;
/// A value for each row of a tile.
pub type Line = [f64; TILE_ROWS];
/// Enough cells for a log-likelihood of any size, so that the size of the sums does not change with the mixture.
pub const LIKELIHOOD_CELLS: usize = 48;
/// Keeps a component with no rows finite, as in scikit-learn.
const LEAST_WEIGHT: f64 = 10.0 * f64::EPSILON;

/// The size and range of a block of rows, from which the fixed-point format of the sums is chosen.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub rows: u64,
    largest: f64,
    /// The least weight, offset or variance that matters.
    finest: f64,
    /// Of a row: the mean, and the greatest.
    weights: (f64, f64),
}

impl Extent {
    pub fn new(rows: u64, survey: &Survey, regulariser: &[f64]) -> Self {
        let sizes = || survey.columns.iter().map(|column| column.largest).filter(|size| *size > 0.0);
        let finest = sizes().chain(regulariser.iter().copied()).fold(1.0, f64::min);
        Self { rows, largest: sizes().fold(1.0, f64::max), finest, weights: (1.0, 1.0) }
    }

    pub fn weighted(self, weights: Option<&Weights>) -> Self {
        weights.map_or(self, |all| Self { weights: (all.total / self.rows as f64, all.heaviest), ..self })
    }

    /// Of all rows.
    pub fn weight(self) -> f64 {
        self.rows as f64 * self.weights.0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// A row belongs wholly to its nearest mean.
    Hard,
    Soft,
}

pub struct Task {
    pub block: usize,
    pub rows: u64,
    mean_weight: f64,
    pub densities: Densities,
    pub sharing: Sharing,
    pub moments: Option<Covariance>,
    pub likelihood_format: FixedPoint,
    pub moment_format: FixedPoint,
}

impl Task {
    /// A task that divides each row among the components in proportion to their densities.
    pub fn soft(block: (usize, Extent), mixture: &Mixture, moments: Option<Covariance>) -> Result<Self> {
        Self::new(block, Densities::of(mixture)?, Sharing::Soft, moments)
    }

    pub fn new(
        (block, extent): (usize, Extent),
        densities: Densities,
        sharing: Sharing,
        moments: Option<Covariance>,
    ) -> Result<Self> {
        let means = densities.records().flat_map(|record| record.mean);
        let reach = 2.0 * means.fold(extent.largest, |largest, value| largest.max(value.abs()));
        let weighted = densities.records().filter(|record| record.constant.is_finite());
        let log_sizes = weighted.map(|record| {
            let distance = reach * record.factors.iter().map(|factor| factor.abs()).sum::<f64>();
            record.constant.abs() + distance * distance + densities.len() as f64
        });
        let (mean_weight, heaviest) = extent.weights;
        let [log_size, moment_size] =
            [log_sizes.fold(1.0, f64::max), reach * reach].map(|x| x * TILE_ROWS as f64 * heaviest);
        if !(log_size + moment_size).is_finite() {
            return Err(Error::input("the rows lie too far from the components for float64; raise --reg-covar"));
        }
        let resolution = f64::EPSILON * mean_weight.min(1.0);
        let tiles = extent.rows.div_ceil(TILE_ROWS as u64);
        Ok(Self {
            block,
            rows: extent.rows,
            mean_weight,
            densities,
            sharing,
            moments,
            likelihood_format: FixedPoint::new(tiles, log_size, resolution * extent.finest.max(1e-30)),
            moment_format: FixedPoint::new(tiles, moment_size, (resolution * extent.finest).max(f64::MIN_POSITIVE)),
        })
    }

    pub fn features(&self) -> usize {
        self.moments.map_or(0, |moments| moments.features(self.densities.dims))
    }

    pub fn limb_stride(&self) -> usize {
        self.features() * self.densities.len()
    }

    pub fn cells(&self) -> usize {
        LIKELIHOOD_CELLS + self.moment_format.limbs() * self.limb_stride()
    }

    pub fn mean_log_likelihood(&self, cells: &[i64]) -> f64 {
        self.likelihood_format.total(cells, 1) / (self.rows as f64 * self.mean_weight)
    }

    /// The M step, if the task took moments.
    pub fn maximise(&self, cells: &[i64], regulariser: &[f64]) -> Option<Mixture> {
        let (covariance, dims, count) = (self.moments?, self.densities.dims, self.densities.len());
        let next = |index: usize| {
            let sum = |feature: usize| {
                self.moment_format.total(&cells[LIKELIHOOD_CELLS + feature * count + index..], self.limb_stride())
            };
            let weight = sum(0) + LEAST_WEIGHT * self.mean_weight.min(1.0);
            let shift: Vec<f64> = (1..=dims).map(|feature| sum(feature) / weight).collect();
            let spread = |(i, j)| {
                let central = sum(covariance.feature_of(dims, (i, j))) / weight - shift[i] * shift[j];
                if i == j { central.max(0.0) + regulariser[i] } else { central }
            };
            let mean = self.densities.record(index).mean.iter().zip(&shift).map(|(mean, shift)| mean + shift).collect();
            // A component with zero weight is only a placeholder for a cluster number, and never takes a row.
            let weight = if self.densities.record(index).constant.is_finite() { weight } else { 0.0 };
            Component { weight, mean, covariance: covariance.entries(dims).map(spread).collect() }
        };
        let mut components: Vec<Component> = (0..count).map(|index| next(index).made_definite(covariance)).collect();
        let total: f64 = components.iter().map(|component| component.weight).sum();
        components.iter_mut().for_each(|component| component.weight /= total);
        Some(Mixture { covariance, components })
    }
}
