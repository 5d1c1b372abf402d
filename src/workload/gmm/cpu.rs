//! One step of EM on a tile of rows, on one core. It makes the operations of kernels/gmm in the same order.

use std::array;

use pulp::Simd;

use super::cpu_moments::Moments;
use super::densities::{Densities, Record, place_of};
use super::elementary::{NEGLIGIBLE_LOG, exp_of_nonpositive, log_of_at_least_one};
use super::mixture::Covariance;
use super::task::{LIKELIHOOD_CELLS, Line, Sharing, TILE_ROWS, Task};
use crate::data::Real;

/// A row's densities are added in the kernel's order: four partial sums of every fourth component, and then those four.
const PARTIAL_TOTALS: usize = 4;
/// The vectors of rows that are processed together, so that their multiply-adds overlap in the pipeline.
const UNROLLED: usize = 4;

/// A tile of rows, and scratch buffers that are reused for the next tile.
#[derive(Default)]
pub struct Tile {
    count: usize,
    columns: Vec<Line>,
    /// A line for each component. It first holds log densities, and then densities divided by each row's greatest.
    densities: Vec<Line>,
    /// The components that have a share in any row. Adding the others' zeros would change nothing.
    present: Vec<usize>,
}

impl Tile {
    /// Rows past the end repeat the last one.
    #[inline(always)]
    pub fn load<T: Real>(&mut self, rows: &[T], dims: usize) {
        self.count = rows.len() / dims;
        self.columns.clear();
        let last = self.count - 1;
        self.columns.extend((0..dims).map(|column| array::from_fn(|row| rows[row.min(last) * dims + column].into())));
    }

    /// Adds to the task's cells, and returns each row's likeliest component. Without `weights`, each row weighs one.
    #[inline(always)]
    pub fn expect<S: Simd>(&mut self, simd: S, task: &Task, weights: &[f64], cells: &mut [i64]) -> [i64; TILE_ROWS] {
        let (best, labels) = self.score(simd, &task.densities);
        let totals = self.relate(task.sharing, &best, &labels);

        let (mut likelihoods, mut scales) = ([0.0; TILE_ROWS], [0.0; TILE_ROWS]);
        for row in 0..self.count.min(TILE_ROWS) {
            (likelihoods[row], scales[row]) = (best[row] + log_of_at_least_one(totals[row]), 1.0 / totals[row]);
        }
        for (row, weight) in weights.iter().enumerate().take(self.count) {
            (likelihoods[row], scales[row]) = (likelihoods[row] * weight, scales[row] * weight);
        }
        task.likelihood_format.add_to(cells, 1, butterfly_sum(&likelihoods));
        if let Some(covariance) = task.moments {
            let mut moments = Moments::new(simd, &self.columns, task, covariance);
            for group in self.present.chunks(S::F64_LANES) {
                moments.add(group, &self.densities, &scales, &mut cells[LIKELIHOOD_CELLS..]);
            }
        }
        labels
    }

    /// Returns each row's log density, and fills `shares` with a line for each row, if it has room for them.
    #[inline(always)]
    pub fn shares<S: Simd>(&mut self, simd: S, densities: &Densities, shares: &mut [f64]) -> Line {
        let (best, labels) = self.score(simd, densities);
        let totals = self.relate(Sharing::Soft, &best, &labels);
        for (row, shares) in shares.chunks_mut(densities.len()).enumerate() {
            shares.fill(0.0);
            self.present.iter().for_each(|&component| shares[component] = self.densities[component][row] / totals[row]);
        }
        array::from_fn(|row| best[row] + log_of_at_least_one(totals[row]))
    }

    /// Finds all log densities, and returns each row's greatest and the component that has it.
    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, densities: &Densities) -> (Line, [i64; TILE_ROWS]) {
        let (mut best, mut labels) = ([f64::NEG_INFINITY; TILE_ROWS], [0; TILE_ROWS]);
        self.densities.resize(densities.len(), [0.0; TILE_ROWS]);
        for (component, line) in self.densities.iter_mut().enumerate() {
            log_density(simd, &self.columns, densities.record(component), densities.factors, line);
            for row in 0..TILE_ROWS {
                labels[row] = if line[row] > best[row] { component as i64 } else { labels[row] };
                best[row] = if line[row] > best[row] { line[row] } else { best[row] };
            }
        }
        (best, labels)
    }

    /// Turns log densities into densities divided by each row's greatest, and returns each row's total.
    #[inline(always)]
    fn relate(&mut self, sharing: Sharing, best: &Line, labels: &[i64; TILE_ROWS]) -> Line {
        let mut totals = [[0.0; TILE_ROWS]; PARTIAL_TOTALS];
        self.present.clear();
        for (component, line) in self.densities.iter_mut().enumerate() {
            let mut is_present = false;
            if sharing == Sharing::Hard {
                for row in 0..TILE_ROWS {
                    is_present |= labels[row] == component as i64;
                    line[row] = if labels[row] == component as i64 { 1.0 } else { 0.0 };
                }
            } else {
                (0..TILE_ROWS).for_each(|row| is_present |= line[row] - best[row] > NEGLIGIBLE_LOG);
                if is_present {
                    for row in 0..TILE_ROWS {
                        line[row] = exp_of_nonpositive(line[row] - best[row]);
                    }
                }
            }
            if is_present {
                self.present.push(component);
                (0..TILE_ROWS).for_each(|row| totals[component % PARTIAL_TOTALS][row] += line[row]);
            }
        }
        array::from_fn(|row| totals.iter().fold(0.0, |total, part| total + part[row]))
    }
}

#[inline(always)]
fn log_density<S: Simd>(simd: S, columns: &[Line], record: Record, factors: Covariance, line: &mut Line) {
    let (zeros, is_full) = ([simd.splat_f64s(0.0); UNROLLED], factors == Covariance::Full);
    for (part, found) in S::as_mut_simd_f64s(line).0.as_chunks_mut::<UNROLLED>().0.iter_mut().enumerate() {
        let mut distance = zeros;
        for i in 0..columns.len() {
            let mut white = zeros;
            let first = if is_full { 0 } else { i };
            for (j, column) in (first..).zip(&columns[first..=i]) {
                let factor = simd.splat_f64s(record.factors[if is_full { place_of(i, j) } else { i }]);
                let mean = simd.splat_f64s(record.mean[j]);
                let values = &S::as_simd_f64s(column).0.as_chunks::<UNROLLED>().0[part];
                for v in 0..UNROLLED {
                    white[v] = simd.mul_add_f64s(factor, simd.sub_f64s(values[v], mean), white[v]);
                }
            }
            for v in 0..UNROLLED {
                distance[v] = simd.mul_add_f64s(white[v], white[v], distance[v]);
            }
        }
        for v in 0..UNROLLED {
            found[v] = simd.mul_add_f64s(distance[v], simd.splat_f64s(-0.5), simd.splat_f64s(record.constant));
        }
    }
}

/// Adds the values in the order of a warp's butterfly reduction, in which each lane starts with two neighbours.
#[inline(always)]
fn butterfly_sum(line: &Line) -> f64 {
    let mut lanes: [f64; TILE_ROWS / 2] = array::from_fn(|lane| line[2 * lane] + line[2 * lane + 1]);
    for gap in [16, 8, 4, 2, 1] {
        (0..gap).for_each(|lane| lanes[lane] += lanes[lane + gap]);
    }
    lanes[0]
}
