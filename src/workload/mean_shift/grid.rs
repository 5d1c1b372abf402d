//! Points sorted into the cells of a [`Frame`], in the one layout that both the CPU and the cards read.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use super::frame::{Frame, sampling_step};
use crate::data::Matrix;
use crate::workload::distance::add_square;
use crate::workload::{Broadcast, broadcast_of};

/// Mirrors kernels/mean_shift/grid.cuh. A column of a tile is one line of a card's cache.
pub const TILE: usize = 16;
/// This many centres are searched together, so that each point is fetched from memory once for all of them.
pub const GROUP: usize = 32;
/// A group is compared with this many values at a time, which stay in a core's cache.
const CACHED_VALUES: usize = 1 << 15;
/// After every so many columns, a distance that is already over the limit is abandoned.
const COLUMNS_PER_CHECK: usize = 16;

/// Points that can be visited several times in the same order, without being held in memory.
pub trait Points {
    type Fault;
    fn count(&self) -> usize;
    fn dims(&self) -> usize;
    fn each(&self, visit: impl FnMut(&[f64])) -> Result<(), Self::Fault>;
}

/// Borrowed points.
impl Points for [&[f64]] {
    type Fault = Infallible;

    fn count(&self) -> usize {
        self.len()
    }

    fn dims(&self) -> usize {
        self.first().map_or(1, |point| point.len())
    }

    fn each(&self, visit: impl FnMut(&[f64])) -> Result<(), Self::Fault> {
        self.iter().copied().for_each(visit);
        Ok(())
    }
}

pub struct Grid {
    pub frame: Frame,
    /// The position of each cell's first point, and finally the number of points.
    starts: Vec<u32>,
    /// The points in tiles, each stored column by column.
    tiles: Vec<[f64; TILE]>,
    /// Each point's position in the sorted order.
    pub places: Vec<u32>,
}

/// Neighbouring points, of which only those in `lanes` were asked for.
pub struct Tile<'a> {
    pub first_place: usize,
    pub lanes: Range<usize>,
    pub columns: &'a [[f64; TILE]],
}

impl Grid {
    pub fn of(points: &[&[f64]]) -> Self {
        let Ok(grid) = Self::new(points);
        grid
    }

    pub fn new<P: Points + ?Sized>(points: &P) -> Result<Self, P::Fault> {
        let (frame, dims) = (frame_of(points)?, points.dims());
        let mut places = Vec::with_capacity(points.count());
        points.each(|point| places.push(frame.home_of(point) as u32))?;
        let mut starts = vec![0; frame.cell_count() + 1];
        places.iter().for_each(|home| starts[*home as usize] += 1);
        (1..starts.len()).for_each(|cell| starts[cell] += starts[cell - 1]);
        // Filling each cell from its end leaves its counter at its start.
        for home in places.iter_mut().rev() {
            starts[*home as usize] -= 1;
            *home = starts[*home as usize];
        }

        let (mut tiles, mut index) = (vec![[0.0; TILE]; places.len().div_ceil(TILE) * dims], 0);
        points.each(|point| {
            let place = places[index] as usize;
            tiles[place / TILE * dims..].iter_mut().zip(point).for_each(|(column, x)| column[place % TILE] = *x);
            index += 1;
        })?;
        Ok(Self { frame, starts, tiles, places })
    }

    pub fn dims(&self) -> usize {
        self.frame.dims as usize
    }

    /// The values of a point, by its index before the sorting.
    #[inline(always)]
    pub fn point(&self, index: usize) -> impl Iterator<Item = f64> {
        let place = self.places[index] as usize;
        self.tile(place / TILE).iter().map(move |column| column[place % TILE])
    }

    pub fn gather(&self, indices: &[u32]) -> Matrix {
        let mut values = Vec::with_capacity(indices.len() * self.dims());
        indices.iter().for_each(|index| values.extend(self.point(*index as usize)));
        Matrix { dims: self.dims(), values }
    }

    /// For each sorted position, the point's original index.
    pub fn origins(&self) -> Vec<u32> {
        let mut origins = vec![0; self.places.len()];
        self.places.iter().zip(0..).for_each(|(place, origin)| origins[*place as usize] = origin);
        origins
    }

    /// Visits ranges of positions that include every point within `reach` of the centre, and some others.
    #[inline(always)]
    pub fn around(&self, centre: &[f64], reach: u32, mut visit: impl FnMut(Range<usize>)) {
        self.frame
            .around(centre, reach, |cells| visit(self.starts[cells.start] as usize..self.starts[cells.end] as usize));
    }

    /// Visits the tiles around each of several numbered centres, in no fixed order.
    #[inline(always)]
    pub fn search<'a>(
        &self,
        centres: impl IntoIterator<Item = (usize, &'a [f64])>,
        reach: u32,
        mut visit: impl FnMut(usize, Tile),
    ) {
        let cached = (CACHED_VALUES / self.dims()).max(1).next_multiple_of(TILE);
        let mut runs = Vec::new();
        for (number, centre) in centres {
            self.around(centre, reach, |places| runs.extend(cut(places, cached).map(|run| (number, run))));
        }
        // Short runs stay in the cache in any order.
        if runs.iter().any(|(_, run)| run.len() == cached) {
            runs.sort_unstable_by_key(|(_, run)| run.start);
        }
        for (number, run) in runs {
            for places in cut(run, TILE) {
                let (tile, lane) = (places.start / TILE, places.start % TILE);
                let lanes = lane..lane + places.len();
                visit(number, Tile { first_place: tile * TILE, lanes, columns: self.tile(tile) });
            }
        }
    }

    /// The cells' starts and the points' values, as inputs of a kernel.
    pub fn broadcasts(self: &Arc<Self>) -> [Broadcast; 2] {
        [broadcast_of(self.clone(), |grid| &grid.starts), broadcast_of(self.clone(), |grid| grid.tiles.as_flattened())]
    }

    #[inline(always)]
    fn tile(&self, tile: usize) -> &[[f64; TILE]] {
        &self.tiles[tile * self.dims()..][..self.dims()]
    }
}

fn frame_of<P: Points + ?Sized>(points: &P) -> Result<Frame, P::Fault> {
    let (dims, step) = (points.dims(), sampling_step(points.count(), points.dims()));
    let (mut sample, mut ranges) = (Matrix { dims, values: Vec::new() }, vec![(f64::MAX, f64::MIN); dims]);
    let mut turns = (0..step).cycle();
    points.each(|point| {
        ranges.iter_mut().zip(point).for_each(|((low, high), x)| (*low, *high) = (low.min(*x), high.max(*x)));
        if turns.next() == Some(0) {
            sample.values.extend(point);
        }
    })?;
    Ok(Frame::suiting(points.count(), &sample, &ranges))
}

/// Splits a range at the multiples of `length`.
#[inline(always)]
fn cut(mut range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let part = range.start..range.end.min((range.start / length + 1) * length);
        range.start = part.end;
        (!part.is_empty()).then_some(part)
    })
}

impl Tile<'_> {
    /// The squared distances, rounded like [`distance`](crate::workload::distance::distance) and infinite outside
    /// `lanes`. `None` if all exceed `limit`.
    #[inline(always)]
    pub fn distances(&self, centre: &[f64], limit: f64) -> Option<[f64; TILE]> {
        let mut sums: [f64; TILE] = std::array::from_fn(
            #[inline(always)]
            |lane| if (self.lanes.start <= lane) & (lane < self.lanes.end) { 0.0 } else { f64::INFINITY },
        );
        for (columns, centre) in self.columns.chunks(COLUMNS_PER_CHECK).zip(centre.chunks(COLUMNS_PER_CHECK)) {
            for (column, centre) in columns.iter().zip(centre) {
                for lane in 0..TILE {
                    sums[lane] = add_square(sums[lane], column[lane], *centre);
                }
            }
            if sums.iter().fold(true, |all, sum| all & (*sum > limit)) {
                return None;
            }
        }
        Some(sums)
    }
}
