//! A tile's moments on one core. As on a card, each SIMD lane takes one component and adds up the rows in order.

use pulp::Simd;

use super::mixture::Covariance;
use super::task::{Line, TILE_ROWS, Task};

/// The second moments that are accumulated together.
const UNROLLED: usize = 4;

pub struct Moments<'a, S: Simd> {
    simd: S,
    columns: &'a [Line],
    task: &'a Task,
    covariance: Covariance,
    shares: [S::f64s; TILE_ROWS],
    means: Vec<S::f64s>,
    sums: Vec<S::f64s>,
}

impl<'a, S: Simd> Moments<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, columns: &'a [Line], task: &'a Task, covariance: Covariance) -> Self {
        let zero = simd.splat_f64s(0.0);
        let (means, sums) = (vec![zero; columns.len()], vec![zero; task.features()]);
        Self { simd, columns, task, covariance, shares: [zero; TILE_ROWS], means, sums }
    }

    /// Adds the moments of one vector of components. A component's share of a row is its density times the row's scale.
    #[inline(always)]
    pub fn add(&mut self, group: &[usize], densities: &[Line], scales: &Line, cells: &mut [i64]) {
        let (task, dims) = (self.task, self.columns.len());
        for (lane, component) in group.iter().enumerate() {
            set_lane::<S>(&mut self.shares, lane, &densities[*component]);
            set_lane::<S>(&mut self.means, lane, task.densities.record(*component).mean);
        }
        let mut weight = self.simd.splat_f64s(0.0);
        for (share, scale) in self.shares.iter_mut().zip(scales) {
            *share = self.simd.mul_f64s(*share, self.simd.splat_f64s(*scale));
            weight = self.simd.add_f64s(weight, *share);
        }
        self.sums[0] = weight;
        for i in 0..dims {
            if self.covariance == Covariance::Diag {
                self.sum_products(i, [i]);
                continue;
            }
            for first in (0..i + 1).step_by(UNROLLED) {
                self.sum_products::<UNROLLED>(i, std::array::from_fn(|place| i.min(first + place)));
            }
        }

        let (count, limb_stride) = (task.densities.len(), task.limb_stride());
        for (feature, sums) in bytemuck::cast_slice::<_, f64>(&self.sums).chunks_exact(S::F64_LANES).enumerate() {
            for (component, sum) in group.iter().zip(sums) {
                task.moment_format.add_to(&mut cells[feature * count + component..], limb_stride, *sum);
            }
        }
    }

    /// The first moment of column `i`, and its second moments with the `others`.
    #[inline(always)]
    fn sum_products<const COUNT: usize>(&mut self, i: usize, others: [usize; COUNT]) {
        let (simd, column, mean) = (self.simd, &self.columns[i], self.means[i]);
        let (columns, means) = (others.map(|j| &self.columns[j]), others.map(|j| self.means[j]));
        let (mut first, mut seconds) = (simd.splat_f64s(0.0), [simd.splat_f64s(0.0); COUNT]);
        for row in 0..TILE_ROWS {
            let weighted = simd.mul_f64s(self.shares[row], simd.sub_f64s(simd.splat_f64s(column[row]), mean));
            first = simd.add_f64s(first, weighted);
            for place in 0..COUNT {
                let offset = simd.sub_f64s(simd.splat_f64s(columns[place][row]), means[place]);
                seconds[place] = simd.mul_add_f64s(weighted, offset, seconds[place]);
            }
        }
        self.sums[1 + i] = first;
        for (j, second) in others.into_iter().zip(seconds) {
            self.sums[self.covariance.feature_of(self.columns.len(), (i, j))] = second;
        }
    }
}

#[inline(always)]
fn set_lane<S: Simd>(vectors: &mut [S::f64s], lane: usize, values: &[f64]) {
    for (vector, value) in vectors.iter_mut().zip(values) {
        bytemuck::cast_slice_mut(std::slice::from_mut(vector))[lane] = *value;
    }
}
