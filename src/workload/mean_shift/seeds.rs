//! Chooses the seeds, from which mean shift starts. Every row is within a bandwidth of some seed.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::bandwidth::Scales;
use super::grid::{GROUP, Grid};
use super::landscape::write_values;
use super::modes::spread_out;
use crate::data::{Matrix, Shape, Source};
use crate::error::Result;
use crate::interp::vectorised;
use crate::launch::Scalar;
use crate::random::Draws;

/// A bin is one bandwidth wide, so in up to this many columns its corners are within a bandwidth of its middle.
const MOST_BINNED_DIMS: usize = 4;
/// Neighbouring seeds read the same points, so shuffling keeps them together in runs of this many.
const RUN: usize = 16;
/// The rows that the first round of `cover` tries, and the fewest seeds from which it judges whether a round paid off.
const FIRST_ROUND: f64 = 8.0;
const TELLING_ROUND: usize = 128;
/// A round copies the rows that it tries, so they have at most this many values.
const MOST_ROUND_VALUES: usize = 1 << 20;

/// Each seed is one of the grid's points, or the middle of that point's bin.
pub struct Seeds {
    grid: Arc<Grid>,
    points: Vec<u32>,
    pub are_rows: bool,
}

impl Seeds {
    /// The seeds of consecutive blocks of points with these lengths, and how many each block has. The points of one block
    /// differ only in their last `dims` columns.
    pub fn of(grid: &Arc<Grid>, lengths: &[usize], dims: usize) -> (Arc<Self>, Vec<usize>) {
        let are_rows = dims > MOST_BINNED_DIMS;
        let choose = |block: Range<usize>| match are_rows {
            true => cover(grid, block.start as u32..block.end as u32),
            false => one_per_bin(grid, block, dims),
        };
        let parts: Vec<_> = end_to_end(lengths).into_par_iter().map(|block| shuffled(choose(block))).collect();
        (Arc::new(Self { grid: grid.clone(), points: parts.concat(), are_rows }), parts.iter().map(Vec::len).collect())
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// All seeds, in the rows' own units.
    pub fn unscaled(&self, scales: &Scales) -> Matrix {
        let own =
            |seed| self.seed(seed).skip(self.grid.dims() - scales.0.len()).zip(&scales.0).map(|(x, scale)| x / scale);
        Matrix { dims: scales.0.len(), values: (0..self.len()).flat_map(own).collect() }
    }

    /// Up to `most` of them, evenly spaced.
    pub fn sample(&self, most: usize) -> Matrix {
        let chosen = (0..self.len()).step_by(self.len().div_ceil(most.max(1)));
        Matrix { dims: self.grid.dims(), values: chosen.flat_map(|seed| self.seed(seed)).collect() }
    }

    fn seed(&self, seed: usize) -> impl Iterator<Item = f64> {
        // Adding zero turns -0.0 into 0.0.
        self.grid.point(self.points[seed] as usize).map(|x| if self.are_rows { x } else { x.round_ties_even() + 0.0 })
    }
}

impl Source for Seeds {
    fn name(&self) -> String {
        "the seeds".into()
    }

    fn shape(&self) -> Shape {
        Shape { rows: self.len() as u64, dims: self.grid.dims(), element: Scalar::F64 }
    }

    fn read(&self, seeds: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        write_values(seeds.flat_map(|seed| self.seed(seed as usize)), bytes);
        Ok(())
    }
}

/// The ranges of consecutive parts with these lengths.
pub fn end_to_end(lengths: &[usize]) -> Vec<Range<usize>> {
    lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end)).collect()
}

/// One point from each occupied bin, in the order of the bins. Only the last `dims` columns decide the bin.
fn one_per_bin(grid: &Grid, points: Range<usize>, dims: usize) -> Vec<u32> {
    let mut bins = FxHashMap::default();
    for point in points {
        let (mut bin, values) = ([0; MOST_BINNED_DIMS], grid.point(point).skip(grid.dims() - dims));
        bin.iter_mut().zip(values).for_each(|(bin, x)| *bin = x.round_ties_even() as i64);
        bins.entry(bin).or_insert(point as u32);
    }
    let mut bins = Vec::from_iter(bins);
    bins.par_sort_unstable();
    bins.into_iter().map(|(_, point)| point).collect()
}

/// Visits the points in random order, and makes a seed of each that is not within a bandwidth of an earlier seed. It
/// works in rounds of growing size. Once a round's seeds cover fewer other points than their own number, all remaining
/// points become seeds.
fn cover(grid: &Grid, points: Range<u32>) -> Vec<u32> {
    let turn = |point: &u32| Draws::new(0).unit((point - points.start).into());
    let (mut seeds, mut left, mut turns_taken) = (Vec::new(), Vec::from_iter(points.clone()), 0.0);
    while !left.is_empty() {
        let wanted = (seeds.len() as f64).max(FIRST_ROUND).min((MOST_ROUND_VALUES / grid.dims()) as f64);
        turns_taken += (1.0 - turns_taken) * wanted / left.len() as f64;
        let mut tried = Vec::from_iter(left.extract_if(.., |point| turn(point) < turns_taken));
        if tried.is_empty() {
            continue;
        }
        tried.sort_by(|a, b| turn(a).total_cmp(&turn(b)));
        let rows = grid.gather(&tried);
        let chosen = spread_out(&Vec::from_iter(rows.rows()), tried.len());
        seeds.extend(chosen.iter().map(|index| tried[*index]));

        let (round, before) = (Grid::of(&Vec::from_iter(chosen.iter().map(|index| rows.row(*index)))), left.len());
        left = left.par_chunks(GROUP).flat_map_iter(|group| out_of_reach(&round, group, &grid.gather(group))).collect();
        if chosen.len() >= TELLING_ROUND && before - left.len() < chosen.len() {
            seeds.append(&mut left);
        }
    }
    seeds.par_sort_unstable_by_key(|seed| grid.places[*seed as usize]);
    seeds
}

fn out_of_reach(seeds: &Grid, points: &[u32], rows: &Matrix) -> Vec<u32> {
    let mut is_reached = [false; GROUP];
    vectorised(
        pulp::Arch::new(),
        #[inline(always)]
        || {
            seeds.search(
                rows.rows().enumerate(),
                1,
                #[inline(always)]
                |row, tile| is_reached[row] = is_reached[row] || tile.distances(rows.row(row), 1.0).is_some(),
            )
        },
    );
    points.iter().zip(is_reached).filter(|(_, is_reached)| !is_reached).map(|(point, _)| *point).collect()
}

/// Shuffles runs of seeds, so that the cost of a seed is about the same in every device's share.
fn shuffled(seeds: Vec<u32>) -> Vec<u32> {
    let mut runs: Vec<_> = seeds.chunks(RUN).zip(0..).collect();
    runs.sort_by_key(|(_, index)| Draws::new(0).bits(*index));
    runs.into_iter().flat_map(|(run, _)| run).copied().collect()
}
