//! A sum of weighted rows, and whether two of them differ by more than chance.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Count {
    pub sum: f64,
    variance: f64,
}

impl Count {
    pub fn of(weight: f64) -> Self {
        Self { sum: weight, variance: weight * weight }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { sum: self.sum * factor, variance: self.variance * factor * factor }
    }

    /// The two counts, the lesser first.
    pub fn in_order(self, other: Self) -> [Self; 2] {
        if other.sum < self.sum { [other, self] } else { [self, other] }
    }

    /// The effective sample size: how many rows of equal weight would give the same relative error.
    pub fn support(self) -> f64 {
        if self.variance > 0.0 { self.sum * self.sum / self.variance } else { 0.0 }
    }

    /// The G statistic for the claim that this is less than `other`: twice the logarithm of the likelihood ratio of two
    /// Poisson rates to one. It is zero if this is not less.
    pub fn shortfall(self, other: Self) -> f64 {
        if self.sum >= other.sum {
            return 0.0;
        }
        let both = self + other;
        let term = |share: f64| if share > 0.0 { share * libm::log(2.0 * share) } else { 0.0 };
        (2.0 * both.support() * (term(self.sum / both.sum) + term(other.sum / both.sum))).max(0.0)
    }
}

impl Add for Count {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, variance: self.variance + other.variance }
    }
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortfall_is_the_g_statistic_whatever_a_row_weighs() {
        for weight in [1.0, 250.0, 0.01] {
            let rows = |count: usize| std::iter::repeat_n(Count::of(weight), count).sum::<Count>();
            let expected = 2.0 * (10.0 * 0.5f64.ln() + 30.0 * 1.5f64.ln());
            assert!((rows(10).shortfall(rows(30)) - expected).abs() < 1e-9);
            assert_eq!(rows(30).shortfall(rows(10)), 0.0);
        }
    }
}
