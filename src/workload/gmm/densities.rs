//! A mixture in the form that the back ends evaluate. A component's factors whiten a row's offset from its mean: their
//! product has unit covariance.
//!
//! A component's record holds the log of its weight divided by its normalising constant, its mean and its factors, each
//! padded to whole panels. Full factors are stored as a lower triangle of square panels, row by row, and each panel
//! column by column.

use std::f64::consts::TAU;

use nalgebra::DMatrix;

use super::mixture::{Covariance, Mixture};
use crate::error::{Error, Result};

pub const PANEL: usize = 4;

pub struct Densities {
    pub dims: usize,
    pub factors: Covariance,
    pub record_len: usize,
    pub table: Vec<f64>,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub constant: f64,
    pub mean: &'a [f64],
    pub factors: &'a [f64],
}

impl Densities {
    pub fn of(mixture: &Mixture) -> Result<Self> {
        let (mut densities, dims) = (Self::around_means(mixture, mixture.covariance), mixture.dims());
        let records = densities.table.chunks_mut(densities.record_len);
        for (index, (record, component)) in records.zip(&mixture.components).enumerate() {
            let indefinite = || Error::input(format!("covariance {index} (counted from 0) is not positive definite"));
            let root = component.root().ok_or_else(indefinite)?;
            record[0] = libm::log(component.weight) - root.log_volume() - dims as f64 / 2.0 * libm::log(TAU);
            let factors = &mut record[factors_start(dims)..];
            if mixture.covariance == Covariance::Diag {
                factors.iter_mut().zip(&root.0).for_each(|(factor, deviation)| *factor = 1.0 / deviation);
                continue;
            }
            let inverse = root.whiten(&DMatrix::identity(dims, dims));
            (0..dims).for_each(|i| (0..=i).for_each(|j| factors[place_of(i, j)] = inverse[(i, j)]));
        }
        Ok(densities)
    }

    /// Densities under which the likeliest component is the nearest mean, with columns in their standard deviations.
    pub fn nearest_mean(mixture: &Mixture, variances: &[f64]) -> Self {
        let mut densities = Self::around_means(mixture, Covariance::Diag);
        let log_volume = variances.iter().map(|variance| libm::log(*variance)).sum::<f64>() / 2.0;
        for record in densities.table.chunks_mut(densities.record_len) {
            record[0] -= log_volume;
            let factors = record[factors_start(variances.len())..].iter_mut();
            factors.zip(variances).for_each(|(factor, variance)| *factor = 1.0 / variance.sqrt());
        }
        densities
    }

    fn around_means(mixture: &Mixture, factors: Covariance) -> Self {
        let (dims, panels) = (mixture.dims(), mixture.dims().div_ceil(PANEL));
        let factor_panels = if factors == Covariance::Full { PANEL * panels * (panels + 1) / 2 } else { panels };
        let record_len = factors_start(dims) + PANEL * factor_panels;
        let mut table = vec![0.0; mixture.len() * record_len];
        for (record, component) in table.chunks_mut(record_len).zip(&mixture.components) {
            record[PANEL..][..dims].copy_from_slice(&component.mean);
        }
        Self { dims, factors, record_len, table }
    }

    pub fn len(&self) -> usize {
        self.table.len() / self.record_len
    }

    #[inline(always)]
    pub fn record(&self, component: usize) -> Record<'_> {
        let record = &self.table[component * self.record_len..][..self.record_len];
        Record {
            constant: record[0],
            mean: &record[PANEL..][..self.dims],
            factors: &record[factors_start(self.dims)..],
        }
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        (0..self.len()).map(|component| self.record(component))
    }
}

fn factors_start(dims: usize) -> usize {
    PANEL + dims.next_multiple_of(PANEL)
}

/// The index, among the full factors, of row `i` and column `j`.
#[inline(always)]
pub fn place_of(i: usize, j: usize) -> usize {
    let (down, across) = (i / PANEL, j / PANEL);
    ((down * (down + 1) / 2 + across) * PANEL + j % PANEL) * PANEL + i % PANEL
}
