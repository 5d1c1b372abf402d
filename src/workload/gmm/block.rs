//! The statistics of one block of rows that the search for its mixture starts from.

use rayon::prelude::*;

use super::options::Options;
use super::spread::{Values, within_variance};
use super::task::Extent;
use crate::data::{Matrix, Survey};
use crate::random::Draws;

/// The columns' spreads are estimated from a sample of this many values, with its rows kept within the bounds below.
const SAMPLE_VALUES: u64 = 1 << 19;
const SAMPLE_ROWS: (u64, u64) = (1 << 8, 1 << 11);

#[derive(Debug, Clone)]
pub struct Block {
    pub extent: Extent,
    /// A rough estimate of each column's variance within a cluster.
    pub variances: Vec<f64>,
    /// What is added to each column's variance.
    pub regulariser: Vec<f64>,
    pub starts: u32,
}

impl Block {
    /// The indices of the rows that `new` expects as its sample.
    pub fn sampled_rows(rows: u64, dims: usize) -> Vec<u64> {
        let count = (SAMPLE_VALUES / dims as u64).clamp(SAMPLE_ROWS.0, SAMPLE_ROWS.1);
        Draws::new(0).distinct(count.min(rows), rows)
    }

    pub fn new(rows: u64, survey: &Survey, sample: &Matrix, options: &Options) -> Self {
        let column = |column: usize| sample.rows().map(|row| Values::one(row[column])).collect();
        let variance = |index| within_variance(column(index), options.clusters.most);
        let variances: Vec<f64> = (0..sample.dims).into_par_iter().map(variance).collect();
        let regulariser = options.regulariser(&variances);
        let extent = Extent::new(rows, survey, &regulariser);
        Self { extent, variances, regulariser, starts: options.starts(rows, sample.dims) }
    }
}
