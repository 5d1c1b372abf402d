//! What the bounds are likely to save, from a sample.
//!
//! A group that lies some gap beyond a row's nearest centre is scored again once its centres' steps add up to that gap.

use rayon::prelude::*;

use super::cpu;
use super::sample::Sample;
use super::table_order::TableOrder;
use crate::data::{Shape, Table};
use crate::error::Result;
use crate::workload::distance::distance_by_lanes;

const ROWS: u64 = 64;
/// In pass t, a group's longest step is about this over t, times a row's mean distance from its first centre.
const FIRST_STEP: f64 = 2.0;
/// The CPU's other work on a row takes as long as scoring so many values of centres.
const VALUES_BESIDE_THE_SCORES: f64 = 20_000.0;

/// Of a first pass's time, in the mean of so many passes.
pub fn time_left_on_cpu(sample: &Sample, passes: u64, free_bytes: u64) -> Result<f64> {
    let shape = Shape { rows: sample.all_rows, ..sample.held.shape() };
    let Some(groups) = cpu::bound_groups(shape, sample.all_clusters, free_bytes) else { return Ok(1.0) };
    let other = VALUES_BESIDE_THE_SCORES / (sample.all_clusters * shape.dims) as f64;
    Ok((other + share_left(sample, groups, passes)?) / (other + 1.0))
}

/// Of the scores, in the mean of so many passes.
pub fn share_left(sample: &Sample, groups: usize, passes: u64) -> Result<f64> {
    let rows = Table::gather(&*sample.held, &Vec::from_iter(0..ROWS.min(sample.held.shape().rows)))?.to_matrix();
    let (centres, size) = (&*sample.centres, sample.centres.len().div_ceil(groups));
    let order = TableOrder::default().of(centres, size);
    let least = |distances: &mut dyn Iterator<Item = f64>| distances.fold(f64::INFINITY, f64::min);
    let of_row = |row: &[f64]| {
        let to = |centre: &u32| distance_by_lanes(row, centres.row(*centre as usize));
        let to_groups = Vec::from_iter(order.chunks(size).map(|group| least(&mut group.iter().map(to)).sqrt()));
        let nearest = least(&mut to_groups.iter().copied());
        (nearest, Vec::from_iter(to_groups.iter().map(|distance| distance - nearest)))
    };
    let (nearest, gaps): (Vec<f64>, Vec<_>) = rows.values.par_chunks(rows.dims).map(of_row).unzip();
    let (first_step, gaps) = (FIRST_STEP * nearest.iter().sum::<f64>() / rows.len() as f64, gaps.concat());
    // The first pass scores all, and so does any with no gap.
    let left = |pass: u64| gaps.iter().map(|gap| (first_step / pass as f64 / gap).min(1.0)).sum::<f64>();
    Ok((0..passes).map(left).sum::<f64>() / (passes * gaps.len() as u64) as f64)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::launch::Scalar;
    use crate::random::Draws;
    use crate::workload::Input;

    fn sample(separation: f64, clusters: usize) -> Arc<Sample> {
        let shape = Shape { rows: 20_000, dims: 64, element: Scalar::F32 };
        let input = Input::Rows(Arc::new(Table::blobs(shape, 50, separation, Draws::new(1))));
        Sample::new(&input, Sample::draw_centres(&input, clusters).unwrap(), clusters).unwrap()
    }

    #[test]
    fn little_is_left_of_separate_blobs_and_most_of_noise() {
        let left = |separation, passes| share_left(&sample(separation, 2048), 8, passes).unwrap();
        assert!(left(20.0, 32) < 0.4 && left(0.0, 32) > 0.8 && left(20.0, 1) == 1.0);
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn the_cpu_saves_nothing_with_few_centres_or_no_room_for_bounds() {
        let left = |clusters, free_bytes| time_left_on_cpu(&sample(20.0, clusters), 32, free_bytes).unwrap();
        assert!(left(2048, u64::MAX) < 0.5);
        assert_eq!([left(64, u64::MAX), left(2048, 100_000)], [1.0; 2]);
    }
}
