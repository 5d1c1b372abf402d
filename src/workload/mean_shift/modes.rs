//! Where seeds start, and which of their ends are kept. Both follow scikit-learn with `bin_seeding`.

use rayon::prelude::*;

use super::grid::Grid;
use crate::data::Matrix;
use crate::random::Draws;
use crate::workload::distance::distance;

/// Neighbouring seeds share their points, so they stay together in runs of this many.
const RUN: usize = 16;

/// Where a seed has come to.
pub struct Mode {
    pub centre: Vec<f64>,
    /// The points in its window.
    pub count: u32,
    pub moves: u32,
}

/// The middle of each bin that has points. In many columns that can be out of their reach, and then one of them is
/// taken. Runs of seeds are shuffled, so that any device's share costs about the same a seed.
pub fn seeds(points: &Matrix) -> Matrix {
    // Adding zero makes the two zeros one.
    let bins = Matrix { values: points.values.par_iter().map(|x| x.round_ties_even() + 0.0).collect(), ..*points };
    let mut members: Vec<u32> = (0..points.len() as u32).collect();
    let bin = |member: &u32| bins.row(*member as usize);
    members.par_sort_by(|a, b| in_order(bin(a), bin(b)));

    let seed = |members: &[u32]| {
        let reaches = members.iter().any(|member| distance(points.row(*member as usize), bin(member)) <= 1.0);
        if reaches { bin(&members[0]) } else { points.row(members[0] as usize) }
    };
    let seeds: Vec<&[f64]> = members.chunk_by(|a, b| bin(a) == bin(b)).map(seed).collect();
    let mut runs: Vec<_> = seeds.chunks(RUN).zip(0..).collect();
    runs.sort_by_key(|(_, index)| Draws::new(0).bits(*index));
    Matrix { values: runs.into_iter().flat_map(|(run, _)| run.concat()).collect(), ..*points }
}

/// The first `dims` columns of each, the fullest first. One within a bandwidth of a fuller one that is kept is dropped.
pub fn distinct_modes(ends: &[Mode], dims: usize) -> Matrix {
    let mut ends: Vec<&Mode> = ends.iter().filter(|end| end.count > 0).collect();
    ends.par_sort_unstable_by(|a, b| b.count.cmp(&a.count).then_with(|| in_order(&b.centre, &a.centre)));
    ends.dedup_by(|a, b| a.centre == b.centre);
    let centres = Matrix { dims, values: ends.iter().flat_map(|end| &end.centre[..dims]).copied().collect() };

    let (grid, mut dropped) = (Grid::new(&centres), vec![false; ends.len()]);
    centres.select((0..ends.len()).filter(|index| {
        let (centre, is_kept) = (centres.row(*index), !dropped[*index]);
        if is_kept {
            grid.around(centre, 1, |place, other| {
                dropped[grid.origins[place] as usize] |= distance(other, centre) <= 1.0
            });
        }
        is_kept
    }))
}

fn in_order(a: &[f64], b: &[f64]) -> std::cmp::Ordering {
    a.iter().zip(b).map(|(a, b)| a.total_cmp(b)).find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
}
