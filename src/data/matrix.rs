//! A few rows in float64: centres, or a sample.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Fewer values than this are quicker to write than to hand to another core.
pub const FILLED_PER_TASK: usize = 1 << 15;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Matrix {
    pub dims: usize,
    /// Row-major.
    pub values: Vec<f64>,
}

impl Matrix {
    /// All cores write it, since fresh pages take one core a long time.
    pub fn zeros(rows: usize, dims: usize) -> Self {
        Self { dims, values: rayon::iter::repeat_n(0.0, rows * dims).with_min_len(FILLED_PER_TASK).collect() }
    }

    /// Likewise.
    pub fn copied(dims: usize, values: &[f64]) -> Self {
        Self { dims, values: values.par_iter().with_min_len(FILLED_PER_TASK).copied().collect() }
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.dims
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.dims..][..self.dims]
    }

    pub fn row_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.dims..][..self.dims]
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks_exact(self.dims)
    }

    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let indices = Vec::from_iter(indices);
        let mut chosen = Self::zeros(indices.len(), self.dims);
        let rows = chosen.values.par_chunks_mut(self.dims).zip(indices);
        rows.with_min_len(FILLED_PER_TASK.div_ceil(self.dims))
            .for_each(|(to, index)| to.copy_from_slice(self.row(index)));
        chosen
    }

    /// The least and the greatest value of each column.
    #[cfg(test)]
    pub fn ranges(&self) -> Vec<(f64, f64)> {
        let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); self.dims];
        for row in self.rows() {
            ranges.iter_mut().zip(row).for_each(|((low, high), x)| (*low, *high) = (low.min(*x), high.max(*x)));
        }
        ranges
    }

    pub fn transposed(&self) -> Self {
        let len = self.len();
        let mut values = vec![0.0; self.values.len()];
        for (index, row) in self.rows().enumerate() {
            row.iter().enumerate().for_each(|(column, value)| values[column * len + index] = *value);
        }
        Self { dims: len, values }
    }
}
