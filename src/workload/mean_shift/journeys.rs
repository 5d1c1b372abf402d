//! How much work seeds are until they rest. The estimator cuts loops short, so it cannot tell; the CPU moves a few.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::landscape::{Landscape, RESTING, Tally};
use super::seeds::Seeds;
use super::stand_in::stand_in;
use crate::data::Matrix;
use crate::interp::vectorised;
use crate::workload::distance::distance;

const FOLLOWED_SEEDS: usize = 32;
/// Among few points a seed rests too soon, so a search visits this many values, which is more than a priced one does.
const VALUES_PER_SEARCH: usize = 1 << 16;
/// A move takes as long as visiting so many more points.
const POINTS_PER_MOVE: f64 = 64.0;

pub struct Journeys {
    landscape: Landscape,
    seeds: Matrix,
    most_moves: u32,
    /// By seed: the points that its first move visits, and all of its moves.
    visits: OnceLock<Vec<[f64; 2]>>,
}

impl Journeys {
    pub fn new(landscape: &Landscape, seeds: &Seeds, most_moves: u32) -> Self {
        Self { landscape: landscape.clone(), seeds: seeds.sample(FOLLOWED_SEEDS), most_moves, visits: OnceLock::new() }
    }

    /// How many times as long as their first moves the whole journeys take, if the seeds fill a card for so many
    /// `waves`. With few, all wait for the longest.
    pub fn length(&self, waves: f64) -> f64 {
        // No thread may wait here for another's result, since it could be amid a part of that very work.
        if self.visits.get().is_none() {
            _ = self.visits.set(self.follow());
        }
        let time = |stage: usize| {
            let each = || self.visits.get().into_iter().flatten().map(|visits| visits[stage]);
            each().fold(waves * each().sum::<f64>() / self.seeds.len() as f64, f64::max)
        };
        time(1) / time(0)
    }

    fn follow(&self) -> Vec<[f64; 2]> {
        let (grid, thinning) = stand_in(&self.landscape.grid, &self.seeds, VALUES_PER_SEARCH / self.seeds.dims);
        let landscape = Landscape { grid, ..self.landscape };
        let journey = |seed: &[f64]| {
            let (mut centre, mut tally, mut visits) = (seed.to_vec(), [Tally::default()], Vec::new());
            while visits.len() < self.most_moves as usize {
                let (before, mut points) = (centre.clone(), 0);
                landscape.grid.around(&centre, 1, |places| points += places.len());
                visits.push(POINTS_PER_MOVE + thinning * points as f64);
                vectorised(
                    pulp::Arch::new(),
                    #[inline(always)]
                    || landscape.climb(&mut centre, &mut tally, 1),
                );
                if distance(&before, &centre) <= RESTING {
                    break;
                }
            }
            [visits[0], visits.iter().sum()]
        };
        self.seeds.values.par_chunks(self.seeds.dims).map(journey).collect()
    }
}
