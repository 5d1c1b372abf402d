//! A subset of a grid's points, on which a stage can be priced in a time that does not grow with the data.

use std::sync::Arc;

use super::grid::{GROUP, Grid, TILE};
use crate::data::Matrix;
use crate::random::Draws;

/// A search in the subset visits about this many values.
const VALUES_PER_SEARCH: usize = 1 << 13;

/// A smaller grid, and the real grid's points divided by its own. A search around typical `centres` still visits at
/// least `fewest` points.
pub fn stand_in(grid: &Arc<Grid>, centres: &Matrix, fewest: usize) -> (Arc<Grid>, f64) {
    let (points, mut seen) = (grid.places.len(), 0);
    let searches = centres.rows().step_by(centres.len().div_ceil(GROUP));
    let searches = searches.map(|centre| grid.around(centre, 1, |places| seen += places.len())).count();
    let wanted = (VALUES_PER_SEARCH / grid.dims()).max(fewest);
    let kept = (points * wanted * searches / seen.max(1)).next_multiple_of(TILE);
    if kept >= points {
        return (grid.clone(), 1.0);
    }
    let chosen = Draws::new(0).distinct(kept as u64, points as u64);
    let chosen = grid.gather(&Vec::from_iter(chosen.into_iter().map(|point| point as u32)));
    (Arc::new(Grid::of(&Vec::from_iter(chosen.rows()))), points as f64 / kept as f64)
}
