//! A mixture of Gaussians.

use serde::{Deserialize, Serialize};

use super::root::Root;
use crate::data::{Matrix, Preparation};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Covariance {
    Full,
    /// A variance for each column
    Diag,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mixture {
    pub covariance: Covariance,
    pub components: Vec<Component>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Component {
    pub weight: f64,
    pub mean: Vec<f64>,
    /// The whole matrix, or its diagonal.
    pub covariance: Vec<f64>,
}

impl Covariance {
    /// The column pair of each stored value.
    pub fn entries(self, dims: usize) -> impl Iterator<Item = (usize, usize)> {
        let step = if self == Self::Full { 1 } else { dims + 1 };
        (0..dims * dims).step_by(step).map(move |index| (index / dims, index % dims))
    }

    /// The number of a component's parameters (weight, mean and distinct covariances), and so of its sums.
    pub fn features(self, dims: usize) -> usize {
        1 + dims + if self == Self::Full { dims * (dims + 1) / 2 } else { dims }
    }

    /// The index, among a component's sums, of the second moment of columns `i` and `j`.
    pub fn feature_of(self, dims: usize, (i, j): (usize, usize)) -> usize {
        1 + dims + i.min(j) + if self == Self::Full { i.max(j) * (i.max(j) + 1) / 2 } else { 0 }
    }

    /// The fewest rows whose covariance can be non-singular.
    pub fn spanning_rows(self, dims: usize) -> usize {
        if self == Self::Full { dims + 1 } else { 2 }
    }

    /// The share of the dimensions in which the covariance of `rows` rows is singular.
    pub fn collapsed_share(self, dims: usize, rows: f64) -> f64 {
        let needed = self.spanning_rows(dims) as f64;
        ((needed - rows) / (needed - 1.0)).clamp(0.0, 1.0)
    }

    pub fn stored_values(self, dims: usize) -> usize {
        if self == Self::Full { dims * dims } else { dims }
    }

    /// Where a column's variance is stored.
    pub fn variance_at(self, dims: usize, column: usize) -> usize {
        if self == Self::Full { column * (dims + 1) } else { column }
    }

    pub fn spherical(self, dims: usize, variance: f64) -> Vec<f64> {
        self.entries(dims).map(|(i, j)| if i == j { variance } else { 0.0 }).collect()
    }
}

impl Mixture {
    /// Components of equal weight and equal spherical covariance around these means.
    pub fn spheres(means: &Matrix, covariance: Covariance, variance: f64) -> Self {
        let sphere = |mean: &[f64]| Component {
            weight: 1.0 / means.len() as f64,
            mean: mean.to_vec(),
            covariance: covariance.spherical(means.dims, variance),
        };
        Self { covariance, components: means.rows().map(sphere).collect() }
    }

    pub fn len(&self) -> usize {
        self.components.len()
    }

    pub fn dims(&self) -> usize {
        self.components.first().map_or(0, |component| component.mean.len())
    }

    pub fn means(&self) -> Matrix {
        Matrix { dims: self.dims(), values: self.components.iter().flat_map(|part| &part.mean).copied().collect() }
    }

    /// A mixture in the data's own units, as that of the prepared rows.
    pub fn standardized(self, preparation: &Preparation) -> Self {
        let means = preparation.standardized(self.means());
        self.moved(&means, &preparation.scales, |covariance, scale| covariance / scale)
    }

    pub fn in_own_units(self, preparation: &Preparation) -> Self {
        let means = preparation.in_own_units(self.means());
        self.moved(&means, &preparation.scales, |covariance, scale| covariance * scale)
    }

    /// As it will be read back from a result. Rows are labelled by this, so that `predict` agrees.
    pub fn read_back(self, preparation: &Preparation) -> Self {
        self.in_own_units(preparation).standardized(preparation)
    }

    fn moved(self, means: &Matrix, scales: &[f64], convert: fn(f64, f64) -> f64) -> Self {
        if scales.is_empty() {
            return self;
        }
        let moved = |(part, mean): (Component, &[f64])| {
            let entries = self.covariance.entries(mean.len()).zip(part.covariance);
            let covariance = entries.map(|((i, j), value)| convert(value, scales[i] * scales[j])).collect();
            Component { weight: part.weight, mean: mean.into(), covariance }.made_definite(self.covariance)
        };
        Self { components: self.components.into_iter().zip(means.rows()).map(moved).collect(), ..self }
    }

    /// Each column's variance within a component, averaged over the components by their weights.
    pub fn pooled_variances(&self) -> Vec<f64> {
        let pooled = |at: usize| self.components.iter().map(|part| part.weight * part.covariance[at]).sum();
        (0..self.dims()).map(|column| pooled(self.covariance.variance_at(self.dims(), column))).collect()
    }

    /// The Bayesian information criterion, as scikit-learn has it: less is better.
    pub fn bic(&self, rows: f64, mean_log_likelihood: f64) -> f64 {
        let parameters = self.len() * self.covariance.features(self.dims()) - 1;
        parameters as f64 * libm::log(rows) - 2.0 * rows * mean_log_likelihood
    }
}

impl Component {
    /// The component that has the weight, mean and covariance of the rows of both.
    pub fn merged(&self, other: &Self, covariance: Covariance) -> Self {
        let weight = self.weight + other.weight;
        let (ours, theirs) = (self.weight / weight, other.weight / weight);
        let gap = |column: usize| other.mean[column] - self.mean[column];
        let entries = covariance.entries(self.mean.len()).zip(self.covariance.iter().zip(&other.covariance));
        Self {
            weight,
            mean: self.mean.iter().enumerate().map(|(column, mean)| mean + theirs * gap(column)).collect(),
            covariance: entries
                .map(|((i, j), (a, b))| ours * a + theirs * b + ours * theirs * (gap(i) * gap(j)))
                .collect(),
        }
    }

    pub fn root(&self) -> Option<Root> {
        Root::of(&self.covariance, self.mean.len())
    }

    /// Rounding can leave the covariance of collinear rows indefinite. Its variances grow until it is not.
    pub fn made_definite(mut self, covariance: Covariance) -> Self {
        let mut growth = f64::EPSILON;
        while self.root().is_none() && growth.is_finite() {
            let entries = self.covariance.iter_mut().zip(covariance.entries(self.mean.len()));
            entries.filter(|(_, (i, j))| i == j).for_each(|(variance, _)| *variance += growth * *variance);
            growth *= 8.0;
        }
        self
    }
}
