//! The centres relative to an origin among them, so that data far from zero loses no precision in a screen.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::data::{Matrix, Precision};
use crate::workload::distance::distance_by_lanes;

/// Fewer values than this are quicker to handle than to hand to another core.
pub const VALUES_PER_TASK: usize = 1 << 14;

/// The most values whose median is taken.
const SAMPLED: usize = 31;

#[derive(Clone)]
pub struct Offsets {
    pub centres: Arc<Matrix>,
    /// It can be represented exactly in the rows' precision.
    pub origin: Vec<f64>,
    pub lengths_squared: Vec<f64>,
    half_scale: OnceLock<f64>,
}

impl Offsets {
    pub fn new(centres: Arc<Matrix>, precision: Precision) -> Self {
        let coordinate = |column| median(centres.len(), |centre| centres.row(centre)[column]);
        let columns = (0..centres.dims).into_par_iter().with_min_len(VALUES_PER_TASK / 8 / centres.len().min(SAMPLED));
        let origin: Vec<f64> = columns.map(|column| precision.rounded(coordinate(column).clamp(-3e38, 3e38))).collect();
        let all = centres.values.par_chunks(centres.dims).with_min_len(VALUES_PER_TASK.div_ceil(centres.dims));
        let lengths_squared = all.map(|centre| distance_by_lanes(centre, &origin)).collect();
        Self { centres, origin, lengths_squared, half_scale: OnceLock::new() }
    }

    pub fn dims(&self) -> usize {
        self.origin.len()
    }

    pub fn clusters(&self) -> usize {
        self.centres.len()
    }

    pub fn of(&self, centre: usize) -> impl Iterator<Item = f64> {
        self.centres.row(centre).iter().zip(&self.origin).map(|(value, origin)| value - origin)
    }

    pub fn longest(&self) -> f64 {
        self.lengths_squared.iter().copied().fold(0.0, f64::max).sqrt()
    }

    /// A power of two that leaves float16 headroom for rows far longer than a typical centre, and for the longest
    /// centre unless it is an outlier.
    pub fn half_scale(&self) -> f64 {
        *self.half_scale.get_or_init(|| {
            let Some(typical) = self.typical_length() else { return 1.0 };
            let largest = self.longest().clamp(typical * 32.0, typical * 512.0);
            libm::scalbn(1.0, (9 - libm::ilogb(largest)).clamp(-100, 100))
        })
    }

    /// The typical distance of a centre from the origin, leaving out centres at the origin.
    pub fn typical_length(&self) -> Option<f64> {
        let others: Vec<f64> = self.lengths_squared.iter().copied().filter(|length| *length > 0.0).collect();
        (!others.is_empty()).then(|| median(others.len(), |index| others[index]).sqrt())
    }
}

/// The median of a few of the values. It need only lie among them and be safe from outliers.
fn median(count: usize, value: impl Fn(usize) -> f64) -> f64 {
    let mut values: Vec<f64> = (0..count).step_by(count.div_ceil(SAMPLED)).map(value).collect();
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
