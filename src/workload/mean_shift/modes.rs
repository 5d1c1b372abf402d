//! Chooses which of the seeds' final positions become modes, as scikit-learn does.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::grid::Grid;
use crate::interp::vectorised;

/// A seed's final position.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub centre: &'a [f64],
    /// The points in its window.
    pub count: u32,
    /// Whether it is a row with no other row within a bandwidth.
    pub is_alone: bool,
}

/// The modes, ordered by the points in their windows. One within a bandwidth of a kept mode with more is dropped.
pub fn distinct_modes<'a>(ends: impl Iterator<Item = End<'a>>) -> Vec<&'a [f64]> {
    let mut ends = Vec::from_iter(ends.filter(|end| end.count > 0));
    ends.par_sort_unstable_by(|a, b| b.count.cmp(&a.count).then_with(|| in_order(b.centre, a.centre)));
    ends.dedup_by(|a, b| a.centre == b.centre);
    // Isolated rows come last, and cannot be near each other.
    let not_isolated = ends.partition_point(|end| !end.is_alone);
    let centres = Vec::from_iter(ends.into_iter().map(|end| end.centre));
    spread_out(&centres, not_isolated).into_iter().map(|index| centres[index]).collect()
}

/// The indices of the points that are not within a bandwidth of an earlier one that is kept. Only the first `rivals`
/// are taken to be near any later one.
pub fn spread_out(points: &[&[f64]], rivals: usize) -> Vec<usize> {
    let grid = Grid::of(points);
    let (mut kept, mut is_dropped) = (Vec::new(), vec![false; points.len()]);
    vectorised(
        pulp::Arch::new(),
        #[inline(always)]
        || {
            for (index, point) in points.iter().enumerate() {
                if is_dropped[grid.places[index] as usize] {
                    continue;
                }
                kept.push(index);
                grid.search(
                    (index < rivals).then_some((index, *point)),
                    1,
                    #[inline(always)]
                    |_, tile| {
                        let Some(distances) = tile.distances(point, 1.0) else { return };
                        tile.lanes.for_each(|lane| is_dropped[tile.first_place + lane] |= distances[lane] <= 1.0);
                    },
                );
            }
        },
    );
    kept
}

fn in_order(a: &[f64], b: &[f64]) -> Ordering {
    a.iter().zip(b).map(|(a, b)| a.total_cmp(b)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}
