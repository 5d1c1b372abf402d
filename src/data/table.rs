//! Rows held in memory: samples, and generated data.

use rayon::prelude::*;

use super::{AlignedBytes, Matrix, Precision, Shape};
use crate::launch::Scalar;
use crate::random::Draws;

/// Fewer values than this are quicker to widen than to hand to another core.
const WIDENED_A_TASK: usize = 1 << 17;

#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    pub(super) name: String,
    pub(super) shape: Shape,
    pub(super) bytes: AlignedBytes,
}

impl Table {
    pub fn from_fn(shape: Shape, value: impl Fn(u64, usize) -> f64 + Sync) -> Self {
        let mut bytes = AlignedBytes::zeroed_in_parallel(shape.bytes() as usize);
        bytes.par_chunks_mut(shape.row_bytes() as usize).enumerate().for_each(|(row, bytes)| {
            shape.precision().encode((0..shape.dims).map(|column| value(row as u64, column)), bytes);
        });
        Self { name: "the generated data".into(), shape, bytes }
    }

    pub fn of(rows: &Matrix) -> Self {
        let shape = Shape { rows: rows.len() as u64, dims: rows.dims, element: Scalar::F64 };
        Self::from_bytes("the rows", shape, bytemuck::cast_slice(&rows.values))
    }

    /// Bell-shaped blobs of unit spread, whose centres are `separation` such spreads from the origin on each axis.
    pub fn blobs(shape: Shape, blobs: u64, separation: f64, draws: Draws) -> Self {
        let [choice, centres, noise] = [0, 1, 2].map(|purpose| draws.fork(purpose));
        let dims = shape.dims as u64;
        Self::from_fn(shape, |row, column| {
            let column = column as u64;
            separation * centres.bell(choice.below(row, blobs) * dims + column) + noise.bell(row * dims + column)
        })
    }

    pub fn from_bytes(name: &str, shape: Shape, values: &[u8]) -> Self {
        Self::holding(name, shape, values.into())
    }

    pub fn holding(name: &str, shape: Shape, bytes: AlignedBytes) -> Self {
        assert_eq!(bytes.len() as u64, shape.bytes());
        Self { name: name.to_owned(), shape, bytes }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn to_matrix(&self) -> Matrix {
        let values = match self.shape.precision() {
            Precision::F32 => {
                let values = bytemuck::cast_slice::<u8, f32>(&self.bytes).par_iter();
                values.with_min_len(WIDENED_A_TASK).copied().map(f64::from).collect()
            }
            Precision::F64 => bytemuck::cast_slice(&self.bytes).to_vec(),
        };
        Matrix { dims: self.shape.dims, values }
    }
}
