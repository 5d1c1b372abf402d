//! A cell summarises rows that lie close together, by their number, mean and covariance.

use std::borrow::Cow;

use rayon::prelude::*;

use crate::random::Draws;
use crate::workload::gmm::{Component, Covariance, Values, within_variance};

/// A column's spread is estimated from at most this many cells.
const MOST_SAMPLED: usize = 1 << 9;
/// Less work than this many multiply-adds is not worth another core.
const TASK_WORK: usize = 1 << 15;

/// A view of a row or of a stored cell, perhaps with only a part of its weight.
#[derive(Debug, Clone, Copy)]
pub struct Cell<'a> {
    /// The number of rows.
    pub weight: f64,
    pub mean: &'a [f64],
    /// Empty for a single row.
    pub covariance: &'a [f64],
}

impl<'a> Cell<'a> {
    pub fn of_row(row: &'a [f64]) -> Self {
        Self { weight: 1.0, mean: row, covariance: &[] }
    }

    pub fn all(stored: &'a [Component]) -> Vec<Self> {
        let view = |Component { weight, mean, covariance }: &'a Component| Self { weight: *weight, mean, covariance };
        stored.iter().map(view).collect()
    }

    pub fn stored(self) -> Component {
        Component { weight: self.weight, mean: self.mean.into(), covariance: self.covariance.into() }
    }
}

/// How many items to give one core at a time, if each takes `work` multiply-adds.
pub fn items_per_task(work: usize) -> usize {
    TASK_WORK.div_ceil(work.max(1))
}

pub fn rows_in(cells: &[Cell]) -> f64 {
    cells.iter().map(|cell| cell.weight).sum()
}

/// One cell from each of at most `most` equal ranges, at an irregular position so that periodic data is not aliased.
pub fn sample<'a, 'b>(cells: &'b [Cell<'a>], most: usize) -> Cow<'b, [Cell<'a>]> {
    if cells.len() <= most {
        return cells.into();
    }
    let (count, draws) = (cells.len() as u64, Draws::new(0));
    (0..most as u64).map(|part| cells[((part * count + draws.below(part, count)) / most as u64) as usize]).collect()
}

/// Sums offsets from the heaviest cell, so that the mean of a constant column is exact.
pub fn mean_of(cells: &[Cell]) -> Vec<f64> {
    let origin = cells.iter().max_by(|a, b| a.weight.total_cmp(&b.weight)).map_or(&[][..], |cell| cell.mean);
    let (rows, mut shift) = (rows_in(cells), vec![0.0; origin.len()]);
    for cell in cells {
        let share = cell.weight / rows;
        for column in 0..origin.len() {
            shift[column] += share * (cell.mean[column] - origin[column]);
        }
    }
    origin.iter().zip(shift).map(|(origin, shift)| origin + shift).collect()
}

/// The weight, mean and covariance of all their rows together.
pub fn pool(cells: &[Cell], form: Covariance) -> Component {
    let (weight, mean) = (rows_in(cells), mean_of(cells));
    let dims = mean.len();
    let (mut covariance, mut offset) = (vec![0.0; form.stored_values(dims)], vec![0.0; dims]);
    for cell in cells {
        let share = cell.weight / weight;
        add_multiple(&mut covariance[..cell.covariance.len()], share, cell.covariance);
        for column in 0..dims {
            offset[column] = cell.mean[column] - mean[column];
        }
        for i in 0..dims {
            match form {
                Covariance::Diag => covariance[i] += share * offset[i] * offset[i],
                Covariance::Full => add_multiple(&mut covariance[i * dims..][..=i], share * offset[i], &offset),
            }
        }
    }
    if form == Covariance::Full {
        (0..dims).for_each(|i| (0..i).for_each(|j| covariance[j * dims + i] = covariance[i * dims + j]));
    }
    Component { weight, mean, covariance }
}

/// All of these cells merged into one.
pub fn joined(cells: &[Cell], form: Covariance) -> Component {
    if let [only] = cells { only.stored() } else { pool(cells, form) }
}

/// Each column's variance within a cluster, assuming at most `clusters` clusters.
pub fn within_variances(cells: &[Cell], form: Covariance, clusters: usize) -> Vec<f64> {
    let (dims, judged) = (cells[0].mean.len(), sample(cells, MOST_SAMPLED));
    let variance = |column: usize| {
        let values = judged.iter().map(|cell| Values {
            weight: cell.weight,
            mean: cell.mean[column],
            variance: cell.covariance.get(form.variance_at(dims, column)).copied().unwrap_or(0.0),
        });
        within_variance(values.collect(), clusters)
    };
    (0..dims).into_par_iter().with_min_len(items_per_task(judged.len() * judged.len())).map(variance).collect()
}

#[inline(always)]
pub fn add_multiple(sums: &mut [f64], factor: f64, values: &[f64]) {
    let values = &values[..sums.len()];
    for index in 0..sums.len() {
        sums[index] += factor * values[index];
    }
}

/// Summed in fixed lanes, so that the width of SIMD does not change it.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((lines, rest), (other_lines, other_rest)) = (a.as_chunks::<4>(), b[..a.len()].as_chunks::<4>());
    let mut lanes = [0.0; 4];
    for line in 0..lines.len() {
        for (lane, sum) in lanes.iter_mut().enumerate() {
            *sum += lines[line][lane] * other_lines[line][lane];
        }
    }
    let mut sum = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
    for index in 0..rest.len() {
        sum += rest[index] * other_rest[index];
    }
    sum
}
