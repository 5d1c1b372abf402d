//! A weighted sample that represents all rows, from which many centres are chosen in batches at the cost of one pass.

use std::sync::Arc;

use super::assign::{Assign, Purpose};
use super::collectors::{Farthest, Nearest, priority};
use crate::data::{Matrix, Room, Source, Table};
use crate::error::Result;
use crate::random::Draws;
use crate::workload::Sweep;
use crate::workload::input::Kept;

/// The pool's rows, and the candidates among them, for each centre that is wanted.
const ROWS_PER_CENTRE: usize = 4;
const TRIALS: usize = 2;
/// The centres of one batch are drawn independently of each other, so more batches give better centres.
const BATCHES: usize = 8;

pub struct Pool {
    rows: Arc<dyn Source>,
    weights: Vec<f64>,
    /// Each row's squared distance from the nearest centre so far.
    distances: Vec<f64>,
    wanted: usize,
    draws: Draws,
}

impl Pool {
    /// How many distances between a row and a centre the choice computes, not counting the pass that draws the pool.
    pub fn work(wanted: usize, all_rows: u64) -> u64 {
        Self::rows(wanted, all_rows) * ((TRIALS + 1) * wanted) as u64
    }

    pub fn rows(wanted: usize, all_rows: u64) -> u64 {
        all_rows.min((ROWS_PER_CENTRE * wanted) as u64)
    }

    /// Draws rows in proportion to their squared distance from the centres. `None` if all those distances are zero.
    pub fn draw(
        room: &Arc<Room>,
        source: &Arc<dyn Source>,
        centres: &Arc<Matrix>,
        wanted: usize,
        draws: Draws,
        devices: &mut dyn Sweep,
    ) -> Result<Option<Self>> {
        let (drawn, certain) = draw_far_rows(source, centres, ROWS_PER_CENTRE * wanted, draws.fork(0), devices)?;
        if drawn.is_empty() {
            return Ok(None);
        }
        let (rows, distances): (Vec<u64>, Vec<f64>) = drawn.into_iter().unzip();
        Ok(Some(Self {
            rows: Arc::new(Kept::gather(&**source, &rows, room)?),
            weights: distances.iter().map(|distance| (certain / distance).max(1.0)).collect(),
            distances,
            wanted,
            draws: draws.fork(1),
        }))
    }

    /// Adds the centres that are wanted: fewer if the pool has too few distinct rows, but at least one.
    pub fn add_to(mut self, centres: &mut Matrix, devices: &mut dyn Sweep) -> Result<()> {
        let goal = centres.len() + self.wanted;
        centres.values.reserve_exact(self.wanted * centres.dims);
        loop {
            let count = self.wanted.div_ceil(BATCHES).min(goal - centres.len());
            let candidates = self.candidates(TRIALS * count, self.draws.fork(centres.len() as u64));
            if candidates.is_empty() {
                return Ok(());
            }
            let batch = self.best_of(&candidates, count, devices)?;
            centres.values.extend(&batch.values);
            if centres.len() == goal {
                return Ok(());
            }
            let nearest = self.nearest(&batch, devices)?;
            self.distances.iter_mut().zip(nearest).for_each(|(old, (_, new))| *old = old.min(new));
        }
    }

    /// Draws candidates in proportion to their weighted squared distance.
    fn candidates(&self, count: usize, lottery: Draws) -> Vec<u64> {
        let costs = (0..).zip(self.weights.iter().zip(&self.distances).map(|(weight, distance)| weight * distance));
        highest(count, costs.map(|(row, cost)| (row, priority(cost, lottery, row))))
    }

    /// The candidates that lower the inertia most. A row counts only for its nearest candidate, so close candidates
    /// share their gain, and of identical candidates only the first has any.
    fn best_of(&self, candidates: &[u64], count: usize, devices: &mut dyn Sweep) -> Result<Arc<Matrix>> {
        let candidates = Arc::new(Table::gather(&*self.rows, candidates)?.to_matrix());
        let mut gains = vec![0.0; candidates.len()];
        for (row, (candidate, distance)) in self.nearest(&candidates, devices)?.into_iter().enumerate() {
            gains[candidate] += self.weights[row] * (self.distances[row] - distance).max(0.0);
        }
        Ok(Arc::new(candidates.select(highest(count, gains.into_iter().enumerate()))))
    }

    fn nearest(&self, centres: &Arc<Matrix>, devices: &mut dyn Sweep) -> Result<Vec<(usize, f64)>> {
        let nearest = Arc::new(Nearest::new(self.distances.len()));
        devices.sweep(Assign::new(&self.rows, centres, Purpose::Measure), nearest.clone())?;
        Ok(nearest.take())
    }
}

/// One pass that draws up to `count` rows in proportion to their squared distance from the centres. Returns them in
/// order with those distances, and the distance at which a row was certain to be drawn.
pub fn draw_far_rows(
    source: &Arc<dyn Source>,
    centres: &Arc<Matrix>,
    count: usize,
    lottery: Draws,
    devices: &mut dyn Sweep,
) -> Result<(Vec<(u64, f64)>, f64)> {
    let farthest = Arc::new(Farthest::new(count + 1, Some(lottery)));
    devices.sweep(Assign::new(source, centres, Purpose::Measure), farthest.clone())?;
    let mut drawn = farthest.rows();
    let certain = drawn.get(count).map_or(f64::MIN_POSITIVE, |left_out| left_out.priority);
    drawn.truncate(count);
    drawn.sort_unstable_by_key(|far| far.row);
    Ok((drawn.iter().map(|far| (far.row, far.distance)).collect(), certain))
}

/// Up to `count` of the items whose score is above zero. Ties go to the earlier.
fn highest<T>(count: usize, scored: impl Iterator<Item = (T, f64)>) -> Vec<T> {
    let mut scored = Vec::from_iter(scored.filter(|(_, score)| *score > 0.0));
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    scored.into_iter().take(count).map(|(item, _)| item).collect()
}
