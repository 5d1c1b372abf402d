//! The range and the moments of one column's values.

use serde::{Deserialize, Serialize};

use crate::data::Real;

/// Sums of squares of anything larger could overflow float64.
pub const LARGEST_VALUE: f64 = 1e140;
/// Narrow rows are taken several at a time, so that the loop over columns fills SIMD registers.
const LANES: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, bytemuck::AnyBitPattern)]
#[repr(C)]
pub struct Column {
    /// The greatest magnitude.
    pub largest: f64,
    /// The least magnitude above zero; infinite if there is none.
    pub smallest: f64,
    count: f64,
    pub mean: f64,
    squared_deviations: f64,
}

impl Column {
    pub(super) const EMPTY: Self =
        Self { largest: 0.0, smallest: f64::INFINITY, count: 0.0, mean: 0.0, squared_deviations: 0.0 };

    pub(super) fn variance(&self) -> f64 {
        self.squared_deviations / self.count
    }

    /// Whether one of its values cannot be clustered.
    pub(super) fn is_spoilt(&self) -> bool {
        self.mean.is_nan() || self.largest > LARGEST_VALUE
    }

    /// The pairwise update of Chan, Golub and LeVeque.
    pub(super) fn merge(&mut self, other: &Self) {
        let (gap, share) = (other.mean - self.mean, other.count / (self.count + other.count).max(1.0));
        self.squared_deviations += other.squared_deviations + gap * gap * self.count * share;
        self.mean += gap * share;
        self.count += other.count;
        self.largest = self.largest.max(other.largest);
        self.smallest = self.smallest.min(other.smallest);
    }
}

pub fn lanes(dims: usize) -> usize {
    dims * LANES.div_ceil(dims)
}

/// Lane i holds part of column i modulo `dims`.
#[inline(always)]
pub fn summarise<T: Real>(values: &[T], dims: usize) -> Vec<Column> {
    let width = lanes(dims).min(values.len());
    // Moments about a value of the data, since those about zero cancel.
    let shifts: Vec<f64> = values[..width].iter().map(|value| (*value).into()).collect();
    let [mut sums, mut squares, mut largest, mut smallest] = [0.0, 0.0, 0.0, f64::INFINITY].map(|x| vec![x; width]);
    for line in values.chunks(width) {
        let len = line.len();
        let (shifts, sums, squares) = (&shifts[..len], &mut sums[..len], &mut squares[..len]);
        let (largest, smallest) = (&mut largest[..len], &mut smallest[..len]);
        for lane in 0..len {
            let value: f64 = line[lane].into();
            let (size, deviation) = (value.abs(), value - shifts[lane]);
            sums[lane] += deviation;
            squares[lane] += deviation * deviation;
            largest[lane] = if size > largest[lane] { size } else { largest[lane] };
            smallest[lane] = if size > 0.0 && size < smallest[lane] { size } else { smallest[lane] };
        }
    }
    let lane = |lane: usize| {
        let count = (values.len() - lane).div_ceil(width) as f64;
        let offset = sums[lane] / count;
        let squared_deviations = (squares[lane] - sums[lane] * offset).max(0.0);
        Column {
            largest: largest[lane],
            smallest: smallest[lane],
            count,
            mean: shifts[lane] + offset,
            squared_deviations,
        }
    };
    (0..width).map(lane).collect()
}
