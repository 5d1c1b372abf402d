//! k-means++ at any size. The method depends on the shape alone and each draw on the seed and a row's index, so the
//! centres are the same on any fleet.

use std::sync::Arc;

use super::pool::{Pool, draw_far_rows};
use super::{cpu, greedy};
use crate::data::{Matrix, Room, Shape, Source, Table};
use crate::error::Result;
use crate::random::Draws;
use crate::workload::Sweep;
use crate::workload::input::{Kept, room_of};

/// The most work that the host does, counted in values visited.
const WORK_ON_ALL_ROWS: u64 = 1 << 31;
const WORK_ON_A_SAMPLE: u64 = 1 << 35;
/// A lower limit, for when the devices choose most of the centres anyway.
const WORK_ON_A_START: u64 = 1 << 32;
const VALUES_HELD: u64 = 1 << 24;
const FEWEST_SAMPLED: u64 = 1 << 15;
/// A sample's rows for each centre: the number that is plenty, and the number that is too few for a good choice.
const PLENTY: u64 = 64;
const TOO_FEW: u64 = 8;
/// Each pool multiplies the centres by this, so the passes that draw the pools add up to a third of a full one.
const GROWTH: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Method {
    /// The rows that the greedy choice looks at: all of them, or a weighted sample.
    pub greedy_rows: u64,
    /// The centres that it chooses. The devices choose the rest, from pools.
    pub greedy_centres: usize,
}

impl Method {
    pub fn of(shape: Shape, clusters: usize) -> Self {
        Self::within(WORK_ON_A_SAMPLE, shape, clusters)
            .or_else(|| goals(clusters).skip(1).find_map(|centres| Self::within(WORK_ON_A_START, shape, centres)))
            .unwrap_or(Self { greedy_rows: shape.rows.min(TOO_FEW), greedy_centres: 1 })
    }

    fn within(work_on_a_sample: u64, shape: Shape, centres: usize) -> Option<Self> {
        let work_a_row = (centres * greedy::usual_trials(centres) * shape.dims) as u64;
        let affordable = |work: u64| (work / work_a_row).min(VALUES_HELD / shape.dims as u64);
        let sample = affordable(work_on_a_sample).min(FEWEST_SAMPLED.max(PLENTY * centres as u64));
        if shape.rows <= sample.max(affordable(WORK_ON_ALL_ROWS)) {
            return Some(Self { greedy_rows: shape.rows, greedy_centres: centres });
        }
        (sample >= TOO_FEW * centres as u64).then_some(Self { greedy_rows: sample, greedy_centres: centres })
    }

    /// The most rows that one pass draws.
    pub fn most_drawn(self, shape: Shape, clusters: usize) -> u64 {
        let sampled = if self.greedy_rows < shape.rows { self.greedy_rows / 2 } else { 0 };
        sampled.max(Pool::rows(clusters - self.greedy_centres, shape.rows))
    }

    /// The devices' work, counted in passes of all rows against all centres.
    pub fn passes(self, shape: Shape, clusters: usize) -> f64 {
        let against = |centres: usize| shape.rows as f64 * centres as f64;
        let weighing = if self.greedy_rows < shape.rows { against(self.greedy_centres) } else { 0.0 };
        let rounds = goals(clusters).zip(goals(clusters).skip(1)).take_while(|(goal, _)| *goal > self.greedy_centres);
        let pooling: f64 = rounds.map(|(goal, have)| against(have) + Pool::work(goal - have, shape.rows) as f64).sum();
        (weighing + pooling) / against(clusters)
    }
}

/// The number of centres after each stage of the seeding, from the last stage to the first.
fn goals(clusters: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(clusters), |goal| (*goal > 1).then(|| goal.div_ceil(GROWTH)))
}

pub fn random_rows(source: &dyn Source, count: u64, draws: Draws) -> Result<Matrix> {
    Ok(Table::gather(source, &draws.distinct(count, source.shape().rows))?.to_matrix())
}

pub fn plus_plus(
    source: &Arc<dyn Source>,
    clusters: usize,
    method: Method,
    draws: Draws,
    devices: &mut dyn Sweep,
) -> Result<Matrix> {
    plus_plus_within(&room_of(&**source), source, clusters, method, draws, devices)
}

/// k-means++ within a given memory limit, for a sample that does not carry the run's own.
pub fn plus_plus_within(
    room: &Arc<Room>,
    source: &Arc<dyn Source>,
    clusters: usize,
    method: Method,
    draws: Draws,
    devices: &mut dyn Sweep,
) -> Result<Matrix> {
    let counts = [method.greedy_centres, greedy::usual_trials(method.greedy_centres)];
    let mut centres = Arc::new(if method.greedy_rows == source.shape().rows {
        greedy::choose_from((&**source, None), counts, draws.fork(1), room)?
    } else {
        let (sample, weights) = weighted_sample(room, source, method, draws.fork(0), devices)?;
        greedy::choose_from((&sample, Some(&weights)), counts, draws.fork(1), room)?
    });
    while let Some(goal) = goals(clusters).take_while(|goal| *goal > centres.len()).last() {
        let draws = draws.fork(2).fork(centres.len() as u64);
        match Pool::draw(room, source, &centres, goal - centres.len(), draws, devices)? {
            Some(pool) => pool.add_to(Arc::make_mut(&mut centres), devices)?,
            // Every row coincides with a centre, so the remaining centres must be duplicates.
            None => return Ok(centres.select((0..centres.len()).cycle().take(clusters))),
        }
    }
    Ok(Arc::unwrap_or_clone(centres))
}

/// Half is drawn evenly, and half by distance from rough centres, so that small far clusters are not missed.
/// A row's weight is the inverse of its chance to be drawn, which keeps the sample's inertia unbiased.
fn weighted_sample(
    room: &Arc<Room>,
    source: &Arc<dyn Source>,
    method: Method,
    draws: Draws,
    devices: &mut dyn Sweep,
) -> Result<(Kept, Vec<f64>)> {
    let (rows, half) = (source.shape().rows, method.greedy_rows as usize / 2);
    let first_look = Kept::draw(&**source, half as u64, draws.fork(0), room)?;
    let rough = Arc::new(greedy::choose_from((&first_look, None), [method.greedy_centres, 1], draws.fork(1), room)?);
    drop(first_look);

    let (far, certain) = draw_far_rows(source, &rough, half, draws.fork(2), devices)?;
    let mut chosen = draws.fork(3).distinct(half as u64, rows);
    chosen.extend(far.iter().map(|(row, _)| row));
    chosen.sort_unstable();
    chosen.dedup();

    let sample = Kept::gather(&**source, &chosen, room)?;
    let even_chance = half as f64 / rows as f64;
    let weight = |distance: f64| 1.0 / (even_chance + (1.0 - even_chance) * (distance / certain).min(1.0));
    let weights = cpu::nearest_distances(&sample, &rough)?.into_iter().map(weight).collect();
    Ok((sample, weights))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::launch::Scalar;
    use crate::workload::{Collect, CpuThread, Loop, Pass, Steps, Sums};

    /// Measures the rows in blocks of this many, the last block first.
    struct Backwards(usize);

    impl Sweep for Backwards {
        fn sweep(&mut self, pass: Arc<dyn Pass>, collector: Arc<dyn Collect>) -> Result<Sums> {
            let (all, each) = (pass.outline().shape.rows, self.0 as u64);
            let mut blocks = (0..all.div_ceil(each)).rev().map(|block| block * each..all.min((block + 1) * each));
            blocks.try_for_each(|rows| pass.run_on_cpu(rows, &mut CpuThread::default(), &*collector))?;
            Ok(Sums::default())
        }

        fn repeat(&mut self, _: Arc<dyn Loop>, _: u64) -> Result<Steps> {
            unreachable!("seeding only sweeps")
        }
    }

    const SHAPE: Shape = Shape { rows: 8000, dims: 16, element: Scalar::F32 };

    fn from_pools(rows: &Table, clusters: usize, seed: u64, block_rows: usize) -> Arc<Matrix> {
        let (source, method): (Arc<dyn Source>, _) =
            (Arc::new(rows.clone()), Method { greedy_rows: 64, greedy_centres: 4 });
        Arc::new(plus_plus(&source, clusters, method, Draws::new(seed), &mut Backwards(block_rows)).unwrap())
    }

    fn distinct(centres: &Matrix) -> usize {
        HashSet::<&[u8]>::from_iter(centres.rows().map(bytemuck::cast_slice)).len()
    }

    #[test]
    fn pools_choose_better_than_one_draw_a_centre_does() {
        let table = Table::blobs(SHAPE, 200, 4.0, Draws::new(7));
        let rows = table.to_matrix();
        let inertia = |centres: Arc<Matrix>| cpu::nearest_distances(&table, &centres).unwrap().iter().sum::<f64>();
        let plain = |seed| Arc::new(greedy::choose(&rows, &vec![1.0; rows.len()], 200, 1, Draws::new(seed)));
        let pooled: f64 = (0..4).map(|seed| inertia(from_pools(&table, 200, seed, 8000))).sum();
        let plain: f64 = (0..4).map(|seed| inertia(plain(seed))).sum();
        assert!(pooled < 0.9 * plain, "{pooled} against {plain}");
    }

    #[test]
    fn the_order_of_the_rows_does_not_change_the_centres_but_the_seed_does() {
        let rows = Table::blobs(SHAPE, 30, 2.0, Draws::new(7));
        assert_eq!(from_pools(&rows, 101, 0, 8000), from_pools(&rows, 101, 0, 37));
        assert_ne!(from_pools(&rows, 101, 0, 8000), from_pools(&rows, 101, 1, 8000));
    }

    #[test]
    fn no_centre_has_a_twin_while_another_row_is_left() {
        // Most rows repeat ten values, which would fill any pool before the 140 distinct rows near zero.
        let value = |row: u64, _| if row < 140 { row as f64 * 1e-6 } else { (1 + row % 10) as f64 };
        let rows = Table::from_fn(SHAPE, value);
        for (clusters, expected) in [(9, 9), (100, 100), (150, 150), (151, 150), (700, 150)] {
            let centres = from_pools(&rows, clusters, 0, 1000);
            assert_eq!((centres.len(), distinct(&centres)), (clusters, expected));
        }
    }

    #[test]
    fn the_devices_work_is_under_one_pass_with_many_rows_a_centre_and_under_four_with_one() {
        let passes = |rows, dims, clusters| {
            let shape = Shape { rows, dims, ..SHAPE };
            Method::of(shape, clusters).passes(shape, clusters)
        };
        assert_eq!(passes(5000, 2, 15), 0.0);
        assert!((0.4..0.5).contains(&passes(1 << 22, 768, 1 << 16)));
        assert!((3.0..4.0).contains(&passes(1 << 16, 768, 1 << 16)));
        assert!(passes(100, 1 << 25, 50) < 4.0);
    }
}
