//! How well each component of a mixture explains the rows of a cell. That follows from the cell's moments alone.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::cell::{Cell, dot, items_per_task};
use crate::workload::gmm::{Component, Root};

/// A share whose log is this far below that of the cell's greatest is taken as zero. The ratio is 1e-7.
const NEGLIGIBLE_LOG: f64 = -16.0;
/// Cells are taken this many at a time, each in a lane of its own, so SIMD changes no bit.
const LANES: usize = 8;

type Lanes = [f64; LANES];

struct Density<'a> {
    /// The log of its number of rows divided by its volume.
    constant: f64,
    mean: &'a [f64],
    /// The inverse of the covariance's root, line by line, or its diagonal.
    whitener: Vec<f64>,
    /// The inverse of the covariance, or its diagonal.
    precision: Vec<f64>,
}

impl<'a> Density<'a> {
    fn of(component: &'a Component) -> Self {
        let (root, dims) = (root_of(component), component.mean.len());
        let (whitener, precision) = if component.covariance.len() == dims {
            (root.0.iter().map(|x| x.recip()).collect(), component.covariance.iter().map(|x| x.recip()).collect())
        } else {
            let inverse = root.whiten(&DMatrix::identity(dims, dims));
            let column = |index: usize| &inverse.as_slice()[index * dims..][..dims];
            let product = |i: usize, j: usize| dot(&column(i)[i.max(j)..], &column(j)[i.max(j)..]);
            (inverse.transpose().as_slice().into(), (0..dims * dims).map(|at| product(at / dims, at % dims)).collect())
        };
        Self { constant: libm::log(component.weight) - root.log_volume(), mean: &component.mean, whitener, precision }
    }

    /// The squared Mahalanobis distances of some means, which are given column by column.
    #[inline(always)]
    fn squared_distances(&self, columns: &[Lanes]) -> Lanes {
        let (dims, mut distances) = (self.mean.len(), [0.0; LANES]);
        for i in 0..dims {
            let (first, line) = if self.whitener.len() == dims { (i, 0) } else { (0, i * dims) };
            let mut white = [0.0; LANES];
            for (step, values) in columns[first..=i].iter().enumerate() {
                let (factor, mean) = (self.whitener[line + first + step], self.mean[first + step]);
                for lane in 0..LANES {
                    white[lane] += factor * (values[lane] - mean);
                }
            }
            for lane in 0..LANES {
                distances[lane] += white[lane] * white[lane];
            }
        }
        distances
    }

    /// The mean squared distance of a cell's rows, given the squared distance of their mean.
    #[inline(always)]
    fn with_spread(&self, cell: &Cell, of_mean: f64) -> f64 {
        (of_mean + dot(cell.covariance, &self.precision).abs()).min(f64::MAX)
    }
}

/// Every component here has been checked or made definite.
pub fn root_of(component: &Component) -> Root {
    component.root().expect("a component's covariance is positive definite")
}

/// How a mixture divides one cell among its components, assuming that all of the cell's rows have the same shares.
pub struct Posterior {
    /// The components that have a share, with that share.
    pub shares: Vec<(usize, f64)>,
    pub likeliest: usize,
    /// The total share of all components but the likeliest.
    pub doubt: f64,
    /// The squared Mahalanobis distance from the likeliest component.
    pub squared_distance: f64,
    /// The log-likelihood of one row, up to a constant. It is a lower bound on the true mean over the cell's rows.
    pub log_likelihood: f64,
}

pub struct Densities<'a> {
    densities: Vec<Density<'a>>,
    log_rows: f64,
}

impl<'a> Densities<'a> {
    /// The components' weights are numbers of rows.
    pub fn of(components: &'a [Component]) -> Self {
        let each = components.par_iter().with_min_len(items_per_task(components[0].covariance.len().pow(2)));
        let rows = components.iter().map(|component| component.weight).sum();
        Self { densities: each.map(Density::of).collect(), log_rows: libm::log(rows) }
    }

    /// Computes each cell's posterior, and returns what `keep` extracts from it.
    pub fn posteriors<T: Send>(&self, cells: &[Cell], keep: impl Fn(Posterior) -> T + Sync) -> Vec<T> {
        let of_task = |cells: &[Cell]| {
            let mut columns = vec![[0.0; LANES]; self.densities[0].mean.len()];
            let mut distances = vec![[0.0; LANES]; self.densities.len()];
            let mut kept = Vec::with_capacity(cells.len());
            for cells in cells.chunks(LANES) {
                for (column, values) in columns.iter_mut().enumerate() {
                    (0..cells.len()).for_each(|lane| values[lane] = cells[lane].mean[column]);
                }
                for (index, density) in self.densities.iter().enumerate() {
                    distances[index] = density.squared_distances(&columns);
                }
                for (lane, cell) in cells.iter().enumerate() {
                    kept.push(keep(self.posterior(cell, |index| distances[index][lane])));
                }
            }
            kept
        };
        match LANES * items_per_task(self.densities.len() * self.densities[0].precision.len()) {
            task if task >= cells.len() => of_task(cells),
            task => cells.par_chunks(task).flat_map_iter(of_task).collect(),
        }
    }

    /// A cell's spread can only lower a density, so it is computed only for components that are close without it.
    fn posterior(&self, cell: &Cell, of_mean: impl Fn(usize) -> f64) -> Posterior {
        let log = |index: usize, distance: f64| self.densities[index].constant - distance / 2.0;
        let (mut nearest, mut highest) = (0, f64::NEG_INFINITY);
        for index in 0..self.densities.len() {
            if log(index, of_mean(index)) > highest {
                (nearest, highest) = (index, log(index, of_mean(index)));
            }
        }
        let mut squared_distance = self.densities[nearest].with_spread(cell, of_mean(nearest));
        let (mut likeliest, mut best) = (nearest, log(nearest, squared_distance));
        let mut shares = Vec::with_capacity(4);
        shares.push((nearest, best));
        for (index, density) in self.densities.iter().enumerate() {
            if log(index, of_mean(index)) - best > NEGLIGIBLE_LOG && index != nearest {
                let distance = density.with_spread(cell, of_mean(index));
                shares.push((index, log(index, distance)));
                if log(index, distance) > best {
                    (likeliest, best, squared_distance) = (index, log(index, distance), distance);
                }
            }
        }

        shares.retain(|(_, log)| log - best > NEGLIGIBLE_LOG);
        let mut total = 0.0;
        for (_, share) in &mut shares {
            *share = libm::exp(*share - best);
            total += *share;
        }
        shares.iter_mut().for_each(|(_, share)| *share /= total);
        let log_likelihood = best + libm::log(total) - self.log_rows;
        Posterior { shares, likeliest, doubt: 1.0 - 1.0 / total, squared_distance, log_likelihood }
    }
}
