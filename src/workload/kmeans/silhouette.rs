//! The mean silhouette of a sample (Rousseeuw, 1987), by which fits with different k are compared.

use std::sync::Arc;

use rayon::prelude::*;

use super::cpu::Labeller;
use super::offsets::Offsets;
use crate::data::{Matrix, Precision, Source, Table};
use crate::error::Result;
use crate::interp::vectorised;
use crate::random::Draws;
use crate::workload::distance::distance_by_lanes;

/// Every pair of sampled rows is compared, so these limit the sample's rows, time and memory.
const MOST_ROWS: u64 = 5000;
const MOST_DIFFERENCES: u64 = 1 << 29;
const MOST_VALUES: u64 = 1 << 21;
/// The first two limits give way where they would leave fewer rows than this for each centre, up to so many rows.
const ROWS_PER_CENTRE: u64 = 8;
const MOST_FOR_CENTRES: u64 = 1 << 14;

pub fn sample(rows: &dyn Source, most_clusters: usize, draws: Draws) -> Result<Matrix> {
    let (all, dims) = (rows.shape().rows, rows.shape().dims as u64);
    let for_centres = (ROWS_PER_CENTRE * most_clusters as u64).min(MOST_FOR_CENTRES);
    let count = MOST_ROWS.min((MOST_DIFFERENCES / dims).isqrt()).max(for_centres).min(MOST_VALUES / dims).min(all);
    Ok(Table::gather(rows, &draws.distinct(count, all))?.to_matrix())
}

/// From -1 to 1. As in scikit-learn, a row that is alone in its cluster counts as 0.
pub fn silhouette(sample: &Matrix, centres: &Arc<Matrix>) -> f64 {
    let labels = Labeller::new(&Offsets::new(centres.clone(), Precision::F64)).label(&sample.values);
    let mut sizes = vec![0.0; centres.len()];
    labels.iter().for_each(|label| sizes[*label as usize] += 1.0);
    let of_row = |(row, &own): (&[f64], &i32)| {
        let (own, mut sums) = (own as usize, vec![0.0; centres.len()]);
        vectorised(
            pulp::Arch::new(),
            #[inline(always)]
            || {
                for (other, label) in sample.rows().zip(&labels) {
                    sums[*label as usize] += distance_by_lanes(row, other).sqrt();
                }
            },
        );
        let others = (0..centres.len()).filter(|cluster| *cluster != own && sizes[*cluster] > 0.0);
        let (within, between) =
            (sums[own] / (sizes[own] - 1.0), others.map(|at| sums[at] / sizes[at]).fold(f64::INFINITY, f64::min));
        Some((between - within) / between.max(within)).filter(|score| score.is_finite()).unwrap_or(0.0)
    };
    // Summed in order, so that the threads cannot change a bit.
    let scores: Vec<f64> = sample.values.par_chunks(sample.dims).zip(&labels).map(of_row).collect();
    scores.iter().sum::<f64>() / scores.len() as f64
}
