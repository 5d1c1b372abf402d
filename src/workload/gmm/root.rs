//! The square root of a covariance, which whitens offsets from a component's mean.

use nalgebra::DMatrix;

/// The lower Cholesky factor, or for a diagonal covariance the deviations as one column.
pub struct Root(pub DMatrix<f64>);

impl Root {
    /// None unless the covariance, whole or diagonal, is positive definite.
    pub fn of(covariance: &[f64], dims: usize) -> Option<Self> {
        if covariance.len() == dims {
            let is_positive = covariance.iter().all(|variance| *variance > 0.0);
            return is_positive.then(|| Self(DMatrix::from_iterator(dims, 1, covariance.iter().map(|x| x.sqrt()))));
        }
        Some(Self(DMatrix::from_row_slice(dims, dims, covariance).cholesky()?.unpack()))
    }

    fn is_diagonal(&self) -> bool {
        self.0.ncols() == 1
    }

    /// Half the log of the covariance's determinant.
    pub fn log_volume(&self) -> f64 {
        (0..self.0.nrows()).map(|i| libm::log(self.0[(i, if self.is_diagonal() { 0 } else { i })])).sum()
    }

    /// Multiplies by the inverse of the root. `columns` is one offset, or another root of the same form.
    pub fn whiten(&self, columns: &DMatrix<f64>) -> DMatrix<f64> {
        if self.is_diagonal() {
            columns.component_div(&self.0)
        } else {
            self.0.solve_lower_triangular_unchecked(columns)
        }
    }
}
