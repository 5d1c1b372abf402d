//! The points through which seeds move, and mean shift itself on the CPU.

use std::ops::Range;
use std::sync::Arc;

use super::grid::{Grid, Points, TILE};
use crate::data::{Shape, Source};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::workload::distance::distance;

/// A seed has converged once its squared move is this small: a thousandth of a bandwidth, as in scikit-learn.
pub const RESTING: f64 = 1e-6;
/// Adding this rounds a number to an integer, which is then the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;

#[derive(Clone)]
pub struct Landscape {
    pub grid: Arc<Grid>,
    /// Offsets times this are added as integers, so that the order of the points cannot change a bit.
    pub scale: f64,
}

/// Mirrors the `uint2` of kernels/mean_shift/shift.cu.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Tally {
    /// The points in a seed's last window.
    pub count: u32,
    pub moves: u32,
}

impl Landscape {
    /// No window holds more than `most_within` points.
    pub fn new(points: &impl Points<Fault = Error>, most_within: u64) -> Result<Self> {
        let bits = (61 - most_within.next_power_of_two().ilog2()).min(49);
        Ok(Self { grid: Arc::new(Grid::new(points)?), scale: (1u64 << bits) as f64 })
    }

    /// Moves a group of centres together, until each has converged.
    #[inline(always)]
    pub fn climb(&self, centres: &mut [f64], tallies: &mut [Tally], most_moves: u32) {
        let dims = self.grid.dims();
        let of = |seed: usize| seed * dims..(seed + 1) * dims;
        let (mut sums, mut mean) = (vec![0i64; centres.len()], vec![0.0; dims]);
        let mut moving = Vec::from_iter(0..tallies.len());
        tallies.fill(Tally::default());
        while !moving.is_empty() {
            for seed in &moving {
                tallies[*seed].count = 0;
                sums[of(*seed)].fill(0);
            }
            self.grid.search(
                moving.iter().map(|seed| (*seed, &centres[of(*seed)])),
                1,
                #[inline(always)]
                |seed, tile| {
                    if let Some(distances) = tile.distances(&centres[of(seed)], 1.0) {
                        tallies[seed].count +=
                            self.add(tile.columns, distances, &centres[of(seed)], &mut sums[of(seed)]);
                    }
                },
            );
            moving.retain(|seed| {
                let (tally, centre) = (&mut tallies[*seed], &mut centres[of(*seed)]);
                if tally.count == 0 {
                    return false;
                }
                for ((mean, centre), sum) in mean.iter_mut().zip(&*centre).zip(&sums[of(*seed)]) {
                    *mean = centre.floor() + *sum as f64 / (f64::from(tally.count) * self.scale);
                }
                let rests = distance(&mean, centre) <= RESTING;
                centre.copy_from_slice(&mean);
                tally.moves += 1;
                !rests && tally.moves < most_moves
            });
        }
    }

    /// Adds the offsets of a tile's points that are within the window, and returns their number.
    #[inline(always)]
    fn add(&self, columns: &[[f64; TILE]], distances: [f64; TILE], centre: &[f64], sums: &mut [i64]) -> u32 {
        let (mut masks, mut count) = ([0; TILE], 0u32);
        for lane in 0..TILE {
            masks[lane] = if distances[lane] <= 1.0 { u64::MAX } else { 0 };
            count = count.wrapping_add(u32::from(distances[lane] <= 1.0));
        }
        for ((sum, column), centre) in sums.iter_mut().zip(columns).zip(centre) {
            let (corner, mut total) = (centre.floor(), 0u64);
            for lane in 0..TILE {
                let offset = ((column[lane] - corner) * self.scale + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits());
                total = total.wrapping_add(offset & masks[lane]);
            }
            *sum += total as i64;
        }
        count
    }
}

/// The points in their original order, as the rows of a stage.
impl Source for Landscape {
    fn name(&self) -> String {
        "the rows".into()
    }

    fn shape(&self) -> Shape {
        Shape { rows: self.grid.places.len() as u64, dims: self.grid.dims(), element: Scalar::F64 }
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        write_values(rows.flat_map(|row| self.grid.point(row as usize)), bytes);
        Ok(())
    }
}

pub fn write_values(values: impl Iterator<Item = f64>, bytes: &mut [u8]) {
    let mut slots = bytes.as_chunks_mut().0.iter_mut();
    values.for_each(|value| slots.next().into_iter().for_each(|slot| *slot = value.to_le_bytes()));
}
