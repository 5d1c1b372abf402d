//! A bandwidth for data that came with none, by the rule of scikit-learn's `estimate_bandwidth`.

use rayon::prelude::*;

use super::bandwidth::{Bandwidth, WIDTHS};
use crate::data::Matrix;
use crate::error::Result;
use crate::interp::vectorised;
use crate::random::Draws;
use crate::workload::Input;
use crate::workload::distance::distance_by_lanes;

/// The window around a typical row holds this share of all rows.
const QUANTILE: f64 = 0.3;
/// Every pair of sampled rows is compared, so these limit the sample's rows, memory and time.
const MOST_ROWS: u64 = 5000;
const MOST_VALUES: u64 = 1 << 21;
const MOST_DIFFERENCES: u64 = 1 << 31;

/// The mean distance from a row to the farthest of its nearest 30% of the rows, itself included.
pub fn estimate_bandwidth(input: &Input) -> Result<Bandwidth> {
    let (rows, dims) = (input.shape().rows, input.shape().dims as u64);
    let rows = rows.min(MOST_ROWS).min(MOST_VALUES / dims).min((MOST_DIFFERENCES / dims).isqrt());
    let sample = input.sample(rows, Draws::new(0))?.to_matrix();
    // With fewer than seven rows, 30% of them would be only the row itself.
    let neighbours = ((sample.len() as f64 * QUANTILE) as usize).max(2).min(sample.len());
    let reaches =
        for_each_row(&sample, |distances| *distances.select_nth_unstable_by(neighbours - 1, f64::total_cmp).1);
    let mean = reaches.iter().sum::<f64>() / sample.len() as f64;
    let width = if mean > 0.0 { mean } else { between_repeats(&sample) };
    Ok(Bandwidth(vec![width.clamp(*WIDTHS.start(), *WIDTHS.end())]))
}

/// For data that repeats a few points: half the least distance between two of them, so that each becomes a cluster.
fn between_repeats(sample: &Matrix) -> f64 {
    let least = |distances: &[f64]| distances.iter().copied().filter(|distance| *distance > 0.0).reduce(f64::min);
    match least(&for_each_row(sample, |distances| least(distances).unwrap_or(0.0))) {
        Some(gap) => gap / 2.0,
        None => sample.row(0).iter().fold(1.0, |largest, value| value.abs().max(largest)),
    }
}

/// The distance that `choose` picks from each row's squared distances to all rows.
fn for_each_row(sample: &Matrix, choose: impl Fn(&mut [f64]) -> f64 + Sync) -> Vec<f64> {
    let measure = |distances: &mut Vec<f64>, row: &[f64]| {
        vectorised(
            pulp::Arch::new(),
            #[inline(always)]
            || {
                for (distance, other) in distances.iter_mut().zip(sample.rows()) {
                    *distance = distance_by_lanes(row, other);
                }
            },
        );
        choose(distances).sqrt()
    };
    sample.values.par_chunks(sample.dims).map_init(|| vec![0.0; sample.len()], measure).collect()
}
